/* Where FlagCX uses a net plugin otherwise than NCCL does. */
#define SUITE_IS_FLAGCX
#include <string.h>

#include "suites/nccl_net/rules.h"

static int64_t start(void)
{
    return CALL(init, );
}

static int count_devices(void)
{
    int count = 0;
    CALL_OK(devices, .ndev = OUTPUT(count));
    return count;
}

net_t net_start(void)
{
    int64_t result = start();
    if (result != flagcxSuccess)
        check_skip("init returned %s: the plugin cannot run here", check_result_name(result));
    if (check->device >= count_devices())
        check_skip("there is no device %d", check->device);
    return (net_t){0};
}

void net_finalize(const net_t *net)
{
    (void)net;
}

static flagcxNetProperties_v1_t properties_of(int device)
{
    flagcxNetProperties_v1_t properties = {0};
    CALL_OK(getProperties, .dev = device, .props = LEND(properties));
    return properties;
}

int net_largest_group(void)
{
    return 1;
}

void *net_listen(const net_t *net, void *handle)
{
    void *comm = NULL;
    (void)net;
    CALL_OK(listen, .dev = check->device, .handle = handle, .listenComm = LEND(comm));
    return comm;
}

void *net_connect(const net_t *net, void *handle)
{
    void *comm = NULL;
    (void)net;
    CALL_OK(connect, .dev = check->device, .handle = handle, .sendComm = LEND(comm));
    return comm;
}

void *net_accept(const net_t *net, void *listener)
{
    void *comm = NULL;
    (void)net;
    CALL_OK(accept, .listenComm = listener, .recvComm = LEND(comm));
    return comm;
}

int64_t net_receive(void *comm, int count, const net_buffer_t *buffers, void **request)
{
    net_buffer_t buffer = *buffers;
    return CALL(irecv, .recvComm = comm, .n = count, .data = LEND(buffer.data),
                .sizes = LEND(buffer.size), .tags = LEND(buffer.tag),
                .mhandles = LEND(buffer.memory), .request = LEND(*request));
}

void net_consumed(void *comm, int count, void *request)
{
    (void)comm, (void)count, (void)request;
}

static void properties(void)
{
    net_start();
    check_suffices();
    const char *name = ((const struct flagcxNetAdaptor_v1 *)check->table)->name;
    CHECK(strcmp(name, "IB") != 0, "is named IB, so FlagCX will take its comms for its own");
    for (int device = 0, count = count_devices(), found = -1; device < count; device++) {
        flagcxNetProperties_v1_t seen = properties_of(device);
        check_lasting(seen.name, "name");
        check_lasting(seen.pciPath, "pciPath");
        CHECK(seen.name && seen.name[0], "gave no name");
        CHECK(seen.ptrSupport & FLAGCX_PTR_HOST, "ptrSupport is %d, without FLAGCX_PTR_HOST",
              seen.ptrSupport);
        CHECK(!(seen.ptrSupport & FLAGCX_PTR_DMABUF) || HAS(regMrDmaBuf),
              "FLAGCX_PTR_DMABUF is offered, but regMrDmaBuf is empty");
        CALL_OK(getDevFromName, .name = seen.name, .dev = OUTPUT(found));
        CHECK(found == device, "gave device %d for the name of device %d", found, device);
    }
}

static void flush(void)
{
    net_t net = net_start();
    if (!(properties_of(check->device).ptrSupport & FLAGCX_PTR_CUDA))
        check_skip("the device takes no GPU memory, so FlagCX never flushes");
    link_t link = link_open(&net);
    link_try(&link);
    net_buffer_t buffer = buffer_open(link.receive, 4096, "the receive buffer");
    int size = (int)buffer.size;
    void *request = NULL;
    CALL_OK(iflush, .recvComm = link.receive, .n = 1, .data = LEND(buffer.data),
            .sizes = LEND(size), .mhandles = LEND(buffer.memory), .request = LEND(request));
    CHECK((uintptr_t)request > 1, "gave the request %p, which FlagCX does not take for one",
          request);
    check_await("the flush to complete");
    for (bool done = false; !done; check_yield())
        check_succeeded(net_test(request, &done, 1, NULL));
}

static const check_rule_t rules[] = {
    {"properties", "Each device has properties, and its name leads back to it.", properties,
     .essential = true},
    {"handle-size", "listen gives a comm and writes at most 56 bytes.", .run = rule_handle_size},
    {"close-listener", "A listener can be closed before any accept.", .run = rule_close_listener},
    {"connect-returns", "connect returns without waiting for the peer's accept.",
     .run = rule_connect_returns},
    {"accept-returns", "accept returns, with no comm, while nobody has connected.",
     .run = rule_accept_returns},
    {"accept-retried", "accept can be called again until it gives a comm.", rule_accept_retried,
     .needs = "accept-returns"},
    {"connect", "A connection can be made from a copy of the handle, and closed.", rule_connect,
     .essential = true},
    {"transfer", "Messages arrive unchanged.", rule_transfer, .essential = true, .typical = true},
    {"sizes", "test reports the size of each message.", .run = rule_sizes},
    {"offsets", "A buffer may start at any byte of a registered region.", .run = rule_offsets},
    {"order", "Messages match receives in the order of posting.", rule_order, .typical = true},
    {"null-sizes", "test takes NULL for sizes.", .run = rule_null_sizes},
    {"requests-in-flight", "A comm holds 16 requests.", .run = rule_requests_in_flight},
    {"data-path-returns", "isend, irecv and test return while the peer does nothing.",
     .run = rule_data_path_returns},
    {"same-address", "Two open receives at one address are two requests.", rule_same_address,
     .needs = "data-path-returns"},
    {"sender-closes", "A send that is done arrives, even if the sender closes at once.",
     .run = rule_sender_closes},
    {"flush", "With GPU memory on offer, iflush gives a request, which completes.", .run = flush},
    {"many-connections", "Connections are made in any order, and keep their messages apart.",
     .run = rule_many_connections, .needs = "connect-returns"},
    {"two-processes", "The handle works in another process.", rule_two_processes, .ranks = 2},
    {"descriptors", "Closing a connection closes its file descriptors.", rule_descriptors,
     .advisory = true, .needs = "connect"},
};

static void describe_device(int device)
{
    flagcxNetProperties_v1_t seen = properties_of(device);
    check_describe_string("name", seen.name);
    check_describe_string("pciPath", seen.pciPath);
    check_describe_number("ptrSupport", seen.ptrSupport);
    check_describe_number("speed", seen.speed);
    check_describe_number("port", seen.port);
}

const check_suite_t tenon_suite = {
    CHECK_RULES(rules),
    .setting = {"NCCL_SOCKET_IFNAME", "lo"},
    .start = start,
    .count_devices = count_devices,
    .describe_device = describe_device,
};
