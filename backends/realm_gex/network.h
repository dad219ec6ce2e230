/*
 * Packets, puts and gets between ranks, from any thread. A rank is connected on first use. No lock
 * is held outside these functions or during a delivery, and no thread waits for another.
 */
#ifndef TENON_REALM_GEX_NETWORK_H
#define TENON_REALM_GEX_NETWORK_H

#include <stdalign.h>

#include "backends/realm_gex/event.h"
#include "backends/transport/transport.h"

/* Which of the transport's devices carries everything. */
#define NETWORK_DEVICE 0

/* The first byte of a packet. A change to any packet needs a new ADDRESS_KEY in peers.c. */
typedef enum {
    PACKET_RETIRE, /* the last on a spare connection */
    PACKET_COLLECTIVE,
    PACKET_REPLY,
    PACKET_SHORT,
    PACKET_MEDIUM,
    PACKET_BATCH,
    PACKET_LONG,        /* whose payload is already in place */
    PACKET_LONG_INLINE, /* which carries its payload */
    PACKET_REVERSE_GET,
} packet_kind_t;

typedef struct outgoing {
    transport_op_t op;
    transport_buffer_t buffer;
    struct outgoing *next;   /* if set, it is sent with this one and takes effect after it */
    struct outgoing *sequel; /* if set, it is queued when this one has finished */
    event_t *event;          /* has a part for this operation; may be NULL */
    transport_connection_t *connection;
    uint32_t rank;
    bool owns_region;
    alignas(16) unsigned char packet[];
} outgoing_t;

/* Runs on a polling thread, perhaps on several at once. `packet` is aligned to 16 bytes. */
typedef void network_deliver_t(uint32_t rank, const void *packet, size_t size);

/* Collective, after ranks_join. */
bool network_open(network_deliver_t *deliver);

/* Collective. Calls from other threads have no effect afterwards. */
void network_close(void);

/* An operation whose buffer is its own `packet`, of `size` bytes. Sending frees it. */
outgoing_t *network_prepare(uint32_t rank, transport_verb_t verb, size_t size, event_t *event);

/* Queues it, however much is waiting. It leaves with the next flush, or when this poll ends. */
void network_queue(outgoing_t *outgoing);
void network_flush(void);

/* Whether more may be sent to `rank`. With `wait` it polls until so. */
bool network_has_room(uint32_t rank, bool wait);

/* Moves bytes and delivers what has arrived. False if it found nothing to do. */
bool network_poll(void);

/* One turn of a wait. `idle_turns` starts at 0: the longer the wait, the less CPU it takes. */
void network_wait_turn(unsigned *idle_turns);
void network_wait(event_t *event);

#endif
