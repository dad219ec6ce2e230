/* Gathers what each process waits for, and joins the two ends of each connection. */
#include "cli/trace/job.h"

#include <stdlib.h>

/* A pause that has come this often is the job's habit. */
#define HABIT 3
#define LONGEST_PAUSE (QUIET * 3600 * 24)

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
           record->count > 1 && last_call - trace_time(trace, record->last) < QUIET / 10;
}

/* From records, since a request that failed or was abandoned is no longer among the objects. */
static void note_long_wait(const job_t *job, const trace_t *trace, const tenon_record_t *record)
{
    process_t *process = &job->processes[trace->process];
    int64_t length = trace_duration(trace, record->start, record->last);
    if (record->count < 2 || length < job->patience || length <= process->held_up_for ||
        is_note(record))
        return;
    const tenon_site_t *site = &trace->description->sites[record->site];
    bool has_failed = is_bad(trace, record);
    int64_t last = trace_time(trace, record->last);
    bool has_lasted = record->status != TENON_RETURNED && process->last_call - last < QUIET;
    /* A receive that was posted in advance held nothing up, if others finished meanwhile. */
    bool was_idle = process->last_finish <= last - job->patience;
    if ((has_failed || has_lasted) && was_idle &&
        (is_poll_for_completion(site) || !(site->traits & TENON_POLL))) {
        process->held_up_for = length;
        process->failed_in = has_failed ? site : NULL;
    }
}

/* The earliest that the process did not get over: what follows is clean-up, which may fail too. */
static void note_failure(process_t *process, failure_t failure)
{
    if (process->last_finish - failure.time < QUIET &&
        (!process->failure.site || failure.time <= process->failure.time))
        process->failure = failure;
}

/* Hosts try calls that may fail, and go on. So this one counts only if nothing came of the rest. */
static void note_failed_call(process_t *process, const trace_t *trace, const tenon_record_t *record)
{
    if (is_note(record) || !is_bad(trace, record))
        return;
    int64_t time = trace_time(trace, record->last);
    bool is_request = record->posted;
    if (process->last_call - time < QUIET && (is_request || process->last_creation < time))
        note_failure(process,
                     (failure_t){.site = &trace->description->sites[record->site], .time = time});
}

static void gather_calls(job_t *job, trace_t *trace)
{
    process_t *process = &job->processes[trace->process];
    cursor_t cursor;
    cursor_start(&cursor, trace, 0, trace->record_blocks);
    for (const tenon_record_t *record; (record = cursor_next(&cursor));) {
        note_long_wait(job, trace, record);
        note_failed_call(process, trace, record);
        if (record->status != TENON_RUNNING && record->status != TENON_IDLE)
            continue;
        bool asks = is_asking(trace, record, process->last_call);
        int64_t entered = trace_time(trace, record->last ? record->last : record->start);
        bool is_inside =
            record->status == TENON_RUNNING && (!asks || process->until - entered >= QUIET);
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
                 .closed = is_handle && !is_open(object) && object->closed
                               ? trace_time(trace, object->closed)
                               : 0,
                 .is_closed = !is_open(object),
                 .is_connecting =
                     is_wait && is_attempt && object->side == TENON_JOINED && !object->messages};
    if (end.side && (is_handle || end.is_connecting)) {
        job->ends = grown(job->ends, job->end_count, sizeof end);
        job->ends[job->end_count++] = end;
    }
    if (end.side && is_handle)
        ++*(end.is_closed ? &process->closed_count : &process->open_count);
    if (object->failed)
        note_failure(process, (failure_t){.site = &trace->description->sites[object->failed_in],
                                          .time = trace_time(trace, object->failed),
                                          .place = end});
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
    return compare_numbers(((const end_t *)left)->link, ((const end_t *)right)->link);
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

static const end_t *find_peer(const job_t *job, const end_t *near)
{
    if (!near->side || !job->ends)
        return NULL;
    bool is_joiner = near->side == TENON_JOINED;
    const end_t *peer = find_end(job, near, is_joiner ? TENON_ACCEPTED : TENON_JOINED, false);
    return !peer && is_joiner ? find_end(job, near, TENON_OFFERED, false) : peer;
}

static void join(const job_t *job, wait_t *wait)
{
    const end_t *place = &wait->place;
    if (!place->side || !job->ends)
        return;
    wait->own = find_end(job, place, place->side, true);
    wait->peer = find_peer(job, wait->own ? wait->own : place);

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
    return order ? order : compare_times(a->since, b->since);
}

static void raise_to(int64_t *time, int64_t later)
{
    *time = later > *time ? later : *time;
}

static uint32_t roles_of(const tenon_site_t *site)
{
    uint32_t roles = 0;
    for (unsigned i = 0; i < site->param_count; i++)
        roles |= site->params[i].roles;
    return roles;
}

/* The longest pauses between one thread's steps, from the longest. */
typedef struct {
    uint32_t ring;
    size_t steps;
    int64_t last_step;
    int64_t longest[HABIT];
} pauses_t;

static void note_step(pauses_t *pauses, int64_t time)
{
    int64_t pause = pauses->steps++ ? time - pauses->last_step : 0;
    raise_to(&pauses->last_step, time);
    for (size_t i = 0; i < HABIT; i++) {
        int64_t shorter = pause < pauses->longest[i] ? pause : pauses->longest[i];
        raise_to(&pauses->longest[i], pause);
        pause = shorter;
    }
}

/* Finds when the process last did what, and how long its busiest thread is used to pausing. */
static void gather_pace(job_t *job, trace_t *trace)
{
    process_t *process = &job->processes[trace->process];
    pauses_t pauses = {0};
    pauses_t busiest = {0};
    bool has_comms = trace->first_comm < trace->block_count;
    cursor_t cursor;
    cursor_start(&cursor, trace, 0, trace->record_blocks);
    for (const tenon_record_t *record; (record = cursor_next(&cursor));) {
        int64_t time =
            trace_time(trace, record->last > record->start ? record->last : record->start);
        raise_to(&process->last_call, time);
        if (record->status != TENON_RETURNED || is_bad(trace, record))
            continue;
        uint32_t roles = roles_of(&trace->description->sites[record->site]);
        bool is_step = record->posted || (has_comms && !(roles & (TENON_CREATES | TENON_CLOSES)));
        if (is_step || (roles & (TENON_CREATES | TENON_CLOSES | TENON_BYTES | TENON_DONE)))
            raise_to(&process->last_progress, time);
        if (roles & TENON_CREATES)
            raise_to(&process->last_creation, time);
        if (record->posted)
            raise_to(&process->last_finish, time);
        if (!is_step)
            continue;
        if (pauses.ring != cursor.block->header.ring)
            pauses = (pauses_t){.ring = cursor.block->header.ring};
        note_step(&pauses, time);
        if (pauses.steps > busiest.steps)
            busiest = pauses;
    }
    if (busiest.longest[HABIT - 1] < LONGEST_PAUSE)
        raise_to(&job->patience, 2 * busiest.longest[HABIT - 1]);
}

static void add_trace(job_t *job, trace_t *trace)
{
    const tenon_header_t *header = &trace->header;
    process_t *process = &job->processes[trace->process];
    if (!process->trace) {
        *process = (process_t){.trace = trace, .state = PROCESS_EXITED, .blame = BLAME_NONE};
        process->last_call = process->last_progress = (int64_t)header->origin_ns;
    }
    if (trace->is_live)
        process->state = PROCESS_RUNNING;
    else if (!header->is_stopped && process->state != PROCESS_RUNNING)
        process->state = PROCESS_DEAD;
    process->is_frozen |= trace->is_frozen;
    process->has_heartbeat |= header->heartbeat != 0;
    job->is_live |= trace->is_live;
    gather_pace(job, trace);
    raise_to(&process->until, trace_time(trace, header->heartbeat));
    raise_to(&process->until, process->last_call);
    raise_to(&job->now, process->until);
}

void job_gather(job_t *job, trace_set_t *set)
{
    job->set = set;
    job->patience = QUIET;
    job->processes = allocate(set->process_count, sizeof(process_t));
    job->process_count = set->process_count;
    job->comms = comms_read(set);
    for (size_t i = 0; i < set->count; i++)
        add_trace(job, &set->traces[i]);
    /* From before the reading, so that a slow reader makes nobody look quiet. */
    if (job->is_live)
        job->now = set->read_at;
    EACH_PROCESS (it, job)
        if (!it->has_heartbeat || (it->state == PROCESS_RUNNING && !it->is_frozen))
            it->until = job->now;

    for (trace_t *it = set->traces; it < set->traces + set->count; it++) {
        gather_calls(job, it);
        trace_visit_objects(it, gather_object, job);
        bool lacks_only_older_calls = it->header.losses == TENON_SHORT_RING && !it->is_stale;
        job->processes[it->process].is_incomplete |= trace_flaw(it) && !lacks_only_older_calls;
    }
    for (size_t i = 0; i < job->comms.member_count; i++) {
        process_t *process = process_of(job, &job->comms.members[i]);
        ++*(job->comms.members[i].log->closed ? &process->closed_count : &process->open_count);
    }
    sort(job->ends, job->end_count, sizeof(end_t), compare_ends);
    EACH_PROCESS (it, job) {
        sort(it->waits, it->wait_count, sizeof(wait_t), compare_waits);
        for (size_t i = 0; i < it->wait_count; i++)
            join(job, &it->waits[i]);
        it->failure.peer = find_peer(job, &it->failure.place);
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
    for (size_t i = 0; i < job->finding_count; i++)
        free(job->findings[i].text);
    free(job->findings);
    comms_free(&job->comms);
}
