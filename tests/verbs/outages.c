/* Peers, networks and addresses that go away. It changes the addresses of tools/rxe-vm's guest. */
#include <linux/filter.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "backends/transport/verbs/connection.h"
#include "tests/verbs/guest.h"

static void give_up_soon(void)
{
    setenv("NCCL_IB_RETRY_CNT", "2", true); /* to Soft-RoCE, 7 means for ever */
    restart_with("NCCL_IB_TIMEOUT", "15");
    unsetenv("NCCL_IB_RETRY_CNT");
}

static void carry_a_message(pair_t pair)
{
    block_t block = block_new(2000, 1);
    deliver(pair, block_part(block, 0, 1000, 0), block_part(block, 1000, 1000, 0));
    block_free(block);
}

static void flush(transport_connection_t *connection, block_t block)
{
    job_t job;
    post(connection, &job, TRANSPORT_FLUSH, block_part(block, 0, block.size, 0));
    assert_int_equal(pair_finish((pair_t){.near = connection}, &job), TRANSPORT_OK);
}

/* As when a cable is pulled: the socket stays open, and the adapter hears nothing. */
static void a_silent_peer_times_out_with_a_report(void **state)
{
    (void)state;
    give_up_soon();
    pair_t pair = pair_open(NULL);
    block_t block = block_new(100, 1);
    queue_pair_close(pair.far->paths);
    job_t put;
    post_remote(pair.near, &put, TRANSPORT_PUT, block_part(block, 0, 8, 0),
                transport_key(block.region), block.bytes + 8);
    assert_int_equal(pair_finish((pair_t){.near = pair.near}, &put), TRANSPORT_PEER_LOST);
    assert_true(witness_heard("a put failed: transport retry counter exceeded (status 12"));
    assert_true(witness_heard("with 127.0.0.1:") && witness_heard(getenv("RXE_ADDR")));
    block_free(block);
    pair_close(pair);
}

static void a_flush_outlives_the_sender(void **state)
{
    (void)state;
    transport_group_t *groups[] = {NULL, transport_open_group(0, NULL)};
    block_t block = block_new(100, 1);
    for (int i = 0; i < 4; i++) {
        pair_t pair = pair_open(groups[i % 2]);
        if (i >= 2)
            flush(pair.far, block);
        transport_close(pair.near);
        UNTIL (transport_progress(pair.far) == TRANSPORT_PEER_LOST)
            continue;
        flush(pair.far, block);
        transport_close(pair.far);
    }
    assert_false(witness_heard(""));
    block_free(block);
    transport_close_group(groups[1]);
}

/* The socket hears nothing more, and its keepalive, if it has one, gives up in 2 s. */
static void cut_management_network(const transport_connection_t *connection)
{
    static const int timers[] = {TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT};
    const struct sock_fprog drop_all = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0)};
    int fd = connection->call.link.fd, unacknowledged;
    UNTIL (ioctl(fd, SIOCOUTQ, &unacknowledged) == 0 && unacknowledged == 0)
        continue;
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &drop_all, sizeof drop_all), 0);
    for (size_t i = 0; i < sizeof timers / sizeof *timers; i++)
        assert_int_equal(setsockopt(fd, IPPROTO_TCP, timers[i], &(int){1}, sizeof(int)), 0);
}

/* The near end times out. The far end then gets the reset that it would once the network is back.
 */
static void lose_both_sockets(pair_t pair)
{
    cut_management_network(pair.near);
    UNTIL (pair.near->has_lost_socket &&pair.far->has_lost_socket) {
        assert_int_equal(transport_progress(pair.near), TRANSPORT_OK);
        assert_int_equal(transport_progress(pair.far), TRANSPORT_OK);
    }
}

static void a_connection_outlives_the_management_network(void **state)
{
    (void)state;
    transport_group_t *group = transport_open_group(0, NULL);
    pair_t pairs[] = {pair_open(NULL), pair_open(group)};
    for (int i = 0; i < 2; i++) {
        lose_both_sockets(pairs[i]);
        uint64_t before = pairs[i].near->paths->posted;
        UNTIL (pairs[i].near->paths->completed > before) /* a probe */
            pair_progress(pairs[i]);
        carry_a_message(pairs[i]);
        pair_close(pairs[i]);
    }
    assert_false(witness_heard(""));
    transport_close_group(group);
}

static void an_end_that_only_waits_notices_a_vanished_machine(void **state)
{
    (void)state;
    give_up_soon();
    pair_t pair = pair_open(NULL);
    queue_pair_close(pair.far->paths);
    cut_management_network(pair.near);
    UNTIL (transport_progress(pair.near) == TRANSPORT_PEER_LOST)
        continue;
    assert_true(witness_heard("a probe of the peer failed"));
    pair_close(pair);
}

/* Closing the descriptor is what the kernel does for a process that is killed. */
static void a_peer_that_dies_before_it_polls_is_noticed_at_once(void **state)
{
    (void)state;
    transport_address_t address;
    transport_listener_t *listener = transport_listen(&ungrouped, &address);
    pair_t pair = {.near = transport_connect(&ungrouped, &address, 0)};
    UNTIL (transport_progress(pair.near) == TRANSPORT_OK)
        if (!pair.far)
            transport_accept(listener, &pair.far);
    close(pair.far->call.link.fd);
    pair.far->call.link.fd = -1;
    UNTIL (transport_progress(pair.near) == TRANSPORT_PEER_LOST)
        assert_false(pair.near->has_lost_socket);
    pair_close(pair);
    transport_close_listener(listener);
}

/* -1 while the port has no GID for RXE_ADDR. */
static int index_of_ipv4_gid(void)
{
    port_state_t now;
    return !port_query(port_of(0), &now) && now.gid.gid.raw[0] == 0 ? (int)now.gid.gid_index : -1;
}

static void run(const char *command)
{
    assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c): the commands are constants */
}

static void a_new_connection_finds_a_gid_that_has_moved(void **state)
{
    (void)state;
    int before = index_of_ipv4_gid();
    run("ip address del $RXE_ADDR/24 dev rxenet");
    UNTIL (index_of_ipv4_gid() < 0)
        continue;
    run("ip address add fe80::77/64 dev rxenet nodad && ip address add $RXE_ADDR/24 dev rxenet");
    UNTIL (index_of_ipv4_gid() >= 0)
        continue;
    assert_int_not_equal(index_of_ipv4_gid(), before);

    pair_t pair = pair_open(NULL);
    block_t block = block_new(100, 1);
    carry_a_message(pair);
    flush(pair.far, block);
    block_free(block);
    pair_close(pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_silent_peer_times_out_with_a_report),
        RIG_TEST(a_flush_outlives_the_sender),
        RIG_TEST(a_connection_outlives_the_management_network),
        RIG_TEST(an_end_that_only_waits_notices_a_vanished_machine),
        RIG_TEST(a_peer_that_dies_before_it_polls_is_noticed_at_once),
        RIG_TEST(a_new_connection_finds_a_gid_that_has_moved),
    };
    return getenv("RXE_DEVICE") ? cmocka_run_group_tests(tests, NULL, NULL) : 77;
}
