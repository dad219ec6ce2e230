/* Turns operations into frames, and writes as many as it can in each system call. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "backends/transport/tcp/connection.h"
#include "backends/transport/tcp/regions.h"

enum {
    BATCH_FRAMES = 32,
    /* Copying this much next to its header is cheaper than another piece for the kernel to walk. */
    COPY_BYTES = 512,
    STAGE_BYTES = 8192,
    /* No frame joins a batch beyond this: the socket would not take it. */
    BATCH_BYTES = 1 << 20,
};

/* The frames of one system call. */
typedef struct {
    struct iovec pieces[BATCH_FRAMES * (1 + TRANSPORT_MAX_BUFFERS)];
    size_t piece_count;
    size_t frame_bytes[BATCH_FRAMES];
    int frame_count;
    transport_key_t pins[BATCH_FRAMES];
    int pin_count;
    size_t skip; /* what an earlier call has written of the first frame */
    size_t bytes;
    size_t staged;
    uint8_t stage[STAGE_BYTES + BATCH_FRAMES * LONG_HEADER_BYTES];
} batch_t;

/* While an operation is being written, its scratch says as which frame. */
static frame_type_t type_of(const transport_op_t *op)
{
    return (frame_type_t)op->scratch[0];
}

static void enqueue(output_t *out, transport_op_t *op, frame_type_t type)
{
    op->scratch[0] = type;
    queue_push(&out->writing, op);
}

static void release_held(output_t *out)
{
    static const frame_type_t types[] = {
        [TRANSPORT_SEND] = FRAME_MESSAGE,  [TRANSPORT_PACKET] = FRAME_PACKET,
        [TRANSPORT_PUT] = FRAME_PUT,       [TRANSPORT_GET] = FRAME_GET,
        [TRANSPORT_SIGNAL] = FRAME_SIGNAL,
    };
    while (out->held.first) {
        bool is_get = out->held.first->verb == TRANSPORT_GET;
        if (is_get && out->open_gets == GET_WINDOW)
            return;
        out->open_gets += is_get;
        transport_op_t *op = queue_pop(&out->held);
        enqueue(out, op, types[op->verb]);
    }
}

void output_post(transport_connection_t *connection, transport_op_t *op)
{
    queue_push(&connection->out.held, op);
    release_held(&connection->out);
}

void output_get_answered(transport_connection_t *connection)
{
    connection->out.open_gets--;
    release_held(&connection->out);
}

bool output_answer(transport_connection_t *connection, const frame_t *get)
{
    output_t *out = &connection->out;
    if (out->answers_begun - out->answers_sent == GET_WINDOW)
        return connection_fail(connection, TRANSPORT_PEER_LOST,
                               "the peer has more than %d gets open", GET_WINDOW);
    if (!out->answers)
        out->answers = malloc(GET_WINDOW * sizeof *out->answers);
    if (!out->answers)
        return connection_fail(connection, TRANSPORT_SYSTEM_ERROR, "no memory to answer a get");

    answer_t *answer = &out->answers[out->answers_begun++ % GET_WINDOW];
    *answer = (answer_t){
        .op = {.count = 1, .buffers = &answer->extent, .key = get->key, .address = get->address},
        .extent = {.size = get->size},
    };
    enqueue(out, &answer->op, FRAME_ANSWER);
    return true;
}

/* One acknowledgement covers all the puts and signals since the last. */
static void acknowledge(transport_connection_t *connection)
{
    transport_op_t *ack = &connection->out.ack;
    if (ack->status == TRANSPORT_PENDING || ack->addend == connection->in.applied)
        return;
    ack->status = TRANSPORT_PENDING;
    ack->addend = connection->in.applied;
    enqueue(&connection->out, ack, FRAME_ACK);
}

static void add_piece(batch_t *batch, const void *data, size_t size, bool copy)
{
    size_t skipped = size < batch->skip ? size : batch->skip;
    batch->skip -= skipped;
    if (size == skipped)
        return;
    size -= skipped;
    uint8_t *start = (uint8_t *)data + skipped;
    if (copy) {
        start = memcpy(batch->stage + batch->staged, start, size);
        batch->staged += size;
    }
    batch->bytes += size;

    if (batch->piece_count > 0) {
        struct iovec *last = &batch->pieces[batch->piece_count - 1];
        if ((uint8_t *)last->iov_base + last->iov_len == start) {
            last->iov_len += size;
            return;
        }
    }
    batch->pieces[batch->piece_count++] = (struct iovec){start, size};
}

static void add_payload(batch_t *batch, const void *data, size_t size)
{
    add_piece(batch, data, size, size <= COPY_BYTES && batch->staged + size <= STAGE_BYTES);
}

/* False for an answer whose region has been deregistered since the get arrived. */
static bool add_frame(batch_t *batch, const transport_op_t *op)
{
    frame_t frame = {.type = type_of(op), .address = op->address, .key = op->key};
    int buffer_count = frame.type == FRAME_SIGNAL ? 0 : op->count;
    for (int i = 0; i < buffer_count; i++)
        frame.size += (uint32_t)op->buffers[i].size;
    if (frame.type == FRAME_MESSAGE)
        frame.value = (uint32_t)op->buffers->tag;
    else if (frame.type == FRAME_SIGNAL || frame.type == FRAME_ACK)
        frame.value = op->addend;

    size_t before = batch->bytes;
    uint8_t header[LONG_HEADER_BYTES];
    add_piece(batch, header, frame_encode(&frame, header), true);

    if (frame.type == FRAME_ANSWER && frame.size > 0) {
        const void *data = region_pin(op->key, op->address, frame.size);
        if (!data)
            return false;
        batch->pins[batch->pin_count++] = op->key;
        add_payload(batch, data, frame.size);
    } else if (frame.type != FRAME_GET) {
        for (int i = 0; i < buffer_count; i++)
            add_payload(batch, op->buffers[i].data, op->buffers[i].size);
    }
    batch->frame_bytes[batch->frame_count++] = batch->bytes - before;
    return true;
}

static bool fill(batch_t *batch, const output_t *out)
{
    /* Field by field: an initialiser would clear the arrays too. */
    batch->piece_count = batch->bytes = batch->staged = 0;
    batch->frame_count = batch->pin_count = 0;
    batch->skip = out->written;

    for (const transport_op_t *op = out->writing.first;
         op && batch->frame_count < BATCH_FRAMES && batch->bytes < BATCH_BYTES; op = op->next)
        if (!add_frame(batch, op))
            return false;
    return true;
}

static ssize_t send_batch(int fd, batch_t *batch)
{
    if (batch->piece_count == 1)
        return send(fd, batch->pieces->iov_base, batch->bytes, MSG_NOSIGNAL);
    struct msghdr message = {.msg_iov = batch->pieces, .msg_iovlen = batch->piece_count};
    return sendmsg(fd, &message, MSG_NOSIGNAL);
}

static void frame_has_left(transport_connection_t *connection, transport_op_t *op)
{
    switch (type_of(op)) {
    case FRAME_PUT:
    case FRAME_SIGNAL:
        queue_push(&connection->unacked, op);
        break;
    case FRAME_GET:
        queue_push(&connection->unanswered, op);
        break;
    case FRAME_ANSWER:
        connection->out.answers_sent++;
        break;
    case FRAME_MESSAGE:
        op->buffers->received = (uint32_t)op->buffers->size;
        op_finish(op, TRANSPORT_OK);
        break;
    default:
        op_finish(op, TRANSPORT_OK);
    }
}

static void account(transport_connection_t *connection, const batch_t *batch, size_t sent)
{
    output_t *out = &connection->out;
    for (int i = 0; i < batch->frame_count && out->writing.first; i++) {
        if (sent < batch->frame_bytes[i])
            break;
        sent -= batch->frame_bytes[i];
        out->written = 0;
        frame_has_left(connection, queue_pop(&out->writing));
    }
    out->written += sent;
}

static void fail_to_write(transport_connection_t *connection, int error)
{
    /* What the peer sent before it went still counts, and may say why it went. */
    while (input_read(connection, true))
        continue;
    errno = error;
    connection_fail(connection, error == EFAULT ? TRANSPORT_SYSTEM_ERROR : TRANSPORT_PEER_LOST,
                    "cannot send: %m");
}

bool output_write(transport_connection_t *connection)
{
    bool wrote = false;
    while (connection->status == TRANSPORT_OK) {
        acknowledge(connection);
        if (!connection->out.writing.first)
            break;

        batch_t batch;
        bool is_whole = fill(&batch, &connection->out);
        ssize_t sent = is_whole ? send_batch(connection->call.link.fd, &batch) : 0;
        while (batch.pin_count > 0)
            region_unpin(batch.pins[--batch.pin_count]);

        if (!is_whole)
            connection_fail(connection, TRANSPORT_REFUSED,
                            "a region was deregistered while the peer was getting from it");
        else if (sent < 0 && errno != EAGAIN && errno != EINTR)
            fail_to_write(connection, errno);
        if (sent <= 0)
            break;
        wrote = true;
        account(connection, &batch, (size_t)sent);
        if ((size_t)sent < batch.bytes)
            break;
    }
    return wrote;
}

void output_farewell(transport_connection_t *connection, transport_status_t status)
{
    if ((status != TRANSPORT_MISMATCH && status != TRANSPORT_REFUSED) || connection->out.written)
        return;
    const frame_t ack = {.type = FRAME_ACK, .value = connection->in.applied};
    const frame_t failure = {
        .type = FRAME_FAILURE,
        .value = status == TRANSPORT_MISMATCH ? FAILURE_MISMATCH : FAILURE_REFUSED,
    };
    uint8_t bytes[2 * LONG_HEADER_BYTES];
    size_t size = frame_encode(&ack, bytes);
    size += frame_encode(&failure, bytes + size);
    send(connection->call.link.fd, bytes, size, MSG_NOSIGNAL);
}
