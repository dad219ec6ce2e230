/* The TCP plugin, as NCCL would use it. The argument is the library. */
#include <dlfcn.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/nccl_net/host.h"

enum {
    GROUP = 8
};

static const char *path;
static void *context;
static int descriptors_before;

static int start(void **state)
{
    (void)state;
    descriptors_before = count_descriptors();
    witness_forget();
    host_load(path, 12);
    context = host_init(-1);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    SUCCEED(net->finalize(context));
    host_unload();
    assert_null(dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    assert_int_equal(count_descriptors(), descriptors_before);
    return 0;
}

static void restart_with(const char *variable, const char *value)
{
    SUCCEED(net->finalize(context));
    char *usual = strdup(getenv(variable) ? getenv(variable) : "");
    setenv(variable, value, 1);
    context = host_init(-1);
    setenv(variable, usual, 1);
    free(usual);
}

/* How many of this process's sockets have that value for an option. */
static int count_sockets(int level, int option, int wanted)
{
    int count = 0;
    for (int fd = 0; fd < 100; fd++) {
        int value;
        count += getsockopt(fd, level, option, &value, &(socklen_t){sizeof value}) == 0 &&
                 value == wanted;
    }
    return count;
}

static void describes_the_interface(void **state)
{
    (void)state;
    assert_string_equal(net->name, "tenon-tcp");
    int count;
    SUCCEED(net->devices(&count));
    assert_int_equal(count, 1);

    ncclNetProperties_v12_t properties;
    memset(&properties, 0xa5, sizeof properties);
    SUCCEED(net->getProperties(0, &properties));
    assert_string_equal(properties.name, "lo");
    assert_null(properties.pciPath);
    assert_int_equal(properties.ptrSupport, NCCL_PTR_HOST);
    assert_int_equal(properties.speed, 10000);
    assert_int_equal(properties.maxRecvs, GROUP);
    assert_int_equal(properties.maxP2pBytes, 1 << 30);
    assert_int_equal(properties.netDeviceType, NCCL_NET_DEVICE_HOST);
    assert_int_equal(properties.forceFlush, 0);
    assert_int_equal(properties.vProps.ndevs, 1);
    assert_true(properties.railId == -1 && properties.planeId == -1);
}

static void says_why_it_has_no_device(void **state)
{
    (void)state;
    restart_with("NCCL_SOCKET_IFNAME", "=no-such-one");
    int count = -1;
    SUCCEED(net->devices(&count));
    assert_int_equal(count, 0);
    assert_true(witness_heard("NET/tenon-tcp : NCCL_SOCKET_IFNAME==no-such-one selects no"));
}

/* As NCCL 2.28.3 to 2.29.3 do after an init that failed. */
static void finalize_without_a_context_harms_no_other(void **state)
{
    (void)state;
    SUCCEED(net->finalize(NULL));
    link_close(link_open(context));
}

/* NCCL would take them, register GPU memory with them, and fail. */
static void offers_no_one_sided_tables(void **state)
{
    (void)state;
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(dlsym(library, "ncclNetPlugin_v12"));
    assert_null(dlsym(library, "ncclGinPlugin_v11"));
    assert_null(dlsym(library, "ncclRmaPlugin_v14"));
    dlclose(library);
}

static void works_over_ipv6(void **state)
{
    (void)state;
    restart_with("NCCL_SOCKET_FAMILY", "AF_INET6");
    link_t link = link_open(context);
    assert_int_equal(count_sockets(SOL_SOCKET, SO_DOMAIN, AF_INET6), 2);
    buffer_t from = buffer_new(link.sender, 99, 1), to = buffer_new(link.receiver, 99, 2);
    transfer(from, to, 99);
    buffer_free(from);
    buffer_free(to);
    link_close(link);
}

static void contexts_are_independent(void **state)
{
    (void)state;
    void *first = context;
    context = host_init(0x20);
    SUCCEED(net->finalize(first));
    link_t link = link_open(context);
    assert_int_equal(count_sockets(IPPROTO_IP, IP_TOS, 0x20), 2);
    link_close(link);
}

static void a_handle_needs_64_bytes_and_is_only_read(void **state)
{
    (void)state;
    handle_t handle, zeros = {0};
    memset(&handle, 0xa5, sizeof handle);
    void *listener, *receiver = &handle;
    SUCCEED(net->listen(context, 0, &handle, &listener));
    assert_memory_equal(handle.bytes + 64, &zeros, 64);
    SUCCEED(net->accept(listener, &receiver, NULL));
    assert_null(receiver);

    handle_t copy = handle;
    link_close(link_connect(context, listener, &copy));
    assert_memory_equal(&copy, &handle, sizeof handle);
}

static void a_stray_caller_does_not_get_the_connection(void **state)
{
    (void)state;
    handle_t handle;
    void *listener, *stray = NULL;
    SUCCEED(net->listen(context, 0, &handle, &listener));
    handle_t forged = handle;
    forged.bytes[30] ^= 1;
    UNTIL (stray)
        SUCCEED(net->connect(context, 0, &forged, &stray, NULL));

    link_t link = link_connect(context, listener, &handle);
    buffer_t from = buffer_new(link.sender, 99, 1), to = buffer_new(link.receiver, 99, 2);
    transfer(from, to, 99);
    buffer_free(from);
    buffer_free(to);
    link_close(link);
    SUCCEED(net->closeSend(stray));
}

/* A listener whose queue is full answers no call, as a distant or busy peer does not. */
static void connect_does_not_wait_and_may_be_abandoned(void **state)
{
    (void)state;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int deaf = socket(AF_INET, SOCK_STREAM, 0), filler = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(deaf, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(deaf, 0), 0);
    getsockname(deaf, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    assert_int_equal(connect(filler, (struct sockaddr *)&address, sizeof address), 0);

    handle_t handle = {{'T', 'n', 'o', 'n', 3, 4, 0, 0, 127, 0, 0, 1}};
    memcpy(handle.bytes + 6, &address.sin_port, sizeof address.sin_port);
    int before = count_descriptors();
    for (int i = 0; i < 100; i++) {
        void *sender = &handle;
        SUCCEED(net->connect(context, 0, &handle, &sender, NULL));
        assert_null(sender);
    }
    assert_int_equal(count_descriptors(), before + 1);
    close(filler);
    close(deaf);
}

static void a_closed_listener_refuses(void **state)
{
    (void)state;
    handle_t handle;
    void *listener, *sender;
    restart_with("NCCL_SOCKET_RETRY_CNT", "0");
    SUCCEED(net->listen(context, 0, &handle, &listener));
    SUCCEED(net->closeListen(listener));
    UNTIL (net->connect(context, 0, &handle, &sender, NULL) != ncclSuccess)
        assert_null(sender);
    assert_true(witness_heard("Connection refused"));
}

static void holds_32_full_groups_at_once(void **state)
{
    (void)state;
    enum {
        SENDS = NCCL_NET_MAX_REQUESTS * GROUP,
        ROOM = SENDS
    };
    link_t link = link_open(context);
    buffer_t from = buffer_new(link.sender, (size_t)SENDS * ROOM, 1);
    buffer_t to = buffer_new(link.receiver, from.size, 2);

    /* Message i has i bytes, and the tags of each group come in reverse. */
    void *sends[SENDS], *receives[NCCL_NET_MAX_REQUESTS], *extra = &link;
    for (size_t i = 0; i < SENDS; i++)
        sends[i] = post_send(from, i * ROOM, i, (int)(GROUP - 1 - i % GROUP));
    SUCCEED(net->isend(link.sender, from.bytes, 1, 0, from.mhandle, NULL, &extra));
    assert_null(extra);

    for (size_t group = 0; group < NCCL_NET_MAX_REQUESTS; group++) {
        void *data[GROUP], *mhandles[GROUP];
        size_t sizes[GROUP];
        int tags[GROUP];
        for (int tag = 0; tag < GROUP; tag++) {
            data[tag] = to.bytes + (group * GROUP + GROUP - 1 - tag) * ROOM;
            sizes[tag] = ROOM;
            tags[tag] = tag;
            mhandles[tag] = to.mhandle;
        }
        SUCCEED(net->irecv(to.comm, GROUP, data, sizes, tags, mhandles, NULL, &receives[group]));
        assert_non_null(receives[group]);
    }
    for (int i = SENDS - 1; i >= 0; i--) {
        int size;
        SUCCEED(finish(sends[i], &size));
        assert_int_equal(size, i);
    }
    for (size_t group = NCCL_NET_MAX_REQUESTS; group-- > 0;) {
        int sizes[GROUP];
        SUCCEED(finish(receives[group], sizes));
        for (size_t tag = 0; tag < GROUP; tag++) {
            size_t i = group * GROUP + GROUP - 1 - tag;
            assert_int_equal(sizes[tag], i);
            assert_memory_equal(to.bytes + i * ROOM, from.bytes + i * ROOM, i);
        }
    }
    transfer(from, to, from.size);
    buffer_free(from);
    buffer_free(to);
    link_close(link);
}

static void nothing_blocks_on_a_peer_that_does_not_receive(void **state)
{
    (void)state;
    link_t link = link_open(context);
    buffer_t from = buffer_new(link.sender, 32 << 20, 1);
    void *send = post_send(from, 0, from.size, 0);
    for (int i = 0, done; i < 100; i++) {
        SUCCEED(net->test(send, &done, NULL));
        assert_false(done);
    }
    SUCCEED(net->closeRecv(link.receiver));
    assert_int_equal(finish(send, NULL), ncclRemoteError);
    assert_true(witness_heard("connection with 127.0.0.1"));
    buffer_free(from);
    SUCCEED(net->closeSend(link.sender));
}

static void markers_are_overwritten_and_flushes_are_complete(void **state)
{
    (void)state;
    link_t link = link_open(context);
    buffer_t from = buffer_new(link.sender, 8, 1), to = buffer_new(link.receiver, 8, 2);
    void *marker = (void *)NCCL_NET_OPTIONAL_RECV_COMPLETION; // NOLINT(performance-no-int-to-ptr)
    void *request = marker, *data = to.bytes;
    SUCCEED(net->irecv(to.comm, 0, NULL, NULL, NULL, NULL, NULL, &request));
    assert_null(request);
    request = marker;
    size_t vast = (size_t)1 << 40;
    SUCCEED(net->irecv(to.comm, 1, &data, &vast, &(int){0}, &to.mhandle, NULL, &request));
    SUCCEED(finish(post_send(from, 0, 8, 0), NULL));
    SUCCEED(finish(request, NULL));
    assert_true(has_pattern(to.bytes, 8, 1));

    SUCCEED(net->iflush(to.comm, 1, &data, &(int){8}, &to.mhandle, &request));
    assert_null(request);
    buffer_free(from);
    buffer_free(to);
    link_close(link);
}

static void a_send_larger_than_its_receive_is_invalid_usage(void **state)
{
    (void)state;
    link_t link = link_open(context);
    buffer_t from = buffer_new(link.sender, 101, 1), to = buffer_new(link.receiver, 100, 2);
    void *receive = post_receive(to, 100);
    SUCCEED(finish(post_send(from, 0, 101, 0), NULL));
    assert_int_equal(finish(receive, NULL), ncclInvalidUsage);
    assert_true(witness_heard("a message of 101 bytes is larger than its receive of 100"));
    assert_true(has_pattern(to.bytes, 100, 2));

    void *send;
    UNTIL (net->isend(from.comm, from.bytes, 1, 0, from.mhandle, NULL, &send) == ncclInvalidUsage)
        finish(send, NULL);
    buffer_free(from);
    buffer_free(to);
    link_close(link);
}

static void a_killed_sender_is_a_remote_error(void **state)
{
    (void)state;
    handle_t handle;
    void *listener, *comm = NULL;
    SUCCEED(net->listen(context, 0, &handle, &listener));
    pid_t child = fork();
    if (child == 0) {
        UNTIL (comm)
            net->connect(context, 0, &handle, &comm, NULL);
        post_send(buffer_new(comm, 32 << 20, 1), 0, 32 << 20, 0);
        raise(SIGKILL);
    }
    UNTIL (comm)
        SUCCEED(net->accept(listener, &comm, NULL));
    waitpid(child, NULL, 0);
    buffer_t to = buffer_new(comm, 32 << 20, 2);
    assert_int_equal(finish(post_receive(to, to.size), NULL), ncclRemoteError);
    assert_true(witness_heard("the peer has closed it, or died"));
    buffer_free(to);
    SUCCEED(net->closeRecv(comm));
    SUCCEED(net->closeListen(listener));
}

static void refused(ncclResult_t result, const char *words)
{
    assert_int_not_equal(result, ncclSuccess);
    assert_true(witness_heard(words));
    witness_forget();
}

static void bad_arguments_are_refused_with_a_cause(void **state)
{
    (void)state;
    link_t link = link_open(context);
    handle_t handle = {0};
    void *out;
    refused(net->getProperties(1, &(ncclNetProperties_v12_t){0}), "no device 1");
    refused(net->listen(context, -1, &handle, &out), "no device -1");
    refused(net->connect(context, 7, &handle, &out, NULL), "no device 7");
    refused(net->connect(context, 0, &handle, &out, NULL), "not one of Tenon's");
    refused(net->connect(context, 0, &(handle_t){{'T', 'n', 'o', 'n', 2, 4}}, &out, NULL),
            "use the same transport");
    refused(net->regMr(link.sender, &handle, 8, NCCL_PTR_CUDA, &out), "GPU memory");
    refused(net->regMr(link.sender, &handle, 8, 99, &out), "unknown type 99");
    refused(net->regMrDmaBuf(link.sender, &handle, 8, NCCL_PTR_CUDA, 0, 0, &out), "dma-buf");
    refused(net->isend(link.sender, &handle, (1U << 30) + 1, 0, NULL, NULL, &out), "maxP2pBytes");
    refused(net->irecv(link.receiver, GROUP + 1, NULL, NULL, NULL, NULL, NULL, &out), "maxRecvs");
    refused(net->iflush(link.receiver, -1, NULL, NULL, NULL, &out), "maxRecvs");
    link_close(link);
}

static void every_version_moves_data(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, 4097, 3 << 20};
    for (int version = 2; version <= 12; version++) {
        host_load(path, version);
        context = host_init(-1);
        link_t link = link_open(context);
        buffer_t from = buffer_new(link.sender, 3 << 20, (uint64_t)version);
        buffer_t to = buffer_new(link.receiver, from.size, 0);
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
            transfer(from, to, sizes[i]);
        buffer_free(from);
        buffer_free(to);
        link_close(link);
        SUCCEED(net->finalize(context));
        host_unload();
    }
}

#define SLOT_TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int argc, char **argv)
{
    path = argv[argc - 1];
    const struct CMUnitTest tests[] = {
        SLOT_TEST(describes_the_interface),
        SLOT_TEST(says_why_it_has_no_device),
        SLOT_TEST(finalize_without_a_context_harms_no_other),
        SLOT_TEST(offers_no_one_sided_tables),
        SLOT_TEST(works_over_ipv6),
        SLOT_TEST(contexts_are_independent),
        SLOT_TEST(a_handle_needs_64_bytes_and_is_only_read),
        SLOT_TEST(a_stray_caller_does_not_get_the_connection),
        SLOT_TEST(connect_does_not_wait_and_may_be_abandoned),
        SLOT_TEST(a_closed_listener_refuses),
        SLOT_TEST(holds_32_full_groups_at_once),
        SLOT_TEST(nothing_blocks_on_a_peer_that_does_not_receive),
        SLOT_TEST(markers_are_overwritten_and_flushes_are_complete),
        SLOT_TEST(a_send_larger_than_its_receive_is_invalid_usage),
        SLOT_TEST(a_killed_sender_is_a_remote_error),
        SLOT_TEST(bad_arguments_are_refused_with_a_cause),
        cmocka_unit_test(every_version_moves_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
