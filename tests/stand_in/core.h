/*
 * What the stand-ins for CUDA and HIP share. Tenon's host device supplies the memory and the
 * threads; this adds the vendors' rules, and wherever a runtime may wait or refuse, it does.
 */
#ifndef TENON_TESTS_STAND_IN_CORE_H
#define TENON_TESTS_STAND_IN_CORE_H

#include "backends/device/device.h"
#include "tests/stand_in/stand_in.h"

#define MAX_DEVICES 4
#define NO_CONTEXT (-1)
#define GRANULARITY ((size_t)2 << 20)

/* CUDA's runtime, its driver and HIP all number these alike. */
enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    INVALID_FUNCTION = 98,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    PEER_ALREADY_ENABLED = 704,
    ALREADY_REGISTERED = 712,
    NOT_REGISTERED = 713,
    MISALIGNED_ADDRESS = 716,
    LAUNCH_FAILED = 719,
    NOT_PERMITTED = 800,
    NOT_SUPPORTED = 801,
    UNKNOWN = 999,
};

static const tenon_device_t *const host = &tenon_device_host;

/* core.c */

typedef struct {
    int devices;
    const char *architecture; /* NULL for the vendor's usual one */
    bool serial;
    bool old;
    size_t skew; /* from the start of a page to each allocation of device memory */
} settings_t;

typedef struct {
    int chosen;  /* the device that the runtime binds if there is no context */
    int context; /* a device, or NO_CONTEXT */
    int last_error;
    bool in_host_function;
} thread_t;

typedef enum {
    NEEDS_NOTHING,
    BINDS_CONTEXT, /* as the runtime does, making it if need be */
    NEEDS_DRIVER,
    NEEDS_CONTEXT,
} need_t;

extern _Thread_local thread_t this_thread;

const settings_t *settings(void);
bool device_exists(int device);
int current_device(void);
void make_context(int device);

/* Every call starts with this, and goes on only if it gives SUCCESS. */
int begin_call(need_t need);
/* Keeps a failure as the thread's last error. */
int end_call(int result);
int peek_error(void);
int result_of(tenon_device_status_t status);
int give_int(int *output, int value);

/* A kernel's fault ruins its device's context: all later calls there fail. */
void ruin(int device, int error);
int ruin_of(int device);

/* For what real runtimes answer with a crash. */
_Noreturn void crash(const char *reason);

/* memory.c */

typedef struct {
    uintptr_t start, end;
} range_t;

tenon_place_t place_of(const void *address);
int enable_peer(int peer);
/* The range around `address` that a kernel on `device` may touch, or an empty one. */
range_t reachable_range(int device, const void *address);
bool is_mapped(const void *address);

int free_memory(void *memory);
int copy_memory(void *to, const void *from, size_t size, void *stream);
int fill_memory(void *to, int byte, size_t size, void *stream);
int export_dmabuf(void *fd, void *memory, size_t size);

int map_pages(void *address, size_t size, tenon_pages_t *pages);
int unmap_pages(void *address, size_t size);
int grant_access(void *address, size_t size, int device);

/* streams.c */

typedef struct stream stream_t;
typedef struct event event_t;

/* How many hardware queues the streams of one device and priority share. The vendor defines it. */
extern const int queues_per_priority;

int create_stream(stream_t **stream, bool urgent);
int destroy_stream(stream_t *stream);
int query_stream(stream_t *stream);
int synchronize_stream(stream_t *stream);
int synchronize_device(void);
/* A call that may wait for the whole device does so in the serial mode. */
int synchronize_if_serial(void);
int wait_for_event(stream_t *stream, event_t *event);
int call_in_stream(stream_t *stream, void (*function)(void *), void *argument);

/* Work goes to `*queue` between these two, and the second gives its result. */
int open_queue(stream_t *stream, tenon_stream_t **queue);
int close_queue(stream_t *stream, tenon_device_status_t status);
bool is_current(const stream_t *stream);

int create_event(event_t **event, bool timed);
int destroy_event(event_t *event);
int record_event(event_t *event, stream_t *stream);
int query_event(event_t *event);
int synchronize_event(event_t *event);
int time_between(float *milliseconds, event_t *start, event_t *end);

/* modules.c */

typedef struct module module_t;
typedef struct function function_t;

int load_module(module_t **module);
int unload_module(module_t *module);
int find_function(function_t **function, module_t *module, const char *name);
int launch_function(function_t *function, const tenon_launch_shape_t *shape, const void *parameter,
                    size_t size, stream_t *stream);

#endif
