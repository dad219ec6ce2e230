/*
 * What Tenon's RMA table promises beyond the rules of `tenon check`. Ranks are threads. $PLUGIN
 * names the library, and an argument filters the tests by name.
 */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "nccl_gin.h"
#include "nccl_rma.h"
#include "tests/nccl_net/host.h"

enum {
    MOST_RANKS = 4,
    WORDS = 4096,
};

typedef struct {
    int number;
    int ranks;
    void *comm;
    void *context;
    void *window;
    uint32_t aborted;
    uint64_t words[WORDS];
} rank_t;

typedef void part_t(rank_t *self);

static void *library;
static const ncclRma_v17_t *rma;
static handle_t handles[MOST_RANKS];
static void *handle_list[] = {&handles[0], &handles[1], &handles[2], &handles[3]};
static part_t *current_part;
static atomic_int arrivals;

/* A barrier. The rank goes on serving the others. */
static void meet(const rank_t *self)
{
    int everyone = (arrivals++ / self->ranks + 1) * self->ranks;
    UNTIL (arrivals >= everyone)
        if (self->context)
            rma->rmaProgress(self->context);
}

static ncclResult_t create_for_peers(const rank_t *self, int contexts, int *peers, int count,
                                     void **context)
{
    return rma->createContext(self->comm, &(ncclRmaConfig_v17_t){contexts, INT_MIN, peers, count},
                              context);
}

static ncclResult_t create_context(const rank_t *self, int contexts, void **context)
{
    return create_for_peers(self, contexts, (int[]){0, 1, 2, 3}, self->ranks, context);
}

static ncclResult_t register_words(rank_t *self, size_t count, void **window)
{
    return rma->regMrSym(self->comm, self->words, count * sizeof(uint64_t), NCCL_PTR_HOST, 0,
                         window);
}

static void join(rank_t *self, void *listener)
{
    SUCCEED(rma->connect(NULL, handle_list, self->ranks, self->number, listener, &self->comm,
                         &self->aborted));
    SUCCEED(rma->closeListen(listener));
    SUCCEED(create_context(self, 2, &self->context));
    SUCCEED(register_words(self, WORDS, &self->window));
}

static void leave(rank_t *self)
{
    if (!self->comm)
        return;
    SUCCEED(rma->destroyContext(self->context));
    SUCCEED(rma->deregMrSym(self->comm, self->window));
    SUCCEED(rma->closeColl(self->comm));
    self->comm = self->context = NULL;
}

static void *play(void *argument)
{
    rank_t *self = argument;
    void *listener;
    SUCCEED(rma->listen(NULL, 0, &handles[self->number], &listener));
    meet(self);
    join(self, listener);
    current_part(self);
    meet(self);
    leave(self);
    return NULL;
}

static void run(int count, part_t *part)
{
    static rank_t ranks[MOST_RANKS];
    pthread_t threads[MOST_RANKS];
    current_part = part;
    arrivals = 0;
    for (int i = 0; i < count; i++) {
        ranks[i] = (rank_t){.number = i, .ranks = count};
        assert_int_equal(pthread_create(&threads[i], NULL, play, &ranks[i]), 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* Defines a test in which `count` ranks, connected and with a window each, run the block after it.
 */
#define TEAM_TEST(name, count)                                                                     \
    static part_t name##_part;                                                                     \
    static void name(void **state)                                                                 \
    {                                                                                              \
        (void)state;                                                                               \
        run(count, name##_part);                                                                   \
    }                                                                                              \
    static void name##_part(rank_t *self)

static ncclResult_t await(const rank_t *self, void *request)
{
    int done = 0;
    ncclResult_t result;
    UNTIL ((result = rma->test(self->comm, request, &done)) != ncclSuccess || done)
        continue;
    return result;
}

static ncclResult_t increment(const rank_t *self, void *context, int rank, void *window,
                              uint64_t offset)
{
    void *request;
    ncclResult_t result = rma->iputSignal(context, 0, 0, NULL, 0, 0, NULL, (uint32_t)rank, offset,
                                          window, 0, NCCL_NET_SIGNAL_OP_INC, true, 0, &request);
    return result == ncclSuccess ? await(self, request) : result;
}

static bool has_error(const rank_t *self)
{
    bool answer;
    SUCCEED(rma->queryLastError(self->context, &answer));
    return answer;
}

static void refused(ncclResult_t result, const char *words)
{
    assert_int_equal(result, ncclInvalidArgument);
    assert_true(witness_heard(words));
    witness_forget();
}

TEAM_TEST(bad_arguments_are_refused_and_do_no_harm, 1)
{
    void *context = self->context, *window = self->window, *request = NULL;
    const size_t end = sizeof self->words;
    refused(rma->iput(context, 2, 0, window, 8, 0, window, 0, 0, &request), "no context 2");
    refused(rma->iput(context, -1, 0, window, 8, 0, window, 0, 0, &request), "no context -1");
    refused(rma->iput(context, 0, 0, window, 8, 0, window, 1, 0, &request), "no rank 1");
    refused(rma->iput(context, 0, end - 7, window, 8, 0, window, 0, 0, &request), "the source");
    refused(rma->iput(context, 0, 0, window, 8, end - 7, window, 0, 0, &request),
            "the destination");
    refused(rma->iput(context, 0, 0, window, 16, -8, window, 0, 0, &request), "the destination");
    refused(rma->iput(context, 0, 0, NULL, 8, 0, window, 0, 0, &request), "the source");
    refused(rma->iput(context, 0, 0, window, SIZE_MAX, 0, window, 0, 0, &request), "at most");
    refused(rma->iget(context, 0, end, window, 1, 0, window, 0, 0, &request), "the source");
    refused(rma->iget(context, 0, 0, window, 1, end, window, 0, 0, &request), "the destination");
    refused(rma->iflush(context, 0, window, 7, &request), "no rank 7");
    refused(increment(self, context, 0, window, end), "the signal");
    refused(increment(self, context, 0, NULL, 0), "the signal");
    refused(increment(self, context, 0, window, 4), "not aligned");

    self->words[1] = 5;
    refused(rma->iputSignal(context, 0, 8, window, 8, 16, window, 0, 0, window, 1, 3, true, 0,
                            &request),
            "no signal operation 3");
    assert_null(request);
    SUCCEED(increment(self, context, 0, window, end - 8));
    assert_true(self->words[2] == 0 && self->words[WORDS - 1] == 1);
    assert_false(has_error(self));
}

TEAM_TEST(each_rank_has_its_own_bounds, 3)
{
    void *window;
    SUCCEED(register_words(self, (size_t)self->number, &window));
    assert_int_equal(increment(self, self->context, 0, window, 0), ncclInvalidArgument);
    assert_int_equal(increment(self, self->context, 1, window, 8), ncclInvalidArgument);
    SUCCEED(increment(self, self->context, 2, window, 8));
    meet(self);
    assert_int_equal(self->words[1], self->number == 2 ? 3 : 0);
    SUCCEED(rma->deregMrSym(self->comm, window));
}

TEAM_TEST(the_target_refuses_a_region_that_it_has_dropped, 2)
{
    void *window;
    SUCCEED(register_words(self, 1, &window));
    if (self->number == 1)
        SUCCEED(rma->deregMrSym(self->comm, window));
    meet(self);
    if (self->number == 0) {
        assert_int_equal(increment(self, self->context, 1, window, 0), ncclInvalidUsage);
        assert_true(has_error(self));
        SUCCEED(rma->deregMrSym(self->comm, window));
    }
    meet(self);
    assert_int_equal(self->words[0], 0);
}

TEAM_TEST(collective_calls_fail_everywhere_or_nowhere, 3)
{
    void *made = NULL;
    bool is_odd = self->number == 1;
    assert_int_equal(
        rma->regMrSym(self->comm, self->words, 8, is_odd ? 99 : NCCL_PTR_HOST, 0, &made),
        is_odd ? ncclInvalidArgument : ncclRemoteError);
    assert_int_equal(create_context(self, is_odd ? INT_MAX : 1, &made),
                     is_odd ? ncclInvalidArgument : ncclRemoteError);
    assert_int_equal(create_context(self, 1 + is_odd, &made), ncclInvalidUsage);
    assert_int_equal(is_odd ? create_context(self, 1, &made) : register_words(self, 1, &made),
                     ncclInvalidUsage);
    assert_null(made);

    SUCCEED(register_words(self, 1, &made));
    SUCCEED(increment(self, self->context, self->number, made, 0));
    assert_int_equal(self->words[0], 1);
    SUCCEED(rma->deregMrSym(self->comm, made));
}

TEAM_TEST(a_context_reaches_only_its_peers, 4)
{
    void *rail;
    SUCCEED(create_for_peers(self, 1, (int[]){self->number % 2, self->number % 2 + 2}, 2, &rail));
    for (int rank = 0; rank < self->ranks; rank++)
        assert_int_equal(increment(self, rail, rank, self->window, 0),
                         rank % 2 == self->number % 2 ? ncclSuccess : ncclInvalidArgument);
    meet(self);
    assert_int_equal(self->words[0], 2);
    SUCCEED(rma->destroyContext(rail));
}

/* No stride gives these: rank 1 lists 0 and 2, they list only rank 1, and rank 3 lists nobody. */
TEAM_TEST(a_peer_list_can_be_uneven_or_empty, 4)
{
    int lists[][2] = {{1}, {0, 2}, {1}, {0}}, counts[] = {1, 2, 1, 0};
    void *context;
    SUCCEED(create_for_peers(self, 2, lists[self->number], counts[self->number], &context));
    for (int rank = 0; rank < self->ranks; rank++) {
        bool is_listed = abs(rank - self->number) == 1 && rank < 3 && self->number < 3;
        assert_int_equal(increment(self, context, rank, self->window, 0),
                         is_listed ? ncclSuccess : ncclInvalidArgument);
    }
    meet(self);
    assert_int_equal(self->words[0], counts[self->number]);
    SUCCEED(rma->destroyContext(context));
}

TEAM_TEST(a_bad_peer_list_is_refused, 1)
{
    void *context = NULL;
    refused(create_for_peers(self, 1, (int[]){1}, 1, &context), "has rank 1");
    refused(create_for_peers(self, 1, (int[]){-1}, 1, &context), "has rank -1");
    refused(create_for_peers(self, 1, NULL, 1, &context), "no list of 1");
    refused(create_for_peers(self, 1, (int[]){0}, -1, &context), "no list of -1");
    assert_null(context);
}

/* Rank 0 makes no call but the posts, so whatever arrives has left in one of them. */
TEAM_TEST(an_aggregate_leaves_with_its_last_operation, 2)
{
    static atomic_int stage;
    void *request;
    if (self->number == 0) {
        for (int i = 0; i < 3; i++) {
            SUCCEED(rma->iputSignal(self->context, 0, 0, NULL, 0, 0, NULL, 1, 0, self->window, 0,
                                    NCCL_NET_SIGNAL_OP_INC, true,
                                    i < 2 ? ncclRmaOptFlagsAggregateRequests : 0, &request));
            stage++;
            UNTIL (stage % 2 == 0)
                continue;
        }
        return;
    }
    for (int i = 0; i < 3; i++, stage++) {
        UNTIL (stage % 2 == 1)
            continue;
        for (int turn = 0; turn < 20; turn++, usleep(1000))
            SUCCEED(rma->rmaProgress(self->context));
        UNTIL (i < 2 || self->words[0] == 3)
            SUCCEED(rma->rmaProgress(self->context));
        assert_int_equal(self->words[0], i < 2 ? 0 : 3);
    }
}

TEAM_TEST(an_abort_ends_a_collective_call, 2)
{
    void *window = NULL;
    self->aborted = self->number == 0;
    if (self->number == 0)
        assert_int_equal(register_words(self, 1, &window), ncclInternalError);
    meet(self);
    assert_null(window);
}

TEAM_TEST(a_flush_waits_for_the_gets_before_it, 2)
{
    const size_t half = sizeof self->words / 2;
    fill_pattern(self->words, half, (uint64_t)self->number);
    meet(self);
    uint32_t other = 1 - (uint32_t)self->number;
    if (self->number == 0) {
        void *get, *flush;
        int done;
        SUCCEED(
            rma->iget(self->context, 1, 0, self->window, half, half, self->window, other, 0, &get));
        SUCCEED(rma->iflush(self->context, 1, self->window, other, &flush));
        SUCCEED(await(self, flush));
        assert_true(has_pattern(&self->words[WORDS / 2], half, other));
        SUCCEED(rma->test(self->comm, get, &done));
        assert_true(done);
    } else {
        usleep(100000);
    }
}

TEAM_TEST(closing_drops_open_requests, 2)
{
    void *extra, *request;
    SUCCEED(create_context(self, 1, &extra));
    /* The target goes last: once it has closed its end, a put to it rightly fails. */
    for (int turn = 1; turn >= 0; turn--) {
        for (int i = 0; self->number == turn && i < 500; i++)
            SUCCEED(rma->iput(extra, 0, 0, self->window, 8, 8, self->window, 0, 0, &request));
        if (self->number == turn)
            SUCCEED(rma->destroyContext(extra));
        meet(self);
    }
    SUCCEED(increment(self, self->context, 0, self->window, 0));
    assert_false(has_error(self));
}

static void *signal_everyone(void *argument)
{
    const rank_t *self = argument;
    for (int i = 0; i < 50 * self->ranks; i++)
        SUCCEED(increment(self, self->context, i % self->ranks, self->window, 0));
    return NULL;
}

/* As in NCCL, where the proxy thread runs while the main thread registers. */
TEAM_TEST(collective_calls_overlap_traffic, 3)
{
    pthread_t proxy;
    assert_int_equal(pthread_create(&proxy, NULL, signal_everyone, self), 0);
    for (int i = 0; i < 5; i++) {
        void *window, *context;
        SUCCEED(register_words(self, 1, &window));
        SUCCEED(create_context(self, 1, &context));
        SUCCEED(rma->destroyContext(context));
        SUCCEED(rma->deregMrSym(self->comm, window));
    }
    meet(self);
    UNTIL (pthread_tryjoin_np(proxy, NULL) == 0)
        SUCCEED(rma->rmaProgress(self->context));
    meet(self);
    assert_int_equal(self->words[0], 50 * self->ranks);
}

TEAM_TEST(a_rank_that_closes_first_is_no_error, 2)
{
    if (self->number == 1)
        leave(self);
    meet(self);
    if (self->number == 0) {
        void *window;
        for (int i = 0; i < 20; i++, usleep(5000))
            assert_false(has_error(self));
        assert_int_equal(register_words(self, 1, &window), ncclRemoteError);
        assert_int_equal(increment(self, self->context, 1, self->window, 0), ncclRemoteError);
    }
}

static void connect_fails_if_a_rank_gave_up(void **state)
{
    (void)state;
    void *listeners[2], *comm = NULL;
    for (int i = 0; i < 2; i++)
        SUCCEED(rma->listen(NULL, 0, &handles[i], &listeners[i]));
    SUCCEED(rma->closeListen(listeners[0]));
    assert_int_equal(rma->connect(NULL, handle_list, 2, 2, listeners[1], &comm, NULL),
                     ncclInvalidArgument);
    assert_int_equal(rma->connect(NULL, handle_list, 2, 1, listeners[1], &comm, NULL),
                     ncclRemoteError);
    assert_null(comm);
    SUCCEED(rma->closeListen(listeners[1]));
}

static void an_abort_ends_connect(void **state)
{
    (void)state;
    void *listeners[2], *comm = NULL;
    for (int i = 0; i < 2; i++)
        SUCCEED(rma->listen(NULL, 0, &handles[i], &listeners[i]));
    assert_int_equal(rma->connect(NULL, handle_list, 2, 1, listeners[1], &comm, &(uint32_t){1}),
                     ncclInternalError);
    assert_null(comm);
    for (int i = 0; i < 2; i++)
        SUCCEED(rma->closeListen(listeners[i]));
}

static int descriptors_before;
static void *instance;

static int start(void **state)
{
    (void)state;
    witness_forget();
    SUCCEED(rma->init(&instance, 1, host_log));
    descriptors_before = count_descriptors();
    return 0;
}

static int stop(void **state)
{
    (void)state;
    SUCCEED(rma->finalize(instance));
    assert_int_equal(count_descriptors(), descriptors_before);
    return 0;
}

static void a_rank_that_exits_fails_only_what_is_addressed_to_it(void **state)
{
    static rank_t self;
    int pipes[2][2];
    assert_true(pipe(pipes[0]) == 0 && pipe(pipes[1]) == 0);
    pid_t child = fork();
    self = (rank_t){.number = child == 0, .ranks = 2};
    int other = 1 - self.number;
    start(state);
    void *listener;
    SUCCEED(rma->listen(NULL, 0, &handles[self.number], &listener));
    assert_int_equal(write(pipes[other][1], &handles[self.number], sizeof *handles),
                     sizeof *handles);
    assert_int_equal(read(pipes[self.number][0], &handles[other], sizeof *handles),
                     sizeof *handles);
    join(&self, listener);
    if (child == 0)
        raise(SIGKILL);

    UNTIL (witness_heard("rank 1 of 2 has gone without closing"))
        SUCCEED(rma->rmaProgress(self.context));
    assert_false(has_error(&self));
    assert_int_equal(increment(&self, self.context, 1, self.window, 0), ncclRemoteError);
    assert_true(has_error(&self));
    SUCCEED(rma->rmaProgress(self.context));
    SUCCEED(increment(&self, self.context, 0, self.window, 0));
    assert_int_equal(self.words[0], 1);

    leave(&self);
    stop(state);
    waitpid(child, NULL, 0);
    for (int i = 0; i < 4; i++)
        close(pipes[i / 2][i % 2]);
}

/* As NCCL 2.28.7 to 2.29.7 do, once the communicator that called init has been destroyed. */
TEAM_TEST(finalize_may_come_more_often_than_init, 1)
{
    SUCCEED(rma->finalize(NULL));
    SUCCEED(rma->finalize(instance));
    SUCCEED(increment(self, self->context, 0, self->window, 0));
    leave(self);
    ncclNetProperties_v12_t properties;
    SUCCEED(rma->getProperties(0, &properties));
}

TEAM_TEST(query_last_error_takes_the_struct_of_nccl_2_30_3, 2)
{
    if (self->number == 1)
        leave(self);
    meet(self);
    if (self->number == 1)
        return;
    const ncclGin_v13_t *gin = dlsym(library, "ncclGinPlugin_v13");
    struct {
        void *collComm;
        int nRanks;
    } proxy_context = {self->comm, self->ranks};
    bool failed = true;
    SUCCEED(gin->queryLastError(&proxy_context, &failed));
    assert_false(failed);
    assert_int_equal(increment(self, self->context, 1, self->window, 0), ncclRemoteError);
    SUCCEED(gin->queryLastError(&proxy_context, &failed));
    assert_true(failed);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int argc, char **argv)
{
    library = dlopen(getenv("PLUGIN"), RTLD_NOW);
    if (!library || !(rma = dlsym(library, "ncclRmaPlugin_v17"))) {
        print_error("%s\n", dlerror());
        return 1;
    }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    setenv("CMOCKA_TEST_ABORT", "1", true); /* a failure cannot jump out of another thread */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_that_exits_fails_only_what_is_addressed_to_it),
        TEST(finalize_may_come_more_often_than_init),
        TEST(query_last_error_takes_the_struct_of_nccl_2_30_3),
        TEST(bad_arguments_are_refused_and_do_no_harm),
        TEST(each_rank_has_its_own_bounds),
        TEST(the_target_refuses_a_region_that_it_has_dropped),
        TEST(collective_calls_fail_everywhere_or_nowhere),
        TEST(a_context_reaches_only_its_peers),
        TEST(a_peer_list_can_be_uneven_or_empty),
        TEST(a_bad_peer_list_is_refused),
        TEST(an_aggregate_leaves_with_its_last_operation),
        TEST(an_abort_ends_a_collective_call),
        TEST(an_abort_ends_connect),
        TEST(a_flush_waits_for_the_gets_before_it),
        TEST(closing_drops_open_requests),
        TEST(collective_calls_overlap_traffic),
        TEST(a_rank_that_closes_first_is_no_error),
        TEST(connect_fails_if_a_rank_gave_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
