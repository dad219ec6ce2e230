/*
 * CUDA and HIP under one set of names. RT(Malloc) is cudaMalloc or hipMalloc. DRV(MemMap) is
 * cuMemMap or hipMemMap: HIP has in one library what CUDA splits between runtime and driver.
 */
#ifndef TENON_BACKENDS_DEVICE_VENDOR_H
#define TENON_BACKENDS_DEVICE_VENDOR_H

#define STRING(text) STRING_AS_IS(text)
#define STRING_AS_IS(text) #text

#ifdef TENON_GPU_CUDA

#include <cuda.h>
#include <cuda_runtime_api.h>

_Static_assert(CUDART_VERSION >= 12010, "multicast needs CUDA 12.1");

#define RT(name) cuda##name
#define DRV(name) cu##name
#define PICK(cuda, hip) cuda
#define RUNTIME_LIBRARY "libcudart.so.%d", CUDART_VERSION / 1000

#define VENDOR_RUNTIME_FUNCTIONS(X)
#define VENDOR_DRIVER_FUNCTIONS(X)                                                                 \
    X(cuCtxEnablePeerAccess)                                                                       \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuGetErrorString)                                                                            \
    X(cuInit)                                                                                      \
    X(cuMulticastAddDevice)                                                                        \
    X(cuMulticastBindMem)                                                                          \
    X(cuMulticastCreate)                                                                           \
    X(cuMulticastGetGranularity)                                                                   \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamWaitValue64)                                                                         \
    X(cuStreamWriteValue64)

#else

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

#define RT(name) hip##name
#define DRV(name) hip##name
#define PICK(cuda, hip) hip
#define RUNTIME_LIBRARY "libamdhip64.so.%d", HIP_VERSION_MAJOR

#define VENDOR_RUNTIME_FUNCTIONS(X)                                                                \
    X(hipDeviceEnablePeerAccess)                                                                   \
    X(hipGetDeviceProperties) X(hipRuntimeGetVersion) X(hipStreamAddCallback)
#define VENDOR_DRIVER_FUNCTIONS(X)

#if HIP_VERSION_MAJOR < 7
/* Older runtimes lack it too, so it is never found. Declaring it keeps one source for all. */
hipError_t hipMemGetHandleForAddressRange(void *handle, hipDeviceptr_t address, size_t size,
                                          int type, unsigned long long flags);
enum {
    hipMemRangeHandleTypeDmaBufFd = 1
};
#endif

#endif

/* What the two spell differently. */
#define HOST_ALLOCATE PICK(cudaHostAlloc, hipHostMalloc)
#define HOST_FREE PICK(cudaFreeHost, hipHostFree)
#define MODULE_LAUNCH PICK(cuLaunchKernel, hipModuleLaunchKernel)
#define PINNED_FOR_ALL                                                                             \
    PICK(cudaHostAllocPortable | cudaHostAllocMapped,                                              \
         hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent)
#define FD_HANDLE                                                                                  \
    PICK(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, hipMemHandleTypePosixFileDescriptor)
#define ON_DEVICE PICK(CU_MEM_LOCATION_TYPE_DEVICE, hipMemLocationTypeDevice)

typedef RT(Stream_t) native_stream_t;
typedef RT(Event_t) native_event_t;
typedef RT(IpcMemHandle_t) native_ipc_handle_t;
typedef PICK(CUdevice, hipDevice_t) native_device_t;
typedef PICK(CUdeviceptr, hipDeviceptr_t) native_address_t;
typedef PICK(CUmodule, hipModule_t) native_module_t;
typedef PICK(CUfunction, hipFunction_t) native_kernel_t;
typedef PICK(CUmemGenericAllocationHandle, hipMemGenericAllocationHandle_t) native_pages_t;
typedef PICK(CUmemAllocationProp, hipMemAllocationProp) native_page_properties_t;
typedef PICK(CUmemAccessDesc, hipMemAccessDesc) native_access_t;
typedef PICK(struct cudaPointerAttributes, hipPointerAttribute_t) native_attributes_t;

/* A runtime that lacks one of these is not used. */
#define RUNTIME_FUNCTIONS(X)                                                                       \
    VENDOR_RUNTIME_FUNCTIONS(X)                                                                    \
    X(HOST_ALLOCATE)                                                                               \
    X(HOST_FREE)                                                                                   \
    X(RT(DeviceCanAccessPeer))                                                                     \
    X(RT(DeviceGetAttribute))                                                                      \
    X(RT(DeviceSynchronize))                                                                       \
    X(RT(EventCreateWithFlags))                                                                    \
    X(RT(EventDestroy))                                                                            \
    X(RT(EventElapsedTime))                                                                        \
    X(RT(EventRecord))                                                                             \
    X(RT(EventSynchronize))                                                                        \
    X(RT(Free))                                                                                    \
    X(RT(FreeAsync))                                                                               \
    X(RT(GetDevice))                                                                               \
    X(RT(GetDeviceCount))                                                                          \
    X(RT(GetErrorString))                                                                          \
    X(RT(GetLastError))                                                                            \
    X(RT(HostGetDevicePointer))                                                                    \
    X(RT(HostRegister))                                                                            \
    X(RT(HostUnregister))                                                                          \
    X(RT(IpcCloseMemHandle))                                                                       \
    X(RT(IpcGetMemHandle))                                                                         \
    X(RT(IpcOpenMemHandle))                                                                        \
    X(RT(LaunchKernel))                                                                            \
    X(RT(Malloc))                                                                                  \
    X(RT(MallocAsync))                                                                             \
    X(RT(MallocManaged))                                                                           \
    X(RT(MemcpyAsync))                                                                             \
    X(RT(MemsetAsync))                                                                             \
    X(RT(PeekAtLastError))                                                                         \
    X(RT(PointerGetAttributes))                                                                    \
    X(RT(SetDevice))                                                                               \
    X(RT(StreamCreateWithPriority))                                                                \
    X(RT(StreamDestroy))                                                                           \
    X(RT(StreamSynchronize))                                                                       \
    X(RT(StreamWaitEvent))

/* Any of these may be missing. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    VENDOR_DRIVER_FUNCTIONS(X)                                                                     \
    X(MODULE_LAUNCH)                                                                               \
    X(DRV(DeviceGet))                                                                              \
    X(DRV(DeviceGetName))                                                                          \
    X(DRV(EventQuery))                                                                             \
    X(DRV(LaunchHostFunc))                                                                         \
    X(DRV(MemAddressFree))                                                                         \
    X(DRV(MemAddressReserve))                                                                      \
    X(DRV(MemCreate))                                                                              \
    X(DRV(MemExportToShareableHandle))                                                             \
    X(DRV(MemGetAddressRange))                                                                     \
    X(DRV(MemGetAllocationGranularity))                                                            \
    X(DRV(MemGetHandleForAddressRange))                                                            \
    X(DRV(MemImportFromShareableHandle))                                                           \
    X(DRV(MemMap))                                                                                 \
    X(DRV(MemRelease))                                                                             \
    X(DRV(MemSetAccess))                                                                           \
    X(DRV(MemUnmap))                                                                               \
    X(DRV(ModuleGetFunction))                                                                      \
    X(DRV(ModuleLoadData))                                                                         \
    X(DRV(ModuleUnload))                                                                           \
    X(DRV(StreamQuery))

#endif
