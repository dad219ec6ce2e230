/* What the two ends say to each other. A change here needs a new handshake_protocol_t. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_WIRE_H
#define TENON_BACKENDS_TRANSPORT_VERBS_WIRE_H

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structs travel as they are");

/* Over the socket: a hello each way, and nothing more. */

enum {
    MOST_PATHS = 128,
};

typedef struct {
    uint8_t gid[16];
    uint32_t first_sequence;
    uint16_t lid;
    int16_t traffic_class; /* the caller's holds for both directions */
    uint8_t link_layer;
    uint8_t mtu;
    uint8_t reads_served; /* gets and signals that may be under way to this end */
    uint8_t takes_packets;
    uint32_t path_count; /* the caller's holds for both ends */
    uint32_t queue_pairs[MOST_PATHS];
} hello_t;

/* Over the queue pairs. The immediate data of a SEND is `kind << SEND_VALUE_BITS | value`. */

typedef enum {
    SEND_OFFER = 1, /* a target_t for each buffer of a receive */
    SEND_NOTICE,    /* a notice_t; the value is a target's ID */
    SEND_READY,     /* empty: the caller's first, to say that it can receive */
    SEND_PACKET,    /* the next part of a packet; the value is the size of the whole */
} send_kind_t;

/* A buffer that a message may be written to. */
typedef struct {
    uint64_t address;
    uint32_t key;
    uint32_t size;
    int32_t tag;
} __attribute__((packed)) target_t;

/* Follows, on the same queue pair, the RDMA WRITE of a part of a message. */
typedef struct {
    uint32_t message_size;
    uint32_t part_size;
} notice_t;

enum {
    SEND_VALUE_BITS = 24,
    MOST_SEND_BYTES = 8192,
    MOST_OFFER_BYTES = 192, /* all that an end needs room for if it takes no packets */

    /* Offered receives that have not finished: the sender keeps room for this many. */
    OFFER_WINDOW = 64,
    TARGETS_PER_OFFER = 8,

    /* A message in one part needs no notice if its WRITE has `target's ID << 23 | size`. */
    WRITE_SIZE_BITS = 23,
};

/* Each end counts offers from 0. Paths overtake each other, so every part names its target. */
static inline uint32_t target_id(unsigned offer, unsigned index)
{
    return offer % OFFER_WINDOW * TARGETS_PER_OFFER + index;
}

_Static_assert(sizeof(hello_t) == 544 && sizeof(target_t) == 20, "the layout is the protocol");
_Static_assert((OFFER_WINDOW * TARGETS_PER_OFFER) == 1 << (32 - WRITE_SIZE_BITS), "an ID fits");

#endif
