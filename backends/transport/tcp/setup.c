/* Makes connections. The caller opens a socket for each path, and the listener gathers them. */
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/tcp/connection.h"
#include "backends/transport/tcp/liveness.h"

_Static_assert(sizeof(transport_connection_t) <= 640, "an idle peer of Realm costs under 1 KiB");

struct transport_listener {
    handshake_listener_t *handshake;
    transport_options_t options;
    const device_t *device;
    TAILQ_HEAD(, transport_connection) gathering; /* those that lack some of their sockets */
};

/* It has no sockets yet. */
static transport_connection_t *create(const device_t *device, unsigned path_count)
{
    transport_connection_t *connection = malloc(sizeof *connection);
    if (!connection) {
        TENON_WARN("no memory for a connection");
        return NULL;
    }
    *connection = (transport_connection_t){.call = {.link.fd = -1, .interface = device->interface},
                                           .status = TRANSPORT_PENDING};
    if (path_count > 1 && !(connection->paths = paths_create(path_count, &device->striping))) {
        free(connection);
        return NULL;
    }
    return connection;
}

static void set_traffic_class(const handshake_link_t *link, int traffic_class)
{
    bool is_v6 = link->peer.any.sa_family == AF_INET6;
    if (traffic_class >= 0 && !socket_set(link->fd, is_v6 ? IPPROTO_IPV6 : IPPROTO_IP,
                                          is_v6 ? IPV6_TCLASS : IP_TOS, traffic_class))
        TENON_WARN("traffic class %d is ignored: %m", traffic_class);
}

/* For a connection that has all its sockets. Closes it if that fails. */
static transport_connection_t *apply_options(transport_connection_t *connection,
                                             const transport_options_t *options)
{
    for (unsigned i = 0; i < paths_count(connection->paths); i++)
        set_traffic_class(&call_of(connection, i)->link, options->traffic_class);
    if (!options->group || group_join(connection, options->group))
        return connection;
    transport_close(connection);
    return NULL;
}

static void open_for_traffic(transport_connection_t *connection)
{
    for (unsigned i = 0; i < paths_count(connection->paths); i++)
        liveness_begin(call_of(connection, i)->link.fd, &connection->call.interface->settings);
    connection->status = TRANSPORT_OK;
}

/* Calling */

static bool dial_all(transport_connection_t *connection, const transport_address_t *address,
                     uint64_t label)
{
    const interface_t *interface = connection->call.interface;
    handshake_bundle_t bundle = {.last_index = (uint8_t)(paths_count(connection->paths) - 1)};
    if (connection->paths && getrandom(&bundle.id, sizeof bundle.id, 0) != sizeof bundle.id) {
        TENON_WARN("cannot name a connection: %m");
        return false;
    }
    for (; bundle.index <= bundle.last_index; bundle.index++) {
        handshake_call_t call;
        if (handshake_dial(&call, interface, HANDSHAKE_TCP_2, address, label) != TRANSPORT_OK)
            return false;
        call.link.bundle = bundle;
        *call_of(connection, bundle.index) = call;
    }
    return true;
}

transport_connection_t *transport_connect(const transport_options_t *options,
                                          const transport_address_t *address, uint64_t label)
{
    const device_t *device = device_find(options->device);
    if (!device)
        return NULL;
    transport_connection_t *connection =
        create(device, options->several_paths && !options->group ? device->striping.paths : 1);
    if (!connection)
        return NULL;
    if (!dial_all(connection, address, label)) {
        transport_close(connection);
        return NULL;
    }
    return apply_options(connection, options);
}

bool setup_advance(transport_connection_t *connection)
{
    bool is_pending = false;
    for (unsigned i = 0; i < paths_count(connection->paths); i++) {
        transport_status_t status = handshake_greet(call_of(connection, i));
        if (status != TRANSPORT_OK && status != TRANSPORT_PENDING) {
            connection_fail(connection, status, NULL);
            return true;
        }
        is_pending |= status == TRANSPORT_PENDING;
    }
    if (!is_pending)
        open_for_traffic(connection);
    return !is_pending;
}

/* Listening */

transport_listener_t *transport_listen(const transport_options_t *options,
                                       transport_address_t *address)
{
    const device_t *device = device_find(options->device);
    if (!device)
        return NULL;
    transport_listener_t *listener = malloc(sizeof *listener);
    if (!listener) {
        TENON_WARN("no memory for a listener");
        return NULL;
    }
    *listener = (transport_listener_t){
        .handshake = handshake_listen(device->interface, HANDSHAKE_TCP_2, address),
        .options = *options,
        .device = device,
    };
    if (!listener->handshake) {
        free(listener);
        return NULL;
    }
    TAILQ_INIT(&listener->gathering);
    return listener;
}

/* Finds the connection that a socket belongs to, or begins it. */
static transport_connection_t *owner_of(transport_listener_t *listener, handshake_bundle_t bundle)
{
    transport_connection_t *connection;
    TAILQ_FOREACH (connection, &listener->gathering, link) {
        const handshake_bundle_t *known = &connection->call.link.bundle;
        if (known->id == bundle.id && known->last_index == bundle.last_index)
            return connection;
    }
    connection = create(listener->device, bundle.last_index + 1U);
    if (connection) {
        connection->call.link.bundle = bundle;
        TAILQ_INSERT_HEAD(&listener->gathering, connection, link);
    }
    return connection;
}

static bool has_all_sockets(transport_connection_t *connection)
{
    for (unsigned i = 0; i < paths_count(connection->paths); i++)
        if (call_of(connection, i)->link.fd < 0)
            return false;
    return true;
}

/* Takes over the link's socket. OK if it was the last that its connection lacked. */
static transport_status_t gather(transport_listener_t *listener, const handshake_link_t *link,
                                 transport_connection_t **accepted)
{
    handshake_bundle_t bundle = link->bundle;
    if (bundle.index > bundle.last_index ||
        bundle.last_index >= (listener->options.group ? 1 : MAX_PATHS)) {
        TENON_WARN("dropped a connection from %s: it cannot have path %d of %d",
                   ip_text(&link->peer).text, bundle.index + 1, bundle.last_index + 1);
        close(link->fd);
        return TRANSPORT_PENDING;
    }
    transport_connection_t *connection = owner_of(listener, bundle);
    if (!connection) {
        close(link->fd);
        return TRANSPORT_SYSTEM_ERROR;
    }
    handshake_link_t *place = &call_of(connection, bundle.index)->link;
    if (place->fd >= 0)
        close(place->fd); /* the caller has dialled again */
    *place = *link;
    if (!has_all_sockets(connection))
        return TRANSPORT_PENDING;

    TAILQ_REMOVE(&listener->gathering, connection, link);
    open_for_traffic(connection);
    *accepted = apply_options(connection, &listener->options);
    return *accepted ? TRANSPORT_OK : TRANSPORT_SYSTEM_ERROR;
}

transport_status_t transport_accept(transport_listener_t *listener,
                                    transport_connection_t **connection)
{
    handshake_link_t link;
    transport_status_t status;
    while ((status = handshake_accept(listener->handshake, &link)) == TRANSPORT_OK &&
           (status = gather(listener, &link, connection)) == TRANSPORT_PENDING)
        continue;
    return status;
}

void transport_close_listener(transport_listener_t *listener)
{
    transport_connection_t *next;
    for (transport_connection_t *each = TAILQ_FIRST(&listener->gathering); each; each = next) {
        next = TAILQ_NEXT(each, link);
        transport_close(each);
    }
    handshake_close_listener(listener->handshake);
    free(listener);
}
