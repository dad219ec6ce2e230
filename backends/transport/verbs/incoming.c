/* Acts on what the peer has sent: offers of its buffers, news of writes to ours, and packets. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "backends/transport/verbs/connection.h"

static void nonsense(transport_connection_t *connection, const char *what)
{
    connection_fail(connection, TRANSPORT_PEER_LOST, "the peer sent %s", what);
}

static void take_offer(transport_connection_t *connection, const void *cell, size_t size)
{
    size_t count = size / sizeof(offer_t);
    if (count == 0 || count > TRANSPORT_MAX_BUFFERS || size % sizeof(offer_t) != 0 ||
        connection->openings_seen - connection->openings_filled == OFFER_WINDOW) {
        nonsense(connection, "an offer that there is no room for");
        return;
    }
    if (!connection->openings &&
        !(connection->openings = malloc(OFFER_WINDOW * sizeof *connection->openings))) {
        connection_fail(connection, TRANSPORT_SYSTEM_ERROR, "no memory for the peer's offers");
        return;
    }
    opening_t *opening = &connection->openings[connection->openings_seen++ % OFFER_WINDOW];
    memcpy(opening->offers, cell, size);
    opening->unfilled = (1U << count) - 1;
    if (connection->outgoing.first)
        group_wake(connection);
}

static void take_delivery(transport_connection_t *connection, uint32_t index, uint32_t size)
{
    transport_op_t *op = connection->offered.first;
    if (!op || index >= (uint32_t)op->count || op->scratch[0] & 1U << index ||
        size > op->buffers[index].size) {
        nonsense(connection, "a message that it had no offer for");
        return;
    }
    op->buffers[index].received = size;
    uint64_t filled = op->scratch[0] |= 1U << index;
    if (filled != (1U << op->count) - 1)
        return;
    connection->offered_count--;
    if (connection->unoffered.first)
        group_wake(connection);
    op_finish(queue_pop(&connection->offered), TRANSPORT_OK);
}

static void hand_over(transport_connection_t *connection, void *packet, size_t size)
{
    const transport_handlers_t *handlers = &connection->group->handlers;
    if (handlers->packet)
        handlers->packet(handlers->context, connection, packet, size);
}

static void take_packet(transport_connection_t *connection, uint32_t total, void *cell,
                        uint32_t size)
{
    if (!connection->packet && size == total) {
        hand_over(connection, cell, size);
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
    memcpy(connection->packet + connection->packet_received, cell, size);
    connection->packet_received += size;
    if (connection->packet_received == total) {
        hand_over(connection, connection->packet, total);
        free(connection->packet);
        connection->packet = NULL;
    }
}

void incoming_take(transport_connection_t *connection, const struct ibv_wc *completion, void *cell)
{
    uint32_t immediate = completion->wc_flags & IBV_WC_WITH_IMM ? ntohl(completion->imm_data) : 0;
    if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        take_delivery(connection, immediate >> DELIVERY_SIZE_BITS,
                      immediate & ((1U << DELIVERY_SIZE_BITS) - 1));
        return;
    }
    uint32_t kind = immediate >> CELL_VALUE_BITS;
    uint32_t value = immediate & ((1U << CELL_VALUE_BITS) - 1);
    if (kind == CELL_OFFER)
        take_offer(connection, cell, completion->byte_len);
    else if (kind == CELL_DELIVERY && completion->byte_len == sizeof(uint32_t))
        take_delivery(connection, value, *(const uint32_t *)cell);
    else if (kind == CELL_PACKET)
        take_packet(connection, value, cell, completion->byte_len);
    else
        nonsense(connection, "a cell of no known kind");
}
