/*
 * Finds each message its buffer. One that is early, while a receive waits for another tag, is set
 * aside so that those behind it can be read. pacing.c says what bounds that.
 */
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backends/transport/tcp/connection.h"

typedef struct early_message {
    STAILQ_ENTRY(early_message) link;
    uint32_t size;
    uint8_t bytes[];
} early_message_t;

/* The early messages with one tag. It is never empty. */
typedef struct backlog {
    struct backlog *next;
    int tag;
    STAILQ_HEAD(, early_message) messages;
} backlog_t;

struct sorting {
    /* No receive in the connection's own queue has an empty buffer for any of these. */
    backlog_t *backlogs;
    uint64_t cost;  /* of all that was ever set aside */
    uint64_t parts; /* of them that are still arriving */

    op_queue_t fresh; /* receives that have not been served from the backlogs, nor offered */

    transport_op_t request;
    bool is_paced;
    int open_offers;
    transport_op_t offering; /* PENDING until it has left */
    transport_buffer_t offering_buffer;
    uint32_t offered_tags[OFFER_WINDOW];
};

/* Receives */

/* A bit for each buffer that no message has been given. */
static uint64_t *empty_buffers(transport_op_t *receive)
{
    return &receive->scratch[0];
}

static uint64_t *arriving_parts(transport_op_t *receive)
{
    return &receive->scratch[1];
}

static bool is_empty(transport_op_t *receive, int index)
{
    return *empty_buffers(receive) >> index & 1;
}

static bool claim(transport_connection_t *connection, transport_op_t *receive, int index,
                  uint32_t size)
{
    transport_buffer_t *buffer = &receive->buffers[index];
    if (size > buffer->size)
        return connection_fail(connection, TRANSPORT_MISMATCH,
                               "a message of %" PRIu32 " bytes is larger than its receive of %zu",
                               size, buffer->size);
    if (size > 0 && !buffer->data)
        return connection_fail(connection, TRANSPORT_SYSTEM_ERROR,
                               "a buffer to receive into is NULL");
    *empty_buffers(receive) &= ~(1U << index);
    buffer->received = size;
    return true;
}

void matching_post(transport_connection_t *connection, transport_op_t *receive)
{
    *empty_buffers(receive) = (1U << receive->count) - 1;
    *arriving_parts(receive) = 0;
    queue_push(connection->sorting ? &connection->sorting->fresh : &connection->receives, receive);
}

/* Early messages */

static bool out_of_memory(transport_connection_t *connection)
{
    return connection_fail(connection, TRANSPORT_SYSTEM_ERROR,
                           "no memory to order messages by their tags");
}

static bool begin_sorting(transport_connection_t *connection)
{
    if (!connection->sorting)
        connection->sorting = calloc(1, sizeof *connection->sorting);
    return connection->sorting || out_of_memory(connection);
}

/* The link that points to it, or else the last, which is NULL. */
static backlog_t **find_backlog(sorting_t *sorting, int tag)
{
    backlog_t **place = &sorting->backlogs;
    while (*place && (*place)->tag != tag)
        place = &(*place)->next;
    return place;
}

static backlog_t *find_or_add_backlog(sorting_t *sorting, int tag)
{
    backlog_t **place = find_backlog(sorting, tag);
    if (!*place && (*place = calloc(1, sizeof **place))) {
        (*place)->tag = tag;
        STAILQ_INIT(&(*place)->messages);
    }
    return *place;
}

static void drop_oldest(backlog_t **place)
{
    backlog_t *backlog = *place;
    early_message_t *message = STAILQ_FIRST(&backlog->messages);
    STAILQ_REMOVE_HEAD(&backlog->messages, link);
    free(message);
    if (STAILQ_EMPTY(&backlog->messages)) {
        *place = backlog->next;
        free(backlog);
    }
}

static bool set_aside(transport_connection_t *connection, int tag, uint32_t size,
                      landing_t *landing)
{
    if (!begin_sorting(connection))
        return false;
    sorting_t *sorting = connection->sorting;
    early_message_t *message = malloc(sizeof *message + size);
    backlog_t *backlog = message ? find_or_add_backlog(sorting, tag) : NULL;
    if (!backlog) {
        free(message);
        return out_of_memory(connection);
    }
    message->size = size;
    STAILQ_INSERT_TAIL(&backlog->messages, message, link);
    *landing = (landing_t){message->bytes, &sorting->parts};

    bool was_within_limit = sorting->cost <= UNPACED_BYTES;
    sorting->cost += unpaced_cost(size);
    if (was_within_limit && sorting->cost > UNPACED_BYTES)
        output_post(connection, &sorting->request, FRAME_PACE);
    return true;
}

static bool serve_from_backlogs(transport_connection_t *connection, transport_op_t *receive)
{
    for (int i = 0; i < receive->count; i++) {
        backlog_t **backlog = find_backlog(connection->sorting, receive->buffers[i].tag);
        if (!*backlog || !is_empty(receive, i))
            continue;
        const early_message_t *message = STAILQ_FIRST(&(*backlog)->messages);
        if (!claim(connection, receive, i, message->size))
            return false;
        if (message->size > 0)
            memcpy(receive->buffers[i].data, message->bytes, message->size);
        drop_oldest(backlog);
    }
    return true;
}

/* Offers */

static bool can_offer(const sorting_t *sorting, const transport_op_t *receive)
{
    return sorting->offering.status != TRANSPORT_PENDING &&
           sorting->open_offers + receive->count <= OFFER_WINDOW;
}

static void send_offers(transport_connection_t *connection, size_t count)
{
    sorting_t *sorting = connection->sorting;
    sorting->offering_buffer = (transport_buffer_t){.data = sorting->offered_tags,
                                                    .size = count * sizeof *sorting->offered_tags};
    sorting->offering = (transport_op_t){
        .count = 1, .buffers = &sorting->offering_buffer, .status = TRANSPORT_PENDING};
    output_post(connection, &sorting->offering, FRAME_OFFERS);
}

/* Moves fresh receives to the connection's queue. True if it moved any. */
static bool admit_fresh(transport_connection_t *connection)
{
    sorting_t *sorting = connection->sorting;
    bool any = false;
    size_t offers = 0;
    while (sorting->fresh.first && sorting->parts == 0 &&
           (!sorting->is_paced || can_offer(sorting, sorting->fresh.first))) {
        transport_op_t *receive = queue_pop(&sorting->fresh);
        queue_push(&connection->receives, receive);
        any = true;
        if (!serve_from_backlogs(connection, receive))
            return true;
        for (int i = 0; sorting->is_paced && i < receive->count; i++) {
            if (is_empty(receive, i)) {
                sorting->offered_tags[offers++] = htole32((uint32_t)receive->buffers[i].tag);
                sorting->open_offers++;
            }
        }
    }
    if (offers > 0)
        send_offers(connection, offers);
    return any;
}

bool matching_on_paced(transport_connection_t *connection)
{
    if (!begin_sorting(connection))
        return false;
    sorting_t *sorting = connection->sorting;
    if (sorting->is_paced)
        return connection_reject(connection, "a second start of pacing");
    sorting->is_paced = true;
    /* None has been offered, so all are fresh again. */
    matching_recall(connection);
    sorting->fresh = connection->receives;
    connection->receives.first = NULL;
    return true;
}

bool matching_is_paced(const transport_connection_t *connection)
{
    return connection->sorting && connection->sorting->is_paced;
}

/* Messages */

bool matching_advance(transport_connection_t *connection)
{
    bool any = connection->sorting && admit_fresh(connection);
    op_queue_t *receives = &connection->receives;
    while (receives->first && !*empty_buffers(receives->first) &&
           !*arriving_parts(receives->first)) {
        op_finish(queue_pop(receives), TRANSPORT_OK);
        any = true;
    }
    return any;
}

bool matching_place(transport_connection_t *connection, int tag, uint32_t size, landing_t *landing)
{
    const op_queue_t *sends = pacing_waiting(connection);
    bool needs_later_frame = sends && sends->first;
    bool is_paced = matching_is_paced(connection);
    for (transport_op_t *receive = connection->receives.first; receive; receive = receive->next) {
        for (int i = 0; i < receive->count; i++) {
            if (receive->buffers[i].tag != tag || !is_empty(receive, i))
                continue;
            if (is_paced)
                connection->sorting->open_offers--;
            *landing = (landing_t){receive->buffers[i].data, arriving_parts(receive)};
            return claim(connection, receive, i, size);
        }
        needs_later_frame |= *empty_buffers(receive) != 0;
    }
    if (is_paced)
        return connection_reject(connection, "a message that had no offer");
    return needs_later_frame && set_aside(connection, tag, size, landing);
}

bool matching_has_backlog(const transport_connection_t *connection)
{
    return connection->sorting && connection->sorting->backlogs && !connection->receives.first;
}

void matching_recall(transport_connection_t *connection)
{
    while (connection->sorting && connection->sorting->fresh.first)
        queue_push(&connection->receives, queue_pop(&connection->sorting->fresh));
}

void matching_free(transport_connection_t *connection)
{
    while (connection->sorting && connection->sorting->backlogs)
        drop_oldest(&connection->sorting->backlogs);
    free(connection->sorting);
}
