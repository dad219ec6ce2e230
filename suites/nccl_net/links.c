/* The part of a host that is the same in NCCL and FlagCX. */
#include <pthread.h>
#include <string.h>

#include "suites/nccl_net/host.h"

/* NCCL registers a comm's memory on one thread only. */
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;

size_t net_handle_size(void)
{
    return check_has_failed("handle-size") ? CHECK_MAX_GATHER : (size_t)FACT(handle_bytes);
}

listener_t listener_open(const net_t *net)
{
    size_t size = net_handle_size();
    void *written = check_buffer(size, "the handle");
    listener_t listener = {.handle = check_buffer(size, "the handle")};
    listener.comm = net_listen(net, written);
    CHECK(listener.comm, "succeeded, but gave no comm");
    memcpy(listener.handle, written, size);
    check_release(written);
    return listener;
}

typedef struct {
    const net_t *net;
    void *listener;
    void *comm;
} acceptor_t;

static void *keep_accepting(void *argument)
{
    acceptor_t *acceptor = argument;
    while (!(acceptor->comm = net_accept(acceptor->net, acceptor->listener)))
        check_yield();
    return NULL;
}

/* For a plugin in which one end waits for the other. */
static link_t link_on_two_threads(const net_t *net, listener_t listener, void *send)
{
    acceptor_t acceptor = {.net = net, .listener = listener.comm};
    pthread_t thread = start_thread(keep_accepting, &acceptor);
    for (; !send; check_yield())
        send = net_connect(net, listener.handle);
    pthread_join(thread, NULL);
    return (link_t){send, acceptor.comm};
}

link_t link_accept(const net_t *net, listener_t listener, void *send)
{
    static const char *const too_late = "gave no comm; at this version it is not called again";
    link_t link = {.send = send};
    check_await("connect and accept to give their comms");
    if (check_has_failed("connect-returns") || check_has_failed("accept-returns"))
        link = link_on_two_threads(net, listener, send);
    for (; !link.send || !link.receive; check_yield()) {
        if (!link.send)
            link.send = net_connect(net, listener.handle);
        CHECK(link.send || FACT(connections_are_polled), "%s", too_late);
        if (!link.receive)
            link.receive = net_accept(net, listener.comm);
        CHECK(link.receive || FACT(connections_are_polled), "%s", too_late);
    }
    if (!check_has_failed("close-listener"))
        CALL_OK(closeListen, .listenComm = listener.comm);
    check_release(listener.handle);
    return link;
}

link_t link_open(const net_t *net)
{
    return link_accept(net, listener_open(net), NULL);
}

void link_close(const link_t *link)
{
    if (check_has_failed("connect"))
        return; /* it got as far as closing, or this rule would not run */
    if (link->send)
        CALL_OK(closeSend, .sendComm = link->send);
    if (link->receive)
        CALL_OK(closeRecv, .recvComm = link->receive);
}

void link_try(const link_t *link)
{
    link_carry(link, &(traffic_t){.count = 1, TRAFFIC_SIZES(100), .ignores_sizes = true});
}

net_buffer_t buffer_open(void *comm, size_t size, const char *name)
{
    return buffer_open_skewed(comm, size, 0, name);
}

net_buffer_t buffer_open_skewed(void *comm, size_t size, size_t skew, const char *name)
{
    char *region = check_buffer(skew + size, name);
    net_buffer_t buffer = {.data = region + skew, .size = size, .skew = skew};
    pthread_mutex_lock(&registering);
    /* NCCL registers no empty region. The byte after an empty buffer is a guard, and ours. */
    CALL_OK(regMr, .comm = comm, .data = region, .size = skew + (size > 0 ? size : 1),
            .type = NCCL_PTR_HOST, .mhandle = LEND(buffer.memory));
    pthread_mutex_unlock(&registering);
    return buffer;
}

void buffer_close(void *comm, const net_buffer_t *buffer)
{
    pthread_mutex_lock(&registering);
    CALL_OK(deregMr, .comm = comm, .mhandle = buffer->memory);
    pthread_mutex_unlock(&registering);
    char *region = (char *)buffer->data - buffer->skew;
    CHECK(check_unwritten(region, buffer->skew), "wrote before the start of a message's buffer");
    check_release(region);
}

int64_t net_send(void *comm, const net_buffer_t *buffer, void **request)
{
    return CALL(isend, .sendComm = comm, .data = buffer->data, .size = buffer->size,
                .tag = buffer->tag, .mhandle = buffer->memory, .request = LEND(*request));
}

int64_t net_test(void *request, bool *is_done, int count, int *sizes)
{
    int done = 0;
    if (sizes)
        memset(sizes, CHECK_POISON, (size_t)count * sizeof *sizes);
    int64_t result = CALL(test, .request = request, .done = OUTPUT(done),
                          .sizes = sizes ? LEND_ARRAY(sizes, count) : NULL);
    *is_done = result == ncclSuccess && done;
    return result;
}

transfer_t send_open(const link_t *link, size_t size, unsigned seed)
{
    transfer_t send = {
        link->send, true, {buffer_open(link->send, size, "the send buffer")}, .count = 1};
    check_fill(send.buffers[0].data, size, seed);
    return send;
}

transfer_t receive_open(const link_t *link, size_t room)
{
    return (transfer_t){
        link->receive, false, {buffer_open(link->receive, room, "the receive buffer")}, .count = 1};
}

int64_t transfer_advance(transfer_t *transfer)
{
    check_yield();
    if (!transfer || transfer->done)
        return ncclSuccess;
    if (!transfer->request && transfer->sends)
        return net_send(transfer->comm, transfer->buffers, &transfer->request);
    if (!transfer->request)
        return net_receive(transfer->comm, transfer->count, transfer->buffers, &transfer->request);
    int64_t result = net_test(transfer->request, &transfer->done, transfer->count, transfer->sizes);
    if (transfer->done && !transfer->sends)
        net_consumed(transfer->comm, transfer->count, transfer->request);
    return result;
}

void transfer_complete(transfer_t *send, transfer_t *receive)
{
    check_await("the message to complete");
    while ((send && !send->done) || (receive && !receive->done)) {
        check_succeeded(transfer_advance(receive));
        check_succeeded(transfer_advance(send));
    }
}
