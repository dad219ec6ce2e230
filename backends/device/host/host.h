/* The parts of the host device. device.h has the contracts. */
#ifndef TENON_BACKENDS_DEVICE_HOST_H
#define TENON_BACKENDS_DEVICE_HOST_H

#include "backends/device/device.h"

#define HOST_DEVICES 4

typedef tenon_device_status_t status_t;

extern _Thread_local int host_current_device;

/* addresses.c */

/* Fills in the PCI address, given the folder of sysfs that lists the machine's devices. */
void host_find_address(const char *pci_devices, int device, tenon_device_properties_t *properties);

/* streams.c */

/* Queues `run` on a copy of the `size` bytes at `data`. */
status_t host_enqueue(tenon_stream_t *stream, void (*run)(void *data), const void *data,
                      size_t size);
/* Once this is true, queued work that waits for something has to give up. */
bool host_is_unloading(void);
/* Waits for the work that is queued on `device` now. */
void host_drain(int device);

status_t host_stream_create(tenon_stream_t **stream);
status_t host_stream_destroy(tenon_stream_t *stream);
status_t host_stream_synchronize(tenon_stream_t *stream);
status_t host_stream_query(tenon_stream_t *stream);
status_t host_stream_wait_event(tenon_stream_t *stream, tenon_event_t *event);
status_t host_event_create(bool timed, tenon_event_t **event);
status_t host_event_destroy(tenon_event_t *event);
status_t host_event_record(tenon_event_t *event, tenon_stream_t *stream);
status_t host_event_synchronize(tenon_event_t *event);
status_t host_event_query(tenon_event_t *event);
status_t host_event_elapsed(tenon_event_t *start, tenon_event_t *end, float *milliseconds);

/* memory.c */

status_t host_allocate(tenon_memory_kind_t kind, size_t size, void **memory);
status_t host_release(tenon_memory_kind_t kind, void *memory);
status_t host_allocate_in_order(size_t size, tenon_stream_t *stream, void **memory);
status_t host_release_in_order(void *memory, tenon_stream_t *stream);
status_t host_pin(void *memory, size_t size);
status_t host_unpin(void *memory);
status_t host_locate(const void *address, tenon_place_t *place);
status_t host_bounds(const void *address, void **base, size_t *size);
/* False if the range starts in known memory and runs past its end. */
bool host_fits(const void *address, size_t size);
status_t host_ipc_export(void *memory, tenon_ipc_handle_t *handle);
status_t host_ipc_open(const tenon_ipc_handle_t *handle, void **memory);
status_t host_ipc_close(void *memory);
status_t host_granularity(size_t *size);
status_t host_pages_create(size_t size, tenon_pages_t **pages);
status_t host_pages_retain(void *mapped, tenon_pages_t **pages);
status_t host_pages_release(tenon_pages_t *pages);
status_t host_pages_export(tenon_pages_t *pages, int *fd);
status_t host_pages_import(int fd, tenon_pages_t **pages);
status_t host_reserve(size_t size, size_t alignment, void **address);
status_t host_unreserve(void *address, size_t size);
status_t host_map(void *address, size_t size, tenon_pages_t *pages);
status_t host_unmap(void *address, size_t size);

#endif
