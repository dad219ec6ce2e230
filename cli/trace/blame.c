/* Picks the processes that most likely hold up the rest. */
#include <stdlib.h>

#include "cli/trace/job.h"

static bool is_quiet(const process_t *process)
{
    return process->until - process->last_call >= QUIET;
}

/* The call that a process is stuck in. A busy one is mostly caught inside some call, by chance. */
static const wait_t *blocking_call(const job_t *job, const process_t *process)
{
    const wait_t *oldest = process->wait_count ? &process->waits[0] : NULL;
    bool is_stuck =
        oldest && oldest->type == WAIT_CALL && process->until - oldest->since >= job->patience;
    return is_stuck ? oldest : NULL;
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
    return process->wait_count && process->state != PROCESS_EXITED && !process->is_frozen &&
           (!is_quiet(process) || blocking_call(job, process));
}

static bool makes_progress(const job_t *job, const process_t *process)
{
    return process->until - process->last_progress < job->patience;
}

/* Only such a process accuses others. One that gets on may have posted a receive in advance. */
bool is_stalled(const job_t *job, const process_t *process)
{
    return ended_waiting(job, process) ||
           (is_waiting(job, process) && !makes_progress(job, process));
}

/* Whether most processes are inside this slot, which makes it a meeting place: a barrier, say. */
static bool is_crowded(const job_t *job, const tenon_site_t *site)
{
    size_t inside = 0;
    EACH_PROCESS (it, job)
        inside += it->evidence && strcmp(it->evidence->site->name, site->name) == 0;
    return inside >= 2 && 2 * inside > job->process_count;
}

/* To end with _exit looks the same as being killed. Workers that a rank forks commonly do. */
static bool had_finished(const job_t *job, const process_t *process)
{
    const tenon_header_t *own = &process->trace->header;
    if (process->wait_count || process->open_count)
        return false;
    EACH_PROCESS (it, job)
        if (own->rank >= 0 && it->trace->header.rank == own->rank &&
            it->trace->header.origin_ns < own->origin_ns)
            return true;
    return process->closed_count;
}

static bool are_all_dead(const job_t *job)
{
    EACH_PROCESS (it, job)
        if (it->state != PROCESS_DEAD)
            return false;
    return true;
}

static void find_first_death(job_t *job)
{
    process_t *first = job->processes;
    EACH_PROCESS (it, job)
        first = it->until < first->until ? it : first;
    first->died_first = first->state == PROCESS_DEAD && job->process_count > 1;
    EACH_PROCESS (it, job) {
        int64_t margin = CLEARLY_EARLIER + (share_clock(it, first) ? 0 : QUIET);
        first->died_first &= it == first || it->until - first->until >= margin;
    }
}

/* What can be told of each process without looking at its peers. */
static void blame_by_state(job_t *job)
{
    bool is_all_over = are_all_dead(job);
    find_first_death(job);
    EACH_PROCESS (it, job)
        it->evidence = blocking_call(job, it);
    EACH_PROCESS (it, job) {
        bool is_in_crowd = it->evidence && is_crowded(job, it->evidence->site);
        bool has_crashed = job->process_count == 1 && it->wait_count &&
                           it->waits[0].type == WAIT_CALL && !it->evidence;
        bool was_killed_with_job =
            (is_all_over && job->now - it->until < QUIET && !has_crashed && !it->died_first) ||
            ended_waiting(job, it) || (it->evidence && !job->is_live);
        if (it->state == PROCESS_DEAD && !was_killed_with_job && !had_finished(job, it))
            it->blame = BLAME_DEAD;
        else if (it->is_frozen)
            it->blame = BLAME_FROZEN;
        else if (it->evidence && !is_in_crowd)
            it->blame = BLAME_IN_CALL;
    }
}

/* A death that nobody waits on may be a rank's ordinary end, if the others went on or went too. */
static void doubt_harmless_deaths(job_t *job)
{
    bool is_all_over = are_all_dead(job) && job->process_count > 1;
    int64_t last_progress = 0;
    int64_t first_exit = INT64_MAX;
    EACH_PROCESS (it, job) {
        last_progress = it->last_progress > last_progress ? it->last_progress : last_progress;
        if (it->state == PROCESS_EXITED && it->until < first_exit)
            first_exit = it->until;
    }
    bool goes_on = job->is_live && job->now - last_progress < QUIET;
    EACH_PROCESS (it, job) {
        bool went_with_others = is_all_over || (!job->is_live && first_exit < it->until);
        if (it->blame == BLAME_DEAD && !it->waiters &&
            (went_with_others || (goes_on && last_progress - it->until >= QUIET)))
            it->doubt = "Nothing is known to wait for it, so it may have been done.";
    }
}

static void doubt_a_stopped_job(job_t *job)
{
    EACH_PROCESS (it, job)
        if (!it->is_frozen)
            return;
    EACH_PROCESS (it, job)
        it->doubt = job->process_count > 1 ? "The whole job is stopped." : NULL;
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

static void count_waiter(const job_t *job, const process_t **counted, const process_t *waiter,
                         process_t *peer)
{
    size_t index = peer->trace ? peer->trace->process : job->process_count;
    peer->waiters += peer != waiter && counted[index] != waiter;
    counted[index] = waiter;
}

static void count_waiters(job_t *job)
{
    const process_t **counted = allocate(job->process_count + 1, sizeof(process_t *));
    EACH_PROCESS (it, job) {
        bool accuses = is_stalled(job, it);
        for (size_t i = 0; i < it->wait_count; i++) {
            process_t *peer = awaited(job, &it->waits[i]);
            bool was_in_vain = peer && it->state == PROCESS_DEAD && peer->state == PROCESS_EXITED;
            if (peer && (accuses || was_in_vain))
                count_waiter(job, counted, it, peer);
        }
        /* The request that it gave up on is gone, but its connection is known. */
        if (it->failed_in && it->failure.peer)
            count_waiter(job, counted, it, it->failure.peer->process);
    }
    free((void *)counted);
}

/* A wait that is being polled, and that no other process can be blamed for. */
static const wait_t *stuck_wait(job_t *job, const process_t *process, relation_t relation)
{
    int64_t now = ended_waiting(job, process) ? process->last_call : process->until;
    for (size_t i = 0; i < process->wait_count; i++) {
        const wait_t *wait = &process->waits[i];
        if (wait->type == WAIT_CALL || wait->relation != relation || awaited(job, wait) ||
            !wait->polls || now - wait->since < job->patience || now - wait->polled >= QUIET)
            continue;
        /* The peer may have done its part only now. */
        const process_t *peer = wait->peer ? wait->peer->process : NULL;
        if (is_stalled(job, process) &&
            (!peer || peer->state == PROCESS_EXITED || !makes_progress(job, peer)))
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
        if (is_waiting(job, it)) {
            it->evidence = stuck_wait(job, it, PEER_READY);
            if (!it->evidence && !most_wait_blindly)
                it->evidence = stuck_wait(job, it, PEER_UNKNOWN);
            it->blame = it->evidence ? BLAME_STUCK : BLAME_NONE;
        } else if (it->state == PROCESS_EXITED || job->now - it->last_progress >= job->patience) {
            it->blame = it->waiters         ? BLAME_NOT_WAITING
                        : most_wait_blindly ? BLAME_ABSENT
                                            : BLAME_NONE;
        }
    }
}

/* A trace does not show whether a collective has ended, only that nothing came after it. */
static bool may_wait_for_untraced(const job_t *job)
{
    bool is_open = false;
    for (size_t i = 0; i < job->comms.member_count; i++) {
        const member_t *it = &job->comms.members[i];
        const process_t *process = process_of(job, it);
        if (process->state == PROCESS_EXITED || it->log->closed)
            continue;
        if (makes_progress(job, process))
            return false;
        is_open = true;
    }
    return is_open;
}

static void blame_the_missing(job_t *job)
{
    size_t present = 0;
    bool somebody_waits = false;
    int previous = TENON_NO_RANK;
    EACH_PROCESS (it, job) {
        const tenon_header_t *header = &it->trace->header;
        somebody_waits |= is_stalled(job, it);
        if (header->rank < 0 || header->rank == INT32_MAX)
            continue;
        present += header->rank != previous;
        previous = header->rank;
        int count = header->rank_count > header->rank ? header->rank_count : header->rank + 1;
        job->rank_count = count > job->rank_count ? count : job->rank_count;
    }
    job->missing_ranks = (size_t)job->rank_count - present;
    bool is_suspect = job->untraced.waiters || (job->missing_ranks && somebody_waits);
    if (!is_suspect && job->missing_ranks && may_wait_for_untraced(job))
        job->untraced.doubt = "The others may be waiting for it in their last collective.";
    job->untraced.blame = is_suspect || job->untraced.doubt ? BLAME_UNTRACED : BLAME_NONE;
}

static const wait_t *first_wait_for_another(job_t *job, const process_t *process)
{
    for (size_t i = 0; i < process->wait_count && is_stalled(job, process); i++) {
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

void blame_processes(job_t *job)
{
    blame_by_state(job);
    count_waiters(job);
    doubt_harmless_deaths(job);
    doubt_a_stopped_job(job);
    blame_by_peers(job);
    blame_the_missing(job);
    blame_first_to_fall(job);

    bool has_culprit = job->untraced.blame != BLAME_NONE;
    EACH_PROCESS (it, job)
        has_culprit |= it->blame != BLAME_NONE;
    if (!has_culprit) {
        blame_a_cycle(job);
        blame_the_failed(job);
    }
}
