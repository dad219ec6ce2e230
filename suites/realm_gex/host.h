/*
 * A stand-in for Realm: its callbacks, its polling thread and its way of detecting quiescence.
 * Every message describes itself, so the receiver can tell if it is damaged or comes twice.
 */
#ifndef TENON_SUITES_REALM_GEX_HOST_H
#define TENON_SUITES_REALM_GEX_HOST_H

#include "realm_gex_callers.h"
#include "suites/check.h"

enum {
    MAX_LANES = 4,        /* a rank sends to this many of the ranks after it, or else to itself */
    LANE_BYTES = 2 << 20, /* of a segment, for each lane and direction */
    SEGMENT_BYTES = 2 * MAX_LANES * LANE_BYTES,
    MAX_BATCH = 16,
};

/* Memory that peers can reach. */
typedef struct {
    gex_ep_index_t index;
    char *base;
} place_t;

typedef enum {
    PRIMARY,
    EXTRA,
    PLACE_COUNT
} place_kind_t;

typedef struct {
    gex_client_opaque_t client;
    gex_tm_opaque_t team;
    gex_ep_opaque_t endpoints[PLACE_COUNT];
    gex_rank_t rank;
    gex_rank_t ranks;
    unsigned lanes;
    place_t *places[PLACE_COUNT]; /* by rank; EXTRA is NULL unless every rank has one */
} host_t;

extern host_t host;
extern const gex_callback_handle_t host_callbacks;

typedef enum {
    SHORT,
    MEDIUM,
    LONG,
    BATCHED,
    REVERSE_GET
} message_kind_t;

typedef struct {
    gex_rank_t rank;
    gex_am_arg_t arg0;
    uint32_t header[15];
    size_t header_size;
    size_t size;
    unsigned seed; /* of the payload, for check_fill */
    char *from;    /* in this rank's segment, and filled */
    char *to;      /* in the target's */
} message_t;

/* What precedes each payload in a batch. Payloads are padded to its size. */
typedef struct {
    gex_am_arg_t arg0;
    uint32_t size;
    uint32_t unused[2];
} batch_item_t;

gex_rank_t lane_target(unsigned lane);

/* Counts a message as sent. The caller sends it, once. */
message_t host_message(unsigned lane, message_kind_t kind, size_t size, bool wants_reply);

/* The same, with room in both segments that lasts until the next host_settle. */
message_t host_placed_message(unsigned lane, message_kind_t kind, size_t size, place_kind_t from,
                              place_kind_t to);

/* Packs `count` messages of `size` bytes each, which ask for one reply. Gives the checksum. */
gex_am_arg_t host_pack_batch(unsigned lane, void *batch, unsigned count, size_t size);
size_t batch_bytes(unsigned count, size_t size);

/* Counts a reply that the caller sends by itself. */
void host_unasked_reply(gex_am_arg_t *words, size_t count);

uint64_t host_received(void);
void host_await_replies(void);

/* Leaves the polling to the polling thread, as Realm does. */
void host_await(gex_event_opaque_t event, const char *what);

/* Collective: repeats a reduction until all that was sent has been received and answered. */
void host_settle(void);

void host_start_polling(void);
void host_stop_polling(void);

#endif
