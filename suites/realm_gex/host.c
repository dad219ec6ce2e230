#include "suites/realm_gex/host.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* arg0 is a serial number within the lane, a kind, and whether to reply. Bit 31 is always set. */
enum {
    SERIALS = 1 << 16,
    KIND_SHIFT = 16,
    WANTS_REPLY = 1 << 20,
    UNASKED = 1 << 21, /* marks the words of host_unasked_reply */
};
#define TOP_BIT 0x80000000U

static const char *const kind_names[] = {"short", "medium", "long", "batched", "reverse get"};

typedef struct {
    atomic_uint next_serial;
    atomic_size_t used;                /* of its room in the segments */
    atomic_uchar reply_words[SERIALS]; /* due in the reply that starts with this message's */
    atomic_bool has_arrived[SERIALS];  /* from the rank that reaches this one by this lane */
} lane_t;

typedef struct reverse_get {
    struct reverse_get *next;
    gex_rank_t rank;
    gex_ep_index_t from_index;
    gex_ep_index_t to_index;
    gex_am_arg_t arg0;
    void *from;
    void *to;
    size_t size;
} reverse_get_t;

host_t host;

static struct {
    lane_t lanes[MAX_LANES];
    _Atomic uint64_t sent;
    _Atomic uint64_t received;
    _Atomic uint64_t replies_due;
    _Atomic(reverse_get_t *) reverse_gets;
    pthread_t poller;
    atomic_bool polls;
} state;

/* Messages */

gex_rank_t lane_target(unsigned lane)
{
    return (host.rank + lane + 1) % host.ranks;
}

static lane_t *lane_between(gex_rank_t from, gex_rank_t to)
{
    unsigned lane = (to + host.ranks - from - 1) % host.ranks;
    CHECK(from < host.ranks && to < host.ranks && lane < host.lanes,
          "rank %u sends nothing to rank %u, but a callback says so", from, to);
    return &state.lanes[lane];
}

static unsigned serial_of(gex_am_arg_t arg0)
{
    return (uint32_t)arg0 % SERIALS;
}

static gex_am_arg_t make_arg0(unsigned serial, message_kind_t kind, bool wants_reply)
{
    CHECK(serial < SERIALS, "the suite has run out of serial numbers");
    return (gex_am_arg_t)(TOP_BIT | serial | kind << KIND_SHIFT | (wants_reply ? WANTS_REPLY : 0));
}

/* Both ends work out the header and the payload's pattern from what a callback is given. */
static message_t describe(gex_rank_t sender, gex_am_arg_t arg0, size_t size, char *to)
{
    message_t message = {.arg0 = arg0, .size = size, .header_size = 4 + serial_of(arg0) % 15 * 4};
    message.to = to;
    message.seed = (uint32_t)arg0 * 2654435761U + sender * 40503U + (uint32_t)size;
    for (uint32_t i = 0; i < message.header_size / 4; i++)
        message.header[i] = message.seed * (2 * i + 1) + (uint32_t)(uintptr_t)to;
    return message;
}

static void expect_reply(unsigned lane, unsigned serial, unsigned words)
{
    state.lanes[lane].reply_words[serial] = (unsigned char)words;
    state.replies_due++;
}

static message_t count_message(unsigned lane, message_kind_t kind, size_t size, bool wants_reply,
                               char *to)
{
    unsigned serial = state.lanes[lane].next_serial++;
    message_t message = describe(host.rank, make_arg0(serial, kind, wants_reply), size, to);
    message.rank = lane_target(lane);
    if (wants_reply)
        expect_reply(lane, serial, 1);
    state.sent++;
    return message;
}

message_t host_message(unsigned lane, message_kind_t kind, size_t size, bool wants_reply)
{
    return count_message(lane, kind, size, wants_reply, NULL);
}

message_t host_placed_message(unsigned lane, message_kind_t kind, size_t size, place_kind_t from,
                              place_kind_t to)
{
    size_t offset = atomic_fetch_add(&state.lanes[lane].used, size + 1);
    CHECK(offset + size < LANE_BYTES, "the suite has run out of room in its segments");
    offset += (size_t)lane * LANE_BYTES;
    char *target = host.places[to][lane_target(lane)].base + SEGMENT_BYTES / 2 + offset;
    message_t message = count_message(lane, kind, size, true, target);
    message.from = host.places[from][host.rank].base + offset;
    check_fill(message.from, size, message.seed);
    return message;
}

size_t batch_bytes(unsigned count, size_t size)
{
    return count * sizeof(batch_item_t) * (1 + (size + 15) / sizeof(batch_item_t));
}

static gex_am_arg_t batch_checksum(gex_am_arg_t first, size_t bytes)
{
    return (gex_am_arg_t)(~(uint32_t)first ^ (uint32_t)bytes << 12 ^ TOP_BIT);
}

gex_am_arg_t host_pack_batch(unsigned lane, void *batch, unsigned count, size_t size)
{
    unsigned first = atomic_fetch_add(&state.lanes[lane].next_serial, count);
    memset(batch, 0, batch_bytes(count, size));
    for (unsigned i = 0; i < count; i++) {
        batch_item_t *item = (batch_item_t *)((char *)batch + batch_bytes(i, size));
        item->arg0 = make_arg0(first + i, BATCHED, true);
        item->size = (uint32_t)size;
        check_fill(item + 1, size, describe(host.rank, item->arg0, size, NULL).seed);
    }
    expect_reply(lane, first, count);
    state.sent += count;
    return batch_checksum(make_arg0(first, BATCHED, true), batch_bytes(count, size));
}

static gex_am_arg_t unasked_word(size_t index, size_t count)
{
    return (gex_am_arg_t)(TOP_BIT | UNASKED | count << 8 | index);
}

void host_unasked_reply(gex_am_arg_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] = unasked_word(i, count);
    state.sent++;
}

/* Callbacks */

static void check_arrival(const void *context, gex_rank_t rank, gex_am_arg_t arg0,
                          message_kind_t kind)
{
    const char *name = kind_names[kind];
    CHECK(context == &host, "a callback was not given gex_internal");
    CHECK(make_arg0(serial_of(arg0), kind, arg0 & WANTS_REPLY) == arg0,
          "a %s message from rank %u has arg0 %#x, which no such message was sent with", name, rank,
          (unsigned)arg0);
    CHECK(!atomic_exchange(&lane_between(rank, host.rank)->has_arrived[serial_of(arg0)], true),
          "%s message %u from rank %u was delivered twice", name, serial_of(arg0), rank);
}

static void check_header(const message_t *expected, const void *header, size_t size)
{
    CHECK(size == expected->header_size, "a header of %zu bytes arrived with %zu",
          expected->header_size, size);
    CHECK(memcmp(header, expected->header, size) == 0,
          "the header of message %u is damaged, or came with the wrong payload size or address",
          serial_of(expected->arg0));
}

/* The word to reply with is arg0 itself. */
static gex_am_arg_t accept_payload(const message_t *expected, const void *data)
{
    check_filled(data, expected->size, expected->seed, "the payload");
    state.received++;
    return expected->arg0 & WANTS_REPLY ? expected->arg0 : 0;
}

static gex_am_arg_t on_short(void *context, gex_rank_t rank, gex_am_arg_t arg0, const void *header,
                             size_t header_size)
{
    check_arrival(context, rank, arg0, SHORT);
    message_t expected = describe(rank, arg0, 0, NULL);
    check_header(&expected, header, header_size);
    return accept_payload(&expected, header);
}

static gex_am_arg_t on_medium(void *context, gex_rank_t rank, gex_am_arg_t arg0, const void *header,
                              size_t header_size, const void *data, size_t size)
{
    check_arrival(context, rank, arg0, MEDIUM);
    message_t expected = describe(rank, arg0, size, NULL);
    check_header(&expected, header, header_size);
    return accept_payload(&expected, data);
}

static gex_am_arg_t on_long(void *context, gex_rank_t rank, gex_am_arg_t arg0, const void *header,
                            size_t header_size, const void *data, size_t size)
{
    check_arrival(context, rank, arg0, LONG);
    message_t expected = describe(rank, arg0, size, (char *)data);
    check_header(&expected, header, header_size);
    return accept_payload(&expected, data);
}

/* A callback may not call the wrapper, so the polling thread does the get. */
static void on_reverse_get(void *context, gex_rank_t rank, gex_ep_index_t from_index,
                           gex_ep_index_t to_index, gex_am_arg_t arg0, const void *header,
                           size_t header_size, uintptr_t from, uintptr_t to, size_t size)
{
    check_arrival(context, rank, arg0, REVERSE_GET);
    reverse_get_t *get = malloc(sizeof *get);
    CHECK(get, "out of memory");
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    *get = (reverse_get_t){NULL, rank, from_index, to_index, arg0, (void *)from, (void *)to, size};
    message_t expected = describe(rank, arg0, size, get->to);
    check_header(&expected, header, header_size);
    while (!atomic_compare_exchange_weak(&state.reverse_gets, &get->next, get)) {
    }
}

static size_t on_batch(void *context, gex_rank_t rank, gex_am_arg_t count, gex_am_arg_t checksum,
                       const void *data, size_t size, gex_am_arg_t *words)
{
    const batch_item_t *first = data;
    CHECK((uintptr_t)data % sizeof(uint64_t) == 0, "a batch is not aligned to 8 bytes");
    CHECK(count >= 2 && count <= MAX_BATCH && size >= sizeof *first &&
              size == batch_bytes((unsigned)count, first->size),
          "no batch of %d messages in %zu bytes was sent", count, size);
    CHECK(checksum == batch_checksum(first->arg0, size), "a batch's checksum has changed");
    for (unsigned i = 0; i < (unsigned)count; i++) {
        const batch_item_t *item = first + batch_bytes(i, first->size) / sizeof *first;
        check_arrival(context, rank, item->arg0, BATCHED);
        message_t expected = describe(rank, item->arg0, first->size, NULL);
        words[i] = accept_payload(&expected, item + 1);
    }
    return (size_t)count;
}

static void on_reply(void *context, gex_rank_t rank, const gex_am_arg_t *words, size_t count)
{
    CHECK(context == &host, "a callback was not given gex_internal");
    CHECK(count >= 1 && count <= MAX_BATCH, "a reply has %zu words", count);
    if (words[0] & UNASKED) {
        for (size_t i = 0; i < count; i++)
            CHECK(words[i] == unasked_word(i, count), "a reply of %zu words is damaged", count);
        state.received++;
        return;
    }
    CHECK(words[0] != 0, "a callback that gave 0 was replied for");
    for (size_t i = 0; i < count; i++)
        CHECK(((uint32_t)words[i] & TOP_BIT) && (uint32_t)words[i] == (uint32_t)words[0] + i,
              "word %zu of a reply is %#x, which no callback gave", i, (unsigned)words[i]);
    lane_t *lane = lane_between(host.rank, rank);
    unsigned due = atomic_exchange(&lane->reply_words[serial_of(words[0])], 0);
    CHECK(due > 0, "the reply to message %u came twice, or was not asked for", serial_of(words[0]));
    CHECK(due == count, "a reply of %u words arrived with %zu", due, count);
    state.replies_due--;
}

const gex_callback_handle_t host_callbacks = {
    .gex_internal = &host,
    .handle_short = on_short,
    .handle_medium = on_medium,
    .handle_long = on_long,
    .handle_reverse_get = on_reverse_get,
    .handle_batch = on_batch,
    .handle_completion_reply = on_reply,
};

/* Polling and waiting */

static bool is_done(gex_event_opaque_t event)
{
    int64_t result = CALL(gex_event_test, .event = event);
    CHECK(result == GEX_WRAPPER_OK || result == GEX_WRAPPER_ERR_NOT_READY,
          "gex_event_test gave %s, on which Realm aborts", check_result_name(result));
    return result == GEX_WRAPPER_OK;
}

static void poll_once(void)
{
    CALL(gex_am_poll);
    check_yield();
}

static void do_reverse_get(const reverse_get_t *get)
{
    place_kind_t to = get->to_index == 0 ? PRIMARY : EXTRA;
    CHECK(get->to_index == host.places[to][host.rank].index,
          "a reverse get names endpoint %u, which is not the one it was sent to", get->to_index);
    gex_event_opaque_t event =
        CALL(gex_rma_iget, .local_ep = host.endpoints[to], .remote_ep_index = get->from_index,
             .dest = get->to, .rank = get->rank, .src = get->from, .nbytes = get->size);
    CHECK(event != GEX_WRAPPER_EVENT_NO_OP, "a get without FLAG_IMMEDIATE was declined");
    while (!is_done(event))
        poll_once();

    message_t expected = describe(get->rank, get->arg0, get->size, get->to);
    gex_am_arg_t word = accept_payload(&expected, get->to);
    CALL_OK(send_completion_reply, .src_ep = host.endpoints[PRIMARY], .tgt_rank = get->rank,
            .args = &word, .nargs = 1);
}

static void *poll_until_stopped(void *unused)
{
    while (state.polls) {
        poll_once();
        reverse_get_t *next;
        for (reverse_get_t *get = atomic_exchange(&state.reverse_gets, NULL); get; get = next) {
            next = get->next;
            do_reverse_get(get);
            free(get);
        }
    }
    return unused;
}

void host_start_polling(void)
{
    state.polls = true;
    CHECK(pthread_create(&state.poller, NULL, poll_until_stopped, NULL) == 0,
          "cannot start a thread");
}

void host_stop_polling(void)
{
    state.polls = false;
    check_await("gex_am_poll to return");
    pthread_join(state.poller, NULL);
}

uint64_t host_received(void)
{
    return state.received;
}

void host_await_replies(void)
{
    check_await("%" PRIu64 " replies", state.replies_due);
    while (state.replies_due > 0)
        check_yield();
}

void host_await(gex_event_opaque_t event, const char *what)
{
    CHECK(event != GEX_WRAPPER_EVENT_NO_OP, "%s is EVENT_NO_OP, without FLAG_IMMEDIATE", what);
    check_await("%s", what);
    while (!is_done(event))
        check_yield();
}

void host_settle(void)
{
    enum {
        DUE,
        SENT,
        RECEIVED,
        COUNTS
    };
    uint64_t totals[COUNTS] = {0};
    do {
        const uint64_t mine[COUNTS] = {state.replies_due, state.sent, state.received};
        check_await("quiescence: the job has sent %" PRIu64 " messages, received %" PRIu64
                    ", and lacks %" PRIu64 " replies",
                    totals[SENT], totals[RECEIVED], totals[DUE]);
        gex_event_opaque_t event = CALL(
            gex_coll_ireduce, .tm = host.team, .dst = totals, .src = mine, .dt = GEX_WRAPPER_DT_U64,
            .dt_sz = sizeof *mine, .dt_cnt = COUNTS, .op = GEX_WRAPPER_OP_ADD);
        do
            check_yield();
        while (!is_done(event));
    } while (totals[DUE] > 0 || totals[SENT] != totals[RECEIVED]);

    for (unsigned lane = 0; lane < host.lanes; lane++)
        state.lanes[lane].used = 0;
}
