#include "suites/nccl_rma/host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "suites/nccl_net/nccl.h"

enum {
    HANDLE_BYTES = 128,
};

/* Slots */

static any_function_t *slot_of(const rma_host_t *host, const char *name)
{
    const check_t *check = host->check;
    return table_slot(family_version(check->family, check->version), check->table, name);
}

static any_function_t *enter(const rma_host_t *host, const char *name)
{
    check_enter("%s", name);
    any_function_t *slot = slot_of(host, name);
    CHECK(slot, "the slot is NULL, but NCCL calls it");
    return slot;
}

/* Calls the plugin's own slot, which has the same signature as in the table type `like`. */
#define TRY(host, like, slot, ...)                                                                 \
    check_leave(((__typeof__(((like##_t *)NULL)->slot))enter(host, #slot))(__VA_ARGS__))
#define CALL(...) succeeded(TRY(__VA_ARGS__))

static void succeeded(long result)
{
    CHECK(result == ncclSuccess, "returned %s", nccl_result_name(result));
}

static bool is_rma(const rma_host_t *host)
{
    return host->check->family == TENON_FAMILY(nccl_rma);
}

/* RMA v13 is GIN v13, and GIN v14 has no data path, so the number alone tells the signatures. */
static int version(const rma_host_t *host)
{
    return host->check->version;
}

/* Life */

#define READ_PROPERTIES(host, like, type)                                                          \
    do {                                                                                           \
        __typeof__(type) *properties = check_buffer(sizeof *properties, "the properties");         \
        CALL(host, like, getProperties, (host)->check->device, properties);                        \
        (host)->device_type = (int)properties->netDeviceType;                                      \
        (host)->pointer_support = properties->ptrSupport;                                          \
        (host)->max_recvs = properties->maxRecvs;                                                  \
        check_release(properties);                                                                 \
    } while (0)

rma_host_t *rma_start(const check_t *check)
{
    static rma_host_t the_host;
    rma_host_t *host = &the_host;
    *host = (rma_host_t){.check = check, .rank = check->rank, .ranks = check->ranks};
    CALL(host, ncclGin_v13, init, &host->instance, 1, nccl_log);
    int devices = -1;
    CALL(host, ncclGin_v13, devices, &devices);
    CHECK(devices >= 0, "gave no count");
    if (devices <= check->device)
        check_skip("the plugin has no device %d", check->device);
    if (version(host) < 13)
        READ_PROPERTIES(host, ncclGin_v11, ncclNetProperties_v11_t);
    else
        READ_PROPERTIES(host, ncclGin_v13, ncclNetProperties_v12_t);
    return host;
}

void rma_finalize(rma_host_t *host)
{
    CALL(host, ncclGin_v13, finalize, host->instance);
}

static void create_context(rma_host_t *host)
{
    if (version(host) == 13) {
        ncclGinConfig_v13_t config = {.nContexts = host->contexts, .trafficClass = -1};
        ncclNetDeviceHandle_v11_t *device_handle = NULL;
        /* NCCL 2.30.3 and 2.30.4 give GIN no place for a device handle. */
        CALL(host, ncclGin_v13, createContext, host->comm, &config, &host->context,
             is_rma(host) ? &device_handle : NULL);
    } else if (version(host) > 13) {
        ncclRmaConfig_v14_t config = {host->contexts, .trafficClass = -1, .rankStride = 1};
        CALL(host, ncclRma_v14, createContext, host->comm, &config, &host->context);
    }
}

void rma_connect(rma_host_t *host, int contexts)
{
    if (!is_rma(host) && version(host) >= 14)
        check_skip("from v14, a GIN table has no slots that move data");
    if (host->device_type != NCCL_NET_DEVICE_GIN_PROXY)
        check_skip("a GPU drives this plugin");
    if (!(host->pointer_support & NCCL_PTR_HOST))
        check_skip("the plugin takes no host memory");

    void *listener = NULL;
    void *mine = check_buffer(HANDLE_BYTES, "the handle");
    CALL(host, ncclGin_v13, listen, host->instance, host->check->device, mine, &listener);
    char everyone[CHECK_MAX_RANKS][HANDLE_BYTES];
    void *handles[CHECK_MAX_RANKS];
    check_gather(mine, everyone, HANDLE_BYTES);
    for (int rank = 0; rank < host->ranks; rank++)
        handles[rank] = everyone[rank];

    host->comm = NULL;
    host->contexts = contexts;
    if (version(host) == 12)
        CALL(host, ncclGin_v12, connect, host->instance, handles, host->ranks, host->rank, contexts,
             0, listener, &host->comm);
    else
        CALL(host, ncclGin_v13, connect, host->instance, handles, host->ranks, host->rank, listener,
             &host->comm);
    CHECK(host->comm, "gave no comm");
    CALL(host, ncclGin_v13, closeListen, listener);
    check_release(mine);
    create_context(host);
}

void rma_disconnect(rma_host_t *host)
{
    if (version(host) >= 13)
        CALL(host, ncclGin_v13, destroyContext, host->context);
    CALL(host, ncclGin_v13, closeColl, host->comm);
}

rma_host_t *rma_join(const check_t *check, int contexts)
{
    rma_host_t *host = rma_start(check);
    rma_connect(host, contexts);
    return host;
}

/* Windows */

static rma_window_t register_window(rma_host_t *host, void *data, size_t size, uint64_t flags)
{
    rma_window_t window = {.data = data, .size = size};
    void *gin_handle;
    if (version(host) < 14)
        CALL(host, ncclGin_v13, regMrSym, host->comm, data, size, NCCL_PTR_HOST, flags,
             &window.handle, &gin_handle);
    else
        CALL(host, ncclRma_v14, regMrSym, host->comm, data, size, NCCL_PTR_HOST, flags,
             &window.handle);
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
    CALL(host, ncclGin_v13, deregMrSym, host->comm, window.handle);
    check_release(window.data);
}

/* Operations */

#define PLACE(place) (place).offset, (place).window ? (place).window->handle : NULL
#define DATA(move) PLACE((move)->local), (move)->size, PLACE((move)->remote), (uint32_t)(move)->rank
#define SIGNAL(move) PLACE((move)->signal), (move)->signal_value, (move)->signal_op

static long try_put_signal(rma_host_t *host, const rma_move_t *move, void **request)
{
    switch (version(host)) {
    case 11:
        return TRY(host, ncclGin_v11, iputSignal, host->comm, DATA(move), SIGNAL(move), request);
    case 12:
        return TRY(host, ncclGin_v12, iputSignal, host->comm, DATA(move), SIGNAL(move),
                   move->context, request);
    case 13:
        return TRY(host, ncclGin_v13, iputSignal, host->context, move->context, DATA(move),
                   SIGNAL(move), request);
    default:
        return TRY(host, ncclRma_v14, iputSignal, host->context, move->context, DATA(move),
                   SIGNAL(move), !move->weak, request);
    }
}

long rma_try_put(rma_host_t *host, const rma_move_t *move, void **request)
{
    if (move->signal.window)
        return try_put_signal(host, move, request);
    switch (version(host)) {
    case 11:
        return TRY(host, ncclGin_v11, iput, host->comm, DATA(move), request);
    case 12:
        return TRY(host, ncclGin_v12, iput, host->comm, DATA(move), move->context, request);
    default:
        return TRY(host, ncclGin_v13, iput, host->context, move->context, DATA(move), request);
    }
}

long rma_try_test(rma_host_t *host, void *request, bool *done)
{
    int flag = 0;
    long result = TRY(host, ncclGin_v13, test, host->comm, request, &flag);
    *done = flag;
    return result;
}

long rma_try_progress(rma_host_t *host)
{
    if (slot_of(host, "rmaProgress"))
        return TRY(host, ncclRma_v14, rmaProgress, host->context);
    if (slot_of(host, "ginProgress"))
        return TRY(host, ncclGin_v13, ginProgress, version(host) < 13 ? host->comm : host->context);
    return ncclSuccess;
}

bool rma_has_error(rma_host_t *host)
{
    bool has_error = false;
    if (version(host) >= 13 && slot_of(host, "queryLastError"))
        CALL(host, ncclGin_v13, queryLastError, host->context, &has_error);
    return has_error;
}

bool rma_can_get(const rma_host_t *host)
{
    return slot_of(host, "iget") && slot_of(host, "iflush");
}

static void add_pending(rma_host_t *host, void *request)
{
    CHECK(request, "gave no request; NCCL does not try again");
    host->pending[host->pending_count++] = request;
}

void rma_put(rma_host_t *host, rma_move_t move)
{
    void *request = NULL;
    succeeded(rma_try_put(host, &move, &request));
    add_pending(host, request);
}

void rma_get(rma_host_t *host, rma_move_t move)
{
    void *request = NULL;
    CALL(host, ncclGin_v13, iget, host->context, move.context, PLACE(move.remote), move.size,
         PLACE(move.local), (uint32_t)move.rank, &request);
    add_pending(host, request);
}

void rma_flush(rma_host_t *host, int rank, const rma_window_t *window)
{
    void *request = NULL;
    CALL(host, ncclGin_v13, iflush, host->context, 0, window->handle, (uint32_t)rank, &request);
    if (request)
        add_pending(host, request);
}

void rma_turn(rma_host_t *host)
{
    succeeded(rma_try_progress(host));
    int kept = 0;
    for (int i = 0; i < host->pending_count; i++) {
        bool done;
        succeeded(rma_try_test(host, host->pending[i], &done));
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
