/* For the files that define a vendor's functions, which its own headers declare and so check. */
#ifndef TENON_TESTS_STAND_IN_VENDOR_H
#define TENON_TESTS_STAND_IN_VENDOR_H

#pragma GCC visibility push(default)
#include "backends/device/gpu/vendor.h"
#pragma GCC visibility pop

#include "tests/stand_in/core.h"

typedef RT(Error_t) runtime_result_t;
typedef PICK(CUresult, hipError_t) driver_result_t;

/* A function's body is one of these around what it does. HIP has no driver apart from its runtime.
 */
#define RUNTIME(action) ((runtime_result_t)keep_error(begin_call(BINDS_CONTEXT) ?: (action)))
#define UNBOUND(action) ((runtime_result_t)keep_error(begin_call(NEEDS_NOTHING) ?: (action)))
#define DRIVER(action) PICK((CUresult)(begin_call(NEEDS_CONTEXT) ?: (action)), RUNTIME(action))
#define DRIVER_UNBOUND(action)                                                                     \
    PICK((CUresult)(begin_call(NEEDS_DRIVER) ?: (action)), UNBOUND(action))

/* Before ROCm 7, every call replaces the last error, even with success. */
static inline int keep_error(int result)
{
    if (PICK(false, settings()->old))
        this_thread.last_error = result;
    return end_call(result);
}

/* Each vendor's file has these. */
bool image_fits(const void *image);
int describe_pointer(native_attributes_t *attributes, const void *address);
int attribute_of(int attribute);
int export_handle(tenon_ipc_handle_t *handle, void *memory);

#endif
