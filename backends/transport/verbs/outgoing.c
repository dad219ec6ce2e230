/* Operations advance one step at a time, so that any of them may span batches and paths. */
#include "backends/transport/verbs/outgoing.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

#include "backends/transport/stripes.h"
#include "backends/transport/verbs/regions.h"

enum {
    MOST_REQUEST_BYTES = 1 << 28,
};

typedef enum {
    STEP_LAST,    /* it added the operation's last request */
    STEP_MORE,    /* it added some, and more follow */
    STEP_STOPPED, /* there is no room, or the connection has failed */
} step_t;

/* One turn at a connection's queues. */
typedef struct {
    transport_connection_t *connection;
    bool has_posted;
    bool has_failed;
    batch_t batch;
} turn_t;

static void begin_turn(turn_t *turn, transport_connection_t *connection, queue_pair_t *queue_pair)
{
    turn->connection = connection;
    turn->has_posted = turn->has_failed = false;
    batch_begin(&turn->batch, queue_pair);
}

static step_t fail(turn_t *turn, transport_status_t status, const char *what, const char *why)
{
    turn->has_failed = true;
    connection_fail(turn->connection, status, "cannot %s: %s", what, why);
    return STEP_STOPPED;
}

static void post_batch(turn_t *turn)
{
    if (turn->has_failed || turn->batch.count == 0)
        return;
    turn->has_posted = true;
    int error = batch_post(&turn->batch);
    turn->batch.count = 0;
    if (error)
        fail(turn, TRANSPORT_SYSTEM_ERROR, "post a work request", strerror(error));
}

static bool end_turn(turn_t *turn)
{
    post_batch(turn);
    return turn->has_posted || turn->has_failed;
}

/* Whether the batch, which it may post and begin anew, takes `count` requests for a queue pair. */
static bool make_room(turn_t *turn, queue_pair_t *queue_pair, int count)
{
    batch_t *batch = &turn->batch;
    if (batch->queue_pair != queue_pair || batch->count + count > batch->room) {
        post_batch(turn);
        batch_begin(batch, queue_pair);
    }
    /* A connection's own completions wake it, but those that return the group's credit do not. */
    if (queue_pair->group->credit < count)
        connection_wake(turn->connection);
    return !turn->has_failed && batch->count + count <= batch->room;
}

static void *add_send(turn_t *turn, unsigned purpose, send_kind_t kind, uint32_t value, size_t size)
{
    void *bytes = batch_add_send(&turn->batch, purpose, kind, value, (uint32_t)size);
    if (!bytes)
        fail(turn, TRANSPORT_SYSTEM_ERROR, "send", "no memory can be registered");
    return bytes;
}

static uint32_t largest_request(const transport_connection_t *connection)
{
    return MIN(connection->local.attributes.max_msg_sz, MOST_REQUEST_BYTES);
}

/* Adds a request for the next `size` bytes of the buffer, whose start goes with `address`. */
static struct ibv_send_wr *add_part(batch_t *batch, transport_op_t *op, enum ibv_wr_opcode opcode,
                                    uint32_t size, uint64_t address, uint32_t key)
{
    const transport_buffer_t *buffer = op->buffers;
    uint64_t offset = op->scratch[OP_COVERED];
    struct ibv_sge local = {.addr = (uintptr_t)buffer->data + offset,
                            .length = size,
                            .lkey = size ? buffer->region->mr->lkey : 0};
    /* Inline data is copied by the processor, which cannot read a GPU's memory. */
    bool may_inline =
        opcode != IBV_WR_RDMA_READ && size && buffer->region->memory == TRANSPORT_MEMORY_HOST;
    struct ibv_send_wr *request = batch_add(batch, op->verb, opcode, local, may_inline);
    request->wr.rdma.remote_addr = address + offset;
    request->wr.rdma.rkey = key;
    op->scratch[OP_COVERED] += size;
    return request;
}

/* Messages */

/* Gives the send the oldest unclaimed target with its tag. False if there is none yet. */
static bool claim_target(transport_connection_t *connection, transport_op_t *op)
{
    for (unsigned count = connection->offers_used; count != connection->offers_seen; count++) {
        offer_t *offer = &connection->offers[count % OFFER_WINDOW];
        for (unsigned index = 0; offer->unclaimed >> index; index++) {
            const target_t *target = &offer->targets[index];
            if (!(offer->unclaimed & 1U << index) || target->tag != op->buffers->tag)
                continue;
            offer->unclaimed &= (uint8_t) ~(1U << index);
            op->scratch[OP_TARGET] = target_id(count, index);
            /* NCCL 2.20 to 2.23 send all of a registered buffer, and go on from where it is cut. */
            op->buffers->received = (uint32_t)MIN(op->buffers->size, target->size);
            return true;
        }
    }
    return false;
}

static bool has_unclaimed_targets(const transport_connection_t *connection)
{
    for (unsigned count = connection->offers_seen; count != connection->offers_used;) {
        if (connection->offers[--count % OFFER_WINDOW].unclaimed)
            return true;
    }
    return false;
}

/* With PXN several ranks share a connection, so a send that waits holds up no other tag. */
static void match_sends(transport_connection_t *connection)
{
    op_queue_t *unmatched = &connection->unmatched, early = {0};
    while (unmatched->first && has_unclaimed_targets(connection)) {
        transport_op_t *op = queue_pop(unmatched);
        queue_push(claim_target(connection, op) ? &connection->outgoing : &early, op);
    }
    if (!early.first)
        return;
    early.last->next = unmatched->first;
    *unmatched = (op_queue_t){early.first, unmatched->first ? unmatched->last : early.last};
}

/* A part is a whole message or a stripe of it, or as much of that as one request can carry. */
static uint32_t part_size(const transport_connection_t *connection, uint32_t message_size)
{
    uint32_t size = message_size;
    if (connection->path_count > 1 && connection->group->port->settings->splits_messages)
        size = (uint32_t)stripe_size(size, (unsigned)connection->path_count, 1);
    return MIN(size, largest_request(connection));
}

/* Switches may spread the packets of a plain WRITE, but not of one with immediate data. */
static bool is_routed_adaptively(const transport_connection_t *connection, uint32_t size)
{
    const settings_t *settings = connection->group->port->settings;
    bool is_infiniband = connection->local.attributes.link_layer != IBV_LINK_LAYER_ETHERNET;
    return (settings->adaptive_routing < 0 ? is_infiniband : settings->adaptive_routing) &&
           size > settings->adaptive_threshold;
}

static void mark_written(transport_connection_t *connection, uint32_t id)
{
    offer_t *offers = connection->offers;
    offers[id / TARGETS_PER_OFFER].unwritten &= (uint8_t) ~(1U << id % TARGETS_PER_OFFER);
    while (connection->offers_used != connection->offers_seen &&
           !offers[connection->offers_used % OFFER_WINDOW].unwritten)
        connection->offers_used++;
}

static step_t step_send(turn_t *turn, transport_op_t *op)
{
    transport_connection_t *connection = turn->connection;
    uint32_t id = (uint32_t)op->scratch[OP_TARGET], size = op->buffers->received;
    uint32_t covered = (uint32_t)op->scratch[OP_COVERED], stride = part_size(connection, size);
    const target_t *target =
        &connection->offers[id / TARGETS_PER_OFFER].targets[id % TARGETS_PER_OFFER];
    notice_t notice = {.message_size = size, .part_size = MIN(stride, size - covered)};
    bool needs_notice = notice.part_size < size || size >> WRITE_SIZE_BITS ||
                        is_routed_adaptively(connection, size);

    if (!make_room(turn, &connection->paths[connection->next_path], 1 + needs_notice))
        return STEP_STOPPED;
    if (++connection->next_path == connection->path_count)
        connection->next_path = 0;
    if (needs_notice) {
        add_part(&turn->batch, op, IBV_WR_RDMA_WRITE, notice.part_size, target->address,
                 target->key);
        void *bytes = add_send(turn, op->verb, SEND_NOTICE, id, sizeof notice);
        if (!bytes)
            return STEP_STOPPED;
        memcpy(bytes, &notice, sizeof notice);
    } else {
        add_part(&turn->batch, op, IBV_WR_RDMA_WRITE_WITH_IMM, size, target->address, target->key)
            ->imm_data = htonl(id << WRITE_SIZE_BITS | size);
    }
    if (op->scratch[OP_COVERED] < size)
        return STEP_MORE;
    mark_written(connection, id);
    return STEP_LAST;
}

static void add_offers(turn_t *turn)
{
    transport_connection_t *connection = turn->connection;
    while (connection->unoffered.first &&
           connection->receives_offered - connection->receives_finished < OFFER_WINDOW &&
           make_room(turn, connection->paths, 1)) {
        transport_op_t *op = connection->unoffered.first;
        target_t *targets =
            add_send(turn, op->verb, SEND_OFFER, 0, (size_t)op->count * sizeof *targets);
        if (!targets)
            return;
        for (int i = 0; i < op->count; i++) {
            transport_buffer_t *buffer = &op->buffers[i];
            buffer->received = 0;
            targets[i] = (target_t){
                .address = (uintptr_t)buffer->data,
                .key = buffer->size ? buffer->region->mr->rkey : 0,
                .size = (uint32_t)MIN(buffer->size, TRANSPORT_MAX_BYTES),
                .tag = buffer->tag,
            };
        }
        queue_push(&connection->offered, queue_pop(&connection->unoffered));
        connection->receives_offered++;
    }
}

/* Packets, puts, gets and signals */

static step_t step_packet(turn_t *turn, transport_op_t *op)
{
    if (!turn->connection->peer.hello.takes_packets)
        return fail(turn, TRANSPORT_PEER_LOST, "send a packet", "the peer has no group to take it");
    size_t total = 0;
    for (int i = 0; i < op->count; i++)
        total += op->buffers[i].size;
    size_t start = op->scratch[OP_COVERED], end = MIN(total, start + MOST_SEND_BYTES);
    uint8_t *bytes = add_send(turn, op->verb, SEND_PACKET, (uint32_t)total, end - start);
    if (!bytes)
        return STEP_STOPPED;

    size_t position = 0;
    for (int i = 0; i < op->count; position += op->buffers[i++].size) {
        size_t from = MAX(start, position), to = MIN(end, position + op->buffers[i].size);
        if (from < to)
            memcpy(bytes + (from - start), (uint8_t *)op->buffers[i].data + (from - position),
                   to - from);
    }
    op->scratch[OP_COVERED] = end;
    return end == total ? STEP_LAST : STEP_MORE;
}

static step_t step_put_or_get(turn_t *turn, transport_op_t *op)
{
    size_t left = op->buffers->size - op->scratch[OP_COVERED];
    uint32_t size = (uint32_t)MIN(left, largest_request(turn->connection));
    /* An empty get has nothing to read, and not every device will read nothing. */
    bool reads = op->verb == TRANSPORT_GET && size > 0;
    add_part(&turn->batch, op, reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, size, op->address,
             (uint32_t)op->key.words[0]);
    return size == left ? STEP_LAST : STEP_MORE;
}

/* A responder carries out an atomic after the writes before it, so this needs no fence. */
static step_t step_signal(turn_t *turn, transport_op_t *op)
{
    const transport_group_t *group = turn->connection->group;
    if (group->port->adapter->limits.atomic_cap == IBV_ATOMIC_NONE)
        return fail(turn, TRANSPORT_SYSTEM_ERROR, "signal", "the adapter has no atomic operations");
    struct ibv_send_wr *request =
        batch_add(&turn->batch, op->verb, IBV_WR_ATOMIC_FETCH_AND_ADD, group_sink(group), false);
    request->wr.atomic.remote_addr = op->address;
    request->wr.atomic.rkey = (uint32_t)op->key.words[0];
    request->wr.atomic.compare_add = op->addend;
    return STEP_LAST;
}

static step_t step(turn_t *turn, transport_op_t *op)
{
    if (op->verb == TRANSPORT_SEND)
        return step_send(turn, op);
    if (!make_room(turn, turn->connection->paths, 1))
        return STEP_STOPPED;
    return op->verb == TRANSPORT_PACKET   ? step_packet(turn, op)
           : op->verb == TRANSPORT_SIGNAL ? step_signal(turn, op)
                                          : step_put_or_get(turn, op);
}

bool outgoing_post(transport_connection_t *connection)
{
    turn_t turn;
    begin_turn(&turn, connection, connection->paths);
    if (connection->owes_ready && make_room(&turn, connection->paths, 1))
        connection->owes_ready = !add_send(&turn, PURPOSE_READY, SEND_READY, 0, 0);
    add_offers(&turn);
    match_sends(connection);
    for (transport_op_t *op; (op = connection->outgoing.first);) {
        step_t result = step(&turn, op);
        if (result == STEP_STOPPED)
            break;
        batch_hold(&turn.batch, op);
        if (result == STEP_LAST)
            op_release(queue_pop(&connection->outgoing), TRANSPORT_OK);
    }
    return end_turn(&turn);
}

void outgoing_probe(transport_connection_t *connection)
{
    /* A request that awaits its completion asks the same question. */
    if (queue_pair_is_awaited(connection->paths))
        return;
    turn_t turn;
    begin_turn(&turn, connection, connection->paths);
    if (make_room(&turn, connection->paths, 1)) {
        batch_add(&turn.batch, PURPOSE_PROBE, IBV_WR_RDMA_WRITE, (struct ibv_sge){0}, false);
        turn.batch.is_awaited = true;
    }
    end_turn(&turn);
}

/* Flushes */

static bool open_loopback(transport_connection_t *connection)
{
    queue_pair_t *loopback = &connection->loopback;
    port_state_t local;
    const char *objection = port_query(connection->group->port, &local);
    if (objection)
        return connection_fail(connection, TRANSPORT_SYSTEM_ERROR, "cannot flush: %s", objection);
    if (queue_pair_open(loopback, connection, connection->group, true)) {
        hello_t itself = queue_pair_describe(loopback, 1, &local, -1);
        if (queue_pair_connect(loopback, &local, itself.first_sequence, &itself))
            return true;
    }
    return connection_fail(connection, TRANSPORT_SYSTEM_ERROR, NULL);
}

/* A PCI read cannot pass earlier writes, so the adapter reads one byte back from itself. */
bool outgoing_post_flushes(transport_connection_t *connection)
{
    if (!connection->flushes.first)
        return false;
    if (!connection->loopback.handle && !open_loopback(connection))
        return true;

    turn_t turn;
    begin_turn(&turn, connection, &connection->loopback);
    while (connection->flushes.first && make_room(&turn, &connection->loopback, 1)) {
        transport_op_t *op = queue_pop(&connection->flushes);
        const transport_buffer_t *buffer = op->buffers;
        struct ibv_sge sink = group_sink(connection->group);
        sink.length = buffer->size > 0;
        struct ibv_send_wr *request =
            batch_add(&turn.batch, op->verb, buffer->size ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
                      sink, false);
        if (buffer->size) {
            request->wr.rdma.remote_addr = (uintptr_t)buffer->data + buffer->size - 1;
            request->wr.rdma.rkey = buffer->region->mr->rkey;
        }
        batch_hold(&turn.batch, op);
        op_release(op, TRANSPORT_OK);
    }
    return end_turn(&turn);
}
