/* Every version of the profiler under every version of the host. The argument is the stub's path.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tests/families/nccl_profiler/mock.h"
#include "tests/support/cmocka.h"

record_t record;

static const mock_t *const mocks[] = {NULL,     &mock_v1, &mock_v2, &mock_v3, &mock_v4,
                                      &mock_v5, &mock_v6, &mock_v7, &mock_v8};
static const communicator_t first = {"first", 0xabc, 3}, second = {"second", 0xdef, 5};
static const event_t all_reduce = {
    .type = ncclProfileColl,
    .rank = 3,
    .name = "first",
    .hash = 0xabc,
    .func = "AllReduce",
    .datatype = "ncclBfloat16",
    .algo = "NVLS_TREE",
    .proto = "LL128",
    .sequence = 41,
    .tag = 9,
    .count = (size_t)1 << 33,
    .peer = 2,
    .channels = 16,
};

/* The linker sends the steps' calls of these functions here. */
static int allocations_and_locks;
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define COUNTED(type, name, parameters, ...)                                                       \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        allocations_and_locks++;                                                                   \
        return __real_##name(__VA_ARGS__);                                                         \
    }
COUNTED(void *, malloc, (size_t size), size)
COUNTED(void *, calloc, (size_t count, size_t size), count, size)
COUNTED(void *, aligned_alloc, (size_t alignment, size_t size), alignment, size)
COUNTED(int, pthread_mutex_lock, (pthread_mutex_t * mutex), mutex)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)

/* One host on one plugin. */
static struct {
    int host, plugin;
    tenon_ladder_t *ladder;
    const mock_t *calls;
    const void *table;
    void *context;
    int mask;
} pair;

static void open_pair(int host, int plugin)
{
    record = (record_t){.wanted = ~0};
    pair.host = host, pair.plugin = plugin, pair.calls = mocks[host], pair.mask = 0;
    pair.ladder = tenon_open(TENON_FAMILY(nccl_profiler), plugin, mocks[plugin]->plugin, NULL);
    pair.table = tenon_table(pair.ladder, host, NULL);
    assert_non_null(pair.table);
}

static void init(void)
{
    assert_int_equal(pair.calls->init(pair.table, &pair.context, &pair.mask, first), ncclSuccess);
}

static void *start(event_t event)
{
    void *handle = pair.calls->start(pair.table, pair.context, &event);
    assert_ptr_not_equal(handle, &record);
    return handle;
}

static void stop(void *handle)
{
    if (handle)
        pair.calls->stop(pair.table, handle);
}

/* The calls that NCCL makes for one Coll or P2p. Up to v4, a Group with no handle has no children.
 */
static event_t *launch(event_t task)
{
    void *group_api = NULL, *handle = NULL;
    if (pair.host >= 5) {
        uint64_t type = task.type == ncclProfileColl ? ncclProfileCollApi : ncclProfileP2pApi;
        group_api = start((event_t){.type = ncclProfileGroupApi});
        task.parent =
            start((event_t){type, .parent = group_api, .func = task.func, .count = task.count});
        stop(task.parent);
    }
    task.group = start((event_t){.type = ncclProfileGroup});
    if ((task.group || pair.host >= 5) && (pair.mask & (int)task.type))
        handle = start(task);
    stop(handle);
    stop(task.group);
    stop(group_api);
    return handle;
}

static void for_each_pair(void **state)
{
    void (*const *check)(void) = *state;
    for (int host = 1; host <= NEWEST; host++)
        for (int plugin = 1; plugin <= NEWEST; plugin++) {
            open_pair(host, plugin);
            (*check)();
            tenon_close(pair.ladder);
        }
}

static bool both_have(int version)
{
    return pair.host >= version && pair.plugin >= version;
}

static void expect_parents(const event_t *task, uint64_t api_type)
{
    assert_int_equal(task->group->type, ncclProfileGroup);
    if (pair.plugin >= 5) {
        assert_int_equal(task->parent->type, api_type);
        assert_string_equal(task->parent->func, task->func);
        assert_int_equal(task->parent->count, task->count);
        assert_int_equal(task->parent->parent->type, ncclProfileGroupApi);
        assert_false(task->parent->parent->has_dirty_padding);
    }
    for (int i = 0; i < record.count; i++)
        assert_int_equal(record.events[i].stops, 1);
}

static void a_collective_arrives_whole(void)
{
    init();
    event_t *seen = launch(all_reduce);
    assert_int_equal(seen->type, ncclProfileColl);
    assert_ptr_equal(seen->context, &record.communicators[0]);
    assert_string_equal(seen->func, "AllReduce");
    assert_string_equal(seen->datatype, "ncclBfloat16");
    assert_string_equal(seen->algo, "NVLS_TREE");
    assert_string_equal(seen->proto, "LL128");
    assert_true(seen->rank == 3 && seen->sequence == 41 && seen->count == all_reduce.count);
    assert_true(seen->peer == 2 && seen->channels == 16 && seen->tag == (both_have(7) ? 9 : 0));
    expect_parents(seen, ncclProfileCollApi);
    pair.calls->finalize(pair.table, pair.context);
    assert_true(record.finalizes == 1 && record.finalized == &record.communicators[0]);
}

/* NCCL's shim for v4 leaves nChannels uninitialised. */
static void a_transfer_arrives_whole(void)
{
    init();
    event_t send = all_reduce;
    send.type = ncclProfileP2p, send.func = "Send";
    event_t *seen = launch(send);
    assert_string_equal(seen->func, "Send");
    assert_string_equal(seen->datatype, "ncclBfloat16");
    assert_true(seen->count == send.count && seen->peer == 2);
    assert_int_equal(seen->channels, both_have(4) ? 16 : 0);
    expect_parents(seen, ncclProfileP2pApi);
}

/* NCCL's shims for v1 to v3 drop the name and the hash. */
static void each_communicator_keeps_its_name(void)
{
    void *contexts[2];
    const communicator_t *comms[] = {&first, &second};
    record.has_no_context = true;
    for (int i = 0; i < 2; i++)
        pair.calls->init(pair.table, &contexts[i], &pair.mask, *comms[i]);
    for (int i = 0; i < 4; i++) {
        event_t task = all_reduce;
        task.type = i < 2 ? ncclProfileColl : ncclProfileP2p;
        task.name = comms[i % 2]->name, task.hash = comms[i % 2]->hash;
        pair.context = contexts[i % 2];
        event_t *seen = launch(task);
        const communicator_t *told = &record.communicators[i % 2];
        assert_null(seen->context);
        if (pair.plugin < 4)
            assert_true(seen->name == task.name && seen->hash == task.hash);
        else if (pair.host >= 4)
            assert_true(told->name == task.name && told->hash == task.hash &&
                        told->rank == comms[i % 2]->rank);
    }
}

static void a_plugin_that_ignores_groups_sees_collectives(void)
{
    if (pair.plugin < 5)
        return;
    record.ignores_groups = true;
    init();
    event_t *seen = launch(all_reduce);
    assert_true(seen && seen->type == ncclProfileColl && !seen->group && !record.null_stops);
}

static void a_plugin_that_asks_only_for_api_events_gets_them(void)
{
    if (pair.plugin < 5)
        return;
    record.wanted = ncclProfileCollApi;
    init();
    launch(all_reduce);
    int seen = 0;
    for (int i = 0; i < record.count; i++)
        seen += record.events[i].type == ncclProfileCollApi;
    assert_true(seen == 1 && !(pair.mask & ncclProfileP2p));
}

/* NCCL's shims for v1 to v4 leave the newer bits set. */
static void the_mask_is_the_hosts_own_with_the_bits_of_both(void)
{
    init();
    assert_ptr_equal(record.mask, &pair.mask);
    int known = pair.calls->events | mocks[pair.plugin]->events;
    assert_int_equal(pair.mask & known, pair.calls->events & mocks[pair.plugin]->events);
}

static void net_events_bring_their_parents(void)
{
    if (pair.plugin < 3 || pair.plugin > 5 || pair.host < 6)
        return;
    record.wanted = ncclProfileNetPlugin;
    init();
    assert_int_equal(pair.mask, ncclProfileNetPlugin | ncclProfileProxyOp | ncclProfileProxyStep);
}

static void an_event_arrives_only_if_the_plugin_has_its_type(void)
{
    init();
    for (int type = ncclProfileProxyOp; type & pair.calls->events; type <<= 1) {
        int before = record.count;
        event_t *seen = start((event_t){(uint64_t)type, .parent = record.events, .peer = 6});
        bool is_known = type & mocks[pair.plugin]->events;
        assert_true((seen != NULL) == is_known && record.count == before + is_known);
        assert_true(!seen || (seen->type == (uint64_t)type && seen->parent == record.events));
        assert_true(type > ncclProfileProxyStep || seen->peer == 6);
    }
}

static void a_state_arrives_only_if_the_plugin_has_it(void)
{
    init();
    for (int state = 0; state < 32; state++) {
        if (!((unsigned)pair.calls->states >> state & 1))
            continue;
        bool is_step =
            state >= ncclProfilerProxyStepSendGPUWait && state < ncclProfilerProxyCtrlIdle;
        bool is_control =
            state >= ncclProfilerProxyCtrlIdle && state <= ncclProfilerProxyCtrlAppendEnd;
        event_t seen = {.type = is_step      ? ncclProfileProxyStep
                                : is_control ? ncclProfileProxyCtrl
                                             : 0};
        pair.calls->change(pair.table, &seen, state, 77);
        assert_int_equal(seen.state_count, (unsigned)mocks[pair.plugin]->states >> state & 1);
        assert_true(!seen.state_count || seen.state == state);
        assert_int_equal(seen.state_argument, is_control || (is_step && both_have(4)) ? 77 : 0);
    }
}

static void an_old_host_gives_the_states_that_v4_added(void)
{
    if (pair.host >= 4 || pair.plugin < 4)
        return;
    init();
    event_t *seen = start((event_t){.type = ncclProfileProxyOp});
    assert_true(seen->state_count == 1 && seen->state == ncclProfilerProxyOpInProgress_v4);
    if (pair.host == 3)
        assert_int_equal(((event_t *)start((event_t){.type = ncclProfileKernelCh}))->state,
                         ncclProfilerKernelChStop);
}

/* With PXN the context is another process's, so nothing may be read through it. */
static void a_foreign_context_passes_untouched(void)
{
    init();
    pair.context = (void *)0x10;
    event_t *seen = start((event_t){ncclProfileProxyOp, .parent = (void *)0x20});
    assert_true(seen->context == (void *)0x10 && seen->parent == (void *)0x20);
}

static void a_failed_init_is_reported(void)
{
    record.init_result = ncclSystemError;
    assert_int_equal(pair.calls->init(pair.table, &pair.context, &pair.mask, first),
                     ncclSystemError);
}

/* RCCL's ProxyDiag has the numbers that v7 gives to KernelPhase. */
static void rccls_own_events_reach_no_other_version(void)
{
    if (pair.host != 6 || pair.plugin == 6)
        return;
    init();
    event_t seen = {0};
    assert_null(start((event_t){.type = 1 << 15}));
    pair.calls->change(pair.table, &seen, 31, 0);
    assert_int_equal(record.count + seen.state_count, 0);
}

/* NCCL's shim for v1 takes these for Send, ncclFloat64, PAT and SIMPLE. */
static void an_unknown_name_passes_for_no_other(void)
{
    if (pair.host == 1 || pair.plugin != 1)
        return;
    init();
    event_t task = all_reduce;
    task.func = "Invalid", task.datatype = "ncclFloat4", task.algo = "AGxLL_R", task.proto = "";
    event_t *seen = launch(task);
    assert_true(!seen->func && !seen->datatype && !seen->algo && !seen->proto);
    task.datatype = "ncclFloat8e4m3", task.algo = NULL;
    assert_string_equal(launch(task)->datatype, "ncclFloat8e4m3");
    task.datatype = "Unknown";
    assert_string_equal(launch(task)->datatype, "ncclUint8");
}

static void an_event_that_was_dropped_is_not_stopped(void)
{
    if (pair.host != 3 || pair.plugin > 2)
        return;
    init();
    pair.calls->stop(pair.table, start((event_t){.type = ncclProfileNetPlugin}));
    assert_int_equal(record.null_stops, 0);
}

static void an_event_takes_no_allocation_and_no_lock(void)
{
    allocations_and_locks = 0;
    init();
    assert_true(allocations_and_locks > 0 || pair.host < 4 || pair.plugin >= 4);
    allocations_and_locks = 0;
    launch(all_reduce);
    void *step = start((event_t){.type = ncclProfileProxyStep});
    pair.calls->change(pair.table, step, ncclProfilerProxyStepSendWait, 1);
    stop(step);
    assert_int_equal(allocations_and_locks, 0);
}

static void the_stub_serves_every_host(void **state)
{
    tenon_ladder_t *ladder = tenon_load(TENON_FAMILY(nccl_profiler), *state, NULL);
    for (pair.host = 1; pair.host <= NEWEST; pair.host++) {
        assert_int_equal(tenon_served_by(ladder, pair.host), pair.host);
        pair.calls = mocks[pair.host], pair.table = tenon_table(ladder, pair.host, NULL);
        init();
        assert_null(start(all_reduce));
        pair.calls->finalize(pair.table, pair.context);
    }
    tenon_close(ladder);
}

#define ON_EACH_PAIR(check)                                                                        \
    {                                                                                              \
#check, for_each_pair, NULL, NULL, &(void (*)(void))                                       \
        {                                                                                          \
            check                                                                                  \
        }                                                                                          \
    }

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PAIR(a_collective_arrives_whole),
        ON_EACH_PAIR(a_transfer_arrives_whole),
        ON_EACH_PAIR(each_communicator_keeps_its_name),
        ON_EACH_PAIR(a_plugin_that_ignores_groups_sees_collectives),
        ON_EACH_PAIR(a_plugin_that_asks_only_for_api_events_gets_them),
        ON_EACH_PAIR(the_mask_is_the_hosts_own_with_the_bits_of_both),
        ON_EACH_PAIR(net_events_bring_their_parents),
        ON_EACH_PAIR(an_event_arrives_only_if_the_plugin_has_its_type),
        ON_EACH_PAIR(a_state_arrives_only_if_the_plugin_has_it),
        ON_EACH_PAIR(an_old_host_gives_the_states_that_v4_added),
        ON_EACH_PAIR(a_foreign_context_passes_untouched),
        ON_EACH_PAIR(a_failed_init_is_reported),
        ON_EACH_PAIR(rccls_own_events_reach_no_other_version),
        ON_EACH_PAIR(an_unknown_name_passes_for_no_other),
        ON_EACH_PAIR(an_event_that_was_dropped_is_not_stopped),
        ON_EACH_PAIR(an_event_takes_no_allocation_and_no_lock),
        cmocka_unit_test_prestate(the_stub_serves_every_host, argv[1]),
    };
    return argc == 2 ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
