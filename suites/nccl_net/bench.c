/* Round trips and streams of messages, through a connection each way. */
#include <stdlib.h>

#include "suites/bench.h"
#include "suites/nccl_net/nccl.h"

typedef struct {
    const ncclNet_v12_t *net;
    const bench_memory_t *memory;
    void *context;
    void *sender;
    void *receiver;
    void *outgoing_handle;
    void *incoming_handle;
} link_t;

static void *open_link(const void *table, int device, const bench_memory_t *memory)
{
    const ncclNet_v12_t *net = table;
    link_t *link = calloc(1, sizeof *link);
    if (!link)
        peers_fail("out of memory");
    *link = (link_t){.net = net, .memory = memory};
    ncclNetCommConfig_v12_t config = {.trafficClass = NCCL_NET_TRAFFIC_CLASS_UNDEF};
    BENCH_CALL(net, init, &link->context, 1, &config, nccl_log, nccl_ignore_event);
    int count = 0;
    BENCH_CALL(net, devices, &count);
    bench_require_device(net->name, device, count);

    _Alignas(16) char mine[NCCL_NET_HANDLE_MAXSIZE] = {0}, theirs[NCCL_NET_HANDLE_MAXSIZE];
    void *listener;
    BENCH_CALL(net, listen, link->context, device, mine, &listener);
    peers_swap(mine, theirs, sizeof mine);

    /* One direction at a time: before v5 both calls may block. */
    for (int caller = 0; caller < 2; caller++) {
        ncclNetDeviceHandle_v12_t *offload = NULL;
        unsigned polls = 0;
        for (; caller == peers_rank() && !link->sender; peers_idle(&polls))
            BENCH_CALL(net, connect, link->context, device, theirs, &link->sender, &offload);
        for (; caller != peers_rank() && !link->receiver; peers_idle(&polls))
            BENCH_CALL(net, accept, listener, &link->receiver, &offload);
    }
    BENCH_CALL(net, closeListen, listener);
    BENCH_CALL(net, regMr, link->sender, memory->outgoing, memory->size, NCCL_PTR_HOST,
               &link->outgoing_handle);
    BENCH_CALL(net, regMr, link->receiver, memory->incoming, memory->size, NCCL_PTR_HOST,
               &link->incoming_handle);
    return link;
}

static void close_link(void *opaque)
{
    link_t *link = opaque;
    BENCH_CALL(link->net, deregMr, link->sender, link->outgoing_handle);
    BENCH_CALL(link->net, deregMr, link->receiver, link->incoming_handle);
    BENCH_CALL(link->net, closeSend, link->sender);
    BENCH_CALL(link->net, closeRecv, link->receiver);
    BENCH_CALL(link->net, finalize, link->context);
    free(link);
}

typedef enum {
    SEND,
    RECEIVE,
} direction_t;

/* NULL if the plugin cannot take it yet. */
static void *try_post(link_t *link, direction_t direction, size_t size, size_t number)
{
    size_t offset = bench_offset(link->memory, size, number);
    void *request = NULL;
    if (direction == SEND) {
        BENCH_CALL(link->net, isend, link->sender, link->memory->outgoing + offset, size, 0,
                   link->outgoing_handle, NULL, &request);
    } else {
        void *data = link->memory->incoming + offset, *profile = NULL;
        int tag = 0;
        BENCH_CALL(link->net, irecv, link->receiver, 1, &data, &size, &tag, &link->incoming_handle,
                   &profile, &request);
    }
    return request;
}

static bool is_done(link_t *link, direction_t direction, size_t size, void *request)
{
    int done = 0, moved = 0;
    BENCH_CALL(link->net, test, request, &done, &moved);
    if (!done || direction == SEND)
        return done;
    if ((size_t)moved != size)
        peers_fail("%s: a message of %zu bytes arrived as %d", link->net->name, size, moved);
    if (link->net->irecvConsumed)
        BENCH_CALL(link->net, irecvConsumed, link->receiver, 1, request);
    return true;
}

static void *post(link_t *link, direction_t direction, size_t size)
{
    void *request;
    for (unsigned polls = 0; !(request = try_post(link, direction, size, 0));)
        peers_idle(&polls);
    return request;
}

static void finish(link_t *link, direction_t direction, size_t size, void *request)
{
    for (unsigned polls = 0; !is_done(link, direction, size, request);)
        peers_idle(&polls);
}

static void carry(void *link, size_t size)
{
    direction_t direction = peers_rank() == 0 ? SEND : RECEIVE;
    finish(link, direction, size, post(link, direction, size));
}

/* Each side posts its next receive before it sends, as NCCL does. */
static double round_trips(void *link, size_t size, size_t count, double *samples)
{
    if (peers_rank() == 1) {
        void *receive = post(link, RECEIVE, size);
        for (size_t left = count; left > 0; left--) {
            finish(link, RECEIVE, size, receive);
            if (left > 1)
                receive = post(link, RECEIVE, size);
            finish(link, SEND, size, post(link, SEND, size));
        }
        return 0;
    }
    double start = monotonic_seconds(), last = start;
    for (size_t i = 0; i < count; i++) {
        void *receive = post(link, RECEIVE, size);
        finish(link, SEND, size, post(link, SEND, size));
        finish(link, RECEIVE, size, receive);
        double now = monotonic_seconds();
        samples[i] = now - last;
        last = now;
    }
    return last - start;
}

/* From rank 1 to rank 0. */
static void say_ready(link_t *link)
{
    direction_t direction = peers_rank() == 0 ? RECEIVE : SEND;
    finish(link, direction, 1, post(link, direction, 1));
}

/* The clock stops when the receiver says that it has everything. */
static double stream(void *link, size_t size, size_t count, double *samples)
{
    (void)samples;
    direction_t direction = peers_rank() == 0 ? SEND : RECEIVE;
    void *window[BENCH_WINDOW];
    unsigned polls = 0;
    say_ready(link);
    double start = monotonic_seconds();
    for (size_t posted = 0, finished = 0; finished < count;) {
        while (posted < count && posted - finished < BENCH_WINDOW &&
               (window[posted % BENCH_WINDOW] = try_post(link, direction, size, posted)))
            posted++;
        if (finished < posted && is_done(link, direction, size, window[finished % BENCH_WINDOW])) {
            finished++;
            polls = 0;
        } else {
            peers_idle(&polls);
        }
    }
    say_ready(link);
    return monotonic_seconds() - start;
}

const bench_suite_t net_bench = {
    .name = "net",
    .version = 12,
    .open = open_link,
    .carry = carry,
    .close = close_link,
    .tests = {{"round_trip", "Round trip", round_trips, .has_samples = true},
              {"stream", "Messages, 8 in flight", stream}},
};
