/* Messages, puts and gets. A source is overwritten as soon as the wrapper says that it may be. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "suites/realm_gex/steps.h"

#define ROUTE(rank) host.endpoints[PRIMARY], (rank), 0
#define HEADER(message) (message).arg0, (message).header, (message).header_size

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
    CHECK_OK(host.gex, send_request_short, ROUTE(message.rank), HEADER(message), 0);
    spoil(message.header, sizeof message.header);
}

static void send_shorts(unsigned lane)
{
    for (int i = 0; i < 30; i++) /* each size of header, with and without a reply */
        send_short(lane, i % 2);
}

void realm_short(const check_t *check)
{
    (void)check;
    on_every_lane(send_shorts);
}

/* The last rank comes late, and only once its messages have reached ranks 0 and up. */
void realm_barrier(const check_t *check)
{
    (void)check;
    for (int round = 0; round < 2; round++) {
        uint64_t due = host_received() + (host.rank < host.lanes);
        host_settle(); /* no message comes before the count is taken */
        if (host.rank == host.ranks - 1) {
            usleep(100000);
            for (unsigned lane = 0; lane < host.lanes; lane++)
                send_short(lane, true);
            host_await_replies();
        }
        CHECK_VOID(host.gex, gex_coll_barrier, host.team, 0);
        CHECK(host_received() == due, "the barrier ended before all had entered it");
    }
    host_settle();
}

static size_t medium_limit(unsigned lane, gex_event_opaque_t *lc_opt, gex_flags_t flags)
{
    const size_t header_size = sizeof(((message_t *)NULL)->header);
    long limit = CHECK_CALL(host.gex, max_request_medium, ROUTE(lane_target(lane)), header_size,
                            lc_opt, flags);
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
    if (!flags || CHECK_CALL(host.gex, send_request_medium, ROUTE(message.rank), HEADER(message),
                             data, size, lc_opt, flags) != GEX_WRAPPER_OK)
        CHECK_OK(host.gex, send_request_medium, ROUTE(message.rank), HEADER(message), data, size,
                 lc_opt, 0);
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
    CHECK(limit >= at_most(host.gex->AM_LUBRequestMedium, LANE_BYTES),
          "max_request_medium gives %zu, which is less than AM_LUBRequestMedium", limit);

    const size_t sizes[] = {1, 15, 16, 17, 511, limit / 2, limit - 1, limit};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        send_medium(lane, sizes[i], NOW, 0);
        send_medium(lane, sizes[i], OWN_EVENT, GEX_WRAPPER_FLAG_IMMEDIATE);
    }
}

void realm_medium(const check_t *check)
{
    (void)check;
    on_every_lane(send_mediums);
}

/* Prepare and commit */

static void check_grant(gex_am_src_desc_opaque_t prepared, size_t size)
{
    CHECK(check_leave(prepared != GEX_WRAPPER_AM_SRCDESC_NO_OP),
          "a prepare without FLAG_IMMEDIATE was declined");
    size_t granted = (size_t)CHECK_CALL(host.gex, gex_am_src_desc_size, prepared);
    CHECK(granted == size, "a prepare of exactly %zu bytes granted %zu", size, granted);
}

static void send_prepared(unsigned lane, size_t granted, size_t size, bool interrupted)
{
    if (!host.gex->GEX_NATIVE_NP_ALLOC_REQ_MEDIUM)
        return;
    message_t message = host_message(lane, MEDIUM, size, true);
    check_enter("prepare_request_medium of %zu bytes", granted);
    gex_am_src_desc_opaque_t prepared = host.gex->prepare_request_medium(
        ROUTE(message.rank), message.header_size, NULL, granted, granted, NULL, 0);
    check_grant(prepared, granted);
    check_enter("gex_am_src_desc_addr");
    void *data = host.gex->gex_am_src_desc_addr(prepared);
    CHECK(check_leave(data != NULL), "a prepared send has no buffer");
    check_fill(data, size, message.seed);
    if (interrupted)
        send_medium(lane, 100, NOW, 0);
    CHECK_VOID(host.gex, commit_request_medium, prepared, HEADER(message), size);
}

static void send_prepareds(unsigned lane)
{
    size_t limit = medium_limit(lane, NULL, GEX_WRAPPER_FLAG_AM_PREPARE_LEAST_ALLOC);
    send_prepared(lane, 1, 1, false);
    send_prepared(lane, limit, limit, false);
    send_prepared(lane, limit, 33, false);
    send_prepared(lane, 200, 200, true);
}

void realm_prepare(const check_t *check)
{
    (void)check;
    on_every_lane(send_prepareds);
}

static void send_batch(unsigned lane, unsigned count, size_t each)
{
    size_t size = batch_bytes(count, each);
    void *batch = scratch(size);
    gex_am_arg_t checksum = host_pack_batch(lane, batch, count, each);
    gex_event_opaque_t event = GEX_WRAPPER_EVENT_INVALID;
    check_enter("prepare_request_batch of %zu bytes", size);
    gex_am_src_desc_opaque_t prepared =
        host.gex->prepare_request_batch(ROUTE(lane_target(lane)), batch, size, size, &event, 0);
    check_grant(prepared, size);
    CHECK_VOID(host.gex, commit_request_batch, prepared, (gex_am_arg_t)count, checksum, size);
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

void realm_batch(const check_t *check)
{
    (void)check;
    on_every_lane(send_batches);
}

static void send_replies(unsigned lane)
{
    for (size_t count = 1; count <= MAX_BATCH; count++) {
        gex_am_arg_t words[MAX_BATCH];
        host_unasked_reply(words, count);
        CHECK_OK(host.gex, send_completion_reply, ROUTE(lane_target(lane)), words, count, 0);
    }
}

void realm_reply(const check_t *check)
{
    (void)check;
    on_every_lane(send_replies);
}

/* Between segments */

static void send_long(unsigned lane, size_t size, completion_t completion)
{
    gex_event_opaque_t event;
    gex_event_opaque_t *lc_opt = lc_opt_for(completion, &event, GEX_WRAPPER_EVENT_GROUP);
    long limit = CHECK_CALL(host.gex, max_request_long, ROUTE(lane_target(lane)), 60, lc_opt, 0);
    size = at_most(size, (size_t)limit);
    message_t message = host_placed_message(lane, LONG, size, PRIMARY, PRIMARY);
    CHECK_OK(host.gex, send_request_long, ROUTE(message.rank), HEADER(message), message.from, size,
             lc_opt, 0, (uintptr_t)message.to);
    if (completion == LATER)
        CHECK_VOID(host.gex, gex_nbi_wait_ec_am, 0);
    host_await(event, "a long message's local event");
    spoil(message.from, size);
}

static void send_longs(unsigned lane)
{
    for (size_t i = 0; i < COUNT_OF(bulk_sizes) * COMPLETION_COUNT; i++)
        send_long(lane, bulk_sizes[i / COMPLETION_COUNT], i % COMPLETION_COUNT);
}

void realm_long(const check_t *check)
{
    (void)check;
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
    check_enter("gex_rma_iput of %zu bytes", size);
    gex_event_opaque_t remote =
        host.gex->gex_rma_iput(host.endpoints[from], host.places[to][message.rank].index,
                               message.rank, message.to, message.from, size, lc_opt, 0);
    check_leave(0);

    /* Realm does not test the local event if it sees the remote one done first. */
    if (completion != LATER && variant != 1) {
        host_await(local, "a put's local event");
        spoil(message.from, size);
    }
    host_await(remote, "a put's remote event");
    spoil(message.from, size);
    CHECK_OK(host.gex, send_request_put_header, ROUTE(message.rank), HEADER(message),
             (uintptr_t)message.to, size, GEX_WRAPPER_EVENT_NOW, 0);
}

static void puts_of_all_kinds(unsigned lane)
{
    for (unsigned i = 0; i < COUNT_OF(bulk_sizes) * COMPLETION_COUNT; i++)
        put(lane, bulk_sizes[i / COMPLETION_COUNT], i);
}

void realm_put(const check_t *check)
{
    (void)check;
    if (host.places[EXTRA])
        on_every_lane(puts_of_all_kinds);
}

static void get(gex_rank_t rank, size_t size, place_kind_t from, place_kind_t to)
{
    char *landing = host.places[to][host.rank].base + SEGMENT_BYTES / 2;
    memset(landing, CHECK_POISON, size + 2);
    const place_t *source = &host.places[from][rank];
    check_enter("gex_rma_iget of %zu bytes", size);
    gex_event_opaque_t event = host.gex->gex_rma_iget(host.endpoints[to], source->index,
                                                      landing + 1, rank, source->base, size, 0);
    check_leave(0);
    host_await(event, "a get's event");
    check_filled(landing + 1, size, 2 * rank + from, "what a get fetched");
    CHECK(check_unwritten(landing, 1) && check_unwritten(landing + 1 + size, 1),
          "a get of %zu bytes wrote outside them", size);
}

void realm_get(const check_t *check)
{
    (void)check;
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
    CHECK_OK(host.gex, send_request_rget, host.team, message.rank,
             host.places[to][message.rank].index, HEADER(message),
             host.places[from][host.rank].index, message.from, size, lc_opt, 0,
             (uintptr_t)message.to);
    host_await(event, "a reverse get's local event");
    spoil(message.header, sizeof message.header);
}

static void send_reverse_gets(unsigned lane)
{
    for (unsigned i = 0; i < 2 * COUNT_OF(bulk_sizes); i++)
        send_reverse_get(lane, bulk_sizes[i / 2], i);
}

void realm_reverse_get(const check_t *check)
{
    (void)check;
    if (host.places[EXTRA])
        on_every_lane(send_reverse_gets);
}

/* Under load */

void realm_back_pressure(const check_t *check)
{
    (void)check;
    enum {
        FLOOD_BYTES = 12 << 20,
        MOST_MESSAGES = 4096
    };
    size_t size = medium_limit(0, GEX_WRAPPER_EVENT_NOW, 0);
    /* With nobody polling, only the sends themselves can keep the job moving. */
    host_stop_polling();
    CHECK_VOID(host.gex, gex_coll_barrier, host.team, 0);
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
        CHECK_VOID(host.gex, gex_am_poll, );
    }
    return unused;
}

void realm_threads(const check_t *check)
{
    (void)check;
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, send_a_mix, NULL) == 0, "cannot start a thread");
    CHECK_VOID(host.gex, gex_coll_barrier, host.team, 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    host_settle();
}

void realm_shutdown(const check_t *check)
{
    (void)check;
    /* The last messages are still on their way, and nothing waits for their local completion. */
    for (unsigned lane = 0; lane < host.lanes; lane++) {
        message_t message = host_placed_message(lane, LONG, 500, PRIMARY, PRIMARY);
        CHECK_OK(host.gex, send_request_long, ROUTE(message.rank), HEADER(message), message.from,
                 message.size, GEX_WRAPPER_EVENT_GROUP, 0, (uintptr_t)message.to);
        send_short(lane, false);
    }
    host_settle();
    CHECK_VOID(host.gex, gex_coll_barrier, host.team, 0);
    host_stop_polling();
    CHECK_VOID(host.gex, gex_nbi_wait_ec_am, 0);
}
