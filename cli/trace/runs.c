/* Works out which process wrote each trace, which rank that is, and which run it belongs to. */
#include <stdlib.h>

#include "cli/trace/comms.h"

/* How far from a run's traces a lost file may have been written, and still be one of them. */
#define NEAR (10000 * MILLISECOND)
#define QUICKEST_RESTART (1000 * MILLISECOND)

/* The life of one process. Its traces are neighbours in the set. */
typedef struct {
    trace_t *traces;
    size_t count;
    int64_t start;
    int64_t end;
    bool was_cut_off; /* it died with a connection open */
    int rank;
    size_t run;
    comm_head_t widest; /* of its communicators; the size is zero if it has none */
} life_t;

static int compare_identities(const trace_t *a, const trace_t *b)
{
    int order = compare_numbers((uint32_t)a->header.rank, (uint32_t)b->header.rank);
    order = order ? order : strcmp(a->host, b->host);
    order = order ? order : compare_numbers(a->header.pid, b->header.pid);
    return order ? order : compare_numbers(a->header.process, b->header.process);
}

static int compare_traces(const void *left, const void *right)
{
    const trace_t *a = left;
    const trace_t *b = right;
    int order = compare_identities(a, b);
    return order ? order : compare_numbers(a->header.origin_ns, b->header.origin_ns);
}

static void number_processes(trace_set_t *set)
{
    sort(set->traces, set->count, sizeof *set->traces, compare_traces);
    set->process_count = 0;
    for (size_t i = 0; i < set->count; i++) {
        set->process_count += i == 0 || compare_identities(&set->traces[i - 1], &set->traces[i]);
        set->traces[i].process = set->process_count - 1;
    }
}

/* A job's first communicator of all its ranks is the one whose ranks people go by. */
static bool is_wider(const comm_head_t *a, const comm_head_t *b)
{
    return a->size != b->size ? a->size > b->size : a->opened < b->opened;
}

static void note_open_connection(trace_t *trace, const tenon_object_t *object, void *life)
{
    (void)trace;
    ((life_t *)life)->was_cut_off |= is_open(object) && object->side;
}

static void add_to_life(life_t *life, trace_t *trace)
{
    const tenon_header_t *header = &trace->header;
    if (!life->count++)
        *life = (life_t){trace, 1, .start = (int64_t)header->origin_ns, .rank = header->rank};
    int64_t end = trace->is_live      ? INT64_MAX
                  : header->heartbeat ? trace_time(trace, header->heartbeat)
                                      : trace_last_time(trace);
    life->end = end > life->end ? end : life->end;
    for (size_t i = trace->first_comm; i < trace->block_count; i++) {
        comm_head_t head;
        if (comm_read_head(trace, i, &head) && is_wider(&head, &life->widest))
            life->widest = head;
    }
    if (header->rank < 0 && life->widest.size)
        life->rank = life->widest.rank;
    if (life->rank < 0 && !trace->is_live && !header->is_stopped)
        trace_visit_objects(trace, note_open_connection, life);
}

static int compare_lives(const void *a, const void *b)
{
    return compare_times(((const life_t *)a)->start, ((const life_t *)b)->start);
}

static uint64_t launch_of(const life_t *life)
{
    return life->traces->header.launch;
}

static int rank_in(const life_t *life, uint64_t id)
{
    int rank = TENON_NO_RANK;
    for (trace_t *trace = life->traces; trace < life->traces + life->count; trace++) {
        comm_head_t head;
        for (size_t i = trace->first_comm; i < trace->block_count; i++)
            if (comm_read_head(trace, i, &head) && head.id == id && (rank < 0 || head.rank < rank))
                rank = head.rank;
    }
    return rank;
}

static bool share_comm(const life_t *a, const life_t *b)
{
    for (trace_t *trace = a->traces; trace < a->traces + a->count; trace++) {
        comm_head_t head;
        for (size_t i = trace->first_comm; i < trace->block_count; i++)
            if (comm_read_head(trace, i, &head) && rank_in(b, head.id) >= 0)
                return true;
    }
    return false;
}

/* Whether `next` takes the same place in a new communicator, while `old` hangs on from before. */
static bool replaces(const life_t *next, const life_t *old)
{
    return next->widest.size > 1 && next->widest.size == old->widest.size &&
           next->widest.rank == old->widest.rank &&
           next->start - old->widest.opened > QUICKEST_RESTART && !share_comm(next, old);
}

/*
 * Whether `next` cannot belong with the earlier processes from `first` on. Gives the time from
 * which processes are of the new run, or 0. A launcher's variables alone do not tell: they may
 * differ between the machines of one run. With no ranks, a program that forks one process after
 * another is a single run.
 */
static int64_t restart_time(const life_t *first, const life_t *next)
{
    int64_t rank_ended = 0;
    int64_t all_ended = 0;
    bool has_kin = false;
    bool has_sibling = false;
    bool was_cut_off = false;
    for (const life_t *it = first; it < next; it++) {
        bool is_same_launch = launch_of(it) == launch_of(next);
        all_ended = it->end > all_ended ? it->end : all_ended;
        has_kin |= is_same_launch && (it->rank >= 0 || next->rank >= 0);
        has_sibling |= is_same_launch && it->traces->header.parent == next->traces->header.parent;
        was_cut_off |= it->was_cut_off;
        if (next->rank < 0 || it->rank != next->rank)
            continue;
        if (it->end >= next->start && is_same_launch && !replaces(next, it))
            return 0; /* a worker that the rank has started */
        int64_t end = it->end < next->start ? it->end : next->start;
        rank_ended = end > rank_ended ? end : rank_ended;
    }
    has_kin |= has_sibling && !was_cut_off;
    return rank_ended ? rank_ended : !has_kin && all_ended < next->start ? next->start : 0;
}

/* Gives how many runs there are. Format 1 knew of none, so its traces stay together. */
static size_t number_runs(life_t *lives, size_t count)
{
    size_t run = 1;
    life_t *first = lives;
    for (life_t *it = lives; it < lives + count; it++) {
        bool may_restart = it > first && it->traces->header.format > 1;
        int64_t restart = may_restart ? restart_time(first, it) : 0;
        it->run = run += restart != 0;
        if (!restart)
            continue;
        /* Ranks that the run before never had may have started first. */
        const life_t *earliest = first;
        for (first = it;
             first - 1 > earliest && first[-1].start > restart && first[-1].end >= it->start;)
            (--first)->run = run;
    }
    return run;
}

/* The widest communicator gives the ranks, unless a launcher knows of more. */
static void take_ranks_from_comms(life_t *lives, size_t count)
{
    comm_head_t widest = {0};
    for (size_t i = 0; i < count; i++)
        if (is_wider(&lives[i].widest, &widest))
            widest = lives[i].widest;
    bool has_all = true;
    for (life_t *it = lives; it < lives + count && widest.size; it++) {
        it->rank = rank_in(it, widest.id);
        has_all &=
            (it->rank >= 0 || !it->widest.size) && it->traces->header.rank_count <= widest.size;
    }
    for (life_t *it = lives; it < lives + count && widest.size; it++) {
        if (it->rank < 0 || (!has_all && it->traces->header.rank >= 0))
            continue;
        for (size_t i = 0; i < it->count; i++) {
            it->traces[i].header.rank = it->rank;
            it->traces[i].header.rank_count = widest.size;
        }
    }
}

static void keep_lost_files(trace_set_t *set, const life_t *lives, size_t count, bool is_newest)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->lost_count; i++) {
        int64_t made = set->lost_files[i];
        if (made > lives[0].start - NEAR && (is_newest || made < lives[count - 1].start + NEAR))
            set->lost_files[kept++] = made;
    }
    set->lost_count = kept;
}

static void keep_run(trace_set_t *set, size_t run)
{
    size_t kept = 0;
    for (trace_t *it = set->traces; it < set->traces + set->count; it++) {
        if (run == ALL_RUNS || it->run == run)
            set->traces[kept++] = *it;
        else
            trace_close(it);
    }
    set->count = kept;
}

static bool have_one_name(const trace_t *a, const trace_t *b)
{
    return a->header.rank == b->header.rank && a->header.pid == b->header.pid &&
           strcmp(a->host, b->host) == 0;
}

/* Containers may share a host name and a pid. Those with no rank are then numbered. */
static void label_processes(trace_set_t *set)
{
    for (size_t first = 0, end = 0; first < set->count; first = end) {
        const trace_t *one = &set->traces[first];
        while (end < set->count && have_one_name(one, &set->traces[end]))
            end++;
        for (trace_t *it = &set->traces[first]; it < &set->traces[end]; it++) {
            tenon_text_t label = {it->label, sizeof it->label, 0};
            if (it->header.rank >= 0)
                tenon_print(&label, "rank %d", it->header.rank);
            else
                tenon_print(&label, "%s:%u", it->host, it->header.pid);
            if (it->header.rank < 0 && set->traces[end - 1].process != one->process)
                tenon_print(&label, "#%zu", it->process - one->process + 1);
        }
    }
}

bool traces_arrange(trace_set_t *set, size_t run)
{
    traces_align(set);
    set->read_at = time_of_day();
    for (size_t i = 0; i < set->count; i++)
        trace_list_blocks(&set->traces[i]);
    traces_align_by_comms(set);
    number_processes(set);
    size_t count = set->process_count;
    life_t *lives = allocate(count, sizeof *lives);
    for (trace_t *it = set->traces; it < set->traces + set->count; it++)
        add_to_life(&lives[it->process], it);
    sort(lives, count, sizeof *lives, compare_lives);
    set->run_count = number_runs(lives, count);
    run = run == NEWEST_RUN ? set->run_count : run;

    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && lives[end].run == lives[first].run; end++)
            for (size_t i = 0; i < lives[end].count; i++)
                lives[end].traces[i].run = lives[end].run;
        take_ranks_from_comms(&lives[first], end - first);
        if (lives[first].run == run)
            keep_lost_files(set, &lives[first], end - first, end == count);
    }
    free(lives);
    keep_run(set, run);
    number_processes(set);
    label_processes(set);
    return set->count > 0;
}
