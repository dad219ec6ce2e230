/* What every transport does with operations. */
#ifndef TENON_BACKENDS_TRANSPORT_OPS_H
#define TENON_BACKENDS_TRANSPORT_OPS_H

#include "backends/log.h"
#include "backends/transport/transport.h"

typedef struct {
    transport_op_t *first;
    transport_op_t *last;
} op_queue_t;

static inline void queue_push(op_queue_t *queue, transport_op_t *op)
{
    op->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = op;
    queue->last = op;
}

static inline transport_op_t *queue_pop(op_queue_t *queue)
{
    transport_op_t *op = queue->first;
    queue->first = op->next;
    return op;
}

static inline void op_finish(transport_op_t *op, transport_status_t status)
{
    op->status = status;
    if (op->finished)
        op->finished(op);
}

/* Warns if not. */
static inline bool op_is_within_limits(const transport_op_t *op)
{
    bool fits;
    switch (op->verb) {
    case TRANSPORT_SIGNAL:
    case TRANSPORT_FLUSH:
        return true;
    case TRANSPORT_RECEIVE:
        fits = op->count > 0 && op->count <= TRANSPORT_MAX_BUFFERS;
        break;
    case TRANSPORT_PACKET:
        fits = op->count <= TRANSPORT_MAX_BUFFERS;
        for (size_t i = 0, used = 0; fits && (int)i < op->count; used += op->buffers[i++].size)
            fits = op->buffers[i].size <= TRANSPORT_MAX_PACKET - used;
        break;
    default:
        fits = op->count == 1 && op->buffers->size <= TRANSPORT_MAX_BYTES;
    }
    if (!fits)
        TENON_WARN("an operation has more bytes or buffers than %s allows", transport_name);
    return fits;
}

#endif
