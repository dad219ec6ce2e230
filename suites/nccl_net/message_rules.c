/* Rules on the data path. */
#include <string.h>

#include "suites/nccl_net/rules.h"

enum {
    MIB = 1 << 20,
    POLLS = 20
};

static void carry(const traffic_t *traffic)
{
    net_t net = net_start();
    link_t link = link_open(&net);
    link_carry(&link, traffic);
    link_close(&link);
    net_finalize(&net);
}

void rule_transfer(void)
{
    /* One at a time, so that a wrong order is left to its own rule. */
    static const size_t sizes[] = {1, 8, 4097, MIB + 3};
    net_t net = net_start();
    link_t link = link_open(&net);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        link_carry(&link, &(traffic_t){.count = 1, .sizes = &sizes[i], .size_count = 1});
    link_close(&link);
    net_finalize(&net);
}

void rule_larger_receive(void)
{
    carry(&(traffic_t){.count = 1, TRAFFIC_SIZES(1000), .slack = 3000});
}

void rule_zero_bytes(void)
{
    net_t net = net_start();
    link_t link = link_open(&net);
    link_carry(&link, &(traffic_t){.count = 1, TRAFFIC_SIZES(0)});
    link_carry(&link, &(traffic_t){.count = 1, TRAFFIC_SIZES(0), .slack = 64});
    link_try(&link);
}

void rule_order(void)
{
    net_t net = net_start();
    link_t link = link_open(&net);
    /* A short message after a long one is the likeliest to overtake. */
    traffic_t traffic = {.count = 24, TRAFFIC_SIZES(200000, 16, 5000, 64, 17), .slack = 1};
    link_carry(&link, &traffic);
    traffic.sends_first = true;
    link_carry(&link, &traffic);
    link_close(&link);
    net_finalize(&net);
}

void rule_null_sizes(void)
{
    carry(&(traffic_t){.count = 1, TRAFFIC_SIZES(100), .null_sizes = true});
}

void rule_requests_in_flight(void)
{
    net_t net = net_start();
    int promised = (int)FACT(requests_per_comm);
    int group = net_largest_group();
    link_t link = link_open(&net);
    link_try(&link); /* some plugins take no request until both ends have been active */
    link_carry(&link, &(traffic_t){.count = promised * group,
                                   TRAFFIC_SIZES(256),
                                   .group = group,
                                   .all_at_once = true});
}

void rule_grouped_receive(void)
{
    net_t net = net_start();
    int most = net_largest_group();
    if (most == 1)
        check_skip("maxRecvs is 1");
    link_t link = link_open(&net);
    for (int group = 2; group <= most; group++)
        link_carry(&link, &(traffic_t){.count = 3 * group,
                                       TRAFFIC_SIZES(16, 9000, 0, 300, 70),
                                       .slack = 1,
                                       .group = group});
}

/* One message, for rules that drive it call by call. Index 0 is the send, and 1 the receive. */
typedef struct {
    link_t link;
    net_buffer_t buffers[2];
    void *requests[2];
    bool done[2];
} message_t;

enum {
    SEND,
    RECEIVE
};

static void message_open(message_t *message, size_t size, size_t room)
{
    net_t net = net_start();
    *message = (message_t){.link = link_open(&net)};
    link_try(&message->link);
    message->buffers[SEND] = buffer_open(message->link.send, size, "the send buffer");
    message->buffers[RECEIVE] = buffer_open(message->link.receive, room, "the receive buffer");
}

/* Posts or tests one end, if anything is left to do there. */
static int64_t advance(message_t *message, int end)
{
    const net_buffer_t *buffer = &message->buffers[end];
    void **request = &message->requests[end];
    int size;
    check_yield();
    if (message->done[end])
        return ncclSuccess;
    if (*request)
        return net_test(*request, &message->done[end], 1, &size);
    return end == SEND ? net_send(message->link.send, buffer, request)
                       : net_receive(message->link.receive, 1, buffer, request);
}

static void complete(message_t *message)
{
    check_await("the message to complete");
    while (!message->done[SEND] || !message->done[RECEIVE]) {
        check_succeeded(advance(message, RECEIVE));
        check_succeeded(advance(message, SEND));
    }
    net_consumed(message->link.receive, 1, message->requests[RECEIVE]);
}

void rule_data_path_returns(void)
{
    /* More than the kernel will buffer for a socket. */
    size_t size = (size_t)16 * MIB;
    message_t message;
    message_open(&message, size, size);
    for (int i = 0; i < POLLS; i++)
        check_succeeded(advance(&message, RECEIVE));
    CHECK(!message.done[RECEIVE], "reported a receive done before anything was sent");
    for (int i = 0; i < POLLS; i++)
        check_succeeded(advance(&message, SEND));
    complete(&message);
}

void rule_optional_completion(void)
{
    void *const marker = (void *)NCCL_NET_OPTIONAL_RECV_COMPLETION;
    message_t message;
    message_open(&message, 64, 64);
    void **request = &message.requests[RECEIVE];
    check_await("irecv to give a request");
    for (; !*request; check_yield()) {
        *request = marker;
        check_succeeded(net_receive(message.link.receive, 1, &message.buffers[RECEIVE], request));
        CHECK(*request != marker, "left the marker in place, and NCCL will take it for a request");
    }
    complete(&message);
}

void rule_larger_send(void)
{
    message_t message;
    message_open(&message, 200, 100);
    double deadline = monotonic_seconds() + check->timeout / 4;
    while (!message.done[RECEIVE] && monotonic_seconds() < deadline)
        if (advance(&message, RECEIVE) != ncclSuccess || advance(&message, SEND) != ncclSuccess)
            return;
    check_warn("a send of 200 bytes to a receive of 100 %s, with no error",
               message.done[RECEIVE] ? "was cut short" : "never completed");
}

#ifndef SUITE_IS_FLAGCX

void rule_flush(void)
{
    message_t message;
    message_open(&message, 4096, 4096);
    if (!(net_pointer_support(check->device) & NCCL_PTR_CUDA))
        check_skip("the device takes no GPU memory, so NCCL never flushes");
    complete(&message);

    const net_buffer_t *buffer = &message.buffers[RECEIVE];
    void *request = NULL;
    CALL_OK(iflush, .recvComm = message.link.receive, .data = buffer->data, .size = buffer->size,
            .mhandle = buffer->memory, .request = LEND(request));
    check_await("the flush to complete");
    for (bool done = !request; !done; check_yield())
        check_succeeded(net_test(request, &done, 1, NULL));
}

void rule_attributes(void)
{
    net_t net = net_start();
    if (!HAS(setNetAttr))
        check_skip("setNetAttr is empty");
    link_t link = link_open(&net);
    check_value_t unset = STRUCT(setNetAttr, netAttr);
    CALL_OK(setNetAttr, .ctx = net.context, .netAttr = memset(unset.data, 0xff, unset.type->size));
    link_try(&link);
}

#endif
