/* The frames of the TCP transport. docs/transports.md has their layout. */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_WIRE_H
#define TENON_BACKENDS_TRANSPORT_TCP_WIRE_H

#include "backends/transport/transport.h"

typedef enum {
    FRAME_MESSAGE = 1, /* value: the tag */
    FRAME_PACKET,
    FRAME_PUT,
    FRAME_GET,
    FRAME_SIGNAL,  /* value: the addend */
    FRAME_ANSWER,  /* the bytes for the oldest get */
    FRAME_ACK,     /* value: how many puts and signals have taken effect so far */
    FRAME_FAILURE, /* value: a frame_failure_t; the last frame */
} frame_type_t;

typedef enum {
    FAILURE_MISMATCH = 1,
    FAILURE_REFUSED,
} frame_failure_t;

typedef struct {
    frame_type_t type;
    uint32_t size; /* of the payload; for a get, of its answer */
    uint64_t value;
    /* Only puts, gets and signals carry these. */
    uint64_t address;
    transport_key_t key;
} frame_t;

enum {
    SHORT_HEADER_BYTES = 16,
    LONG_HEADER_BYTES = 40,
    /* Unanswered gets per connection: a target keeps room for this many answers. */
    GET_WINDOW = 32,
};

/* Gives the header's length. */
size_t frame_encode(const frame_t *frame, uint8_t header[LONG_HEADER_BYTES]);

/* Gives the header's length, 0 if `available` bytes hold only part of it, or -1 for nonsense. */
int frame_decode(const uint8_t *bytes, size_t available, frame_t *frame);

#endif
