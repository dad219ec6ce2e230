/* What the two ends say to each other. A change here needs a new handshake_protocol_t. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_WIRE_H
#define TENON_BACKENDS_TRANSPORT_VERBS_WIRE_H

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structs travel as they are");

/* Over the socket: a hello each way, READY from the caller, and at the end perhaps a farewell. */

typedef struct {
    uint8_t gid[16];
    uint32_t queue_pair;
    uint32_t first_sequence;
    uint16_t lid;
    int16_t traffic_class; /* the caller's holds for both directions */
    uint8_t link_layer;
    uint8_t mtu;
    uint8_t reads_served; /* gets and signals that may be under way to this end */
    uint8_t takes_packets;
} hello_t;

enum {
    WORD_READY = 'R',
    FAREWELL_MISMATCH = 'M',
};

/* Over the queue pair, each SEND fills one cell. Its immediate data is `kind << 24 | value`. */

typedef enum {
    CELL_OFFER = 1, /* an offer_t for each buffer of a receive */
    CELL_DELIVERY,  /* value: a buffer's index; the cell has the uint32_t size written to it */
    CELL_PACKET,    /* value: the size of the packet of which this is the next part */
} cell_kind_t;

typedef struct {
    uint64_t address;
    uint32_t key;
    uint32_t size;
    int32_t tag;
} __attribute__((packed)) offer_t;

enum {
    CELL_VALUE_BITS = 24,
    CELL_BYTES = 8192,
    SMALL_CELL_BYTES = 192, /* all that an end needs if it takes no packets */

    /* Offered receives that are not yet full: the sender keeps room for this many. */
    OFFER_WINDOW = 64,

    /* A message that fits one RDMA WRITE needs no CELL_DELIVERY: it has `index << 29 | size`. */
    DELIVERY_SIZE_BITS = 29,
};

_Static_assert(sizeof(hello_t) == 32 && sizeof(offer_t) == 20, "the layout is the protocol");

#endif
