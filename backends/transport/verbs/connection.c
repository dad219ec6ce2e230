#include "backends/transport/verbs/connection.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/verbs/regions.h"

static bool open_paths(transport_connection_t *connection)
{
    const port_t *port = connection->group->port;
    const char *objection = port_query(port, &connection->local);
    if (objection) {
        TENON_WARN("cannot connect through %s:%d: %s", port->device.name, port->number, objection);
        return false;
    }
    for (int i = 0; i < connection->path_count; i++) {
        if (!queue_pair_open(&connection->paths[i], connection, connection->group, false))
            return false;
    }
    return true;
}

transport_connection_t *connection_create(const transport_options_t *options,
                                          const handshake_call_t *call, int path_count)
{
    transport_connection_t *connection =
        calloc(1, sizeof *connection + (size_t)path_count * sizeof *connection->paths);
    transport_group_t *group = options->group;
    if (!connection)
        TENON_WARN("no memory for a connection with %s", ip_text(&call->link.peer).text);
    if (!connection ||
        (!group && !(group = group_open_private(port_of(options->device), path_count)))) {
        close(call->link.fd);
        free(connection);
        return NULL;
    }
    connection->group = group;
    connection->member.connection = connection;
    connection->call = *call;
    connection->traffic_class = options->traffic_class;
    connection->path_count = path_count;
    group_join(group, &connection->member);
    if (!open_paths(connection)) {
        transport_close(connection);
        return NULL;
    }
    connection_wake(connection);
    return connection;
}

uint64_t transport_label(const transport_connection_t *connection)
{
    return connection->call.link.label;
}

void connection_ignore_socket(const transport_connection_t *connection)
{
    if (!connection->group->is_private)
        epoll_ctl(connection->group->epoll, EPOLL_CTL_DEL, connection->call.link.fd, NULL);
}

/* Ending */

static void end_queue(op_queue_t *queue, transport_status_t status)
{
    while (queue->first)
        op_release(queue_pop(queue), status);
}

/* Closes them first, so that the adapter has let go of the buffers when their owners are told. */
static void end_queue_pairs(queue_pair_t *queue_pairs, int count, transport_status_t status)
{
    for (int i = 0; i < count; i++)
        queue_pair_close(&queue_pairs[i]);
    for (int i = 0; i < count; i++)
        queue_pair_retire(&queue_pairs[i], queue_pairs[i].posted, status);
}

static void end(transport_connection_t *connection, transport_status_t status)
{
    connection->stage = STAGE_ENDED;
    connection->failure = status;
    connection_ignore_socket(connection);
    end_queue_pairs(connection->paths, connection->path_count, status);
    shutdown(connection->call.link.fd, SHUT_WR);
    end_queue(&connection->outgoing, status);
    end_queue(&connection->unmatched, status);
    end_queue(&connection->offered, status);
    end_queue(&connection->unoffered, status);
    if (status == TRANSPORT_PEER_LOST)
        return;
    end_queue_pairs(&connection->loopback, 1, status);
    end_queue(&connection->flushes, status);
}

static bool can_flush(const transport_connection_t *connection)
{
    return connection->stage != STAGE_ENDED || connection->failure == TRANSPORT_PEER_LOST;
}

bool connection_fail(transport_connection_t *connection, transport_status_t status,
                     const char *format, ...)
{
    bool had_ended = connection->stage == STAGE_ENDED;
    if (had_ended && (status == TRANSPORT_PEER_LOST || !can_flush(connection)))
        return false;
    if (format) {
        char cause[256];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(cause, sizeof cause, format, arguments);
        va_end(arguments);
        const port_t *port = connection->group->port;
        TENON_WARN("connection of %s:%d with %s: %s", port->device.name, port->number,
                   ip_text(&connection->call.link.peer).text, cause);
    }
    end(connection, status);

    const transport_handlers_t *handlers = &connection->group->handlers;
    if (!had_ended && handlers->failed)
        handlers->failed(handlers->context, connection, status);
    return false;
}

void transport_close(transport_connection_t *connection)
{
    end(connection, TRANSPORT_CANCELLED);
    close(connection->call.link.fd);
    group_leave(connection->group, &connection->member);
    if (connection->group->is_private)
        transport_close_group(connection->group);
    free(connection->offers);
    free(connection->packet);
    free(connection);
}

/* Posting */

static bool is_registered(const transport_connection_t *connection, const transport_op_t *op)
{
    if (op->verb == TRANSPORT_PACKET || op->verb == TRANSPORT_SIGNAL)
        return true;
    for (const transport_buffer_t *buffer = op->buffers; buffer < op->buffers + op->count;
         buffer++) {
        const transport_region_t *region = buffer->region;
        uintptr_t start = (uintptr_t)buffer->data;
        if (buffer->size == 0)
            continue;
        if (!region || !region->mr || region->adapter != connection->group->port->adapter ||
            start < region->start || start > region->end || buffer->size > region->end - start) {
            TENON_WARN("%zu bytes at %p are not in a region of %s", buffer->size, buffer->data,
                       connection->group->port->device.name);
            return false;
        }
    }
    return true;
}

static op_queue_t *queue_for(transport_connection_t *connection, transport_verb_t verb)
{
    switch (verb) {
    case TRANSPORT_SEND:
        return &connection->unmatched;
    case TRANSPORT_RECEIVE:
        return &connection->unoffered;
    case TRANSPORT_FLUSH:
        return &connection->flushes;
    default:
        return &connection->outgoing;
    }
}

transport_status_t transport_post(transport_connection_t *connection, transport_op_t *op)
{
    if (connection->stage == STAGE_ENDED &&
        (op->verb != TRANSPORT_FLUSH || !can_flush(connection))) {
        TENON_WARN("connection with %s: it has ended, and takes no more operations",
                   ip_text(&connection->call.link.peer).text);
        return connection->failure;
    }
    if (!op_is_within_limits(op) || !is_registered(connection, op))
        return TRANSPORT_MISMATCH;

    op->status = TRANSPORT_PENDING;
    op->scratch[OP_COVERED] = 0;
    op->scratch[OP_HOLDS] = 1;
    queue_push(queue_for(connection, op->verb), op);
    connection_wake(connection);
    return TRANSPORT_OK;
}
