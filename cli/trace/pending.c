/* `tenon trace pending`: tells what each process is waiting for, starting with the culprit. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/trace/job.h"

/* Past these, the report groups and counts, unless --all is given. */
#define FEW_PROCESSES 8
#define FEW_CULPRITS 5
#define FEW_WAITS 8

static const char *const state_names[] = {"dead", "exited", "running"};
static const char *const type_names[] = {"call", "request", "retry"};
static const char *const relation_names[] = {"unknown", "untraced", "behind", "ready"};
static const char *const blame_names[] = {
    "failed_first", "left",        "dead",          "stopped",        "in_call",   "untraced",
    "not_waiting",  "stuck",       "absent",        "cycle",          "failed",    "none",
    "disagrees",    "not_started", "started_alone", "opposite_order", "unmatched",
};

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

static void print_member(FILE *out, const job_t *job, const member_t *member)
{
    const tenon_comm_t *log = member->log;
    tenon_text_t text = TENON_TEXT(512);
    if (log->collectives > member->oldest) {
        const tenon_operation_t *last = collective_at(member, log->collectives - 1);
        tenon_print(&text, "last started ");
        append_name(&text, member, last);
        append_size(&text, member, last);
        tenon_print(&text, " %s ago", age_of(job, started_at(member, last)).text);
    } else {
        tenon_print(&text, "no collective started");
    }
    fprintf(out, "  communicator 0x%" PRIx64 ", as rank %d: %s\n", log->id, log->rank, text.start);
}

/* Gives how many communicators the process has open. */
static size_t print_members(FILE *out, const job_t *job, const process_t *process, bool lists_all)
{
    size_t count = 0;
    for (size_t i = 0; i < job->comms.member_count; i++) {
        const member_t *it = &job->comms.members[i];
        if (process_of(job, it) == process && !it->log->closed &&
            (count++ < FEW_WAITS || lists_all))
            print_member(out, job, it);
    }
    if (count > FEW_WAITS && !lists_all)
        fprintf(out, "  and %zu more\n", count - FEW_WAITS);
    return count;
}

static void print_process(FILE *out, const job_t *job, const process_t *process, bool lists_all)
{
    const trace_t *trace = process->trace;
    fputs(trace->label, out);
    if (trace->header.rank >= 0)
        fprintf(out, " (%s:%u)", trace->host, trace->header.pid);
    fprintf(out, ", %s, last call %s ago\n", state_names[process->state],
            age_of(job, process->last_call).text);
    bool has_comms = print_members(out, job, process, lists_all);
    size_t count = lists_all || process->wait_count < FEW_WAITS ? process->wait_count : FEW_WAITS;
    for (size_t i = 0; i < count; i++)
        print_wait(out, job, &process->waits[i]);
    if (count < process->wait_count)
        fprintf(out, "  and %zu more\n", process->wait_count - count);
    if (!process->wait_count && !has_comms)
        fputs("  nothing pending\n", out);
    if (process->failed_in) {
        tenon_text_t text = TENON_TEXT(1024);
        append_failure(&text, process);
        fprintf(out, "  %s\n", text.start);
    } else if (process->failure.site) {
        const failure_t *failure = &process->failure;
        fprintf(out, "  %s failed %s ago%s%s\n", failure->site->name,
                age_of(job, failure->time).text, failure->peer ? ", on a connection with " : "",
                failure->peer ? failure->peer->process->trace->label : "");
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
    return a->state == b->state && a->awaits_collective == b->awaits_collective &&
           !a->failure.site == !b->failure.site && has_all_kinds_of(a, b) && has_all_kinds_of(b, a);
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

static void print_findings(FILE *out, const job_t *job, size_t shown)
{
    bool has_waits = false;
    EACH_PROCESS (it, job)
        has_waits |= it->wait_count || it->awaits_collective;
    for (size_t i = 0; i < shown; i++) {
        const finding_t *it = &job->findings[i];
        fprintf(out, "%s: %s%s%s\n",
                it->doubt ? "Not certain"
                : i       ? "Also"
                          : "Likely culprit",
                it->text, it->doubt ? " " : "", it->doubt ? it->doubt : "");
    }
    if (shown < job->finding_count)
        fprintf(out, "And %zu more; --all lists them.\n", job->finding_count - shown);
    if (job->finding_count)
        return;
    if (has_waits)
        fprintf(out,
                "No process stands out. A wait counts once it has held a process up for %s%s.\n",
                duration_figure(job->patience).text,
                job->patience > QUIET ? ", twice this job's usual pause" : "");
    else
        fputs("Nothing is pending.\n", out);
    bool has_open_comm = false;
    for (size_t i = 0; i < job->comms.member_count; i++)
        has_open_comm |= !job->comms.members[i].log->closed;
    if (has_open_comm && !has_waits)
        fputs("All ranks have started the same collectives. A trace does not show whether they "
              "ended.\n",
              out);
}

static void print_gaps(FILE *out, const job_t *job)
{
    const trace_set_t *set = job->set;
    const trace_t *first = NULL;
    size_t count = 0;
    for (const trace_t *it = set->traces; it < set->traces + set->count; it++)
        if (trace_flaw(it) && count++ == 0)
            first = it;
    if (first)
        fprintf(out, "Warning: %zu trace%s incomplete, such as that of %s: %s.\n", count,
                count == 1 ? " is" : "s are", first->label, trace_flaw(first));
    if (set->lost_count)
        fprintf(out, "Warning: the traces are incomplete: %s.\n", lost_figure(set).text);
    if (job->missing_ranks && job->untraced.blame == BLAME_NONE) {
        tenon_text_t ranks = TENON_TEXT(400);
        append_missing_ranks(&ranks, job);
        fprintf(out, "There is no trace here of %s.\n", ranks.start);
    }
}

static void print_verdict(FILE *out, const job_t *job, size_t shown)
{
    print_findings(out, job, shown);
    print_gaps(out, job);
    if (job->set->run_count > 1)
        fprintf(out, "This is run %zu of %zu in these traces; --run picks another.\n",
                job->set->traces[0].run, job->set->run_count);
    if (!job->is_live)
        fputs("No process is running: ages count back from when the last one ended.\n", out);
}

static void print_report(const job_t *job, const options_t *options)
{
    FILE *out = options->out;
    bool lists_all =
        options->lists_all || options->rank != TENON_NO_RANK || job->process_count <= FEW_PROCESSES;
    size_t shown =
        lists_all || job->finding_count < FEW_CULPRITS ? job->finding_count : FEW_CULPRITS;
    print_verdict(out, job, shown);

    bool *is_printed = allocate(job->process_count, sizeof(bool));
    for (size_t i = 0; i < shown + (lists_all ? job->process_count : 0); i++) {
        const process_t *process =
            i < shown ? job->findings[i].process : &job->processes[i - shown];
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
    json_t *suspects = json_array();
    for (size_t i = 0; i < job->finding_count; i++) {
        const finding_t *it = &job->findings[i];
        json_t *json = it->process->trace ? process_json(it->process->trace) : json_object();
        if (it->rank >= 0)
            json_object_set_new(json, "rank", json_integer(it->rank));
        json_object_set_new(json, "reason", json_string(blame_names[it->blame]));
        json_object_set_new(json, "text", json_string(it->text));
        if (it->doubt)
            json_object_set_new(json, "doubt", json_string(it->doubt));
        json_array_append_new(it->doubt ? suspects : culprits, json);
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
    bool is_incomplete = job->set->lost_count;
    for (size_t i = 0; i < job->set->count; i++)
        is_incomplete |= trace_flaw(&job->set->traces[i]) != NULL;
    print_json(options->out,
               json_pack("{s:o, s:o, s:b, s:I, s:I, s:o}", "culprits", culprits, "suspects",
                         suspects, "incomplete", is_incomplete, "run",
                         (json_int_t)job->set->traces[0].run, "runs",
                         (json_int_t)job->set->run_count, "processes", processes),
               JSON_INDENT(2));
    fputc('\n', options->out);
}

void pending_view(trace_set_t *set, const options_t *options)
{
    job_t job = {.keeps_inputs = options->as_json};
    job_gather(&job, set);
    job_judge(&job);
    if (options->as_json)
        print_document(&job, options);
    else
        print_report(&job, options);
    job_free(&job);
}
