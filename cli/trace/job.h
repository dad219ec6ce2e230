/* What `tenon trace pending` knows of a job: who waits for what, and who is to blame. */
#ifndef TENON_TOOLS_TRACE_JOB_H
#define TENON_TOOLS_TRACE_JOB_H

#include "cli/trace/comms.h"

/* No younger wait is held against anyone. After this long with no call, a process is quiet. */
#define QUIET (1000 * MILLISECOND)

/* A heartbeat that ends this long before another shows which process ended first. */
#define CLEARLY_EARLIER (3 * (int64_t)TENON_HEARTBEAT_NS)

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
    int64_t closed; /* or 0, if that is not known */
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

/* The first group is what a process's own calls show, in order of suspicion. */
typedef enum {
    BLAME_FAILED_FIRST,
    BLAME_LEFT,
    BLAME_DEAD,
    BLAME_FROZEN,
    BLAME_IN_CALL,
    BLAME_UNTRACED,
    BLAME_NOT_WAITING,
    BLAME_STUCK,
    BLAME_ABSENT,
    BLAME_CYCLE,
    BLAME_FAILED,
    BLAME_NONE,

    BLAME_DISAGREES,
    BLAME_NOT_STARTED,
    BLAME_STARTED_ALONE,
    BLAME_OPPOSITE_ORDER,
    BLAME_UNMATCHED,
} blame_t;

/* The first failure that a process did not get over. */
typedef struct {
    const tenon_site_t *site; /* NULL if there is none */
    int64_t time;
    end_t place; /* its connection, if that has a side */
    const end_t *peer;
} failure_t;

struct process {
    const trace_t *trace; /* its first */
    process_state_t state;
    bool is_frozen;
    bool is_incomplete;
    bool has_heartbeat;
    /* The end of what its traces tell: the present, or the last time that it was seen to run. */
    int64_t until;
    int64_t last_call;
    int64_t last_progress; /* a call that made, ended or moved something */
    int64_t last_finish;   /* of a request */
    int64_t last_creation;
    int64_t held_up_for; /* a long wait that lasted to its end, or that ended in an error */
    const tenon_site_t *failed_in;
    failure_t failure;
    size_t open_count; /* of connections and communicators */
    size_t closed_count;
    wait_t *waits; /* calls first, then from the oldest */
    size_t wait_count;
    bool awaits_collective;
    size_t waiters;   /* other processes that wait for it directly */
    size_t followers; /* those whose calls failed because of it, directly or not */
    blame_t blame;
    bool died_first;   /* clearly before any other process ended */
    const char *doubt; /* why the blame may be wrong, or NULL */
    const wait_t *evidence;
};

/* One line of the verdict. */
typedef struct {
    blame_t blame;
    process_t *process; /* whose trace is NULL, for one that has none */
    int rank;
    int64_t since;     /* when the others began to wait */
    const char *doubt; /* why it may be wrong, or NULL */
    char *text;
} finding_t;

typedef struct {
    const trace_set_t *set;
    process_t *processes;
    size_t process_count;
    end_t *ends;
    size_t end_count;
    comm_set_t comms;
    int64_t now;      /* or, if every process is gone, when the last one was seen */
    int64_t patience; /* how long a wait has to last: more than QUIET, if the job often pauses */
    bool is_live;
    bool keeps_inputs;
    process_t untraced;
    int rank_count;
    size_t missing_ranks;
    finding_t *findings; /* the certain ones first */
    size_t finding_count;
} job_t;

#define EACH_PROCESS(it, job)                                                                      \
    for (process_t * (it) = (job)->processes; (it) < (job)->processes + (job)->process_count;      \
         (it)++)

static inline process_t *process_of(const job_t *job, const member_t *member)
{
    return &job->processes[member->trace->process];
}

/* Two machines' clocks may differ by more than a failure takes to spread. */
static inline bool share_clock(const process_t *a, const process_t *b)
{
    return a->trace->header.machine == b->trace->header.machine;
}

static inline figure_t age_of(const job_t *job, int64_t time)
{
    return duration_figure(job->now - time);
}

/* job.c */
void job_gather(job_t *job, trace_set_t *set);
void job_free(job_t *job);

/* blame.c: sets each process's `blame`, by its calls and connections. */
void blame_processes(job_t *job);
bool is_stalled(const job_t *job, const process_t *process);

/* failures.c */
void blame_first_to_fall(job_t *job);
int64_t fell_at(const process_t *process);

/* mismatches.c, orders.c and stalls.c: add what the communicators show. */
void find_mismatches(job_t *job);
void find_unequal_transfers(job_t *job);
void find_opposite_orders(job_t *job);
void find_stalls(job_t *job);

/* verdict.c */
void job_judge(job_t *job);
finding_t *add_finding(job_t *job, blame_t blame, const member_t *member, const tenon_text_t *text);

/* sentences.c */
void append_blame(tenon_text_t *text, const job_t *job, const process_t *process);
void append_relation(tenon_text_t *text, const wait_t *wait);
void append_failure(tenon_text_t *text, const process_t *process);
void append_missing_ranks(tenon_text_t *text, const job_t *job);
void append_processes(tenon_text_t *text, process_t *const *list, size_t count);
void append_member(tenon_text_t *text, const member_t *member);
void append_others(tenon_text_t *text, const comm_t *comm, const member_t *one, size_t count);

#endif
