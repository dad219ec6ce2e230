/* The communicators of a run, each with what every one of its ranks has started. */
#ifndef TENON_TOOLS_TRACE_COMMS_H
#define TENON_TOOLS_TRACE_COMMS_H

#include "cli/trace/view.h"

typedef struct comm comm_t;

/* One rank of one communicator. */
typedef struct {
    const trace_t *trace;
    const comm_t *comm;
    tenon_comm_t *log;   /* less its peers */
    uint64_t oldest;     /* the first collective that its history still holds */
    tenon_peer_t *peers; /* those in use, by rank */
    size_t peer_count;
    size_t actor;        /* equal for the members that one GPU has in several communicators */
    bool shares_process; /* with other actors */
    bool is_in_widest;   /* its communicator is as large as any */
} member_t;

struct comm {
    uint64_t id;
    size_t size;
    member_t *members; /* those that have a trace, by rank */
    size_t count;
    bool is_replayed;
    bool has_mismatch;
};

typedef struct {
    comm_t *comms;
    size_t count;
    member_t *members;
    size_t member_count;
    size_t actor_count;
} comm_set_t;

typedef struct {
    uint64_t id;
    int rank;
    int size; /* at least 1 */
    int64_t opened;
} comm_head_t;

#define EACH_MEMBER(it, comm)                                                                      \
    for (const member_t *(it) = (comm)->members; (it) < (comm)->members + (comm)->count; (it)++)

/* False if the host has not said yet which communicator that block is for. */
bool comm_read_head(trace_t *trace, size_t block, comm_head_t *head);

comm_set_t comms_read(trace_set_t *traces);
void comms_free(comm_set_t *set);

/* Both give NULL if there is none. */
const member_t *member_of(const comm_t *comm, int rank);
const tenon_peer_t *peer_of(const member_t *member, int rank);

/* How many collectives all members have started. */
uint64_t common_count(const comm_t *comm);

/* NULL unless all members have started the nth collective, and still hold it. */
const member_t *last_to_start(const comm_t *comm, uint64_t n);

static inline bool holds_collective(const member_t *member, uint64_t n)
{
    return n >= member->oldest && n < member->log->collectives;
}

static inline const tenon_operation_t *collective_at(const member_t *member, uint64_t n)
{
    return &member->log->history[n % TENON_HISTORY];
}

static inline int64_t started_at(const member_t *member, const tenon_operation_t *operation)
{
    return trace_time(member->trace, operation->started);
}

const char *operation_name(const member_t *member, const tenon_operation_t *operation);
figure_t type_name(const member_t *member, const tenon_operation_t *operation);

/* "AllReduce 1,042", and " (1,000 float32)". */
void append_name(tenon_text_t *text, const member_t *member, const tenon_operation_t *operation);
/* "AllReduce 42 of communicator 0x52f4" */
void append_full_name(tenon_text_t *text, const member_t *member,
                      const tenon_operation_t *operation);
void append_size(tenon_text_t *text, const member_t *member, const tenon_operation_t *operation);

/* arrivals.c: for `summary`, which rank of each communicator is usually the last to start. */
void print_arrivals(FILE *out, const comm_set_t *set);
json_t *arrivals_json(const comm_set_t *set);

#endif
