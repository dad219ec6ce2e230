/*
 * Sets up the queue pairs at each end, over a socket.
 *
 *   caller                               listener
 *   token and label, then its hello  ->  transport_accept connects its queue pairs,
 *   connects its queue pairs         <-  sends its hello, and returns
 *   SEND_READY, and may send         ->  may send
 *
 * Neither sends before the other can receive, since a lost first packet costs a whole time-out.
 * The last step takes the first path, so that an open connection has nothing unread in its socket.
 * Otherwise a peer's death would reset the socket, which looks like trouble in the network.
 */
#include "backends/transport/verbs/setup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "backends/log.h"

/* A peer that has shown the token, and owes its hello. */
typedef struct caller {
    handshake_link_t link;
    partial_hello_t said;
    TAILQ_ENTRY(caller) in_listener;
} caller_t;

struct transport_listener {
    handshake_listener_t *handshake;
    transport_options_t options;
    TAILQ_HEAD(, caller) callers;
};

static transport_status_t hear(int fd, void *words, size_t size, size_t *received)
{
    ssize_t count = recv(fd, (char *)words + *received, size - *received, 0);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        return TRANSPORT_PEER_LOST;
    if (count > 0)
        *received += (size_t)count;
    return *received == size ? TRANSPORT_OK : TRANSPORT_PENDING;
}

static transport_status_t hear_hello(int fd, partial_hello_t *partial)
{
    const hello_t *hello = &partial->hello;
    transport_status_t status = hear(fd, &partial->hello, sizeof *hello, &partial->received);
    if (status == TRANSPORT_OK && (hello->path_count < 1 || hello->path_count > MOST_PATHS))
        return TRANSPORT_PEER_LOST;
    return status;
}

/* A new socket always has room for these few bytes. */
static bool say(const transport_connection_t *connection, const void *words, size_t size)
{
    return send(connection->call.link.fd, words, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static hello_t describe(transport_connection_t *connection)
{
    hello_t hello = queue_pair_describe(connection->paths, connection->path_count,
                                        &connection->local, connection->traffic_class);
    connection->first_sequence = hello.first_sequence;
    return hello;
}

static bool connect_paths(transport_connection_t *connection)
{
    return queue_pair_connect(connection->paths, &connection->local, connection->first_sequence,
                              &connection->peer.hello);
}

static transport_status_t greet(transport_connection_t *connection)
{
    transport_status_t status = handshake_greet(&connection->call);
    if (status == TRANSPORT_OK) {
        hello_t hello = describe(connection);
        return say(connection, &hello, sizeof hello) ? TRANSPORT_OK : TRANSPORT_PEER_LOST;
    }
    if (status != TRANSPORT_PENDING)
        connection_fail(connection, status, NULL);
    return status;
}

/* The listener may take long to accept, and meanwhile the GID that it was told of may move. */
static void follow_gid(transport_connection_t *connection)
{
    port_state_t now;
    if (!port_query(connection->group->port, &now) &&
        memcmp(now.gid.gid.raw, connection->local.gid.gid.raw, sizeof now.gid.gid.raw) == 0)
        connection->local.gid = now.gid;
}

static transport_status_t await_hello(transport_connection_t *connection)
{
    transport_status_t status = hear_hello(connection->call.link.fd, &connection->peer);
    if (status != TRANSPORT_OK)
        return status;
    if (connection->peer.hello.path_count != (uint32_t)connection->path_count)
        return TRANSPORT_PEER_LOST;
    follow_gid(connection);
    if (!connect_paths(connection))
        return TRANSPORT_SYSTEM_ERROR;
    connection->owes_ready = true;
    return TRANSPORT_OK;
}

static bool has_news(const transport_connection_t *connection)
{
    return group_has_completions(connection->group, connection->paths->number);
}

static transport_status_t await_ready(transport_connection_t *connection)
{
    if (connection->has_heard_ready)
        return TRANSPORT_OK;
    if (has_news(connection) ||
        hear(connection->call.link.fd, &(char){0}, 1, &(size_t){0}) == TRANSPORT_PENDING)
        return TRANSPORT_PENDING;
    /* The caller may have sent all that it had, and left, since the first look. */
    return has_news(connection) ? TRANSPORT_PENDING : TRANSPORT_PEER_LOST;
}

static transport_status_t watch_socket(transport_connection_t *connection)
{
    /* An end that only waits would otherwise never learn that its peer's machine has gone. */
    socket_keep_alive(connection->call.link.fd, &connection->group->port->interface->settings);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    if (connection->group->is_private ||
        epoll_ctl(connection->group->epoll, EPOLL_CTL_ADD, connection->call.link.fd, &event) == 0)
        return TRANSPORT_OK;
    TENON_WARN("cannot watch a connection: %m");
    return TRANSPORT_SYSTEM_ERROR;
}

bool setup_advance(transport_connection_t *connection)
{
    stage_t stage = connection->stage;
    transport_status_t status = stage == STAGE_GREETING         ? greet(connection)
                                : stage == STAGE_AWAITING_HELLO ? await_hello(connection)
                                                                : await_ready(connection);
    if (status == TRANSPORT_OK && stage != STAGE_GREETING)
        status = watch_socket(connection);
    if (status == TRANSPORT_OK)
        connection->stage = stage == STAGE_GREETING ? STAGE_AWAITING_HELLO : STAGE_OPEN;
    else if (status == TRANSPORT_PEER_LOST)
        connection_fail(connection, status, "the peer left before it was set up");
    else if (status != TRANSPORT_PENDING)
        connection_fail(connection, status, NULL);
    return status != TRANSPORT_PENDING;
}

static const port_t *port_for(const transport_options_t *options)
{
    const port_t *port = port_of(options->device);
    if (!port || !options->group || options->group->port == port)
        return port;
    TENON_WARN("a connection of device %d cannot join a group of another", options->device);
    return NULL;
}

transport_connection_t *transport_connect(const transport_options_t *options,
                                          const transport_address_t *address, uint64_t label)
{
    const port_t *port = port_for(options);
    handshake_call_t call;
    if (!port ||
        handshake_dial(&call, port->interface, HANDSHAKE_VERBS_2, address, label) != TRANSPORT_OK)
        return NULL;
    return connection_create(options, &call, options->several_paths ? port->settings->paths : 1);
}

transport_listener_t *transport_listen(const transport_options_t *options,
                                       transport_address_t *address)
{
    const port_t *port = port_for(options);
    if (!port)
        return NULL;
    handshake_listener_t *handshake = handshake_listen(port->interface, HANDSHAKE_VERBS_2, address);
    if (!handshake)
        return NULL;
    transport_listener_t *listener = malloc(sizeof *listener);
    if (!listener) {
        TENON_WARN("no memory for a listener");
        handshake_close_listener(handshake);
        return NULL;
    }
    *listener = (transport_listener_t){.handshake = handshake, .options = *options};
    TAILQ_INIT(&listener->callers);
    return listener;
}

static transport_status_t admit_caller(transport_listener_t *listener)
{
    handshake_link_t link;
    transport_status_t status = handshake_accept(listener->handshake, &link);
    if (status != TRANSPORT_OK)
        return status;
    caller_t *caller = malloc(sizeof *caller);
    if (!caller) {
        TENON_WARN("no memory for a connection with %s", ip_text(&link.peer).text);
        close(link.fd);
        return TRANSPORT_SYSTEM_ERROR;
    }
    *caller = (caller_t){.link = link};
    TAILQ_INSERT_TAIL(&listener->callers, caller, in_listener);
    return TRANSPORT_OK;
}

/* Takes over the caller's socket. */
static transport_connection_t *answer(const transport_listener_t *listener, const caller_t *caller)
{
    transport_connection_t *connection =
        connection_create(&listener->options, &(handshake_call_t){.link = caller->link},
                          (int)caller->said.hello.path_count);
    if (!connection)
        return NULL;
    connection->stage = STAGE_AWAITING_READY;
    connection->peer = caller->said;
    connection->traffic_class = caller->said.hello.traffic_class;
    hello_t hello = describe(connection);
    if (!connect_paths(connection)) {
        transport_close(connection);
        return NULL;
    }
    say(connection, &hello, sizeof hello); /* if the caller has gone, awaiting READY shows it */
    return connection;
}

transport_status_t transport_accept(transport_listener_t *listener,
                                    transport_connection_t **connection)
{
    transport_status_t status = admit_caller(listener);
    if (status != TRANSPORT_OK && status != TRANSPORT_PENDING)
        return status;

    caller_t *caller;
    TAILQ_FOREACH (caller, &listener->callers, in_listener) {
        status = hear_hello(caller->link.fd, &caller->said);
        if (status != TRANSPORT_PENDING)
            break;
    }
    if (!caller)
        return TRANSPORT_PENDING;

    TAILQ_REMOVE(&listener->callers, caller, in_listener);
    if (status == TRANSPORT_OK) {
        *connection = answer(listener, caller);
        status = *connection ? TRANSPORT_OK : TRANSPORT_SYSTEM_ERROR;
    } else {
        TENON_INFO("%s left before its connection was set up", ip_text(&caller->link.peer).text);
        close(caller->link.fd);
        status = TRANSPORT_PENDING;
    }
    free(caller);
    return status;
}

void transport_close_listener(transport_listener_t *listener)
{
    for (caller_t *caller = TAILQ_FIRST(&listener->callers), *next; caller; caller = next) {
        next = TAILQ_NEXT(caller, in_listener);
        close(caller->link.fd);
        free(caller);
    }
    handshake_close_listener(listener->handshake);
    free(listener);
}
