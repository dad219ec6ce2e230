/* 64 communicators on 8 threads, while another thread does what NCCL's service threads do. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/nccl_net/host.h"

enum {
    THREADS = 8,
    PER_THREAD = 8,
    ROUNDS = 20,
    SIZE = 20000,
};

typedef struct {
    void *context;
    link_t link;
} communicator_t;

static communicator_t communicators[THREADS * PER_THREAD];
static pthread_barrier_t connected;
static atomic_int working = THREADS;

static void *move_data(void *argument)
{
    communicator_t *mine = argument;
    for (int i = 0; i < PER_THREAD; i++) {
        mine[i].context = host_init(-1);
        mine[i].link = link_open(mine[i].context);
    }
    pthread_barrier_wait(&connected);

    uint64_t seed = (uint64_t)(mine - communicators);
    for (int turn = 0; turn < ROUNDS * PER_THREAD; turn++) {
        link_t link = mine[turn % PER_THREAD].link;
        buffer_t from = buffer_new(link.sender, SIZE, next_random(&seed));
        buffer_t to = buffer_new(link.receiver, SIZE, 0);
        transfer(from, to, next_random(&seed) % SIZE);
        buffer_free(from);
        buffer_free(to);
        link_close(link_open(communicators->context)); /* children may share a context */
    }
    working--;
    return NULL;
}

static void communicators_run_in_parallel(void **state)
{
    host_load(*state, 12);
    pthread_barrier_init(&connected, NULL, THREADS + 1);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(
            pthread_create(&threads[i], NULL, move_data, &communicators[i * PER_THREAD]), 0);
    pthread_barrier_wait(&connected);

    UNTIL (working == 0) {
        for (int i = 0; i < THREADS * PER_THREAD; i++) {
            buffer_free(buffer_new(communicators[i].link.sender, 64, 0));
            buffer_free(buffer_new(communicators[i].link.receiver, 64, 0));
        }
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS * PER_THREAD; i++) {
        link_close(communicators[i].link);
        SUCCEED(net->finalize(communicators[i].context));
    }
    assert_false(witness_heard(""));
    host_unload();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(communicators_run_in_parallel, argv[argc - 1]),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
