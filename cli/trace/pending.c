/* `tenon trace pending`: tells what each process is waiting for, starting with the culprit. */
#include <stdlib.h>

#include "cli/trace/job.h"

/* Past these, the report groups and counts, unless --all is given. */
#define FEW_PROCESSES 8
#define FEW_CULPRITS 5
#define FEW_WAITS 8

static const char *const state_names[] = {"dead", "exited", "running"};
static const char *const type_names[] = {"call", "request", "retry"};
static const char *const relation_names[] = {"unknown", "untraced", "behind", "ready"};
static const char *const blame_names[] = {"failed_first", "dead",  "in_call", "untraced",
                                          "not_waiting",  "stuck", "absent",  "cycle",
                                          "failed",       "none"};

static figure_t age_of(const job_t *job, int64_t time)
{
    return duration_figure(job->now - time);
}

static void append_range(tenon_text_t *text, const char **separator, int first, int last)
{
    tenon_print(text, first == last ? "%s%d" : "%s%d-%d", *separator, first, last);
    *separator = ", ";
}

static void append_missing_ranks(tenon_text_t *text, const job_t *job)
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
static void append_processes(tenon_text_t *text, process_t *const *list, size_t count)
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
static void append_relation(tenon_text_t *text, const wait_t *wait)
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

static void append_failure(tenon_text_t *text, const process_t *process)
{
    tenon_print(text, "waited for %s, until %s failed", duration_figure(process->held_up_for).text,
                process->failed_in->name);
}

static void append_blame(tenon_text_t *text, const job_t *job, const process_t *process)
{
    const wait_t *wait = process->evidence;
    if (process->trace)
        tenon_print(text, "%s ", process->trace->label);
    switch (process->blame) {
    case BLAME_FAILED_FIRST:
        tenon_print(text, "was the first to end after a failed call, to %s",
                    process->last_failure->name);
        break;
    case BLAME_DEAD:
        if (wait)
            tenon_print(text, "died inside %s", wait->site->name);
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
    case BLAME_NONE:
        break;
    }
    tenon_print(text, ".");
    if (process->waiters && process->blame != BLAME_CYCLE)
        tenon_print(text,
                    process->waiters == 1 ? " %zu process waits for it."
                                          : " %zu processes wait for it.",
                    process->waiters);
}

static void print_wait(FILE *out, const job_t *job, const wait_t *wait)
{
    fprintf(out, "  %s\n    ", wait->call);
    figure_t age = age_of(job, wait->since);
    figure_t polls = count_figure(wait->polls);
    if (wait->type == WAIT_CALL)
        fprintf(out, "entered %s ago by thread %u, and not returned", age.text, wait->thread);
    else if (wait->type == WAIT_REQUEST)
        fprintf(out, "posted %s ago, polled %s time%s", age.text, polls.text, plural(wait->polls));
    else
        fprintf(out, "first tried %s ago, called %s time%s", age.text, polls.text,
                plural(wait->polls));
    fputs(wait->is_injected ? " (an injected fault)\n" : "\n", out);
    if (wait->relation != PEER_UNKNOWN) {
        tenon_text_t text = TENON_TEXT(1024);
        append_relation(&text, wait);
        fprintf(out, "    %s\n", text.start);
    }
}

static void print_process(FILE *out, const job_t *job, const process_t *process, bool lists_all)
{
    const trace_t *trace = process->trace;
    fputs(trace->label, out);
    if (trace->header.rank >= 0)
        fprintf(out, " (%s:%u)", trace->host, trace->header.pid);
    fprintf(out, ", %s, last call %s ago\n", state_names[process->state],
            age_of(job, process->last_call).text);
    size_t count = lists_all || process->wait_count < FEW_WAITS ? process->wait_count : FEW_WAITS;
    for (size_t i = 0; i < count; i++)
        print_wait(out, job, &process->waits[i]);
    if (count < process->wait_count)
        fprintf(out, "  and %zu more\n", process->wait_count - count);
    if (!process->wait_count)
        fputs("  nothing pending\n", out);
    if (process->failed_in) {
        tenon_text_t text = TENON_TEXT(1024);
        append_failure(&text, process);
        fprintf(out, "  %s\n", text.start);
    }
}

static bool has_all_kinds_of(const process_t *process, const process_t *other)
{
    for (const wait_t *it = other->waits; it && it < other->waits + other->wait_count; it++) {
        /* Being caught inside a poll is chance, and makes no difference between processes. */
        bool has_it = it->type == WAIT_CALL && it != other->evidence;
        for (size_t i = 0; i < process->wait_count && !has_it; i++) {
            const wait_t *own = &process->waits[i];
            has_it = own->type == it->type && own->relation == it->relation &&
                     strcmp(own->site->name, it->site->name) == 0;
        }
        if (!has_it)
            return false;
    }
    return true;
}

static bool are_alike(const process_t *a, const process_t *b)
{
    return a->state == b->state && has_all_kinds_of(a, b) && has_all_kinds_of(b, a);
}

/* Processes that wait in the same way get one line, and one of them as an example. */
static void print_groups(FILE *out, const job_t *job, bool *is_printed)
{
    process_t **group = allocate(job->process_count, sizeof(process_t *));
    for (size_t first = 0; first < job->process_count; first++) {
        if (is_printed[first])
            continue;
        size_t count = 0;
        for (size_t i = first; i < job->process_count; i++) {
            if (!is_printed[i] && are_alike(&job->processes[first], &job->processes[i])) {
                group[count++] = &job->processes[i];
                is_printed[i] = true;
            }
        }
        fputc('\n', out);
        if (count > 1) {
            tenon_text_t names = TENON_TEXT(400);
            append_processes(&names, group, count);
            fprintf(out, "%zu processes are alike: %s%s. The first of them:\n", count, names.start,
                    names.length + 1 == names.size ? ".." : "");
        }
        print_process(out, job, &job->processes[first], false);
    }
    free((void *)group);
}

static void print_verdict(FILE *out, const job_t *job, size_t shown)
{
    int64_t oldest = -1;
    for (const process_t *it = job->processes; it < job->processes + job->process_count; it++) {
        for (size_t i = 0; i < it->wait_count; i++) {
            int64_t age = job->now > it->waits[i].since ? job->now - it->waits[i].since : 0;
            oldest = age > oldest ? age : oldest;
        }
    }
    for (size_t i = 0; i < shown; i++) {
        tenon_text_t text = TENON_TEXT(2048);
        append_blame(&text, job, job->culprits[i]);
        fprintf(out, "%s: %s\n", i ? "Also" : "Likely culprit", text.start);
    }
    if (shown < job->culprit_count)
        fprintf(out, "And %zu more; --all lists them.\n", job->culprit_count - shown);
    if (!job->culprit_count)
        fputs(oldest < 0 ? "Nothing is pending.\n" : "No process stands out.\n", out);
    if (oldest >= 0 && job->is_live && oldest < QUIET)
        fputs("No wait is a second old, so the job may just be running.\n", out);
    if (oldest >= 0 && !job->is_live)
        fputs("No process is running: ages count back from the last call of any.\n", out);
}

static void print_report(const job_t *job, const options_t *options)
{
    FILE *out = options->out;
    bool lists_all =
        options->lists_all || options->rank != TENON_NO_RANK || job->process_count <= FEW_PROCESSES;
    size_t shown =
        lists_all || job->culprit_count < FEW_CULPRITS ? job->culprit_count : FEW_CULPRITS;
    print_verdict(out, job, shown);

    bool *is_printed = allocate(job->process_count, sizeof(bool));
    for (size_t i = 0; i < shown + (lists_all ? job->process_count : 0); i++) {
        const process_t *process = i < shown ? job->culprits[i] : &job->processes[i - shown];
        if (!process->trace || is_printed[process->trace->process] ||
            !wants_trace(options, process->trace))
            continue;
        is_printed[process->trace->process] = true;
        fputc('\n', out);
        print_process(out, job, process, lists_all);
    }
    if (!lists_all)
        print_groups(out, job, is_printed);
    free(is_printed);
}

static json_t *wait_json(const job_t *job, const wait_t *wait)
{
    json_t *json = json_pack("{s:s, s:s, s:s, s:O, s:I, s:I, s:I, s:s}", "type",
                             type_names[wait->type], "family", wait->trace->description->family,
                             "slot", wait->site->name, "inputs", wait->inputs, "age_ns",
                             (json_int_t)(job->now > wait->since ? job->now - wait->since : 0),
                             "polls", (json_int_t)wait->polls, "bytes", (json_int_t)wait->bytes,
                             "relation", relation_names[wait->relation]);
    if (wait->peer) {
        json_t *peer = process_json(wait->peer->process->trace);
        json_object_set_new(peer, "sends", json_integer((json_int_t)wait->peer->sends));
        json_object_set_new(peer, "receives", json_integer((json_int_t)wait->peer->receives));
        json_object_set_new(json, "peer", peer);
    }
    return json;
}

static void print_document(const job_t *job, const options_t *options)
{
    json_t *culprits = json_array();
    for (size_t i = 0; i < job->culprit_count; i++) {
        const process_t *it = job->culprits[i];
        tenon_text_t text = TENON_TEXT(2048);
        append_blame(&text, job, it);
        json_t *json = it->trace ? process_json(it->trace) : json_object();
        json_object_set_new(json, "reason", json_string(blame_names[it->blame]));
        json_object_set_new(json, "text", json_string(text.start));
        json_array_append_new(culprits, json);
    }
    json_t *processes = json_array();
    for (const process_t *it = job->processes; it < job->processes + job->process_count; it++) {
        if (!wants_trace(options, it->trace))
            continue;
        json_t *waits = json_array();
        for (size_t i = 0; i < it->wait_count; i++)
            json_array_append_new(waits, wait_json(job, &it->waits[i]));
        json_t *json = process_json(it->trace);
        json_object_set_new(json, "state", json_string(state_names[it->state]));
        json_object_set_new(json, "pending", waits);
        json_array_append_new(processes, json);
    }
    print_json(options->out, json_pack("{s:o, s:o}", "culprits", culprits, "processes", processes),
               JSON_INDENT(2));
    fputc('\n', options->out);
}

void pending_view(trace_set_t *set, const options_t *options)
{
    job_t job = {.keeps_inputs = options->as_json};
    job_gather(&job, set);
    job_blame(&job);
    if (options->as_json)
        print_document(&job, options);
    else
        print_report(&job, options);
    job_free(&job);
}
