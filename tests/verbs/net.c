/* The net plugin on verbs, where `tenon check` does not look. $PLUGIN names the library. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/nccl_net/host.h"

enum {
    IN_FLIGHT = 8,
    MESSAGE_BYTES = 256 * 1024,
    KILL_AFTER = 12,
};

/* In memory that both processes share. */
typedef struct {
    handle_t handle;
    _Atomic bool is_listening;
} meeting_t;

static void *open_end(void *context, meeting_t *meeting, bool sends)
{
    void *comm = NULL, *listener;
    if (sends) {
        UNTIL (meeting->is_listening)
            continue;
        UNTIL (comm)
            SUCCEED(net->connect(context, 0, &meeting->handle, &comm, NULL));
        return comm;
    }
    SUCCEED(net->listen(context, 0, &meeting->handle, &listener));
    meeting->is_listening = true;
    UNTIL (comm)
        SUCCEED(net->accept(listener, &comm, NULL));
    SUCCEED(net->closeListen(listener));
    return comm;
}

static ncclResult_t post_next(buffer_t buffer, bool sends, void **request)
{
    void *data = buffer.bytes, *profile = NULL;
    return sends ? net->isend(buffer.comm, data, buffer.size, 0, buffer.mhandle, NULL, request)
                 : net->irecv(buffer.comm, 1, &data, &buffer.size, &(int){0}, &buffer.mhandle,
                              &profile, request);
}

/* Keeps the pipeline full until something fails. Kills `victim`, unless that is 0, on the way. */
static ncclResult_t stream(buffer_t buffer, bool sends, pid_t victim)
{
    void *requests[IN_FLIGHT] = {0};
    ncclResult_t result = ncclSuccess;
    for (int turn = 0; result == ncclSuccess; turn++) {
        void **request = &requests[turn % IN_FLIGHT];
        if (*request)
            result = finish(*request, NULL);
        if (result == ncclSuccess)
            result = post_next(buffer, sends, request);
        if (victim && turn == KILL_AFTER)
            kill(victim, SIGKILL);
        assert_true(result == ncclSuccess || turn > KILL_AFTER);
    }
    return result;
}

static void outlive_peer(int version, bool survivor_sends)
{
    meeting_t *meeting =
        mmap(NULL, sizeof *meeting, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int descriptors = count_descriptors();
    witness_forget();
    pid_t victim = fork();
    bool sends = victim ? survivor_sends : !survivor_sends;
    host_load(getenv("PLUGIN"), version);
    void *context = host_init(-1);
    buffer_t buffer = buffer_new(open_end(context, meeting, sends), MESSAGE_BYTES, 1);
    ncclResult_t result = stream(buffer, sends, victim);
    if (!victim)
        _exit(1);

    assert_int_equal(result, ncclRemoteError);
    assert_true(witness_heard("connection of rxe0:1 with 127.0.0.1"));
    int status;
    assert_int_equal(waitpid(victim, &status, 0), victim);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    buffer_free(buffer);
    SUCCEED((sends ? net->closeSend : net->closeRecv)(buffer.comm));
    SUCCEED(net->finalize(context));
    host_unload();
    assert_int_equal(count_descriptors(), descriptors);
    munmap(meeting, sizeof *meeting);
}

static void a_sender_outlives_its_receiver(void **state)
{
    (void)state;
    outlive_peer(12, true);
    outlive_peer(6, true);
}

static void a_receiver_outlives_its_sender(void **state)
{
    (void)state;
    outlive_peer(12, false);
    outlive_peer(6, false);
}

/* NCCL 2.20 to 2.23, where only the sender's buffer is registered by the user. */
static void a_long_send_goes_on_from_where_it_was_cut(void **state)
{
    (void)state;
    host_load(getenv("PLUGIN"), 8);
    void *context = host_init(-1), *listener, *sending = NULL, *receiving = NULL;
    handle_t handle;
    SUCCEED(net->listen(context, 0, &handle, &listener));
    UNTIL (sending &&receiving) {
        if (!sending)
            SUCCEED(net->connect(context, 0, &handle, &sending, NULL));
        if (!receiving)
            SUCCEED(net->accept(listener, &receiving, NULL));
    }
    buffer_t whole = buffer_new(sending, 10000, 1), step = buffer_new(receiving, 4096, 2);
    for (buffer_t rest = whole; rest.size > 0;) {
        void *send, *receive;
        int done[2] = {0}, sent, received;
        SUCCEED(post_next(step, false, &receive));
        SUCCEED(post_next(rest, true, &send));
        UNTIL (done[0] && done[1]) {
            if (!done[0])
                SUCCEED(net->test(send, &done[0], &sent));
            if (!done[1])
                SUCCEED(net->test(receive, &done[1], &received));
        }
        assert_int_equal(sent, rest.size < step.size ? rest.size : step.size);
        assert_int_equal(received, sent);
        assert_memory_equal(step.bytes, rest.bytes, (size_t)sent);
        rest.bytes += sent;
        rest.size -= (size_t)sent;
    }
    buffer_free(whole);
    buffer_free(step);
    SUCCEED(net->closeSend(sending));
    SUCCEED(net->closeRecv(receiving));
    SUCCEED(net->closeListen(listener));
    SUCCEED(net->finalize(context));
    host_unload();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sender_outlives_its_receiver),
        cmocka_unit_test(a_receiver_outlives_its_sender),
        cmocka_unit_test(a_long_send_goes_on_from_where_it_was_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
