/* FlagCX's device adaptor, over whichever runtime TENON_DEVICE is. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/flagcx_device/adaptor.h"

/* FlagCX's own collectives and kernels take the first member for the native handle. */
struct flagcxStream {
    tenon_stream_t *native;
};

struct flagcxEvent {
    tenon_event_t *native;
};

static tenon_stream_t *native(flagcxStream_t stream)
{
    return stream ? stream->native : NULL;
}

/* Devices */

static flagcxResult_t device_synchronize(void)
{
    return result_of(runtime->synchronize());
}

static flagcxResult_t set_device(int device)
{
    return result_of(runtime->select(device));
}

static flagcxResult_t get_device(int *device)
{
    return device ? result_of(runtime->current(device)) : flagcxInvalidArgument;
}

static flagcxResult_t get_device_count(int *count)
{
    return count ? result_of(runtime->count(count)) : flagcxInvalidArgument;
}

static flagcxResult_t get_vendor(char *vendor)
{
    if (!vendor)
        return flagcxInvalidArgument;
    memcpy(vendor, runtime->vendor, strlen(runtime->vendor) + 1);
    return flagcxSuccess;
}

static flagcxResult_t get_properties(struct flagcxDevProps *properties, int device)
{
    tenon_device_properties_t found;
    flagcxResult_t result =
        properties ? result_of(runtime->properties(device, &found)) : flagcxInvalidArgument;
    if (result)
        return result;
    *properties = (struct flagcxDevProps){.pciBusId = found.pci_bus,
                                          .pciDeviceId = found.pci_device,
                                          .pciDomainId = found.pci_domain};
    memcpy(properties->name, found.name, sizeof properties->name);
    return flagcxSuccess;
}

static flagcxResult_t get_bus_id(char *text, int capacity, int device)
{
    struct flagcxDevProps found;
    flagcxResult_t result = text ? get_properties(&found, device) : flagcxInvalidArgument;
    if (result)
        return result;
    char id[32];
    int length = snprintf(id, sizeof id, "%04x:%02x:%02x.0", found.pciDomainId, found.pciBusId,
                          found.pciDeviceId);
    if (length >= capacity)
        return flagcxInvalidArgument;
    memcpy(text, id, (size_t)length + 1);
    return flagcxSuccess;
}

/* Takes "domain:bus:device.function" in hex. The domain and the function may be left out. */
static bool is_bus_id_of(const char *text, const struct flagcxDevProps *device)
{
    long parts[3] = {0};
    for (int count = 1; count <= 3; count++) {
        char *end = NULL;
        memmove(parts, parts + 1, 2 * sizeof *parts);
        parts[2] = strtol(text, &end, 16);
        if (end == text)
            return false;
        if (*end != ':')
            return count > 1 && (*end == '\0' || *end == '.') && parts[0] == device->pciDomainId &&
                   parts[1] == device->pciBusId && parts[2] == device->pciDeviceId;
        text = end + 1;
    }
    return false;
}

static flagcxResult_t get_device_by_bus_id(int *device, const char *text)
{
    int count = 0;
    flagcxResult_t result = device && text ? get_device_count(&count) : flagcxInvalidArgument;
    for (int i = 0; !result && i < count; i++) {
        struct flagcxDevProps found;
        result = get_properties(&found, i);
        if (!result && is_bus_id_of(text, &found)) {
            *device = i;
            return flagcxSuccess;
        }
    }
    return result ? result : flagcxInvalidArgument;
}

static flagcxResult_t get_last_error(void)
{
    return runtime->take_error() ? flagcxSystemError : flagcxSuccess;
}

/* Memory */

static tenon_memory_kind_t kind_of(flagcxMemType_t type)
{
    switch (type) {
    case flagcxMemHost:
        return TENON_MEMORY_PINNED;
    case flagcxMemDevice:
        return TENON_MEMORY_DEVICE;
    case flagcxMemManaged:
        return TENON_MEMORY_MANAGED;
    default:
        return TENON_MEMORY_PAGEABLE; /* which no runtime allocates */
    }
}

static flagcxResult_t device_malloc(void **memory, size_t size, flagcxMemType_t type,
                                    flagcxStream_t stream)
{
    if (!memory)
        return flagcxInvalidArgument;
    tenon_device_status_t status = TENON_DEVICE_UNSUPPORTED;
    if (stream && type == flagcxMemDevice)
        status = runtime->allocate_in_order(size, stream->native, memory);
    if (status == TENON_DEVICE_UNSUPPORTED)
        status = type == flagcxMemDevice ? allocate_shareable(size, memory)
                                         : runtime->allocate(kind_of(type), size, memory);
    return result_of(status);
}

static flagcxResult_t device_free(void *memory, flagcxMemType_t type, flagcxStream_t stream)
{
    tenon_device_status_t status = TENON_DEVICE_UNSUPPORTED;
    if (type == flagcxMemDevice)
        memory = allocation_of(memory);
    if (stream && type == flagcxMemDevice)
        status = runtime->release_in_order(memory, stream->native);
    if (status == TENON_DEVICE_UNSUPPORTED)
        status = runtime->release(kind_of(type), memory);
    return result_of(status);
}

static flagcxResult_t device_memcpy(void *to, void *from, size_t size, flagcxMemcpyType_t direction,
                                    flagcxStream_t stream, void *arguments)
{
    (void)direction, (void)arguments; /* the addresses tell the runtime all that it needs */
    return result_of(stream ? runtime->copy(to, from, size, stream->native)
                            : tenon_device_copy_now(runtime, to, from, size, NULL));
}

static flagcxResult_t device_memset(void *to, int byte, size_t size, flagcxMemType_t type,
                                    flagcxStream_t stream)
{
    if (!to)
        return size ? flagcxInvalidArgument : flagcxSuccess;
    if (type == flagcxMemHost) {
        memset(to, byte, size);
        return flagcxSuccess;
    }
    tenon_device_status_t status = runtime->fill(to, byte, size, native(stream));
    /* FlagCX's streams do not wait for the default stream, so its next work could overtake this. */
    return result_of(status || stream ? status : runtime->stream_synchronize(NULL));
}

static flagcxResult_t host_device_pointer(void **address, void *pinned)
{
    return address && pinned ? result_of(runtime->device_address(pinned, address))
                             : flagcxInvalidArgument;
}

static flagcxResult_t host_register(void *memory, size_t size)
{
    return memory && size ? result_of(runtime->pin(memory, size)) : flagcxInvalidArgument;
}

static flagcxResult_t host_unregister(void *memory)
{
    return memory ? result_of(runtime->unpin(memory)) : flagcxInvalidArgument;
}

static flagcxResult_t shared_alloc(void **memory, size_t size, void *context)
{
    (void)context;
    return device_malloc(memory, size, flagcxMemHost, NULL);
}

static flagcxResult_t shared_free(void *memory, void *context)
{
    (void)context;
    return device_free(memory, flagcxMemHost, NULL);
}

/* Neither allocations nor copies need a context here, so theirs is NULL. */
static flagcxResult_t context_init(void **context)
{
    if (!context)
        return flagcxInvalidArgument;
    *context = NULL;
    return flagcxSuccess;
}

static flagcxResult_t context_free(void *context)
{
    return context ? flagcxInvalidArgument : flagcxSuccess;
}

static flagcxResult_t device_context_init(int device, void **context)
{
    (void)device;
    return context_init(context);
}

static flagcxResult_t device_context_free(int device, void *context)
{
    (void)device;
    return context_free(context);
}

static flagcxResult_t dmabuf_supported(bool *supported)
{
    if (!supported)
        return flagcxInvalidArgument;
    tenon_device_properties_t properties;
    tenon_device_status_t status = describe_current(&properties);
    *supported = !status && properties.has_dmabuf;
    return result_of(status);
}

static flagcxResult_t dmabuf_export(void *fd, void *memory, size_t size, unsigned long long flags)
{
    if (!fd || !memory)
        return flagcxInvalidArgument;
    return flags ? flagcxNotSupported : result_of(runtime->dmabuf_export(memory, size, fd));
}

/* Streams */

static flagcxResult_t stream_borrow(flagcxStream_t *stream, void *borrowed)
{
    if (!stream)
        return flagcxInvalidArgument;
    *stream = malloc(sizeof **stream);
    if (!*stream)
        return flagcxSystemError;
    (*stream)->native = borrowed;
    return flagcxSuccess;
}

static flagcxResult_t stream_free(flagcxStream_t stream)
{
    free(stream);
    return flagcxSuccess;
}

static flagcxResult_t stream_create(flagcxStream_t *stream)
{
    tenon_stream_t *created = NULL;
    flagcxResult_t result = result_of(runtime->stream_create(&created));
    if (result)
        return result;
    result = stream_borrow(stream, created);
    if (result)
        runtime->stream_destroy(created);
    return result;
}

static flagcxResult_t stream_destroy(flagcxStream_t stream)
{
    flagcxResult_t result =
        stream ? result_of(runtime->stream_destroy(stream->native)) : flagcxSuccess;
    return result ? result : stream_free(stream);
}

static flagcxResult_t stream_synchronize(flagcxStream_t stream)
{
    return stream ? result_of(runtime->stream_synchronize(stream->native)) : flagcxSuccess;
}

static flagcxResult_t stream_query(flagcxStream_t stream)
{
    return stream ? result_of(runtime->stream_query(stream->native)) : flagcxSuccess;
}

static flagcxResult_t stream_wait_event(flagcxStream_t stream, flagcxEvent_t event)
{
    if (!stream || !event)
        return flagcxSuccess;
    return result_of(runtime->stream_wait_event(stream->native, event->native));
}

static flagcxResult_t stream_wait_value(flagcxStream_t stream, void *word, uint64_t value,
                                        int flags)
{
    if (!stream || !word)
        return flagcxInvalidArgument;
    /* Later FlagCXs ask with a flag that remote writes be visible, which not every device can do.
     */
    return flags ? flagcxNotSupported
                 : result_of(runtime->stream_wait_word(stream->native, word, value));
}

static flagcxResult_t stream_write_value(flagcxStream_t stream, void *word, uint64_t value,
                                         int flags)
{
    if (!stream || !word || flags)
        return flagcxInvalidArgument;
    return result_of(runtime->stream_write_word(stream->native, word, value));
}

static flagcxResult_t launch_host_function(flagcxStream_t stream, void (*function)(void *),
                                           void *argument)
{
    return function ? result_of(runtime->stream_call(native(stream), function, argument))
                    : flagcxInvalidArgument;
}

static flagcxResult_t launch_device_function(flagcxStream_t stream, flagcxLaunchFunc_t function,
                                             void *argument)
{
    if (!function)
        return flagcxInvalidArgument;
    function(stream, argument);
    return flagcxSuccess;
}

static flagcxResult_t launch_kernel(void *function, unsigned block_x, unsigned block_y,
                                    unsigned block_z, unsigned grid_x, unsigned grid_y,
                                    unsigned grid_z, void **parameters, size_t shared_bytes,
                                    void *stream, void *context)
{
    (void)context;
    const tenon_launch_shape_t shape = {.grid = {grid_x, grid_y, grid_z},
                                        .block = {block_x, block_y, block_z},
                                        .shared_bytes = shared_bytes};
    return function
               ? result_of(runtime->launch_native(function, &shape, parameters, native(stream)))
               : flagcxInvalidArgument;
}

/* Events */

static flagcxResult_t event_create(flagcxEvent_t *event, flagcxEventType_t type)
{
    if (!event)
        return flagcxInvalidArgument;
    flagcxEvent_t created = malloc(sizeof *created);
    if (!created)
        return flagcxSystemError;
    flagcxResult_t result =
        result_of(runtime->event_create(type == flagcxEventDefault, &created->native));
    if (result)
        free(created);
    else
        *event = created;
    return result;
}

static flagcxResult_t event_destroy(flagcxEvent_t event)
{
    flagcxResult_t result =
        event ? result_of(runtime->event_destroy(event->native)) : flagcxSuccess;
    free(event);
    return result;
}

static flagcxResult_t event_record(flagcxEvent_t event, flagcxStream_t stream)
{
    return event ? result_of(runtime->event_record(event->native, native(stream))) : flagcxSuccess;
}

static flagcxResult_t event_synchronize(flagcxEvent_t event)
{
    return event ? result_of(runtime->event_synchronize(event->native)) : flagcxSuccess;
}

static flagcxResult_t event_query(flagcxEvent_t event)
{
    return event ? result_of(runtime->event_query(event->native)) : flagcxSuccess;
}

static flagcxResult_t event_elapsed(float *milliseconds, flagcxEvent_t start, flagcxEvent_t end)
{
    if (!milliseconds || !start || !end)
        return flagcxInvalidArgument;
    return result_of(runtime->event_elapsed(start->native, end->native, milliseconds));
}

static const tenon_flagcx_device_v4_t adaptor = {
    .name = TENON_ADAPTOR_NAME,
    .deviceSynchronize = device_synchronize,
    .deviceMemcpy = device_memcpy,
    .deviceMemset = device_memset,
    .deviceMalloc = device_malloc,
    .deviceFree = device_free,
    .setDevice = set_device,
    .getDevice = get_device,
    .getDeviceCount = get_device_count,
    .getVendor = get_vendor,
    .hostGetDevicePointer = host_device_pointer,
    .memHandleInit = device_context_init,
    .memHandleDestroy = device_context_free,
    .gdrMemAlloc = gdr_alloc,
    .gdrMemFree = gdr_free,
    .hostShareMemAlloc = shared_alloc,
    .hostShareMemFree = shared_free,
    /* No gdrPtrMmap, even on the host: FlagCX passes what that gives to free(). */
    .streamCreate = stream_create,
    .streamDestroy = stream_destroy,
    .streamCopy = stream_borrow,
    .streamFree = stream_free,
    .streamSynchronize = stream_synchronize,
    .streamQuery = stream_query,
    .streamWaitEvent = stream_wait_event,
    .streamWaitValue64 = stream_wait_value,
    .streamWriteValue64 = stream_write_value,
    .eventCreate = event_create,
    .eventDestroy = event_destroy,
    .eventRecord = event_record,
    .eventSynchronize = event_synchronize,
    .eventQuery = event_query,
    .eventElapsedTime = event_elapsed,
    .ipcMemHandleCreate = ipc_create,
    .ipcMemHandleGet = ipc_get,
    .ipcMemHandleOpen = ipc_open,
    .ipcMemHandleClose = ipc_close,
    .ipcMemHandleFree = ipc_free,
    .launchKernel = launch_kernel,
    .copyArgsInit = context_init,
    .copyArgsFree = context_free,
    .launchDeviceFunc = launch_device_function,
    .getDeviceProperties = get_properties,
    .getDevicePciBusId = get_bus_id,
    .getDeviceByPciBusId = get_device_by_bus_id,
    .launchHostFunc = launch_host_function,
    .dmaSupport = dmabuf_supported,
    .getHandleForAddressRange = dmabuf_export,
    .hostRegister = host_register,
    .hostUnregister = host_unregister,
    .symPhysAlloc = phys_alloc,
    .symPhysFree = phys_free,
    .symFlatMap = flat_map,
    .symFlatUnmap = flat_unmap,
    .symMulticastSupported = multicast_supported,
    .symMulticastCreate = multicast_create,
    .symMulticastBind = multicast_bind,
    .symMulticastTeardown = multicast_teardown,
    .symMulticastFree = phys_free,
    .getLastError = get_last_error,
};

TENON_EXPORT(flagcx_device, 4, adaptor);
