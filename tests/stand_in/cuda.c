/* What only CUDA has. By default it is 12.9 on a GPU of compute capability 8.0. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/stand_in/vendor.h"

#define VERSION 12090
#define MAX_PUSHED_CONTEXTS 8

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const int queues_per_priority = 64;

static _Thread_local int pushed[MAX_PUSHED_CONTEXTS], pushed_count;

static int capability(void)
{
    return settings()->architecture ? (int)strtol(settings()->architecture, NULL, 10) : 80;
}

/* Machine code serves later GPUs of its own generation, and PTX all later GPUs. */
bool image_fits(const void *image)
{
    const struct {
        uint32_t magic;
        uint16_t version, header_size;
        uint64_t size;
    } *file = image;
    const struct entry {
        uint16_t kind, version;
        uint32_t header_size;
        uint64_t size;
        uint32_t unread[3], capability;
    } *entry = NULL;
    const int ptx = 1;
    for (size_t at = 0; file->magic == 0xba55ed50 && at < file->size;
         at += entry->header_size + entry->size) {
        entry = (const struct entry *)((const char *)image + file->header_size + at);
        int built_for = (int)entry->capability;
        if (built_for <= capability() &&
            (entry->kind == ptx || built_for / 10 == capability() / 10))
            return true;
    }
    return false;
}

int describe_pointer(native_attributes_t *attributes, const void *address)
{
    static const enum cudaMemoryType types[] = {
        [TENON_MEMORY_PAGEABLE] = cudaMemoryTypeUnregistered,
        [TENON_MEMORY_PINNED] = cudaMemoryTypeHost,
        [TENON_MEMORY_DEVICE] = cudaMemoryTypeDevice,
        [TENON_MEMORY_MANAGED] = cudaMemoryTypeManaged,
    };
    tenon_place_t place = place_of(address);
    bool known = place.kind != TENON_MEMORY_PAGEABLE;
    *attributes = (native_attributes_t){
        .type = types[place.kind],
        .device = place.device >= 0 ? place.device : (known ? 0 : cudaInvalidDeviceId),
        .devicePointer = known ? (void *)address : NULL,
        .hostPointer = place.kind == TENON_MEMORY_DEVICE ? NULL : (void *)address,
    };
    return SUCCESS;
}

/* The runtime and the driver number attributes alike. */
int attribute_of(int attribute)
{
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return capability() / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return capability() % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return 163 << 10;
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED:
        return !settings()->old && settings()->devices > 1;
    case CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
    case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        return !settings()->old;
    default:
        return 0;
    }
}

/* A handle is that of the whole allocation. */
int export_handle(tenon_ipc_handle_t *handle, void *memory)
{
    size_t size = 0;
    return result_of(host->bounds(memory, &memory, &size)
                         ?: host->ipc_export((char *)memory + settings()->skew, handle));
}

/* The runtime */

cudaError_t cudaDriverGetVersion(int *version)
{
    return (cudaError_t)give_int(version, VERSION);
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    return cudaDriverGetVersion(version);
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int size, int device)
{
    snprintf(id, (size_t)size, "0000:%02x:00.0", device + 1);
    return UNBOUND(device_exists(device) ? SUCCESS : INVALID_DEVICE);
}

cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *id)
{
    const char *bus = strchr(id, ':');
    int found = bus ? (int)strtol(bus + 1, NULL, 16) - 1 : -1;
    return UNBOUND(device_exists(found) ? give_int(device, found) : INVALID_DEVICE);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
    return RUNTIME(call_in_stream((stream_t *)stream, function, argument));
}

/* The driver. Only primary contexts exist, and one's handle is its device's number plus 1. */

static int device_of(CUcontext context)
{
    return (int)(intptr_t)context - 1;
}

static int give_context(CUcontext *context, int device)
{
    *context = (CUcontext)(intptr_t)(device + 1);
    return SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    return (CUresult)(flags ? INVALID_VALUE : begin_call(NEEDS_NOTHING));
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = cudaGetErrorString((cudaError_t)error);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    return DRIVER_UNBOUND(device_exists(device) ? give_int(value, attribute_of((int)attribute))
                                                : INVALID_DEVICE);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    CUresult result =
        DRIVER_UNBOUND(device_exists(device) ? give_context(context, device) : INVALID_DEVICE);
    if (!result)
        make_context(device);
    return result;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    return DRIVER_UNBOUND(give_context(context, this_thread.context));
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    if (!device_exists(device_of(context)) || pushed_count == MAX_PUSHED_CONTEXTS)
        return CUDA_ERROR_INVALID_CONTEXT;
    pushed[pushed_count++] = this_thread.context;
    return DRIVER_UNBOUND(give_int(&this_thread.context, device_of(context)));
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    if (context)
        give_context(context, this_thread.context);
    return DRIVER_UNBOUND(pushed_count ? give_int(&this_thread.context, pushed[--pushed_count])
                                       : INVALID_CONTEXT);
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    return DRIVER(flags ? INVALID_VALUE : enable_peer(device_of(peer)));
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers,
                                CUdeviceptr address)
{
    void *base = NULL;
    size_t size = 0;
    stand_in_counts()->pointer_queries++;
    host->bounds((void *)address, &base, &size);
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            *(CUdeviceptr *)answers[i] = (CUdeviceptr)base;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *(size_t *)answers[i] = size;
        else
            return CUDA_ERROR_NOT_SUPPORTED;
    }
    return DRIVER_UNBOUND(SUCCESS);
}

CUresult cuStreamQuery(CUstream stream)
{
    return DRIVER(query_stream((stream_t *)stream));
}

CUresult cuEventQuery(CUevent event)
{
    return DRIVER_UNBOUND(query_event((event_t *)event));
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument)
{
    return DRIVER(call_in_stream((stream_t *)stream, function, argument));
}

static int use_word(tenon_device_status_t (*use)(tenon_stream_t *, uint64_t *, uint64_t),
                    stream_t *stream, CUdeviceptr word, uint64_t value, unsigned flags)
{
    tenon_stream_t *queue = NULL;
    if (settings()->old || flags)
        return NOT_SUPPORTED;
    return open_queue(stream, &queue) ?: close_queue(stream, use(queue, (uint64_t *)word, value));
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr word, cuuint64_t value, unsigned flags)
{
    return DRIVER(use_word(host->stream_wait_word, (stream_t *)stream, word, value, flags));
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr word, cuuint64_t value, unsigned flags)
{
    return DRIVER(use_word(host->stream_write_word, (stream_t *)stream, word, value, flags));
}

CUresult cuMemGetHandleForAddressRange(void *fd, CUdeviceptr memory, size_t size,
                                       CUmemRangeHandleType type, unsigned long long flags)
{
    bool valid = type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && !flags;
    return DRIVER(valid ? export_dmabuf(fd, (void *)memory, size) : INVALID_VALUE);
}

/* Multicast. A group is checked and can be mapped, but a store to it reaches no member. */

static int check_group(const CUmulticastObjectProp *group)
{
    if (!attribute_of(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED))
        return NOT_SUPPORTED;
    return group->numDevices < 2 || group->flags ? INVALID_VALUE : SUCCESS;
}

CUresult cuMulticastGetGranularity(size_t *size, const CUmulticastObjectProp *group,
                                   CUmulticastGranularity_flags which)
{
    (void)which;
    *size = GRANULARITY;
    return DRIVER(check_group(group));
}

CUresult cuMulticastCreate(native_pages_t *handle, const CUmulticastObjectProp *group)
{
    if (group->size % GRANULARITY)
        return CUDA_ERROR_INVALID_VALUE;
    return DRIVER(check_group(group)
                      ?: result_of(host->pages_create(group->size, (tenon_pages_t **)handle)));
}

CUresult cuMulticastAddDevice(native_pages_t group, CUdevice device)
{
    return DRIVER(group && device_exists(device) ? SUCCESS : INVALID_VALUE);
}

CUresult cuMulticastBindMem(native_pages_t group, size_t group_offset, native_pages_t pages,
                            size_t offset, size_t size, unsigned long long flags)
{
    bool valid = group && pages && !flags && (group_offset | offset | size) % GRANULARITY == 0;
    return DRIVER(valid ? SUCCESS : INVALID_VALUE);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
