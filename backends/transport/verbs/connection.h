/*
 * One reliable connection. docs/verbs.md describes the protocol.
 *
 * setup.c brings a connection up and connection.c ends it. outgoing.c turns operations into work
 * requests and incoming.c acts on what arrives. lane.c keeps the books of a queue pair, and group.c
 * those of a completion queue.
 */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_CONNECTION_H
#define TENON_BACKENDS_TRANSPORT_VERBS_CONNECTION_H

#include "backends/transport/handshake.h"
#include "backends/transport/ops.h"
#include "backends/transport/verbs/group.h"
#include "backends/transport/verbs/lane.h"
#include "backends/transport/verbs/wire.h"

typedef enum {
    STAGE_GREETING,       /* the caller shows the listener's token */
    STAGE_AWAITING_HELLO, /* the caller has described its queue pair */
    STAGE_AWAITING_READY, /* the listener has described its own, and may not send yet */
    STAGE_OPEN,
    STAGE_HUNG_UP, /* the peer has left, but its last completions may be on their way */
    STAGE_ENDED,
} stage_t;

/* A hello that comes in over a socket. */
typedef struct {
    hello_t hello;
    size_t received;
} partial_hello_t;

/* A receive of the peer's. */
typedef struct {
    offer_t offers[TRANSPORT_MAX_BUFFERS];
    unsigned unfilled; /* a bit for each */
} opening_t;

struct transport_connection {
    transport_group_t *group; /* its own, if the caller gave none */
    stage_t stage;
    transport_status_t failure; /* from STAGE_HUNG_UP on */
    int64_t hung_up_at;

    handshake_call_t call; /* the socket stays open, so that each end sees the other leave */
    partial_hello_t peer;
    int traffic_class;

    lane_t remote;
    lane_t loopback; /* made for the first flush */
    op_queue_t outgoing;
    op_queue_t flushes;

    op_queue_t unoffered; /* receives */
    op_queue_t offered;
    unsigned offered_count;

    opening_t *openings; /* a ring of OFFER_WINDOW, made for the first offer */
    unsigned openings_seen;
    unsigned openings_filled;

    uint8_t *packet; /* one of several cells, while it is put together */
    uint32_t packet_size;
    uint32_t packet_received;

    LIST_ENTRY(transport_connection) member_link;
    TAILQ_ENTRY(transport_connection) busy_link;
    bool is_busy;
};

/* setup.c */

/* Takes the next step towards STAGE_OPEN. False if there is none to take yet. */
bool setup_advance(transport_connection_t *connection);

/* connection.c */

/* Takes over the call's socket, even if it fails. */
transport_connection_t *connection_create(const transport_options_t *options,
                                          const handshake_call_t *call);

/* Logs the cause, unless `format` is NULL, and ends every operation. Always gives false. */
__attribute__((format(printf, 3, 4))) bool connection_fail(transport_connection_t *connection,
                                                           transport_status_t status,
                                                           const char *format, ...);

/* Looks whether the peer of an open connection has left. */
void connection_watch(transport_connection_t *connection);

/* Does the work that a connection was woken for. True if anything happened. */
bool connection_advance(transport_connection_t *connection);

void connection_complete(lane_t *lane, const struct ibv_wc *completion);

/* outgoing.c */

/* These post what there is room for, and give true if there was anything. */
bool outgoing_post(transport_connection_t *connection);
bool outgoing_post_flushes(transport_connection_t *connection);

/* incoming.c */

/* `cell` holds what a successful receive completion brought. */
void incoming_take(transport_connection_t *connection, const struct ibv_wc *completion, void *cell);

#endif
