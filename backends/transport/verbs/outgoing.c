/* Turns operations into work requests, one request at a time, so that any may span batches. */
#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

#include "backends/transport/verbs/connection.h"

typedef enum {
    STEP_LAST,    /* it added the operation's last request */
    STEP_MORE,    /* it added one, and more follow */
    STEP_WAITING, /* for the peer's receive */
    STEP_FAILED,  /* and so has the connection */
} step_t;

/* Of an operation's bytes, how many requests have been made for. */
static uint64_t *covered(transport_op_t *op)
{
    return &op->scratch[0];
}

static step_t out_of_memory(transport_connection_t *connection)
{
    connection_fail(connection, TRANSPORT_SYSTEM_ERROR, "no registered memory to send from");
    return STEP_FAILED;
}

static uint32_t largest_request(const batch_t *batch)
{
    return MIN(batch->lane->group->port->link.max_msg_sz, 1U << (DELIVERY_SIZE_BITS - 1));
}

/* Adds a request for the next part of the operation's buffer, at `address` of the peer. */
static struct ibv_send_wr *add_part(batch_t *batch, transport_op_t *op, enum ibv_wr_opcode opcode,
                                    uint64_t address, uint32_t key)
{
    const transport_buffer_t *buffer = op->buffers;
    uint64_t offset = *covered(op);
    struct ibv_sge local = {
        .addr = (uintptr_t)buffer->data + offset,
        .length = (uint32_t)MIN(buffer->size - offset, largest_request(batch)),
        .lkey = buffer->size ? buffer->region->mr->lkey : 0,
    };
    /* Inline data is copied by the processor, which cannot read a GPU's memory. */
    bool may_inline = opcode != IBV_WR_RDMA_READ && buffer->size &&
                      buffer->region->memory == TRANSPORT_MEMORY_HOST;
    struct ibv_send_wr *request = batch_add(batch, op->verb, opcode, local, may_inline);
    request->wr.rdma.remote_addr = address + offset;
    request->wr.rdma.rkey = key;
    *covered(op) += local.length;
    return request;
}

/* The first empty buffer with that tag; -1 if there is none. */
static int pick_buffer(const opening_t *opening, int tag)
{
    for (int index = 0; index < TRANSPORT_MAX_BUFFERS; index++) {
        if (opening->unfilled & 1U << index && opening->offers[index].tag == tag)
            return index;
    }
    return -1;
}

static step_t step_send(transport_connection_t *connection, batch_t *batch, transport_op_t *op)
{
    if (connection->openings_filled == connection->openings_seen)
        return STEP_WAITING;
    opening_t *opening = &connection->openings[connection->openings_filled % OFFER_WINDOW];
    uint32_t size = (uint32_t)op->buffers->size;
    int index = pick_buffer(opening, op->buffers->tag);
    if (index < 0) {
        connection_fail(connection, TRANSPORT_MISMATCH,
                        "a message has tag %d, which the peer's oldest receive lacks",
                        op->buffers->tag);
        return STEP_FAILED;
    }
    const offer_t *offer = &opening->offers[index];
    if (size > offer->size) {
        connection_fail(connection, TRANSPORT_MISMATCH,
                        "a message of %u bytes is larger than the peer's receive of %u", size,
                        offer->size);
        return STEP_FAILED;
    }

    if (size <= largest_request(batch)) {
        add_part(batch, op, IBV_WR_RDMA_WRITE_WITH_IMM, offer->address, offer->key)->imm_data =
            htonl((uint32_t)index << DELIVERY_SIZE_BITS | size);
    } else if (*covered(op) < size) {
        add_part(batch, op, IBV_WR_RDMA_WRITE, offer->address, offer->key);
        return STEP_MORE;
    } else {
        void *cell = batch_add_cell(batch, op->verb, CELL_DELIVERY, (uint32_t)index, sizeof size);
        if (!cell)
            return out_of_memory(connection);
        memcpy(cell, &size, sizeof size);
    }
    opening->unfilled &= ~(1U << index);
    connection->openings_filled += opening->unfilled == 0;
    return STEP_LAST;
}

static step_t step_packet(transport_connection_t *connection, batch_t *batch, transport_op_t *op)
{
    if (!connection->peer.hello.takes_packets) {
        connection_fail(connection, TRANSPORT_PEER_LOST, "the peer has no group to take a packet");
        return STEP_FAILED;
    }
    size_t total = 0;
    for (int i = 0; i < op->count; i++)
        total += op->buffers[i].size;
    size_t start = *covered(op), end = MIN(total, start + CELL_BYTES);
    uint8_t *cell =
        batch_add_cell(batch, op->verb, CELL_PACKET, (uint32_t)total, (uint32_t)(end - start));
    if (!cell)
        return out_of_memory(connection);

    size_t position = 0;
    for (int i = 0; i < op->count; position += op->buffers[i++].size) {
        size_t from = MAX(start, position), to = MIN(end, position + op->buffers[i].size);
        if (from < to)
            memcpy(cell + (from - start), (uint8_t *)op->buffers[i].data + (from - position),
                   to - from);
    }
    *covered(op) = end;
    return end == total ? STEP_LAST : STEP_MORE;
}

static step_t step_put_or_get(batch_t *batch, transport_op_t *op)
{
    /* An empty get has nothing to read, and not every device will read nothing. */
    bool reads = op->verb == TRANSPORT_GET && op->buffers->size > 0;
    add_part(batch, op, reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, op->address,
             (uint32_t)op->key.words[0]);
    return *covered(op) == op->buffers->size ? STEP_LAST : STEP_MORE;
}

/* A responder carries out writes and atomics in the order of their arrival, so this needs no fence.
 */
static step_t step_signal(transport_connection_t *connection, batch_t *batch, transport_op_t *op)
{
    const port_t *port = connection->group->port;
    if (port->adapter->limits.atomic_cap == IBV_ATOMIC_NONE) {
        connection_fail(connection, TRANSPORT_SYSTEM_ERROR,
                        "%s has no atomic operations, which signals need", port->device.name);
        return STEP_FAILED;
    }
    struct ibv_send_wr *request = batch_add(batch, op->verb, IBV_WR_ATOMIC_FETCH_AND_ADD,
                                            group_sink(connection->group), false);
    request->wr.atomic.remote_addr = op->address;
    request->wr.atomic.rkey = (uint32_t)op->key.words[0];
    request->wr.atomic.compare_add = op->addend;
    return STEP_LAST;
}

static step_t step(transport_connection_t *connection, batch_t *batch, transport_op_t *op)
{
    switch (op->verb) {
    case TRANSPORT_SEND:
        return step_send(connection, batch, op);
    case TRANSPORT_PACKET:
        return step_packet(connection, batch, op);
    case TRANSPORT_SIGNAL:
        return step_signal(connection, batch, op);
    default:
        return step_put_or_get(batch, op);
    }
}

static void add_operations(transport_connection_t *connection, batch_t *batch)
{
    while (connection->outgoing.first && batch_has_room(batch)) {
        step_t result = step(connection, batch, connection->outgoing.first);
        if (result == STEP_LAST)
            batch_finishes(batch, queue_pop(&connection->outgoing));
        else if (result != STEP_MORE)
            return;
    }
}

static void add_offers(transport_connection_t *connection, batch_t *batch)
{
    while (connection->unoffered.first && connection->offered_count < OFFER_WINDOW &&
           batch_has_room(batch)) {
        transport_op_t *op = connection->unoffered.first;
        offer_t *offers = batch_add_cell(batch, TRANSPORT_RECEIVE, CELL_OFFER, 0,
                                         (uint32_t)((size_t)op->count * sizeof *offers));
        if (!offers) {
            out_of_memory(connection);
            return;
        }
        for (int i = 0; i < op->count; i++) {
            const transport_buffer_t *buffer = &op->buffers[i];
            offers[i] = (offer_t){
                .address = (uintptr_t)buffer->data,
                .key = buffer->size ? buffer->region->mr->rkey : 0,
                .size = (uint32_t)MIN(buffer->size, TRANSPORT_MAX_BYTES),
                .tag = buffer->tag,
            };
        }
        queue_push(&connection->offered, queue_pop(&connection->unoffered));
        connection->offered_count++;
    }
}

/* Offers go first, since a send that waits for the peer's must not hold them up. */
static void fill_remote(transport_connection_t *connection, batch_t *batch)
{
    add_offers(connection, batch);
    add_operations(connection, batch);
}

/* A PCI read cannot pass earlier writes, so the adapter reads one byte back from itself. */
static void fill_loopback(transport_connection_t *connection, batch_t *batch)
{
    while (connection->flushes.first && batch_has_room(batch)) {
        transport_op_t *op = queue_pop(&connection->flushes);
        const transport_buffer_t *buffer = op->buffers;
        struct ibv_sge sink = group_sink(connection->group);
        sink.length = buffer->size > 0;
        struct ibv_send_wr *request = batch_add(
            batch, op->verb, buffer->size ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, sink, false);
        if (buffer->size) {
            request->wr.rdma.remote_addr = (uintptr_t)buffer->data + buffer->size - 1;
            request->wr.rdma.rkey = buffer->region->mr->rkey;
        }
        batch_finishes(batch, op);
    }
}

static bool post_batches(transport_connection_t *connection, lane_t *lane,
                         void fill(transport_connection_t *, batch_t *))
{
    batch_t batch;
    bool posted = false;
    do {
        batch_begin(&batch, lane);
        fill(connection, &batch);
        if (connection->stage == STAGE_ENDED)
            return true;
        if (batch.count == 0)
            break;
        posted = true;
        int error = batch_post(&batch);
        if (error) {
            connection_fail(connection, TRANSPORT_SYSTEM_ERROR, "cannot post a work request: %s",
                            strerror(error));
            return true;
        }
    } while (batch.count == BATCH_REQUESTS);

    /* The lane's own completions wake it, but those that return the group's credit do not. */
    if (connection->group->credit == 0)
        group_wake(connection);
    return posted;
}

static bool open_loopback(transport_connection_t *connection)
{
    lane_t *lane = &connection->loopback;
    if (lane->queue_pair)
        return true;
    if (lane_open(lane, connection, connection->group, true)) {
        hello_t itself = lane_describe(lane, -1);
        if (lane_connect(lane, &itself))
            return true;
    }
    return connection_fail(connection, TRANSPORT_SYSTEM_ERROR, NULL);
}

bool outgoing_post(transport_connection_t *connection)
{
    return (connection->outgoing.first || connection->unoffered.first) &&
           post_batches(connection, &connection->remote, fill_remote);
}

bool outgoing_post_flushes(transport_connection_t *connection)
{
    return connection->flushes.first &&
           (!open_loopback(connection) ||
            post_batches(connection, &connection->loopback, fill_loopback));
}
