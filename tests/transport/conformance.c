/* The promises of transport.h, for whichever transport is linked. An argument filters by name. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/transport/messages.h"
#include "tests/transport/rig.h"

static void describes_its_devices(void **state)
{
    (void)state;
    const transport_device_t *device = transport_device(0);
    assert_true(strlen(device->name) > 0);
    assert_true(device->speed > 0 && device->connections >= 1000);
    assert_true(device->memory & TRANSPORT_MEMORY_HOST);
    assert_null(transport_device(-1));
    assert_null(transport_device(transport_device_count()));

    assert_int_equal(transport_start(), TRANSPORT_OK);
    transport_stop();
    assert_ptr_equal(transport_device(0), device);

    transport_options_t options = {.device = transport_device_count()};
    transport_address_t address;
    assert_null(transport_listen(&options, &address));
    assert_true(witness_heard("device"));
}

/* Connections */

static void a_listener_serves_many_peers(void **state)
{
    (void)state;
    transport_address_t address;
    transport_listener_t *listener = transport_listen(&ungrouped, &address);
    pair_t pairs[5];
    assert_int_equal(transport_accept(listener, &pairs[0].far), TRANSPORT_PENDING);
    for (size_t i = 0; i < COUNT(pairs); i++)
        pairs[i] = pair_connect(listener, &ungrouped, &address, UINT64_MAX - i);
    transport_close_listener(listener);

    for (size_t i = 0; i < COUNT(pairs); i++) {
        assert_int_equal(transport_label(pairs[i].near), UINT64_MAX - i);
        assert_int_equal(transport_label(pairs[i].far), UINT64_MAX - i);
        pair_close(pairs[i]);
    }
    assert_false(witness_heard(""));
}

static void a_wrong_token_is_dropped(void **state)
{
    (void)state;
    transport_address_t address;
    transport_listener_t *listener = transport_listen(&ungrouped, &address);
    transport_address_t wrong = address;
    wrong.bytes[sizeof wrong - 1] ^= 1;

    pair_t stray = {.near = transport_connect(&ungrouped, &wrong, 1)};
    UNTIL (transport_progress(stray.near) == TRANSPORT_PEER_LOST)
        assert_int_equal(transport_accept(listener, &stray.far), TRANSPORT_PENDING);
    pair_t real = pair_connect(listener, &ungrouped, &address, 2);
    assert_int_equal(transport_label(real.far), 2);
    pair_close(stray);
    pair_close(real);
    transport_close_listener(listener);
}

static void connecting_to_nothing_fails(void **state)
{
    (void)state;
    transport_address_t address = {0};
    assert_null(transport_connect(&ungrouped, &address, 0));
    assert_true(witness_heard("not one of Tenon's"));

    /* Once in a while, a test that runs beside this one is given the port that was just closed. */
    const char *refusal = "Connection refused (after 2 retries)";
    for (int attempt = 0; attempt < 3 && !witness_heard(refusal); attempt++) {
        transport_close_listener(transport_listen(&ungrouped, &address));
        transport_connection_t *connection = transport_connect(&ungrouped, &address, 0);
        UNTIL (transport_progress(connection) == TRANSPORT_PEER_LOST)
            continue;
        transport_close(connection);
    }
    assert_true(witness_heard(refusal));
}

static void operations_wait_for_the_connection(void **state)
{
    (void)state;
    block_t from = block_new(100, 1), to = block_new(100, 2);
    transport_address_t address;
    transport_listener_t *listener = transport_listen(&ungrouped, &address);
    pair_t pair = {.near = transport_connect(&ungrouped, &address, 0)};
    job_t put;
    post_remote(pair.near, &put, TRANSPORT_PUT, block_part(from, 0, 100, 0),
                transport_key(to.region), to.bytes);
    UNTIL (transport_accept(listener, &pair.far) == TRANSPORT_OK)
        transport_progress(pair.near);
    assert_int_equal(pair_finish(pair, &put), TRANSPORT_OK);
    assert_true(has_pattern(to.bytes, 100, 1));
    transport_close_listener(listener);
    pair_close(pair);
    block_free(from);
    block_free(to);
}

static void count_call(transport_op_t *op)
{
    op->buffers->tag++;
}

static void closing_cancels_and_the_peer_learns(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    block_t block = block_new(16, 0);
    job_t mine, theirs;
    post(pair.near, &mine, TRANSPORT_RECEIVE, block_part(block, 0, 8, 0));
    mine.op.finished = count_call;
    post(pair.far, &theirs, TRANSPORT_RECEIVE, block_part(block, 8, 8, 0));
    transport_close(pair.near);
    pair.near = NULL;
    assert_int_equal(mine.op.status, TRANSPORT_CANCELLED);
    assert_int_equal(mine.buffers->tag, 1);

    assert_int_equal(pair_finish(pair, &theirs), TRANSPORT_PEER_LOST);
    assert_true(witness_heard(""));
    assert_int_equal(transport_post(pair.far, &theirs.op), TRANSPORT_PEER_LOST);
    pair_close(pair);
    block_free(block);
}

static void a_flush_does_not_need_the_peer(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    block_t block = block_new(8, 0);
    job_t before, after;
    transport_close(pair.near);
    pair.near = NULL;
    post(pair.far, &before, TRANSPORT_FLUSH, block_part(block, 0, 8, 0));
    UNTIL (transport_progress(pair.far) == TRANSPORT_PEER_LOST)
        continue;
    post(pair.far, &after, TRANSPORT_FLUSH, block_part(block, 0, 8, 0));
    assert_int_equal(pair_finish(pair, &before), TRANSPORT_OK);
    assert_int_equal(pair_finish(pair, &after), TRANSPORT_OK);
    pair_close(pair);
    block_free(block);
}

static void an_operation_past_the_limits_is_not_taken(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    transport_buffer_t halves[] = {{.size = TRANSPORT_MAX_PACKET}, {.size = 1}};
    transport_buffer_t huge = {.size = TRANSPORT_MAX_BYTES + 1};
    transport_op_t ops[] = {
        {.verb = TRANSPORT_PACKET, .count = 2, .buffers = halves},
        {.verb = TRANSPORT_SEND, .count = 1, .buffers = &huge},
        {.verb = TRANSPORT_RECEIVE, .count = TRANSPORT_MAX_BUFFERS + 1, .buffers = halves},
    };
    for (size_t i = 0; i < COUNT(ops); i++)
        assert_int_equal(transport_post(pair.near, &ops[i]), TRANSPORT_MISMATCH);
    assert_true(witness_heard("more bytes or buffers"));
    assert_int_equal(transport_progress(pair.near), TRANSPORT_OK);
    pair_close(pair);
}

static _Noreturn void send_until_killed(int address_pipe)
{
    transport_address_t address;
    if (read(address_pipe, &address, sizeof address) != sizeof address ||
        transport_start() != TRANSPORT_OK)
        _exit(1);
    pair_t pair = {.near = transport_connect(&ungrouped, &address, 0)};
    block_t block = block_new(MIB, 1);
    job_t send;
    do
        post(pair.near, &send, TRANSPORT_SEND, block_part(block, 0, MIB, 0));
    while (pair_finish(pair, &send) == TRANSPORT_OK);
    _exit(1);
}

static void a_killed_peer_is_an_error(void **state)
{
    int address_pipe[2];
    assert_int_equal(pipe(address_pipe), 0);
    pid_t child = fork(); /* before the transport starts: a device may not survive a fork */
    if (child == 0) {
        close(address_pipe[1]);
        send_until_killed(address_pipe[0]);
    }
    rig_start(state);
    transport_address_t address;
    transport_listener_t *listener = transport_listen(&ungrouped, &address);
    assert_int_equal(write(address_pipe[1], &address, sizeof address), sizeof address);
    pair_t pair = {0};
    UNTIL (transport_accept(listener, &pair.far) == TRANSPORT_OK)
        continue;

    block_t block = block_new(MIB, 2);
    job_t receive;
    post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(block, 0, MIB, 0));
    assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    while (transport_post(pair.far, &receive.op) == TRANSPORT_OK &&
           pair_finish(pair, &receive) == TRANSPORT_OK)
        assert_true(has_pattern(block.bytes, MIB, 1));
    assert_int_equal(transport_progress(pair.far), TRANSPORT_PEER_LOST);
    assert_true(witness_heard(""));

    pair_close(pair);
    block_free(block);
    transport_close_listener(listener);
    rig_stop(state);
    close(address_pipe[0]);
    close(address_pipe[1]);
}

/* One-sided operations */

static void puts_and_gets_move_exactly_their_bytes(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    for (size_t i = 0; i < SIZE_COUNT; i++) {
        size_t size = telling_sizes[i];
        block_t from = block_new(size + 1, i), target = block_new(size + 6, 50);
        block_t back = block_new(size + 1, 51);
        fill_pattern(target.bytes + 3 + size, 3, 52);
        transport_key_t key = transport_key(target.region);
        job_t job;
        post_remote(pair.near, &job, TRANSPORT_PUT, block_part(from, 0, size, 0), key,
                    target.bytes + 3);
        assert_int_equal(pair_finish(pair, &job), TRANSPORT_OK);
        assert_true(has_pattern(target.bytes, 3, 50));
        assert_true(has_pattern(target.bytes + 3, size, i));
        assert_true(has_pattern(target.bytes + 3 + size, 3, 52));

        post_remote(pair.far, &job, TRANSPORT_GET, block_part(back, 0, size, 0), key,
                    target.bytes + 3);
        assert_int_equal(pair_finish(pair, &job), TRANSPORT_OK);
        post(pair.far, &job, TRANSPORT_FLUSH, block_part(back, 0, size, 0));
        assert_int_equal(pair_finish(pair, &job), TRANSPORT_OK);
        assert_true(has_pattern(back.bytes, size, i));
        block_free(from);
        block_free(target);
        block_free(back);
    }
    pair_close(pair);
}

static void a_signal_follows_the_put_before_it(void **state)
{
    (void)state;
    enum {
        ROUNDS = 20,
        SIZE = 100000
    };
    pair_t pair = pair_open(NULL);
    block_t from = block_new((size_t)ROUNDS * SIZE, 1), to = block_new(from.size, 2);
    block_t counter = block_new(sizeof(uint64_t), 0);
    volatile uint64_t *arrived = memset(counter.bytes, 0, counter.size);
    job_t puts[ROUNDS], signals[ROUNDS];
    for (size_t i = 0; i < ROUNDS; i++) {
        post_remote(pair.near, &puts[i], TRANSPORT_PUT, block_part(from, i * SIZE, SIZE, 0),
                    transport_key(to.region), to.bytes + i * SIZE);
        post_remote(pair.near, &signals[i], TRANSPORT_SIGNAL, (transport_buffer_t){.size = SIZE},
                    transport_key(counter.region), counter.bytes);
    }
    UNTIL (signals[ROUNDS - 1].op.status == TRANSPORT_OK) {
        pair_progress(pair);
        assert_int_equal(memcmp(to.bytes, from.bytes, *arrived), 0);
    }
    assert_int_equal(*arrived, from.size);
    pair_close(pair);
    block_free(from);
    block_free(to);
    block_free(counter);
}

static void many_gets_cross_without_deadlock(void **state)
{
    (void)state;
    enum {
        GETS = 200,
        SIZE = 20000
    };
    static job_t gets[GETS];
    pair_t pair = pair_open(NULL);
    block_t from = block_new((size_t)GETS * SIZE, 1), to = block_new(from.size, 2);
    for (size_t i = 0; i < GETS; i++)
        post_remote(i % 2 ? pair.near : pair.far, &gets[i], TRANSPORT_GET,
                    block_part(to, i * SIZE, SIZE, 0), transport_key(from.region),
                    from.bytes + i * SIZE);
    for (size_t i = 0; i < GETS; i++)
        assert_int_equal(pair_finish(pair, &gets[i]), TRANSPORT_OK);
    assert_true(has_pattern(to.bytes, to.size, 1));
    pair_close(pair);
    block_free(from);
    block_free(to);
}

static void expect_refusal(transport_verb_t verb, transport_key_t key, const void *address)
{
    pair_t pair = pair_open(NULL);
    block_t local = block_new(8, 9);
    job_t job;
    witness_forget();
    post_remote(pair.near, &job, verb, block_part(local, 0, 8, 0), key, address);
    assert_int_equal(pair_finish(pair, &job), TRANSPORT_REFUSED);
    assert_true(witness_heard(""));
    assert_true(has_pattern(local.bytes, 8, 9));
    pair_close(pair);
    block_free(local);
}

static void the_target_refuses_what_lies_outside(void **state)
{
    (void)state;
    static uint64_t memory[8];
    const transport_range_t range = {
        .data = &memory[2], .size = 28, .memory = TRANSPORT_MEMORY_HOST, .remote = true};
    fill_pattern(memory, sizeof memory, 1);
    for (transport_verb_t verb = TRANSPORT_PUT; verb <= TRANSPORT_SIGNAL; verb++) {
        transport_region_t *region = transport_register(0, &range);
        transport_key_t key = transport_key(region);
        expect_refusal(verb, key, &memory[1]);
        expect_refusal(verb, key, &memory[5]); /* starts inside */
        expect_refusal(verb, key, &memory[6]);
        transport_deregister(region);
        expect_refusal(verb, key, &memory[2]);
    }
    assert_true(has_pattern(memory, sizeof memory, 1));
}

/* Groups */

typedef struct {
    size_t packets;
    size_t failures;
    transport_connection_t *latest;
    const block_t *put_target;
    job_t echo;
} tally_t;

static size_t packet_size(size_t number)
{
    return number % 16 == 15 ? TRANSPORT_MAX_PACKET : number * 37 % 2000;
}

static void check_packet(void *context, transport_connection_t *connection, void *data, size_t size)
{
    tally_t *tally = context;
    assert_int_equal((uintptr_t)data % 16, 0);
    assert_int_equal(size, packet_size(tally->packets));
    assert_true(has_pattern(data, size, 1));
    assert_true(has_pattern(tally->put_target->bytes, tally->put_target->size, 1));
    tally->latest = connection;
    tally->packets++;
}

static void count_failure(void *context, transport_connection_t *connection,
                          transport_status_t status)
{
    tally_t *tally = context;
    assert_int_equal(status, TRANSPORT_PEER_LOST);
    tally->latest = connection;
    tally->failures++;
}

static void packets_come_joined_aligned_and_after_puts(void **state)
{
    (void)state;
    enum {
        PACKETS = 100
    };
    static job_t packets[PACKETS];
    static uint8_t unregistered[TRANSPORT_MAX_PACKET];
    fill_pattern(unregistered, sizeof unregistered, 1);
    block_t from = block_new(200001, 1), to = block_new(from.size, 2);
    tally_t tally = {.put_target = &to};
    transport_group_t *group =
        transport_open_group(0, &(transport_handlers_t){.context = &tally, .packet = check_packet});
    pair_t pair = pair_open(group);

    job_t put;
    post_remote(pair.near, &put, TRANSPORT_PUT, block_part(from, 0, from.size, 0),
                transport_key(to.region), to.bytes);
    for (size_t i = 0; i < PACKETS; i++) {
        job_t *job = &packets[i];
        size_t head = packet_size(i) / 3;
        job->buffers[0] = (transport_buffer_t){.data = unregistered, .size = head};
        job->buffers[1] =
            (transport_buffer_t){.data = unregistered + head, .size = packet_size(i) - head};
        job->op = (transport_op_t){.verb = TRANSPORT_PACKET, .count = 2, .buffers = job->buffers};
        assert_int_equal(transport_post(pair.near, &job->op), TRANSPORT_OK);
    }
    UNTIL (tally.packets == PACKETS && packets[PACKETS - 1].op.status == TRANSPORT_OK &&
           put.op.status == TRANSPORT_OK)
        transport_poll(group);
    assert_ptr_equal(tally.latest, pair.far);
    pair_close(pair);
    transport_close_group(group);
    block_free(from);
    block_free(to);
}

static void echo_packet(void *context, transport_connection_t *connection, void *data, size_t size)
{
    (void)data, (void)size;
    tally_t *tally = context;
    if (++tally->packets == 1)
        post(connection, &tally->echo, TRANSPORT_PACKET, (transport_buffer_t){0});
    tally->latest = connection;
}

static void polling_alone_connects_and_carries_replies(void **state)
{
    (void)state;
    tally_t tally = {0};
    const transport_handlers_t handlers = {.context = &tally, .packet = echo_packet};
    transport_options_t options = {.traffic_class = -1};
    options.group = transport_open_group(0, &handlers);
    transport_address_t address;
    transport_listener_t *listener = transport_listen(&options, &address);
    pair_t pair = {.near = transport_connect(&options, &address, 0)};
    job_t call;
    post(pair.near, &call, TRANSPORT_PACKET, (transport_buffer_t){0});
    UNTIL (tally.packets == 2) {
        transport_poll(options.group);
        if (!pair.far)
            transport_accept(listener, &pair.far);
    }
    assert_ptr_equal(tally.latest, pair.near);
    UNTIL (!transport_poll(options.group))
        continue;
    transport_close_listener(listener);
    pair_close(pair);
    transport_close_group(options.group);
}

static void a_group_reports_an_idle_peer_that_left(void **state)
{
    (void)state;
    tally_t tally = {0};
    const transport_handlers_t handlers = {.context = &tally, .failed = count_failure};
    transport_group_t *group = transport_open_group(0, &handlers);
    pair_t staying = pair_open(group), leaving = pair_open(group);
    transport_close(leaving.near);
    UNTIL (tally.failures > 0)
        transport_poll(group);
    for (int i = 0; i < 100; i++)
        transport_poll(group);
    assert_int_equal(tally.failures, 1);
    assert_ptr_equal(tally.latest, leaving.far);
    assert_false(witness_heard(""));
    transport_close(leaving.far);
    pair_close(staying);
    transport_close_group(group);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    setenv("NCCL_SOCKET_RETRY_CNT", "2", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_killed_peer_is_an_error),
        RIG_TEST(describes_its_devices),
        RIG_TEST(a_listener_serves_many_peers),
        RIG_TEST(a_wrong_token_is_dropped),
        RIG_TEST(connecting_to_nothing_fails),
        RIG_TEST(operations_wait_for_the_connection),
        RIG_TEST(closing_cancels_and_the_peer_learns),
        RIG_TEST(a_flush_does_not_need_the_peer),
        RIG_TEST(an_operation_past_the_limits_is_not_taken),
        RIG_TEST(puts_and_gets_move_exactly_their_bytes),
        RIG_TEST(a_signal_follows_the_put_before_it),
        RIG_TEST(many_gets_cross_without_deadlock),
        RIG_TEST(the_target_refuses_what_lies_outside),
        RIG_TEST(packets_come_joined_aligned_and_after_puts),
        RIG_TEST(polling_alone_connects_and_carries_replies),
        RIG_TEST(a_group_reports_an_idle_peer_that_left),
    };
    return cmocka_run_group_tests_name(transport_name, tests, NULL, NULL) + test_messages();
}
