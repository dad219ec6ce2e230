/* ncclResult_t. Like net.h, this gives way to any other copy. */
#pragma GCC system_header
#if !defined(TENON_NCCL_HEADERS) && __has_include_next(<nccl/err.h>)
#include_next <nccl/err.h>
#elif !defined(NCCL_ERR_H_)
#include "net.h"
#endif
