/* A queue pair, and what has been posted to its send queue. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_LANE_H
#define TENON_BACKENDS_TRANSPORT_VERBS_LANE_H

#include "backends/transport/ops.h"
#include "backends/transport/verbs/group.h"
#include "backends/transport/verbs/wire.h"

enum {
    REMOTE_LANE_DEPTH = 256,
    LOOPBACK_LANE_DEPTH = 64,
    MOST_INLINE_BYTES = SMALL_CELL_BYTES,
    BATCH_REQUESTS = 32,
};

/*
 * Work requests are numbered from 1, and complete in order: one completion stands for all before
 * it. So only the last request of a batch is signalled.
 */
struct lane {
    uint32_t number; /* first, since the group looks lanes up by it */
    struct ibv_qp *queue_pair;
    transport_connection_t *connection;
    transport_group_t *group;
    uint32_t depth;
    uint32_t inline_bytes;
    uint32_t first_sequence;

    uint64_t posted;
    uint64_t signalled;
    uint64_t completed;
    op_queue_t unfinished; /* posted in full */
    STAILQ_HEAD(, cell) cells;
};

/* Work requests for one ring of the doorbell. */
typedef struct {
    lane_t *lane;
    int count;
    int room;
    struct ibv_send_wr requests[BATCH_REQUESTS];
    struct ibv_sge extents[BATCH_REQUESTS];
    uint8_t inline_data[BATCH_REQUESTS][MOST_INLINE_BYTES];
} batch_t;

/* These two log a failure. lane_close is needed even then, and does nothing a second time. */
bool lane_open(lane_t *lane, transport_connection_t *connection, transport_group_t *group,
               bool loopback);
bool lane_connect(lane_t *lane, const hello_t *peer);

/* Stops the adapter's work for the lane. Its operations are still in `unfinished`. */
void lane_close(lane_t *lane);

hello_t lane_describe(const lane_t *lane, int traffic_class);

/* Finishes all that the requests up to number `last` did. */
void lane_retire(lane_t *lane, uint64_t last);

void batch_begin(batch_t *batch, lane_t *lane);

static inline bool batch_has_room(const batch_t *batch)
{
    return batch->count < batch->room;
}

/* Adds a request on the caller's memory. `verb` is only for the report of a failure. */
struct ibv_send_wr *batch_add(batch_t *batch, transport_verb_t verb, enum ibv_wr_opcode opcode,
                              struct ibv_sge local, bool may_inline);

/* Adds a SEND, and gives the `size` bytes for the caller to fill. NULL if there is no memory. */
void *batch_add_cell(batch_t *batch, transport_verb_t verb, cell_kind_t kind, uint32_t value,
                     uint32_t size);

/* `op` is done once the latest request is. */
void batch_finishes(batch_t *batch, transport_op_t *op);

/* 0, or an errno value. */
int batch_post(batch_t *batch);

#endif
