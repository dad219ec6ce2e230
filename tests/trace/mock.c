#include "tests/trace/mock.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

mock_quirk_t mock_quirk;
const char *mock_name = "";
int mock_refusals;

/* Relaxed, so that the mock orders nothing that would hide a race in the layer from TSan. */
#define GET(place) atomic_load_explicit(&(place), memory_order_relaxed)
#define SET(place, value) atomic_store_explicit(&(place), value, memory_order_relaxed)

typedef struct {
    atomic_bool is_taken;
    atomic_int polls_left;
    atomic_int count;
    atomic_int size;
} request_t;

static request_t requests[4096];
static request_t shared_request;

static void *new_handle(void)
{
    static char handles[1 << 16];
    static atomic_uint count;
    return &handles[atomic_fetch_add_explicit(&count, 1, memory_order_relaxed) % sizeof handles];
}

/* The lowest free one, so that addresses come back at once, and on any thread. */
static request_t *new_request(int polls, int count, size_t size)
{
    request_t *request = mock_quirk == MOCK_SHARES_VALUES ? &shared_request : requests;
    while (request != &shared_request &&
           atomic_exchange_explicit(&request->is_taken, true, memory_order_acquire))
        request++;
    SET(request->polls_left, polls);
    SET(request->count, count);
    SET(request->size, (int)size);
    return request;
}

static bool refuses(void)
{
    if (mock_refusals <= 0)
        return mock_refusals == MOCK_NEVER;
    mock_refusals--;
    return true;
}

static ncclResult_t init(void **context, uint64_t id, ncclNetCommConfig_v12_t *config,
                         ncclDebugLogger_t logger, ncclProfilerCallback_t profiler)
{
    (void)id, (void)config, (void)logger, (void)profiler;
    *context = new_handle();
    return ncclSuccess;
}

static ncclResult_t devices(int *count)
{
    if (mock_quirk != MOCK_FORGETS_OUTPUTS)
        *count = 1;
    return mock_quirk == MOCK_INVENTS_RESULT ? (ncclResult_t)42 : ncclSuccess;
}

static ncclResult_t get_properties(int device, ncclNetProperties_v12_t *properties)
{
    if (mock_quirk != MOCK_FORGETS_OUTPUTS)
        *properties = (ncclNetProperties_v12_t){
            .speed = 400, .latency = 1.5f, .vProps = {1, {device}}, .railId = -1};
    return ncclSuccess;
}

static ncclResult_t start_listening(void *context, int device, void *handle, void **comm)
{
    (void)context, (void)device;
    memset(handle, 0, NCCL_NET_HANDLE_MAXSIZE);
    snprintf(handle, 32, "%s", mock_name);
    *comm = new_handle();
    return ncclSuccess;
}

static ncclResult_t connect_to(void *context, int device, void *handle, void **comm,
                               ncclNetDeviceHandle_v12_t **device_comm)
{
    (void)context, (void)device, (void)device_comm;
    ((char *)handle)[48]++; /* as NVIDIA's transports keep their progress there */
    *comm = refuses() ? NULL : new_handle();
    return ncclSuccess;
}

static ncclResult_t accept_from(void *listener, void **comm,
                                ncclNetDeviceHandle_v12_t **device_comm)
{
    (void)listener, (void)device_comm;
    *comm = refuses() ? NULL : new_handle();
    return ncclSuccess;
}

static ncclResult_t register_memory(void *comm, void *data, size_t size, int type, void **handle)
{
    (void)comm, (void)data, (void)size, (void)type;
    if (mock_quirk == MOCK_CRASHES)
        raise(SIGKILL);
    while (mock_quirk == MOCK_BLOCKS)
        pause();
    if (mock_quirk == MOCK_FORKS && fork() < 0)
        return ncclSystemError;
    *handle = mock_quirk == MOCK_SHARES_VALUES ? (void *)&mock_quirk : new_handle();
    return ncclSuccess;
}

static ncclResult_t deregister_memory(void *comm, void *handle)
{
    (void)comm, (void)handle;
    return ncclSuccess;
}

static ncclResult_t isend(void *comm, void *data, size_t size, int tag, void *handle, void *profile,
                          void **request)
{
    (void)comm, (void)data, (void)handle, (void)profile;
    *request = refuses() ? NULL : new_request(tag, 1, size);
    return ncclSuccess;
}

static ncclResult_t irecv(void *comm, int count, void **data, size_t *sizes, int *tags,
                          void **handles, void **profiles, void **request)
{
    (void)comm, (void)data, (void)handles, (void)profiles;
    *request = new_request(tags[0], count, sizes[0]);
    return ncclSuccess;
}

static ncclResult_t test(void *handle, int *done, int *sizes)
{
    request_t *request = handle;
    if (mock_quirk == MOCK_FORGETS_OUTPUTS || mock_quirk == MOCK_FAILS_TESTS)
        return mock_quirk == MOCK_FAILS_TESTS ? ncclRemoteError : ncclSuccess;
    int polls_left = GET(request->polls_left);
    *done = polls_left == 0;
    if (polls_left > 0)
        SET(request->polls_left, polls_left - 1);
    int count = mock_quirk == MOCK_OMITS_SIZES ? 1 : GET(request->count);
    for (int i = 0; *done && sizes && i < count; i++)
        sizes[i] = GET(request->size);
    if (*done)
        atomic_store_explicit(&request->is_taken, false, memory_order_release);
    return ncclSuccess;
}

static ncclResult_t consumed(void *comm, int count, void *request)
{
    (void)comm, (void)count, (void)request;
    return ncclSuccess;
}

static ncclResult_t release(void *handle)
{
    (void)handle;
    return ncclSuccess;
}

const ncclNet_v12_t mock_net = {
    .name = "mock",
    .init = init,
    .devices = devices,
    .getProperties = get_properties,
    .listen = start_listening,
    .connect = connect_to,
    .accept = accept_from,
    .regMr = register_memory,
    .deregMr = deregister_memory,
    .isend = isend,
    .irecv = irecv,
    .test = test,
    .closeSend = release,
    .closeRecv = release,
    .closeListen = release,
    .irecvConsumed = consumed,
    .finalize = release,
};

#ifdef MOCK_IS_LIBRARY
TENON_EXPORT(nccl_net, 12, mock_net);
#endif
