#include "suites/nccl_net/host.h"

#include <pthread.h>
#include <string.h>

/* NCCL registers a comm's memory on one thread only. */
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;

int net_start_only(net_t *net)
{
    /* That is how NCCL's own transports say that their hardware is absent. */
    long result = net_init(net);
    if (result != ncclSuccess)
        check_skip("init returned %s: the plugin cannot run here", nccl_result_name(result));

    int count;
    result = net_devices(net, &count);
    CHECK(count >= 0, "gave a count of %d", count);
    if (count == 0)
        net_finalize(net);
    if (result != ncclSuccess)
        check_skip("devices returned %s: the plugin cannot run here", nccl_result_name(result));
    if (count == 0)
        check_skip("the plugin has no devices");
    if (net->device >= count)
        check_skip("there is no device %d: the plugin has %d", net->device, count);
    return count;
}

net_t net_start(const check_t *check)
{
    net_t net = net_attach(check);
    net_start_only(&net);
    net.unpacks = net_properties(&net, net.device).netDeviceType == NCCL_NET_DEVICE_UNPACK;
    return net;
}

ncclNetProperties_v12_t net_properties(const net_t *net, int device)
{
    ncclNetProperties_v12_t newest = {0};
    const nccl_layout_t *layout = nccl_properties_layout(net->number);
    if (!layout) {
        newest.ptrSupport = net_pointer_support(net, device);
        return newest;
    }
    char *own = memset(check_buffer(layout->size, "the properties"), 0, layout->size);
    net_get_properties(net, device, own);
    /* Every layout lists its fields in the order in which they were added. */
    const nccl_field_t *to = nccl_properties_layout(12)->fields;
    for (const nccl_field_t *from = layout->fields; from->name; from++, to++)
        memcpy((char *)&newest + to->offset, own + from->offset, from->size);
    check_release(own);
    return newest;
}

listener_t listener_open(const net_t *net)
{
    size_t size = net_handle_size(net);
    void *written = check_buffer(size, "the handle");
    listener_t listener = {net_listen(net, written), check_buffer(size, "the handle")};
    CHECK(listener.comm, "succeeded, but gave no comm");
    memcpy(listener.handle, written, size);
    check_release(written);
    return listener;
}

link_t link_accept(const net_t *net, listener_t listener, void *send)
{
    link_t link = {.net = net, .send = send};
    check_await("connect and accept to give their comms");
    for (; !link.send || !link.receive; check_yield()) {
        if (!link.send)
            link.send = net_connect(net, listener.handle);
        CHECK(link.send || net->number >= 5, "gave no comm; before v5 it is not called again");
        if (!link.receive)
            link.receive = net_accept(net, listener.comm);
        CHECK(link.receive || net->number >= 5, "gave no comm; before v5 it is not called again");
    }
    net_close(net, "closeListen", listener.comm);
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
        net_close(link->net, "closeSend", link->send);
    if (link->receive)
        net_close(link->net, "closeRecv", link->receive);
}

net_buffer_t buffer_open(const net_t *net, void *comm, size_t size, const char *name)
{
    net_buffer_t buffer = {.data = check_buffer(size, name), .size = size};
    pthread_mutex_lock(&registering);
    net_register(net, comm, &buffer);
    pthread_mutex_unlock(&registering);
    return buffer;
}

void buffer_close(const net_t *net, void *comm, const net_buffer_t *buffer)
{
    pthread_mutex_lock(&registering);
    net_deregister(net, comm, buffer);
    pthread_mutex_unlock(&registering);
    check_release(buffer->data);
}

void link_try(const link_t *link)
{
    link_carry(link, &(traffic_t){.count = 1, TRAFFIC_SIZES(100)});
}
