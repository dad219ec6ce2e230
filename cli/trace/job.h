/* What `tenon trace pending` knows of a job: who waits for what, and who is to blame. */
#ifndef TENON_TOOLS_TRACE_JOB_H
#define TENON_TOOLS_TRACE_JOB_H

#include "cli/trace/view.h"

#define MILLISECOND INT64_C(1000000)

/* No call for this long, while others made some, and a process has gone quiet. */
#define QUIET (1000 * MILLISECOND)

/* A wait that is younger may be ordinary traffic, caught in flight. */
#define OVERDUE (100 * MILLISECOND)

typedef struct process process_t;

typedef enum {
    WAIT_CALL,    /* entered, and not returned */
    WAIT_REQUEST, /* posted, and not finished */
    WAIT_RETRY,   /* a call that keeps saying "not yet" */
} wait_type_t;

typedef enum {
    PEER_UNKNOWN,  /* nothing ties the wait to a connection */
    PEER_UNTRACED, /* no trace holds the other end */
    PEER_BEHIND,   /* the other end has yet to do its part */
    PEER_READY,    /* it has done its part */
} relation_t;

/* One end of a connection. */
typedef struct {
    uint64_t link;
    tenon_side_t side;
    process_t *process;
    uint64_t value;
    int64_t created;
    uint64_t sends;
    uint64_t receives;
    bool is_closed;
    bool is_connecting;
} end_t;

typedef struct {
    wait_type_t type;
    const trace_t *trace;
    const tenon_site_t *site;
    char *call;
    json_t *inputs; /* only for --json */
    uint32_t thread;
    int64_t since;
    int64_t polled;
    uint64_t polls;
    uint64_t bytes;
    bool is_injected;
    /* Its connection. `sends` or `receives` is the number of its last message. */
    end_t place;
    const end_t *own;
    const end_t *peer;
    relation_t relation;
} wait_t;

typedef enum {
    PROCESS_DEAD,
    PROCESS_EXITED,
    PROCESS_RUNNING
} process_state_t;

/* In order of suspicion. */
typedef enum {
    BLAME_FAILED_FIRST,
    BLAME_DEAD,
    BLAME_IN_CALL,
    BLAME_UNTRACED,
    BLAME_NOT_WAITING,
    BLAME_STUCK,
    BLAME_ABSENT,
    BLAME_CYCLE,
    BLAME_FAILED,
    BLAME_NONE,
} blame_t;

struct process {
    const trace_t *trace; /* its first */
    process_state_t state;
    int64_t last_call;
    /* A long wait that lasted to its end, or that ended in an error. */
    int64_t held_up_for;
    const tenon_site_t *failed_in;
    const tenon_site_t *last_failure; /* of any call */
    int64_t last_failed_at;
    wait_t *waits; /* calls first, then from the oldest */
    size_t wait_count;
    size_t waiters; /* other processes that wait for it directly */
    blame_t blame;
    const wait_t *evidence;
};

typedef struct {
    process_t *processes;
    size_t process_count;
    end_t *ends;
    size_t end_count;
    int64_t now; /* or, if every process is gone, the time of the last call */
    bool is_live;
    bool keeps_inputs;
    /* The verdict. A culprit that has no trace is `untraced`, whose trace is NULL. */
    process_t **culprits;
    size_t culprit_count;
    process_t untraced;
    int rank_count;
    size_t missing_ranks;
} job_t;

/* job.c */
void job_gather(job_t *job, trace_set_t *set);
void job_free(job_t *job);

/* blame.c */
void job_blame(job_t *job);

#endif
