/* Every pair of CollNet versions, with real calls. */
#include <string.h>

#include "tests/families/nccl_collnet/mock.h"
#include "tests/support/cmocka.h"

mock_t mock;
char context, listener, comm, region, request;

static const version_t *const versions[] = {
    [3] = &version_v3, &version_v4, &version_v5,  &version_v6,  &version_v7,
    &version_v8,       &version_v9, &version_v10, &version_v11, &version_v12,
};

typedef struct {
    int plugin, host, older;
    const void *table;
    void *ctx;
} pair_t;

#define CALL(slot, ...) versions[pair->host]->slot(pair->table, ##__VA_ARGS__)

static void run_on_every_pair(void **state)
{
    for (int plugin = 3; plugin <= 12; plugin++) {
        for (int host = 3; host <= 12; host++) {
            mock = (mock_t){.handle_bytes = 64};
            tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(nccl_collnet), plugin,
                                                versions[plugin]->make_plugin(), NULL);
            pair_t *pair = &(pair_t){plugin, host, plugin < host ? plugin : host,
                                     tenon_table(ladder, host, NULL), NULL};
            ((void (*)(pair_t *)) * state)(pair);
            assert_int_equal(CALL(finalize, pair->ctx), ncclSuccess);
            tenon_close(ladder);
            assert_int_equal(mock.finalizes, plugin >= 11 ? mock.inits : 0);
        }
    }
}

static void start(pair_t *pair)
{
    assert_int_equal(CALL(init, &pair->ctx), ncclSuccess);
}

static void assert_pointers_arrived(void)
{
    assert_memory_equal(mock.pointers, ((uintptr_t[]){1, 2, 3, 4}), sizeof mock.pointers);
}

/* NCCL's own shims set neither railId nor planeId. */
static void properties_convert_as_for_net(pair_t *pair)
{
    start(pair);
    ncclNetProperties_v12_t props;
    assert_int_equal(CALL(properties, &props), ncclSuccess);
    assert_int_equal(props.speed, 100);
    assert_int_equal(props.ptrSupport, NCCL_PTR_HOST | (pair->older >= 6 ? NCCL_PTR_DMABUF : 0));
    if (pair->host >= 9)
        assert_int_equal(props.maxCollBytes, pair->plugin >= 9 ? 4096 : 1 << 29);
    if (pair->host == 12)
        assert_true(pair->plugin == 12 ? props.railId == 6 && props.planeId == 7
                                       : props.railId == -1 && props.planeId == -1);
}

static void connect_gets_every_ranks_handle(pair_t *pair)
{
    start(pair);
    assert_int_equal(CALL(join, pair->ctx), ncclSuccess);
    for (int rank = 0; rank < 3; rank++) {
        char expected[NCCL_NET_HANDLE_MAXSIZE] = {0};
        assert_memory_equal(mock.handles[rank], memset(expected, 'a' + rank, 64), sizeof expected);
    }
    assert_true(mock.closed_listeners == 1 && mock.closed_comms == 1);
    assert_ptr_equal(mock.listen_context, pair->plugin >= 11 ? &context : NULL);
    assert_int_equal(mock.comm_id, pair->older >= 11 ? 77 : 0);
}

static void a_long_handle_is_refused_and_never_cut(pair_t *pair)
{
    start(pair);
    mock.handle_bytes = 65;
    bool fits = pair->host >= 5 || pair->plugin < 5;
    assert_int_equal(CALL(join, pair->ctx), fits ? ncclSuccess : ncclInternalError);
    assert_int_equal(mock.closed_listeners, 1);
    assert_int_equal(mock.handles[2][64], pair->older >= 5 ? 'c' : 0);
}

static void an_old_plugin_starts_once_for_many_communicators(pair_t *pair)
{
    start(pair);
    if (pair->host < 11)
        return;
    void *second = NULL;
    assert_int_equal(CALL(init, &second), ncclSuccess);
    assert_int_equal(mock.inits, pair->plugin >= 11 ? 2 : 1);
    assert_int_equal(CALL(finalize, second), ncclSuccess);
    assert_int_equal(CALL(join, pair->ctx), ncclSuccess);
}

static void sizes_arrive_or_are_refused(pair_t *pair)
{
    start(pair);
    assert_int_equal(CALL(reg, 4096), ncclSuccess);
    assert_int_equal(mock.size, 4096);
    assert_int_equal(CALL(all_reduce, 1 << 30), ncclSuccess);
    assert_true(mock.size == 1 << 30 && mock.numbers[0] == ncclFloat8e5m2 &&
                mock.numbers[1] == ncclMin);
    assert_pointers_arrived();

    const size_t huge = (size_t)1 << 32;
    if (pair->host >= 8)
        assert_int_equal(CALL(reg, huge), pair->plugin >= 8 ? ncclSuccess : ncclInternalError);
    if (pair->host >= 9)
        assert_int_equal(CALL(all_reduce, huge),
                         pair->plugin >= 9 ? ncclSuccess : ncclInternalError);
    assert_int_equal(mock.size, pair->older >= 8 ? huge : 1 << 30);
}

static void every_part_of_a_buffer_arrives(pair_t *pair)
{
    start(pair);
    assert_int_equal(CALL(all_gather, 9), pair->older >= 8 ? ncclSuccess : NO_SLOT);
    if (pair->older < 8)
        return;
    assert_memory_equal(mock.part_sizes, ((size_t[]){8, 9}), sizeof mock.part_sizes);
    assert_memory_equal(mock.numbers, ((size_t[]){5, 6, 7, 0, 0}), sizeof mock.numbers);
    assert_pointers_arrived();
    assert_int_equal(CALL(reduce_scatter, 10), ncclSuccess);
    assert_memory_equal(mock.part_sizes, ((size_t[]){8, 10}), sizeof mock.part_sizes);
    assert_memory_equal(mock.numbers, ((size_t[]){5, 6, 7, ncclFloat64, ncclMax}),
                        sizeof mock.numbers);
    assert_pointers_arrived();
    if (pair->host >= 9)
        assert_int_equal(CALL(all_gather, (size_t)1 << 32),
                         pair->plugin >= 9 ? ncclSuccess : ncclInternalError);
}

/* NCCL's own shims for v8 to v11 wrap these collectives, so the host takes them for supported. */
static void optional_slots_stay_null(pair_t *pair)
{
    mock.lacks_optional_slots = true;
    start(pair);
    assert_true(CALL(all_gather, 9) == NO_SLOT && CALL(reduce_scatter, 9) == NO_SLOT &&
                CALL(fuse, 2) == NO_SLOT);
}

static void a_flush_is_waited_for(pair_t *pair)
{
    start(pair);
    assert_int_equal(CALL(flush), ncclSuccess);
    assert_true(mock.flushes == 1 && mock.tests == (pair->plugin >= 4 ? 3 : 0));
}

static void devices_fuse_as_far_as_both_sides_can(pair_t *pair)
{
    start(pair);
    assert_int_equal(CALL(fuse, 4), pair->older >= 9 ? ncclSuccess : NO_SLOT);
    if (pair->older >= 9 && pair->host == 12)
        assert_int_equal(CALL(fuse, 8), pair->plugin == 12 ? ncclSuccess : ncclInternalError);
    assert_int_equal(mock.fused_devices, pair->older == 12 ? 8 : pair->older >= 9 ? 4 : 0);
}

#define PAIR_TEST(test) ((struct CMUnitTest){#test, run_on_every_pair, NULL, NULL, (void *)(test)})

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(properties_convert_as_for_net),
        PAIR_TEST(connect_gets_every_ranks_handle),
        PAIR_TEST(a_long_handle_is_refused_and_never_cut),
        PAIR_TEST(an_old_plugin_starts_once_for_many_communicators),
        PAIR_TEST(sizes_arrive_or_are_refused),
        PAIR_TEST(every_part_of_a_buffer_arrives),
        PAIR_TEST(optional_slots_stay_null),
        PAIR_TEST(a_flush_is_waited_for),
        PAIR_TEST(devices_fuse_as_far_as_both_sides_can),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
