/* A queue pair, and what has been posted to its send queue. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_QUEUE_PAIR_H
#define TENON_BACKENDS_TRANSPORT_VERBS_QUEUE_PAIR_H

#include "backends/transport/ops.h"
#include "backends/transport/verbs/group.h"
#include "backends/transport/verbs/wire.h"

enum {
    MOST_INLINE_BYTES = MOST_OFFER_BYTES,
    BATCH_REQUESTS = 32,
};

/* What an operation's scratch words hold. */
enum {
    OP_COVERED, /* the bytes that requests have been made for; of a receive, its full buffers */
    OP_HOLDS,   /* one for each request under way, and one while more are to come */
    OP_TARGET,  /* of a send, the ID of the peer's buffer */
};

/*
 * Work requests are counted from 1, and complete in order: one completion stands for all before
 * it. So only the last request of a batch is signalled.
 */
typedef struct {
    uint32_t number;       /* first, since the group looks queue pairs up by it */
    struct ibv_qp *handle; /* NULL unless it is open */
    transport_connection_t *connection;
    transport_group_t *group;
    uint32_t depth;
    uint32_t inline_bytes;

    uint64_t posted;
    uint64_t signalled;
    uint64_t completed;
    transport_op_t *held[PATH_DEPTH]; /* by request, as a ring; NULL where nobody waits */
    STAILQ_HEAD(, bounce_buffer) bounce_buffers;
} queue_pair_t;

/* Work requests for one ring of the doorbell. */
typedef struct {
    queue_pair_t *queue_pair;
    int count;
    int room;
    bool is_awaited;
    struct ibv_send_wr requests[BATCH_REQUESTS];
    struct ibv_sge extents[BATCH_REQUESTS];
    uint8_t inline_data[BATCH_REQUESTS][MOST_INLINE_BYTES];
} batch_t;

/* Logs a failure, after which queue_pair_close is still needed. */
bool queue_pair_open(queue_pair_t *queue_pair, transport_connection_t *connection,
                     transport_group_t *group, bool is_loopback);

/* What a peer needs to know to connect to these `count` queue pairs. */
hello_t queue_pair_describe(const queue_pair_t *queue_pairs, int count, const port_state_t *local,
                            int traffic_class);

/* Connects each to the peer's with the same index. Logs a failure. */
bool queue_pair_connect(queue_pair_t *queue_pairs, const port_state_t *local,
                        uint32_t first_sequence, const hello_t *peer);

/* Stops the adapter's work for it. Does nothing unless it is open. */
void queue_pair_close(queue_pair_t *queue_pair);

/* Lets go of the requests up to `last`. Operations that nothing else holds end with `status`. */
void queue_pair_retire(queue_pair_t *queue_pair, uint64_t last, transport_status_t status);

/* Whether a completion is still to come. */
static inline bool queue_pair_is_awaited(const queue_pair_t *queue_pair)
{
    return queue_pair->completed < queue_pair->signalled;
}

/* Takes one from OP_HOLDS. The last ends the operation. */
void op_release(transport_op_t *op, transport_status_t status);

void batch_begin(batch_t *batch, queue_pair_t *queue_pair);

/* Adds a request on the caller's memory. `purpose` is for the report of a failure. */
struct ibv_send_wr *batch_add(batch_t *batch, unsigned purpose, enum ibv_wr_opcode opcode,
                              struct ibv_sge local, bool may_inline);

/* Adds a SEND, and gives the `size` bytes for the caller to fill. NULL if there is no memory. */
void *batch_add_send(batch_t *batch, unsigned purpose, send_kind_t kind, uint32_t value,
                     uint32_t size);

/* Keeps `op` from ending before the latest request has completed. */
void batch_hold(batch_t *batch, transport_op_t *op);

/* 0, or an errno value. */
int batch_post(batch_t *batch);

#endif
