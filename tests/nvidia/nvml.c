/* Stands in for NVIDIA's management library: one GPU, with no NVLink. */
#include "tests/nvidia/stubs.h"

enum {
    SUCCESS = 0,
    NOT_SUPPORTED = 3
};

static char the_gpu;

RETURNS(SUCCESS, nvmlInit)
RETURNS(SUCCESS, nvmlInit_v2)
RETURNS(SUCCESS, nvmlShutdown)

RETURNS(NOT_SUPPORTED, nvmlDeviceGetMinorNumber)
RETURNS(NOT_SUPPORTED, nvmlDeviceGetNvLinkCapability)
RETURNS(NOT_SUPPORTED, nvmlDeviceGetNvLinkRemotePciInfo)
RETURNS(NOT_SUPPORTED, nvmlDeviceGetNvLinkState)
RETURNS(NOT_SUPPORTED, nvmlDeviceGetPciInfo)

WRITES(unsigned, 1, nvmlDeviceGetCount)
WRITES(unsigned, 1, nvmlDeviceGetCount_v2)

const char *nvmlErrorString(void)
{
    return "the stand-in for NVML cannot do that";
}

int nvmlDeviceGetHandleByIndex(unsigned index, void **gpu)
{
    (void)index;
    *gpu = &the_gpu;
    return SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId(const char *id, void **gpu)
{
    (void)id;
    return nvmlDeviceGetHandleByIndex(0, gpu);
}

int nvmlDeviceGetIndex(void *gpu, unsigned *index)
{
    (void)gpu;
    *index = 0;
    return SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(void *gpu, int *major, int *minor)
{
    (void)gpu;
    *major = 8;
    *minor = 0;
    return SUCCESS;
}

int nvmlDeviceGetP2PStatus(void *gpu, void *peer, int capability, int *status)
{
    (void)gpu, (void)peer, (void)capability;
    *status = 0;
    return SUCCESS;
}
