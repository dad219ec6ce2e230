/*
 * The calls that NCCL makes and Tenon does not, and that the stand-in for CUDA therefore lacks.
 * They are about NCCL's kernels and about graphs. NCCL's releases were built with CUDA 10 to 13,
 * whose headers disagree, so this file uses none.
 */
#include <stddef.h>
#include <stdint.h>

#include "tests/nvidia/stubs.h"

enum {
    SUCCESS = 0,
    NOT_SUPPORTED = 801,
    NOT_CAPTURING = 0,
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
RETURNS(SUCCESS, cudaFuncSetAttribute)
RETURNS(SUCCESS, cudaMemPoolDestroy)
RETURNS(SUCCESS, cudaMemPoolSetAttribute)
RETURNS(SUCCESS, cudaThreadExchangeStreamCaptureMode)

RETURNS(NOT_SUPPORTED, cudaLaunchCooperativeKernelMultiDevice)

WRITES(void *, &any_object, cudaGetFuncBySymbol)
WRITES(void *, &any_object, cudaMemPoolCreate)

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

WRITES(device_properties_t, (device_properties_t){.major = 8}, cudaGetDeviceProperties)
WRITES(device_properties_t, (device_properties_t){.major = 8}, cudaGetDeviceProperties_v2)
WRITES(function_attributes_t, (function_attributes_t){0}, cudaFuncGetAttributes)

int cudaStreamGetCaptureInfo(void *stream, int *status)
{
    (void)stream;
    *status = NOT_CAPTURING;
    return SUCCESS;
}

int cudaStreamGetCaptureInfo_v2(void *, int *) __attribute__((alias("cudaStreamGetCaptureInfo")));
int cudaStreamGetCaptureInfo_v3(void *, int *) __attribute__((alias("cudaStreamGetCaptureInfo")));
int cudaStreamIsCapturing(void *, int *) __attribute__((alias("cudaStreamGetCaptureInfo")));

int cudaStreamGetId(void *stream, unsigned long long *id)
{
    *id = (uintptr_t)stream;
    return SUCCESS;
}
