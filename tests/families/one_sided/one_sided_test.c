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
    {TENON_FAMILY(nccl_rma), 13, &gin_plugin_v13, &gin_host_v13},
    {TENON_FAMILY(nccl_rma), 14, &rma_plugin_v14, &rma_host_v14},
};

typedef struct {
    bool rma;
    int plugin_version, host_version;
    const host_t *host;
    const void *table;
} pair_t;

static void run_on_every_pair(void **state)
{
    for (const side_t *plugin = sides; plugin < sides + 6; plugin++) {
        for (const side_t *host = sides; host < sides + 6; host++) {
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
        assert_ptr_equal(call.gin_handle, pair->plugin_version == 14 ? &region : &gin_handle);

    for (int with_signal = 0; with_signal < 2; with_signal++) {
        CALL(put, &call, with_signal);
        assert_ptr_equal(mock.put.comm, wants_context ? NULL : &coll_comm);
        assert_ptr_equal(mock.put.context, wants_context ? contexts : NULL);
        assert_memory_equal(mock.put.numbers, ((uint64_t[]){1, 2, 3, 4, 5, 6, 7}),
                            with_signal ? 56 : 32);
        assert_ptr_equal(mock.put.region, &region);
    }
    assert_int_equal(mock.put.strong, pair->plugin_version == 14 && pair->host_version < 14);
    CALL(test, &call);
    assert_true(mock.test.comm == &coll_comm && mock.test.request == &put_request);
    CALL(progress, &call);
    assert_true(wants_context ? mock.progress.context == contexts
                              : mock.progress.comm == &coll_comm);
    stop_proxy(pair, &call);
}

static void a_put_never_loses_its_connection_number(const pair_t *pair)
{
    if (!moves_data(pair) || pair->host_version == 11)
        return;
    bool crosses_up = pair->plugin_version < 13 && pair->plugin_version < pair->host_version;
    call_t call = {.queues = crosses_up ? 1 : 3, .queue = 2};
    assert_int_equal(start_proxy(pair, &call), ncclSuccess);
    for (int with_signal = 0; with_signal < 2; with_signal++) {
        ncclResult_t result = pair->host->put(pair->table, &call, with_signal);
        assert_int_equal(result, crosses_up ? ncclInvalidUsage : ncclSuccess);
        assert_int_equal(mock.put.queue, crosses_up ? 0 : 2);
    }
    assert_int_equal(mock.puts, crosses_up ? 0 : 2);
    assert_true(!crosses_up || strstr(tenon_last_refusal(), "cannot express"));
    assert_true(pair->plugin_version < 13 || mock.create.queues == 3);
    stop_proxy(pair, &call);
}

static void v11_is_refused_more_than_it_has(const pair_t *pair)
{
    if (pair->plugin_version != 11 || pair->host_version == 11)
        return;
    assert_int_equal(start_proxy(pair, &(call_t){.queues = 2}), ncclInvalidUsage);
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
    if (pair->plugin_version == 14) {
        assert_int_equal(mock.create.backend_version,
                         pair->host_version < 13 ? 0 : pair->host_version - 12);
        assert_int_equal(mock.create.rank_stride, pair->host_version == 14 ? 3 : 1);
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
    if (pair->plugin_version == 14 && pair->host_version < 14)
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
    bool rma_down = pair->rma && pair->host_version < pair->plugin_version;
    assert_int_equal(props.netDeviceType,
                     rma_down ? NCCL_NET_DEVICE_GIN_PROXY : NCCL_NET_DEVICE_HOST);
}

static void init_refuses_a_plugin_that_cannot_serve_the_host(const pair_t *pair)
{
    bool gin_down = !pair->rma && pair->plugin_version == 14 && pair->host_version < 14;
    bool rma_up = pair->rma && pair->plugin_version < pair->host_version;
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
    call_t call = {.queues = 1, .request = &call};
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
        PAIR_TEST(a_put_never_loses_its_connection_number),
        PAIR_TEST(v11_is_refused_more_than_it_has),
        PAIR_TEST(a_gpu_driven_context_crosses),
        PAIR_TEST(properties_come_from_the_net_family),
        PAIR_TEST(init_refuses_a_plugin_that_cannot_serve_the_host),
        PAIR_TEST(a_failed_context_leaves_nothing_open),
        cmocka_unit_test(a_proxy_plugin_needs_no_contexts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
