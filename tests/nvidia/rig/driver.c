/* How NCCL finds CUDA's driver, and launches its kernel through it. */
#include <cuda.h>
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "tests/nvidia/rig/kernel.h"
#include "tests/stand_in/stand_in.h"

static CUresult launch_kernel(const CUlaunchConfig *config, CUfunction function, void **parameters,
                              void **extra)
{
    (void)function;
    if (parameters || extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER ||
        extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE)
        return CUDA_ERROR_NOT_SUPPORTED;
    return (CUresult)stand_in_enqueue(config->hStream, kernel_run, extra[1], *(size_t *)extra[3]);
}

/* NCCL refuses two ranks on one GPU. */
static CUresult get_uuid(CUuuid *uuid, CUdevice device)
{
    (void)device;
    *uuid = (CUuuid){0};
    memcpy(uuid->bytes, &(pid_t){getpid()}, sizeof(pid_t));
    return CUDA_SUCCESS;
}

static void *find_function(const char *name)
{
    if (strcmp(name, "cuLaunchKernelEx") == 0)
        return (void *)launch_kernel;
    if (strcmp(name, "cuDeviceGetUuid") == 0)
        return (void *)get_uuid;
    if (strcmp(name, "cuGetErrorName") == 0)
        return (void *)cuGetErrorString;
    return dlsym(RTLD_DEFAULT, name);
}

/* These two are the runtime's, as CUDA 12 declares them. */
int cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                            int *status)
{
    (void)flags;
    *function = find_function(name);
    *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

int cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                     unsigned long long flags, int *status)
{
    (void)version;
    return cudaGetDriverEntryPoint(name, function, flags, status);
}
