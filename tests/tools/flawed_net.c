/*
 * A small NCCL net plugin over Unix sockets, which is sound until FLAW names a fault for it to
 * have. It is written at v12 and at v4 by hand, so that no step hides the fault. Like some real
 * plugins, it fills in its tables during `init`, and prints to stdout.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "nccl_net.h"

enum {
    REQUESTS = 32
};

typedef struct comm comm_t;

typedef struct {
    comm_t *comm; /* NULL while it is free */
    char *data;
    size_t room;
    uint32_t size;
    size_t moved; /* of `size` itself, and then of the data */
    unsigned long turn;
    bool done;
} request_t;

struct comm {
    int fd;
    bool sends;
    int accepts;
    unsigned long turns;
    request_t requests[REQUESTS];
};

typedef struct {
    char address[8];
    socklen_t length;
    pid_t process;
} handle_t;

static char flaw[64];
static int contexts;
static bool finalized;

static bool flawed(const char *name)
{
    return strcmp(flaw, name) == 0;
}

static void crash_if(bool condition)
{
    if (condition) {
        signal(SIGSEGV, SIG_DFL); /* a sanitizer would report it otherwise */
        raise(SIGSEGV);
    }
}

__attribute__((constructor)) static void on_load(void)
{
    snprintf(flaw, sizeof flaw, "%s", getenv("FLAW") ? getenv("FLAW") : "");
    crash_if(flawed("crashes-on-load"));
    while (flawed("hangs-on-load"))
        pause();
    if (flawed("exits-on-load"))
        _exit(0);
}

__attribute__((destructor)) static void on_unload(void)
{
    crash_if(flawed("crashes-on-unload") || (flawed("crashes-on-unload-after-use") && finalized));
}

static ncclResult_t devices(int *count)
{
    if (!flawed("count-unwritten"))
        *count = !flawed("no-devices");
    return ncclSuccess;
}

static ncclResult_t get_properties(int device, ncclNetProperties_v12_t *properties)
{
    float latency = properties->latency;
    *properties = (ncclNetProperties_v12_t){
        .name = flawed("odd-name") ? "\033[2J\xff\"" : "unix",
        .ptrSupport = NCCL_PTR_HOST,
        .regIsGlobal = flawed("cuts-short-as-global"),
        .speed = 1000,
        .latency = flawed("property-unwritten") ? latency : 0,
        .maxComms = 100,
        .maxRecvs = 1,
        .vProps = {.ndevs = 1, .devs = {device}},
        .maxP2pBytes = flawed("property-invalid") ? 0 : 1 << 30,
    };
    if (flawed("properties-overrun"))
        memset(properties + 1, 0, 8);
    return ncclSuccess;
}

static ncclResult_t open_comm(int fd, bool sends, void **out)
{
    comm_t *comm = fd < 0 ? NULL : calloc(1, sizeof *comm);
    if (!comm)
        return ncclSystemError;
    comm->fd = fd;
    comm->sends = sends;
    *out = comm;
    return ncclSuccess;
}

static ncclResult_t close_comm(void *comm)
{
    if (!flawed("leaks-descriptors"))
        close(((comm_t *)comm)->fd);
    free(comm);
    return ncclSuccess;
}

static ncclResult_t listen_on(void *context, int device, void *out, void **comm)
{
    (void)context, (void)device;
    if (flawed("finalize-stops-all") && contexts == 0)
        return ncclInternalError;
    /* The kernel picks an abstract name. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    handle_t handle = {.length = sizeof address, .process = getpid()};
    int fd = socket(AF_UNIX, SOCK_STREAM | (flawed("accept-blocks") ? 0 : SOCK_NONBLOCK), 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        listen(fd, 1) != 0 || getsockname(fd, (struct sockaddr *)&address, &handle.length) != 0)
        return ncclSystemError;
    memset(out, 0, flawed("handle-overrun") ? 136 : flawed("handle-of-128") ? 128 : 0);
    memcpy(handle.address, address.sun_path, sizeof handle.address);
    memcpy(out, &handle, sizeof handle);
    return open_comm(fd, false, comm);
}

static ncclResult_t connect_to(void *context, int device, void *in, void **comm,
                               ncclNetDeviceHandle_v12_t **device_handle)
{
    (void)context, (void)device;
    crash_if(flawed("connect-needs-device-handle") && !device_handle);
    static bool put_off;
    if (flawed("not-yet-unwritten") && (put_off = !put_off))
        return ncclSuccess;
    handle_t handle;
    memcpy(&handle, in, sizeof handle);
    if (flawed("one-process-only") && handle.process != getpid())
        return ncclInvalidArgument;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, handle.address, sizeof handle.address);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, handle.length) != 0)
        return ncclSystemError;
    char greeting;
    if (flawed("connect-blocks") && recv(fd, &greeting, 1, 0) != 1)
        return ncclSystemError;
    return open_comm(fd, true, comm);
}

static ncclResult_t accept_on(void *listener, void **comm,
                              ncclNetDeviceHandle_v12_t **device_handle)
{
    comm_t *from = listener;
    crash_if(flawed("accept-needs-device-handle") && !device_handle);
    if (from->accepts++ > 0 && flawed("accept-fails-when-retried"))
        return ncclInternalError;
    int fd = accept(from->fd, NULL, NULL);
    *comm = NULL;
    return fd < 0 && errno == EAGAIN ? ncclSuccess : open_comm(fd, false, comm);
}

static ncclResult_t register_memory(void *comm, void *data, size_t size, int type, void **memory)
{
    (void)comm, (void)data, (void)size, (void)type;
    if (!flawed("writes-the-least"))
        *memory = NULL;
    return ncclSuccess;
}

static ncclResult_t deregister_memory(void *comm, void *memory)
{
    (void)comm, (void)memory;
    return ncclSuccess;
}

static ncclResult_t post(comm_t *comm, void *data, size_t size, void **out)
{
    bool is_short = flawed(comm->sends ? "holds-31-sends" : "holds-31-receives");
    *out = NULL;
    for (request_t *free = comm->requests; free < comm->requests + REQUESTS - is_short; free++) {
        if (!free->comm) {
            *free = (request_t){comm, data, size, (uint32_t)size, .turn = comm->turns++};
            *out = free;
            break;
        }
    }
    return ncclSuccess;
}

static ncclResult_t isend(void *comm, void *data, size_t size, int tag, void *memory, void *profile,
                          void **request)
{
    (void)tag, (void)memory, (void)profile;
    return post(comm, data, size, request);
}

// NOLINTBEGIN(readability-non-const-parameter): NCCL fixes the signatures
static ncclResult_t irecv(void *comm, int count, void **data, size_t *sizes, int *tags,
                          void **memories, void **profiles, void **request)
{
    (void)count, (void)tags, (void)memories, (void)profiles;
    if (flawed("leaves-marker") && *request)
        return ncclSuccess;
    return post(comm, data[0], sizes[0], request);
}

static ncclResult_t iflush(void *comm, int count, void **data, int *sizes, void **memories,
                           void **request)
{
    (void)comm, (void)count, (void)data, (void)sizes, (void)memories;
    *request = NULL;
    return ncclSuccess;
}
// NOLINTEND(readability-non-const-parameter)

static request_t *next_request(comm_t *comm)
{
    bool newest_first = flawed("reorders") && !comm->sends;
    request_t *next = NULL;
    for (request_t *request = comm->requests; request < comm->requests + REQUESTS; request++) {
        if (!request->comm || request->done)
            continue;
        if (request->moved > 0)
            return request;
        if (!next || (request->turn < next->turn) != newest_first)
            next = request;
    }
    return next;
}

static ncclResult_t progress(comm_t *comm)
{
    const size_t header = sizeof(uint32_t);
    int flags = MSG_NOSIGNAL | (flawed("test-blocks") && !comm->sends ? 0 : MSG_DONTWAIT);
    for (request_t *request; (request = next_request(comm));) {
        bool in_header = request->moved < header;
        if (!in_header && request->size > request->room &&
            (flawed("cuts-short") || flawed("cuts-short-as-global")))
            request->size = (uint32_t)request->room;
        if (!in_header && request->size > request->room && !flawed("overruns-receive"))
            return ncclInvalidUsage;
        char *next = in_header ? (char *)&request->size + request->moved
                               : request->data + (request->moved - header);
        size_t left = header + (in_header ? 0 : request->size) - request->moved;
        request->done = left == 0;
        if (request->done)
            continue;
        ssize_t moved =
            comm->sends ? send(comm->fd, next, left, flags) : recv(comm->fd, next, left, flags);
        if (moved <= 0)
            return moved < 0 && errno == EAGAIN ? ncclSuccess : ncclRemoteError;
        request->moved += (size_t)moved;
    }
    return ncclSuccess;
}

static ncclResult_t test(void *pending, int *done, int *sizes)
{
    request_t *request = pending;
    crash_if(flawed("test-needs-sizes") && !sizes);
    ncclResult_t result = progress(request->comm);
    *done = request->done && !(flawed("zero-bytes-never-complete") && request->size == 0);
    if (!*done)
        return result;
    if (flawed("changes-a-byte") && !request->comm->sends && request->size > 4000)
        request->data[4000] ^= 1;
    if (sizes && flawed("reports-room"))
        *sizes = (int)request->room;
    else if (sizes && !(flawed("writes-the-least") && request->comm->sends))
        *sizes = (int)request->size + flawed("reports-one-more");
    request->comm = NULL;
    return result;
}

static ncclResult_t finalize(void *context)
{
    (void)context;
    contexts = flawed("finalize-stops-all") ? 0 : contexts - 1;
    finalized = true;
    return ncclSuccess;
}

static ncclResult_t get_properties_v4(int device, ncclNetProperties_v4_t *properties)
{
    (void)device;
    *properties = (ncclNetProperties_v4_t){
        .name = "unix", .ptrSupport = NCCL_PTR_HOST, .speed = 4, .maxComms = 100};
    return ncclSuccess;
}

static ncclResult_t listen_v4(int device, void *handle, void **comm)
{
    return listen_on(NULL, device, handle, comm);
}

static ncclResult_t connect_v4(int device, void *handle, void **comm)
{
    return connect_to(NULL, device, handle, comm, NULL);
}

static ncclResult_t accept_v4(void *listener, void **comm)
{
    ncclResult_t result;
    while ((result = accept_on(listener, comm, NULL)) == ncclSuccess && !*comm)
        usleep(100);
    return result;
}

static ncclResult_t register_v4(void *comm, void *data, int size, int type, void **memory)
{
    return register_memory(comm, data, (size_t)size, type, memory);
}

static ncclResult_t post_v4(void *comm, void *data, int size, void *memory, void **request)
{
    return isend(comm, data, (size_t)size, 0, memory, NULL, request);
}

static ncclResult_t iflush_v4(void *comm, void *data, int size, void *memory, void **request)
{
    return iflush(comm, 1, &data, &size, &memory, request);
}

TENON_VISIBLE extern ncclNet_v4_t ncclNetPlugin_v4;
TENON_VISIBLE extern ncclNet_v12_t ncclNetPlugin_v12;

static ncclResult_t init(void **context, uint64_t id, ncclNetCommConfig_v12_t *config,
                         ncclDebugLogger_t log, ncclProfilerCallback_t profiler)
{
    (void)id, (void)config, (void)profiler;
    puts("flawed: starting");
    crash_if(flawed("crashes-in-init"));
    if (flawed("init-fails") || (flawed("starts-only-once") && finalized)) {
        log(NCCL_LOG_WARN, 0, "flawed_net.c", 1, "no %s today", "network");
        return ncclSystemError;
    }
    *context = &contexts;
    contexts++;
    ncclNetPlugin_v12 = (ncclNet_v12_t){
        .name = NAME,
        .init = init,
        .devices = devices,
        .getProperties = get_properties,
        .listen = listen_on,
        .connect = connect_to,
        .accept = accept_on,
        .regMr = register_memory,
        .deregMr = deregister_memory,
        .isend = isend,
        .irecv = irecv,
        .iflush = iflush,
        .test = test,
        .closeSend = close_comm,
        .closeRecv = close_comm,
        .closeListen = close_comm,
        .finalize = flawed("no-finalize") ? NULL : finalize,
    };
    return ncclSuccess;
}

static ncclResult_t init_v4(ncclDebugLogger_t log)
{
    ncclNetPlugin_v4 = (ncclNet_v4_t){
        NAME,      init_v4,     devices,           get_properties_v4, listen_v4, connect_v4,
        accept_v4, register_v4, deregister_memory, post_v4,           post_v4,   iflush_v4,
        test,      close_comm,  close_comm,        close_comm,
    };
    void *context;
    return init(&context, 0, NULL, log, NULL);
}

ncclNet_v4_t ncclNetPlugin_v4 = {.name = "not started", .init = init_v4};
ncclNet_v12_t ncclNetPlugin_v12 = {.name = "not started", .init = init};

/* A table of a family that has no spec. */
TENON_VISIBLE const char *const vendorTelemetry_v1[] = {NAME " telemetry"};
