/* Finds the connections that have work: epoll knows of input, and a list of everything else. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/tcp/connection.h"
#include "backends/transport/tcp/liveness.h"

enum {
    EVENTS_PER_POLL = 64,
    SPARE_INBOXES = 16,
};

struct transport_group {
    transport_handlers_t handlers;
    int epoll;
    TAILQ_HEAD(, transport_connection) busy, resting;
    int busy_count;
    const socket_settings_t *settings;
    int64_t next_liveness_check;
    inbox_t *spares[SPARE_INBOXES];
    int spare_count;
};

transport_group_t *transport_open_group(int device, const transport_handlers_t *handlers)
{
    const device_t *found = device_find(device);
    if (!found)
        return NULL;
    transport_group_t *group = calloc(1, sizeof *group);
    if (group)
        group->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (!group || group->epoll < 0) {
        TENON_WARN("cannot make a group of connections: %m");
        free(group);
        return NULL;
    }
    if (handlers)
        group->handlers = *handlers;
    group->settings = &found->interface->settings;
    TAILQ_INIT(&group->busy);
    TAILQ_INIT(&group->resting);
    return group;
}

void transport_close_group(transport_group_t *group)
{
    while (group->spare_count > 0)
        free(group->spares[--group->spare_count]);
    close(group->epoll);
    free(group);
}

const transport_handlers_t *group_handlers(const transport_group_t *group)
{
    static const transport_handlers_t none;
    return group ? &group->handlers : &none;
}

inbox_t *group_lend_inbox(transport_group_t *group)
{
    if (group && group->spare_count > 0)
        return group->spares[--group->spare_count];
    return aligned_alloc(_Alignof(inbox_t), sizeof(inbox_t));
}

void group_return_inbox(transport_group_t *group, inbox_t *inbox)
{
    if (inbox && group && group->spare_count < SPARE_INBOXES)
        group->spares[group->spare_count++] = inbox;
    else
        free(inbox);
}

void group_wake(transport_connection_t *connection)
{
    if (!connection->group || connection->is_busy)
        return;
    TAILQ_REMOVE(&connection->group->resting, connection, link);
    TAILQ_INSERT_TAIL(&connection->group->busy, connection, link);
    connection->group->busy_count++;
    connection->is_busy = true;
}

static void rest(transport_connection_t *connection)
{
    if (!connection->is_busy)
        return;
    TAILQ_REMOVE(&connection->group->busy, connection, link);
    TAILQ_INSERT_TAIL(&connection->group->resting, connection, link);
    connection->group->busy_count--;
    connection->is_busy = false;
}

bool group_join(transport_connection_t *connection, transport_group_t *group)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    if (epoll_ctl(group->epoll, EPOLL_CTL_ADD, connection->call.link.fd, &event) != 0) {
        TENON_WARN("cannot watch a connection: %m");
        return false;
    }
    connection->group = group;
    TAILQ_INSERT_TAIL(&group->resting, connection, link);
    if (connection->status == TRANSPORT_PENDING)
        group_wake(connection);
    return true;
}

void group_mute(transport_connection_t *connection)
{
    epoll_ctl(connection->group->epoll, EPOLL_CTL_DEL, connection->call.link.fd, NULL);
}

void group_leave(transport_connection_t *connection)
{
    rest(connection);
    TAILQ_REMOVE(&connection->group->resting, connection, link);
}

static bool visit(transport_connection_t *connection, bool has_input)
{
    rest(connection);
    bool happened = connection_advance(connection, has_input);
    if (connection->status == TRANSPORT_PENDING || has_output(connection))
        group_wake(connection);
    return happened;
}

static bool visit_busy(transport_group_t *group)
{
    bool happened = false;
    for (int left = group->busy_count; left > 0 && group->busy_count > 0; left--)
        happened |= visit(TAILQ_FIRST(&group->busy), false);
    return happened;
}

/* A failure's callback may wake any connection, so this walks the list that waking leaves alone. */
static void check_liveness(transport_group_t *group)
{
    while (!TAILQ_EMPTY(&group->resting))
        group_wake(TAILQ_FIRST(&group->resting));
    transport_connection_t *connection;
    TAILQ_FOREACH (connection, &group->busy, link)
        connection_check_liveness(connection);
}

bool transport_poll(transport_group_t *group)
{
    if (liveness_is_due(&group->next_liveness_check, group->settings))
        check_liveness(group);
    bool happened = visit_busy(group);

    struct epoll_event events[EVENTS_PER_POLL];
    int count = epoll_wait(group->epoll, events, EVENTS_PER_POLL, 0);
    for (int i = 0; i < count; i++)
        happened |= visit(events[i].data.ptr, true);

    /* A callback may have posted to a connection other than its own. */
    if (count > 0)
        happened |= visit_busy(group);
    return happened;
}
