/* Streams of puts and of signals, from rank 0 to rank 1. */
#include <stdatomic.h>
#include <stdlib.h>

#include "nccl_rma.h"
#include "suites/bench.h"
#include "suites/nccl_net/nccl.h"

typedef struct {
    const ncclRma_v17_t *rma;
    const bench_memory_t *memory;
    void *context;
    void *comm;
    void *queue;
    void *outgoing_handle;
    void *incoming_handle;
    void *signal_handle;
    _Atomic uint64_t signal;
    uint64_t expected; /* its value once all that has been waited for has come */
} link_t;

static void *open_link(const void *table, int device, const bench_memory_t *memory)
{
    const ncclRma_v17_t *rma = table;
    link_t *link = calloc(1, sizeof *link);
    if (!link)
        peers_fail("out of memory");
    link->rma = rma;
    link->memory = memory;
    BENCH_CALL(rma, init, &link->context, 2, nccl_log);
    int count = 0;
    BENCH_CALL(rma, devices, &count);
    bench_require_device(rma->name, device, count);

    int rank = peers_rank();
    _Alignas(16) char handles[2][NCCL_NET_HANDLE_MAXSIZE] = {0};
    void *listener;
    BENCH_CALL(rma, listen, link->context, device, handles[rank], &listener);
    peers_swap(handles[rank], handles[!rank], sizeof *handles);
    static volatile uint32_t never_aborted;
    void *list[] = {handles[0], handles[1]};
    BENCH_CALL(rma, connect, link->context, list, 2, rank, listener, &link->comm, &never_aborted);
    BENCH_CALL(rma, closeListen, listener);

    ncclRmaConfig_v17_t config = {.nContexts = 1,
                                  .trafficClass = NCCL_NET_TRAFFIC_CLASS_UNDEF,
                                  .peerArray = (int[]){0, 1},
                                  .peerArrayCount = 2};
    BENCH_CALL(rma, createContext, link->comm, &config, &link->queue);
    BENCH_CALL(rma, regMrSym, link->comm, memory->outgoing, memory->size, NCCL_PTR_HOST, 0,
               &link->outgoing_handle);
    BENCH_CALL(rma, regMrSym, link->comm, memory->incoming, memory->size, NCCL_PTR_HOST, 0,
               &link->incoming_handle);
    BENCH_CALL(rma, regMrSym, link->comm, (void *)&link->signal, sizeof link->signal, NCCL_PTR_HOST,
               NCCL_NET_MR_FLAG_FORCE_SO, &link->signal_handle);
    return link;
}

static void close_link(void *opaque)
{
    link_t *link = opaque;
    BENCH_CALL(link->rma, deregMrSym, link->comm, link->signal_handle);
    BENCH_CALL(link->rma, deregMrSym, link->comm, link->incoming_handle);
    BENCH_CALL(link->rma, deregMrSym, link->comm, link->outgoing_handle);
    if (link->rma->destroyContext)
        BENCH_CALL(link->rma, destroyContext, link->queue);
    BENCH_CALL(link->rma, closeColl, link->comm);
    BENCH_CALL(link->rma, finalize, link->context);
    free(link);
}

static void progress(link_t *link, unsigned *polls)
{
    if (link->rma->rmaProgress)
        BENCH_CALL(link->rma, rmaProgress, link->queue);
    peers_idle(polls);
}

static void finish(link_t *link, void *request)
{
    for (unsigned polls = 0;; progress(link, &polls)) {
        int done = 0;
        BENCH_CALL(link->rma, test, link->comm, request, &done);
        if (done)
            return;
    }
}

typedef void *post_t(link_t *link, size_t size, size_t number, uint32_t flags);

static void *post_put(link_t *link, size_t size, size_t number, uint32_t flags)
{
    size_t offset = bench_offset(link->memory, size, number);
    void *request = NULL;
    BENCH_CALL(link->rma, iput, link->queue, 0, offset, link->outgoing_handle, size, offset,
               link->incoming_handle, !peers_rank(), flags, &request);
    return request;
}

/* A strong one: it arrives after every put before it. */
static void *post_signal(link_t *link, size_t size, size_t number, uint32_t flags)
{
    (void)size, (void)number;
    void *request = NULL;
    BENCH_CALL(link->rma, iputSignal, link->queue, 0, 0, NULL, 0, 0, NULL, !peers_rank(), 0,
               link->signal_handle, 1, NCCL_NET_SIGNAL_OP_ADD, true, flags, &request);
    return request;
}

static void await_signals(link_t *link, size_t count)
{
    link->expected += count;
    for (unsigned polls = 0; atomic_load(&link->signal) < link->expected;)
        progress(link, &polls);
}

static void signal_from(link_t *link, int rank)
{
    if (rank == peers_rank())
        finish(link, post_signal(link, 0, 0, ncclRmaOptFlagsDefault));
    else
        await_signals(link, 1);
}

/* The clock stops when the target says that it has everything. */
static double stream(link_t *link, post_t *post, size_t size, size_t count)
{
    signal_from(link, 1);
    double start = monotonic_seconds();
    if (peers_rank() == 0) {
        void *window[BENCH_WINDOW];
        for (size_t posted = 0, finished = 0; finished < count; finished++) {
            /* As NCCL's proxy does, it aggregates when the next operation is already queued. */
            size_t end = count - finished < BENCH_WINDOW ? count : finished + BENCH_WINDOW;
            for (; posted < end; posted++)
                window[posted % BENCH_WINDOW] = post(
                    link, size, posted,
                    posted + 1 < end ? ncclRmaOptFlagsAggregateRequests : ncclRmaOptFlagsDefault);
            finish(link, window[finished % BENCH_WINDOW]);
        }
    } else if (post == post_signal) {
        await_signals(link, count);
    }
    signal_from(link, 0);
    signal_from(link, 1);
    return monotonic_seconds() - start;
}

static double stream_puts(void *link, size_t size, size_t count, double *samples)
{
    (void)samples;
    return stream(link, post_put, size, count);
}

static double stream_signals(void *link, size_t size, size_t count, double *samples)
{
    (void)samples;
    return stream(link, post_signal, size, count);
}

static void carry(void *link, size_t size)
{
    stream(link, post_put, size, 1);
}

const bench_suite_t rma_bench = {
    .name = "rma",
    .version = 17,
    .open = open_link,
    .carry = carry,
    .close = close_link,
    .tests = {{"put", "Puts, 8 in flight", stream_puts},
              {"signal", "Signals, 8 in flight", stream_signals, .has_no_size = true}},
};
