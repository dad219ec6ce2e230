/*
 * Stands in for the CUDA runtime: one GPU, whose memory is host memory and which runs no kernel.
 * That is enough for NCCL up to 2.14 to create and destroy a communicator.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stand_in.h"

enum {
    SUCCESS = 0,
    OUT_OF_MEMORY = 2,
    NOT_SUPPORTED = 801,
    PAGE = 4096
};

static char any_object;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *__cudaRegisterFatBinary(void)
{
    return &any_object;
}

RETURNS(SUCCESS, __cudaPopCallConfiguration)
RETURNS(SUCCESS, __cudaRegisterFatBinaryEnd)
RETURNS(SUCCESS, __cudaRegisterFunction)
RETURNS(SUCCESS, __cudaRegisterVar)
RETURNS(SUCCESS, __cudaUnregisterFatBinary)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

RETURNS(SUCCESS, cudaDeviceSetLimit)
RETURNS(SUCCESS, cudaEventDestroy)
RETURNS(SUCCESS, cudaEventQuery)
RETURNS(SUCCESS, cudaEventRecord)
RETURNS(SUCCESS, cudaFuncSetAttribute)
RETURNS(SUCCESS, cudaGetLastError)
RETURNS(SUCCESS, cudaHostRegister)
RETURNS(SUCCESS, cudaHostUnregister)
RETURNS(SUCCESS, cudaSetDevice)
RETURNS(SUCCESS, cudaStreamDestroy)
RETURNS(SUCCESS, cudaStreamSynchronize)
RETURNS(SUCCESS, cudaStreamWaitEvent)
RETURNS(SUCCESS, cudaThreadExchangeStreamCaptureMode)

RETURNS(NOT_SUPPORTED, cudaDeviceEnablePeerAccess)
RETURNS(NOT_SUPPORTED, cudaIpcCloseMemHandle)
RETURNS(NOT_SUPPORTED, cudaIpcGetMemHandle)
RETURNS(NOT_SUPPORTED, cudaIpcOpenMemHandle)
RETURNS(NOT_SUPPORTED, cudaLaunchCooperativeKernelMultiDevice)
RETURNS(NOT_SUPPORTED, cudaLaunchHostFunc)
RETURNS(NOT_SUPPORTED, cudaLaunchKernel)
RETURNS(NOT_SUPPORTED, cudaPointerGetAttributes)

WRITES(int, 0, cudaDeviceCanAccessPeer)
WRITES(int, 0, cudaDeviceGetByPCIBusId)
WRITES(int, 11000, cudaDriverGetVersion)
WRITES(int, 0, cudaGetDevice)
WRITES(int, 1, cudaGetDeviceCount)
WRITES(void *, &any_object, cudaEventCreate)
WRITES(void *, &any_object, cudaEventCreateWithFlags)
WRITES(void *, &any_object, cudaStreamCreateWithFlags)

const char *cudaGetErrorString(void)
{
    return "the stand-in for the CUDA runtime cannot do that";
}

int cudaDeviceGetPCIBusId(char *id, int size)
{
    snprintf(id, (size_t)size, "0000:01:00.0");
    return SUCCESS;
}

int cudaDeviceGetAttribute(int *value, int attribute)
{
    enum {
        COMPUTE_CAPABILITY_MAJOR = 75
    };
    *value = attribute == COMPUTE_CAPABILITY_MAJOR ? 7 : 0;
    return SUCCESS;
}

/* The leading parts of cudaDeviceProp and cudaFuncAttributes, which is all that NCCL reads. */
typedef struct {
    char unread[360];
    int major;
    int minor;
} device_properties_t;

typedef struct {
    size_t shared_bytes;
    size_t constant_bytes;
    size_t local_bytes;
} function_attributes_t;

WRITES(device_properties_t, (device_properties_t){.major = 7}, cudaGetDeviceProperties)
WRITES(function_attributes_t, (function_attributes_t){0}, cudaFuncGetAttributes)

int cudaMalloc(void **memory, size_t size)
{
    return posix_memalign(memory, PAGE, size) == 0 ? SUCCESS : OUT_OF_MEMORY;
}

int cudaHostAlloc(void **memory, size_t size)
{
    return cudaMalloc(memory, size);
}

int cudaFree(void *memory)
{
    free(memory);
    return SUCCESS;
}

int cudaFreeHost(void *memory)
{
    return cudaFree(memory);
}

int cudaHostGetDevicePointer(void **device, void *host)
{
    *device = host;
    return SUCCESS;
}

int cudaMemcpy(void *to, const void *from, size_t size)
{
    memcpy(to, from, size);
    return SUCCESS;
}

int cudaMemcpyAsync(void *to, const void *from, size_t size)
{
    return cudaMemcpy(to, from, size);
}

int cudaMemset(void *memory, int value, size_t size)
{
    memset(memory, value, size);
    return SUCCESS;
}

int cudaMemsetAsync(void *memory, int value, size_t size)
{
    return cudaMemset(memory, value, size);
}
