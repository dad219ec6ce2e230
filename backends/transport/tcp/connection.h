/*
 * One connection of the TCP transport. setup.c makes it and connection.c has the rest of its life.
 * output.c and input.c are the two directions of its first socket, and paths.h has the others.
 * pacing.c and matching.c are the sender's and the receiver's part in getting messages to receives.
 */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_CONNECTION_H
#define TENON_BACKENDS_TRANSPORT_TCP_CONNECTION_H

#include <sys/queue.h>

#include "backends/transport/ops.h"
#include "backends/transport/tcp/paths.h"
#include "backends/transport/tcp/unsent.h"
#include "backends/transport/tcp/wire.h"

typedef struct pacing pacing_t;
typedef struct sorting sorting_t;

/* What a get asked this end for. */
typedef struct {
    transport_op_t op;
    transport_buffer_t extent; /* only its size: the memory is pinned anew for each write */
} answer_t;

typedef struct {
    op_queue_t held;    /* new, or behind a get or a striped message whose window is full */
    op_queue_t writing; /* in the order of the wire */
    uint32_t written;   /* of the first frame of `writing` */
    uint16_t open_gets;
    bool is_paced;      /* FRAME_PACED has left */
    transport_op_t ack; /* PENDING while it is in `writing` */
    answer_t *answers;  /* a ring of GET_WINDOW, made for the first get */
    unsigned answers_begun;
    unsigned answers_sent;
    unsent_t unsent;
} output_t;

/* Bytes that were read ahead. It holds the largest packet whole. */
typedef struct inbox {
    _Alignas(16) uint8_t bytes[MAX_HEADER_BYTES + TRANSPORT_MAX_PACKET];
} inbox_t;

/* Where a payload goes. `parts` counts what is still on its way there, and to places like it. */
typedef struct {
    uint8_t *data;
    uint64_t *parts;
} landing_t;

typedef struct {
    inbox_t *inbox; /* NULL before the first read; in a group, whenever it is empty */
    uint32_t start;
    uint32_t end;

    uint32_t peeked;  /* bytes that have been copied here, and that the socket still holds */
    uint32_t missing; /* of the latest frame's payload */
    frame_t frame;
    landing_t landing; /* of the next byte; unused for a put */

    uint64_t applied; /* the peer's puts, signals and paced messages that have been read */
    uint64_t acked;   /* the reverse */

    unsigned small_reads;
    uint8_t skipped_reads;
    bool was_empty; /* the socket, at the latest read */
} input_t;

struct transport_connection {
    handshake_call_t call; /* of an accepted connection, only the link and the interface */
    paths_t *paths;        /* NULL if there is one */
    output_t out;
    input_t in;

    op_queue_t receives;
    op_queue_t unacked; /* puts, signals and paced sends */
    op_queue_t unanswered;
    op_queue_t striped; /* sends whose frames have left, and whose other stripes may not have */
    op_queue_t flushes;

    /* Both are NULL unless messages have come in another order than their receives. */
    pacing_t *pacing;
    sorting_t *sorting;
    uint32_t unpaced_bytes; /* sent so far; it stops counting soon after UNPACED_BYTES */
    int latest_tag;
    bool has_mixed_tags;

    bool is_in_doubt;
    bool is_busy;
    transport_status_t status;
    transport_group_t *group;
    TAILQ_ENTRY(transport_connection) link; /* in a list of its group, or of its listener */
    int64_t next_liveness_check;
    int64_t next_doubt_check;
};

/* Whether a caller is waiting for the peer to say something. */
static inline bool expects_input(const transport_connection_t *connection)
{
    return connection->receives.first || connection->unacked.first ||
           connection->unanswered.first || connection->pacing;
}

static inline bool has_ended(const transport_connection_t *connection)
{
    return connection->status != TRANSPORT_OK && connection->status != TRANSPORT_PENDING;
}

/* Index 0 is the first socket, and paths_count gives their number. */
static inline handshake_call_t *call_of(transport_connection_t *connection, unsigned index)
{
    return index == 0 ? &connection->call : paths_call(connection->paths, index);
}

/* setup.c */

/* Advances the handshakes of a connection that is PENDING. True if it no longer is. */
bool setup_advance(transport_connection_t *connection);

/* connection.c */

/* Logs the cause, unless `format` is NULL, and ends every operation. Always gives false. */
__attribute__((format(printf, 3, 4))) bool connection_fail(transport_connection_t *connection,
                                                           transport_status_t status,
                                                           const char *format, ...);

/* connection_fail, for a peer that has sent `what`. */
bool connection_reject(transport_connection_t *connection, const char *what);

/* Without `may_read` it makes no system call to look for input. True if anything happened. */
bool connection_advance(transport_connection_t *connection, bool may_read);

/* Fails the connection if the peer has been out of reach for too long. */
void connection_check_liveness(transport_connection_t *connection);

/* liveness_is_in_doubt, of any of its sockets. While all is well it asks once a second. */
bool connection_is_in_doubt(transport_connection_t *connection);

/* output.c */

/* Queues the operation as a frame of that type. */
void output_post(transport_connection_t *connection, transport_op_t *op, frame_type_t type);
bool output_answer(transport_connection_t *connection, const frame_t *get);

/* Whether a write could do more, without first hearing from the peer. */
static inline bool has_output(const transport_connection_t *connection)
{
    const output_t *out = &connection->out;
    return out->writing.first || (out->held.first && out->open_gets < GET_WINDOW);
}

/* Writes what the sockets take. Gives how much, where any number of stripes counts as a lot. */
size_t output_write(transport_connection_t *connection);

/* Finishes the oldest of `unacked`, unless it may still have stripes to send. */
void output_on_ack(transport_connection_t *connection);

/* Finishes the sends whose stripes have all left. True if there were any. */
bool output_finish_striped(transport_connection_t *connection, int *error);

/* Tells the peer why this end fails, if there is room to. */
void output_farewell(transport_connection_t *connection, transport_status_t status);

/* input.c */

/* Acts on what has been read, and on what can be if `may_read`. True if there was anything. */
bool input_read(transport_connection_t *connection, bool may_read);

/* Whether what the peer sent may still arrive, though the first socket has ended with `error`. */
bool input_outlasts(const transport_connection_t *connection, int error);

/* pacing.c. Those that give a bool give false if the connection has failed. */

transport_status_t pacing_post(transport_connection_t *connection, transport_op_t *send);
bool pacing_on_request(transport_connection_t *connection);
bool pacing_on_offers(transport_connection_t *connection, const uint8_t *tags, size_t size);

/* The sends that are waiting for an offer; NULL before pacing has begun. */
op_queue_t *pacing_waiting(const transport_connection_t *connection);

/* matching.c. Likewise. */

void matching_post(transport_connection_t *connection, transport_op_t *receive);

/* Finishes receives, and serves new ones from what was set aside. True if it did anything. */
bool matching_advance(transport_connection_t *connection);

/* Finds a message its place. False also if it has to stay in the socket for now. */
bool matching_place(transport_connection_t *connection, int tag, uint32_t size, landing_t *landing);
bool matching_on_paced(transport_connection_t *connection);
bool matching_is_paced(const transport_connection_t *connection);

/* Whether messages are set aside, and no receive waits for any other. */
bool matching_has_backlog(const transport_connection_t *connection);

/* Puts every unfinished receive in `receives`. */
void matching_recall(transport_connection_t *connection);
void matching_free(transport_connection_t *connection);

/* group.c */

bool group_join(transport_connection_t *connection, transport_group_t *group);

/* Stops watching its socket. */
void group_mute(transport_connection_t *connection);
void group_leave(transport_connection_t *connection);

/* Has the next poll visit the connection, whether or not it has input. */
void group_wake(transport_connection_t *connection);

const transport_handlers_t *group_handlers(const transport_group_t *group);

/* A group's connections share inboxes, so that an idle one has none. `group` may be NULL. */
inbox_t *group_lend_inbox(transport_group_t *group);
void group_return_inbox(transport_group_t *group, inbox_t *inbox);

#endif
