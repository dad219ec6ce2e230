/* Gathers what each process waits for, and joins the two ends of each connection. */
#include "cli/trace/job.h"

#include <stdlib.h>
#include <time.h>

static wait_t *add_wait(job_t *job, const trace_t *trace, wait_type_t type, tenon_args_t args)
{
    process_t *process = &job->processes[trace->process];
    tenon_text_t call = TENON_TEXT(LINE_SIZE);
    tenon_print_call(&call, args);
    process->waits = grown(process->waits, process->wait_count, sizeof(wait_t));
    wait_t *wait = &process->waits[process->wait_count++];
    *wait = (wait_t){.type = type,
                     .trace = trace,
                     .site = args.site,
                     .call = memcpy(allocate(call.length + 1, 1), call.start, call.length),
                     .inputs = job->keeps_inputs ? inputs_json(args) : NULL,
                     .bytes = bytes_of(args)};
    return wait;
}

static bool is_poll_for_completion(const tenon_site_t *site)
{
    bool can_finish = site->traits & TENON_HAS_BUSY;
    for (unsigned i = 0; i < site->param_count; i++)
        can_finish |= site->params[i].roles & TENON_DONE;
    return (site->traits & TENON_POLL) && can_finish;
}

/* A poll of a handle, such as "is this event done?", that the host has not given up. */
static bool is_asking(const trace_t *trace, const tenon_record_t *record, int64_t last_call)
{
    return is_poll_for_completion(&trace->description->sites[record->site]) && !record->posted &&
           record->count > 1 && last_call - trace_time(trace, record->last) < OVERDUE;
}

/* From records, since a request that failed or was abandoned is no longer among the objects. */
static void note_long_wait(process_t *process, const trace_t *trace, const tenon_record_t *record)
{
    int64_t length = trace_duration(trace, record->start, record->last);
    if (record->count < 2 || length < QUIET || length <= process->held_up_for || is_note(record))
        return;
    const tenon_site_t *site = &trace->description->sites[record->site];
    bool has_failed = is_bad(trace, record);
    bool has_lasted = record->status != TENON_RETURNED &&
                      process->last_call - trace_time(trace, record->last) < QUIET;
    if ((has_failed || has_lasted) &&
        (is_poll_for_completion(site) || !(site->traits & TENON_POLL))) {
        process->held_up_for = length;
        process->failed_in = has_failed ? site : NULL;
    }
}

/* The first of those near its end: what follows a failure is clean-up, which may fail too. */
static void note_failure(process_t *process, const trace_t *trace, const tenon_record_t *record)
{
    if (is_note(record) || !is_bad(trace, record))
        return;
    int64_t time = trace_time(trace, record->last);
    if (process->last_call - time < QUIET &&
        (!process->last_failure || time < process->last_failed_at)) {
        process->last_failure = &trace->description->sites[record->site];
        process->last_failed_at = time;
    }
}

static void gather_calls(job_t *job, trace_t *trace)
{
    process_t *process = &job->processes[trace->process];
    cursor_t cursor;
    cursor_start(&cursor, trace, 0, trace->record_blocks);
    for (const tenon_record_t *record; (record = cursor_next(&cursor));) {
        note_long_wait(process, trace, record);
        note_failure(process, trace, record);
        if (record->status != TENON_RUNNING && record->status != TENON_IDLE)
            continue;
        bool asks = is_asking(trace, record, process->last_call);
        int64_t entered = trace_time(trace, record->last ? record->last : record->start);
        bool is_inside = record->status == TENON_RUNNING && (!asks || job->now - entered >= QUIET);
        if (!is_inside && !asks)
            continue;
        wait_t *wait =
            add_wait(job, trace, is_inside ? WAIT_CALL : WAIT_RETRY, record_args(trace, record));
        wait->thread = cursor.block->header.thread;
        wait->since = is_inside ? entered : trace_time(trace, record->start);
        wait->polled = entered;
        wait->polls = record->count;
        wait->is_injected = record->is_injected;
    }
}

static void gather_object(trace_t *trace, const tenon_object_t *object, void *context)
{
    job_t *job = context;
    process_t *process = &job->processes[trace->process];
    bool is_attempt = object->kind == TENON_ATTEMPT;
    bool is_handle = !is_attempt && !is_request(trace, object);
    /* Requests die with their plugin, though the process may go on to load it again. */
    bool is_wait = !is_handle && is_open(object) &&
                   (!trace->header.is_stopped || process->state == PROCESS_EXITED);
    end_t end = {.link = object->link,
                 .side = (tenon_side_t)object->side,
                 .process = process,
                 .value = is_handle ? object->value : object->owner_value,
                 .created = trace_time(trace, object->created),
                 .sends = object->sends,
                 .receives = object->receives,
                 .is_closed = !is_open(object),
                 .is_connecting =
                     is_wait && is_attempt && object->side == TENON_JOINED && !object->messages};
    if (end.side && (is_handle || end.is_connecting)) {
        job->ends = grown(job->ends, job->end_count, sizeof end);
        job->ends[job->end_count++] = end;
    }
    /* A first attempt that has yet to return is among the calls already. */
    if (!is_wait || (is_attempt && !object->polls))
        return;
    wait_t *wait =
        add_wait(job, trace, is_attempt ? WAIT_RETRY : WAIT_REQUEST, object_args(trace, object));
    wait->since = end.created;
    wait->polls = object->polls;
    wait->polled = object->polled ? trace_time(trace, object->polled) : end.created;
    wait->is_injected = object->is_stalled;
    wait->place = end;
}

static int compare_ends(const void *left, const void *right)
{
    const end_t *a = left;
    const end_t *b = right;
    return (a->link > b->link) - (a->link < b->link);
}

static const end_t *first_end(const job_t *job, uint64_t link)
{
    size_t low = 0;
    for (size_t high = job->end_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (job->ends[middle].link < link)
            low = middle + 1;
        else
            high = middle;
    }
    return job->ends + low;
}

/* A plugin may give a later connection the same name: the nearest in time is the one meant. */
static const end_t *find_end(const job_t *job, const end_t *near, tenon_side_t side, bool is_own)
{
    const end_t *best = NULL;
    for (const end_t *it = first_end(job, near->link);
         it < job->ends + job->end_count && it->link == near->link; it++) {
        bool is_eligible =
            it->side == side && (!is_own || (it->process == near->process &&
                                             it->value == near->value && !it->is_closed));
        if (is_eligible &&
            (!best || llabs(it->created - near->created) < llabs(best->created - near->created)))
            best = it;
    }
    return best;
}

static void join(const job_t *job, wait_t *wait)
{
    const end_t *place = &wait->place;
    if (!place->side || !job->ends)
        return;
    wait->own = find_end(job, place, place->side, true);
    const end_t *near = wait->own ? wait->own : place;
    bool is_joiner = place->side == TENON_JOINED;
    wait->peer = find_end(job, near, is_joiner ? TENON_ACCEPTED : TENON_JOINED, false);
    if (!wait->peer && is_joiner)
        wait->peer = find_end(job, near, TENON_OFFERED, false);

    const end_t *peer = wait->peer;
    bool is_message = place->sends || place->receives;
    if (!peer)
        wait->relation = place->side == TENON_OFFERED ? PEER_UNKNOWN : PEER_UNTRACED;
    else if (is_message)
        wait->relation = peer->receives >= place->sends && peer->sends >= place->receives
                             ? PEER_READY
                             : PEER_BEHIND;
    else if (wait->type == WAIT_RETRY)
        wait->relation = peer->side == TENON_OFFERED ? PEER_BEHIND : PEER_READY;
    else
        wait->peer = NULL; /* a request that involves no peer, such as a flush */
}

static int compare_waits(const void *left, const void *right)
{
    const wait_t *a = left;
    const wait_t *b = right;
    int order = (b->type == WAIT_CALL) - (a->type == WAIT_CALL);
    return order ? order : (a->since > b->since) - (a->since < b->since);
}

static void list_processes(job_t *job, trace_set_t *set)
{
    job->processes = allocate(set->process_count, sizeof(process_t));
    job->process_count = set->process_count;
    for (trace_t *trace = set->traces; trace < set->traces + set->count; trace++) {
        process_t *process = &job->processes[trace->process];
        if (!process->trace)
            *process = (process_t){.trace = trace, .state = PROCESS_EXITED, .blame = BLAME_NONE};
        if (trace->is_live)
            process->state = PROCESS_RUNNING;
        else if (!trace->header.is_stopped && process->state != PROCESS_RUNNING)
            process->state = PROCESS_DEAD;
        job->is_live |= trace->is_live;
        int64_t last_call = trace_last_time(trace);
        process->last_call = last_call > process->last_call ? last_call : process->last_call;
        job->now = last_call > job->now ? last_call : job->now;
    }
}

/* Traces are in order of rank, so two processes of one rank are neighbours. */
static void warn_of_other_runs(const job_t *job)
{
    for (size_t i = 1; i < job->process_count; i++) {
        const process_t *a = &job->processes[i - 1], *b = &job->processes[i];
        const process_t *first = a->last_call < b->last_call ? a : b, *second = first == a ? b : a;
        if (a->trace->header.rank >= 0 && a->trace->header.rank == b->trace->header.rank &&
            first->state != PROCESS_RUNNING &&
            (uint64_t)first->last_call < second->trace->header.origin_ns) {
            fprintf(stderr,
                    "tenon trace: warning: %s has run more than once here. If these traces are "
                    "from several runs, the verdict means nothing.\n",
                    a->trace->label);
            return;
        }
    }
}

void job_gather(job_t *job, trace_set_t *set)
{
    /* The time of day from before the reading, so that a slow reader makes nobody look quiet. */
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    list_processes(job, set);
    warn_of_other_runs(job);
    if (job->is_live)
        job->now = time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;

    for (size_t i = 0; i < set->count; i++) {
        gather_calls(job, &set->traces[i]);
        trace_visit_objects(&set->traces[i], gather_object, job);
    }
    if (job->ends)
        qsort(job->ends, job->end_count, sizeof(end_t), compare_ends);
    for (process_t *it = job->processes; it < job->processes + job->process_count; it++) {
        if (!it->waits)
            continue;
        qsort(it->waits, it->wait_count, sizeof(wait_t), compare_waits);
        for (size_t i = 0; i < it->wait_count; i++)
            join(job, &it->waits[i]);
    }
}

void job_free(job_t *job)
{
    for (process_t *it = job->processes; it < job->processes + job->process_count; it++) {
        for (size_t i = 0; i < it->wait_count; i++) {
            free(it->waits[i].call);
            json_decref(it->waits[i].inputs);
        }
        free(it->waits);
    }
    free(job->processes);
    free(job->ends);
    free((void *)job->culprits);
}
