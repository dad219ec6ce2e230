/* Many connections on several threads, sharing only what transport.h lets them share. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "tests/transport/rig.h"

enum {
    THREADS = 8,
    PAIRS_PER_THREAD = 8,
    ROUNDS = 10,
    SIZE = 3000,
};

static void *exchange(void *argument)
{
    const block_t *counter = argument;
    assert_int_equal(transport_start(), TRANSPORT_OK);
    pair_t pairs[PAIRS_PER_THREAD];
    for (int i = 0; i < PAIRS_PER_THREAD; i++)
        pairs[i] = pair_open(NULL);

    for (uint64_t turn = 0; turn < (uint64_t)ROUNDS * PAIRS_PER_THREAD; turn++) {
        pair_t pair = pairs[turn % PAIRS_PER_THREAD];
        block_t from = block_new(SIZE, turn), to = block_new(2 * (size_t)SIZE, ~turn);
        job_t jobs[4];
        post(pair.far, &jobs[0], TRANSPORT_RECEIVE, block_part(to, 0, SIZE, 0));
        post(pair.near, &jobs[1], TRANSPORT_SEND, block_part(from, 0, SIZE, 0));
        post_remote(pair.near, &jobs[2], TRANSPORT_PUT, block_part(from, 0, SIZE, 0),
                    transport_key(to.region), to.bytes + SIZE);
        post_remote(pair.near, &jobs[3], TRANSPORT_SIGNAL, (transport_buffer_t){.size = 3},
                    transport_key(counter->region), counter->bytes);
        for (int i = 0; i < 4; i++)
            assert_int_equal(pair_finish(pair, &jobs[i]), TRANSPORT_OK);
        assert_true(has_pattern(to.bytes, SIZE, turn) && has_pattern(to.bytes + SIZE, SIZE, turn));
        block_free(from);
        block_free(to);
    }
    for (int i = 0; i < PAIRS_PER_THREAD; i++)
        pair_close(pairs[i]);
    transport_stop();
    return NULL;
}

static void signals_from_all_threads_sum_exactly(void **state)
{
    (void)state;
    block_t counter = block_new(sizeof(uint64_t), 0);
    const uint64_t *sum = memset(counter.bytes, 0, counter.size);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, exchange, &counter), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(*sum, 3 * THREADS * PAIRS_PER_THREAD * ROUNDS);
    block_free(counter);
}

typedef struct {
    transport_verb_t verb;
    block_t target;
    transport_key_t key;
    atomic_int finished;
    transport_status_t status;
} stream_t;

static void *stream_until_refused(void *argument)
{
    stream_t *stream = argument;
    pair_t pair = pair_open(NULL);
    block_t local = block_new(stream->target.size, 1);
    job_t job;
    do {
        post_remote(pair.near, &job, stream->verb, block_part(local, 0, local.size, 0), stream->key,
                    stream->target.bytes);
        stream->status = pair_finish(pair, &job);
        stream->finished++;
    } while (stream->status == TRANSPORT_OK);
    pair_close(pair);
    block_free(local);
    return NULL;
}

/* The sanitizers see to the "untouched": the memory is freed under the stream. */
static void deregistered_memory_is_left_untouched(void **state)
{
    (void)state;
    for (int round = 0; round < 10; round++) {
        stream_t stream = {.verb = round % 2 ? TRANSPORT_PUT : TRANSPORT_GET,
                           .target = block_new(200000, 2)};
        stream.key = transport_key(stream.target.region);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, stream_until_refused, &stream), 0);
        UNTIL (stream.finished > round)
            continue;
        block_free(stream.target);
        pthread_join(thread, NULL);
        /* A target that is half way through an answer cannot say why it stops. */
        assert_true(stream.status == TRANSPORT_REFUSED || stream.status == TRANSPORT_PEER_LOST);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(signals_from_all_threads_sum_exactly),
        RIG_TEST(deregistered_memory_is_left_untouched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
