/*
 * One process dies, or one of its calls fails. Its connections break, calls fail in its peers, they
 * end, and so on. This follows those failures back to where they began.
 */
#include <stdlib.h>

#include "cli/trace/job.h"

int64_t fell_at(const process_t *process)
{
    if (process->failure.site)
        return process->failure.time;
    return process->has_heartbeat ? process->until : process->last_call;
}

/* The peer on whose connection a process failed, if that had already failed, ended or hung up. */
static process_t *cause_of(const process_t *process)
{
    const failure_t *failure = &process->failure;
    process_t *peer = failure->peer ? failure->peer->process : NULL;
    if (!peer || peer == process)
        return NULL;
    bool is_gone = peer->state != PROCESS_RUNNING;
    if (!peer->failure.site && !is_gone && !failure->peer->is_closed)
        return NULL;
    int64_t time = is_gone || peer->failure.site ? fell_at(peer) : INT64_MAX;
    if (failure->peer->closed && failure->peer->closed < time)
        time = failure->peer->closed;
    return time <= failure->time || !share_clock(process, peer) ? peer : NULL;
}

/* Where the causes go round in a circle, only the clocks can tell. */
static process_t *origin_of(const job_t *job, process_t *process)
{
    for (size_t steps = 0; steps < job->process_count; steps++) {
        process_t *cause = cause_of(process);
        if (!cause)
            return process;
        process = cause;
    }
    process_t *earliest = process;
    for (process_t *it = cause_of(process); it != process; it = cause_of(it))
        if (fell_at(it) < fell_at(earliest) || (fell_at(it) == fell_at(earliest) && it < earliest))
            earliest = it;
    return earliest;
}

/* A process that runs may be about to get over its failure. */
static bool has_failed(const job_t *job, const process_t *process)
{
    return process->failure.site &&
           (process->state != PROCESS_RUNNING || process->until - process->failure.time >= QUIET ||
            (cause_of(process) && job->process_count > 1));
}

static blame_t blame_of_origin(const process_t *origin)
{
    if (origin->failure.site)
        return BLAME_FAILED_FIRST;
    return origin->state == PROCESS_DEAD ? BLAME_DEAD : BLAME_LEFT;
}

/* An origin that had long been held up only gave up first: the job hung for another reason. */
void blame_first_to_fall(job_t *job)
{
    bool *is_origin = allocate(job->process_count, sizeof(bool));
    process_t *first = NULL;
    EACH_PROCESS (it, job) {
        process_t *origin =
            has_failed(job, it) && job->process_count > 1 ? origin_of(job, it) : NULL;
        if (!origin)
            continue;
        if (origin != it && it->blame <= BLAME_DEAD)
            it->blame = BLAME_NONE;
        if (origin->held_up_for)
            continue;
        is_origin[origin->trace->process] = true;
        origin->followers += origin != it;
        first = !first || fell_at(origin) < fell_at(first) ? origin : first;
    }
    /* A failure that names no traced peer may come of a death that went before it. */
    bool is_unexplained = first && first->failure.site && !first->failure.peer;
    EACH_PROCESS (it, job)
        if (is_unexplained && it->blame == BLAME_DEAD && !it->failure.site &&
            fell_at(it) < fell_at(first))
            first = it;

    EACH_PROCESS (it, job) {
        bool stands_alone = it->failure.site ? it->failure.peer != NULL : it->followers > 0;
        if (it == first || (is_origin[it->trace->process] && stands_alone)) {
            it->blame = blame_of_origin(it);
            it->doubt = NULL;
        } else if (first &&
                   (it->failure.site || it->blame != BLAME_DEAD || it->until > fell_at(first))) {
            it->blame = BLAME_NONE;
        }
    }
    free(is_origin);
}
