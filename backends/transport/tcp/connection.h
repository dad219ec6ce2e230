/* One TCP connection: connection.c has its life, output.c and input.c its two directions. */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_CONNECTION_H
#define TENON_BACKENDS_TRANSPORT_TCP_CONNECTION_H

#include <sys/queue.h>

#include "backends/transport/handshake.h"
#include "backends/transport/ops.h"
#include "backends/transport/tcp/wire.h"

/* What a get asked this end for. */
typedef struct {
    transport_op_t op;
    transport_buffer_t extent; /* only its size: the memory is pinned anew for each write */
} answer_t;

typedef struct {
    op_queue_t held;    /* behind a get that the window has no room for */
    op_queue_t writing; /* in the order of the wire */
    size_t written;     /* of the first frame of `writing` */
    int open_gets;
    transport_op_t ack; /* PENDING while it is in `writing` */
    answer_t *answers;  /* a ring of GET_WINDOW, made for the first get */
    unsigned answers_begun;
    unsigned answers_sent;
} output_t;

/* Bytes that were read ahead. It holds the largest packet whole. */
typedef struct inbox {
    _Alignas(16) uint8_t bytes[SHORT_HEADER_BYTES + TRANSPORT_MAX_PACKET];
} inbox_t;

typedef struct {
    inbox_t *inbox; /* NULL before the first read; in a group, whenever it is empty */
    size_t start;
    size_t end;

    size_t peeked;  /* bytes that have been copied here, and that the socket still holds */
    bool was_empty; /* the socket, at the latest read */
    unsigned small_reads;

    frame_t frame;              /* the latest */
    size_t missing;             /* of its payload */
    transport_buffer_t *buffer; /* where that goes, unless it is a put */

    uint64_t applied; /* the peer's puts and signals that have taken effect here */
    uint64_t acked;   /* the reverse */
    unsigned skipped_reads;
} input_t;

struct transport_connection {
    handshake_call_t call; /* of an accepted connection, only the link */
    transport_status_t status;
    output_t out;
    input_t in;

    op_queue_t receives;
    op_queue_t unacked;
    op_queue_t unanswered;
    op_queue_t flushes;

    transport_group_t *group;
    TAILQ_ENTRY(transport_connection) busy_link;
    bool is_busy;
};

/* Whether a caller is waiting for the peer to say something. */
static inline bool expects_input(const transport_connection_t *connection)
{
    return connection->receives.first || connection->unacked.first || connection->unanswered.first;
}

/* connection.c */

/* Logs the cause, unless `format` is NULL, and ends every operation. Always gives false. */
__attribute__((format(printf, 3, 4))) bool connection_fail(transport_connection_t *connection,
                                                           transport_status_t status,
                                                           const char *format, ...);

/* Without `may_read` it makes no system call to look for input. True if anything happened. */
bool connection_advance(transport_connection_t *connection, bool may_read);

/* output.c */

void output_post(transport_connection_t *connection, transport_op_t *op);
void output_get_answered(transport_connection_t *connection);
bool output_answer(transport_connection_t *connection, const frame_t *get);

/* Writes what the socket takes. True if it took anything. */
bool output_write(transport_connection_t *connection);

/* Tells the peer why this end fails, if there is room to. */
void output_farewell(transport_connection_t *connection, transport_status_t status);

/* input.c */

/* Acts on what has been read, and on what can be if `may_read`. True if there was anything. */
bool input_read(transport_connection_t *connection, bool may_read);

/* group.c */

bool group_join(transport_connection_t *connection);
void group_leave(transport_connection_t *connection);

/* Has the next poll visit the connection, whether or not it has input. */
void group_wake(transport_connection_t *connection);

const transport_handlers_t *group_handlers(const transport_group_t *group);

/* A group's connections share inboxes, so that an idle one has none. `group` may be NULL. */
inbox_t *group_lend_inbox(transport_group_t *group);
void group_return_inbox(transport_group_t *group, inbox_t *inbox);

#endif
