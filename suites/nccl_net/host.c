#include "suites/nccl_net/host.h"

#include <pthread.h>
#include <string.h>

/* NCCL registers a comm's memory on one thread only. */
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;

static void *without_traffic_class(check_value_t config)
{
    check_set(config, "trafficClass", NCCL_NET_TRAFFIC_CLASS_UNDEF);
    return config.data;
}

int64_t net_init(net_t *net)
{
    static uint64_t comm_id;
    void *config = without_traffic_class(STRUCT(init, config));
    net->context = NULL;
    int64_t result = CALL(init, .ctx = LEND(net->context), .commId = ++comm_id, .config = config,
                          .logFunction = nccl_log, .profFunction = nccl_ignore_event);
    check_release(config);
    return result;
}

void net_finalize(const net_t *net)
{
    if (HAS(finalize))
        CALL_OK(finalize, .ctx = net->context);
}

int net_start_only(net_t *net)
{
    /* That is how NCCL's own transports say that their hardware is absent. */
    int64_t result = net_init(net);
    if (result != ncclSuccess)
        check_skip("init returned %s: the plugin cannot run here", check_result_name(result));

    int count = 0;
    result = CALL(devices, .ndev = OUTPUT(count));
    CHECK(result != ncclSuccess || count >= 0, "gave a count of %d", count);
    if (result != ncclSuccess || count == 0)
        net_finalize(net);
    if (result != ncclSuccess)
        check_skip("devices returned %s: the plugin cannot run here", check_result_name(result));
    if (count == 0)
        check_skip("the plugin has no devices");
    if (check->device >= count)
        check_skip("there is no device %d: the plugin has %d", check->device, count);
    return count;
}

net_t net_start(void)
{
    net_t net = {0};
    net_start_only(&net);
    net.unpacks =
        check_get(net_properties(check->device), "netDeviceType") == NCCL_NET_DEVICE_UNPACK;
    return net;
}

check_value_t net_properties(int device)
{
    check_value_t properties = STRUCT(getProperties, props);
    if (properties.data)
        CALL_OK(getProperties, .dev = device,
                .props = memset(properties.data, 0, properties.type->size));
    return properties;
}

int net_pointer_support(int device)
{
    int types = (int)check_get(net_properties(device), "ptrSupport");
    if (HAS(ptrSupport))
        CALL_OK(ptrSupport, .dev = device, .supportedTypes = OUTPUT(types));
    return types;
}

listener_t listener_open(const net_t *net)
{
    size_t size = (size_t)FACT(handle_bytes);
    void *written = check_buffer(size, "the handle");
    listener_t listener = {.handle = check_buffer(size, "the handle")};
    CALL_OK(listen, .ctx = net->context, .dev = check->device, .handle = written,
            .listenComm = LEND(listener.comm));
    CHECK(listener.comm, "succeeded, but gave no comm");
    memcpy(listener.handle, written, size);
    check_release(written);
    return listener;
}

void *net_connect(const net_t *net, void *handle)
{
    void *comm = NULL, *device_handle = NULL;
    void *config = without_traffic_class(STRUCT(connect, config));
    CALL_OK(connect, .ctx = net->context, .dev = check->device, .config = config, .handle = handle,
            .sendComm = LEND(comm),
            .sendDevComm = net->omits_device_handle ? NULL : LEND(device_handle));
    check_release(config);
    return comm;
}

void *net_accept(const net_t *net, void *listener)
{
    void *comm = NULL, *device_handle = net->unpacks ? STRUCT(accept, recvDevComm).data : NULL;
    CALL_OK(accept, .listenComm = listener, .recvComm = LEND(comm),
            .recvDevComm = net->omits_device_handle ? NULL : LEND(device_handle));
    return comm;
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

/* The arrays last for the call only, as NCCL's are on its stack. */
int64_t net_receive(void *comm, int count, const net_buffer_t *buffers, void **request)
{
    void *data[NET_MAX_GROUP], *mhandles[NET_MAX_GROUP];
    int sizes[NET_MAX_GROUP], tags[NET_MAX_GROUP];
    for (int i = 0; i < count; i++) {
        data[i] = buffers[i].data;
        sizes[i] = (int)buffers[i].size;
        tags[i] = buffers[i].tag;
        mhandles[i] = buffers[i].memory;
    }
    return CALL(irecv, .recvComm = comm, .n = count, .data_array = LEND_ARRAY(data, count),
                .sizes = LEND_ARRAY(sizes, count), .tags = LEND_ARRAY(tags, count),
                .mhandles = LEND_ARRAY(mhandles, count), .request = LEND(*request));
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

void net_consumed(void *comm, int count, void *request)
{
    if (HAS(irecvConsumed))
        CALL_OK(irecvConsumed, .recvComm = comm, .n = count, .request = request);
}
