/*
 * Calling the vendor's libraries; a part of gpu.c. They are opened at the first call, so a plugin
 * loads on any machine, and never closed, because the application's own state lives in them.
 */
#ifndef TENON_BACKENDS_DEVICE_CALLS_H
#define TENON_BACKENDS_DEVICE_CALLS_H

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "backends/device/device.h"
#include "backends/device/gpu/vendor.h"
#include "backends/log.h"

typedef tenon_device_status_t status_t;

/* The vendor's own declarations give the types, and its macros the versioned names. */
#define DECLARE(function) __typeof__(function) *(function);
static struct {
    RUNTIME_FUNCTIONS(DECLARE)
    DRIVER_FUNCTIONS(DECLARE)
} api;

static enum {
    RUNTIME_ABSENT,
    RUNTIME_UNFIT,
    RUNTIME_OPEN,
} runtime_state;

/* By its soname first, which finds the copy that the application already uses. */
static void *open_runtime(void)
{
    char name[32], path[PATH_MAX];
    snprintf(name, sizeof name, RUNTIME_LIBRARY);
    snprintf(path, sizeof path, "%s/%s", TENON_GPU_LIBRARY_DIR, name);
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    return library ? library : dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void *require(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function) {
        TENON_WARN("the GPU runtime has no %s", name);
        runtime_state = RUNTIME_UNFIT;
    }
    return function;
}

static void open_libraries(void)
{
    void *runtime = open_runtime();
    if (!runtime) {
        TENON_WARN("no GPU can be used: %s", dlerror());
        return;
    }
    runtime_state = RUNTIME_OPEN;
#define REQUIRE(function) api.function = require(runtime, STRING(function));
    RUNTIME_FUNCTIONS(REQUIRE)

    void *driver = PICK(dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL), runtime);
    if (!driver)
        return;
#define FIND(function) api.function = dlsym(driver, STRING(function));
    DRIVER_FUNCTIONS(FIND)
#ifdef TENON_GPU_CUDA
    if (api.cuInit)
        (void)api.cuInit(0); /* if it fails, so does the first call, and says why */
#endif
}

static bool is_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_libraries);
    return runtime_state == RUNTIME_OPEN;
}

/* CUDA's driver and runtime number these results alike. */
static status_t classify(int result)
{
    switch (result) {
    case RT(Success):
    case RT(ErrorPeerAccessAlreadyEnabled):
        return TENON_DEVICE_OK;
    case RT(ErrorNotReady):
        return TENON_DEVICE_PENDING;
    case RT(ErrorInvalidValue):
    case RT(ErrorInvalidDevice):
    case RT(ErrorInvalidDevicePointer):
    case RT(ErrorInvalidResourceHandle):
    case RT(ErrorHostMemoryAlreadyRegistered):
    case RT(ErrorHostMemoryNotRegistered):
    case PICK(CUDA_ERROR_NOT_FOUND, hipErrorNotFound):
        return TENON_DEVICE_INVALID;
    case RT(ErrorMemoryAllocation):
        return TENON_DEVICE_NO_MEMORY;
    case RT(ErrorNotSupported):
    case RT(ErrorPeerAccessUnsupported):
    case PICK(CUDA_ERROR_NO_BINARY_FOR_GPU, hipErrorNoBinaryForGpu):
    case PICK(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, hipErrorInvalidImage):
        return TENON_DEVICE_UNSUPPORTED;
    default:
        return TENON_DEVICE_FAILED;
    }
}

/* The runtime keeps each thread's last error, and that is the application's. */
static _Thread_local bool application_had_error;

static bool begin_call(void)
{
    application_had_error = is_open() && api.RT(PeekAtLastError)() != RT(Success);
    return is_open();
}

static void clear_own_error(void)
{
    if (!application_had_error)
        (void)api.RT(GetLastError)();
}

static status_t from_runtime(int result, const char *function)
{
    if (result == RT(Success))
        return TENON_DEVICE_OK;
    clear_own_error();
    status_t status = classify(result);
    if (status == TENON_DEVICE_FAILED)
        TENON_WARN("%s: %s", function, api.RT(GetErrorString)(result));
    return status;
}

#define CALL(function, ...)                                                                        \
    (begin_call() ? from_runtime((int)api.function(__VA_ARGS__), STRING(function))                 \
                  : TENON_DEVICE_UNSUPPORTED)

#ifdef TENON_GPU_CUDA

static status_t from_driver(int result, const char *function)
{
    status_t status = classify(result);
    if (status == TENON_DEVICE_FAILED) {
        const char *text = NULL;
        api.cuGetErrorString((CUresult)result, &text);
        TENON_WARN("%s: %s", function, text ? text : "unknown error");
    }
    return status;
}

/* The driver needs a context in this thread, and the runtime binds one only when it has to. */
static bool is_bound(void)
{
    CUcontext context = NULL;
    if (api.cuCtxGetCurrent(&context) == CUDA_SUCCESS && context)
        return true;
    int device = 0;
    return !CALL(cudaGetDevice, &device) && !CALL(cudaSetDevice, device);
}

/* For calls that need no context. Making one takes time, and memory on its device. */
#define DRIVE_UNBOUND(function, ...)                                                               \
    (is_open() && api.function ? from_driver((int)api.function(__VA_ARGS__), STRING(function))     \
                               : TENON_DEVICE_UNSUPPORTED)

#define DRIVE(function, ...)                                                                       \
    (is_open() && api.function && !is_bound() ? TENON_DEVICE_FAILED                                \
                                              : DRIVE_UNBOUND(function, __VA_ARGS__))

static bool has_attribute(int device, CUdevice_attribute attribute)
{
    CUdevice handle = 0;
    int value = 0;
    return is_open() && api.cuDeviceGet && api.cuDeviceGet(&handle, device) == CUDA_SUCCESS &&
           api.cuDeviceGetAttribute(&value, attribute, handle) == CUDA_SUCCESS && value;
}

#else

#define DRIVE(function, ...)                                                                       \
    (is_open() && api.function ? CALL(function, __VA_ARGS__) : TENON_DEVICE_UNSUPPORTED)
#define DRIVE_UNBOUND DRIVE

#endif

/* Runtimes may write an output and then fail, which the interface does not allow. */
static status_t give(status_t status, void *const *result, void **output)
{
    if (!status)
        *output = *result;
    return status;
}

#endif
