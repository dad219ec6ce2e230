#include "backends/transport/tcp/connection.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/tcp/liveness.h"

/* A connection that only sends small frames looks less often for the peer's puts and complaints. */
enum {
    MAX_SKIPPED_READS = 16,
    SMALL_WRITE = 65536,
    DOUBT_INTERVAL_MS = 1000, /* a peer answers no more than two probes a second */
};

uint64_t transport_label(const transport_connection_t *connection)
{
    return connection->call.link.label;
}

/* Ending */

static void finish_all(op_queue_t *queue, transport_status_t status)
{
    while (queue && queue->first)
        op_finish(queue_pop(queue), status);
}

static void end(transport_connection_t *connection, transport_status_t status)
{
    connection->status = status;
    if (connection->group)
        group_mute(connection);
    if (connection->paths) {
        paths_stop(connection->paths);
        /* The peer may have had a helper's last stripe, and left, before the helper said so. */
        output_finish_striped(connection, &(int){0});
    }

    matching_recall(connection);
    op_queue_t *queues[] = {&connection->unacked,      &connection->unanswered,
                            &connection->striped,      &connection->out.writing,
                            &connection->out.held,     &connection->receives,
                            pacing_waiting(connection)};
    for (size_t i = 0; i < sizeof queues / sizeof *queues; i++)
        finish_all(queues[i], status);
}

bool connection_fail(transport_connection_t *connection, transport_status_t status,
                     const char *format, ...)
{
    if (has_ended(connection))
        return false;
    if (format) {
        char cause[256];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(cause, sizeof cause, format, arguments);
        va_end(arguments);
        TENON_WARN("connection with %s: %s", ip_text(&connection->call.link.peer).text, cause);
    }
    output_farewell(connection, status);
    /* Closing would reset the connection, and the peer might never read the farewell. */
    for (unsigned i = 0; i < paths_count(connection->paths); i++)
        shutdown(call_of(connection, i)->link.fd, SHUT_WR);
    end(connection, status);

    const transport_handlers_t *handlers = group_handlers(connection->group);
    if (handlers->failed)
        handlers->failed(handlers->context, connection, status);
    return false;
}

bool connection_reject(transport_connection_t *connection, const char *what)
{
    return connection_fail(connection, TRANSPORT_PEER_LOST, "the peer sent %s", what);
}

void connection_check_liveness(transport_connection_t *connection)
{
    const socket_settings_t *settings = &connection->call.interface->settings;
    for (unsigned i = 0; i < paths_count(connection->paths) && connection->status == TRANSPORT_OK;
         i++) {
        int fd = call_of(connection, i)->link.fd;
        if (liveness_is_lost(fd, settings))
            connection_fail(connection, TRANSPORT_PEER_LOST,
                            "the peer has been out of reach for over %d s (TENON_PEER_TIMEOUT)",
                            settings->outage_seconds);
        else if (!liveness_is_in_doubt(fd))
            liveness_try_again(fd, settings);
    }
}

bool connection_is_in_doubt(transport_connection_t *connection)
{
    int64_t now = coarse_milliseconds();
    bool is_due = now >= connection->next_doubt_check;
    if (!is_due && !connection->is_in_doubt)
        return false;
    if (is_due)
        connection->next_doubt_check = now + DOUBT_INTERVAL_MS;
    connection->is_in_doubt = false;
    for (unsigned i = 0; i < paths_count(connection->paths); i++) {
        int fd = call_of(connection, i)->link.fd;
        if (!liveness_is_in_doubt(fd))
            continue;
        connection->is_in_doubt = true;
        if (is_due)
            liveness_try_again(fd, &connection->call.interface->settings);
    }
    return connection->is_in_doubt;
}

static void close_socket(int fd, const socket_settings_t *settings)
{
    if (fd < 0)
        return;
    /* Unread input would turn the close into a reset, which discards sends that have finished. */
    char unread[16384];
    for (int i = 0; i < 1024 && recv(fd, unread, sizeof unread, MSG_TRUNC) == sizeof unread; i++)
        continue;
    liveness_end(fd, settings);
    /* A forked child may hold the socket too, and then a close alone tells the peer nothing. */
    shutdown(fd, SHUT_WR);
    close(fd);
}

void transport_close(transport_connection_t *connection)
{
    if (!has_ended(connection))
        end(connection, TRANSPORT_CANCELLED);
    connection->status = TRANSPORT_CANCELLED;
    finish_all(&connection->flushes, TRANSPORT_CANCELLED);
    if (connection->group)
        group_leave(connection);

    for (unsigned i = 0; i < paths_count(connection->paths); i++)
        close_socket(call_of(connection, i)->link.fd, &connection->call.interface->settings);
    group_return_inbox(connection->group, connection->in.inbox);
    matching_free(connection);
    free(connection->pacing);
    free(connection->paths);
    free(connection->out.answers);
    free(connection);
}

/* Operations */

static transport_status_t enqueue(transport_connection_t *connection, transport_op_t *op)
{
    static const frame_type_t frame_types[] = {
        [TRANSPORT_PACKET] = FRAME_PACKET,
        [TRANSPORT_PUT] = FRAME_PUT,
        [TRANSPORT_GET] = FRAME_GET,
        [TRANSPORT_SIGNAL] = FRAME_SIGNAL,
    };
    if (op->verb == TRANSPORT_SEND)
        return pacing_post(connection, op);
    if (op->verb == TRANSPORT_RECEIVE)
        matching_post(connection, op);
    else if (op->verb == TRANSPORT_FLUSH)
        queue_push(&connection->flushes, op);
    else
        output_post(connection, op, frame_types[op->verb]);
    return TRANSPORT_OK;
}

transport_status_t transport_post(transport_connection_t *connection, transport_op_t *op)
{
    if (has_ended(connection) &&
        !(op->verb == TRANSPORT_FLUSH && connection->status == TRANSPORT_PEER_LOST)) {
        TENON_WARN("connection with %s: it has ended, and takes no more operations",
                   ip_text(&connection->call.link.peer).text);
        return connection->status;
    }
    if (!op_is_within_limits(op))
        return TRANSPORT_MISMATCH;
    transport_status_t status = enqueue(connection, op);
    if (status == TRANSPORT_OK) {
        op->status = TRANSPORT_PENDING;
        group_wake(connection);
    }
    return status;
}

/* The processor wrote every byte itself, so there is nothing to wait for. */
static bool finish_flushes(transport_connection_t *connection)
{
    op_queue_t flushes = connection->flushes;
    connection->flushes.first = NULL;
    bool any = flushes.first;
    finish_all(&flushes, TRANSPORT_OK);
    return any;
}

bool connection_advance(transport_connection_t *connection, bool may_read)
{
    bool happened = finish_flushes(connection);
    if (connection->status == TRANSPORT_PENDING)
        happened |= setup_advance(connection);
    if (connection->status != TRANSPORT_OK)
        return happened;

    size_t wrote = output_write(connection);
    if (wrote > 0 && wrote < SMALL_WRITE && !connection->group && !expects_input(connection) &&
        ++connection->in.skipped_reads < MAX_SKIPPED_READS)
        return true;
    connection->in.skipped_reads = 0;

    bool read = input_read(connection, may_read);
    if (read)
        output_write(connection); /* acknowledgements, answers, and what callbacks posted */
    return happened || wrote > 0 || read || has_ended(connection);
}

transport_status_t transport_progress(transport_connection_t *connection)
{
    if (!connection_advance(connection, true) &&
        liveness_is_due(&connection->next_liveness_check, &connection->call.interface->settings))
        connection_check_liveness(connection);
    if (has_output(connection))
        group_wake(connection);
    return connection->status;
}
