#include "backends/nccl/common.h"

TENON_EXPORT(nccl_net, 12, nccl_backend_net);
