#include "backends/transport/verbs/group.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/verbs/regions.h"
#include "backends/transport/verbs/wire.h"

enum {
    /* A sender that finds the inbox full is told to try again, so these bound only memory. */
    SHARED_INBOX_ENTRIES = 256,
    INBOX_ENTRIES_PER_PATH = PATH_DEPTH + OFFER_WINDOW,

    SHARED_CREDIT = 8192,
    BUFFERS_PER_SLAB = 32,
};

_Static_assert(TARGETS_PER_OFFER == TRANSPORT_MAX_BUFFERS &&
                   MOST_OFFER_BYTES >= TARGETS_PER_OFFER * sizeof(target_t),
               "a receive is offered in one SEND");

typedef struct slab {
    struct ibv_mr *memory;
    bounce_buffer_t buffers[BUFFERS_PER_SLAB];
    SLIST_ENTRY(slab) in_group;
} slab_t;

/* Buffers */

void *group_inbox_entry(const transport_group_t *group, uint64_t place)
{
    return (uint8_t *)group->inbox->addr + place * group->inbox_entry_bytes;
}

struct ibv_sge group_sink(const transport_group_t *group)
{
    return (struct ibv_sge){(uintptr_t)group_inbox_entry(group, group->inbox_entries),
                            sizeof(uint64_t), group->inbox->lkey};
}

bool group_post_receive(transport_group_t *group, struct ibv_qp *path, uint64_t place)
{
    if (!group->receive_queue && !path)
        return true;
    struct ibv_sge entry = {(uintptr_t)group_inbox_entry(group, place), group->inbox_entry_bytes,
                            group->inbox->lkey};
    struct ibv_recv_wr request = {
        .wr_id = work_id(place, PURPOSE_ARRIVAL), .sg_list = &entry, .num_sge = 1};
    struct ibv_recv_wr *bad;
    int error = group->receive_queue ? ibv_post_srq_recv(group->receive_queue, &request, &bad)
                                     : ibv_post_recv(path, &request, &bad);
    if (error)
        TENON_WARN("%s takes no receive request: %s", group->port->device.name, strerror(error));
    return !error;
}

uint32_t group_receive_depth(const transport_group_t *group)
{
    return group->is_private ? INBOX_ENTRIES_PER_PATH : 1;
}

bool group_post_receives(transport_group_t *group, struct ibv_qp *path)
{
    uint32_t end = group->is_private ? group->inbox_entries_posted + INBOX_ENTRIES_PER_PATH
                                     : group->inbox_entries;
    while (group->inbox_entries_posted < end) {
        if (!group_post_receive(group, path, group->inbox_entries_posted++))
            return false;
    }
    return true;
}

static bool add_slab(transport_group_t *group)
{
    slab_t *slab = malloc(sizeof *slab);
    if (!slab || !(slab->memory =
                       pinned_allocate(group->port->adapter, BUFFERS_PER_SLAB * MOST_SEND_BYTES))) {
        free(slab);
        return false;
    }
    SLIST_INSERT_HEAD(&group->slabs, slab, in_group);
    for (size_t i = 0; i < BUFFERS_PER_SLAB; i++) {
        slab->buffers[i] =
            (bounce_buffer_t){.bytes = (uint8_t *)slab->memory->addr + i * MOST_SEND_BYTES,
                              .key = slab->memory->lkey};
        group_return_bounce_buffer(group, &slab->buffers[i]);
    }
    return true;
}

bounce_buffer_t *group_lend_bounce_buffer(transport_group_t *group)
{
    if (STAILQ_EMPTY(&group->spare_bounce_buffers) && !add_slab(group))
        return NULL;
    bounce_buffer_t *buffer = STAILQ_FIRST(&group->spare_bounce_buffers);
    STAILQ_REMOVE_HEAD(&group->spare_bounce_buffers, in_list);
    return buffer;
}

void group_return_bounce_buffer(transport_group_t *group, bounce_buffer_t *buffer)
{
    STAILQ_INSERT_HEAD(&group->spare_bounce_buffers, buffer, in_list);
}

/* Life */

/* NULL, or what could not be made. */
static const char *equip(transport_group_t *group)
{
    adapter_t *adapter = group->port->adapter;
    group->credit = MIN(group->credit, adapter->limits.max_cqe - (int)group->inbox_entries);
    group->backlog_size = group->credit + (int)group->inbox_entries;
    if (group->credit <= 0) {
        errno = ERANGE;
        return "a completion queue for so many queue pairs";
    }
    group->backlog = calloc((size_t)group->backlog_size, sizeof *group->backlog);
    group->inbox = pinned_allocate(
        adapter, (size_t)group->inbox_entries * group->inbox_entry_bytes + sizeof(uint64_t));
    if (!group->backlog || !group->inbox)
        return "buffers";
    group->completion_queue = ibv_create_cq(adapter->context, group->backlog_size, NULL, NULL, 0);
    if (!group->completion_queue)
        return "a completion queue";
    if (group->is_private)
        return NULL;

    struct ibv_srq_init_attr shape = {.attr = {.max_wr = group->inbox_entries, .max_sge = 1}};
    group->receive_queue = ibv_create_srq(adapter->domain, &shape);
    if (!group->receive_queue || !group_post_receives(group, NULL))
        return "a shared receive queue";
    group->epoll = epoll_create1(EPOLL_CLOEXEC);
    return group->epoll < 0 ? "an epoll set" : NULL;
}

/* `shape` has the port and the sizes. */
static transport_group_t *open_group(const transport_group_t *shape)
{
    transport_group_t *group = malloc(sizeof *group);
    if (!group) {
        TENON_WARN("no memory for a group of connections");
        return NULL;
    }
    *group = *shape;
    group->epoll = -1;
    STAILQ_INIT(&group->spare_bounce_buffers);
    TAILQ_INIT(&group->busy);
    const char *lacking = equip(group);
    if (!lacking)
        return group;
    TENON_WARN("cannot make %s for %s: %m", lacking, group->port->device.name);
    transport_close_group(group);
    return NULL;
}

transport_group_t *group_open_private(const port_t *port, int path_count)
{
    return open_group(&(transport_group_t){
        .port = port,
        .is_private = true,
        .credit = path_count * PATH_DEPTH + LOOPBACK_DEPTH,
        .inbox_entry_bytes = MOST_OFFER_BYTES,
        .inbox_entries = (uint32_t)path_count * INBOX_ENTRIES_PER_PATH,
    });
}

transport_group_t *transport_open_group(int device, const transport_handlers_t *handlers)
{
    const port_t *port = port_of(device);
    if (!port)
        return NULL;
    return open_group(&(transport_group_t){
        .port = port,
        .handlers = handlers ? *handlers : (transport_handlers_t){0},
        .credit = SHARED_CREDIT,
        .inbox_entry_bytes = MOST_SEND_BYTES,
        .inbox_entries = SHARED_INBOX_ENTRIES,
    });
}

void transport_close_group(transport_group_t *group)
{
    if (group->receive_queue)
        ibv_destroy_srq(group->receive_queue);
    if (group->completion_queue)
        ibv_destroy_cq(group->completion_queue);
    for (slab_t *slab; (slab = SLIST_FIRST(&group->slabs));) {
        SLIST_REMOVE_HEAD(&group->slabs, in_group);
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

void group_join(transport_group_t *group, member_t *member)
{
    LIST_INSERT_HEAD(&group->members, member, in_members);
}

void group_wake(transport_group_t *group, member_t *member)
{
    if (member->is_busy)
        return;
    member->is_busy = true;
    group->busy_count++;
    TAILQ_INSERT_TAIL(&group->busy, member, in_busy);
}

static void put_to_sleep(transport_group_t *group, member_t *member)
{
    member->is_busy = false;
    group->busy_count--;
    TAILQ_REMOVE(&group->busy, member, in_busy);
}

member_t *group_take_busy(transport_group_t *group)
{
    member_t *member = TAILQ_FIRST(&group->busy);
    put_to_sleep(group, member);
    return member;
}

void group_leave(transport_group_t *group, member_t *member)
{
    if (member->is_busy)
        put_to_sleep(group, member);
    LIST_REMOVE(member, in_members);
}

/* Completions */

int group_collect(transport_group_t *group, int most)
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
    return group->backlog_end;
}

bool group_take_completion(transport_group_t *group, struct ibv_wc *completion)
{
    if (group->backlog_start == group->backlog_end)
        return false;
    *completion = group->backlog[group->backlog_start++];
    return true;
}

bool group_has_completions(transport_group_t *group, uint32_t queue_pair)
{
    int count = group_collect(group, group->backlog_size);
    for (int i = 0; i < count; i++) {
        if (group->backlog[i].qp_num == queue_pair)
            return true;
    }
    return false;
}

/* Queue pairs */

static int by_number(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

bool group_add_queue_pair(transport_group_t *group, uint32_t *number)
{
    if (tsearch(number, &group->queue_pairs, by_number))
        return true;
    TENON_WARN("no memory for a connection");
    return false;
}

uint32_t *group_find_queue_pair(transport_group_t *group, uint32_t number)
{
    if (!group->last_found || *group->last_found != number) {
        uint32_t **found = tfind(&number, &group->queue_pairs, by_number);
        group->last_found = found ? *found : NULL;
    }
    return group->last_found;
}

void group_forget_queue_pair(transport_group_t *group, uint32_t number)
{
    tdelete(&number, &group->queue_pairs, by_number);
    group->last_found = NULL;

    int count = group_collect(group, group->backlog_size);
    group->backlog_end = 0;
    for (const struct ibv_wc *completion = group->backlog; count > 0; completion++, count--) {
        if (completion->qp_num != number)
            group->backlog[group->backlog_end++] = *completion;
        else if (work_purpose(completion) == PURPOSE_ARRIVAL)
            group_post_receive(group, NULL, work_place(completion));
    }
}
