/* The calls that CUDA and HIP have alike. This file is compiled once for each. */
#include <stdio.h>

#include "tests/stand_in/vendor.h"

#define STREAM(handle) ((stream_t *)(handle))
#define EVENT(handle) ((event_t *)(handle))
#define PAGES(handle) ((tenon_pages_t *)(handle))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the vendors' names differ

/* Errors */

runtime_result_t RT(PeekAtLastError)(void)
{
    return (runtime_result_t)peek_error();
}

runtime_result_t RT(GetLastError)(void)
{
    int error = peek_error();
    this_thread.last_error = SUCCESS;
    return (runtime_result_t)error;
}

const char *RT(GetErrorString)(runtime_result_t error)
{
    static _Thread_local char text[48];
    snprintf(text, sizeof text, "error %d of the stand-in", (int)error);
    return text;
}

/* Devices */

static int check_device(int device)
{
    return device_exists(device) ? SUCCESS : INVALID_DEVICE;
}

runtime_result_t RT(GetDeviceCount)(int *count)
{
    return UNBOUND(give_int(count, settings()->devices));
}

runtime_result_t RT(GetDevice)(int *device)
{
    return UNBOUND(give_int(device, current_device()));
}

/* Since CUDA 12, this makes the device's context at once. */
static int choose_device(int device)
{
    this_thread.chosen = this_thread.context = device;
    if (PICK(true, false))
        make_context(device);
    return SUCCESS;
}

runtime_result_t RT(SetDevice)(int device)
{
    return UNBOUND(check_device(device) ?: choose_device(device));
}

runtime_result_t RT(DeviceGetAttribute)(int *value,
                                        PICK(enum cudaDeviceAttr, hipDeviceAttribute_t) attribute,
                                        int device)
{
    bool is_bus = attribute == PICK(cudaDevAttrPciBusId, hipDeviceAttributePciBusId);
    return UNBOUND(check_device(device)
                       ?: give_int(value, is_bus ? device + 1 : attribute_of((int)attribute)));
}

runtime_result_t RT(DeviceCanAccessPeer)(int *possible, int device, int peer)
{
    return UNBOUND(check_device(device) ?: check_device(peer) ?: give_int(possible, device != peer));
}

runtime_result_t RT(DeviceEnablePeerAccess)(int peer, unsigned flags)
{
    return RUNTIME(flags ? INVALID_VALUE : enable_peer(peer));
}

runtime_result_t RT(DeviceSynchronize)(void)
{
    return RUNTIME(synchronize_device());
}

driver_result_t DRV(DeviceGet)(native_device_t *handle, int device)
{
    return DRIVER_UNBOUND(check_device(device) ?: give_int(handle, device));
}

driver_result_t DRV(DeviceGetName)(char *name, int size, native_device_t device)
{
    snprintf(name, (size_t)size, "a stand-in for %s", PICK("CUDA", "HIP"));
    return DRIVER_UNBOUND(check_device(device));
}

/* Memory */

static size_t skew_of(const void *memory)
{
    size_t skew = settings()->skew;
    return skew && place_of(memory).kind == TENON_MEMORY_DEVICE && !is_mapped(memory) ? skew : 0;
}

/* Moves the start of what the host runtime gave to where the stand-in's allocation starts. */
static int skewed(tenon_device_status_t status, void **memory)
{
    if (!status && skew_of(*memory))
        *memory = (char *)*memory + skew_of(*memory);
    return result_of(status);
}

runtime_result_t RT(Malloc)(void **memory, size_t size)
{
    size_t whole = size && size < SIZE_MAX / 2 ? size + settings()->skew : size;
    return RUNTIME(skewed(host->allocate(TENON_MEMORY_DEVICE, whole, memory), memory));
}

runtime_result_t RT(MallocManaged)(void **memory, size_t size, unsigned flags)
{
    bool valid = size && (flags == RT(MemAttachGlobal) || flags == RT(MemAttachHost));
    return RUNTIME(valid ? result_of(host->allocate(TENON_MEMORY_MANAGED, size, memory))
                         : INVALID_VALUE);
}

runtime_result_t RT(Free)(void *memory)
{
    return RUNTIME(free_memory((void *)((uintptr_t)memory - skew_of(memory))));
}

runtime_result_t HOST_ALLOCATE(void **memory, size_t size, unsigned flags)
{
    (void)flags;
    return RUNTIME(synchronize_if_serial()
                       ?: result_of(host->allocate(TENON_MEMORY_PINNED, size, memory)));
}

runtime_result_t HOST_FREE(void *memory)
{
    return RUNTIME(result_of(host->release(TENON_MEMORY_PINNED, memory)));
}

runtime_result_t RT(MallocAsync)(void **memory, size_t size, native_stream_t stream)
{
    tenon_stream_t *queue = NULL;
    return RUNTIME(open_queue(STREAM(stream), &queue)
                       ?: result_of(host->allocate_in_order(size, queue, memory)));
}

runtime_result_t RT(FreeAsync)(void *memory, native_stream_t stream)
{
    tenon_stream_t *queue = NULL;
    return RUNTIME(open_queue(STREAM(stream), &queue)
                       ?: close_queue(STREAM(stream), host->release_in_order(memory, queue)));
}

runtime_result_t RT(HostRegister)(void *memory, size_t size, unsigned flags)
{
    (void)flags;
    return RUNTIME(!memory || !size          ? INVALID_VALUE
                   : host->pin(memory, size) ? ALREADY_REGISTERED
                                             : SUCCESS);
}

runtime_result_t RT(HostUnregister)(void *memory)
{
    return RUNTIME(host->unpin(memory) ? NOT_REGISTERED : SUCCESS);
}

runtime_result_t RT(HostGetDevicePointer)(void **address, void *pinned, unsigned flags)
{
    stand_in_counts()->pointer_queries++;
    return RUNTIME(flags ? INVALID_VALUE : result_of(host->device_address(pinned, address)));
}

runtime_result_t RT(PointerGetAttributes)(native_attributes_t *attributes, const void *address)
{
    stand_in_counts()->pointer_queries++;
    return UNBOUND(describe_pointer(attributes, address));
}

driver_result_t DRV(MemGetAddressRange)(native_address_t *base, size_t *size,
                                        native_address_t address)
{
    stand_in_counts()->pointer_queries++;
    if (PICK(place_of((void *)address).kind != TENON_MEMORY_DEVICE, false))
        return DRIVER(NOT_FOUND);
    if (skewed(host->bounds((void *)address, (void **)base, size), (void **)base))
        return DRIVER(NOT_FOUND);
    *size -= skew_of((void *)address);
    return DRIVER(SUCCESS);
}

typedef PICK(enum cudaMemcpyKind, hipMemcpyKind) direction_t;

runtime_result_t RT(MemcpyAsync)(void *to, const void *from, size_t size, direction_t direction,
                                 native_stream_t stream)
{
    (void)direction;
    return RUNTIME(copy_memory(to, from, size, stream));
}

runtime_result_t RT(Memcpy)(void *to, const void *from, size_t size, direction_t direction)
{
    return RT(MemcpyAsync)(to, from, size, direction, NULL) ?: RT(StreamSynchronize)(NULL);
}

runtime_result_t RT(Memcpy2DAsync)(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                   size_t width, size_t rows, direction_t direction,
                                   native_stream_t stream)
{
    runtime_result_t result = RUNTIME(width > to_pitch || width > from_pitch ? INVALID_VALUE : 0);
    for (size_t row = 0; row < rows && !result; row++)
        result = RT(MemcpyAsync)((char *)to + row * to_pitch, (const char *)from + row * from_pitch,
                                 width, direction, stream);
    return result;
}

runtime_result_t RT(MemsetAsync)(void *to, int byte, size_t size, native_stream_t stream)
{
    return RUNTIME(fill_memory(to, byte, size, stream));
}

runtime_result_t RT(Memset)(void *to, int byte, size_t size)
{
    return RT(MemsetAsync)(to, byte, size, NULL) ?: RT(StreamSynchronize)(NULL);
}

/* Sharing. A vendor may use every byte of a handle, so none is left as zero. */

static void scramble(unsigned char *bytes)
{
    for (size_t i = 0; i < sizeof(tenon_ipc_handle_t); i++)
        bytes[i] ^= (unsigned char)(0x81 + i);
}

runtime_result_t RT(IpcGetMemHandle)(native_ipc_handle_t *handle, void *memory)
{
    runtime_result_t result = RUNTIME(export_handle((tenon_ipc_handle_t *)handle, memory));
    scramble((unsigned char *)handle);
    return result;
}

runtime_result_t RT(IpcOpenMemHandle)(void **memory, native_ipc_handle_t handle, unsigned flags)
{
    scramble((unsigned char *)&handle);
    return RUNTIME(flags == RT(IpcMemLazyEnablePeerAccess)
                       ? result_of(host->ipc_open((tenon_ipc_handle_t *)&handle, memory))
                       : INVALID_VALUE);
}

/* CUDA takes only what it gave, which is the start of an allocation. */
runtime_result_t RT(IpcCloseMemHandle)(void *memory)
{
    void *base = memory;
    size_t size = 0;
    if (PICK(true, false))
        skewed(host->bounds(memory, &base, &size), &base);
    return RUNTIME(base == memory ? result_of(host->ipc_close(memory)) : INVALID_VALUE);
}

/* Streams and events */

runtime_result_t RT(StreamCreateWithPriority)(native_stream_t *stream, unsigned flags, int priority)
{
    /* Nothing here needs a stream that waits for the default one. */
    return RUNTIME(flags == RT(StreamNonBlocking) ? create_stream((stream_t **)stream, priority < 0)
                                                  : NOT_SUPPORTED);
}

runtime_result_t RT(StreamCreateWithFlags)(native_stream_t *stream, unsigned flags)
{
    return RT(StreamCreateWithPriority)(stream, flags, 0);
}

runtime_result_t RT(StreamDestroy)(native_stream_t stream)
{
    return RUNTIME(destroy_stream(STREAM(stream)));
}

runtime_result_t RT(StreamQuery)(native_stream_t stream)
{
    return RUNTIME(query_stream(STREAM(stream)));
}

runtime_result_t RT(StreamSynchronize)(native_stream_t stream)
{
    return RUNTIME(synchronize_stream(STREAM(stream)));
}

runtime_result_t RT(StreamWaitEvent)(native_stream_t stream, native_event_t event, unsigned flags)
{
    return RUNTIME(flags ? INVALID_VALUE : wait_for_event(STREAM(stream), EVENT(event)));
}

runtime_result_t RT(EventCreateWithFlags)(native_event_t *event, unsigned flags)
{
    return RUNTIME(create_event((event_t **)event, !(flags & RT(EventDisableTiming))));
}

runtime_result_t RT(EventCreate)(native_event_t *event)
{
    return RT(EventCreateWithFlags)(event, RT(EventDefault));
}

runtime_result_t RT(EventDestroy)(native_event_t event)
{
    return RUNTIME(destroy_event(EVENT(event)));
}

runtime_result_t RT(EventRecord)(native_event_t event, native_stream_t stream)
{
    return RUNTIME(record_event(EVENT(event), STREAM(stream)));
}

runtime_result_t RT(EventQuery)(native_event_t event)
{
    return RUNTIME(query_event(EVENT(event)));
}

runtime_result_t RT(EventSynchronize)(native_event_t event)
{
    return RUNTIME(synchronize_event(EVENT(event)));
}

runtime_result_t RT(EventElapsedTime)(float *milliseconds, native_event_t start, native_event_t end)
{
    return RUNTIME(time_between(milliseconds, EVENT(start), EVENT(end)));
}

/* Virtual memory */

static int check_pages(const native_page_properties_t *properties)
{
    if (settings()->old)
        return NOT_SUPPORTED;
    if (properties->type != PICK(CU_MEM_ALLOCATION_TYPE_PINNED, hipMemAllocationTypePinned) ||
        properties->location.type != ON_DEVICE)
        return INVALID_VALUE;
    return check_device(properties->location.id);
}

driver_result_t DRV(MemGetAllocationGranularity)(size_t *size,
                                                 const native_page_properties_t *properties,
                                                 PICK(CUmemAllocationGranularity_flags,
                                                      hipMemAllocationGranularity_flags) which)
{
    (void)which;
    *size = GRANULARITY;
    return DRIVER(check_pages(properties));
}

driver_result_t DRV(MemCreate)(native_pages_t *pages, size_t size,
                               const native_page_properties_t *properties, unsigned long long flags)
{
    if (size % GRANULARITY || flags)
        return DRIVER(INVALID_VALUE);
    return DRIVER(check_pages(properties)
                      ?: result_of(host->pages_create(size, (tenon_pages_t **)pages)));
}

driver_result_t DRV(MemRelease)(native_pages_t pages)
{
    return DRIVER(result_of(host->pages_release(PAGES(pages))));
}

typedef PICK(CUmemAllocationHandleType, hipMemAllocationHandleType) handle_type_t;

driver_result_t DRV(MemExportToShareableHandle)(void *fd, native_pages_t pages, handle_type_t type,
                                                unsigned long long flags)
{
    return DRIVER(type != FD_HANDLE || flags ? INVALID_VALUE
                                             : result_of(host->pages_export(PAGES(pages), fd)));
}

driver_result_t DRV(MemImportFromShareableHandle)(native_pages_t *pages, void *fd,
                                                  handle_type_t type)
{
    return DRIVER(type == FD_HANDLE
                      ? result_of(host->pages_import((int)(intptr_t)fd, (tenon_pages_t **)pages))
                      : INVALID_VALUE);
}

driver_result_t DRV(MemAddressReserve)(native_address_t *address, size_t size, size_t alignment,
                                       native_address_t wish, unsigned long long flags)
{
    (void)wish;
    alignment = alignment > GRANULARITY ? alignment : GRANULARITY;
    return DRIVER(size % GRANULARITY || flags
                      ? INVALID_VALUE
                      : result_of(host->reserve(size, alignment, (void **)address)));
}

driver_result_t DRV(MemAddressFree)(native_address_t address, size_t size)
{
    return DRIVER(result_of(host->unreserve((void *)address, size)));
}

driver_result_t DRV(MemMap)(native_address_t address, size_t size, size_t offset,
                            native_pages_t pages, unsigned long long flags)
{
    return DRIVER(offset || flags ? INVALID_VALUE : map_pages((void *)address, size, PAGES(pages)));
}

driver_result_t DRV(MemUnmap)(native_address_t address, size_t size)
{
    return DRIVER(unmap_pages((void *)address, size));
}

driver_result_t DRV(MemSetAccess)(native_address_t address, size_t size,
                                  const native_access_t *access, size_t count)
{
    return DRIVER(count == 1 && access->location.type == ON_DEVICE
                      ? grant_access((void *)address, size, access->location.id)
                      : INVALID_VALUE);
}

/* Kernels */

driver_result_t DRV(ModuleLoadData)(native_module_t *module, const void *image)
{
    return DRIVER(image_fits(image) ? load_module((module_t **)module) : NO_BINARY_FOR_GPU);
}

driver_result_t DRV(ModuleUnload)(native_module_t module)
{
    return DRIVER(unload_module((module_t *)module));
}

driver_result_t DRV(ModuleGetFunction)(native_kernel_t *kernel, native_module_t module,
                                       const char *name)
{
    return DRIVER(find_function((function_t **)kernel, (module_t *)module, name));
}

driver_result_t MODULE_LAUNCH(native_kernel_t kernel, unsigned grid_x, unsigned grid_y,
                              unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned shared_bytes, native_stream_t stream, void **parameters,
                              void **extra)
{
    const tenon_launch_shape_t shape = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    if (parameters || !extra ||
        extra[0] != PICK(CU_LAUNCH_PARAM_BUFFER_POINTER, HIP_LAUNCH_PARAM_BUFFER_POINTER) ||
        extra[2] != PICK(CU_LAUNCH_PARAM_BUFFER_SIZE, HIP_LAUNCH_PARAM_BUFFER_SIZE) ||
        extra[4] != PICK(CU_LAUNCH_PARAM_END, HIP_LAUNCH_PARAM_END))
        return DRIVER(INVALID_VALUE);
    return DRIVER(launch_function((function_t *)kernel, &shape, extra[1], *(size_t *)extra[3],
                                  STREAM(stream)));
}

/* No application here has kernels of its own. */
runtime_result_t RT(LaunchKernel)(const void *function, dim3 grid, dim3 block, void **parameters,
                                  size_t shared_bytes, native_stream_t stream)
{
    (void)function, (void)grid, (void)block, (void)parameters, (void)shared_bytes, (void)stream;
    return RUNTIME(INVALID_FUNCTION);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
