/*
 * One reliable connection, over one or more paths. A path is a queue pair at each end.
 * docs/verbs.md describes the protocol.
 *
 * Each line of files uses only those below it:
 *
 *   progress.c                        polls, and calls whoever has work
 *   setup.c, outgoing.c, incoming.c   connect; make work requests; act on what arrives
 *   connection.c                      takes operations, and ends them if the connection fails
 *   queue_pair.c                      knows which requests are under way
 *   group.c                           the completion queue and the buffers for SENDs
 *   regions.c
 *   devices.c
 *   settings.c, sysfs.c
 */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_CONNECTION_H
#define TENON_BACKENDS_TRANSPORT_VERBS_CONNECTION_H

#include "backends/transport/handshake.h"
#include "backends/transport/verbs/queue_pair.h"

typedef enum {
    STAGE_GREETING,       /* the caller shows the listener's token */
    STAGE_AWAITING_HELLO, /* the caller has described its queue pairs */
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

/* A receive of the peer's. Each mask has a bit for each target. */
typedef struct {
    target_t targets[TARGETS_PER_OFFER];
    uint8_t unclaimed; /* no send has been matched with it */
    uint8_t unwritten; /* requests for it are still to be made */
} offer_t;

struct transport_connection {
    transport_group_t *group; /* a private one, if the caller gave none */
    member_t member;
    stage_t stage;
    transport_status_t failure; /* in STAGE_ENDED */
    int64_t hung_up_at;

    handshake_call_t call; /* the socket stays open, so that each end sees the other leave */
    bool has_lost_socket;  /* then probes over the first path do its work */
    port_state_t local;
    uint32_t first_sequence;
    int traffic_class;
    partial_hello_t peer;
    bool owes_ready, has_heard_ready;

    op_queue_t unmatched; /* sends for which the peer has offered no buffer yet */
    op_queue_t outgoing;  /* operations that need work requests */
    offer_t *offers;      /* a ring of OFFER_WINDOW, made for the first */
    unsigned offers_seen;
    unsigned offers_used;

    op_queue_t unoffered; /* receives */
    op_queue_t offered;
    unsigned receives_offered;
    unsigned receives_finished;

    uint8_t *packet; /* one that needs several SENDs, while it is put together */
    uint32_t packet_size;
    uint32_t packet_received;

    op_queue_t flushes;
    queue_pair_t loopback; /* opened for the first flush */

    int next_path; /* messages, and the parts of one, take the paths in turn */
    int path_count;
    queue_pair_t paths[]; /* all but messages use the first, which keeps them in order */
};

/* Takes over the call's socket, even if it fails. */
transport_connection_t *connection_create(const transport_options_t *options,
                                          const handshake_call_t *call, int path_count);

/*
 * Logs the cause, unless `format` is NULL, and ends every operation. Flushes need no peer, and
 * outlive TRANSPORT_PEER_LOST. Always gives false.
 */
__attribute__((format(printf, 3, 4))) bool connection_fail(transport_connection_t *connection,
                                                           transport_status_t status,
                                                           const char *format, ...);

/* Has the next poll advance the connection. */
static inline void connection_wake(transport_connection_t *connection)
{
    group_wake(connection->group, &connection->member);
}

/* Takes the socket out of the group's epoll set. */
void connection_ignore_socket(const transport_connection_t *connection);

#endif
