/* Picks the processes that most likely hold up the rest. */
#include <stdlib.h>

#include "cli/trace/job.h"

#define EACH_PROCESS(it, job)                                                                      \
    for (process_t * (it) = (job)->processes; (it) < (job)->processes + (job)->process_count;      \
         (it)++)

static bool is_quiet(const job_t *job, const process_t *process)
{
    return job->now - process->last_call >= QUIET;
}

static bool is_retried(const process_t *process, const tenon_site_t *site)
{
    for (size_t i = 0; i < process->wait_count; i++)
        if (process->waits[i].type == WAIT_RETRY && process->waits[i].site == site)
            return true;
    return false;
}

/* The call that a process is stuck in. A spinning one is mostly caught inside a poll, by chance. */
static const wait_t *blocking_call(const job_t *job, const process_t *process)
{
    for (size_t i = 0; i < process->wait_count && process->waits[i].type == WAIT_CALL; i++) {
        const wait_t *call = &process->waits[i];
        bool spins = (call->site->traits & TENON_POLL) || is_retried(process, call->site);
        int64_t patience = spins ? QUIET : process->state == PROCESS_DEAD ? 0 : OVERDUE;
        if (job->now - call->since >= patience)
            return call;
    }
    return NULL;
}

/*
 * A job that hangs is ended rank by rank: one times out, some are killed, others fail when their
 * peers go. How and when those ended says nothing of the hang, so they count as still waiting.
 */
static bool ended_waiting(const job_t *job, const process_t *process)
{
    return !job->is_live && process->held_up_for;
}

static bool is_waiting(const job_t *job, const process_t *process)
{
    if (ended_waiting(job, process))
        return true;
    return process->wait_count && process->state != PROCESS_EXITED &&
           (!is_quiet(job, process) || blocking_call(job, process));
}

/* Whether most processes are inside this slot, which makes it a meeting place: a barrier, say. */
static bool is_crowded(const job_t *job, const tenon_site_t *site)
{
    size_t inside = 0;
    EACH_PROCESS (it, job)
        inside += it->evidence && strcmp(it->evidence->site->name, site->name) == 0;
    return inside >= 2 && 2 * inside > job->process_count;
}

/* A worker that a rank forks commonly ends with _exit, which looks the same as being killed. */
static bool is_idle_helper(const job_t *job, const process_t *process)
{
    const tenon_header_t *own = &process->trace->header;
    if (own->rank < 0 || process->wait_count)
        return false;
    for (size_t i = 0; i < job->end_count; i++)
        if (job->ends[i].process == process && !job->ends[i].is_closed)
            return false;
    EACH_PROCESS (it, job)
        if (it->trace->header.rank == own->rank && it->trace->header.origin_ns < own->origin_ns)
            return true;
    return false;
}

/* What can be told of each process without looking at its peers. */
static void blame_by_state(job_t *job)
{
    size_t dead = 0;
    EACH_PROCESS (it, job) {
        dead += it->state == PROCESS_DEAD;
        it->evidence = blocking_call(job, it);
    }
    EACH_PROCESS (it, job) {
        bool is_in_crowd = it->evidence && is_crowded(job, it->evidence->site);
        bool was_killed_with_job =
            dead == job->process_count || ended_waiting(job, it) || (is_in_crowd && !job->is_live);
        if (it->state == PROCESS_DEAD && !was_killed_with_job && !is_idle_helper(job, it))
            it->blame = BLAME_DEAD;
        else if (it->evidence && !is_in_crowd)
            it->blame = BLAME_IN_CALL;
    }
}

/*
 * One rank's call fails, it ends, and its peers fail in turn. That is the story unless the job had
 * hung before, or another process had gone with no failure of its own.
 */
static process_t *first_to_fail(job_t *job)
{
    process_t *first = NULL;
    EACH_PROCESS (it, job)
        if (it->state != PROCESS_RUNNING && it->last_failure &&
            (!first || it->last_failed_at < first->last_failed_at))
            first = it;
    if (!first || job->process_count == 1 || first->held_up_for)
        return NULL;
    EACH_PROCESS (it, job)
        if (it->state != PROCESS_RUNNING && !it->last_failure &&
            it->last_call < first->last_failed_at)
            return NULL;
    return first;
}

/* The process that has to act before this wait can end, if the traces tell. */
static process_t *awaited(job_t *job, const wait_t *wait)
{
    if (wait->relation == PEER_UNTRACED)
        return &job->untraced;
    if (!wait->peer)
        return NULL;
    process_t *peer = wait->peer->process;
    /* Posting is not always enough: a transport may need the peer's polls to move the bytes. */
    bool needs_polls = peer->blame <= BLAME_IN_CALL || (peer->wait_count && !is_waiting(job, peer));
    return wait->relation == PEER_BEHIND || needs_polls ? peer : NULL;
}

static void count_waiters(job_t *job)
{
    const process_t **counted = allocate(job->process_count + 1, sizeof(process_t *));
    EACH_PROCESS (it, job) {
        for (size_t i = 0; i < it->wait_count; i++) {
            process_t *peer = awaited(job, &it->waits[i]);
            if (!peer || peer == it)
                continue;
            size_t index = peer->trace ? peer->trace->process : job->process_count;
            peer->waiters += counted[index] != it;
            counted[index] = it;
        }
    }
    free((void *)counted);
}

/* A wait that is being polled, and that no other process can be blamed for. */
static const wait_t *stuck_wait(job_t *job, const process_t *process, relation_t relation)
{
    int64_t now = ended_waiting(job, process) ? process->last_call : job->now;
    for (size_t i = 0; i < process->wait_count; i++) {
        const wait_t *wait = &process->waits[i];
        if (wait->type != WAIT_CALL && wait->relation == relation && !awaited(job, wait) &&
            wait->polls && now - wait->since >= OVERDUE && now - wait->polled < QUIET)
            return wait;
    }
    return NULL;
}

static void blame_by_peers(job_t *job)
{
    size_t waiting_blindly = 0;
    EACH_PROCESS (it, job)
        waiting_blindly +=
            it->blame == BLAME_NONE && (it->evidence || stuck_wait(job, it, PEER_UNKNOWN));
    bool most_wait_blindly = waiting_blindly >= 2 && 2 * waiting_blindly > job->process_count;

    EACH_PROCESS (it, job) {
        if (it->blame != BLAME_NONE || it->evidence)
            continue;
        if (!is_waiting(job, it)) {
            it->blame = it->waiters         ? BLAME_NOT_WAITING
                        : most_wait_blindly ? BLAME_ABSENT
                                            : BLAME_NONE;
            continue;
        }
        it->evidence = stuck_wait(job, it, PEER_READY);
        if (!it->evidence && !most_wait_blindly)
            it->evidence = stuck_wait(job, it, PEER_UNKNOWN);
        it->blame = it->evidence ? BLAME_STUCK : BLAME_NONE;
    }
}

static void blame_the_missing(job_t *job)
{
    size_t present = 0;
    bool somebody_waits = false;
    int previous = TENON_NO_RANK;
    EACH_PROCESS (it, job) {
        const tenon_header_t *header = &it->trace->header;
        somebody_waits |= it->wait_count > 0;
        if (header->rank < 0 || header->rank == INT32_MAX)
            continue;
        present += header->rank != previous;
        previous = header->rank;
        int count = header->rank_count > header->rank ? header->rank_count : header->rank + 1;
        job->rank_count = count > job->rank_count ? count : job->rank_count;
    }
    job->missing_ranks = (size_t)job->rank_count - present;
    bool is_suspect = job->untraced.waiters || (job->missing_ranks && somebody_waits);
    job->untraced.blame = is_suspect ? BLAME_UNTRACED : BLAME_NONE;
}

static const wait_t *first_wait_for_another(job_t *job, const process_t *process)
{
    for (size_t i = 0; i < process->wait_count; i++) {
        const process_t *peer = awaited(job, &process->waits[i]);
        if (peer && peer->trace)
            return &process->waits[i];
    }
    return NULL;
}

/* Follows the waits from each process in turn, until they lead back to one on the same path. */
static void blame_a_cycle(job_t *job)
{
    const process_t **reached_from = allocate(job->process_count, sizeof(process_t *));
    EACH_PROCESS (start, job) {
        process_t *it = start;
        while (it && !reached_from[it->trace->process]) {
            reached_from[it->trace->process] = start;
            const wait_t *wait = first_wait_for_another(job, it);
            it = wait ? wait->peer->process : NULL;
        }
        while (it && reached_from[it->trace->process] == start && it->blame == BLAME_NONE) {
            it->blame = BLAME_CYCLE;
            it->evidence = first_wait_for_another(job, it);
            it = it->evidence->peer->process;
        }
    }
    free((void *)reached_from);
}

/* What such a process waited for is no longer known, so the trail ends at it. */
static void blame_the_failed(job_t *job)
{
    EACH_PROCESS (it, job)
        if (it->failed_in && it->waiters && it->blame == BLAME_NONE)
            it->blame = BLAME_FAILED;
}

/* One that polls for an unknown peer may well be waiting for another culprit. */
static bool holds_up_others(const process_t *process)
{
    bool waits_blindly = process->blame == BLAME_STUCK && !process->evidence->peer;
    return process->blame == BLAME_FAILED_FIRST || (process->waiters && !waits_blindly);
}

static int compare_culprits(const void *left, const void *right)
{
    const process_t *a = *(process_t *const *)left;
    const process_t *b = *(process_t *const *)right;
    int order = holds_up_others(b) - holds_up_others(a);
    order = order ? order : (int)a->blame - (int)b->blame;
    if (!order && a->blame != BLAME_CYCLE)
        order = (a->last_call > b->last_call) - (a->last_call < b->last_call);
    return order ? order : (a > b) - (a < b);
}

static void list_culprits(job_t *job)
{
    if (job->untraced.blame != BLAME_NONE)
        job->culprits[job->culprit_count++] = &job->untraced;
    EACH_PROCESS (it, job)
        if (it->blame != BLAME_NONE)
            job->culprits[job->culprit_count++] = it;
}

void job_blame(job_t *job)
{
    blame_by_state(job);
    count_waiters(job);
    blame_by_peers(job);
    blame_the_missing(job);
    process_t *first = first_to_fail(job);
    EACH_PROCESS (it, job)
        if (first && it->state != PROCESS_RUNNING && it->last_failure)
            it->blame = it == first ? BLAME_FAILED_FIRST : BLAME_NONE;

    job->culprits = allocate(job->process_count + 1, sizeof(process_t *));
    list_culprits(job);
    if (!job->culprit_count) {
        blame_a_cycle(job);
        blame_the_failed(job);
        list_culprits(job);
    }
    qsort((void *)job->culprits, job->culprit_count, sizeof(process_t *), compare_culprits);
}
