#include "suites/nccl_rma/host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* Where the two families' arguments differ. GIN's first versions go by the comm and a connection.
 */
#ifdef SUITE_IS_GIN
#define QUEUES(host) .ginCtx = (host)->context, .collComm = (host)->comm
#define QUEUE(number) .context = (number), .connectionId = (number)
#define CONNECTIONS(count) .nConnections = (count)
#define STRENGTH(move)
#define HINTS(move)
#define DEVICE_HANDLE .devHandle = NULL /* NCCL 2.30.3 and 2.30.4 give GIN no place for one */
#else
#define QUEUES(host) .rmaCtx = (host)->context
#define QUEUE(number) .context = (number)
#define CONNECTIONS(count)
#define STRENGTH(move) .isStrongSignal = !(move)->weak,
#define HINTS(move) .optFlags = (move)->aggregate ? ncclRmaOptFlagsAggregateRequests : 0
#define DEVICE_HANDLE
#endif

/* Life */

static void *instance;

int64_t rma_init(void)
{
    return CALL(init, .ctx = LEND(instance), .commId = 1, .logFunction = nccl_log);
}

int rma_count_devices(void)
{
    int count = 0;
    CALL_OK(devices, .ndev = OUTPUT(count));
    return count;
}

check_value_t rma_properties(int device)
{
    check_value_t properties = STRUCT(getProperties, props);
    CALL_OK(getProperties, .dev = device,
            .props = memset(properties.data, 0, properties.type->size));
    return properties;
}

rma_host_t *rma_start(void)
{
    static rma_host_t host;
    check_succeeded(rma_init());
    int devices = rma_count_devices();
    CHECK(devices >= 0, "gave a count of %d", devices);
    if (devices <= check->device)
        check_skip("the plugin has no device %d", check->device);
    check_value_t properties = rma_properties(check->device);
    host = (rma_host_t){.rank = check->rank,
                        .ranks = check->ranks,
                        .stride = 1,
                        .device_type = (int)check_get(properties, "netDeviceType"),
                        .pointer_support = (int)check_get(properties, "ptrSupport"),
                        .max_recvs = (int)check_get(properties, "maxRecvs")};
    return &host;
}

void rma_finalize(void)
{
    CALL_OK(finalize, .ctx = instance);
}

static void create_context(rma_host_t *host)
{
    check_value_t config = STRUCT(createContext, config);
    check_set(config, "nContexts", host->contexts);
    check_set(config, "trafficClass", NCCL_NET_TRAFFIC_CLASS_UNDEF);
    check_set(config, "rankStride", host->stride);
    int peers[CHECK_MAX_RANKS], count = 0;
    for (int rank = host->rank % host->stride; rank < host->ranks; rank += host->stride)
        peers[count++] = rank;
    int *list =
        memcpy(check_buffer(count * sizeof *list, "the peer list"), peers, count * sizeof *list);
    check_set(config, "peerArray", (intptr_t)list);
    check_set(config, "peerArrayCount", count);
    CALL_OK(createContext, .collComm = host->comm, .config = config.data,
            .ginCtx = LEND(host->context), DEVICE_HANDLE);
    check_release(config.data);
    memset(list, CHECK_POISON, count * sizeof *list); /* NCCL frees it */
}

void rma_listen(rma_host_t *host)
{
    if (!EXISTS(iput))
        check_skip("at this version, the table has no slots that move data");
    if (host->device_type != NCCL_NET_DEVICE_GIN_PROXY)
        check_skip("a GPU drives this plugin");
    if (!(host->pointer_support & NCCL_PTR_HOST))
        check_skip("the plugin takes no host memory");

    void *mine = check_buffer(NCCL_GIN_HANDLE_MAXSIZE, "the handle");
    CALL_OK(listen, .ctx = instance, .dev = check->device, .handle = mine,
            .listenComm = LEND(host->listener));
    check_gather(mine, host->handles, sizeof *host->handles);
    check_release(mine);
}

int64_t rma_try_connect(rma_host_t *host, int contexts)
{
    void *handles[CHECK_MAX_RANKS];
    for (int rank = 0; rank < host->ranks; rank++)
        handles[rank] = host->handles[rank];
    host->comm = NULL;
    host->contexts = contexts;
    return CALL(connect, .ctx = instance, .handles = handles, .nranks = host->ranks,
                .rank = host->rank, .listenComm = host->listener, .collComm = LEND(host->comm),
                .abortFlag = &host->abort_flag, CONNECTIONS(contexts));
}

void rma_connect(rma_host_t *host, int contexts)
{
    rma_listen(host);
    check_succeeded(rma_try_connect(host, contexts));
    CHECK(host->comm, "gave no comm");
    CALL_OK(closeListen, .listenComm = host->listener);
    if (FACT(proxies_have_contexts))
        create_context(host);
}

void rma_disconnect(rma_host_t *host)
{
    if (FACT(proxies_have_contexts))
        CALL_OK(destroyContext, .ginCtx = host->context);
    CALL_OK(closeColl, .collComm = host->comm);
}

rma_host_t *rma_join(int contexts)
{
    rma_host_t *host = rma_start();
    rma_connect(host, contexts);
    return host;
}

/* Windows */

static rma_window_t register_window(rma_host_t *host, void *data, size_t size, uint64_t flags)
{
    rma_window_t window = {.data = data, .size = size};
    CALL_OK(regMrSym, .collComm = host->comm, .data = data, .size = size, .type = NCCL_PTR_HOST,
            .mrFlags = flags, .mhandle = LEND(window.handle));
    check_barrier();
    return window;
}

rma_window_t rma_partial_window(rma_host_t *host, size_t size, size_t room)
{
    return register_window(host, check_buffer(room, "a region of data"), size, 0);
}

rma_window_t rma_data_window(rma_host_t *host, size_t size)
{
    return rma_partial_window(host, size, size);
}

rma_window_t rma_signal_window(rma_host_t *host, size_t count)
{
    size_t size = count * sizeof(uint64_t);
    return register_window(host, memset(check_buffer(size, "a region of signals"), 0, size), size,
                           NCCL_NET_MR_FLAG_FORCE_SO);
}

void rma_release(rma_host_t *host, rma_window_t window)
{
    CALL_OK(deregMrSym, .collComm = host->comm, .mhandle = window.handle);
    check_release(window.data);
}

/* Operations */

static void *handle_of(rma_place_t place)
{
    return place.window ? place.window->handle : NULL;
}

#define PLACE(side, place) .side##Off = (place).offset, .side##Mhandle = handle_of(place)
#define PUT(host, move)                                                                            \
    QUEUES(host), QUEUE((move)->context), .rank = (move)->rank, .size = (move)->size,              \
                                          PLACE(src, (move)->local), PLACE(dst, (move)->remote)

int64_t rma_try_put(rma_host_t *host, const rma_move_t *move, void **request)
{
    if (!move->signal.window)
        return CALL(iput, PUT(host, move), .request = request, HINTS(move));
    return CALL(iputSignal, PUT(host, move), PLACE(signal, move->signal),
                .signalValue = move->signal_value, .signalOp = move->signal_op, .request = request,
                STRENGTH(move) HINTS(move));
}

int64_t rma_try_test(rma_host_t *host, void *request, bool *done)
{
    int flag = 0;
    int64_t result = CALL(test, .collComm = host->comm, .request = request, .done = &flag);
    *done = flag;
    return result;
}

int64_t rma_try_progress(rma_host_t *host)
{
    return HAS(ginProgress) ? CALL(ginProgress, QUEUES(host)) : ncclSuccess;
}

bool rma_has_error(rma_host_t *host)
{
    bool has_error = false;
    if (FACT(proxies_have_contexts) && HAS(queryLastError))
        CALL_OK(queryLastError, .ginCtx = host->context, .hasError = &has_error);
    return has_error;
}

static void add_pending(rma_host_t *host, void *request)
{
    CHECK(request, "gave no request; NCCL does not try again");
    host->pending[host->pending_count++] = request;
}

void rma_put(rma_host_t *host, rma_move_t move)
{
    void *request = NULL;
    check_succeeded(rma_try_put(host, &move, &request));
    add_pending(host, request);
}

void rma_get(rma_host_t *host, rma_move_t move)
{
    void *request = NULL;
    CALL_OK(iget, .ginCtx = host->context, .context = move.context, .rank = move.rank,
            .size = move.size, PLACE(remote, move.remote), PLACE(local, move.local),
            .request = &request, HINTS(&move));
    add_pending(host, request);
}

void rma_flush(rma_host_t *host, int rank, const rma_window_t *window)
{
    void *request = NULL;
    CALL_OK(iflush, .ginCtx = host->context, .mhandle = window->handle, .rank = rank,
            .request = &request);
    if (request)
        add_pending(host, request);
}

void rma_turn(rma_host_t *host)
{
    check_succeeded(rma_try_progress(host));
    int kept = 0;
    for (int i = 0; i < host->pending_count; i++) {
        bool done;
        check_succeeded(rma_try_test(host, host->pending[i], &done));
        if (!done)
            host->pending[kept++] = host->pending[i];
    }
    if (kept == host->pending_count)
        check_yield();
    host->pending_count = kept;
}

void rma_drain(rma_host_t *host, int most_pending)
{
    check_await("a request to finish");
    while (host->pending_count > most_pending)
        rma_turn(host);
}

static void *wait_for_everyone(void *arrived)
{
    check_barrier();
    atomic_store((atomic_bool *)arrived, true);
    return NULL;
}

/* A plugin may need the target's progress calls, so the barrier cannot have this thread. */
void rma_settle(rma_host_t *host)
{
    rma_drain(host, 0);
    atomic_bool arrived = false;
    pthread_t waiter;
    CHECK(pthread_create(&waiter, NULL, wait_for_everyone, &arrived) == 0, "cannot start a thread");
    while (!arrived)
        rma_turn(host);
    pthread_join(waiter, NULL);
    check_barrier(); /* a rank that went on and exited would look dead to those still serving */
}
