/* Rules on the data path. */
#include <string.h>
#include <unistd.h>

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

/* One at a time, so that a wrong order is left to its own rule. */
static void carry_singly(size_t count, bool ignores_sizes)
{
    static const size_t sizes[] = {1, 8, 4097, MIB + 3};
    net_t net = net_start();
    link_t link = link_open(&net);
    for (size_t i = 0; i < count; i++) {
        link_carry(&link, &(traffic_t){1, &sizes[i], 1, .ignores_sizes = ignores_sizes});
        check_suffices();
    }
    link_close(&link);
    net_finalize(&net);
}

void rule_transfer(void)
{
    carry_singly(4, true);
}

void rule_sizes(void)
{
    carry_singly(check_has_failed("transfer") ? 2 : 4, false);
}

void rule_offsets(void)
{
    net_t net = net_start();
    link_t link = link_open(&net);
    link_carry(&link, &(traffic_t){.count = 1, TRAFFIC_SIZES(333), .skewed = true});
    link_carry(&link, &(traffic_t){.count = 1, TRAFFIC_SIZES(70001), .skewed = true});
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
                                       .slack = 40,
                                       .group = group,
                                       .skewed = !check_has_failed("offsets")});
}

typedef struct {
    link_t link;
    transfer_t send;
    transfer_t receive;
} message_t;

static message_t message_open(size_t size, size_t room)
{
    net_t net = net_start();
    link_t link = link_open(&net);
    link_try(&link);
    return (message_t){link, send_open(&link, size, 1), receive_open(&link, room)};
}

static void post_one(transfer_t *transfer)
{
    check_await("a request");
    while (!transfer->request)
        check_succeeded(transfer_advance(transfer));
}

static void advance_briefly(transfer_t *transfer)
{
    for (int i = 0; i < POLLS; i++)
        check_succeeded(transfer_advance(transfer));
}

void rule_data_path_returns(void)
{
    /* More than the kernel will buffer for a socket. */
    size_t size = (size_t)16 * MIB;
    message_t message = message_open(size, size);
    advance_briefly(&message.receive);
    CHECK(!message.receive.done, "reported a receive done before anything was sent");
    advance_briefly(&message.send);
    transfer_complete(&message.send, &message.receive);
}

void rule_same_address(void)
{
    message_t message = message_open(64, 64);
    transfer_t second = message.receive, second_send = send_open(&message.link, 64, 2);
    post_one(&message.receive);
    post_one(&second);
    CHECK(second.request != message.receive.request, "gave one request for two open receives");
    transfer_complete(&message.send, &message.receive);
    check_filled(second.buffers[0].data, 64, 1, "the first message");
    advance_briefly(&second);
    CHECK(!second.done, "reported two receives done after one send");
    transfer_complete(&second_send, &second);
    check_filled(second.buffers[0].data, 64, 2, "the second message");
}

void rule_sender_closes(void)
{
    message_t message = message_open(3000, 3000);
    advance_briefly(&message.send);
    /* Some plugins finish no send before its receive is posted. */
    while (!message.send.done) {
        check_succeeded(transfer_advance(&message.receive));
        advance_briefly(&message.send);
    }
    buffer_close(message.link.send, message.send.buffers);
    CALL_OK(closeSend, .sendComm = message.link.send);
    transfer_complete(NULL, &message.receive);
    check_filled(message.receive.buffers[0].data, 3000, 1,
                 "the message of a sender that has closed");
}

#ifndef SUITE_IS_FLAGCX

void rule_optional_completion(void)
{
    void *const marker = (void *)NCCL_NET_OPTIONAL_RECV_COMPLETION;
    message_t message = message_open(64, 64);
    void **request = &message.receive.request;
    check_await("irecv to give a request");
    for (; !*request; check_yield()) {
        *request = marker;
        check_succeeded(net_receive(message.link.receive, 1, message.receive.buffers, request));
        CHECK(*request != marker, "left the marker in place, and NCCL will take it for a request");
    }
    transfer_complete(&message.send, &message.receive);
}

static bool registers_globally(void)
{
    return check_get(net_properties(check->device), "regIsGlobal");
}

void rule_larger_send(void)
{
    message_t message = message_open(200, 100);
    double deadline = monotonic_seconds() + check->timeout / 4;
    while (!message.receive.done && monotonic_seconds() < deadline)
        if (transfer_advance(&message.receive) != ncclSuccess ||
            transfer_advance(&message.send) != ncclSuccess)
            return;
    if (!message.receive.done || !registers_globally())
        check_warn("a send of 200 bytes to a receive of 100 %s, with no error",
                   message.receive.done ? "was cut short" : "never completed");
}

/* If only the sender's buffer is registered, NCCL offers all of it and goes on by what went. */
void rule_cut_send(void)
{
    message_t message = message_open(200, 100);
    if (!registers_globally())
        check_skip("regIsGlobal is 0, so NCCL never sends more than fits");
    transfer_complete(&message.send, &message.receive);
    check_filled(message.receive.buffers[0].data, 100, 1, "the message that was cut");
    CHECK(message.send.sizes[0] == 100, "did not report 100 bytes for a send that was cut to 100");
}

/* With PXN, ranks share a comm. One may be a whole receive ahead of another. */
void rule_early_tag(void)
{
    net_t net = net_start();
    if (net_largest_group() == 1)
        check_skip("maxRecvs is 1");
    link_t link = link_open(&net);
    transfer_t sends[2][2], receives[2];
    for (int step = 0; step < 2; step++) {
        receives[step] = receive_open(&link, 100);
        receives[step].buffers[1] = buffer_open(link.receive, 100, "the receive buffer");
        receives[step].count = 2;
        for (int tag = 0; tag < 2; tag++) {
            sends[step][tag] = send_open(&link, 100, (unsigned)(2 * step + tag));
            sends[step][tag].buffers[0].tag = receives[step].buffers[tag].tag = tag;
        }
    }
    post_one(&receives[0]);
    post_one(&sends[0][0]);
    advance_briefly(&sends[1][0]);
    advance_briefly(&receives[0]);
    for (int step = 0; step < 2; step++) {
        check_await("receive %d, after a send that came early", step);
        while (!receives[step].done || !sends[step][0].done || !sends[step][1].done) {
            check_succeeded(transfer_advance(&receives[step]));
            check_succeeded(transfer_advance(&sends[step][0]));
            check_succeeded(transfer_advance(&sends[step][1]));
        }
        for (int tag = 0; tag < 2; tag++)
            check_filled(receives[step].buffers[tag].data, 100, (unsigned)(2 * step + tag),
                         "the received message");
    }
}

/* What ncclCommAbort does. */
void rule_abort(void)
{
    net_t net = net_start();
    link_t out = link_open(&net), in = link_open(&net);
    link_try(&out);
    link_try(&in);
    transfer_t send = send_open(&out, 4096, 1), receive = receive_open(&in, 4096);
    check_succeeded(transfer_advance(&send));
    post_one(&receive);
    buffer_close(out.send, send.buffers);
    CALL_OK(closeSend, .sendComm = out.send);
    buffer_close(in.receive, receive.buffers);
    CALL_OK(closeRecv, .recvComm = in.receive);
}

static void flush_message(bool sender_closes)
{
    message_t message = message_open(4096, 4096);
    if (!(net_pointer_support(check->device) & NCCL_PTR_CUDA))
        check_skip("the device takes no GPU memory, so NCCL never flushes");
    transfer_complete(&message.send, &message.receive);
    if (sender_closes) {
        buffer_close(message.link.send, message.send.buffers);
        CALL_OK(closeSend, .sendComm = message.link.send);
        usleep(10000); /* for the news to arrive */
    }

    const net_buffer_t *buffer = message.receive.buffers;
    void *request = NULL;
    CALL_OK(iflush, .recvComm = message.link.receive, .data = buffer->data, .size = buffer->size,
            .mhandle = buffer->memory, .request = LEND(request));
    check_await("the flush to complete");
    for (bool done = !request; !done; check_yield())
        check_succeeded(net_test(request, &done, 1, NULL));
}

void rule_flush(void)
{
    flush_message(false);
}

void rule_flush_after_close(void)
{
    flush_message(true);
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
