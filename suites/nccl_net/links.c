/* The part of a host that is the same in NCCL and FlagCX. */
#include <pthread.h>
#include <string.h>

#include "suites/nccl_net/host.h"

/* NCCL registers a comm's memory on one thread only. */
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;

listener_t listener_open(const net_t *net)
{
    size_t size = (size_t)FACT(handle_bytes);
    void *written = check_buffer(size, "the handle");
    listener_t listener = {.handle = check_buffer(size, "the handle")};
    listener.comm = net_listen(net, written);
    CHECK(listener.comm, "succeeded, but gave no comm");
    memcpy(listener.handle, written, size);
    check_release(written);
    return listener;
}

link_t link_accept(const net_t *net, listener_t listener, void *send)
{
    static const char *const too_late = "gave no comm; at this version it is not called again";
    link_t link = {.send = send};
    check_await("connect and accept to give their comms");
    for (; !link.send || !link.receive; check_yield()) {
        if (!link.send)
            link.send = net_connect(net, listener.handle);
        CHECK(link.send || FACT(connections_are_polled), "%s", too_late);
        if (!link.receive)
            link.receive = net_accept(net, listener.comm);
        CHECK(link.receive || FACT(connections_are_polled), "%s", too_late);
    }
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
    if (link->send)
        CALL_OK(closeSend, .sendComm = link->send);
    if (link->receive)
        CALL_OK(closeRecv, .recvComm = link->receive);
}

void link_try(const link_t *link)
{
    link_carry(link, &(traffic_t){.count = 1, TRAFFIC_SIZES(100)});
}

net_buffer_t buffer_open(void *comm, size_t size, const char *name)
{
    net_buffer_t buffer = {.data = check_buffer(size, name), .size = size};
    pthread_mutex_lock(&registering);
    /* NCCL registers no empty region. The byte after an empty buffer is a guard, and ours. */
    CALL_OK(regMr, .comm = comm, .data = buffer.data, .size = size > 0 ? size : 1,
            .type = NCCL_PTR_HOST, .mhandle = LEND(buffer.memory));
    pthread_mutex_unlock(&registering);
    return buffer;
}

void buffer_close(void *comm, const net_buffer_t *buffer)
{
    pthread_mutex_lock(&registering);
    CALL_OK(deregMr, .comm = comm, .mhandle = buffer->memory);
    pthread_mutex_unlock(&registering);
    check_release(buffer->data);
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
