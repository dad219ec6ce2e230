/*
 * A completion queue, with the cells and connections that use it. A connection that is in no group
 * of the caller's has a small one to itself, so that it shares nothing with other threads.
 */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_GROUP_H
#define TENON_BACKENDS_TRANSPORT_VERBS_GROUP_H

#include "backends/transport/verbs/devices.h"

typedef struct lane lane_t;

/* CELL_BYTES of registered memory, from which to send what is too long to go inline. */
typedef struct cell {
    uint8_t *bytes;
    uint32_t key;
    uint64_t request; /* the one that sends it */
    STAILQ_ENTRY(cell) link;
} cell_t;

struct transport_group {
    const port_t *port;
    transport_handlers_t handlers;
    bool is_private;

    struct ibv_cq *completion_queue;
    int credit; /* send requests that it still has room for: each one completes if its lane fails */
    struct ibv_wc *backlog; /* polled, and not yet acted on */
    int backlog_size, backlog_start, backlog_end;

    struct ibv_srq *receive_queue; /* a private group uses its connection's */
    struct ibv_mr *inbox;          /* the receive cells, and then the sink */
    uint32_t cell_bytes;
    uint32_t cell_count;
    SLIST_HEAD(, slab) slabs;
    STAILQ_HEAD(, cell) spare_cells;

    void *lanes; /* a tsearch tree */
    lane_t *latest_lane;
    LIST_HEAD(, transport_connection) members;
    TAILQ_HEAD(, transport_connection) busy;
    int busy_count;

    int epoll; /* of the members' sockets; -1 in a private group */
    int64_t next_watch;
};

/* A work request's identifier is its number, or its receive cell, and what it is for. */

enum {
    PURPOSE_ARRIVAL = 0xff, /* any other purpose is a transport_verb_t */
};

static inline uint64_t work_id(uint64_t number, unsigned purpose)
{
    return number << 8 | purpose;
}

static inline uint64_t work_number(const struct ibv_wc *completion)
{
    return completion->wr_id >> 8;
}

static inline unsigned work_purpose(const struct ibv_wc *completion)
{
    return completion->wr_id & 0xff;
}

/* Coarse, and cheap enough for every poll. */
int64_t milliseconds_now(void);

transport_group_t *group_open_private(const port_t *port);

bool group_join(transport_connection_t *connection);
void group_leave(transport_connection_t *connection);

/* Has the next poll call connection_advance. */
void group_wake(transport_connection_t *connection);

bool group_add_lane(transport_group_t *group, lane_t *lane, bool receives);

/* Drops the lane's completions, so that they cannot be taken for those of its successor. */
void group_forget_lane(transport_group_t *group, lane_t *lane);

bool group_has_completions(transport_group_t *group, const lane_t *lane);

cell_t *group_lend_cell(transport_group_t *group);

/* Eight bytes for results that nobody reads. */
struct ibv_sge group_sink(const transport_group_t *group);

#endif
