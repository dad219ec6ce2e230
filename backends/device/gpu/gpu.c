/* The CUDA and HIP devices: this file is compiled once for each. */
#include <stdlib.h>

#include "backends/device/gpu/calls.h"
#include "backends/device/gpu/devices.h"
#include "backends/device/gpu/memory.h"
#include "backends/device/gpu/sharing.h"
#include "backends/device/gpu/virtual.h"
#include "kernels/image.h"
#include "kernels/signal.h"

/* ROCm 5.2 aborts if an image has no code for the device, where later runtimes give an error. */
static bool may_have_code(void)
{
#if defined TENON_GPU_HIP && HIP_VERSION_MAJOR < 6
    hipDeviceProp_t properties = {0};
    int device = 0;
    if (current_device(&device) || CALL(hipGetDeviceProperties, &properties, device))
        return false;
    /* The name goes on with the features, as in gfx90a:sramecc+:xnack-. */
    properties.gcnArchName[strcspn(properties.gcnArchName, ":")] = '\0';
    return strstr(TENON_GPU_ARCHITECTURES, properties.gcnArchName);
#else
    return true;
#endif
}

static status_t module_load(const void *image, tenon_module_t **module)
{
    if (!may_have_code())
        return TENON_DEVICE_UNSUPPORTED;
    native_module_t loaded = NULL;
    status_t status = DRIVE(DRV(ModuleLoadData), &loaded, image);
    if (!status)
        *module = (tenon_module_t *)loaded;
    return status;
}

static status_t module_unload(tenon_module_t *module)
{
    return DRIVE(DRV(ModuleUnload), (native_module_t)module);
}

static status_t module_find(tenon_module_t *module, const char *name, tenon_kernel_t **kernel)
{
    native_kernel_t found = NULL;
    status_t status = DRIVE(DRV(ModuleGetFunction), &found, (native_module_t)module, name);
    if (!status)
        *kernel = (tenon_kernel_t *)found;
    return status;
}

/* The parameter goes as a buffer, the one way that HIP documents as working. */
static status_t launch(tenon_kernel_t *kernel, unsigned blocks, unsigned threads,
                       const void *parameter, size_t size, tenon_stream_t *stream)
{
    void *extra[] = {
        PICK(CU_LAUNCH_PARAM_BUFFER_POINTER, HIP_LAUNCH_PARAM_BUFFER_POINTER),
        (void *)parameter,
        PICK(CU_LAUNCH_PARAM_BUFFER_SIZE, HIP_LAUNCH_PARAM_BUFFER_SIZE),
        &size,
        PICK(CU_LAUNCH_PARAM_END, HIP_LAUNCH_PARAM_END),
    };
    return DRIVE(MODULE_LAUNCH, (native_kernel_t)kernel, blocks, 1, 1, threads, 1, 1, 0,
                 (native_stream_t)stream, NULL, extra);
}

static status_t launch_native(const void *function, const tenon_launch_shape_t *shape,
                              void **parameters, tenon_stream_t *stream)
{
    dim3 grid = {shape->grid[0], shape->grid[1], shape->grid[2]};
    dim3 block = {shape->block[0], shape->block[1], shape->block[2]};
    return CALL(RT(LaunchKernel), function, grid, block, parameters, shape->shared_bytes,
                (native_stream_t)stream);
}

/*
 * HIP spreads the streams of each priority over four queues. At a high priority, ours never wait
 * behind an application's stream that is itself waiting for them, as under FlagCX.
 */
static status_t stream_create(tenon_stream_t **stream)
{
    const int priority = PICK(0, -1);
    native_stream_t created = NULL;
    status_t status = CALL(RT(StreamCreateWithPriority), &created, RT(StreamNonBlocking), priority);
    if (!status)
        *stream = (tenon_stream_t *)created;
    return status;
}

static status_t stream_destroy(tenon_stream_t *stream)
{
    return CALL(RT(StreamDestroy), (native_stream_t)stream);
}

static status_t stream_synchronize(tenon_stream_t *stream)
{
    return CALL(RT(StreamSynchronize), (native_stream_t)stream);
}

/* Polls go to the driver, so that "not ready" cannot become the application's last error. */
static status_t stream_query(tenon_stream_t *stream)
{
    return DRIVE(DRV(StreamQuery), (native_stream_t)stream);
}

static status_t stream_wait_event(tenon_stream_t *stream, tenon_event_t *event)
{
    return CALL(RT(StreamWaitEvent), (native_stream_t)stream, (native_event_t)event, 0);
}

typedef enum {
    WAIT,
    WRITE,
} signal_kind_t;

/* Both kernels are loaded at once: loading one while the other spins could wait for ever. */
static status_t find_signal_kernel(int device, signal_kind_t kind, tenon_kernel_t **kernel)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static tenon_kernel_t *kernels[TENON_MAX_DEVICES][2];

    status_t status = TENON_DEVICE_OK;
    pthread_mutex_lock(&lock);
    if (!kernels[device][WRITE]) {
        tenon_module_t *module = NULL;
        status = module_load(PICK(tenon_signal_image_cuda, tenon_signal_image_hip), &module);
        if (!status)
            status = module_find(module, "tenon_signal_wait", &kernels[device][WAIT]);
        if (!status)
            status = module_find(module, "tenon_signal_write", &kernels[device][WRITE]);
    }
    *kernel = kernels[device][kind];
    pthread_mutex_unlock(&lock);
    return status;
}

/* HIP's own stream waits work only on special signal memory, so there a kernel does it. */
static status_t enqueue_signal(tenon_stream_t *stream, signal_kind_t kind, tenon_signal_t signal)
{
    int device = 0;
    tenon_place_t place;
    status_t status = current_device(&device);
    if (!status)
        status = locate(signal.word, &place);
    if (!status && (place.kind == TENON_MEMORY_PAGEABLE || (uintptr_t)signal.word % 8))
        status = TENON_DEVICE_INVALID;
    if (!status && place.kind == TENON_MEMORY_PINNED)
        status = device_address(signal.word, (void **)&signal.word);
    if (status)
        return status;

#ifdef TENON_GPU_CUDA
    if (has_attribute(device, CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS)) {
        CUdeviceptr word = (CUdeviceptr)signal.word;
        if (kind == WRITE)
            return DRIVE(cuStreamWriteValue64, (CUstream)stream, word, signal.value, 0);
        /* What a NIC wrote before the word has to be visible after it. */
        bool flush = has_attribute(device, CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES);
        return DRIVE(cuStreamWaitValue64, (CUstream)stream, word, signal.value,
                     CU_STREAM_WAIT_VALUE_GEQ | (flush ? CU_STREAM_WAIT_VALUE_FLUSH : 0));
    }
#endif
    tenon_kernel_t *kernel = NULL;
    status = find_signal_kernel(device, kind, &kernel);
    return status ? status : launch(kernel, 1, 1, &signal, sizeof signal, stream);
}

static status_t stream_wait_word(tenon_stream_t *stream, uint64_t *word, uint64_t value)
{
    return enqueue_signal(stream, WAIT, (tenon_signal_t){word, value});
}

static status_t stream_write_word(tenon_stream_t *stream, uint64_t *word, uint64_t value)
{
    return enqueue_signal(stream, WRITE, (tenon_signal_t){word, value});
}

#ifdef TENON_GPU_HIP
typedef struct {
    tenon_host_function_t *function;
    void *argument;
} call_t;

static void run_call(hipStream_t stream, hipError_t result, void *data)
{
    (void)stream;
    call_t call = *(call_t *)data;
    free(data);
    if (result == hipSuccess)
        call.function(call.argument);
}

static status_t call_by_callback(tenon_stream_t *stream, call_t call)
{
    call_t *kept = malloc(sizeof *kept);
    if (!kept)
        return TENON_DEVICE_NO_MEMORY;
    *kept = call;
    status_t status = CALL(hipStreamAddCallback, (hipStream_t)stream, run_call, kept, 0);
    if (status)
        free(kept);
    return status;
}
#endif

static status_t stream_call(tenon_stream_t *stream, tenon_host_function_t *function, void *argument)
{
#ifdef TENON_GPU_HIP
    /* ROCm 5.2 declares hipLaunchHostFunc and does not have it. */
    if (is_open() && !api.hipLaunchHostFunc)
        return call_by_callback(stream, (call_t){function, argument});
#endif
    return DRIVE(DRV(LaunchHostFunc), (native_stream_t)stream, function, argument);
}

static status_t event_create(bool timed, tenon_event_t **event)
{
    native_event_t created = NULL;
    status_t status =
        CALL(RT(EventCreateWithFlags), &created, timed ? RT(EventDefault) : RT(EventDisableTiming));
    if (!status)
        *event = (tenon_event_t *)created;
    return status;
}

static status_t event_destroy(tenon_event_t *event)
{
    return CALL(RT(EventDestroy), (native_event_t)event);
}

static status_t event_record(tenon_event_t *event, tenon_stream_t *stream)
{
    return CALL(RT(EventRecord), (native_event_t)event, (native_stream_t)stream);
}

static status_t event_synchronize(tenon_event_t *event)
{
    return CALL(RT(EventSynchronize), (native_event_t)event);
}

static status_t event_query(tenon_event_t *event)
{
    return DRIVE_UNBOUND(DRV(EventQuery), (native_event_t)event);
}

static status_t event_elapsed(tenon_event_t *start, tenon_event_t *end, float *milliseconds)
{
    float elapsed = 0;
    status_t status =
        CALL(RT(EventElapsedTime), &elapsed, (native_event_t)start, (native_event_t)end);
    if (!status)
        *milliseconds = elapsed;
    return status;
}

const tenon_device_t PICK(tenon_device_cuda, tenon_device_hip) = {
    .name = PICK("cuda", "hip"),
    .vendor = PICK("NVIDIA", "AMD"),
    .count = count_devices,
    .select = select_device,
    .current = current_device,
    .enter = enter,
    .leave = leave,
    .properties = describe,
    .synchronize = synchronize,
    .reach_peer = reach_peer,
    .take_error = take_error,
    .allocate = allocate,
    .release = release,
    .allocate_in_order = allocate_in_order,
    .release_in_order = release_in_order,
    .pin = pin,
    .unpin = unpin,
    .device_address = device_address,
    .locate = locate,
    .interpret = interpret,
    .bounds = bounds,
    .copy = copy,
    .fill = fill,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_synchronize = stream_synchronize,
    .stream_query = stream_query,
    .stream_wait_event = stream_wait_event,
    .stream_wait_word = stream_wait_word,
    .stream_write_word = stream_write_word,
    .stream_call = stream_call,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_synchronize = event_synchronize,
    .event_query = event_query,
    .event_elapsed = event_elapsed,
    .ipc_export = ipc_export,
    .ipc_open = ipc_open,
    .ipc_close = ipc_close,
    .dmabuf_export = dmabuf_export,
    .granularity = granularity,
    .pages_create = pages_create,
    .pages_retain = pages_retain,
    .pages_release = pages_release,
    .pages_export = pages_export,
    .pages_import = pages_import,
    .reserve = reserve,
    .unreserve = unreserve,
    .map = map,
    .unmap = unmap,
    .multicast_granularity = multicast_granularity,
    .multicast_create = multicast_create,
    .multicast_bind = multicast_bind,
    .module_load = module_load,
    .module_unload = module_unload,
    .module_find = module_find,
    .launch = launch,
    .launch_native = launch_native,
};
