/*
 * A message normally leaves at once. But where tags come in any order, the receiver has to set
 * aside the early ones to reach the one that it needs. To bound that, a connection may change for
 * good to pacing: the receiver offers each buffer that it has, and each message waits for an offer.
 *
 * An offer that reaches a closed socket resets it, and discards what it had not yet sent. So a
 * paced send finishes only when it is acknowledged, and pacing begins only where a send is still to
 * wait for an offer: the sender begins it when it has mixed tags and sent UNPACED_BYTES, and the
 * receiver asks for it only after setting aside more than that.
 */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "backends/transport/tcp/connection.h"

struct pacing {
    transport_op_t announcement;
    op_queue_t waiting;
    int offered_tags[OFFER_WINDOW]; /* no send that is waiting has one of them */
    int offer_count;
};

static bool begin(transport_connection_t *connection)
{
    connection->pacing = calloc(1, sizeof *connection->pacing);
    if (!connection->pacing)
        return false;
    output_post(connection, &connection->pacing->announcement, FRAME_PACED);
    return true;
}

/* Counts the message if so. */
static bool may_go_unpaced(transport_connection_t *connection, const transport_buffer_t *message)
{
    connection->has_mixed_tags |=
        connection->unpaced_bytes > 0 && message->tag != connection->latest_tag;
    connection->latest_tag = message->tag;
    if (connection->unpaced_bytes <= UNPACED_BYTES)
        connection->unpaced_bytes += (uint32_t)unpaced_cost(message->size);
    return !connection->has_mixed_tags || connection->unpaced_bytes <= UNPACED_BYTES;
}

static bool take_offer(pacing_t *pacing, int tag)
{
    for (int i = 0; i < pacing->offer_count; i++) {
        if (pacing->offered_tags[i] == tag) {
            pacing->offered_tags[i] = pacing->offered_tags[--pacing->offer_count];
            return true;
        }
    }
    return false;
}

transport_status_t pacing_post(transport_connection_t *connection, transport_op_t *send)
{
    if (!connection->pacing && !may_go_unpaced(connection, send->buffers) && !begin(connection)) {
        TENON_WARN("no memory to order messages by their tags");
        return TRANSPORT_SYSTEM_ERROR;
    }
    if (!connection->pacing || take_offer(connection->pacing, send->buffers->tag))
        output_post(connection, send, FRAME_MESSAGE);
    else
        queue_push(&connection->pacing->waiting, send);
    return TRANSPORT_OK;
}

bool pacing_on_request(transport_connection_t *connection)
{
    return connection->pacing || begin(connection) ||
           connection_fail(connection, TRANSPORT_SYSTEM_ERROR,
                           "no memory to order messages by their tags");
}

static transport_op_t *take_oldest_with(op_queue_t *sends, int tag)
{
    transport_op_t *before = NULL, *send = sends->first;
    for (; send && send->buffers->tag != tag; send = send->next)
        before = send;
    if (!send)
        return NULL;
    *(before ? &before->next : &sends->first) = send->next;
    if (send == sends->last)
        sends->last = before;
    return send;
}

bool pacing_on_offers(transport_connection_t *connection, const uint8_t *tags, size_t size)
{
    pacing_t *pacing = connection->pacing;
    if (!pacing)
        return connection_reject(connection, "offers that nothing waits for");
    for (uint32_t word; size >= sizeof word; tags += sizeof word, size -= sizeof word) {
        memcpy(&word, tags, sizeof word);
        int tag = (int)le32toh(word);
        transport_op_t *send = take_oldest_with(&pacing->waiting, tag);
        if (send)
            output_post(connection, send, FRAME_MESSAGE);
        else if (pacing->offer_count < OFFER_WINDOW)
            pacing->offered_tags[pacing->offer_count++] = tag;
        else
            return connection_reject(connection, "too many offers");
    }
    return true;
}

op_queue_t *pacing_waiting(const transport_connection_t *connection)
{
    return connection->pacing ? &connection->pacing->waiting : NULL;
}
