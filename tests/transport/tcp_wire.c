/* The TCP transport, seen from a plain socket: its exact bytes, strangers, damaged streams. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/transport/handshake.h"
#include "backends/transport/tcp/wire.h"
#include "tests/support/fuzz.h"
#include "tests/transport/rig.h"

/* A connection of the transport, and the plain socket at its other end. */
typedef struct {
    transport_connection_t *connection;
    int fd;
} tap_t;

static handshake_call_t dial(const transport_address_t *address)
{
    handshake_call_t call;
    static const interface_t loopback = {.name = "lo"};
    assert_int_equal(handshake_dial(&call, &loopback, HANDSHAKE_TCP_2, address, 0), TRANSPORT_OK);
    return call;
}

static tap_t tap_open(transport_group_t *group)
{
    transport_address_t address;
    transport_listener_t *listener =
        transport_listen(&(transport_options_t){.traffic_class = -1, .group = group}, &address);
    handshake_call_t call = dial(&address);
    tap_t tap = {.fd = call.link.fd};
    UNTIL (handshake_greet(&call) == TRANSPORT_OK &&
           transport_accept(listener, &tap.connection) == TRANSPORT_OK)
        continue;
    transport_close_listener(listener);
    return tap;
}

static void tap_write(tap_t tap, const void *bytes, size_t size)
{
    assert_int_equal(send(tap.fd, bytes, size, MSG_NOSIGNAL), size);
}

static void tap_close(tap_t tap)
{
    transport_close(tap.connection);
    close(tap.fd);
}

static void expect_bytes(tap_t tap, const uint8_t *expected, size_t size)
{
    uint8_t sent[256];
    UNTIL (recv(tap.fd, sent, size, MSG_PEEK) == (ssize_t)size)
        transport_progress(tap.connection);
    assert_int_equal(recv(tap.fd, sent, size, 0), size);
    assert_memory_equal(sent, expected, size);
}

/* Version 2 of the wire format. A change to these bytes needs a new protocol number. */
static const uint8_t sample[] = {
    1, 0, 0, 0, 2, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff, 0, 0, 0, 0, 'h', 'i', /* message, tag -2 */
    2, 0, 0, 0, 1, 0, 0, 0, 0,    0,    0,    0,    0, 0, 0, 0, 'h',      /* packet */
    3, 0, 0, 0, 2, 0, 0, 0, 0,    0,    0,    0,    0, 0, 0, 0,           /* put */
    0, 0, 0, 0, 0, 0, 0, 0, 5,    0,    0,    0,    0, 0, 0, 0,           /* its address and key */
    6, 0, 0, 0, 0, 0, 0, 0, 'h',  'i',                                    /* its key and bytes */
    4, 0, 0, 0, 2, 0, 0, 0, 0,    0,    0,    0,    0, 0, 0, 0,           /* get */
    0, 0, 0, 0, 0, 0, 0, 0, 5,    0,    0,    0,    0, 0, 0, 0,           /* its address and key */
    6, 0, 0, 0, 0, 0, 0, 0,                                               /* its key */
    5, 0, 0, 0, 0, 0, 0, 0, 9,    0,    0,    0,    0, 0, 0, 0,           /* signal, adding 9 */
    0, 0, 0, 0, 0, 0, 0, 0, 5,    0,    0,    0,    0, 0, 0, 0,           /* its address and key */
    6, 0, 0, 0, 0, 0, 0, 0,                                               /* its key */
};
static const uint8_t sample_reply[] = {
    6, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'o', 'k', /* answer */
    7, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0,           /* two have taken effect */
    8, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0,           /* failure: refused */
};

static void speaks_version_2_a_byte_at_a_time(void **state)
{
    (void)state;
    tap_t tap = tap_open(NULL);
    char hi[] = "hi", got[3] = "";
    const transport_key_t key = {{5, 6}};
    job_t jobs[5];
    post(tap.connection, &jobs[0], TRANSPORT_SEND,
         (transport_buffer_t){.data = hi, .size = 2, .tag = -2});
    post(tap.connection, &jobs[1], TRANSPORT_PACKET, (transport_buffer_t){.data = hi, .size = 1});
    post_remote(tap.connection, &jobs[2], TRANSPORT_PUT,
                (transport_buffer_t){.data = hi, .size = 2}, key, NULL);
    post_remote(tap.connection, &jobs[3], TRANSPORT_GET,
                (transport_buffer_t){.data = got, .size = 2}, key, NULL);
    post_remote(tap.connection, &jobs[4], TRANSPORT_SIGNAL, (transport_buffer_t){.size = 9}, key,
                NULL);
    expect_bytes(tap, sample, sizeof sample);

    for (size_t i = 0; i < sizeof sample_reply; i++) {
        assert_int_equal(transport_progress(tap.connection), TRANSPORT_OK);
        tap_write(tap, &sample_reply[i], 1);
    }
    UNTIL (transport_progress(tap.connection) == TRANSPORT_REFUSED)
        continue;
    for (int i = 0; i < 5; i++)
        assert_int_equal(jobs[i].op.status, TRANSPORT_OK);
    assert_string_equal(got, "ok");
    tap_close(tap);
}

static void paces_and_pads_as_version_2_says(void **state)
{
    (void)state;
    static const uint8_t pace[16] = {9}, paced[16] = {10};
    static const uint8_t offer[] = {11, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0};
    /* The payload lies 5 bytes into a cache line, and so it does in the frame. */
    static const uint8_t message[64 + 5 + 1] = {1, 0, 53, 0, 0, 16, 0, 0, 7, [69] = 'x'};
    static _Alignas(64) uint8_t bytes[5 + 4096] = {[5] = 'x'};
    tap_t tap = tap_open(NULL);
    tap_write(tap, pace, sizeof pace);
    expect_bytes(tap, paced, sizeof paced);

    job_t send, receive;
    post(tap.connection, &send, TRANSPORT_SEND,
         (transport_buffer_t){.data = bytes + 5, .size = 4096, .tag = 7});
    post(tap.connection, &receive, TRANSPORT_RECEIVE, (transport_buffer_t){.tag = 7});
    tap_write(tap, paced, sizeof paced);
    expect_bytes(tap, offer, sizeof offer);
    assert_int_equal(send.op.status, TRANSPORT_PENDING);
    tap_write(tap, offer, sizeof offer);
    expect_bytes(tap, message, sizeof message);
    tap_close(tap);
}

static void strangers_do_not_keep_the_peer_out(void **state)
{
    (void)state;
    enum {
        STRANGERS = 400
    };
    transport_address_t address;
    transport_listener_t *listener = transport_listen(&ungrouped, &address);
    int before = count_descriptors();
    int strangers[STRANGERS];
    transport_connection_t *none;
    for (int i = 0; i < STRANGERS; i++) {
        strangers[i] = dial(&address).link.fd;
        static const char request[] = "GET / HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n";
        if (i % 20 > 0)
            send(strangers[i], request, i % 20 == 1 ? sizeof request : 3, MSG_NOSIGNAL);
        assert_int_equal(transport_accept(listener, &none), TRANSPORT_PENDING);
    }
    assert_in_range(count_descriptors() - before - STRANGERS, 0, 260);

    pair_t real = pair_connect(listener, &ungrouped, &address, 7);
    assert_int_equal(transport_label(real.far), 7);
    pair_close(real);
    transport_close_listener(listener);
    for (int i = 0; i < STRANGERS; i++)
        close(strangers[i]);
}

static void a_write_to_a_dead_peer_raises_no_signal(void **state)
{
    (void)state;
    static char bytes[4096]; /* a large payload leaves through another system call */
    for (size_t size = 0; size <= sizeof bytes; size += sizeof bytes) {
        tap_t tap = tap_open(NULL);
        close(tap.fd);
        job_t send;
        post(tap.connection, &send, TRANSPORT_SEND,
             (transport_buffer_t){.data = bytes, .size = size});
        UNTIL (transport_progress(tap.connection) == TRANSPORT_PEER_LOST)
            transport_post(tap.connection, &send.op);
        assert_true(witness_heard("connection with 127.0.0.1:"));
        transport_close(tap.connection);
    }
}

/* The socket is full, so finished sends are still in it, and a reset would discard them. */
static void unread_input_does_not_reset_a_close(void **state)
{
    (void)state;
    static char bytes[65536];
    tap_t tap = tap_open(NULL);
    job_t send;
    size_t finished = 0, received = 0;
    for (;; finished += SHORT_HEADER_BYTES + sizeof bytes) {
        post(tap.connection, &send, TRANSPORT_SEND,
             (transport_buffer_t){.data = bytes, .size = sizeof bytes});
        transport_progress(tap.connection);
        if (send.op.status != TRANSPORT_OK)
            break;
    }
    tap_write(tap, sample, sizeof sample);
    transport_close(tap.connection);

    ssize_t got;
    UNTIL ((got = recv(tap.fd, bytes, sizeof bytes, 0)) == 0 || (got < 0 && errno != EAGAIN))
        received += got > 0 ? (size_t)got : 0;
    assert_true(finished > 0 && received >= finished);
    close(tap.fd);
}

static void a_signal_or_put_that_is_one_byte_out_is_refused(void **state)
{
    (void)state;
    block_t from = block_new(8, 1), to = block_new(16, 2);
    for (int is_put = 0; is_put < 2; is_put++) {
        pair_t pair = pair_open(NULL);
        job_t job;
        post_remote(pair.near, &job, is_put ? TRANSPORT_PUT : TRANSPORT_SIGNAL,
                    block_part(from, 0, 8, 0), transport_key(to.region),
                    to.bytes + (is_put ? 9 : 1));
        assert_int_equal(pair_finish(pair, &job), TRANSPORT_REFUSED);
        pair_close(pair);
    }
    assert_true(has_pattern(to.bytes, to.size, 2));
    block_free(from);
    block_free(to);
}

static void finished_sends_outlive_their_connection(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    block_t from = block_new(30000, 1), to = block_new(30000, 2);
    job_t send, receive;
    post(pair.near, &send, TRANSPORT_SEND, block_part(from, 0, from.size, 0));
    assert_int_equal(pair_finish((pair_t){.near = pair.near}, &send), TRANSPORT_OK);
    transport_close(pair.near);
    pair.near = NULL;
    pair_progress(pair);
    post(pair.far, &receive, TRANSPORT_RECEIVE, block_part(to, 0, to.size, 0));
    assert_int_equal(pair_finish(pair, &receive), TRANSPORT_OK);
    assert_true(has_pattern(to.bytes, to.size, 1));
    pair_close(pair);
    block_free(from);
    block_free(to);
}

/* The socket buffers are far smaller than this, so every kind of frame is written in parts. */
static void both_directions_can_be_full(void **state)
{
    (void)state;
    const size_t size = 24 << 20;
    pair_t pair = pair_open(NULL);
    block_t from = block_new(size, 1), to = block_new(size, 2);
    job_t jobs[4];
    for (size_t i = 0; i < 4; i++) {
        bool is_put = i < 2;
        block_t local = is_put ? from : to, remote = is_put ? to : from;
        post_remote(i % 2 ? pair.near : pair.far, &jobs[i], is_put ? TRANSPORT_PUT : TRANSPORT_GET,
                    block_part(local, i * size / 4, size / 4, 0), transport_key(remote.region),
                    remote.bytes + i * size / 4);
    }
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pair_finish(pair, &jobs[i]), TRANSPORT_OK);
    assert_true(has_pattern(to.bytes, size, 1));
    pair_close(pair);
    block_free(from);
    block_free(to);
}

static void a_key_opens_only_its_own_region(void **state)
{
    (void)state;
    block_t old = block_new(8, 1);
    transport_key_t stale = transport_key(old.region);
    transport_range_t range = {
        .data = old.bytes, .size = 8, .memory = TRANSPORT_MEMORY_HOST, .remote = true};
    transport_deregister(old.region);
    old.region = transport_register(0, &range);
    range.remote = false;
    transport_region_t *private = transport_register(0, &range);

    const transport_key_t keys[] = {stale, transport_key(private), {{UINT64_MAX, 1}}, {{9, 0}}};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        pair_t pair = pair_open(NULL);
        job_t signal;
        post_remote(pair.near, &signal, TRANSPORT_SIGNAL, (transport_buffer_t){.size = 1}, keys[i],
                    old.bytes);
        assert_int_equal(pair_finish(pair, &signal), TRANSPORT_REFUSED);
        pair_close(pair);
    }
    assert_true(has_pattern(old.bytes, 8, 1));
    transport_deregister(private);
    block_free(old);
}

/* Fuzzing */

enum {
    FRAMES = 12,
    ROOM = 64,
    GUARD = 64,
};

/* A stream that the connection of `feed` accepts whole. */
static size_t write_stream(uint8_t *stream, uint64_t *seed, transport_key_t key, uintptr_t target)
{
    size_t length = 0;
    bool answered = false;
    for (int i = 0; i < FRAMES; i++) {
        frame_t frame = {.type = FRAME_MESSAGE + next_random(seed) % FRAME_ACK,
                         .size = next_random(seed) % (ROOM / 2),
                         .address = target + next_random(seed) % 4 * 8,
                         .key = key};
        if (frame.type == FRAME_MESSAGE)
            frame.value = next_random(seed) % 2; /* no receive has tag 1, so it is set aside */
        if (frame.type == FRAME_ANSWER && answered)
            frame.type = FRAME_ACK;
        if (frame.type == FRAME_ANSWER)
            frame.size = ROOM;
        if (frame.type == FRAME_SIGNAL || frame.type == FRAME_ACK)
            frame.size = 0;
        answered |= frame.type == FRAME_ANSWER;
        length += frame_encode(&frame, stream + length);
        size_t payload = frame.type == FRAME_GET ? 0 : frame.size;
        fill_pattern(stream + length, payload, *seed);
        length += payload;
    }
    return length;
}

static void read_whole_packet(void *context, transport_connection_t *connection, void *data,
                              size_t size)
{
    (void)context, (void)connection;
    memset(data, 0, size);
}

/* Gives whether the connection objected to anything but the end of the stream. */
static bool feed(transport_group_t *group, const uint8_t *stream, size_t length, uint8_t *room,
                 uint64_t *seed)
{
    tap_t tap = tap_open(group);
    const transport_buffer_t buffer = {.data = room, .size = ROOM};
    job_t jobs[2 * FRAMES];
    post(tap.connection, &jobs[0], TRANSPORT_GET, buffer);
    for (int i = 1; i < 2 * FRAMES; i++)
        post(tap.connection, &jobs[i], TRANSPORT_RECEIVE, buffer);

    witness_forget();
    for (size_t sent = 0; sent < length;) {
        size_t part = 1 + next_random(seed) % (length - sent);
        tap_write(tap, stream + sent, part);
        sent += part;
        transport_poll(group);
    }
    shutdown(tap.fd, SHUT_WR);
    UNTIL (transport_progress(tap.connection) != TRANSPORT_OK)
        continue;
    for (int i = 0; i < 2 * FRAMES; i++)
        assert_int_not_equal(jobs[i].op.status, TRANSPORT_PENDING);
    assert_true(witness_heard(""));
    tap_close(tap);
    return !witness_heard("has closed it");
}

static void damaged_streams_stay_inside_their_buffers(void **state)
{
    (void)state;
    static _Alignas(8) uint8_t memory[GUARD + ROOM + GUARD];
    uint8_t *room = memory + GUARD;
    fill_pattern(memory, GUARD, 1);
    fill_pattern(room + ROOM, GUARD, 2);
    const transport_range_t range = {
        .data = room, .size = ROOM, .memory = TRANSPORT_MEMORY_HOST, .remote = true};
    transport_region_t *region = transport_register(0, &range);
    transport_group_t *group =
        transport_open_group(0, &(transport_handlers_t){.packet = read_whole_packet});

    uint64_t objections = 0, streams = FUZZ_ROUNDS(1500);
    for (uint64_t number = 0; number < streams; number++) {
        uint64_t seed = FUZZ_SEED << 32 | number;
        uint8_t stream[FRAMES * (LONG_HEADER_BYTES + ROOM)];
        size_t length = write_stream(stream, &seed, transport_key(region), (uintptr_t)room);
        uint64_t flips = number % 4;
        for (uint64_t i = 0; i < flips; i++) {
            size_t place = next_random(&seed) % length;
            stream[place] ^= 1U << next_random(&seed) % 8;
        }
        bool objected = feed(group, stream, length, room, &seed);
        if ((objected && flips == 0) || !has_pattern(memory, GUARD, 1) ||
            !has_pattern(room + ROOM, GUARD, 2))
            fail_msg("stream %d", (int)number);
        objections += objected;
    }
    assert_true(objections > streams / 4);
    transport_close_group(group);
    transport_deregister(region);
}

static void a_peer_cannot_open_endless_gets(void **state)
{
    (void)state;
    tap_t tap = tap_open(NULL);
    uint8_t stream[(GET_WINDOW + 1) * LONG_HEADER_BYTES];
    for (size_t used = 0; used < sizeof stream;)
        used += frame_encode(&(frame_t){.type = FRAME_GET}, stream + used);
    tap_write(tap, stream, sizeof stream);
    UNTIL (transport_progress(tap.connection) == TRANSPORT_PEER_LOST)
        continue;
    assert_true(witness_heard("more than 32 gets"));
    tap_close(tap);
}

static void headers_decode_to_what_encodes_them(void **state)
{
    (void)state;
    uint64_t seed = FUZZ_SEED;
    for (uint64_t rounds = FUZZ_ROUNDS(100000); rounds > 0; rounds--) {
        uint8_t bytes[MAX_HEADER_BYTES], again[MAX_HEADER_BYTES];
        fill_pattern(bytes, sizeof bytes, next_random(&seed));
        bytes[0] %= 13;
        bytes[1] = bytes[3] = 0;
        memset(bytes + 1, 0, next_random(&seed) % 8);
        size_t available = next_random(&seed) % (sizeof bytes + 1);
        frame_t frame;
        int length = frame_decode(bytes, available, &frame);
        assert_true(length <= (int)available);
        if (length <= 0)
            continue;
        assert_true(frame.size <= TRANSPORT_MAX_BYTES);
        assert_int_equal(frame_encode(&frame, again), length);
        assert_memory_equal(again, bytes, length - frame.padding);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(speaks_version_2_a_byte_at_a_time),
        RIG_TEST(paces_and_pads_as_version_2_says),
        RIG_TEST(strangers_do_not_keep_the_peer_out),
        RIG_TEST(a_write_to_a_dead_peer_raises_no_signal),
        RIG_TEST(unread_input_does_not_reset_a_close),
        RIG_TEST(a_signal_or_put_that_is_one_byte_out_is_refused),
        RIG_TEST(finished_sends_outlive_their_connection),
        RIG_TEST(both_directions_can_be_full),
        RIG_TEST(a_key_opens_only_its_own_region),
        RIG_TEST(damaged_streams_stay_inside_their_buffers),
        RIG_TEST(a_peer_cannot_open_endless_gets),
        cmocka_unit_test(headers_decode_to_what_encodes_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
