/* The frames of the TCP transport. docs/tcp-wire.md has their layout. */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_WIRE_H
#define TENON_BACKENDS_TRANSPORT_TCP_WIRE_H

#include "backends/transport/transport.h"

typedef enum {
    FRAME_MESSAGE = 1, /* value: the tag; above it the size of a stripe, or 0 */
    FRAME_PACKET,
    FRAME_PUT,
    FRAME_GET,
    FRAME_SIGNAL,  /* value: the addend */
    FRAME_ANSWER,  /* the bytes for the oldest get */
    FRAME_ACK,     /* value: how many puts, signals and paced messages have been read so far */
    FRAME_FAILURE, /* value: a frame_failure_t; the last frame */
    FRAME_PACE,    /* from now on, wait for an offer before each message */
    FRAME_PACED,   /* every message after this one has had its offer */
    FRAME_OFFERS,  /* a tag for each buffer that has been posted */
} frame_type_t;

typedef enum {
    FAILURE_MISMATCH = 1,
    FAILURE_REFUSED,
} frame_failure_t;

typedef struct {
    frame_type_t type;
    uint8_t padding; /* zeros that end the header */
    uint32_t size;   /* of the payload; for a get, of its answer */
    uint64_t value;
    /* Only puts, gets and signals carry these. */
    uint64_t address;
    transport_key_t key;
} frame_t;

enum {
    SHORT_HEADER_BYTES = 16,
    LONG_HEADER_BYTES = 40,
    MAX_HEADER_BYTES = 128, /* with padding */

    /* Unanswered gets per connection: a target keeps room for this many answers. */
    GET_WINDOW = 32,
    /* Offers that no message has taken up. */
    OFFER_WINDOW = 256,
    /* What may be sent without offers, once messages differ in their tags. */
    UNPACED_BYTES = 4 << 20,
};

/* What a message counts towards UNPACED_BYTES. Even an empty one takes memory to keep. */
static inline uint64_t unpaced_cost(size_t size)
{
    return size + 64;
}

/* Pads the header to suit a payload that is read from there. */
void frame_pad(frame_t *frame, const void *payload);

/* Gives the header's length. */
size_t frame_encode(const frame_t *frame, uint8_t header[MAX_HEADER_BYTES]);

/* Gives the header's length, 0 if `available` bytes hold only part of it, or -1 for nonsense. */
int frame_decode(const uint8_t *bytes, size_t available, frame_t *frame);

#endif
