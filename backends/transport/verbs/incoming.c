#include "backends/transport/verbs/incoming.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

static void nonsense(transport_connection_t *connection, const char *what)
{
    connection_fail(connection, TRANSPORT_PEER_LOST, "the peer sent %s", what);
}

static void take_offer(transport_connection_t *connection, const void *data, size_t size)
{
    size_t count = size / sizeof(target_t);
    if (count == 0 || count > TARGETS_PER_OFFER || size % sizeof(target_t) != 0 ||
        connection->offers_seen - connection->offers_used == OFFER_WINDOW) {
        nonsense(connection, "an offer that there is no room for");
        return;
    }
    if (!connection->offers &&
        !(connection->offers = malloc(OFFER_WINDOW * sizeof *connection->offers))) {
        connection_fail(connection, TRANSPORT_SYSTEM_ERROR, "no memory for the peer's offers");
        return;
    }
    offer_t *offer = &connection->offers[connection->offers_seen++ % OFFER_WINDOW];
    memcpy(offer->targets, data, size);
    offer->unclaimed = offer->unwritten = (uint8_t)((1U << count) - 1);
}

/* The receive that a target belongs to; NULL if none is offered. It is most often the first. */
static transport_op_t *find_receive(const transport_connection_t *connection, uint32_t id)
{
    transport_op_t *op = connection->offered.first;
    for (unsigned older = (id / TARGETS_PER_OFFER - connection->receives_finished) % OFFER_WINDOW;
         op && older > 0; older--)
        op = op->next;
    return op;
}

static bool is_full(const transport_op_t *receive)
{
    return receive->scratch[OP_COVERED] == (1U << receive->count) - 1;
}

/* Parts come in any order. Receives still finish in the order of their offers. */
static void take_part(transport_connection_t *connection, uint32_t id, notice_t notice)
{
    transport_op_t *op = find_receive(connection, id);
    uint32_t index = id % TARGETS_PER_OFFER;
    if (!op || index >= (uint32_t)op->count || op->scratch[OP_COVERED] & 1U << index ||
        notice.message_size > op->buffers[index].size ||
        (uint64_t)op->buffers[index].received + notice.part_size > notice.message_size) {
        nonsense(connection, "a message that it had no offer for");
        return;
    }
    if ((op->buffers[index].received += notice.part_size) == notice.message_size)
        op->scratch[OP_COVERED] |= 1U << index;
    while (connection->offered.first && is_full(connection->offered.first)) {
        connection->receives_finished++;
        op_finish(queue_pop(&connection->offered), TRANSPORT_OK);
    }
}

static void hand_over(transport_connection_t *connection, void *packet, size_t size)
{
    const transport_handlers_t *handlers = &connection->group->handlers;
    if (handlers->packet)
        handlers->packet(handlers->context, connection, packet, size);
}

static void take_packet(transport_connection_t *connection, uint32_t total, void *data,
                        uint32_t size)
{
    if (!connection->packet && size == total) {
        hand_over(connection, data, size);
        return;
    }
    if (!connection->packet) {
        connection->packet_size = total;
        connection->packet_received = 0;
    }
    if (total > TRANSPORT_MAX_PACKET || total != connection->packet_size ||
        size > total - connection->packet_received) {
        nonsense(connection, "parts that make no packet");
        return;
    }
    if (!connection->packet && !(connection->packet = malloc(total))) {
        connection_fail(connection, TRANSPORT_SYSTEM_ERROR, "no memory for a packet");
        return;
    }
    memcpy(connection->packet + connection->packet_received, data, size);
    connection->packet_received += size;
    if (connection->packet_received == total) {
        hand_over(connection, connection->packet, total);
        free(connection->packet);
        connection->packet = NULL;
    }
}

void incoming_take(transport_connection_t *connection, const struct ibv_wc *completion, void *data)
{
    uint32_t immediate = completion->wc_flags & IBV_WC_WITH_IMM ? ntohl(completion->imm_data) : 0;
    if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        uint32_t size = immediate & ((1U << WRITE_SIZE_BITS) - 1);
        take_part(connection, immediate >> WRITE_SIZE_BITS, (notice_t){size, size});
        return;
    }
    uint32_t kind = immediate >> SEND_VALUE_BITS;
    uint32_t value = immediate & ((1U << SEND_VALUE_BITS) - 1);
    if (kind == SEND_OFFER)
        take_offer(connection, data, completion->byte_len);
    else if (kind == SEND_NOTICE && completion->byte_len == sizeof(notice_t))
        take_part(connection, value, *(const notice_t *)data);
    else if (kind == SEND_READY)
        connection->has_heard_ready = true;
    else if (kind == SEND_PACKET)
        take_packet(connection, value, data, completion->byte_len);
    else
        nonsense(connection, "a SEND of no known kind");
}
