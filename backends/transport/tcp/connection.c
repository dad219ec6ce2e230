#include "backends/transport/tcp/connection.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/tcp/devices.h"

/* A connection that only sends still looks this often for the peer's puts and complaints. */
enum {
    MAX_SKIPPED_READS = 16
};

_Static_assert(sizeof(transport_connection_t) <= 512, "an idle peer costs under 1 KiB, both ways");

struct transport_listener {
    handshake_listener_t *handshake;
    transport_options_t options;
};

static void set_traffic_class(const handshake_link_t *link, int traffic_class)
{
    bool is_v6 = link->peer.any.sa_family == AF_INET6;
    if (traffic_class >= 0 &&
        setsockopt(link->fd, is_v6 ? IPPROTO_IPV6 : IPPROTO_IP, is_v6 ? IPV6_TCLASS : IP_TOS,
                   &traffic_class, sizeof traffic_class) != 0)
        TENON_WARN("traffic class %d is ignored: %m", traffic_class);
}

/* Takes over the call's socket, even if it fails. */
static transport_connection_t *create(const transport_options_t *options,
                                      const handshake_call_t *call, transport_status_t status)
{
    transport_connection_t *connection = malloc(sizeof *connection);
    if (!connection) {
        TENON_WARN("no memory for a connection with %s", ip_text(&call->link.peer).text);
        close(call->link.fd);
        return NULL;
    }
    *connection =
        (transport_connection_t){.call = *call, .status = status, .group = options->group};
    if (connection->group && !group_join(connection)) {
        close(call->link.fd);
        free(connection);
        return NULL;
    }
    set_traffic_class(&call->link, options->traffic_class);
    return connection;
}

transport_listener_t *transport_listen(const transport_options_t *options,
                                       transport_address_t *address)
{
    const interface_t *interface = device_interface(options->device);
    if (!interface)
        return NULL;
    transport_listener_t *listener = malloc(sizeof *listener);
    if (!listener) {
        TENON_WARN("no memory for a listener");
        return NULL;
    }
    listener->options = *options;
    listener->handshake = handshake_listen(interface, HANDSHAKE_TCP_1, address);
    if (!listener->handshake) {
        free(listener);
        return NULL;
    }
    return listener;
}

transport_status_t transport_accept(transport_listener_t *listener,
                                    transport_connection_t **connection)
{
    handshake_call_t call = {0};
    transport_status_t status = handshake_accept(listener->handshake, &call.link);
    if (status != TRANSPORT_OK)
        return status;
    *connection = create(&listener->options, &call, TRANSPORT_OK);
    return *connection ? TRANSPORT_OK : TRANSPORT_SYSTEM_ERROR;
}

void transport_close_listener(transport_listener_t *listener)
{
    handshake_close_listener(listener->handshake);
    free(listener);
}

transport_connection_t *transport_connect(const transport_options_t *options,
                                          const transport_address_t *address, uint64_t label)
{
    const interface_t *interface = device_interface(options->device);
    handshake_call_t call;
    if (!interface ||
        handshake_dial(&call, interface, HANDSHAKE_TCP_1, address, label) != TRANSPORT_OK)
        return NULL;
    transport_connection_t *connection = create(options, &call, TRANSPORT_PENDING);
    if (connection)
        group_wake(connection);
    return connection;
}

uint64_t transport_label(const transport_connection_t *connection)
{
    return connection->call.link.label;
}

static bool has_ended(const transport_connection_t *connection)
{
    return connection->status != TRANSPORT_OK && connection->status != TRANSPORT_PENDING;
}

static void end(transport_connection_t *connection, transport_status_t status)
{
    connection->status = status;
    if (connection->group)
        group_leave(connection);

    op_queue_t *queues[] = {&connection->unacked,     &connection->unanswered,
                            &connection->out.writing, &connection->out.held,
                            &connection->receives,    &connection->flushes};
    for (size_t i = 0; i < sizeof queues / sizeof *queues; i++)
        while (queues[i]->first)
            op_finish(queue_pop(queues[i]), status);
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
    shutdown(connection->call.link.fd, SHUT_WR);
    end(connection, status);

    const transport_handlers_t *handlers = group_handlers(connection->group);
    if (handlers->failed)
        handlers->failed(handlers->context, connection, status);
    return false;
}

/* Unread input would turn a close into a reset, which discards sends that have finished. */
static void discard_input(int fd)
{
    char unread[16384];
    for (int i = 0; i < 1024 && recv(fd, unread, sizeof unread, MSG_TRUNC) == sizeof unread; i++)
        continue;
}

void transport_close(transport_connection_t *connection)
{
    if (!has_ended(connection))
        end(connection, TRANSPORT_CANCELLED);
    discard_input(connection->call.link.fd);
    /* A forked child may hold the socket too, and then a close alone tells the peer nothing. */
    shutdown(connection->call.link.fd, SHUT_WR);
    close(connection->call.link.fd);
    group_return_inbox(connection->group, connection->in.inbox);
    free(connection->out.answers);
    free(connection);
}

transport_status_t transport_post(transport_connection_t *connection, transport_op_t *op)
{
    if (has_ended(connection)) {
        TENON_WARN("connection with %s: it has ended, and takes no more operations",
                   ip_text(&connection->call.link.peer).text);
        return connection->status;
    }
    if (!op_is_within_limits(op))
        return TRANSPORT_MISMATCH;
    op->status = TRANSPORT_PENDING;
    op->scratch[0] = 0;
    if (op->verb == TRANSPORT_RECEIVE)
        queue_push(&connection->receives, op);
    else if (op->verb == TRANSPORT_FLUSH)
        queue_push(&connection->flushes, op);
    else
        output_post(connection, op);
    group_wake(connection);
    return TRANSPORT_OK;
}

static bool finish_connecting(transport_connection_t *connection)
{
    transport_status_t status = handshake_greet(&connection->call);
    if (status == TRANSPORT_OK)
        connection->status = TRANSPORT_OK;
    else if (status != TRANSPORT_PENDING)
        connection_fail(connection, status, NULL);
    return status != TRANSPORT_PENDING;
}

/* The processor wrote every byte itself, so there is nothing to wait for. */
static bool finish_flushes(transport_connection_t *connection)
{
    op_queue_t flushes = connection->flushes;
    connection->flushes.first = NULL;
    bool any = flushes.first;
    while (flushes.first)
        op_finish(queue_pop(&flushes), TRANSPORT_OK);
    return any;
}

bool connection_advance(transport_connection_t *connection, bool may_read)
{
    bool connected = connection->status == TRANSPORT_PENDING && finish_connecting(connection);
    if (connection->status != TRANSPORT_OK)
        return connected;

    bool flushed = finish_flushes(connection);
    bool wrote = output_write(connection);
    if (wrote && !connection->group && !expects_input(connection) &&
        ++connection->in.skipped_reads < MAX_SKIPPED_READS)
        return true;
    connection->in.skipped_reads = 0;

    bool read = input_read(connection, may_read);
    if (read)
        output_write(connection); /* acknowledgements, answers, and what callbacks posted */
    return connected || flushed || wrote || read || has_ended(connection);
}

transport_status_t transport_progress(transport_connection_t *connection)
{
    connection_advance(connection, true);
    if (connection->out.writing.first)
        group_wake(connection);
    return connection->status;
}
