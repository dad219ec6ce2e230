/* Every pair of GIN versions and of RMA versions, with real calls. */
#include <limits.h>
#include <string.h>

#include "tests/families/one_sided/mock.h"
#include "tests/support/cmocka.h"

mock_t mock;
char coll_comm, contexts[4], region, gin_handle, put_request;
ncclNetDeviceHandle_v11_t device_handle;

typedef struct {
    const tenon_family_t *family;
    int version;
    const void *plugin;
    const host_t *host;
} side_t;

static const side_t sides[] = {
    {TENON_FAMILY(nccl_gin), 11, &gin_plugin_v11, &gin_host_v11},
    {TENON_FAMILY(nccl_gin), 12, &gin_plugin_v12, &gin_host_v12},
    {TENON_FAMILY(nccl_gin), 13, &gin_plugin_v13, &gin_host_v13},
    {TENON_FAMILY(nccl_gin), 14, &gin_plugin_v14, &gin_host_v14},
    {TENON_FAMILY(nccl_gin), 15, &gin_plugin_v15, &gin_host_v15},
    {TENON_FAMILY(nccl_rma), 13, &gin_plugin_v13, &gin_host_v13},
    {TENON_FAMILY(nccl_rma), 14, &rma_plugin_v14, &rma_host_v14},
    {TENON_FAMILY(nccl_rma), 15, &rma_plugin_v15, &rma_host_v15},
    {TENON_FAMILY(nccl_rma), 16, &rma_plugin_v16, &rma_host_v16},
    {TENON_FAMILY(nccl_rma), 17, &rma_plugin_v17, &rma_host_v17},
};

typedef struct {
    bool rma;
    int plugin_version, host_version;
    const host_t *host;
    const void *table;
} pair_t;

static void run_on_every_pair(void **state)
{
    const side_t *end = sides + sizeof sides / sizeof *sides;
    for (const side_t *plugin = sides; plugin < end; plugin++) {
        for (const side_t *host = sides; host < end; host++) {
            if (host->family != plugin->family)
                continue;
            mock = (mock_t){.device_type = NCCL_NET_DEVICE_GIN_PROXY};
            tenon_ladder_t *ladder =
                tenon_open(plugin->family, plugin->version, plugin->plugin, NULL);
            assert_non_null(ladder);
            const pair_t pair = {plugin->family == TENON_FAMILY(nccl_rma), plugin->version,
                                 host->version, host->host,
                                 tenon_table(ladder, host->version, NULL)};
            ((void (*)(const pair_t *)) * state)(&pair);
            tenon_close(ladder);
        }
    }
}

#define CALL(slot, ...) assert_int_equal(pair->host->slot(pair->table, __VA_ARGS__), ncclSuccess)

static bool moves_data(const pair_t *pair)
{
    return pair->rma || (pair->plugin_version < 14 && pair->host_version < 14);
}

/* As NCCL does in proxy mode: a context only from v13, and then with no device handle. */
static ncclResult_t start_proxy(const pair_t *pair, call_t *call)
{
    ncclResult_t result = pair->host->connect(pair->table, call);
    if (result != ncclSuccess || pair->host_version < 13)
        return result;
    result = pair->host->create(pair->table, call);
    if (result != ncclSuccess)
        CALL(close, call);
    return result;
}

static void stop_proxy(const pair_t *pair, call_t *call)
{
    if (pair->host_version >= 13)
        CALL(destroy, call);
    CALL(close, call);
    assert_ptr_equal(mock.close.comm, &coll_comm);
    assert_int_equal(mock.destroys, mock.creates);
}

static void a_put_reaches_the_object_that_the_plugin_expects(const pair_t *pair)
{
    if (!moves_data(pair))
        return;
    bool wants_context = pair->plugin_version >= 13;
    call_t call = {.queues = 1};
    assert_int_equal(start_proxy(pair, &call), ncclSuccess);
    assert_true(mock.connect.numbers[0] == 4 && mock.connect.numbers[1] == 2);
    assert_true(pair->plugin_version != 12 || (mock.connect.queues == 1 && !mock.connect.depth));
    CALL(reg, &call);
    assert_true(mock.reg.comm == &coll_comm && mock.reg.numbers[0] == 4096 &&
                call.region == &region);
    if (pair->host_version < 14)
        assert_ptr_equal(call.gin_handle, pair->plugin_version >= 14 ? &region : &gin_handle);

    for (int with_signal = 0; with_signal < 2; with_signal++) {
        CALL(put, &call, with_signal);
        assert_ptr_equal(mock.put.comm, wants_context ? NULL : &coll_comm);
        assert_ptr_equal(mock.put.context, wants_context ? contexts : NULL);
        assert_memory_equal(mock.put.numbers, ((uint64_t[]){1, 2, 3, 4, 5, 6, 7}),
                            with_signal ? 56 : 32);
        assert_ptr_equal(mock.put.region, &region);
    }
    assert_int_equal(mock.put.strong, pair->plugin_version >= 14 && pair->host_version < 14);
    CALL(test, &call);
    assert_true(mock.test.comm == &coll_comm && mock.test.request == &put_request);
    CALL(progress, &call);
    assert_true(wants_context ? mock.progress.context == contexts
                              : mock.progress.comm == &coll_comm);
    stop_proxy(pair, &call);
}

/* NCCL asks for four contexts by default, unless it sees that the plugin is an old one. */
static void a_put_keeps_its_connection_or_takes_the_only_one(const pair_t *pair)
{
    if (!moves_data(pair) || pair->host_version == 11)
        return;
    bool crosses_up = pair->plugin_version < 13 && pair->plugin_version < pair->host_version;
    call_t call = {.queues = 3, .queue = 2};
    assert_int_equal(start_proxy(pair, &call), ncclSuccess);
    for (int with_signal = 0; with_signal < 2; with_signal++) {
        CALL(put, &call, with_signal);
        assert_int_equal(mock.put.queue, crosses_up ? 0 : 2);
    }
    assert_int_equal(mock.puts, 2);
    if (pair->plugin_version == 12)
        assert_int_equal(mock.connect.queues, crosses_up ? 1 : 3);
    assert_true(pair->plugin_version < 13 || mock.create.queues == 3);
    stop_proxy(pair, &call);
}

/* A GPU indexes the plugin's own array of contexts, so those cannot be shared. */
static void v11_is_refused_more_than_it_has(const pair_t *pair)
{
    if (pair->plugin_version != 11 || pair->host_version == 11)
        return;
    mock.device_type = NCCL_NET_DEVICE_GIN_GDAKI;
    call_t call = {.queues = 1, .device_handle = &(ncclNetDeviceHandle_v11_t *){NULL}};
    CALL(connect, &call);
    call.queues = 2;
    assert_int_equal(pair->host->create(pair->table, &call), ncclInvalidUsage);
    assert_non_null(strstr(tenon_last_refusal(), "nContexts"));
    CALL(close, &call);
    if (pair->host_version == 12)
        assert_int_equal(start_proxy(pair, &(call_t){.queues = 1, .depth = 64}), ncclInvalidUsage);
}

static void a_gpu_driven_context_crosses(const pair_t *pair)
{
    if (pair->rma)
        return;
    mock.device_type = NCCL_NET_DEVICE_GIN_GDAKI;
    ncclNetDeviceHandle_v11_t *handle = NULL;
    call_t call = {
        .queues = 1, .signals = 8, .counters = 9, .traffic_class = 5, .device_handle = &handle};
    assert_int_equal(pair->host->init(pair->table), ncclSuccess);
    CALL(connect, &call);
    CALL(create, &call);
    assert_true(mock.creates == 1 && handle == &device_handle && mock.create.comm == &coll_comm);
    assert_true(mock.create.signals == 8 && mock.create.counters == 9);
    if (pair->plugin_version >= 13)
        assert_int_equal(mock.create.traffic_class, pair->host_version >= 13 ? 5 : INT_MIN);
    if (pair->plugin_version >= 14) {
        int host = pair->host_version;
        assert_int_equal(mock.create.backend_version, host < 13 ? 0 : host == 13 ? 1 : 2);
    }
    CALL(progress, &call);
    assert_int_equal(mock.progresses, 1);
    assert_true(pair->plugin_version >= 13 ? mock.progress.context == contexts
                                           : mock.progress.comm == &coll_comm);
    CALL(query, &call);
    CALL(destroy, &call);
    assert_true(mock.query.context == contexts && mock.destroy.context == contexts);
    CALL(close, &call);
    assert_int_equal(mock.destroys, 1);
    if (pair->plugin_version >= 14 && pair->host_version < 14)
        assert_false(pair->host->has_transfers(pair->table));
}

static void properties_come_from_the_net_family(const pair_t *pair)
{
    ncclNetProperties_v12_t props;
    mock.device_type = NCCL_NET_DEVICE_HOST;
    CALL(properties, &props);
    assert_int_equal(props.speed, 100);
    assert_int_equal(props.railId, pair->host_version < 13     ? 0
                                   : pair->plugin_version < 13 ? -1
                                                               : 6);
    bool rma_down = pair->rma && pair->host_version == 13 && pair->plugin_version > 13;
    assert_int_equal(props.netDeviceType,
                     rma_down ? NCCL_NET_DEVICE_GIN_PROXY : NCCL_NET_DEVICE_HOST);
}

static void init_refuses_a_plugin_that_cannot_serve_the_host(const pair_t *pair)
{
    bool gin_down = !pair->rma && pair->plugin_version >= 14 && pair->host_version < 14;
    bool rma_up = pair->rma && pair->plugin_version == 13 && pair->host_version > 13;
    assert_int_equal(pair->host->init(pair->table), gin_down ? ncclInvalidUsage : ncclSuccess);
    mock.device_type = NCCL_NET_DEVICE_GIN_GDAKI;
    assert_int_equal(pair->host->init(pair->table), rma_up ? ncclInternalError : ncclSuccess);
    mock.lacks_strong_signals = true;
    assert_int_equal(pair->host->init(pair->table) != ncclSuccess, gin_down || rma_up);
    assert_int_equal(mock.finalizes, gin_down || rma_up ? 2 : 0);
}

static void a_failed_context_leaves_nothing_open(const pair_t *pair)
{
    if (!moves_data(pair) || (pair->plugin_version < 13 && pair->host_version < 13))
        return;
    mock.create_fails = true;
    assert_int_equal(start_proxy(pair, &(call_t){.queues = 1}), ncclSystemError);
    assert_true(mock.close.comm == &coll_comm && mock.destroys == 0);
}

/* In proxy mode, NCCL 2.30.3 and 2.30.4 give queryLastError this in place of a context. */
static void nccls_own_struct_stands_for_the_contexts_of_its_comm(const pair_t *pair)
{
    if (pair->host_version != 13 || pair->plugin_version >= 13)
        return;
    const ncclGin_v13_t *gin = pair->table;
    struct {
        void *comm;
        int ranks;
    } own = {&coll_comm, 4}, of_another_comm = {&region, 4};
    call_t first = {.queues = 1};
    assert_int_equal(start_proxy(pair, &first), ncclSuccess);
    call_t second = first;
    CALL(create, &second);

    bool failed = true;
    assert_true(!gin->queryLastError(&own, &failed) && !failed);
    for (int i = 0; i < 2; i++) {
        mock.failed_context = &contexts[i];
        assert_true(!gin->queryLastError(&own, &failed) && failed);
        assert_true(!gin->queryLastError(&of_another_comm, &failed) && !failed);
    }
    CALL(destroy, &second);
    assert_true(!gin->queryLastError(&own, &failed) && !failed);
    stop_proxy(pair, &first);
}

static int first_with_peers(const pair_t *pair)
{
    return pair->rma ? 17 : 15;
}

/* The host is rank 2 of 4. */
static void a_context_reaches_at_least_the_ranks_that_were_asked_for(const pair_t *pair)
{
    bool host_lists = pair->host_version >= first_with_peers(pair);
    bool host_strides = !host_lists && pair->host_version >= 14;
    mock.device_type = NCCL_NET_DEVICE_GIN_GDAKI;
    call_t call = {.queues = 1,
                   .rank_stride = 2,
                   .peers = {1, 2, 3},
                   .peer_count = 3,
                   .device_handle = &(ncclNetDeviceHandle_v11_t *){NULL}};
    CALL(connect, &call);
    CALL(create, &call);
    if (pair->plugin_version >= first_with_peers(pair)) {
        const int lists[][4] = {{0, 1, 2, 3}, {0, 2}, {1, 2, 3}}, counts[] = {4, 2, 3};
        int kind = host_lists ? 2 : host_strides;
        assert_int_equal(mock.create.peer_count, counts[kind]);
        assert_memory_equal(mock.create.peers, lists[kind], sizeof *lists);
    } else if (pair->plugin_version >= 14) {
        assert_int_equal(mock.create.rank_stride, host_strides ? 2 : 1);
    }
    CALL(destroy, &call);
    CALL(close, &call);
}

static void the_abort_flag_is_the_hosts_or_a_lasting_zero(const pair_t *pair)
{
    if (pair->plugin_version < first_with_peers(pair))
        return;
    call_t call = {.queues = 1, .abort_flag = &(uint32_t){7}};
    CALL(connect, &call);
    assert_int_equal(*mock.connect.abort_flag,
                     pair->host_version >= first_with_peers(pair) ? 7 : 0);
    CALL(close, &call);
}

static void aggregation_is_dropped_but_never_added(const pair_t *pair)
{
    if (!pair->rma)
        return;
    call_t call = {.queues = 1, .flags = ncclRmaOptFlagsAggregateRequests};
    assert_int_equal(start_proxy(pair, &call), ncclSuccess);
    for (int with_signal = 0; with_signal < 2; with_signal++) {
        CALL(put, &call, with_signal);
        assert_int_equal(mock.put.flags, pair->plugin_version >= 15 && pair->host_version >= 15);
    }
    stop_proxy(pair, &call);
}

static void an_older_plugin_promises_nothing_new(const pair_t *pair)
{
    if (pair->rma && pair->host_version == 17) {
        ncclRmaProperties_v16_t props = {pair->plugin_version < 16};
        assert_false(((const ncclRma_v17_t *)pair->table)->getRmaProperties(&coll_comm, &props));
        assert_int_equal(props.flushesAllPutsOnAnySignal, pair->plugin_version >= 16);
    } else if (!pair->rma && pair->host_version == 15) {
        ncclGinProperties_v15_t props = {.barrierOptions = 9};
        assert_false(((const ncclGin_v15_t *)pair->table)->getGinProperties(&props));
        assert_true(props.supportsStrongSignals && props.supportsVASignals);
        assert_int_equal(props.barrierOptions, pair->plugin_version == 15);
    }
}

/* NCCL's own shims for RMA v13 and v14 wrap it, so the host's check for NULL passes. */
static void a_missing_iget_stays_missing(const pair_t *pair)
{
    if (pair->rma && pair->host_version == 17)
        assert_null(((const ncclRma_v17_t *)pair->table)->iget);
}

static struct {
    ncclGin_v14_t gin;
    ncclRma_v13_t v13;
    ncclRma_v14_t v14;
    ncclRma_v15_t v15;
    ncclRma_v16_t v16;
} late;

static ncclResult_t fill_in_late(void **ctx, uint64_t id, ncclDebugLogger_t logger)
{
    late.gin = gin_plugin_v14;
    memcpy(&late.v13, &gin_plugin_v13, sizeof late.v13);
    late.v14 = rma_plugin_v14;
    late.v15 = rma_plugin_v15;
    late.v16 = rma_plugin_v16;
    return rma_plugin_v14.init(ctx, id, logger);
}

/* NCCL's own shims for these versions copy the slots before init. */
static void slots_that_init_fills_in_are_seen(void **state)
{
    (void)state;
    const side_t plugins[] = {
        {TENON_FAMILY(nccl_gin), 14, &late.gin, &gin_host_v15},
        {TENON_FAMILY(nccl_rma), 13, &late.v13, &rma_host_v17},
        {TENON_FAMILY(nccl_rma), 14, &late.v14, &rma_host_v17},
        {TENON_FAMILY(nccl_rma), 15, &late.v15, &rma_host_v17},
        {TENON_FAMILY(nccl_rma), 16, &late.v16, &rma_host_v17},
    };
    for (const side_t *it = plugins; it < plugins + sizeof plugins / sizeof *plugins; it++) {
        mock = (mock_t){.device_type = NCCL_NET_DEVICE_GIN_PROXY};
        memset(&late, 0, sizeof late);
        late.gin.init = late.v13.init = late.v14.init = late.v15.init = late.v16.init =
            fill_in_late;
        tenon_ladder_t *ladder = tenon_open(it->family, it->version, it->plugin, NULL);
        const void *table = tenon_table(ladder, it->family->newest, NULL);
        assert_int_equal(it->host->init(table), ncclSuccess);
        assert_int_equal(it->host->close(table, &(call_t){.comm = &coll_comm}), ncclSuccess);
        assert_ptr_equal(mock.close.comm, &coll_comm);
        tenon_close(ladder);
    }
}

static void a_proxy_plugin_needs_no_contexts(void **state)
{
    (void)state;
    mock = (mock_t){0};
    ncclGin_v11_t plugin = gin_plugin_v11;
    plugin.createContext = NULL;
    plugin.destroyContext = NULL;
    tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(nccl_gin), 11, &plugin, NULL);
    const ncclGin_v13_t *gin = TENON_TABLE(nccl_gin, 13, ladder, NULL);
    const pair_t *pair = &(pair_t){false, 11, 13, &gin_host_v13, gin};

    assert_int_equal(start_proxy(pair, &(call_t){.queues = 2}), ncclInvalidUsage);
    mock.device_type = NCCL_NET_DEVICE_GIN_PROXY;
    call_t call = {.queues = 2, .request = &call};
    assert_int_equal(start_proxy(pair, &call), ncclSuccess);
    assert_int_equal(gin->iflush(call.context, 0, NULL, 0, &call.request), ncclSuccess);
    assert_true(!call.request && !gin->iget);
    CALL(put, &call, false);
    CALL(query, &call);
    assert_true(mock.put.comm == &coll_comm && mock.query.context == &coll_comm);
    stop_proxy(pair, &call);

    ncclGinProperties_v14_t props = {0};
    assert_int_equal(TENON_TABLE(nccl_gin, 14, ladder, NULL)->getGinProperties(&props),
                     ncclSuccess);
    assert_true(props.supportsStrongSignals && props.supportsVASignals);
    tenon_close(ladder);
}

#define PAIR_TEST(test)                                                                            \
    {                                                                                              \
#test, run_on_every_pair, NULL, NULL, (void *)(test)                                       \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(a_put_reaches_the_object_that_the_plugin_expects),
        PAIR_TEST(a_put_keeps_its_connection_or_takes_the_only_one),
        PAIR_TEST(v11_is_refused_more_than_it_has),
        PAIR_TEST(a_gpu_driven_context_crosses),
        PAIR_TEST(properties_come_from_the_net_family),
        PAIR_TEST(init_refuses_a_plugin_that_cannot_serve_the_host),
        PAIR_TEST(a_failed_context_leaves_nothing_open),
        PAIR_TEST(nccls_own_struct_stands_for_the_contexts_of_its_comm),
        PAIR_TEST(a_context_reaches_at_least_the_ranks_that_were_asked_for),
        PAIR_TEST(the_abort_flag_is_the_hosts_or_a_lasting_zero),
        PAIR_TEST(aggregation_is_dropped_but_never_added),
        PAIR_TEST(an_older_plugin_promises_nothing_new),
        PAIR_TEST(a_missing_iget_stays_missing),
        cmocka_unit_test(slots_that_init_fills_in_are_seen),
        cmocka_unit_test(a_proxy_plugin_needs_no_contexts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
