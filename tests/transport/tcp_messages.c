/* How the TCP transport carries messages: stripes, helper threads, and tags that run ahead. */
#include <dirent.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/transport/tcp/unsent.h"
#include "backends/transport/tcp/wire.h"
#include "tests/transport/rig.h"

static int core_count = 2;

/* Hides the C library's, so that any machine can seem to have cores to spare. */
int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
    (void)pid;
    CPU_ZERO_S(cpusetsize, cpuset);
    for (int core = 0; core < core_count; core++)
        CPU_SET_S(core, cpusetsize, cpuset);
    return 0;
}

static atomic_bool helpers_dawdle;
static atomic_int dawdling_helpers;

/* Likewise, so that a helper can lose its processor just after it has sent. */
ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    bool is_helper = gettid() != getpid();
    if (helpers_dawdle && !is_helper)
        usleep(20000); /* which leaves the stripes to the helper */
    ssize_t sent = syscall(SYS_sendmsg, fd, message, flags);
    if (helpers_dawdle && is_helper && sent == (ssize_t)message->msg_iov->iov_len) {
        dawdling_helpers++;
        usleep(200000);
    }
    return sent;
}

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

static int count_sockets_that_got(uint64_t bytes)
{
    int count = 0;
    for (int fd = 0; fd < 1024; fd++) {
        struct tcp_info info = {0};
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        count += info.tcpi_bytes_received >= bytes;
    }
    return count;
}

static void ask_for(const char *threads, const char *sockets_each)
{
    setenv("NCCL_SOCKET_NTHREADS", threads, 1);
    rig_restart_with("NCCL_NSOCKS_PERTHREAD", sockets_each);
}

/* All the sends are posted first. */
static void stream(pair_t pair, size_t count, size_t size)
{
    block_t from = block_new(count * size, count), to = block_new(from.size, 0);
    job_t *sends = calloc(count, sizeof *sends), receive;
    for (size_t i = 0; i < count; i++)
        post(pair.near, &sends[i], TRANSPORT_SEND, block_part(from, i * size, size, 0));
    for (size_t i = 0; i < count; i++) {
        post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, i * size, size, 0));
        assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
        assert_int_equal(pair_finish(pair, &sends[i]), TRANSPORT_OK);
    }
    assert_int_equal(memcmp(to.bytes, from.bytes, from.size), 0);
    free(sends);
    block_free(from);
    block_free(to);
}

static void takes_the_settings_that_nccl_takes(void **state)
{
    (void)state;
    static const struct {
        const char *threads, *sockets_each;
        int paths;
    } cases[] = {
        {"", "", 1},        {"2", "", 3},    {"2", "4", 9},
        {"0x2", "010", 17}, {"-2", "-2", 1}, {"0", "4", 1},
        {"2", "0", 1},      {"-1", "4", 1},  {"99", "1", 17},
        {"5", "99", 61},    {"2 ", "3x", 7}, {"many", "4", 1},
        {"", "8", 9},       {"16", "4", 65}, {"99999999999999999999", "1", 1},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ask_for(cases[i].threads, cases[i].sockets_each);
        int before = count_descriptors();
        pair_t pair = pair_open(NULL);
        assert_int_equal(count_descriptors() - before, 2 * cases[i].paths);
        stream(pair, 1, MIB + 1);
        pair_close(pair);
    }
}

static void every_path_carries_its_share(void **state)
{
    (void)state;
    ask_for("2", "2");
    static const struct {
        size_t count, size;
        int busy_paths;
    } cases[] = {
        {1, 5 * 100000UL, 5}, {100, 10000, 5}, {600, 2000, 5}, {600, 128, 1}, {1, 8192, 1}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        pair_t pair = pair_open(NULL);
        stream(pair, cases[i].count, cases[i].size);
        assert_int_equal(count_sockets_that_got(cases[i].count * cases[i].size / 6),
                         cases[i].busy_paths);
        pair_close(pair);
    }
}

static void the_listener_follows_the_caller(void **state)
{
    (void)state;
    ask_for("1", "3");
    transport_address_t address;
    transport_listener_t *listener =
        transport_listen(&(transport_options_t){.traffic_class = -1}, &address);
    pair_t pairs[] = {{.near = transport_connect(&ungrouped, &address, 0)},
                      {.near = transport_connect(&ungrouped, &address, 1)}};
    UNTIL (pairs[0].far &&pairs[1].far) {
        pair_progress(pairs[1]);
        pair_progress(pairs[0]);
        transport_connection_t *far;
        if (transport_accept(listener, &far) == TRANSPORT_OK)
            pairs[transport_label(far)].far = far;
    }
    for (size_t i = 0; i < COUNT(pairs); i++) {
        stream(pairs[i], 3, MIB);
        pair_close(pairs[i]);
    }
    transport_close_listener(listener);
}

static void threads_help_where_cores_are_spare(void **state)
{
    (void)state;
    for (core_count = 16; core_count >= 2; core_count /= 8) {
        ask_for("2", "2");
        pair_t pair = pair_open(NULL);
        stream(pair, 40, 20000);
        int before = count_threads();
        stream(pair, 40, 300001);
        /* A sanitizer may add a thread of its own to the first that is started. */
        assert_in_range(count_threads() - before, core_count == 2 ? 0 : 4, core_count == 2 ? 0 : 5);

        /* Under the sanitizers: nothing touches the memory once the connection is closed. */
        block_t from = block_new((size_t)32 * MIB, 1), to = block_new(from.size, 2);
        job_t send, receive;
        post(pair.near, &send, TRANSPORT_SEND, block_part(from, 0, from.size, 0));
        post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, 0, to.size, 0));
        pair_progress(pair);
        pair_close(pair);
        block_free(from);
        block_free(to);
    }
    core_count = 2;
}

static void a_send_succeeds_if_its_receiver_closes_before_a_helper_reports(void **state)
{
    (void)state;
    core_count = 16;
    ask_for("1", "1");
    core_count = 2;
    block_t from = block_new(300000, 1), to = block_new(from.size, 2);
    helpers_dawdle = true;
    UNTIL (dawdling_helpers > 0) {
        pair_t pair = pair_open(NULL);
        job_t send, receive;
        post(pair.near, &send, TRANSPORT_SEND, block_part(from, 0, from.size, 0));
        post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, 0, to.size, 0));
        assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
        transport_close(pair.far);
        pair.far = NULL;
        assert_int_equal(pair_finish(pair, &send), TRANSPORT_OK);
        pair_close(pair);
    }
    helpers_dawdle = false;
    block_free(from);
    block_free(to);
}

static void a_peer_that_leaves_in_mid_message_is_lost(void **state)
{
    (void)state;
    ask_for("2", "2");
    pair_t pair = pair_open(NULL);
    block_t from = block_new((size_t)64 * MIB, 1), to = block_new(from.size, 2);
    job_t sends[2], receives[2];
    const size_t sizes[] = {200000, from.size};
    for (size_t i = 0; i < 2; i++) {
        post(pair.near, &sends[i], TRANSPORT_SEND, block_part(from, 0, sizes[i], 0));
        post(pair.far, &receives[i], TRANSPORT_RECEIVE, block_part(to, 0, sizes[i], 0));
    }
    assert_int_equal(pair_finish((pair_t){.near = pair.near}, &sends[0]), TRANSPORT_OK);
    transport_close(pair.near);
    pair.near = NULL;
    assert_int_equal(sends[1].op.status, TRANSPORT_CANCELLED);
    assert_int_equal(pair_finish(pair, &receives[0]), TRANSPORT_OK);
    assert_int_equal(pair_finish(pair, &receives[1]), TRANSPORT_PEER_LOST);
    pair_close(pair);
    block_free(from);
    block_free(to);
}

/* The kernel may be told to keep little unsent, but not for a peer that has stopped receiving. */
static void sends_finish_into_the_whole_buffer(void **state)
{
    (void)state;
    setenv("NCCL_SOCKET_SNDBUF", "200000", 1);
    setenv("NCCL_SOCKET_RCVBUF", "8192", 1);
    ask_for("0", "1");
    unsetenv("NCCL_SOCKET_SNDBUF");
    unsetenv("NCCL_SOCKET_RCVBUF");
    pair_t pair = pair_open(NULL);
    block_t block = block_new(70000, 1);
    job_t send;
    for (int i = 0; i < 3; i++) {
        post(pair.near, &send, TRANSPORT_SEND, block_part(block, 0, block.size, 0));
        assert_int_equal(pair_finish((pair_t){.near = pair.near}, &send), TRANSPORT_OK);
    }
    pair_close(pair);
    block_free(block);
}

/* The kernel's limit after a message is written in two parts, the second of 1 MiB. */
static int unsent_limit_after(size_t size)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0), limit = -1;
    unsent_t unsent = {0};
    unsent_adjust(&unsent, fd, size, size - (1 << 20));
    unsent_adjust(&unsent, fd, 1 << 20, 1 << 20);
    getsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &limit, &(socklen_t){sizeof limit});
    close(fd);
    return limit;
}

static void a_message_beyond_the_cache_has_the_whole_buffer(void **state)
{
    (void)state;
    assert_int_equal(unsent_limit_after(64 << 20), 0);
    /* A pause between the two writes lifts the limit too. */
    UNTIL (unsent_limit_after(2 << 20) > 0)
        continue;
}

static void early_messages_outlive_their_sender(void **state)
{
    (void)state;
    enum {
        SIZE = 20000
    };
    static const int sent_tags[] = {0, 0, 0, 1}, received_order[] = {3, 0, 1, 2};
    for (int several = 0; several < 2; several++) {
        ask_for(several ? "3" : "0", "1");
        pair_t pair = pair_open(NULL);
        block_t from = block_new(4UL * SIZE, 1), to = block_new(from.size, 2);
        job_t job;
        for (size_t i = 0; i < 4; i++) {
            post(pair.near, &job, TRANSPORT_SEND, block_part(from, i * SIZE, SIZE, sent_tags[i]));
            assert_int_equal(pair_finish((pair_t){.near = pair.near}, &job), TRANSPORT_OK);
        }
        transport_close(pair.near);
        pair.near = NULL;
        for (size_t i = 0; i < 4; i++) {
            size_t place = (size_t)received_order[i];
            post(pair.far, &job, TRANSPORT_RECEIVE,
                 block_part(to, place * SIZE, SIZE, sent_tags[place]));
            assert_int_equal(pair_finish(pair, &job), TRANSPORT_OK);
            for (int turn = 0; turn < 10; turn++)
                pair_progress(pair);
        }
        assert_true(has_pattern(to.bytes, to.size, 1));
        UNTIL (transport_progress(pair.far) == TRANSPORT_PEER_LOST)
            continue;
        pair_close(pair);
        block_free(from);
        block_free(to);
    }
}

/* Gives how many sends of tag 0 finish while the receiver waits for tag 1. The last stays open. */
static size_t run_ahead(pair_t pair, job_t *send, block_t from)
{
    size_t finished = 0;
    for (; finished * from.size < (size_t)256 * MIB; finished++) {
        post(pair.near, send, TRANSPORT_SEND, block_part(from, 0, from.size, 0));
        for (int turn = 0; turn < 2000 && send->op.status == TRANSPORT_PENDING; turn++)
            pair_progress(pair);
        if (send->op.status == TRANSPORT_PENDING)
            break;
    }
    return finished;
}

static void a_tag_that_runs_ahead_is_held_back(void **state)
{
    (void)state;
    ask_for("0", "1");
    pair_t pair = pair_open(NULL);
    block_t from = block_new(100000, 1), to = block_new(from.size, 2);
    job_t early, late, receive;
    post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, 0, to.size, 1));
    size_t finished = run_ahead(pair, &early, from);
    assert_true(finished * from.size < (size_t)8 * UNPACED_BYTES);

    post(pair.near, &late, TRANSPORT_SEND, block_part(from, 0, 5, 1));
    assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
    assert_int_equal(receive.buffers->received, 5);
    for (size_t i = 0; i <= finished; i++) {
        memset(to.bytes, 0, to.size);
        post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, 0, to.size, 0));
        assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
        assert_int_equal(memcmp(to.bytes, from.bytes, to.size), 0);
    }
    assert_int_equal(pair_finish(pair, &early), TRANSPORT_OK);
    pair_close(pair);
    block_free(from);
    block_free(to);
}

static void more_receives_than_offers_can_be_open(void **state)
{
    (void)state;
    enum {
        MESSAGES = 3 * OFFER_WINDOW,
        SIZE = 3 * UNPACED_BYTES / MESSAGES
    };
    static job_t sends[MESSAGES], receives[MESSAGES];
    ask_for("1", "2");
    pair_t pair = pair_open(NULL);
    block_t from = block_new((size_t)MESSAGES * SIZE, 1), to = block_new(from.size, 2);
    for (size_t i = 0; i < MESSAGES; i++) {
        size_t last = MESSAGES - 1 - i;
        post(pair.far, &receives[i], TRANSPORT_RECEIVE, block_part(to, i * SIZE, SIZE, (int)i));
        post(pair.near, &sends[i], TRANSPORT_SEND, block_part(from, last * SIZE, SIZE, (int)last));
    }
    for (size_t i = 0; i < MESSAGES; i++) {
        assert_int_equal(pair_finish(pair, &receives[i]), TRANSPORT_OK);
        assert_int_equal(pair_finish(pair, &sends[MESSAGES - 1 - i]), TRANSPORT_OK);
    }
    assert_int_equal(memcmp(to.bytes, from.bytes, to.size), 0);
    pair_close(pair);
    block_free(from);
    block_free(to);
}

/* The offer of one receive too many reaches a closed socket, whose kernel drops what it holds. */
static void paced_sends_outlive_their_sender(void **state)
{
    (void)state;
    block_t from = block_new(UNPACED_BYTES, 1), to = block_new(from.size, 2);
    for (int several = 0; several < 2; several++) {
        setenv("NCCL_SOCKET_RCVBUF", "65536", 1);
        ask_for(several ? "3" : "0", "1");
        unsetenv("NCCL_SOCKET_RCVBUF");
        pair_t pair = pair_open(NULL);
        stream(pair, 1, UNPACED_BYTES);
        job_t send, receive, spare;
        memset(to.bytes, 0, to.size);
        post(pair.near, &send, TRANSPORT_SEND, block_part(from, 0, from.size, 1));
        post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, 0, to.size, 1));
        UNTIL (send.op.status == TRANSPORT_OK) {
            transport_progress(pair.far);
            for (int turn = 0; turn < 10; turn++)
                transport_progress(pair.near);
        }
        transport_close(pair.near);
        pair.near = NULL;
        post(pair.far, &spare, TRANSPORT_RECEIVE, (transport_buffer_t){0});
        assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
        assert_true(has_pattern(to.bytes, to.size, 1));
        assert_int_equal(pair_finish(pair, &spare), TRANSPORT_PEER_LOST);
        pair_close(pair);
    }
    block_free(from);
    block_free(to);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        RIG_TEST(takes_the_settings_that_nccl_takes),
        RIG_TEST(every_path_carries_its_share),
        RIG_TEST(the_listener_follows_the_caller),
        RIG_TEST(threads_help_where_cores_are_spare),
        RIG_TEST(a_send_succeeds_if_its_receiver_closes_before_a_helper_reports),
        RIG_TEST(a_peer_that_leaves_in_mid_message_is_lost),
        RIG_TEST(sends_finish_into_the_whole_buffer),
        RIG_TEST(a_message_beyond_the_cache_has_the_whole_buffer),
        RIG_TEST(early_messages_outlive_their_sender),
        RIG_TEST(a_tag_that_runs_ahead_is_held_back),
        RIG_TEST(more_receives_than_offers_can_be_open),
        RIG_TEST(paced_sends_outlive_their_sender),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
