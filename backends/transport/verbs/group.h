/*
 * What the connections of a group share: a completion queue, buffers for SENDs, and a list of those
 * with work to do. A connection that is in no group of the caller's has a small, private one, so
 * that it shares nothing with other threads.
 */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_GROUP_H
#define TENON_BACKENDS_TRANSPORT_VERBS_GROUP_H

#include "backends/transport/verbs/devices.h"

enum {
    PATH_DEPTH = 256, /* of a send queue */
    LOOPBACK_DEPTH = 64,
};

/* MOST_SEND_BYTES of registered memory, from which to send what is too long to go inline. */
typedef struct bounce_buffer {
    uint8_t *bytes;
    uint32_t key;
    uint64_t request; /* the one that sends it */
    STAILQ_ENTRY(bounce_buffer) in_list;
} bounce_buffer_t;

/* The part of a connection that its group uses. */
typedef struct member {
    transport_connection_t *connection;
    bool is_busy;
    LIST_ENTRY(member) in_members;
    TAILQ_ENTRY(member) in_busy;
} member_t;

struct transport_group {
    const port_t *port;
    transport_handlers_t handlers;
    bool is_private;

    struct ibv_cq *completion_queue;
    int credit; /* the send requests that it has room for: each completes if its queue pair fails */
    struct ibv_wc *backlog; /* polled, and not yet acted on */
    int backlog_size, backlog_start, backlog_end;

    struct ibv_srq *receive_queue; /* in a private group, each path has its own instead */
    struct ibv_mr *inbox;          /* the entries that SENDs arrive in, and then the sink */
    uint32_t inbox_entry_bytes;
    uint32_t inbox_entries;
    uint32_t inbox_entries_posted;
    SLIST_HEAD(, slab) slabs;
    STAILQ_HEAD(, bounce_buffer) spare_bounce_buffers;

    void *queue_pairs; /* a tsearch tree of their numbers */
    uint32_t *last_found;
    LIST_HEAD(, member) members;
    TAILQ_HEAD(, member) busy;
    int busy_count;

    int epoll; /* of the members' sockets; -1 in a private group */
    int64_t next_watch, next_probe;
};

/* A work request's ID is its place in the send queue or the inbox, and what it is for. */

enum {
    PURPOSE_READY = 0xfd,
    PURPOSE_PROBE = 0xfe,
    PURPOSE_ARRIVAL = 0xff, /* any other purpose is a transport_verb_t */
};

static inline uint64_t work_id(uint64_t place, unsigned purpose)
{
    return place << 8 | purpose;
}

static inline uint64_t work_place(const struct ibv_wc *completion)
{
    return completion->wr_id >> 8;
}

static inline unsigned work_purpose(const struct ibv_wc *completion)
{
    return completion->wr_id & 0xff;
}

transport_group_t *group_open_private(const port_t *port, int path_count);

/* Members */

void group_join(transport_group_t *group, member_t *member);
void group_leave(transport_group_t *group, member_t *member);

/* Has the next poll advance the member. */
void group_wake(transport_group_t *group, member_t *member);

/* The member that has been awake for longest, now asleep again. There has to be one. */
member_t *group_take_busy(transport_group_t *group);

/* Queue pairs */

/* How many receive requests a path needs room for. */
uint32_t group_receive_depth(const transport_group_t *group);

/* Gives a new path its share of a private group's inbox. */
bool group_post_receives(transport_group_t *group, struct ibv_qp *path);

/* `number` stays in place until it is forgotten, and is what group_find_queue_pair gives. */
bool group_add_queue_pair(transport_group_t *group, uint32_t *number);
uint32_t *group_find_queue_pair(transport_group_t *group, uint32_t number);

/* Drops its completions too, so that they cannot be taken for those of its number's next owner. */
void group_forget_queue_pair(transport_group_t *group, uint32_t number);

/* Completions */

/* Moves up to `most` from the completion queue to the backlog, and gives the backlog's length. */
int group_collect(transport_group_t *group, int most);

/* False if the backlog is empty. */
bool group_take_completion(transport_group_t *group, struct ibv_wc *completion);

bool group_has_completions(transport_group_t *group, uint32_t queue_pair);

/* Buffers */

void *group_inbox_entry(const transport_group_t *group, uint64_t place);

/* Lets the next SEND arrive in an entry. `path` is NULL if the one that filled it has closed. */
bool group_post_receive(transport_group_t *group, struct ibv_qp *path, uint64_t place);

/* NULL if there is no memory. */
bounce_buffer_t *group_lend_bounce_buffer(transport_group_t *group);
void group_return_bounce_buffer(transport_group_t *group, bounce_buffer_t *buffer);

/* Eight bytes for results that nobody reads. */
struct ibv_sge group_sink(const transport_group_t *group);

#endif
