/* Every version of the tuner under every version of the host. The argument is the stub's path. */
#include <stdlib.h>

#include "tests/families/nccl_tuner/mock.h"
#include "tests/support/cmocka.h"

record_t record;

static const mock_t *const mocks[] = {NULL,     &mock_v1, &mock_v2, &mock_v3,
                                      &mock_v4, &mock_v5, &mock_v6, &mock_v7};

/* One host on one plugin, with one communicator. */
static struct {
    int host, plugin;
    const mock_t *calls;
    const void *table;
    communicator_t comm;
} pair;

static void for_each_pair(void **state)
{
    void (*const *check)(void) = *state;
    for (pair.host = 1; pair.host <= NEWEST; pair.host++)
        for (pair.plugin = 1; pair.plugin <= NEWEST; pair.plugin++) {
            tenon_ladder_t *ladder =
                tenon_open(TENON_FAMILY(nccl_tuner), pair.plugin, mocks[pair.plugin]->plugin, NULL);
            pair.calls = mocks[pair.host], pair.table = tenon_table(ladder, pair.host, NULL);
            pair.comm = (communicator_t){0};
            record = (record_t){.choice = {-1, -1, 0}};
            (*check)();
            if (pair.comm.nodes)
                assert_int_equal(pair.calls->finalize(pair.table, &pair.comm), ncclSuccess);
            tenon_close(ladder);
        }
}

static void init(size_t nodes)
{
    pair.comm.nodes = nodes;
    assert_int_equal(pair.calls->init(pair.table, &pair.comm), ncclSuccess);
}

/* The table that NCCL has: CollNetChain is only for AllReduce, and 2.22 has no row for PAT. */
static question_t question(ncclFunc_t func, bool collnet, bool nvls)
{
    question_t made = {func, collnet, nvls, pair.host == 3 ? 6 : 7, {{0}}};
    bool is_all_reduce = func == ncclFuncAllReduce;
    bool runs[] = {is_all_reduce, true, collnet, collnet && is_all_reduce, nvls, nvls, false};
    for (int algo = 0; algo < 7; algo++)
        for (int proto = 0; proto < 3; proto++)
            made.costs[algo][proto] = runs[algo] && (algo < 2 || proto == 2) ? 10 : -1;
    return made;
}

static choice_t ask(question_t asked)
{
    choice_t choice;
    assert_int_equal(pair.calls->ask(pair.table, pair.comm.context, &asked, &choice), ncclSuccess);
    return choice;
}

static bool is_taken(question_t asked, int algo, int proto)
{
    record.choice = (choice_t){algo, proto, 0};
    choice_t choice = ask(asked);
    assert_true(choice.algo == -1 || (choice.algo == algo && choice.proto == proto));
    return choice.algo == algo;
}

static void the_choice_is_taken(void)
{
    init(2);
    record.choice = (choice_t){NCCL_ALGO_TREE, NCCL_PROTO_LL, 12};
    choice_t choice = ask(question(ncclFuncAllReduce, false, false));
    assert_memory_equal(&choice, &record.choice, sizeof choice);
    assert_true(record.ranks == 16 && record.nodes == 2 && record.func == ncclFuncAllReduce);
    assert_true(record.bytes == 1 << 20 && record.pipe_ops == 2 && !record.has_pat);
    assert_int_equal(record.registered, pair.host >= 4 && pair.plugin >= 4);
    assert_ptr_equal(record.context, pair.plugin > 1 ? &record.contexts[0] : NULL);
}

static void no_choice_leaves_the_hosts(void)
{
    init(2);
    choice_t choice = ask(question(ncclFuncAllReduce, true, true));
    assert_true(choice.algo == -1 && choice.proto == -1 && choice.channels == 0);
    assert_true(record.has_collnet && record.has_nvls);
}

static void what_the_host_cannot_run_is_not_chosen(void)
{
    if (pair.host < 3 && pair.plugin < 3)
        return;
    init(2);
    question_t plain = question(ncclFuncAllReduce, false, false);
    assert_false(is_taken(plain, NCCL_ALGO_NVLS, NCCL_PROTO_SIMPLE));
    assert_false(record.has_collnet || record.has_nvls);
    assert_false(is_taken(plain, NCCL_ALGO_COLLNET_CHAIN, NCCL_PROTO_SIMPLE));
    assert_false(
        is_taken(question(ncclFuncBroadcast, false, false), NCCL_ALGO_TREE, NCCL_PROTO_LL));
    assert_true(is_taken(question(ncclFuncBroadcast, false, false), NCCL_ALGO_RING, NCCL_PROTO_LL));
    assert_int_equal(is_taken(plain, NCCL_ALGO_RING, NCCL_PROTO_LL128), pair.host >= 3);
    if (pair.plugin != 3)
        assert_false(is_taken(plain, NCCL_ALGO_PAT, NCCL_PROTO_SIMPLE));
}

/* NVLS alone sums within a node. A v1 host does not say which communicator a call is for. */
static void an_old_host_offers_nvls_by_its_nodes(void)
{
    if (pair.host >= 3 || pair.plugin < 3)
        return;
    bool is_one_node = pair.plugin % 2, is_known = pair.host == 2;
    communicator_t other = {.nodes = is_one_node ? 4 : 1};
    record.has_no_context = pair.plugin > 5;
    assert_int_equal(pair.calls->init(pair.table, &other), ncclSuccess);
    init(is_one_node ? 1 : 4);
    question_t asked = question(ncclFuncAllReduce, false, true);
    assert_int_equal(is_taken(asked, NCCL_ALGO_NVLS, NCCL_PROTO_SIMPLE), is_known && is_one_node);
    assert_int_equal(is_taken(asked, NCCL_ALGO_NVLS_TREE, NCCL_PROTO_SIMPLE),
                     is_known && !is_one_node);
    assert_true(
        is_taken(question(ncclFuncAllReduce, true, true), NCCL_ALGO_NVLS, NCCL_PROTO_SIMPLE));
    assert_int_equal(pair.calls->finalize(pair.table, &other), ncclSuccess);
}

/* NCCL's shim looks only at CollNetChain, which no other collective has. */
static void collnet_is_seen_for_an_all_gather(void)
{
    if (pair.host < 3 || pair.plugin >= 3)
        return;
    init(2);
    ask(question(ncclFuncAllGather, true, false));
    assert_true(record.has_collnet);
}

static void a_veto_holds(void)
{
    if (pair.plugin < 3 || pair.plugin > 5)
        return;
    init(2);
    record.vetoes = true;
    record.choice = (choice_t){NCCL_ALGO_RING, NCCL_PROTO_SIMPLE, 0};
    question_t asked = question(ncclFuncBroadcast, false, false);
    choice_t choice;
    pair.calls->ask(pair.table, pair.comm.context, &asked, &choice);
    float cost = asked.costs[NCCL_ALGO_RING][NCCL_PROTO_SIMPLE];
    if (pair.host < 3)
        assert_true(choice.algo == NCCL_ALGO_RING && choice.proto == NCCL_PROTO_LL);
    else
        assert_true((pair.host < 6 ? cost == -1 : cost > 1e6) && asked.costs[0][0] == -1);
}

static void each_communicator_has_its_context_or_all_share_one(void)
{
    communicator_t other = {.nodes = 1};
    bool is_shared = pair.host == 1 && pair.plugin > 1;
    for (int round = 0; round < 2; round++) {
        record.inits = record.finalizes = 0;
        init(2);
        assert_int_equal(pair.calls->init(pair.table, &other), ncclSuccess);
        assert_int_equal(record.inits, is_shared ? 1 : 2);
        pair.calls->finalize(pair.table, &other);
        assert_int_equal(record.finalizes, is_shared ? 0 : 1);
        ask(question(ncclFuncAllReduce, false, false));
        assert_ptr_equal(record.context, pair.plugin > 1 ? &record.contexts[0] : NULL);
        pair.calls->finalize(pair.table, &pair.comm);
        assert_int_equal(record.finalizes, record.inits);
        assert_ptr_equal(record.context, pair.plugin > 1 ? &record.contexts[0] : NULL);
    }
    pair.comm.nodes = 0;
}

static void errors_reach_the_host(void)
{
    communicator_t failed = {.nodes = 1};
    record.init_result = record.result = ncclSystemError;
    assert_int_equal(pair.calls->init(pair.table, &failed), ncclSystemError);
    free(failed.constants);
    record.init_result = ncclSuccess;
    init(2);
    question_t asked = question(ncclFuncAllReduce, false, false);
    assert_int_equal(pair.calls->ask(pair.table, pair.comm.context, &asked, &(choice_t){0}),
                     ncclSystemError);
    assert_int_equal(record.inits, 2);
}

/* NCCL 2.32.6 gives a v5 or v6 tuner constants that are on its stack. */
static void the_constants_are_edited_and_last(void)
{
    if (pair.plugin < 5)
        return;
    init(2);
    ask(question(ncclFuncAllReduce, false, false));
    if (pair.host < 5) {
        assert_true(record.bandwidths[0] == 1 && record.newest_bandwidth == 1);
        assert_true(record.id == 0 && record.domains == 2 && record.per_domain == 8);
        return;
    }
    const double *hosts = pair.comm.bandwidths;
    assert_true(record.id == 0xabc && record.domains == 1 && record.per_domain == 16);
    assert_true(record.bandwidths[0] == 84 && record.bandwidths[1] == -5 && hosts[1] == -5);
    assert_true(record.newest_bandwidth == (pair.host == 7 && pair.plugin == 7 ? 98 : 95));
    for (int i = 2; i < 5 * 3 * (pair.host < 7 ? 4 : 5); i++)
        assert_true(hosts[i] == 84 + i);
}

/* Under AddressSanitizer, this fails if a step's copy has no room for them. */
static void a_plugin_with_rccls_constants_has_room(void)
{
    bool gets_a_copy = pair.host < 5 || (pair.host < 7) != (pair.plugin < 7);
    if (pair.plugin < 5 || !gets_a_copy)
        return;
    record.is_rccl = true;
    init(2);
    assert_true(record.bandwidths[1] == -5);
}

/* NCCL's shim for v6 leaves the name NULL. */
static void the_name_and_the_chunk_size_arrive(void)
{
    assert_string_equal(*(const char *const *)pair.table, "mock");
    if (pair.host < 6)
        return;
    __typeof__(((ncclTuner_v6_t *)0)->getChunkSize) slot =
        pair.host == 6 ? ((const ncclTuner_v6_t *)pair.table)->getChunkSize
                       : ((const ncclTuner_v7_t *)pair.table)->getChunkSize;
    size_t size = 4096;
    assert_int_equal(slot != NULL, pair.plugin >= 6);
    assert_true(!slot || (!slot(NULL, ncclFuncAllReduce, 1, 0, 0, 1, &size) && size == 2048));
}

static void the_stub_serves_every_host(void **state)
{
    tenon_ladder_t *ladder = tenon_load(TENON_FAMILY(nccl_tuner), *state, NULL);
    for (pair.host = 1; pair.host <= NEWEST; pair.host++) {
        assert_int_equal(tenon_served_by(ladder, pair.host), pair.host);
        pair.calls = mocks[pair.host], pair.table = tenon_table(ladder, pair.host, NULL);
        pair.comm = (communicator_t){0};
        init(2);
        assert_int_equal(ask(question(ncclFuncAllReduce, false, false)).algo, -1);
        assert_int_equal(pair.calls->finalize(pair.table, &pair.comm), ncclSuccess);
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
        ON_EACH_PAIR(the_choice_is_taken),
        ON_EACH_PAIR(no_choice_leaves_the_hosts),
        ON_EACH_PAIR(what_the_host_cannot_run_is_not_chosen),
        ON_EACH_PAIR(an_old_host_offers_nvls_by_its_nodes),
        ON_EACH_PAIR(collnet_is_seen_for_an_all_gather),
        ON_EACH_PAIR(a_veto_holds),
        ON_EACH_PAIR(each_communicator_has_its_context_or_all_share_one),
        ON_EACH_PAIR(errors_reach_the_host),
        ON_EACH_PAIR(the_constants_are_edited_and_last),
        ON_EACH_PAIR(a_plugin_with_rccls_constants_has_room),
        ON_EACH_PAIR(the_name_and_the_chunk_size_arrive),
        cmocka_unit_test_prestate(the_stub_serves_every_host, argv[1]),
    };
    return argc == 2 ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
