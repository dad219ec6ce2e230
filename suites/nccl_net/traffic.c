/* Drives both ends of a link as NCCL's progress thread would, and checks what arrives. */
#include <stdlib.h>
#include <string.h>

#include "suites/nccl_net/host.h"

enum {
    PIPELINE_DEPTH = 8
};

/* One end. Each of its `total` requests covers `width` buffers; they finish in order. */
typedef struct {
    void *comm;
    net_buffer_t *buffers;
    void **requests;
    int width;
    int total;
    int depth;
    int posted;
    int finished;
} end_t;

typedef struct {
    const traffic_t *traffic;
    int group;
    bool reads_sizes;
    end_t send;
    end_t receive;
} flow_t;

static size_t size_of(const flow_t *flow, int message)
{
    return flow->traffic->sizes[message % flow->traffic->size_count];
}

static size_t room_for(const flow_t *flow, int message)
{
    /* The buffers of a group differ, so that no plugin gets by with the first one's size. */
    if (flow->group > 1)
        return size_of(flow, message) + flow->traffic->slack * (size_t)(1 + message % 3);
    size_t largest = 0;
    for (int i = 0; i < flow->traffic->size_count; i++)
        largest = size_of(flow, i) > largest ? size_of(flow, i) : largest;
    return flow->traffic->slack > 0 ? largest + flow->traffic->slack : size_of(flow, message);
}

/* Which message the sender posts as its `index`th: each group goes backwards. */
static int sent_as(const flow_t *flow, int index)
{
    return index - index % flow->group + (flow->group - 1 - index % flow->group);
}

static end_t open_end(const flow_t *flow, void *comm, bool sends)
{
    int count = comm ? flow->traffic->count : 0;
    end_t end = {
        .comm = comm,
        .buffers = calloc((size_t)count + 1, sizeof *end.buffers),
        .requests = (void **)calloc((size_t)count + 1, sizeof *end.requests),
        .width = sends ? 1 : flow->group,
    };
    if (!end.buffers || !end.requests)
        check_skip("there is no memory for the messages");
    end.total = count / end.width;
    end.depth = flow->traffic->all_at_once ? end.total : PIPELINE_DEPTH;

    for (int i = 0; i < count; i++) {
        int message = sends ? sent_as(flow, i) : i;
        net_buffer_t *buffer = &end.buffers[i];
        size_t skew = flow->traffic->skewed ? (size_t)(1 + 2 * sends + 602 * (i % 11)) : 0;
        *buffer = sends ? buffer_open_skewed(comm, size_of(flow, message), skew, "the send buffer")
                        : buffer_open_skewed(comm, room_for(flow, i), skew, "the receive buffer");
        buffer->tag = 3 + 10 * (message % flow->group); /* a rank, and no index */
        if (sends)
            check_fill(buffer->data, buffer->size, (unsigned)message);
    }
    return end;
}

static void close_end(const end_t *end)
{
    for (int i = 0; i < end->total * end->width; i++)
        buffer_close(end->comm, &end->buffers[i]);
    free(end->buffers);
    free((void *)end->requests);
}

/* Posts as many as the plugin takes. */
static void post(flow_t *flow, end_t *end)
{
    while (end->posted < end->total && end->posted - end->finished < end->depth) {
        const net_buffer_t *buffers = end->buffers + (ptrdiff_t)end->posted * end->width;
        void **request = &end->requests[end->posted];
        int64_t result = end == &flow->send ? net_send(end->comm, buffers, request)
                                            : net_receive(end->comm, end->width, buffers, request);
        CHECK(result == ncclSuccess, "returned %s with %d in flight", check_result_name(result),
              end->posted - end->finished);
        if (!*request)
            return;
        end->posted++;
    }
}

static bool test_oldest(const flow_t *flow, const end_t *end, int *sizes)
{
    bool done = false;
    if (end->finished < end->posted)
        check_succeeded(net_test(end->requests[end->finished], &done, end->width,
                                 flow->traffic->null_sizes ? NULL : sizes));
    return done;
}

static void finish_send(flow_t *flow)
{
    int reported = 0;
    if (!test_oldest(flow, &flow->send, &reported))
        return;
    int index = flow->send.finished++;
    const net_buffer_t *buffer = &flow->send.buffers[index];
    /* Most releases of NCCL do not read it, and some plugins do not write it. */
    if (flow->reads_sizes && !check_unwritten(&reported, sizeof reported))
        CHECK((size_t)reported == buffer->size, "reported size %d for a send of %zu bytes",
              reported, buffer->size);
    check_filled(buffer->data, buffer->size, (unsigned)sent_as(flow, index), "the send buffer");
    /* The buffer is the host's again. */
    memset(buffer->data, 0, buffer->size);
}

static void check_place(const flow_t *flow, int message)
{
    const net_buffer_t *buffer = &flow->receive.buffers[message];
    char start[16];
    for (int other = 0; other < flow->traffic->count && buffer->size >= sizeof start; other++) {
        check_fill(start, sizeof start, (unsigned)other);
        CHECK(other == message || memcmp(start, buffer->data, sizeof start) != 0,
              "out of order: the buffer posted for message %d holds message %d", message, other);
    }
}

static void check_arrival(const flow_t *flow, int message, const int *reported)
{
    const net_buffer_t *buffer = &flow->receive.buffers[message];
    size_t size = size_of(flow, message);
    check_place(flow, message);
    if (flow->reads_sizes) {
        CHECK(!check_unwritten(reported, sizeof *reported),
              "reported a receive done, but did not write its size");
        CHECK((size_t)*reported == size, "reported size %d for a message of %zu bytes", *reported,
              size);
    }
    check_filled(buffer->data, size, (unsigned)message, "the received message");
    if (!check_unwritten((char *)buffer->data + size, buffer->size - size))
        check_warn("changed the receive buffer beyond the %zu bytes of the message", size);
}

static void finish_receive(flow_t *flow)
{
    int reported[NET_MAX_GROUP] = {0};
    end_t *end = &flow->receive;
    if (!test_oldest(flow, end, reported))
        return;
    for (int i = 0; i < end->width; i++)
        check_arrival(flow, end->finished * end->width + i, &reported[i]);
    net_consumed(end->comm, end->width, end->requests[end->finished++]);
}

/* A plugin may put a request off for a moment, so it gets a share of the time limit to relent. */
static void post_all(flow_t *flow, end_t *end)
{
    double deadline = monotonic_seconds() + check->timeout / 4;
    for (post(flow, end); end->posted < end->total; check_yield()) {
        bool late = monotonic_seconds() > deadline;
        int before = end->posted;
        if (end == &flow->send)
            finish_receive(flow);
        post(flow, end);
        CHECK(!late || end->posted > before, "took only %d requests at once, and v%d promises %d",
              end->posted, check->version->number, end->total);
    }
}

static void await_oldest(const flow_t *flow)
{
    bool receiving = flow->receive.finished < flow->receive.total;
    int message = receiving ? flow->receive.finished * flow->group : flow->send.finished;
    check_await("the %s of message %d, of %zu bytes, to complete", receiving ? "receive" : "send",
                message, size_of(flow, message));
}

void link_carry(const link_t *link, const traffic_t *traffic)
{
    flow_t flow = {.traffic = traffic, .group = traffic->group > 0 ? traffic->group : 1};
    flow.reads_sizes =
        !traffic->null_sizes && !traffic->ignores_sizes && !check_has_failed("sizes");
    flow.send = open_end(&flow, link->send, true);
    flow.receive = open_end(&flow, link->receive, false);

    if (traffic->all_at_once) {
        post_all(&flow, &flow.receive);
        post_all(&flow, &flow.send);
    }
    for (int round = 0; traffic->sends_first && round < PIPELINE_DEPTH; round++) {
        post(&flow, &flow.send);
        finish_send(&flow);
    }
    while (flow.send.finished < flow.send.total || flow.receive.finished < flow.receive.total) {
        await_oldest(&flow);
        post(&flow, &flow.receive);
        post(&flow, &flow.send);
        finish_send(&flow);
        finish_receive(&flow);
        check_yield();
    }
    close_end(&flow.send);
    close_end(&flow.receive);
}
