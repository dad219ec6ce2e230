/* The sentences of `tenon trace pending`. */
#include "cli/trace/job.h"

static void append_range(tenon_text_t *text, const char **separator, int first, int last)
{
    tenon_print(text, first == last ? "%s%d" : "%s%d-%d", *separator, first, last);
    *separator = ", ";
}

void append_missing_ranks(tenon_text_t *text, const job_t *job)
{
    const char *separator = "";
    int next = 0;
    tenon_print(text, "rank%s ", plural(job->missing_ranks));
    for (size_t i = 0; i < job->process_count; i++) {
        int rank = job->processes[i].trace->header.rank;
        if (rank < next || rank >= job->rank_count)
            continue;
        if (rank > next)
            append_range(text, &separator, next, rank - 1);
        next = rank + 1;
    }
    if (next < job->rank_count)
        append_range(text, &separator, next, job->rank_count - 1);
}

/* "ranks 0-2, 7, node:1234" */
void append_processes(tenon_text_t *text, process_t *const *list, size_t count)
{
    const char *separator = list[0]->trace->header.rank < 0 ? "" : count == 1 ? "rank " : "ranks ";
    for (size_t i = 0; i < count; i++) {
        int first = list[i]->trace->header.rank;
        if (first < 0) {
            tenon_print(text, "%s%s", separator, list[i]->trace->label);
            separator = ", ";
            continue;
        }
        int last = first;
        while (i + 1 < count && (int64_t)list[i + 1]->trace->header.rank - last == 1)
            last = list[++i]->trace->header.rank;
        append_range(text, &separator, first, last);
    }
}

static void append_counts(tenon_text_t *text, const wait_t *wait)
{
    bool is_send = wait->place.sends;
    const end_t *own = wait->own ? wait->own : &wait->place;
    uint64_t theirs = is_send ? wait->peer->receives : wait->peer->sends;
    uint64_t ours = is_send ? own->sends : own->receives;
    tenon_print(text, "has posted %s %s%s", count_figure(theirs).text, is_send ? "receive" : "send",
                plural(theirs));
    tenon_print(text, " to its %s %s%s", count_figure(ours).text, is_send ? "send" : "receive",
                plural(ours));
}

/* "waits for 4,096 bytes from rank 2, which has posted 17 sends to its 18 receives" */
void append_relation(tenon_text_t *text, const wait_t *wait)
{
    const end_t *peer = wait->peer;
    bool is_message = wait->place.sends || wait->place.receives;
    if (is_message)
        tenon_print(text,
                    wait->place.sends ? "waits to send %s byte%s to " : "waits for %s byte%s from ",
                    count_figure(wait->bytes).text, plural(wait->bytes));
    else
        tenon_print(text, "waits for a connection with ");
    if (!peer) {
        tenon_print(text, "a process that has no trace here");
        return;
    }
    tenon_print(text, "%s, which ", peer->process->trace->label);
    if (peer->side == TENON_OFFERED)
        tenon_print(text, peer->is_closed ? "has stopped listening" : "has not accepted it");
    else if (peer->is_connecting)
        tenon_print(text, "is still connecting");
    else if (is_message)
        append_counts(text, wait);
    else
        tenon_print(text, "has done its part");
    if (peer->is_closed && peer->side != TENON_OFFERED)
        tenon_print(text, ", and has closed its end");
}

static void append_pending(tenon_text_t *text, const job_t *job, const process_t *process)
{
    if (!process->wait_count)
        tenon_print(text, "has nothing pending");
    else
        tenon_print(text, "does not poll what it has pending");
    if (process->state == PROCESS_EXITED)
        tenon_print(text, ", and has exited");
    else
        tenon_print(text, "; its last call was %s ago", age_of(job, process->last_call).text);
}

void append_failure(tenon_text_t *text, const process_t *process)
{
    tenon_print(text, "waited for %s, until %s failed", duration_figure(process->held_up_for).text,
                process->failed_in->name);
}

void append_blame(tenon_text_t *text, const job_t *job, const process_t *process)
{
    const wait_t *wait = process->evidence;
    if (process->trace)
        tenon_print(text, "%s ", process->trace->label);
    switch (process->blame) {
    case BLAME_FAILED_FIRST:
        tenon_print(text, "was the first to %s after a failed call, to %s",
                    process->state == PROCESS_RUNNING ? "stop" : "end",
                    process->failure.site->name);
        if (process->failure.peer)
            tenon_print(text, ", on its connection with %s",
                        process->failure.peer->process->trace->label);
        break;
    case BLAME_LEFT:
        tenon_print(text, "%s while a peer still needed it",
                    process->state == PROCESS_EXITED ? "exited" : "closed a connection");
        break;
    case BLAME_FROZEN:
        tenon_print(text, "has not run for %s: it is stopped, or its machine has no time for it",
                    age_of(job, process->until).text);
        break;
    case BLAME_DEAD:
        if (process->wait_count && process->waits[0].type == WAIT_CALL)
            tenon_print(text, "died inside %s", process->waits[0].site->name);
        else
            tenon_print(text, "is dead; its last call was %s ago",
                        age_of(job, process->last_call).text);
        break;
    case BLAME_IN_CALL:
        tenon_print(text, "entered %s %s ago, and has not returned", wait->site->name,
                    age_of(job, wait->since).text);
        break;
    case BLAME_UNTRACED:
        if (job->missing_ranks)
            append_missing_ranks(text, job);
        else
            tenon_print(text, "a process");
        tenon_print(text, " left no trace: never started, never called the plugin, or not traced");
        break;
    case BLAME_NOT_WAITING:
        tenon_print(text, "is waited for, but is not waiting itself. It ");
        append_pending(text, job, process);
        break;
    case BLAME_STUCK:
        tenon_print(text, "has polled its %s for %s, and the plugin does not finish it",
                    wait->site->name, age_of(job, wait->since).text);
        if (wait->peer)
            tenon_print(text, ", though %s has done its part", wait->peer->process->trace->label);
        break;
    case BLAME_ABSENT:
        tenon_print(text, "is not waiting, while most others are. It ");
        append_pending(text, job, process);
        break;
    case BLAME_CYCLE:
        tenon_print(text, "is part of a deadlock: it ");
        append_relation(text, wait);
        break;
    case BLAME_FAILED:
        append_failure(text, process);
        break;
    default:
        break;
    }
    tenon_print(text, ".");
    if (process->followers)
        tenon_print(text, " Calls then failed in %zu other process%s.", process->followers,
                    process->followers == 1 ? "" : "es");
    else if (process->waiters && process->blame != BLAME_CYCLE)
        tenon_print(text,
                    process->waiters == 1 ? " %zu process waits for it."
                                          : " %zu processes wait for it.",
                    process->waiters);
}

/* The rank that the job knows a process by, and its rank in the communicator if that is another. */
void append_member(tenon_text_t *text, const member_t *member)
{
    int own = member->trace->header.rank;
    if (member->shares_process ? member->is_in_widest : own == member->log->rank)
        tenon_print(text, "rank %d", member->log->rank);
    else if (own >= 0 && !member->shares_process)
        tenon_print(text, "rank %d (rank %d of the communicator)", own, member->log->rank);
    else
        tenon_print(text, "rank %d of the communicator (in %s:%u)", member->log->rank,
                    member->trace->host, member->trace->header.pid);
}

/* "the other 511 ranks", "3 other ranks", or `one` by name. */
void append_others(tenon_text_t *text, const comm_t *comm, const member_t *one, size_t count)
{
    if (count == 1)
        append_member(text, one);
    else
        tenon_print(text, count + 1 == comm->size ? "the other %s ranks" : "%s other ranks",
                    count_figure(count).text);
}
