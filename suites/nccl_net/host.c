#include "suites/nccl_net/host.h"

#include <string.h>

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
    if (HAS(finalize) && !check_has_failed("init"))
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

check_value_t net_blank_properties(void)
{
    check_value_t properties = STRUCT(getProperties, props);
    if (properties.data && check_has_failed("properties-size"))
        properties.data = check_buffer(4 * properties.type->size, "`props`");
    return properties;
}

check_value_t net_properties(int device)
{
    check_value_t properties = net_blank_properties();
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

int net_largest_group(void)
{
    int most = (int)check_get(net_properties(check->device), "maxRecvs");
    return most < 1 ? 1 : most > NET_MAX_GROUP ? NET_MAX_GROUP : most;
}

void *net_listen(const net_t *net, void *handle)
{
    void *comm = NULL;
    CALL_OK(listen, .ctx = net->context, .dev = check->device, .handle = handle,
            .listenComm = LEND(comm));
    return comm;
}

void *net_connect_on(const net_t *net, int device, void *handle)
{
    void *comm = NULL, *device_handle = NULL;
    void *config = without_traffic_class(STRUCT(connect, config));
    CALL_OK(connect, .ctx = net->context, .dev = device, .config = config, .handle = handle,
            .sendComm = LEND(comm),
            .sendDevComm = net->omits_device_handle ? NULL : LEND(device_handle));
    check_release(config);
    return comm;
}

void *net_connect(const net_t *net, void *handle)
{
    return net_connect_on(net, check->device, handle);
}

void *net_accept(const net_t *net, void *listener)
{
    void *comm = NULL, *device_handle = net->unpacks ? STRUCT(accept, recvDevComm).data : NULL;
    CALL_OK(accept, .listenComm = listener, .recvComm = LEND(comm),
            .recvDevComm = net->omits_device_handle ? NULL : LEND(device_handle));
    return comm;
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

void net_consumed(void *comm, int count, void *request)
{
    if (HAS(irecvConsumed))
        CALL_OK(irecvConsumed, .recvComm = comm, .n = count, .request = request);
}
