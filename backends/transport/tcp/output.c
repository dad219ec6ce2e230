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
    uint8_t stage[STAGE_BYTES + BATCH_FRAMES * MAX_HEADER_BYTES];
} batch_t;

/* What the scratch of an operation holds while it is being written. */
enum {
    SCRATCH_TYPE,        /* of its frame */
    SCRATCH_STRIPE_SIZE, /* of a message; 0 if it is sent whole */
    SCRATCH_OWN_OFFSET,  /* the stripe that follows the header */
    SCRATCH_OWN_SIZE,
};

static frame_type_t type_of(const transport_op_t *op)
{
    return (frame_type_t)op->scratch[SCRATCH_TYPE];
}

static void enqueue(op_queue_t *queue, transport_op_t *op, frame_type_t type)
{
    op->scratch[SCRATCH_TYPE] = type;
    op->scratch[SCRATCH_STRIPE_SIZE] = 0;
    queue_push(queue, op);
}

/* False if there is no room for its stripes yet. */
static bool deal_stripes(paths_t *paths, transport_op_t *send, bool is_lone)
{
    stripe_t message = {send->buffers->data, send->buffers->size};
    size_t stripe_size = paths_stripe_size(paths, message.size, is_lone);
    if (stripe_size == 0)
        return true;
    if (!paths_have_room(paths, OUTWARD))
        return false;
    stripe_t own = paths_start(paths, OUTWARD, message, stripe_size, send);
    send->scratch[SCRATCH_STRIPE_SIZE] = stripe_size;
    send->scratch[SCRATCH_OWN_OFFSET] = (uint64_t)(own.data - message.data);
    send->scratch[SCRATCH_OWN_SIZE] = own.size;
    return true;
}

static void release_held(transport_connection_t *connection)
{
    output_t *out = &connection->out;
    if (out->held.first && connection_is_in_doubt(connection))
        return;
    while (out->held.first) {
        frame_type_t type = type_of(out->held.first);
        if (type == FRAME_GET && out->open_gets == GET_WINDOW)
            return;
        bool is_lone = !out->writing.first && !out->held.first->next;
        if (type == FRAME_MESSAGE && connection->paths &&
            !deal_stripes(connection->paths, out->held.first, is_lone))
            return;
        out->open_gets += type == FRAME_GET;
        queue_push(&out->writing, queue_pop(&out->held));
    }
}

void output_post(transport_connection_t *connection, transport_op_t *op, frame_type_t type)
{
    enqueue(&connection->out.held, op, type);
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
    enqueue(&out->writing, &answer->op, FRAME_ANSWER);
    return true;
}

/* One acknowledgement covers all the puts, signals and paced messages since the last. */
static void acknowledge(transport_connection_t *connection)
{
    transport_op_t *ack = &connection->out.ack;
    if (ack->status == TRANSPORT_PENDING || ack->addend == connection->in.applied)
        return;
    ack->status = TRANSPORT_PENDING;
    ack->addend = connection->in.applied;
    enqueue(&connection->out.writing, ack, FRAME_ACK);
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

static void add_header(batch_t *batch, frame_t frame, const void *payload)
{
    if (payload)
        frame_pad(&frame, payload);
    uint8_t header[MAX_HEADER_BYTES];
    add_piece(batch, header, frame_encode(&frame, header), true);
}

static void add_message(batch_t *batch, const transport_op_t *send)
{
    const transport_buffer_t *buffer = send->buffers;
    uint64_t stripe_size = send->scratch[SCRATCH_STRIPE_SIZE];
    stripe_t own = {buffer->data, buffer->size};
    if (stripe_size > 0)
        own = (stripe_t){own.data + send->scratch[SCRATCH_OWN_OFFSET],
                         send->scratch[SCRATCH_OWN_SIZE]};
    const frame_t frame = {.type = FRAME_MESSAGE,
                           .size = (uint32_t)buffer->size,
                           .value = stripe_size << 32 | (uint32_t)buffer->tag};
    add_header(batch, frame, own.data);
    add_payload(batch, own.data, own.size);
}

/* False if its region has been deregistered since the get arrived. */
static bool add_answer(batch_t *batch, const transport_op_t *answer)
{
    size_t size = answer->buffers->size;
    const void *data = NULL;
    if (size > 0) {
        data = region_pin(answer->key, answer->address, size);
        if (!data)
            return false;
        batch->pins[batch->pin_count++] = answer->key;
    }
    add_header(batch, (frame_t){.type = FRAME_ANSWER, .size = (uint32_t)size}, data);
    add_payload(batch, data, size);
    return true;
}

static void add_other(batch_t *batch, const transport_op_t *op)
{
    frame_t frame = {.type = type_of(op), .address = op->address, .key = op->key};
    int buffer_count = frame.type == FRAME_SIGNAL ? 0 : op->count;
    for (int i = 0; i < buffer_count; i++)
        frame.size += (uint32_t)op->buffers[i].size;
    if (frame.type == FRAME_SIGNAL || frame.type == FRAME_ACK)
        frame.value = op->addend;

    int payload_count = frame.type == FRAME_GET ? 0 : buffer_count;
    add_header(batch, frame, payload_count > 0 ? op->buffers->data : NULL);
    for (int i = 0; i < payload_count; i++)
        add_payload(batch, op->buffers[i].data, op->buffers[i].size);
}

static bool add_frame(batch_t *batch, const transport_op_t *op)
{
    size_t before = batch->bytes;
    if (type_of(op) == FRAME_MESSAGE)
        add_message(batch, op);
    else if (type_of(op) != FRAME_ANSWER)
        add_other(batch, op);
    else if (!add_answer(batch, op))
        return false;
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

static void await_stripes(transport_connection_t *connection, transport_op_t *op)
{
    if (op->scratch[SCRATCH_STRIPE_SIZE] > 0)
        queue_push(&connection->striped, op);
    else
        op_finish(op, TRANSPORT_OK);
}

void output_on_ack(transport_connection_t *connection)
{
    await_stripes(connection, queue_pop(&connection->unacked));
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
        if (connection->out.is_paced)
            queue_push(&connection->unacked, op);
        else
            await_stripes(connection, op);
        break;
    case FRAME_PACED:
        connection->out.is_paced = true;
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
    out->written += (uint32_t)sent;
}

static void fail_to_write(transport_connection_t *connection, int error)
{
    /* What the peer sent before it went still counts, and may say why it went. */
    while (input_read(connection, true))
        continue;
    if (input_outlasts(connection, error))
        return;
    errno = error;
    connection_fail(connection, error == EFAULT ? TRANSPORT_SYSTEM_ERROR : TRANSPORT_PEER_LOST,
                    "cannot send: %m");
}

/* It stops after a batch of bulk, so that the other paths and the input get their turns. */
static size_t write_frames(transport_connection_t *connection)
{
    size_t wrote = 0;
    while (connection->status == TRANSPORT_OK && wrote < BATCH_BYTES) {
        release_held(connection);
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
        if (!connection->group && !connection->paths)
            unsent_adjust(&connection->out.unsent, connection->call.link.fd, batch.bytes,
                          sent > 0 ? (size_t)sent : 0);
        if (sent <= 0)
            break;
        wrote += (size_t)sent;
        account(connection, &batch, (size_t)sent);
        if ((size_t)sent < batch.bytes)
            break;
    }
    return wrote;
}

bool output_finish_striped(transport_connection_t *connection, int *error)
{
    bool any = false;
    while (connection->striped.first && paths_take_finished(connection->paths, OUTWARD, error)) {
        op_finish(queue_pop(&connection->striped), TRANSPORT_OK);
        any = true;
    }
    return any;
}

static bool write_stripes(transport_connection_t *connection)
{
    int error = 0;
    bool any = paths_move(connection->paths, OUTWARD);
    any |= output_finish_striped(connection, &error);
    if (error)
        fail_to_write(connection, error);
    return any;
}

size_t output_write(transport_connection_t *connection)
{
    size_t wrote = write_frames(connection);
    if (connection->paths && connection->status == TRANSPORT_OK && write_stripes(connection))
        wrote += BATCH_BYTES;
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
    uint8_t bytes[2 * MAX_HEADER_BYTES];
    size_t size = frame_encode(&ack, bytes);
    size += frame_encode(&failure, bytes + size);
    send(connection->call.link.fd, bytes, size, MSG_NOSIGNAL);
}
