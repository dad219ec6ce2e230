/* From init to a connection, for every pair of plugin and host version. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tests/families/nccl_net/pair.h"

static void logger(ncclDebugLogLevel level, unsigned long flags, const char *file, int line,
                   const char *format, ...)
{
    (void)level, (void)flags, (void)file, (void)line, (void)format;
}

static ncclResult_t profiler(void **event, int type, void *parent, int64_t id, void *data)
{
    (void)event, (void)type, (void)parent, (void)id, (void)data;
    return ncclRemoteError;
}

static void init_passes_on_the_callbacks(pair_t *pair)
{
    call_t call = {.logger = logger, .profiler = profiler};
    assert_int_equal(pair->host->init(pair->table, &call), ncclSuccess);
    pair->ctx = call.ctx;
    assert_true(mock.init.logger == logger);
    if (pair->plugin_version >= 10) {
        assert_non_null(mock.init.profiler);
        ncclResult_t result = mock.init.profiler(&(void *){NULL}, 0, NULL, 0, NULL);
        assert_int_equal(result, pair->both >= 10 ? ncclRemoteError : ncclSuccess);
    }
    int count = 0;
    assert_int_equal(pair->host->devices(pair->table, &count), ncclSuccess);
    assert_int_equal(count, 3);
}

static void init_is_counted_over_create_destroy_create(pair_t *pair)
{
    if (pair->host_version < 11)
        return;
    bool shared = pair->plugin_version < 11;
    call_t first = {0}, second = {0}, failed = {0};
    mock.init_fails = true;
    assert_int_equal(pair->host->init(pair->table, &failed), ncclSystemError);
    mock.init_fails = false;

    assert_int_equal(pair->host->init(pair->table, &first), ncclSuccess);
    assert_int_equal(pair->host->init(pair->table, &second), ncclSuccess);
    assert_int_equal(mock.inits, shared ? 1 : 2);
    pair->host->finalize(pair->table, first.ctx);
    assert_int_equal(pair->host->init(pair->table, &first), ncclSuccess);
    assert_int_equal(mock.inits, shared ? 1 : 3);

    pair->host->finalize(pair->table, first.ctx);
    pair->host->finalize(pair->table, second.ctx);
    init_plugin(pair);
    assert_int_equal(mock.inits, shared ? 2 : 4);
}

static void an_old_host_gets_one_context_however_often_it_inits(pair_t *pair)
{
    if (pair->host_version >= 11 || pair->plugin_version < 11)
        return;
    mock.init_fails = true;
    assert_int_equal(pair->host->init(pair->table, &(call_t){0}), ncclSystemError);
    mock.init_fails = false;
    init_plugin(pair);
    init_plugin(pair);
    assert_int_equal(mock.inits, 1);
    assert_int_equal(mock.class_of_context[0], NCCL_NET_TRAFFIC_CLASS_UNDEF);
    assert_int_equal(mock.finalizes, 0);
}

/* `own` if the field made the whole trip, `stand_in` if only the host has it. */
#define EXPECT(field, since, own, stand_in)                                                        \
    assert_true(props.field == (pair->host_version < (since)     ? 0                               \
                                : pair->plugin_version < (since) ? (stand_in)                      \
                                                                 : (own)))

static void properties_arrive_or_get_their_defaults(pair_t *pair)
{
    ncclNetProperties_v12_t props;
    init_plugin(pair);
    assert_int_equal(pair->host->properties(pair->table, 1, &props), ncclSuccess);
    assert_string_equal(props.pciPath, "/sys/devices/mock");
    assert_int_equal(props.ptrSupport, pair->both >= 6 ? 7 : 3);
    if (pair->host_version >= 3)
        assert_string_equal(props.name, pair->plugin_version >= 3 ? "mock0" : "mock/1");
    EXPECT(guid, 3, 0x1122334455667788U, 1U);
    EXPECT(speed, 3, 400000, 10000);
    EXPECT(port, 3, 7, 0);
    EXPECT(maxComms, 3, 99, 65536);
    EXPECT(latency, 5, 2.5F, 0);
    EXPECT(maxRecvs, 5, MOST_RECEIVES, 1);
    EXPECT(netDeviceVersion, 7, 3, 0);
    EXPECT(regIsGlobal, 8, 1, 0);
    EXPECT(forceFlush, 9, 1, 0);
    EXPECT(vProps.ndevs, 9, 2, 1);
    EXPECT(vProps.devs[0], 9, 20, 1);
    EXPECT(vProps.devs[1], 9, 21, 0);
    EXPECT(maxP2pBytes, 9, 1UL << 35, 1UL << 30);
    EXPECT(maxCollBytes, 9, 1UL << 34, 1UL << 29);
    EXPECT(maxMultiRequestSize, 11, 5, 1);
    EXPECT(railId, 12, 11, -1);
    EXPECT(planeId, 12, 12, -1);
    assert_int_equal(props.netDeviceType, NCCL_NET_DEVICE_HOST);
}

static void properties_left_unset_are_zero(pair_t *pair)
{
    static const int layout_of[] = {0, 0, 2, 3, 3, 5, 5, 7, 8, 9, 9, 11, 12};
    if (pair->plugin_version == 2 ||
        layout_of[pair->plugin_version] == layout_of[pair->host_version])
        return;
    ncclNetProperties_v12_t props;
    mock.writes_no_properties = true;
    init_plugin(pair);
    assert_int_equal(pair->host->properties(pair->table, 0, &props), ncclSuccess);
    assert_true(!props.name && !props.pciPath && !props.guid && !props.ptrSupport && !props.speed);
    assert_true(!props.maxComms && !props.regIsGlobal && !props.forceFlush && !props.netDeviceType);
}

static void a_v2_device_whose_path_fails_has_none(pair_t *pair)
{
    if (pair->plugin_version != 2 || pair->host_version == 2)
        return;
    ncclNetProperties_v12_t props;
    mock.has_no_path = true;
    init_plugin(pair);
    assert_int_equal(pair->host->properties(pair->table, 0, &props), ncclSuccess);
    assert_null(props.pciPath);
    assert_int_equal(props.ptrSupport, NCCL_PTR_HOST | NCCL_PTR_CUDA);
}

static void a_device_that_needs_the_gpu_is_refused_below_v7(pair_t *pair)
{
    ncclNetProperties_v12_t props;
    mock.device_type = NCCL_NET_DEVICE_UNPACK;
    init_plugin(pair);
    ncclResult_t result = pair->host->properties(pair->table, 0, &props);
    assert_int_equal(result != ncclSuccess, pair->plugin_version >= 7 && pair->host_version < 7);
}

static void fused_devices_are_bounded(pair_t *pair)
{
    if (pair->both < 9)
        return;
    ncclNetProperties_v12_t props;
    bool crosses = (pair->plugin_version == 12) != (pair->host_version == 12);
    init_plugin(pair);
    for (mock.fused_devices = -1; mock.fused_devices <= 9; mock.fused_devices++) {
        bool fits = mock.fused_devices >= 0 && mock.fused_devices <= 4;
        ncclResult_t result = pair->host->properties(pair->table, 0, &props);
        if (crosses || fits)
            assert_int_equal(result, fits ? ncclSuccess : ncclInternalError);
    }

    int dev = 0;
    assert_int_equal(pair->host->fuse(pair->table, 4, &dev), ncclSuccess);
    assert_true(dev == 42 && mock.fuse.n == 4 && mock.fuse.tags[3] == 33 && mock.fuse.tags[4] == 0);
    if (pair->host_version == 12)
        assert_int_equal(pair->host->fuse(pair->table, 5, &dev), crosses ? ncclInternalError : 0);
}

static void an_empty_slot_stays_empty(pair_t *pair)
{
    const char *optional[] = {"regMrDmaBuf", "getDeviceMr", "irecvConsumed", "makeVDevice",
                              "setNetAttr",  "isend",       "irecv",         "listen",
                              "connect",     "accept",      "regMr",         "test"};
    for (size_t i = 0; i < sizeof optional / sizeof *optional; i++) {
        void **theirs = slot_in(&pair->plugin, pair->plugin_version, optional[i]);
        void **ours = slot_in(pair->table, pair->host_version, optional[i]);
        if (theirs)
            *theirs = NULL;
        tenon_refresh(pair->ladder);
        assert_true(!ours || !*ours);
    }
}

static void an_unchanged_slot_is_the_plugins_own(pair_t *pair)
{
    const char *unchanged[] = {"devices", "deregMr", "test", "closeSend", "closeRecv", "name"};
    for (size_t i = 0; i < sizeof unchanged / sizeof *unchanged; i++)
        assert_ptr_equal(*slot_in(pair->table, pair->host_version, unchanged[i]),
                         *slot_in(&pair->plugin, pair->plugin_version, unchanged[i]));
    if (pair->both >= 10)
        assert_ptr_equal(*slot_in(pair->table, pair->host_version, "isend"),
                         *slot_in(&pair->plugin, pair->plugin_version, "isend"));
}

static void the_table_is_read_again_after_init(pair_t *pair)
{
    void **theirs = slot_in(&pair->plugin, pair->plugin_version, "isend"), *isend = *theirs;
    *theirs = NULL;
    tenon_refresh(pair->ladder);
    *theirs = isend;
    pair->plugin.largest.name = "renamed";
    init_plugin(pair);
    assert_string_equal(*slot_in(pair->table, pair->host_version, "name"), "renamed");
    assert_int_equal(pair->host->isend(pair->table, &(call_t){.sizes = {9}}), ncclSuccess);
    assert_int_equal(mock.isend.sizes[0], 9);
}

/* The handle is on the heap, at its exact size, and the bytes after it are checked too. */
static unsigned char *start_listening(pair_t *pair, ncclResult_t expected)
{
    unsigned char *handle = malloc((size_t)pair->handle_size + 64);
    memset(handle, 0, (size_t)pair->handle_size);
    memset(handle + pair->handle_size, 0xcc, 64);
    init_plugin(pair);
    call_t call = {.ctx = pair->ctx, .dev = 2};
    assert_int_equal(pair->host->listen(pair->table, &call, handle), expected);
    for (int i = 0; i < 64; i++)
        assert_int_equal(handle[pair->handle_size + i], 0xcc);
    assert_int_equal(mock.listen.dev, 2);
    assert_true(expected != ncclSuccess || call.comm == &listen_comm);
    assert_true(pair->plugin_version < 11 || mock.listen.ctx == &mock.class_of_context[0]);
    return handle;
}

/* As NCCL does: a host before v5 calls each once, connect first; a later one polls, accept first.
 */
static void connect_both_ends(pair_t *pair, ncclNetDeviceHandle_v7_t **device_handle)
{
    unsigned char *handle = start_listening(pair, ncclSuccess);
    call_t sender = {
        .ctx = pair->ctx, .dev = 1, .traffic_class = 5, .device_handle = device_handle};
    call_t receiver = {.device_handle = device_handle};
    if (pair->host_version < 5) {
        assert_int_equal(pair->host->connect(pair->table, &sender, handle), ncclSuccess);
        assert_int_equal(pair->host->accept(pair->table, &receiver, &listen_comm), ncclSuccess);
    }
    for (; pair->host_version >= 5 && !(sender.comm && receiver.comm); sched_yield()) {
        if (!receiver.comm)
            assert_int_equal(pair->host->accept(pair->table, &receiver, &listen_comm), ncclSuccess);
        if (!sender.comm)
            assert_int_equal(pair->host->connect(pair->table, &sender, handle), ncclSuccess);
    }
    assert_true(sender.comm == &send_comm && receiver.comm == &recv_comm);
    assert_int_equal(handle[pair->handle_size + 36], 0xcc);
    assert_int_equal(pair->host->closeListen(pair->table, &listen_comm), ncclSuccess);
    assert_true(mock.listeners_closed == 1 && mock.receives_closed == 0 && mock.sends_closed == 0);
    free(handle);
}

static void connecting_passes_on_its_arguments(pair_t *pair)
{
    ncclNetDeviceHandle_v7_t prepared, *device_handle = &prepared;
    connect_both_ends(pair, &device_handle);
    assert_true(mock.connect.dev == 1 && mock.connect.type == 0x5a);
    assert_ptr_equal(mock.accept.comm, &listen_comm);
    assert_int_equal(mock.connect.traffic_class, pair->plugin_version < 10 ? ABSENT
                                                 : pair->host_version < 10 ? -1
                                                                           : 5);
    assert_ptr_equal(device_handle, &prepared);
    if (pair->both >= 7)
        assert_true(mock.connect.device_handle == &device_handle &&
                    mock.accept.device_handle == &device_handle);
    else if (pair->plugin_version >= 7)
        assert_true(mock.device_handle_was_null && mock.accept.device_handle);
}

static void a_null_device_handle_is_never_followed(pair_t *pair)
{
    connect_both_ends(pair, NULL);
    assert_true(pair->both < 7 || (!mock.connect.device_handle && !mock.accept.device_handle));
}

static void connect_may_take_several_calls(pair_t *pair)
{
    mock.connect_attempts = 5;
    connect_both_ends(pair, NULL);
}

static void connect_and_accept_may_wait_for_each_other(pair_t *pair)
{
    mock.connect_needs_accept = mock.accept_needs_connect = true;
    connect_both_ends(pair, NULL);
}

static void a_long_handle_is_refused_below_v5(pair_t *pair)
{
    if (pair->plugin_version < 5)
        return;
    mock.handle_bytes = 65;
    free(start_listening(pair, pair->host_version < 5 ? ncclInternalError : ncclSuccess));
    assert_int_equal(mock.listeners_closed, pair->host_version < 5);
    assert_true(pair->host_version >= 5 || strstr(tenon_last_refusal(), "64 bytes"));
}

static void a_listener_can_be_closed_with_no_sender(pair_t *pair)
{
    mock.accept_needs_connect = true;
    free(start_listening(pair, ncclSuccess));
    call_t receiver = {0};
    if (pair->host_version >= 5)
        assert_int_equal(pair->host->accept(pair->table, &receiver, &listen_comm), ncclSuccess);
    assert_null(receiver.comm);
    assert_int_equal(pair->host->closeListen(pair->table, &listen_comm), ncclSuccess);
    assert_int_equal(mock.listeners_closed, 1);
    assert_true(mock.sends_closed == mock.connect_called &&
                mock.receives_closed == mock.accept_called);
}

static void a_connection_that_the_host_never_took_is_closed(pair_t *pair)
{
    if (pair->host_version >= 5 || pair->plugin_version < 5)
        return;
    mock.connect_needs_accept = true;
    unsigned char *handle = start_listening(pair, ncclSuccess);
    assert_int_equal(pair->host->connect(pair->table, &(call_t){0}, handle), ncclSuccess);
    assert_int_equal(pair->host->closeListen(pair->table, &listen_comm), ncclSuccess);
    assert_int_equal(mock.receives_closed, 1);
    free(handle);
}

static void each_traffic_class_gets_one_context(pair_t *pair)
{
    if (pair->host_version != 10 || pair->plugin_version < 11)
        return;
    unsigned char *handle = start_listening(pair, ncclSuccess);
    const int classes[] = {3, -1, 4, 3};
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++) {
        call_t call = {.traffic_class = classes[i]};
        assert_int_equal(pair->host->connect(pair->table, &call, handle), ncclSuccess);
        assert_int_equal(mock.connect.traffic_class, classes[i]);
    }
    assert_int_equal(mock.inits, 3);
    free(handle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(init_passes_on_the_callbacks),
        PAIR_TEST(init_is_counted_over_create_destroy_create),
        PAIR_TEST(an_old_host_gets_one_context_however_often_it_inits),
        PAIR_TEST(properties_arrive_or_get_their_defaults),
        PAIR_TEST(properties_left_unset_are_zero),
        PAIR_TEST(a_v2_device_whose_path_fails_has_none),
        PAIR_TEST(a_device_that_needs_the_gpu_is_refused_below_v7),
        PAIR_TEST(fused_devices_are_bounded),
        PAIR_TEST(an_empty_slot_stays_empty),
        PAIR_TEST(an_unchanged_slot_is_the_plugins_own),
        PAIR_TEST(the_table_is_read_again_after_init),
        PAIR_TEST(connecting_passes_on_its_arguments),
        PAIR_TEST(a_null_device_handle_is_never_followed),
        PAIR_TEST(connect_may_take_several_calls),
        PAIR_TEST(connect_and_accept_may_wait_for_each_other),
        PAIR_TEST(a_long_handle_is_refused_below_v5),
        PAIR_TEST(a_listener_can_be_closed_with_no_sender),
        PAIR_TEST(a_connection_that_the_host_never_took_is_closed),
        PAIR_TEST(each_traffic_class_gets_one_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
