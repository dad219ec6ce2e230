#include "tests/transport/messages.h"

#include <string.h>

#include "tests/support/fuzz.h"
#include "tests/transport/rig.h"

static void messages_arrive_whole_and_no_more(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    for (size_t i = 0; i < SIZE_COUNT; i++) {
        size_t size = telling_sizes[i];
        block_t from = block_new(size + 1, i), to = block_new(size + 64, 99);
        fill_pattern(to.bytes + size, 64, 77);
        job_t send, receive;
        post(pair.near, &send, TRANSPORT_SEND, block_part(from, 0, size, -5));
        pair_progress(pair);
        post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, 0, size + i % 2 * 64, -5));
        assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
        assert_int_equal(pair_finish(pair, &send), TRANSPORT_OK);
        assert_int_equal(receive.buffers->received, size);
        assert_int_equal(send.buffers->received, size);
        assert_true(has_pattern(to.bytes, size, i));
        assert_true(has_pattern(to.bytes + size, 64, 77));
        block_free(from);
        block_free(to);
    }
    pair_close(pair);
}

static void bursts_keep_their_order_both_ways(void **state)
{
    (void)state;
    enum {
        MESSAGES = 600,
        ROOM = 3000
    };
    static job_t sends[MESSAGES], receives[MESSAGES];
    pair_t pair = pair_open(NULL);
    block_t from = block_new((size_t)MESSAGES * ROOM, 1), to = block_new(from.size, 2);
    uint64_t seed = 3;
    for (size_t i = 0; i < MESSAGES; i++) {
        size_t size = next_random(&seed) % ROOM;
        post(i % 2 ? pair.near : pair.far, &sends[i], TRANSPORT_SEND,
             block_part(from, i * ROOM, size, 0));
        post(i % 2 ? pair.far : pair.near, &receives[i], TRANSPORT_RECEIVE,
             block_part(to, i * ROOM, ROOM, 0));
    }
    for (size_t i = 0; i < MESSAGES; i++) {
        assert_int_equal(pair_finish(pair, &receives[i]), TRANSPORT_OK);
        assert_int_equal(pair_finish(pair, &sends[i]), TRANSPORT_OK);
        assert_int_equal(receives[i].buffers->received, sends[i].buffers->size);
        assert_memory_equal(to.bytes + i * ROOM, from.bytes + i * ROOM, sends[i].buffers->size);
    }
    pair_close(pair);
    block_free(from);
    block_free(to);
}

static void tags_pick_buffers_of_the_oldest_receive(void **state)
{
    (void)state;
    static const int wanted[TRANSPORT_MAX_BUFFERS] = {4, 9, 4, 0, 1, 2, 3, -1};
    static const size_t arrival[TRANSPORT_MAX_BUFFERS] = {7, 1, 0, 6, 5, 2, 4, 3};
    pair_t pair = pair_open(NULL);
    block_t from = block_new(1000, 1), to = block_new(1000, 2);
    job_t group, later, sends[TRANSPORT_MAX_BUFFERS + 1];
    group.op = (transport_op_t){
        .verb = TRANSPORT_RECEIVE, .count = TRANSPORT_MAX_BUFFERS, .buffers = group.buffers};
    for (size_t i = 0; i < TRANSPORT_MAX_BUFFERS; i++)
        group.buffers[i] = block_part(to, i * 100, 100, wanted[i]);
    assert_int_equal(transport_post(pair.far, &group.op), TRANSPORT_OK);
    post(pair.far, &later, TRANSPORT_RECEIVE, block_part(to, 800, 100, 4));

    for (size_t i = 0; i < TRANSPORT_MAX_BUFFERS; i++) {
        assert_int_equal(group.op.status, TRANSPORT_PENDING);
        size_t slot = arrival[i];
        post(pair.near, &sends[i], TRANSPORT_SEND,
             block_part(from, slot * 100, slot * 10, wanted[slot]));
        pair_progress(pair);
    }
    post(pair.near, &sends[8], TRANSPORT_SEND, block_part(from, 800, 80, 4));
    assert_int_equal(pair_finish(pair, &group), TRANSPORT_OK);
    assert_int_equal(pair_finish(pair, &later), TRANSPORT_OK);
    for (size_t i = 0; i <= TRANSPORT_MAX_BUFFERS; i++) {
        const transport_buffer_t *buffer = i < 8 ? &group.buffers[i] : later.buffers;
        assert_int_equal(buffer->received, i * 10);
        assert_memory_equal(buffer->data, from.bytes + i * 100, i * 10);
    }
    pair_close(pair);
    block_free(from);
    block_free(to);
}

static void a_message_that_does_not_fit_is_cut_or_fails_both_ends(void **state)
{
    (void)state;
    for (size_t size = 101; size <= MIB; size *= 10000) {
        pair_t pair = pair_open(NULL);
        block_t from = block_new(MIB, 1), to = block_new(200, 2);
        fill_pattern(to.bytes + 100, 100, 3);
        job_t send, receive;
        witness_forget();
        post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, 0, 100, 0));
        post(pair.near, &send, TRANSPORT_SEND, block_part(from, 0, size, 0));
        if (transport_device(0)->cuts_messages) {
            assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
            assert_int_equal(pair_finish(pair, &send), TRANSPORT_OK);
            assert_int_equal(send.buffers->received, 100);
            assert_int_equal(receive.buffers->received, 100);
            assert_true(has_pattern(to.bytes, 100, 1));
        } else {
            assert_int_equal(pair_finish(pair, &receive), TRANSPORT_MISMATCH);
            UNTIL (transport_progress(pair.near) != TRANSPORT_OK)
                continue;
            assert_int_equal(transport_progress(pair.near), TRANSPORT_MISMATCH);
            assert_true(witness_heard("larger"));
            assert_true(has_pattern(to.bytes, 100, 2));
        }
        assert_true(has_pattern(to.bytes + 100, 100, 3));
        pair_close(pair);
        block_free(from);
        block_free(to);
    }
}

/* Ranks that share a connection, as under PXN: each has a tag, and a message for each step */

enum {
    RANKS = 3,
    STEPS = 40,
};

typedef struct {
    pair_t pair;
    uint64_t seed;
    size_t room; /* for each message */
    block_t from;
    block_t to;
    job_t sends[RANKS][STEPS];
    job_t receives[STEPS];
    size_t sent[RANKS];
    size_t posted;
    size_t received;
} sharing_t;

static transport_buffer_t place_of(const sharing_t *sharing, block_t block, int rank, size_t step)
{
    return block_part(block, (step * RANKS + (size_t)rank) * sharing->room, sharing->room,
                      rank - 1);
}

static void send_next(sharing_t *sharing, int rank)
{
    size_t step = sharing->sent[rank]++;
    transport_buffer_t message = place_of(sharing, sharing->from, rank, step);
    message.size >>= next_random(&sharing->seed) % 4 * 4;
    post(sharing->pair.near, &sharing->sends[rank][step], TRANSPORT_SEND, message);
}

static void receive_next(sharing_t *sharing)
{
    job_t *job = &sharing->receives[sharing->posted];
    for (int rank = 0; rank < RANKS; rank++)
        job->buffers[rank] = place_of(sharing, sharing->to, rank, sharing->posted);
    job->op = (transport_op_t){.verb = TRANSPORT_RECEIVE, .count = RANKS, .buffers = job->buffers};
    assert_int_equal(transport_post(sharing->pair.far, &job->op), TRANSPORT_OK);
    sharing->posted++;
}

static void check_oldest_receive(sharing_t *sharing)
{
    const job_t *job = &sharing->receives[sharing->received];
    if (sharing->received == sharing->posted || job->op.status == TRANSPORT_PENDING)
        return;
    assert_int_equal(job->op.status, TRANSPORT_OK);
    for (int rank = 0; rank < RANKS; rank++) {
        const transport_buffer_t *message = sharing->sends[rank][sharing->received].buffers;
        assert_int_equal(job->buffers[rank].received, message->size);
        assert_int_equal(memcmp(job->buffers[rank].data, message->data, message->size), 0);
    }
    sharing->received++;
}

/* Rank 0 starts `lead` steps ahead, and the receiver keeps no more than `depth` receives open. */
static void share(sharing_t *sharing, size_t lead, size_t depth)
{
    while (sharing->sent[0] < lead)
        send_next(sharing, 0);
    UNTIL (sharing->received == STEPS) {
        int rank = (int)(next_random(&sharing->seed) % (4 * (size_t)RANKS));
        if (rank < RANKS && sharing->sent[rank] < STEPS)
            send_next(sharing, rank);
        if (sharing->posted < STEPS && sharing->posted < sharing->received + depth)
            receive_next(sharing);
        if (next_random(&sharing->seed) % 2)
            pair_progress(sharing->pair);
        check_oldest_receive(sharing);
    }
    for (int rank = 0; rank < RANKS; rank++)
        for (size_t step = 0; step < STEPS; step++)
            assert_int_equal(pair_finish(sharing->pair, &sharing->sends[rank][step]), TRANSPORT_OK);
}

static void tags_may_come_in_any_order(void **state)
{
    (void)state;
    static const struct {
        size_t room, lead, depth;
    } cases[] = {{100, 2, 2}, {100, STEPS, 1}, {20000, 9, 8}, {150000, 0, 3}, {450000, STEPS, 1}};
    static sharing_t sharing;
    for (size_t i = 0; i < COUNT(cases); i++) {
        size_t size = cases[i].room * RANKS * STEPS;
        sharing = (sharing_t){.pair = pair_open(NULL),
                              .seed = FUZZ_SEED + i,
                              .room = cases[i].room,
                              .from = block_new(size, 1),
                              .to = block_new(size, 2)};
        share(&sharing, cases[i].lead, cases[i].depth);
        pair_close(sharing.pair);
        block_free(sharing.from);
        block_free(sharing.to);
    }
    assert_false(witness_heard(""));
}

int test_messages(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(messages_arrive_whole_and_no_more),
        RIG_TEST(bursts_keep_their_order_both_ways),
        RIG_TEST(tags_pick_buffers_of_the_oldest_receive),
        RIG_TEST(a_message_that_does_not_fit_is_cut_or_fails_both_ends),
        RIG_TEST(tags_may_come_in_any_order),
    };
    return cmocka_run_group_tests_name("messages", tests, NULL, NULL);
}
