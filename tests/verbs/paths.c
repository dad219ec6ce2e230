/* Connections of several queue pairs, on Soft-RoCE. */
#include <stdlib.h>
#include <string.h>

#include "backends/transport/verbs/connection.h"
#include "tests/verbs/guest.h"

enum {
    PATHS = 3,
};

static pair_t open_paths_with(const char *name, const char *value)
{
    setenv("NCCL_IB_QPS_PER_CONNECTION", "3", true);
    restart_with(name, value);
    unsetenv("NCCL_IB_QPS_PER_CONNECTION");
    pair_t pair = pair_open(NULL);
    assert_int_equal(pair.far->path_count, PATHS);
    return pair;
}

/* Of one message, the work requests on each path, as the digits of a number. */
static uint64_t requests_for(pair_t pair, size_t size)
{
    block_t from = block_new(size, size), to = block_new(size, 0);
    uint64_t before = 0, after = 0;
    for (int i = 0; i < PATHS; i++)
        before = 10 * before + pair.near->paths[i].posted;
    deliver(pair, block_part(from, 0, size, 0), block_part(to, 0, size, 0));
    for (int i = 0; i < PATHS; i++)
        after = 10 * after + pair.near->paths[i].posted;
    block_free(from);
    block_free(to);
    return after - before;
}

static void whole_messages_take_the_paths_in_turn(void **state)
{
    (void)state;
    pair_t pair = open_paths_with("NCCL_IB_SPLIT_DATA_ON_QPS", "0");
    assert_int_equal(requests_for(pair, 100000), 100);
    assert_int_equal(requests_for(pair, 1), 10);
    assert_int_equal(requests_for(pair, 100000), 1);
    assert_int_equal(requests_for(pair, 1 << WRITE_SIZE_BITS), 200);
    pair_close(pair);

    transport_group_t *group = transport_open_group(0, NULL);
    pair = pair_open(group);
    assert_int_equal(pair.far->path_count, 1);
    pair_close(pair);
    transport_close_group(group);
}

static void split_messages_take_them_all(void **state)
{
    (void)state;
    pair_t pair = open_paths_with("NCCL_IB_SPLIT_DATA_ON_QPS", "1");
    assert_int_equal(requests_for(pair, 100001), 222);
    assert_int_equal(requests_for(pair, 128), 100);
    assert_int_equal(requests_for(pair, 129), 22);
    pair_close(pair);
}

static void adaptive_routing_puts_the_notice_after_the_data(void **state)
{
    (void)state;
    pair_t pair = open_paths_with("NCCL_IB_ADAPTIVE_ROUTING", "1");
    assert_int_equal(requests_for(pair, 8192), 100);
    assert_int_equal(requests_for(pair, 8193), 20);
    pair_close(pair);
}

/* Soft-RoCE never reorders, so this takes the first path's completions out and returns them late.
 */
static void finishes_nothing_before_the_slowest_path(const char *splits, int parts)
{
    const size_t size = 3000;
    pair_t pair = open_paths_with("NCCL_IB_SPLIT_DATA_ON_QPS", splits);
    block_t from = block_new(PATHS * size, 1), to = block_new(PATHS * size, 2);
    job_t sends[PATHS], receives[PATHS];
    for (size_t i = 0; i < PATHS; i++) {
        post(pair.far, &receives[i], TRANSPORT_RECEIVE, block_part(to, i * size, size, 0));
        post(pair.near, &sends[i], TRANSPORT_SEND, block_part(from, i * size, size - i, 0));
    }
    transport_progress(pair.far);
    for (int i = 0; i < PATHS; i++)
        assert_int_equal(pair_finish((pair_t){.near = pair.near}, &sends[i]), TRANSPORT_OK);

    transport_group_t *group = pair.far->group;
    UNTIL (group_collect(group, group->backlog_size) == PATHS * parts)
        continue;
    struct ibv_wc late[PATHS];
    int late_count = 0;
    group->backlog_end = 0;
    for (int i = 0; i < PATHS * parts; i++) {
        bool is_late = group->backlog[i].qp_num == pair.far->paths->number;
        *(is_late ? &late[late_count++] : &group->backlog[group->backlog_end++]) =
            group->backlog[i];
    }
    assert_int_equal(transport_progress(pair.far), TRANSPORT_OK);
    for (int i = 0; i < PATHS; i++)
        assert_int_equal(receives[i].op.status, TRANSPORT_PENDING);

    memcpy(group->backlog + group->backlog_end, late, (size_t)late_count * sizeof *late);
    group->backlog_end += late_count;
    for (size_t i = 0; i < PATHS; i++) {
        assert_int_equal(pair_finish(pair, &receives[i]), TRANSPORT_OK);
        assert_int_equal(receives[i].buffers->received, size - i);
        assert_memory_equal(to.bytes + i * size, from.bytes + i * size, size - i);
    }
    pair_close(pair);
    block_free(from);
    block_free(to);
}

static void paths_may_overtake_each_other(void **state)
{
    (void)state;
    finishes_nothing_before_the_slowest_path("0", 1);
    finishes_nothing_before_the_slowest_path("1", PATHS);
}

/* More than the offer window and the send queues hold. Each tag is sent to its end, the last first.
 */
static void a_tag_may_run_far_ahead(void **state)
{
    (void)state;
    enum {
        STEPS = 3 * OFFER_WINDOW,
        TAGS = 3,
        ROOM = 500,
    };
    static job_t receives[STEPS], sends[STEPS][TAGS];
    pair_t pair = open_paths_with("NCCL_IB_SPLIT_DATA_ON_QPS", "1");
    block_t from = block_new(STEPS * TAGS * ROOM, 1), to = block_new(from.size, 2);
    uint64_t seed = 1;
    for (int tag = TAGS - 1; tag >= 0; tag--) {
        for (int step = 0; step < STEPS; step++) {
            size_t offset = (size_t)(step * TAGS + tag) * ROOM;
            receives[step].buffers[tag] = block_part(to, offset, ROOM, tag);
            post(pair.near, &sends[step][tag], TRANSPORT_SEND,
                 block_part(from, offset, next_random(&seed) % ROOM, tag));
        }
    }
    for (job_t *job = receives; job < receives + STEPS; job++) {
        job->op = (transport_op_t){TRANSPORT_RECEIVE, TAGS, .buffers = job->buffers};
        assert_int_equal(transport_post(pair.far, &job->op), TRANSPORT_OK);
    }
    for (int step = 0; step < STEPS; step++) {
        assert_int_equal(pair_finish(pair, &receives[step]), TRANSPORT_OK);
        for (int tag = 0; tag < TAGS; tag++) {
            const transport_buffer_t *sent = sends[step][tag].buffers;
            assert_int_equal(pair_finish(pair, &sends[step][tag]), TRANSPORT_OK);
            assert_int_equal(receives[step].buffers[tag].received, sent->size);
            assert_memory_equal(receives[step].buffers[tag].data, sent->data, sent->size);
        }
    }
    pair_close(pair);
    block_free(from);
    block_free(to);
}

static void count_ending(transport_op_t *op)
{
    op->addend++;
}

static void a_send_on_several_paths_ends_once(void **state)
{
    (void)state;
    pair_t pair = open_paths_with("NCCL_IB_SPLIT_DATA_ON_QPS", "1");
    block_t block = block_new(2000, 1);
    job_t send, receive;
    post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(block, 1000, 1000, 0));
    UNTIL (pair.near->offers_seen == 1)
        pair_progress(pair);
    queue_pair_close(&pair.far->paths[1]);
    post(pair.near, &send, TRANSPORT_SEND, block_part(block, 0, 1000, 0));
    send.op.finished = count_ending;
    UNTIL (pair.near->paths[0].completed > 0 && pair.near->paths[2].completed > 0)
        pair_progress(pair);
    assert_int_equal(send.op.addend, 0);
    pair_close(pair);
    assert_int_equal(send.op.addend, 1);
    assert_int_equal(send.op.status, TRANSPORT_CANCELLED);
    assert_int_equal(receive.op.status, TRANSPORT_CANCELLED);
    block_free(block);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(whole_messages_take_the_paths_in_turn),
        RIG_TEST(split_messages_take_them_all),
        RIG_TEST(adaptive_routing_puts_the_notice_after_the_data),
        RIG_TEST(paths_may_overtake_each_other),
        RIG_TEST(a_tag_may_run_far_ahead),
        RIG_TEST(a_send_on_several_paths_ends_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
