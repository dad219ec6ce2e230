#include "backends/transport/verbs/group.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/verbs/connection.h"

enum {
    /* A sender that finds no cell is told to try again, so these bound memory and not traffic. */
    SHARED_CELLS = 256,
    PRIVATE_CELLS = REMOTE_LANE_DEPTH + OFFER_WINDOW,

    SHARED_CREDIT = 8192,
    PRIVATE_CREDIT = REMOTE_LANE_DEPTH + LOOPBACK_LANE_DEPTH,

    SLAB_CELLS = 32,
    COMPLETIONS_PER_POLL = 64,
    WATCH_INTERVAL_MS = 10,
};

_Static_assert(SMALL_CELL_BYTES >= TRANSPORT_MAX_BUFFERS * sizeof(offer_t), "an offer is one cell");

typedef struct slab {
    struct ibv_mr *memory;
    cell_t cells[SLAB_CELLS];
    SLIST_ENTRY(slab) link;
} slab_t;

int64_t milliseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Cells */

static uint8_t *receive_cell(const transport_group_t *group, uint64_t index)
{
    return (uint8_t *)group->inbox->addr + index * group->cell_bytes;
}

struct ibv_sge group_sink(const transport_group_t *group)
{
    return (struct ibv_sge){(uintptr_t)receive_cell(group, group->cell_count), sizeof(uint64_t),
                            group->inbox->lkey};
}

static bool post_receive(transport_group_t *group, const lane_t *lane, uint64_t index)
{
    struct ibv_sge cell = {(uintptr_t)receive_cell(group, index), group->cell_bytes,
                           group->inbox->lkey};
    struct ibv_recv_wr request = {
        .wr_id = work_id(index, PURPOSE_ARRIVAL), .sg_list = &cell, .num_sge = 1};
    struct ibv_recv_wr *bad;
    int error = group->receive_queue ? ibv_post_srq_recv(group->receive_queue, &request, &bad)
                                     : ibv_post_recv(lane->queue_pair, &request, &bad);
    if (error)
        TENON_WARN("%s takes no receive request: %s", group->port->device.name, strerror(error));
    return !error;
}

static bool post_receives(transport_group_t *group, const lane_t *lane)
{
    for (uint64_t index = 0; index < group->cell_count; index++) {
        if (!post_receive(group, lane, index))
            return false;
    }
    return true;
}

static bool add_slab(transport_group_t *group)
{
    slab_t *slab = malloc(sizeof *slab);
    if (!slab || !(slab->memory = pinned_allocate(group->port->adapter, SLAB_CELLS * CELL_BYTES))) {
        free(slab);
        return false;
    }
    SLIST_INSERT_HEAD(&group->slabs, slab, link);
    for (size_t i = 0; i < SLAB_CELLS; i++) {
        slab->cells[i] = (cell_t){.bytes = (uint8_t *)slab->memory->addr + i * CELL_BYTES,
                                  .key = slab->memory->lkey};
        STAILQ_INSERT_TAIL(&group->spare_cells, &slab->cells[i], link);
    }
    return true;
}

cell_t *group_lend_cell(transport_group_t *group)
{
    if (STAILQ_EMPTY(&group->spare_cells) && !add_slab(group))
        return NULL;
    cell_t *cell = STAILQ_FIRST(&group->spare_cells);
    STAILQ_REMOVE_HEAD(&group->spare_cells, link);
    return cell;
}

/* Life */

/* NULL, or what could not be made. */
static const char *equip(transport_group_t *group)
{
    adapter_t *adapter = group->port->adapter;
    group->cell_bytes = group->is_private ? SMALL_CELL_BYTES : CELL_BYTES;
    group->cell_count = group->is_private ? PRIVATE_CELLS : SHARED_CELLS;
    group->credit = MIN(group->is_private ? PRIVATE_CREDIT : SHARED_CREDIT,
                        adapter->limits.max_cqe - (int)group->cell_count);
    group->backlog_size = group->credit + (int)group->cell_count;

    group->backlog = calloc((size_t)group->backlog_size, sizeof *group->backlog);
    group->inbox =
        pinned_allocate(adapter, group->cell_count * group->cell_bytes + sizeof(uint64_t));
    if (!group->backlog || !group->inbox)
        return "buffers";
    group->completion_queue = ibv_create_cq(adapter->context, group->backlog_size, NULL, NULL, 0);
    if (!group->completion_queue)
        return "a completion queue";
    if (group->is_private)
        return NULL;

    struct ibv_srq_init_attr shape = {.attr = {.max_wr = group->cell_count, .max_sge = 1}};
    group->receive_queue = ibv_create_srq(adapter->domain, &shape);
    if (!group->receive_queue || !post_receives(group, NULL))
        return "a shared receive queue";
    group->epoll = epoll_create1(EPOLL_CLOEXEC);
    return group->epoll < 0 ? "an epoll set" : NULL;
}

static transport_group_t *open_group(const port_t *port, bool is_private)
{
    transport_group_t *group = malloc(sizeof *group);
    if (!group) {
        TENON_WARN("no memory for a group of connections");
        return NULL;
    }
    *group = (transport_group_t){.port = port, .is_private = is_private, .epoll = -1};
    STAILQ_INIT(&group->spare_cells);
    TAILQ_INIT(&group->busy);
    const char *lacking = equip(group);
    if (!lacking)
        return group;
    TENON_WARN("cannot make %s for %s: %m", lacking, port->device.name);
    transport_close_group(group);
    return NULL;
}

transport_group_t *group_open_private(const port_t *port)
{
    return open_group(port, true);
}

transport_group_t *transport_open_group(int device, const transport_handlers_t *handlers)
{
    const port_t *port = port_of(device);
    transport_group_t *group = port ? open_group(port, false) : NULL;
    if (group && handlers)
        group->handlers = *handlers;
    return group;
}

void transport_close_group(transport_group_t *group)
{
    if (group->receive_queue)
        ibv_destroy_srq(group->receive_queue);
    if (group->completion_queue)
        ibv_destroy_cq(group->completion_queue);
    for (slab_t *slab; (slab = SLIST_FIRST(&group->slabs));) {
        SLIST_REMOVE_HEAD(&group->slabs, link);
        pinned_free(slab->memory);
        free(slab);
    }
    pinned_free(group->inbox);
    if (group->epoll >= 0)
        close(group->epoll);
    free(group->backlog);
    free(group);
}

/* Members */

bool group_join(transport_connection_t *connection)
{
    transport_group_t *group = connection->group;
    LIST_INSERT_HEAD(&group->members, connection, member_link);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    if (group->is_private ||
        epoll_ctl(group->epoll, EPOLL_CTL_ADD, connection->call.link.fd, &event) == 0)
        return true;
    TENON_WARN("cannot watch a connection: %m");
    return false;
}

void group_wake(transport_connection_t *connection)
{
    if (connection->is_busy || connection->stage == STAGE_ENDED)
        return;
    connection->is_busy = true;
    connection->group->busy_count++;
    TAILQ_INSERT_TAIL(&connection->group->busy, connection, busy_link);
}

static void put_to_sleep(transport_connection_t *connection)
{
    connection->is_busy = false;
    connection->group->busy_count--;
    TAILQ_REMOVE(&connection->group->busy, connection, busy_link);
}

void group_leave(transport_connection_t *connection)
{
    if (connection->is_busy)
        put_to_sleep(connection);
    LIST_REMOVE(connection, member_link);
    if (!connection->group->is_private)
        epoll_ctl(connection->group->epoll, EPOLL_CTL_DEL, connection->call.link.fd, NULL);
}

/* Lanes */

static int by_number(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static lane_t *find_lane(transport_group_t *group, uint32_t number)
{
    if (!group->latest_lane || group->latest_lane->number != number) {
        lane_t **found = tfind(&number, &group->lanes, by_number);
        group->latest_lane = found ? *found : NULL;
    }
    return group->latest_lane;
}

bool group_add_lane(transport_group_t *group, lane_t *lane, bool receives)
{
    if (!tsearch(lane, &group->lanes, by_number)) {
        TENON_WARN("no memory for a connection");
        return false;
    }
    return !receives || !group->is_private || post_receives(group, lane);
}

/* Completions */

static void collect(transport_group_t *group, int most)
{
    int kept = group->backlog_end - group->backlog_start;
    if (kept > 0)
        memmove(group->backlog, group->backlog + group->backlog_start,
                (size_t)kept * sizeof *group->backlog);
    int count = ibv_poll_cq(group->completion_queue, MIN(most, group->backlog_size - kept),
                            group->backlog + kept);
    if (count < 0 && !atomic_exchange(&group->port->adapter->broken, true))
        TENON_WARN("cannot poll a completion queue of %s", group->port->device.name);
    group->backlog_start = 0;
    group->backlog_end = kept + MAX(count, 0);
}

static void drop(transport_group_t *group, const struct ibv_wc *completion)
{
    if (work_purpose(completion) == PURPOSE_ARRIVAL && group->receive_queue)
        post_receive(group, NULL, work_number(completion));
}

void group_forget_lane(transport_group_t *group, lane_t *lane)
{
    tdelete(lane, &group->lanes, by_number);
    group->latest_lane = NULL;

    collect(group, group->backlog_size);
    int kept = 0;
    for (int i = 0; i < group->backlog_end; i++) {
        if (group->backlog[i].qp_num == lane->number)
            drop(group, &group->backlog[i]);
        else
            group->backlog[kept++] = group->backlog[i];
    }
    group->backlog_end = kept;
}

bool group_has_completions(transport_group_t *group, const lane_t *lane)
{
    collect(group, group->backlog_size);
    for (int i = 0; i < group->backlog_end; i++) {
        if (group->backlog[i].qp_num == lane->number)
            return true;
    }
    return false;
}

static void dispatch(transport_group_t *group, const struct ibv_wc *completion)
{
    lane_t *lane = find_lane(group, completion->qp_num);
    bool is_arrival = work_purpose(completion) == PURPOSE_ARRIVAL;
    if (lane && is_arrival && completion->status == IBV_WC_SUCCESS)
        incoming_take(lane->connection, completion, receive_cell(group, work_number(completion)));
    else if (lane)
        connection_complete(lane, completion);

    if (is_arrival && group->is_private && lane && lane->queue_pair)
        post_receive(group, lane, work_number(completion));
    else
        drop(group, completion);
}

static bool dispatch_completions(transport_group_t *group)
{
    collect(group, COMPLETIONS_PER_POLL);
    int count = group->backlog_end;
    /* A connection that fails meanwhile rearranges the backlog. */
    for (int i = 0; i < count && group->backlog_start < group->backlog_end; i++) {
        struct ibv_wc completion = group->backlog[group->backlog_start++];
        dispatch(group, &completion);
    }
    return count > 0;
}

/* Polling */

static bool advance_busy(transport_group_t *group)
{
    bool happened = false;
    for (int left = group->busy_count; left > 0 && group->busy_count > 0; left--) {
        transport_connection_t *connection = TAILQ_FIRST(&group->busy);
        put_to_sleep(connection);
        happened |= connection_advance(connection);
    }
    return happened;
}

/* An adapter does not notice a dead peer until it sends, and then only after many seconds. */
static void watch(transport_group_t *group)
{
    if (!adapter_works(group->port->adapter)) {
        transport_connection_t *member = LIST_FIRST(&group->members);
        while (member) {
            transport_connection_t *next = LIST_NEXT(member, member_link);
            connection_fail(member, TRANSPORT_SYSTEM_ERROR, "the adapter is out of order");
            member = next;
        }
    } else if (!group->is_private) {
        struct epoll_event events[64];
        int count = epoll_wait(group->epoll, events, sizeof events / sizeof *events, 0);
        for (int i = 0; i < count; i++)
            connection_watch(events[i].data.ptr);
    } else if (!LIST_EMPTY(&group->members)) {
        connection_watch(LIST_FIRST(&group->members));
    }
}

bool transport_poll(transport_group_t *group)
{
    bool happened = advance_busy(group);
    if (dispatch_completions(group)) {
        advance_busy(group); /* sends that an offer has freed, and what callbacks posted */
        happened = true;
    }
    int64_t now = milliseconds_now();
    if (now >= group->next_watch) {
        group->next_watch = now + WATCH_INTERVAL_MS;
        watch(group);
    }
    return happened;
}
