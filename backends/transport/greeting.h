/* What the two ends of a handshake tell each other. docs/tcp-wire.md has the layout. */
#ifndef TENON_BACKENDS_TRANSPORT_GREETING_H
#define TENON_BACKENDS_TRANSPORT_GREETING_H

#include "backends/transport/handshake.h"

#define CARD_MAGIC "Tnon"

/* What a transport_address_t holds. */
typedef struct {
    uint8_t magic[4];
    uint8_t protocol;
    uint8_t ip_version;
    uint16_t port; /* big-endian */
    uint8_t ip[16];
    uint8_t token[HANDSHAKE_TOKEN_BYTES];
} card_t;

_Static_assert(sizeof(card_t) == sizeof(transport_address_t), "a card is an address");

/* The first bytes that a caller sends. */
typedef struct {
    uint8_t token[HANDSHAKE_TOKEN_BYTES];
    uint64_t label; /* little-endian */
    uint64_t bundle_id;
    uint8_t index;
    uint8_t last_index;
    uint8_t zeros[6];
} greeting_t;

#endif
