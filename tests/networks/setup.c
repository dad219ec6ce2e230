/* Making connections on networks that are crowded, filtered or oddly routed. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/transport/greeting.h"
#include "tests/networks/machines.h"
#include "tests/transport/rig.h"

static machine_t here;

static int start(void **state)
{
    static const char *const variables[] = {
        "TENON_PORT_RANGE",     "TENON_PEER_TIMEOUT",    "NCCL_SOCKET_RETRY_CNT",
        "NCCL_SOCKET_NTHREADS", "NCCL_NSOCKS_PERTHREAD",
    };
    for (size_t i = 0; i < COUNT(variables); i++)
        unsetenv(variables[i]);
    setenv("NCCL_SOCKET_IFNAME", "=lo", 1);
    setenv("NCCL_SOCKET_RETRY_SLEEP_MSEC", "10", 1);
    here = machine_new();
    return rig_start(state);
}

static void wait_for(int milliseconds, pair_t pair)
{
    int64_t end = coarse_milliseconds() + milliseconds;
    for (; coarse_milliseconds() < end; usleep(5000))
        pair_progress(pair);
}

static void expect_traffic(pair_t pair, size_t size)
{
    block_t from = block_new(size, 1), to = block_new(size, 2);
    job_t send, receive;
    post(pair.near, &send, TRANSPORT_SEND, block_part(from, 0, size, 0));
    post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, 0, size, 0));
    assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
    assert_int_equal(pair_finish(pair, &send), TRANSPORT_OK);
    assert_true(has_pattern(to.bytes, size, 1));
    block_free(from);
    block_free(to);
}

/* Crowds */

enum {
    CROWD = 2000
};

typedef struct {
    transport_listener_t *listener;
    pair_t pairs[CROWD]; /* a caller's label is its index */
    int size;
    int accepted;
} crowd_t;

static crowd_t crowd;

static void crowd_dial(int size)
{
    transport_address_t address;
    crowd = (crowd_t){.listener = transport_listen(&ungrouped, &address), .size = size};
    for (int i = 0; i < size; i++) {
        crowd.pairs[i].near = transport_connect(&ungrouped, &address, (uint64_t)i);
        assert_non_null(crowd.pairs[i].near);
    }
}

static int crowd_count_connected(void)
{
    int count = 0;
    for (int i = 0; i < crowd.size; i++) {
        transport_status_t status = transport_progress(crowd.pairs[i].near);
        assert_in_range(status, TRANSPORT_OK, TRANSPORT_PENDING);
        count += status == TRANSPORT_OK;
    }
    return count;
}

static void crowd_accept(void)
{
    transport_connection_t *connection;
    for (; transport_accept(crowd.listener, &connection) == TRANSPORT_OK; crowd.accepted++) {
        assert_null(crowd.pairs[transport_label(connection)].far);
        crowd.pairs[transport_label(connection)].far = connection;
    }
}

static void crowd_finish(void)
{
    UNTIL (crowd_count_connected() == crowd.size && crowd.accepted == crowd.size)
        crowd_accept();
    for (int i = 0; i < crowd.size; i++) {
        expect_traffic(crowd.pairs[i], 8);
        pair_close(crowd.pairs[i]);
    }
    transport_close_listener(crowd.listener);
    assert_false(witness_heard(""));
}

static void a_crowd_connects_before_any_accept(void **state)
{
    (void)state;
    machine_run("echo 4096 >/proc/sys/net/core/somaxconn");
    crowd_dial(CROWD);
    UNTIL (crowd_count_connected() == CROWD)
        continue;
    crowd_finish();
}

static void set_soft_limit(int descriptors)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = (rlim_t)descriptors;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static void a_crowd_outgrows_the_soft_limit_on_descriptors(void **state)
{
    (void)state;
    set_soft_limit(count_descriptors() + 10);
    crowd_dial(50);
    set_soft_limit(count_descriptors() + 10);
    crowd_finish();
}

/* With SYN cookies the kernel cannot hold silent callers back, so the listener has to meet them. */
static void a_caller_that_is_turned_away_calls_again(void **state)
{
    (void)state;
    rig_restart_with("NCCL_SOCKET_RETRY_CNT", "0");
    machine_run("echo 2 >/proc/sys/net/ipv4/tcp_syncookies");
    int before = count_descriptors();
    crowd_dial(700);
    for (int i = 0; i < crowd.size; i++)
        crowd_accept();
    assert_int_equal(count_descriptors(), before + 1 + crowd.size + 256);
    crowd_finish();
}

static void connected_means_that_the_other_kernel_has_it(void **state)
{
    (void)state;
    machine_run("echo 2 >/proc/sys/net/ipv4/tcp_syncookies");
    /* To a caller, losing all but its SYN looks the same as a backlog that has just filled. */
    machine_filter("tcp flags & syn == 0 counter drop");
    crowd_dial(3);
    for (int i = 0; i < 20; i++, usleep(5000))
        assert_int_equal(crowd_count_connected(), 0);
    machine_run(MACHINE_HEAL);
    crowd_finish();
}

static void a_short_backlog_loses_nobody(void **state)
{
    (void)state;
    machine_run("echo 8 >/proc/sys/net/core/somaxconn");
    crowd_dial(20);
    int connected = crowd_count_connected();
    assert_in_range(connected, 1, 9);
    crowd_accept();
    assert_true(crowd.accepted >= connected);
    crowd_finish();
}

/* Ports */

static int port_of(const transport_address_t *address)
{
    card_t card;
    memcpy(&card, address, sizeof card);
    return ntohs(card.port);
}

static void listeners_keep_to_their_ports(void **state)
{
    (void)state;
    rig_restart_with("TENON_PORT_RANGE", "40000-40002");
    transport_address_t addresses[4];
    transport_listener_t *listeners[3];
    int seen = 0;
    for (int i = 0; i < 3; i++) {
        listeners[i] = transport_listen(&ungrouped, &addresses[i]);
        assert_in_range(port_of(&addresses[i]), 40000, 40002);
        seen |= 1 << (port_of(&addresses[i]) - 40000);
    }
    assert_int_equal(seen, 7);
    assert_null(transport_listen(&ungrouped, &addresses[3]));
    assert_true(witness_heard("every port of TENON_PORT_RANGE is in use"));

    /* A connection does not keep its listener's port. */
    pair_t pair = pair_connect(listeners[0], &ungrouped, &addresses[0], 0);
    transport_close_listener(listeners[0]);
    listeners[0] = transport_listen(&ungrouped, &addresses[3]);
    assert_int_equal(port_of(&addresses[3]), port_of(&addresses[0]));
    pair_close(pair);
    for (int i = 0; i < 3; i++)
        transport_close_listener(listeners[i]);
}

/* Routes. The far machine listens on its device 0, and this one calls from `device`. */

static machine_t there;

static int start_two(void **state)
{
    start(state);
    transport_stop();
    there = machine_new();
    machines_link(here, there, "nic0", "192.0.2");
    setenv("NCCL_SOCKET_IFNAME", "nic", 1);
    return rig_start(state);
}

/* A transport serves one machine, so the far end is a process of its own. */
static void send_to_the_far_machine(int device, size_t size)
{
    int pipe_ends[2];
    assert_int_equal(pipe(pipe_ends), 0);
    transport_stop();
    transport_address_t address;
    if (fork() == 0) {
        machine_enter(there);
        transport_start();
        transport_listener_t *listener = transport_listen(&ungrouped, &address);
        pair_t pair = {0};
        if (write(pipe_ends[1], &address, sizeof address) == sizeof address)
            UNTIL (transport_accept(listener, &pair.far) == TRANSPORT_OK)
                continue;
        job_t receive;
        post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(block_new(size, 0), 0, size, 0));
        _exit(pair_finish(pair, &receive));
    }
    assert_int_equal(transport_start(), TRANSPORT_OK);
    assert_int_equal(read(pipe_ends[0], &address, sizeof address), sizeof address);
    pair_t pair = {.near =
                       transport_connect(&(transport_options_t){.device = device}, &address, 0)};
    block_t block = block_new(size, 1);
    job_t send;
    post(pair.near, &send, TRANSPORT_SEND, block_part(block, 0, size, 0));
    assert_int_equal(pair_finish(pair, &send), TRANSPORT_OK);
    int status;
    assert_true(wait(&status) > 0 && status == 0);
    pair_close(pair);
    block_free(block);
    close(pipe_ends[0]);
    close(pipe_ends[1]);
}

static void data_leave_by_the_chosen_device(void **state)
{
    (void)state;
    machines_link(here, there, "nic1", "198.51.100");
    machine_run("ip route add 192.0.2.0/24 via 198.51.100.2 dev nic1 table 101 && "
                "ip rule add from 198.51.100.1 table 101");
    send_to_the_far_machine(1, MIB);
    machine_run("test $(ip -s -j link show nic1 | jq '.[0].stats64.tx.bytes') -gt %d", MIB);
}

static void a_device_with_no_route_to_the_peer_uses_another(void **state)
{
    (void)state;
    machine_run("ip link add name nic1 type veth peer name stub && ip link set stub up && "
                "ip address add 198.51.100.1/24 dev nic1 && ip link set nic1 up");
    machine_await_link("nic1");
    send_to_the_far_machine(1, MIB);
}

/* Patience */

static void a_live_peer_that_does_not_receive_is_waited_for(void **state)
{
    (void)state;
    rig_restart_with("TENON_PEER_TIMEOUT", "1");
    pair_t pair = pair_open(NULL);
    block_t from = block_new((size_t)16 * MIB, 1), to = block_new(from.size, 2);
    job_t send, receive;
    post(pair.near, &send, TRANSPORT_SEND, block_part(from, 0, from.size, 0));
    wait_for(4000, pair);
    assert_int_equal(send.op.status, TRANSPORT_PENDING);
    post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, 0, to.size, 0));
    assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
    assert_int_equal(pair_finish(pair, &send), TRANSPORT_OK);
    pair_close(pair);
    block_free(from);
    block_free(to);
}

/* Left to itself, the kernel would give up here in well under a second. */
static void the_kernels_limits_do_not_end_a_connection(void **state)
{
    (void)state;
    machine_run("cd /proc/sys/net/ipv4 && echo 0 | tee tcp_retries2 >tcp_keepalive_probes");
    pair_t pair = pair_open(NULL);
    machine_filter("counter drop");
    job_t send, receive;
    post(pair.near, &send, TRANSPORT_SEND, (transport_buffer_t){0});
    post(pair.far, &receive, TRANSPORT_RECEIVE, (transport_buffer_t){0});
    wait_for(1000, pair);
    machine_run(MACHINE_HEAL);
    assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
    pair_close(pair);
}

/*
 * With no route nothing is ever in flight. The kernel then counts its attempts, those of keepalive
 * included, and ignores the time-out. With four it tries last after 3 s, and gives up after 6.
 */
static void lose_the_route(int idle_ms, int sending_ms)
{
    rig_restart_with("TENON_PEER_TIMEOUT", "7");
    machine_run("echo 4 >/proc/sys/net/ipv4/tcp_retries2");
    pair_t pair = pair_open(NULL);
    machine_run("ip address flush dev lo");
    usleep((useconds_t)idle_ms * 1000);
    job_t send, receive;
    post(pair.near, &send, TRANSPORT_SEND, (transport_buffer_t){0});
    post(pair.far, &receive, TRANSPORT_RECEIVE, (transport_buffer_t){0});
    wait_for(sending_ms, pair);
    machine_run("ip address add 127.0.0.1/8 dev lo");
    assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
    assert_int_equal(pair_finish(pair, &send), TRANSPORT_OK);
    pair_close(pair);
}

static void a_route_may_return_after_the_kernels_last_attempt(void **state)
{
    (void)state;
    lose_the_route(0, 3400);
}

static void a_send_may_begin_late_in_an_outage(void **state)
{
    (void)state;
    lose_the_route(4400, 500);
}

/* Clouds */

static int sockets_on_an_adapter_of(const char *vendor)
{
    machine_run("mount -t tmpfs none /sys/class/net && mkdir -p /sys/class/net/lo/device && "
                "echo %s >/sys/class/net/lo/device/vendor",
                vendor);
    rig_restart_with("NCCL_SOCKET_IFNAME", "=lo");
    machine_run("umount /sys/class/net");
    int before = count_descriptors();
    pair_t pair = pair_open(NULL);
    int sockets = (count_descriptors() - before) / 2;
    expect_traffic(pair, (size_t)3 * MIB);
    pair_close(pair);
    return sockets;
}

static void clouds_get_as_many_sockets_as_from_nccl(void **state)
{
    (void)state;
    assert_int_equal(sockets_on_an_adapter_of("0x1d0f"), 1 + 2 * 8);
    assert_int_equal(sockets_on_an_adapter_of("0x1ae0"), 1 + 4 * 1);
    assert_int_equal(sockets_on_an_adapter_of("0x15b3"), 1);
    setenv("NCCL_SOCKET_NTHREADS", "1", 1);
    assert_int_equal(sockets_on_an_adapter_of("0x1d0f"), 1 + 1 * 8);
    setenv("NCCL_SOCKET_NTHREADS", "0", 1);
    assert_int_equal(sockets_on_an_adapter_of("0x1d0f"), 1);
}

#define ALONE(name) cmocka_unit_test_setup_teardown(name, start, rig_stop)
#define LINKED(name) cmocka_unit_test_setup_teardown(name, start_two, rig_stop)

int main(int argc, char **argv)
{
    machines_begin();
    allow_all_descriptors();
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        ALONE(a_crowd_connects_before_any_accept),
        ALONE(a_crowd_outgrows_the_soft_limit_on_descriptors),
        ALONE(a_caller_that_is_turned_away_calls_again),
        ALONE(connected_means_that_the_other_kernel_has_it),
        ALONE(a_short_backlog_loses_nobody),
        ALONE(listeners_keep_to_their_ports),
        LINKED(data_leave_by_the_chosen_device),
        LINKED(a_device_with_no_route_to_the_peer_uses_another),
        ALONE(a_live_peer_that_does_not_receive_is_waited_for),
        ALONE(the_kernels_limits_do_not_end_a_connection),
        ALONE(a_route_may_return_after_the_kernels_last_attempt),
        ALONE(a_send_may_begin_late_in_an_outage),
        ALONE(clouds_get_as_many_sockets_as_from_nccl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
