/* A connection's life once it is set up, and the ways in which it ends. */
#include "backends/transport/verbs/connection.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/log.h"

/* The news that a peer has left takes another road than its last acknowledgement. */
enum {
    GRACE_MS = 500,
};

transport_connection_t *connection_create(const transport_options_t *options,
                                          const handshake_call_t *call)
{
    transport_connection_t *connection = malloc(sizeof *connection);
    transport_group_t *group = options->group;
    if (!connection)
        TENON_WARN("no memory for a connection with %s", ip_text(&call->link.peer).text);
    if (!connection || (!group && !(group = group_open_private(port_of(options->device))))) {
        close(call->link.fd);
        free(connection);
        return NULL;
    }
    *connection = (transport_connection_t){
        .group = group, .call = *call, .traffic_class = options->traffic_class};
    if (!group_join(connection) || !lane_open(&connection->remote, connection, group, false)) {
        transport_close(connection);
        return NULL;
    }
    group_wake(connection);
    return connection;
}

uint64_t transport_label(const transport_connection_t *connection)
{
    return connection->call.link.label;
}

static void end(transport_connection_t *connection, transport_status_t status)
{
    connection->stage = STAGE_ENDED;
    connection->failure = status;
    group_leave(connection);
    /* First, so that the adapter has let go of the buffers when their owners learn of it. */
    lane_close(&connection->remote);
    lane_close(&connection->loopback);

    /* Only the sender sees a mismatch, but it is the receiver's too. */
    if (status == TRANSPORT_MISMATCH)
        send(connection->call.link.fd, &(char){FAREWELL_MISMATCH}, 1, MSG_NOSIGNAL);
    shutdown(connection->call.link.fd, SHUT_WR);

    op_queue_t *queues[] = {&connection->remote.unfinished,
                            &connection->outgoing,
                            &connection->offered,
                            &connection->unoffered,
                            &connection->loopback.unfinished,
                            &connection->flushes};
    for (size_t i = 0; i < sizeof queues / sizeof *queues; i++) {
        while (queues[i]->first)
            op_finish(queue_pop(queues[i]), status);
    }
}

bool connection_fail(transport_connection_t *connection, transport_status_t status,
                     const char *format, ...)
{
    if (connection->stage == STAGE_ENDED)
        return false;
    if (format) {
        char cause[256];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(cause, sizeof cause, format, arguments);
        va_end(arguments);
        const transport_device_t *device = &connection->group->port->device;
        TENON_WARN("connection of %s:%d with %s: %s", device->name, device->port,
                   ip_text(&connection->call.link.peer).text, cause);
    }
    end(connection, status);

    const transport_handlers_t *handlers = &connection->group->handlers;
    if (handlers->failed)
        handlers->failed(handlers->context, connection, status);
    return false;
}

void transport_close(transport_connection_t *connection)
{
    if (connection->stage != STAGE_ENDED)
        end(connection, TRANSPORT_CANCELLED);
    close(connection->call.link.fd);
    if (connection->group->is_private)
        transport_close_group(connection->group);
    free(connection->openings);
    free(connection->packet);
    free(connection);
}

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

transport_status_t transport_post(transport_connection_t *connection, transport_op_t *op)
{
    if (connection->stage == STAGE_ENDED) {
        TENON_WARN("connection with %s: it has ended, and takes no more operations",
                   ip_text(&connection->call.link.peer).text);
        return connection->failure;
    }
    if (!op_is_within_limits(op) || !is_registered(connection, op))
        return TRANSPORT_MISMATCH;

    op->status = TRANSPORT_PENDING;
    op->scratch[0] = 0;
    queue_push(op->verb == TRANSPORT_RECEIVE ? &connection->unoffered
               : op->verb == TRANSPORT_FLUSH ? &connection->flushes
                                             : &connection->outgoing,
               op);
    group_wake(connection);
    return TRANSPORT_OK;
}

transport_status_t transport_progress(transport_connection_t *connection)
{
    if (connection->stage != STAGE_ENDED)
        transport_poll(connection->group);
    if (connection->stage == STAGE_ENDED)
        return connection->failure;
    return connection->stage < STAGE_OPEN ? TRANSPORT_PENDING : TRANSPORT_OK;
}

void connection_watch(transport_connection_t *connection)
{
    if (connection->stage != STAGE_OPEN)
        return;
    char farewell = 0;
    if (recv(connection->call.link.fd, &farewell, 1, 0) < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    connection->stage = STAGE_HUNG_UP;
    connection->failure = farewell == FAREWELL_MISMATCH ? TRANSPORT_MISMATCH : TRANSPORT_PEER_LOST;
    connection->hung_up_at = milliseconds_now();
    group_wake(connection);
}

static bool is_idle(const transport_connection_t *connection)
{
    return !connection->remote.unfinished.first && !connection->outgoing.first &&
           !connection->offered.first && !connection->unoffered.first && !connection->packet;
}

static void lose_peer(transport_connection_t *connection)
{
    if (connection->failure == TRANSPORT_MISMATCH)
        connection_fail(connection, TRANSPORT_MISMATCH,
                        "the peer has a message that is larger than its receive here, or has "
                        "a tag that the receive lacks");
    else if (is_idle(connection))
        connection_fail(connection, TRANSPORT_PEER_LOST, NULL);
    else
        connection_fail(connection, TRANSPORT_PEER_LOST, "the peer has closed it, or has died");
}

/* What the peer did before it left still counts, and flushes never needed it. */
static bool wind_down(transport_connection_t *connection)
{
    bool awaits_adapter = connection->remote.unfinished.first || connection->flushes.first ||
                          connection->loopback.unfinished.first;
    if (group_has_completions(connection->group, &connection->remote) ||
        (awaits_adapter && milliseconds_now() - connection->hung_up_at < GRACE_MS)) {
        group_wake(connection);
        return outgoing_post_flushes(connection);
    }
    lose_peer(connection);
    return true;
}

bool connection_advance(transport_connection_t *connection)
{
    if (connection->stage == STAGE_HUNG_UP)
        return wind_down(connection);
    bool happened = false;
    while (connection->stage < STAGE_OPEN && setup_advance(connection))
        happened = true;
    if (connection->stage != STAGE_OPEN) {
        group_wake(connection);
        return happened;
    }
    happened |= outgoing_post(connection);
    happened |= outgoing_post_flushes(connection);
    return happened;
}

static const char *purpose_name(unsigned purpose)
{
    static const char *const names[] = {
        [TRANSPORT_SEND] = "a send",     [TRANSPORT_RECEIVE] = "the offer of a receive",
        [TRANSPORT_PACKET] = "a packet", [TRANSPORT_PUT] = "a put",
        [TRANSPORT_GET] = "a get",       [TRANSPORT_SIGNAL] = "a signal",
        [TRANSPORT_FLUSH] = "a flush",
    };
    return purpose < sizeof names / sizeof *names ? names[purpose] : "a receive";
}

static transport_status_t status_of(const struct ibv_wc *completion)
{
    unsigned purpose = work_purpose(completion);
    switch (completion->status) {
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_INV_REQ_ERR:
        return purpose >= TRANSPORT_PUT && purpose <= TRANSPORT_SIGNAL ? TRANSPORT_REFUSED
                                                                       : TRANSPORT_PEER_LOST;
    case IBV_WC_WR_FLUSH_ERR: /* this end refused a request of the peer's */
    case IBV_WC_LOC_ACCESS_ERR:
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RNR_RETRY_EXC_ERR:
        return TRANSPORT_PEER_LOST;
    default:
        return TRANSPORT_SYSTEM_ERROR;
    }
}

/* Of a failed completion, only the identifier, status, queue pair and vendor code are valid. */
static void report(transport_connection_t *connection, const struct ibv_wc *completion)
{
    if (connection->stage == STAGE_HUNG_UP && completion->status == IBV_WC_RETRY_EXC_ERR) {
        lose_peer(connection);
        return;
    }
    adapter_works(connection->group->port->adapter); /* which may know more */
    char gid[INET6_ADDRSTRLEN];
    inet_ntop(AF_INET6, connection->peer.hello.gid, gid, sizeof gid);
    connection_fail(connection, status_of(completion),
                    "%s failed: %s (status %d, vendor code %#x; the peer has GID %s and LID %u)",
                    purpose_name(work_purpose(completion)), ibv_wc_status_str(completion->status),
                    completion->status, completion->vendor_err, gid, connection->peer.hello.lid);
}

void connection_complete(lane_t *lane, const struct ibv_wc *completion)
{
    transport_connection_t *connection = lane->connection;
    bool succeeded = completion->status == IBV_WC_SUCCESS;
    /* Even unsignalled requests report a failure, so those before the first have succeeded. */
    if (work_purpose(completion) != PURPOSE_ARRIVAL)
        lane_retire(lane, work_number(completion) - !succeeded);
    if (!succeeded)
        report(connection, completion);
    else if (connection->outgoing.first || connection->unoffered.first || connection->flushes.first)
        group_wake(connection);
}
