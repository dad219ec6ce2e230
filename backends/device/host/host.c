/* The host device: the work that its streams do, and its table. */
#include "backends/device/host/host.h"

#include <sched.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backends/device/no_multicast.h"
#include "kernels/image.h"
#include "kernels/signal.h"

#define YIELDS_BEFORE_SLEEP 1000
#define POLL_INTERVAL_NS 50000
#define MAX_PARAMETER_SIZE 4096 /* as on a GPU */

_Thread_local int host_current_device;

static bool exists(int device)
{
    return device >= 0 && device < HOST_DEVICES;
}

static status_t count_devices(int *count)
{
    *count = HOST_DEVICES;
    return TENON_DEVICE_OK;
}

static status_t select_device(int device)
{
    if (!exists(device))
        return TENON_DEVICE_INVALID;
    host_current_device = device;
    return TENON_DEVICE_OK;
}

static status_t current_device(int *device)
{
    *device = host_current_device;
    return TENON_DEVICE_OK;
}

static status_t enter(int device, int *way_back)
{
    int current = host_current_device;
    status_t status = select_device(device);
    if (!status)
        *way_back = current;
    return status;
}

static void leave(int way_back)
{
    host_current_device = way_back;
}

static status_t describe(int device, tenon_device_properties_t *properties)
{
    if (!exists(device))
        return TENON_DEVICE_INVALID;
    *properties =
        (tenon_device_properties_t){.has_virtual_memory = true, .has_independent_streams = true};
    host_find_address("/sys/bus/pci/devices", device, properties);
    snprintf(properties->name, sizeof properties->name, "Tenon host device %d", device);
    return TENON_DEVICE_OK;
}

static status_t synchronize(void)
{
    host_drain(host_current_device);
    return TENON_DEVICE_OK;
}

static status_t reach_peer(int peer)
{
    return exists(peer) ? TENON_DEVICE_OK : TENON_DEVICE_INVALID;
}

static status_t take_error(void)
{
    return TENON_DEVICE_OK;
}

static tenon_memory_kind_t kind_of(const void *address)
{
    tenon_place_t place;
    host_locate(address, &place);
    return place.kind;
}

/* There is no vendor whose query could have been made. */
static status_t interpret(const void *attributes, size_t size, tenon_place_t *place)
{
    (void)attributes, (void)size, (void)place;
    return TENON_DEVICE_UNSUPPORTED;
}

static status_t device_address(void *pinned, void **address)
{
    if (kind_of(pinned) != TENON_MEMORY_PINNED)
        return TENON_DEVICE_INVALID;
    *address = pinned;
    return TENON_DEVICE_OK;
}

typedef struct {
    void *to;
    const void *from;
    size_t size;
    char snapshot[]; /* the source, if `from` is NULL */
} copy_t;

static void run_copy(void *data)
{
    const copy_t *copy = data;
    memmove(copy->to, copy->from ? copy->from : copy->snapshot, copy->size);
}

static status_t copy_from_snapshot(void *to, const void *from, size_t size, tenon_stream_t *stream)
{
    copy_t *copy = malloc(sizeof *copy + size);
    if (!copy)
        return TENON_DEVICE_NO_MEMORY;
    *copy = (copy_t){.to = to, .size = size};
    memcpy(copy->snapshot, from, size);
    status_t status = host_enqueue(stream, run_copy, copy, sizeof *copy + size);
    free(copy);
    return status;
}

/* Programs count on how CUDA treats pageable memory: a small source is staged, all else waits. */
static status_t copy(void *to, const void *from, size_t size, tenon_stream_t *stream)
{
    const size_t most_staged = (size_t)1 << 20;
    if (size == 0)
        return TENON_DEVICE_OK;
    if (!host_fits(to, size) || !host_fits(from, size))
        return TENON_DEVICE_INVALID;
    bool to_pageable = kind_of(to) == TENON_MEMORY_PAGEABLE;
    bool from_pageable = kind_of(from) == TENON_MEMORY_PAGEABLE;
    if (from_pageable && !to_pageable && size <= most_staged)
        return copy_from_snapshot(to, from, size, stream);
    status_t status = host_enqueue(stream, run_copy, &(copy_t){to, from, size}, sizeof(copy_t));
    return !status && (to_pageable || from_pageable) ? host_stream_synchronize(stream) : status;
}

typedef struct {
    void *to;
    int byte;
    size_t size;
} fill_t;

static void run_fill(void *data)
{
    const fill_t *fill = data;
    memset(fill->to, fill->byte, fill->size);
}

static status_t fill(void *to, int byte, size_t size, tenon_stream_t *stream)
{
    if (size == 0)
        return TENON_DEVICE_OK;
    if (kind_of(to) == TENON_MEMORY_PAGEABLE || !host_fits(to, size))
        return TENON_DEVICE_INVALID;
    return host_enqueue(stream, run_fill, &(fill_t){to, byte, size}, sizeof(fill_t));
}

/* The writer may be another process or a NIC, so nobody would wake a sleeper. */
static void run_wait(void *data)
{
    const tenon_signal_t *signal = data;
    int yields = 0;
    while ((int64_t)(__atomic_load_n(signal->word, __ATOMIC_ACQUIRE) - signal->value) < 0 &&
           !host_is_unloading()) {
        if (yields < YIELDS_BEFORE_SLEEP) {
            yields++;
            sched_yield();
        } else {
            nanosleep(&(struct timespec){.tv_nsec = POLL_INTERVAL_NS}, NULL);
        }
    }
}

static void run_write(void *data)
{
    const tenon_signal_t *signal = data;
    __atomic_store_n(signal->word, signal->value, __ATOMIC_RELEASE);
}

static status_t enqueue_signal(tenon_stream_t *stream, void (*run)(void *), tenon_signal_t signal)
{
    if ((uintptr_t)signal.word % sizeof *signal.word ||
        kind_of(signal.word) == TENON_MEMORY_PAGEABLE)
        return TENON_DEVICE_INVALID;
    return host_enqueue(stream, run, &signal, sizeof signal);
}

static status_t stream_wait_word(tenon_stream_t *stream, uint64_t *word, uint64_t value)
{
    return enqueue_signal(stream, run_wait, (tenon_signal_t){word, value});
}

static status_t stream_write_word(tenon_stream_t *stream, uint64_t *word, uint64_t value)
{
    return enqueue_signal(stream, run_write, (tenon_signal_t){word, value});
}

typedef struct {
    tenon_host_function_t *function;
    void *argument;
} call_t;

static void run_call(void *data)
{
    const call_t *call = data;
    call->function(call->argument);
}

static status_t stream_call(tenon_stream_t *stream, tenon_host_function_t *function, void *argument)
{
    return host_enqueue(stream, run_call, &(call_t){function, argument}, sizeof(call_t));
}

static status_t module_load(const void *image, tenon_module_t **module)
{
    *module = (tenon_module_t *)image;
    return TENON_DEVICE_OK;
}

static status_t module_unload(tenon_module_t *module)
{
    (void)module;
    return TENON_DEVICE_OK;
}

static status_t module_find(tenon_module_t *module, const char *name, tenon_kernel_t **kernel)
{
    for (tenon_host_kernel_t *entry = (tenon_host_kernel_t *)module; entry->name; entry++) {
        if (strcmp(entry->name, name) == 0) {
            *kernel = (tenon_kernel_t *)entry;
            return TENON_DEVICE_OK;
        }
    }
    return TENON_DEVICE_INVALID;
}

typedef struct {
    const tenon_host_kernel_t *kernel;
    unsigned blocks;
    unsigned threads;
    alignas(max_align_t) char parameter[MAX_PARAMETER_SIZE];
} launch_t;

static void run_launch(void *data)
{
    const launch_t *launch = data;
    launch->kernel->run(launch->parameter, launch->blocks, launch->threads);
}

static status_t launch(tenon_kernel_t *kernel, unsigned blocks, unsigned threads,
                       const void *parameter, size_t size, tenon_stream_t *stream)
{
    if (!blocks || !threads || size > MAX_PARAMETER_SIZE)
        return TENON_DEVICE_INVALID;
    launch_t queued = {(const tenon_host_kernel_t *)kernel, blocks, threads, {0}};
    memcpy(queued.parameter, parameter, size);
    return host_enqueue(stream, run_launch, &queued, offsetof(launch_t, parameter) + size);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the slot's type
static status_t dmabuf_export(void *memory, size_t size, int *fd)
{
    (void)memory, (void)size, (void)fd;
    return TENON_DEVICE_UNSUPPORTED;
}

static status_t launch_native(const void *function, const tenon_launch_shape_t *shape,
                              void **parameters, tenon_stream_t *stream)
{
    (void)function, (void)shape, (void)parameters, (void)stream;
    return TENON_DEVICE_UNSUPPORTED;
}

const tenon_device_t tenon_device_host = {
    .name = "host",
    .vendor = "HOST",
    .count = count_devices,
    .select = select_device,
    .current = current_device,
    .enter = enter,
    .leave = leave,
    .properties = describe,
    .synchronize = synchronize,
    .reach_peer = reach_peer,
    .take_error = take_error,
    .allocate = host_allocate,
    .release = host_release,
    .allocate_in_order = host_allocate_in_order,
    .release_in_order = host_release_in_order,
    .pin = host_pin,
    .unpin = host_unpin,
    .device_address = device_address,
    .locate = host_locate,
    .interpret = interpret,
    .bounds = host_bounds,
    .copy = copy,
    .fill = fill,
    .stream_create = host_stream_create,
    .stream_destroy = host_stream_destroy,
    .stream_synchronize = host_stream_synchronize,
    .stream_query = host_stream_query,
    .stream_wait_event = host_stream_wait_event,
    .stream_wait_word = stream_wait_word,
    .stream_write_word = stream_write_word,
    .stream_call = stream_call,
    .event_create = host_event_create,
    .event_destroy = host_event_destroy,
    .event_record = host_event_record,
    .event_synchronize = host_event_synchronize,
    .event_query = host_event_query,
    .event_elapsed = host_event_elapsed,
    .ipc_export = host_ipc_export,
    .ipc_open = host_ipc_open,
    .ipc_close = host_ipc_close,
    .dmabuf_export = dmabuf_export,
    .granularity = host_granularity,
    .pages_create = host_pages_create,
    .pages_retain = host_pages_retain,
    .pages_release = host_pages_release,
    .pages_export = host_pages_export,
    .pages_import = host_pages_import,
    .reserve = host_reserve,
    .unreserve = host_unreserve,
    .map = host_map,
    .unmap = host_unmap,
    .multicast_granularity = multicast_granularity,
    .multicast_create = multicast_create,
    .multicast_bind = multicast_bind,
    .module_load = module_load,
    .module_unload = module_unload,
    .module_find = module_find,
    .launch = launch,
    .launch_native = launch_native,
};
