/*
 * A device runtime: CUDA, HIP, or the host's own threads and memory.
 *
 * Every slot is filled in and may be called from any thread, with no setup. What a runtime lacks
 * gives TENON_DEVICE_UNSUPPORTED. Calls act on the calling thread's current device, at first 0. A
 * stream that is passed in must belong to it, and NULL is its default stream. Outputs are written
 * only on success.
 */
#ifndef TENON_BACKENDS_DEVICE_H
#define TENON_BACKENDS_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TENON_MAX_DEVICES 64

typedef enum {
    TENON_DEVICE_OK,
    TENON_DEVICE_PENDING, /* the work has not ended yet */
    TENON_DEVICE_INVALID, /* the runtime refused an argument */
    TENON_DEVICE_NO_MEMORY,
    TENON_DEVICE_UNSUPPORTED,
    TENON_DEVICE_FAILED, /* the cause has been logged */
} tenon_device_status_t;

/* These are the runtime's own handles: a tenon_stream_t * is a cudaStream_t or a hipStream_t. */
typedef struct tenon_stream tenon_stream_t;
typedef struct tenon_event tenon_event_t;
typedef struct tenon_module tenon_module_t;
typedef struct tenon_kernel tenon_kernel_t;
typedef struct tenon_pages tenon_pages_t; /* physical memory, apart from any address */

typedef enum {
    TENON_MEMORY_PAGEABLE, /* anything that the runtime does not know */
    TENON_MEMORY_PINNED,
    TENON_MEMORY_DEVICE,
    TENON_MEMORY_MANAGED,
} tenon_memory_kind_t;

typedef struct {
    tenon_memory_kind_t kind;
    int device; /* -1 unless the kind is TENON_MEMORY_DEVICE */
} tenon_place_t;

typedef struct {
    char name[256];
    int pci_domain;
    int pci_bus;
    int pci_device;
    bool has_virtual_memory;
    bool has_multicast;
    bool has_dmabuf;
    bool has_independent_streams; /* no stream or host function ever holds up another */
} tenon_device_properties_t;

/*
 * Holds no pointers, needs no alignment and is never all zeros. Its first byte is zero: otherwise
 * FlagCX reuses the handle of a registered buffer for any address inside that buffer.
 */
typedef struct {
    unsigned char bytes[64];
} tenon_ipc_handle_t;

typedef struct {
    unsigned grid[3];
    unsigned block[3];
    size_t shared_bytes;
} tenon_launch_shape_t;

typedef void tenon_host_function_t(void *argument);

typedef struct {
    const char *name;   /* "host", "cuda" or "hip" */
    const char *vendor; /* "HOST", "NVIDIA" or "AMD" */

    /* Devices. With no driver or no runtime library, the count is 0. */
    tenon_device_status_t (*count)(int *count);
    tenon_device_status_t (*select)(int device);
    tenon_device_status_t (*current)(int *device);
    /*
     * For a library's own work: makes `device` current until `leave` is given `*way_back`. Unlike
     * a second `select`, that starts no context on a device which the thread never chose.
     */
    tenon_device_status_t (*enter)(int device, int *way_back);
    void (*leave)(int way_back);
    tenon_device_status_t (*properties)(int device, tenon_device_properties_t *properties);
    tenon_device_status_t (*synchronize)(void);
    /* Lets work on the current device touch memory on `peer`. May be repeated. */
    tenon_device_status_t (*reach_peer)(int peer);
    /*
     * Reads and clears the error that a caller's own use of the runtime left in this thread. No
     * other slot clears it, or leaves one where there was none.
     */
    tenon_device_status_t (*take_error)(void);

    /* Memory. A size of 0 gives NULL. Releasing waits for the device, and NULL succeeds. */
    tenon_device_status_t (*allocate)(tenon_memory_kind_t kind, size_t size, void **memory);
    tenon_device_status_t (*release)(tenon_memory_kind_t kind, void *memory);
    /* Device memory that exists from, and until, this point in the stream. It has no IPC handle. */
    tenon_device_status_t (*allocate_in_order)(size_t size, tenon_stream_t *stream, void **memory);
    tenon_device_status_t (*release_in_order)(void *memory, tenon_stream_t *stream);
    tenon_device_status_t (*pin)(void *memory, size_t size);
    tenon_device_status_t (*unpin)(void *memory);
    /* The address by which the device knows pinned memory. */
    tenon_device_status_t (*device_address)(void *pinned, void **address);
    /* Takes any address, interior ones too. */
    tenon_device_status_t (*locate)(const void *address, tenon_place_t *place);
    /* The same answer from what the vendor's own query gave: a cudaPointerAttributes, say. */
    tenon_device_status_t (*interpret)(const void *attributes, size_t size, tenon_place_t *place);
    /* The allocation, mapping or pinned range that holds `address`, as the device knows it. */
    tenon_device_status_t (*bounds)(const void *address, void **base, size_t *size);

    /*
     * Queued. A copy takes any mix of kinds and devices. It may wait for the stream if both sides
     * are host memory or one is pageable. Pageable memory is free for other use when it returns.
     */
    tenon_device_status_t (*copy)(void *to, const void *from, size_t size, tenon_stream_t *stream);
    tenon_device_status_t (*fill)(void *to, int byte, size_t size, tenon_stream_t *stream);

    /*
     * Streams. Each runs in order, and none is ordered after another, the default stream included.
     * But a GPU shares a few queues among them, and may run one host function at a time. So, unless
     * it `has_independent_streams`, queued work must not wait for work that is queued later.
     * Making a stream, pinning memory and loading a module may wait for all that is queued.
     */
    tenon_device_status_t (*stream_create)(tenon_stream_t **stream);
    /* Work that is already queued still runs. */
    tenon_device_status_t (*stream_destroy)(tenon_stream_t *stream);
    tenon_device_status_t (*stream_synchronize)(tenon_stream_t *stream);
    tenon_device_status_t (*stream_query)(tenon_stream_t *stream);
    /* Waits for the event's latest recording at the time of this call, on any device. */
    tenon_device_status_t (*stream_wait_event)(tenon_stream_t *stream, tenon_event_t *event);
    /* Waits until (int64_t)(*word - value) >= 0. Words are in device or pinned memory. */
    tenon_device_status_t (*stream_wait_word)(tenon_stream_t *stream, uint64_t *word,
                                              uint64_t value);
    tenon_device_status_t (*stream_write_word)(tenon_stream_t *stream, uint64_t *word,
                                               uint64_t value);
    /* Later work waits until `function` returns. It may not call the runtime. */
    tenon_device_status_t (*stream_call)(tenon_stream_t *stream, tenon_host_function_t *function,
                                         void *argument);

    /* Events. One that was never recorded counts as done. */
    tenon_device_status_t (*event_create)(bool timed, tenon_event_t **event);
    tenon_device_status_t (*event_destroy)(tenon_event_t *event);
    tenon_device_status_t (*event_record)(tenon_event_t *event, tenon_stream_t *stream);
    tenon_device_status_t (*event_synchronize)(tenon_event_t *event);
    tenon_device_status_t (*event_query)(tenon_event_t *event);
    tenon_device_status_t (*event_elapsed)(tenon_event_t *start, tenon_event_t *end,
                                           float *milliseconds);

    /* Sharing any address in TENON_MEMORY_DEVICE from `allocate`. Opening gives the same byte. */
    tenon_device_status_t (*ipc_export)(void *memory, tenon_ipc_handle_t *handle);
    tenon_device_status_t (*ipc_open)(const tenon_ipc_handle_t *handle, void **memory);
    /* No queued work may use the memory. Only with independent streams is it sure not to wait. */
    tenon_device_status_t (*ipc_close)(void *memory);
    /* For a NIC. Address and size are multiples of the host's page size. The caller closes `fd`. */
    tenon_device_status_t (*dmabuf_export)(void *memory, size_t size, int *fd);

    /*
     * Virtual memory. Sizes and addresses are multiples of the granularity. Pages live as long as
     * any handle, descriptor or mapping of them. Descriptors stay the caller's.
     */
    tenon_device_status_t (*granularity)(size_t *size);
    tenon_device_status_t (*pages_create)(size_t size, tenon_pages_t **pages);
    /* Only for an address that was given to `map`. */
    tenon_device_status_t (*pages_retain)(void *mapped, tenon_pages_t **pages);
    tenon_device_status_t (*pages_release)(tenon_pages_t *pages);
    tenon_device_status_t (*pages_export)(tenon_pages_t *pages, int *fd);
    tenon_device_status_t (*pages_import)(int fd, tenon_pages_t **pages);
    tenon_device_status_t (*reserve)(size_t size, size_t alignment, void **address);
    tenon_device_status_t (*unreserve)(void *address, size_t size);
    /* Into reserved addresses, readable and writable by the current device. */
    tenon_device_status_t (*map)(void *address, size_t size, tenon_pages_t *pages);
    tenon_device_status_t (*unmap)(void *address, size_t size);

    /* Multicast. A group is exported, mapped and released like pages, in its own granularity. */
    tenon_device_status_t (*multicast_granularity)(size_t size, int members, size_t *granularity);
    tenon_device_status_t (*multicast_create)(size_t size, int members, const int *devices,
                                              tenon_pages_t **group);
    tenon_device_status_t (*multicast_bind)(tenon_pages_t *group, tenon_pages_t *pages,
                                            size_t size);

    /*
     * Kernels. `image` is one of those in kernels/image.h, and is UNSUPPORTED if it has no code for
     * this device. A module serves one device.
     */
    tenon_device_status_t (*module_load)(const void *image, tenon_module_t **module);
    tenon_device_status_t (*module_unload)(tenon_module_t *module);
    tenon_device_status_t (*module_find)(tenon_module_t *module, const char *name,
                                         tenon_kernel_t **kernel);
    /* The kernel has one parameter, of `size` bytes, which is copied before the call returns. */
    tenon_device_status_t (*launch)(tenon_kernel_t *kernel, unsigned blocks, unsigned threads,
                                    const void *parameter, size_t size, tenon_stream_t *stream);
    /* For a __global__ function of the caller's, by its address. */
    tenon_device_status_t (*launch_native)(const void *function, const tenon_launch_shape_t *shape,
                                           void **parameters, tenon_stream_t *stream);
} tenon_device_t;

/* Each comes with its entry in Meson's `device_deps`, which defines TENON_HAVE_CUDA and so on. */
extern const tenon_device_t tenon_device_host, tenon_device_cuda, tenon_device_hip;

/* A copy that has ended when the call returns. */
static inline tenon_device_status_t tenon_device_copy_now(const tenon_device_t *runtime, void *to,
                                                          const void *from, size_t size,
                                                          tenon_stream_t *stream)
{
    tenon_device_status_t status = runtime->copy(to, from, size, stream);
    return status ? status : runtime->stream_synchronize(stream);
}

#endif
