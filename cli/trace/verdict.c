/* Weighs what the communicators show against what the processes' calls do, and orders it all. */
#include <stdlib.h>

#include "cli/trace/job.h"

static char *copy_of(const tenon_text_t *text)
{
    return memcpy(allocate(text->length + 1, 1), text->start, text->length);
}

static finding_t *append(job_t *job, finding_t finding)
{
    job->findings = grown(job->findings, job->finding_count, sizeof finding);
    job->findings[job->finding_count] = finding;
    return &job->findings[job->finding_count++];
}

finding_t *add_finding(job_t *job, blame_t blame, const member_t *member, const tenon_text_t *text)
{
    int rank = member->trace->header.rank;
    return append(job, (finding_t){.blame = blame,
                                   .process = process_of(job, member),
                                   .rank = member->shares_process ? member->log->rank : rank,
                                   .text = copy_of(text)});
}

/* One that polls for an unknown peer may well be waiting for another culprit. */
static bool holds_up_others(const process_t *process)
{
    bool waits_blindly = process->blame == BLAME_STUCK && !process->evidence->peer;
    return process->blame <= BLAME_LEFT || process->followers ||
           (process->waiters && !waits_blindly);
}

static int compare_culprits(const void *left, const void *right)
{
    const process_t *a = *(process_t *const *)left;
    const process_t *b = *(process_t *const *)right;
    int order = holds_up_others(b) - holds_up_others(a);
    if (!order && a->blame <= BLAME_FROZEN && b->blame <= BLAME_FROZEN)
        order = compare_times(fell_at(a), fell_at(b));
    order = order ? order : (int)a->blame - (int)b->blame;
    if (!order && a->blame != BLAME_CYCLE)
        order = compare_times(a->last_call, b->last_call);
    return order ? order : (a > b) - (a < b);
}

/* From the most likely, up to a NULL. */
static process_t **list_culprits(job_t *job)
{
    process_t **culprits = allocate(job->process_count + 2, sizeof(process_t *));
    size_t count = 0;
    if (job->untraced.blame != BLAME_NONE)
        culprits[count++] = &job->untraced;
    EACH_PROCESS (it, job)
        if (it->blame != BLAME_NONE)
            culprits[count++] = it;
    sort((void *)culprits, count, sizeof(process_t *), compare_culprits);
    return culprits;
}

static void add_culprit(job_t *job, process_t *process)
{
    tenon_text_t text = TENON_TEXT(2048);
    append_blame(&text, job, process);
    append(job, (finding_t){.blame = process->blame,
                            .process = process,
                            .rank = process->trace ? process->trace->header.rank : TENON_NO_RANK,
                            .doubt = process->doubt,
                            .text = copy_of(&text)});
}

/*
 * Whether a finding about a collective only follows from the likeliest culprit: from one that fell
 * before the wait grew long, or from one that holds the absent rank up in an earlier collective.
 */
static bool is_consequence(const job_t *job, const finding_t *finding, const process_t *culprit)
{
    if (!culprit || finding->blame == BLAME_DISAGREES || (!culprit->trace && culprit->doubt))
        return false;
    if (culprit->blame <= BLAME_FROZEN && !culprit->doubt)
        return finding->process != culprit && (finding->doubt || !finding->since ||
                                               fell_at(culprit) < finding->since + job->patience);
    return finding->process != culprit && !finding->process->awaits_collective &&
           is_stalled(job, finding->process);
}

/* What is concluded from the absence of something is no surer than the traces are whole. */
static void doubt_for_gaps(job_t *job)
{
    bool has_gaps = job->set->lost_count;
    EACH_PROCESS (it, job)
        has_gaps |= it->is_incomplete;
    for (finding_t *it = job->findings; has_gaps && it < job->findings + job->finding_count; it++)
        if (!it->doubt && it->blame > BLAME_IN_CALL && it->blame != BLAME_DISAGREES)
            it->doubt = "The traces are incomplete.";
}

static void put_doubts_last(job_t *job)
{
    for (size_t i = 0, certain = 0; i < job->finding_count; i++) {
        finding_t finding = job->findings[i];
        if (finding.doubt)
            continue;
        memmove(&job->findings[certain + 1], &job->findings[certain],
                (i - certain) * sizeof finding);
        job->findings[certain++] = finding;
    }
}

void job_judge(job_t *job)
{
    blame_processes(job);
    process_t **culprits = list_culprits(job);
    find_mismatches(job);
    find_stalls(job);
    if (!job->finding_count)
        find_opposite_orders(job);
    find_unequal_transfers(job);

    size_t kept = 0;
    const process_t *named = NULL;
    int64_t hung_from = INT64_MAX;
    for (size_t i = 0; i < job->finding_count; i++) {
        finding_t finding = job->findings[i];
        if (is_consequence(job, &finding, culprits[0])) {
            free(finding.text);
            continue;
        }
        job->findings[kept++] = finding;
        if (!named && !finding.doubt) {
            named = finding.process;
            hung_from = finding.since ? finding.since + job->patience : INT64_MAX;
        }
    }
    job->finding_count = kept;

    /* Once a collective explains the hang, the waits and the later deaths say nothing more. */
    for (process_t **it = culprits; *it; it++) {
        if (*it == named)
            (*it)->doubt = NULL;
        bool fell_later = (*it)->blame <= BLAME_DEAD && fell_at(*it) >= hung_from;
        bool adds_to_it = *it == named || ((*it)->blame <= BLAME_IN_CALL && !(*it)->doubt);
        if (!named || (adds_to_it && !fell_later))
            add_culprit(job, *it);
    }
    free((void *)culprits);
    doubt_for_gaps(job);
    put_doubts_last(job);
}
