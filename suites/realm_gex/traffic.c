/* Messages, puts and gets. A source is overwritten as soon as the wrapper says that it may be. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "suites/realm_gex/steps.h"

#define ROUTE(rank) .src_ep = host.endpoints[PRIMARY], .tgt_rank = (rank)
#define HEADER(message)                                                                            \
    .arg0 = (message).arg0, .hdr = (message).header, .hdr_bytes = (message).header_size

typedef enum {
    NOW,
    OWN_EVENT,
    LATER,
    COMPLETION_COUNT
} completion_t;

static const size_t bulk_sizes[] = {1, 1000, 9001, 100003, 500000};

static size_t at_most(size_t size, size_t limit)
{
    return size < limit ? size : limit;
}

static void *scratch(size_t size)
{
    void *memory = malloc(size + 1);
    CHECK(memory, "out of memory");
    return memory;
}

static void spoil(void *data, size_t size)
{
    explicit_bzero(data, size);
}

/* The wrapper has to overwrite `event`, which no wrapper could mistake for its own. */
static gex_event_opaque_t *lc_opt_for(completion_t completion, gex_event_opaque_t *event,
                                      gex_event_opaque_t *later)
{
    *event = completion == OWN_EVENT ? GEX_WRAPPER_EVENT_NO_OP : GEX_WRAPPER_EVENT_INVALID;
    if (completion == OWN_EVENT)
        return event;
    return completion == NOW ? GEX_WRAPPER_EVENT_NOW : later;
}

static void on_every_lane(void (*run)(unsigned lane))
{
    for (unsigned lane = 0; lane < host.lanes; lane++)
        run(lane);
    host_settle();
}

/* Short and medium */

static void send_short(unsigned lane, bool wants_reply)
{
    message_t message = host_message(lane, SHORT, 0, wants_reply);
    CALL_OK(send_request_short, ROUTE(message.rank), HEADER(message));
    spoil(message.header, sizeof message.header);
}

static void send_shorts(unsigned lane)
{
    for (int i = 0; i < 30; i++) /* each size of header, with and without a reply */
        send_short(lane, i % 2);
}

void realm_short(void)
{
    on_every_lane(send_shorts);
}

/* The last rank comes late, and only once its messages have reached ranks 0 and up. */
void realm_barrier(void)
{
    for (int round = 0; round < 2; round++) {
        uint64_t due = host_received() + (host.rank < host.lanes);
        host_settle(); /* no message comes before the count is taken */
        if (host.rank == host.ranks - 1) {
            usleep(100000);
            for (unsigned lane = 0; lane < host.lanes; lane++)
                send_short(lane, true);
            host_await_replies();
        }
        CALL(gex_coll_barrier, .tm = host.team);
        CHECK(host_received() == due, "the barrier ended before all had entered it");
    }
    host_settle();
}

static size_t medium_limit(unsigned lane, gex_event_opaque_t *lc_opt, gex_flags_t flags)
{
    const size_t header_size = sizeof(((message_t *)NULL)->header);
    int64_t limit = CALL(max_request_medium, ROUTE(lane_target(lane)), .hdr_bytes = header_size,
                         .lc_opt = lc_opt, .flags = flags);
    return at_most((size_t)limit, LANE_BYTES);
}

/* With FLAG_IMMEDIATE it tries that first, as Realm does. */
static void send_medium(unsigned lane, size_t size, completion_t completion, gex_flags_t flags)
{
    message_t message = host_message(lane, MEDIUM, size, true);
    void *data = scratch(size);
    check_fill(data, size, message.seed);
    gex_event_opaque_t event;
    gex_event_opaque_t *lc_opt = lc_opt_for(completion, &event, NULL);
    if (!flags || CALL(send_request_medium, ROUTE(message.rank), HEADER(message), .data = data,
                       .data_bytes = size, .lc_opt = lc_opt, .flags = flags) != GEX_WRAPPER_OK)
        CALL_OK(send_request_medium, ROUTE(message.rank), HEADER(message), .data = data,
                .data_bytes = size, .lc_opt = lc_opt);
    host_await(event, "a medium message's local event");
    spoil(data, size);
    free(data);
}

static void send_mediums(unsigned lane)
{
    gex_event_opaque_t unwritten = GEX_WRAPPER_EVENT_NO_OP;
    size_t limit = medium_limit(lane, &unwritten, 0);
    CHECK(unwritten == GEX_WRAPPER_EVENT_NO_OP, "max_request_medium wrote through lc_opt");
    limit = at_most(limit, medium_limit(lane, GEX_WRAPPER_EVENT_NOW, 0));
    CHECK(limit >= at_most(check_member("AM_LUBRequestMedium"), LANE_BYTES),
          "max_request_medium gives %zu, which is less than AM_LUBRequestMedium", limit);

    const size_t sizes[] = {1, 15, 16, 17, 511, limit / 2, limit - 1, limit};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        send_medium(lane, sizes[i], NOW, 0);
        send_medium(lane, sizes[i], OWN_EVENT, GEX_WRAPPER_FLAG_IMMEDIATE);
    }
}

void realm_medium(void)
{
    on_every_lane(send_mediums);
}

/* Prepare and commit */

static void check_grant(gex_am_src_desc_opaque_t prepared, size_t size)
{
    CHECK(prepared != GEX_WRAPPER_AM_SRCDESC_NO_OP,
          "a prepare without FLAG_IMMEDIATE was declined");
    size_t granted = (size_t)CALL(gex_am_src_desc_size, .sd = prepared);
    CHECK(granted == size, "a prepare of exactly %zu bytes granted %zu", size, granted);
}

static void send_prepared(unsigned lane, size_t granted, size_t size, bool interrupted)
{
    if (!check_member("GEX_NATIVE_NP_ALLOC_REQ_MEDIUM"))
        return;
    message_t message = host_message(lane, MEDIUM, size, true);
    gex_am_src_desc_opaque_t prepared =
        CALL(prepare_request_medium, ROUTE(message.rank), .hdr_bytes = message.header_size,
             .min_data_bytes = granted, .max_data_bytes = granted);
    check_grant(prepared, granted);
    void *data = CALL(gex_am_src_desc_addr, .sd = prepared);
    CHECK(data != NULL, "a prepared send has no buffer");
    check_fill(data, size, message.seed);
    if (interrupted)
        send_medium(lane, 100, NOW, 0);
    CALL(commit_request_medium, .srcdesc = prepared, HEADER(message), .data_bytes = size);
}

static void send_prepareds(unsigned lane)
{
    size_t limit = medium_limit(lane, NULL, GEX_WRAPPER_FLAG_AM_PREPARE_LEAST_ALLOC);
    send_prepared(lane, 1, 1, false);
    send_prepared(lane, limit, limit, false);
    send_prepared(lane, limit, 33, false);
    send_prepared(lane, 200, 200, true);
}

void realm_prepare(void)
{
    on_every_lane(send_prepareds);
}

static void send_batch(unsigned lane, unsigned count, size_t each)
{
    size_t size = batch_bytes(count, each);
    void *batch = scratch(size);
    gex_am_arg_t checksum = host_pack_batch(lane, batch, count, each);
    gex_event_opaque_t event = GEX_WRAPPER_EVENT_INVALID;
    gex_am_src_desc_opaque_t prepared =
        CALL(prepare_request_batch, ROUTE(lane_target(lane)), .data = batch, .min_data_bytes = size,
             .max_data_bytes = size, .lc_opt = &event);
    check_grant(prepared, size);
    CALL(commit_request_batch, .srcdesc = prepared, .arg0 = (gex_am_arg_t)count, .cksum = checksum,
         .data_bytes = size);
    host_await(event, "a batch's local event");
    spoil(batch, size);
    free(batch);
}

static void send_batches(unsigned lane)
{
    gex_event_opaque_t event;
    size_t limit = medium_limit(lane, &event, GEX_WRAPPER_FLAG_AM_PREPARE_LEAST_CLIENT);
    for (unsigned count = 2; count <= MAX_BATCH; count++)
        send_batch(lane, count, count);
    send_batch(lane, 2, (limit / 2 - sizeof(batch_item_t)) / 16 * 16);
}

void realm_batch(void)
{
    on_every_lane(send_batches);
}

static void send_replies(unsigned lane)
{
    for (size_t count = 1; count <= MAX_BATCH; count++) {
        gex_am_arg_t words[MAX_BATCH];
        host_unasked_reply(words, count);
        CALL_OK(send_completion_reply, ROUTE(lane_target(lane)), .args = words, .nargs = count);
    }
}

void realm_reply(void)
{
    on_every_lane(send_replies);
}

/* Between segments */

static void send_long(unsigned lane, size_t size, completion_t completion)
{
    gex_event_opaque_t event;
    gex_event_opaque_t *lc_opt = lc_opt_for(completion, &event, GEX_WRAPPER_EVENT_GROUP);
    int64_t limit =
        CALL(max_request_long, ROUTE(lane_target(lane)), .hdr_bytes = 60, .lc_opt = lc_opt);
    size = at_most(size, (size_t)limit);
    message_t message = host_placed_message(lane, LONG, size, PRIMARY, PRIMARY);
    CALL_OK(send_request_long, ROUTE(message.rank), HEADER(message), .data = message.from,
            .data_bytes = size, .lc_opt = lc_opt, .dest_addr = (uintptr_t)message.to);
    if (completion == LATER)
        CALL(gex_nbi_wait_ec_am);
    host_await(event, "a long message's local event");
    spoil(message.from, size);
}

static void send_longs(unsigned lane)
{
    for (size_t i = 0; i < COUNT_OF(bulk_sizes) * COMPLETION_COUNT; i++)
        send_long(lane, bulk_sizes[i / COMPLETION_COUNT], i % COMPLETION_COUNT);
}

void realm_long(void)
{
    on_every_lane(send_longs);
}

/* `variant` picks the kind of completion and both segments. */
static void put(unsigned lane, size_t size, unsigned variant)
{
    completion_t completion = variant % COMPLETION_COUNT;
    place_kind_t from = variant % 2;
    place_kind_t to = variant / 2 % 2;
    message_t message = host_placed_message(lane, LONG, size, from, to);
    gex_event_opaque_t local;
    gex_event_opaque_t *lc_opt = lc_opt_for(completion, &local, GEX_WRAPPER_EVENT_DEFER);
    gex_event_opaque_t remote =
        CALL(gex_rma_iput, .local_ep = host.endpoints[from],
             .remote_ep_index = host.places[to][message.rank].index, .rank = message.rank,
             .dest = message.to, .src = message.from, .nbytes = size, .lc_opt = lc_opt);

    /* Realm does not test the local event if it sees the remote one done first. */
    if (completion != LATER && variant != 1) {
        host_await(local, "a put's local event");
        spoil(message.from, size);
    }
    host_await(remote, "a put's remote event");
    spoil(message.from, size);
    CALL_OK(send_request_put_header, ROUTE(message.rank), HEADER(message),
            .dest_addr = (uintptr_t)message.to, .payload_bytes = size,
            .lc_opt = GEX_WRAPPER_EVENT_NOW);
}

static void puts_of_all_kinds(unsigned lane)
{
    for (unsigned i = 0; i < COUNT_OF(bulk_sizes) * COMPLETION_COUNT; i++)
        put(lane, bulk_sizes[i / COMPLETION_COUNT], i);
}

void realm_put(void)
{
    if (host.places[EXTRA])
        on_every_lane(puts_of_all_kinds);
}

static void get(gex_rank_t rank, size_t size, place_kind_t from, place_kind_t to)
{
    char *landing = host.places[to][host.rank].base + SEGMENT_BYTES / 2;
    memset(landing, CHECK_POISON, size + 2);
    const place_t *source = &host.places[from][rank];
    gex_event_opaque_t event =
        CALL(gex_rma_iget, .local_ep = host.endpoints[to], .remote_ep_index = source->index,
             .dest = landing + 1, .rank = rank, .src = source->base, .nbytes = size);
    host_await(event, "a get's event");
    check_filled(landing + 1, size, 2 * rank + from, "what a get fetched");
    CHECK(check_unwritten(landing, 1) && check_unwritten(landing + 1 + size, 1),
          "a get of %zu bytes wrote outside them", size);
}

void realm_get(void)
{
    if (!host.places[EXTRA])
        return;
    for (place_kind_t kind = 0; kind < PLACE_COUNT; kind++)
        check_fill(host.places[kind][host.rank].base, LANE_BYTES, 2 * host.rank + kind);
    host_settle();
    for (unsigned lane = 0; lane < host.lanes; lane++) {
        for (unsigned i = 0; i < 2 * COUNT_OF(bulk_sizes); i++)
            get(lane_target(lane), bulk_sizes[i / 2], i % 2, i / 2 % 2);
    }
    host_settle();
}

static void send_reverse_get(unsigned lane, size_t size, unsigned variant)
{
    place_kind_t from = variant % 2;
    place_kind_t to = variant / 2 % 2;
    message_t message = host_placed_message(lane, REVERSE_GET, size, from, to);
    gex_event_opaque_t event;
    gex_event_opaque_t *lc_opt = lc_opt_for(variant % 3 ? OWN_EVENT : NOW, &event, NULL);
    CALL_OK(send_request_rget, .prim_tm = host.team, .tgt_rank = message.rank,
            .tgt_ep_index = host.places[to][message.rank].index, HEADER(message),
            .payload_ep_index = host.places[from][host.rank].index, .payload = message.from,
            .payload_bytes = size, .lc_opt = lc_opt, .dest_addr = (uintptr_t)message.to);
    host_await(event, "a reverse get's local event");
    spoil(message.header, sizeof message.header);
}

static void send_reverse_gets(unsigned lane)
{
    for (unsigned i = 0; i < 2 * COUNT_OF(bulk_sizes); i++)
        send_reverse_get(lane, bulk_sizes[i / 2], i);
}

void realm_reverse_get(void)
{
    if (host.places[EXTRA])
        on_every_lane(send_reverse_gets);
}

/* Under load */

void realm_back_pressure(void)
{
    enum {
        FLOOD_BYTES = 12 << 20,
        MOST_MESSAGES = 4096
    };
    size_t size = medium_limit(0, GEX_WRAPPER_EVENT_NOW, 0);
    /* With nobody polling, only the sends themselves can keep the job moving. */
    host_stop_polling();
    CALL(gex_coll_barrier, .tm = host.team);
    check_await("room to send");
    for (size_t i = 0; i < at_most(FLOOD_BYTES / size, MOST_MESSAGES); i++)
        send_medium(0, size, NOW, i % 2 ? GEX_WRAPPER_FLAG_IMMEDIATE : 0);
    host_start_polling();
    host_settle();
}

static void *send_a_mix(void *unused)
{
    for (unsigned round = 0; round < 24; round++) {
        unsigned lane = round % host.lanes;
        size_t size = 1 + (size_t)round * 500;
        send_short(lane, true);
        send_medium(lane, 1 + round * 20, round % 2 ? OWN_EVENT : NOW, GEX_WRAPPER_FLAG_IMMEDIATE);
        send_prepared(lane, 300, 300, false);
        send_batch(lane, 2 + round % 8, 10);
        send_long(lane, size, round % COMPLETION_COUNT);
        if (host.places[EXTRA]) {
            put(lane, size, round);
            send_reverse_get(lane, size, round);
        }
        CALL(gex_am_poll);
    }
    return unused;
}

void realm_threads(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, send_a_mix, NULL) == 0, "cannot start a thread");
    CALL(gex_coll_barrier, .tm = host.team);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    host_settle();
}

void realm_shutdown(void)
{
    /* The last messages are still on their way, and nothing waits for their local completion. */
    for (unsigned lane = 0; lane < host.lanes; lane++) {
        message_t message = host_placed_message(lane, LONG, 500, PRIMARY, PRIMARY);
        CALL_OK(send_request_long, ROUTE(message.rank), HEADER(message), .data = message.from,
                .data_bytes = message.size, .lc_opt = GEX_WRAPPER_EVENT_GROUP,
                .dest_addr = (uintptr_t)message.to);
        send_short(lane, false);
    }
    host_settle();
    CALL(gex_coll_barrier, .tm = host.team);
    host_stop_polling();
    CALL(gex_nbi_wait_ec_am);
}
