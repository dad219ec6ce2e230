/* Finds ranks that have started the collectives of two communicators in opposite orders. */
#include <stdlib.h>

#include "cli/trace/job.h"

#define RECENT_COMMS 8   /* of an actor, whose orders are compared */
#define RECENT_STARTS 64 /* on each of them */

/* How one actor wove two communicators together. */
typedef struct {
    const member_t *first;
    const member_t *second;
    /* For each of the first's latest collectives, from the last: how many of the second's came
     * before. */
    uint64_t before[RECENT_STARTS];
    size_t length;
} weave_t;

static uint64_t latest_start(const member_t *member)
{
    return collective_at(member, member->log->collectives - 1)->started;
}

static int compare_by_use(const void *left, const void *right)
{
    const member_t *a = *(member_t *const *)left;
    const member_t *b = *(member_t *const *)right;
    int order = compare_numbers(a->actor, b->actor);
    return order ? order : compare_numbers(latest_start(b), latest_start(a));
}

static weave_t weave(const member_t *first, const member_t *second)
{
    weave_t weave = {first, second, .length = 0};
    uint64_t count = second->log->collectives;
    for (uint64_t n = first->log->collectives;
         n-- > first->oldest && weave.length < RECENT_STARTS;) {
        int64_t time = started_at(first, collective_at(first, n));
        while (count > second->oldest &&
               started_at(second, collective_at(second, count - 1)) > time)
            count--;
        weave.before[weave.length++] = count;
    }
    return weave;
}

static int compare_pairs(const weave_t *a, const weave_t *b)
{
    int order = compare_numbers(a->first->comm->id, b->first->comm->id);
    return order ? order : compare_numbers(a->second->comm->id, b->second->comm->id);
}

static int compare_weaves(const void *left, const void *right)
{
    const weave_t *a = left;
    const weave_t *b = right;
    int order = compare_pairs(a, b);
    return order ? order : memcmp(a->before, b->before, sizeof a->before);
}

/* Orders that differed once before, and did no harm, are the job's habit. */
static void report_order(job_t *job, const weave_t *odd, const weave_t *usual, size_t agreeing)
{
    size_t latest = 0;
    while (odd->before[latest] == usual->before[latest])
        latest++;
    size_t earliest = latest;
    while (earliest + 1 < odd->length && odd->before[earliest + 1] != usual->before[earliest + 1])
        earliest++;
    size_t rest = RECENT_STARTS - earliest - 1;
    if (earliest - latest > 1 || memcmp(odd->before + earliest + 1, usual->before + earliest + 1,
                                        rest * sizeof(uint64_t)) != 0)
        return;

    bool is_early = odd->before[earliest] < usual->before[earliest];
    const member_t *members[] = {odd->first, odd->second};
    uint64_t places[] = {odd->first->log->collectives - 1 - earliest,
                         (is_early ? odd : usual)->before[earliest]};
    tenon_text_t text = TENON_TEXT(LINE_SIZE);
    append_member(&text, odd->first->is_in_widest ? odd->first : odd->second);
    tenon_print(&text,
                " uses two communicators in the opposite order to %zu other rank%s: it started ",
                agreeing, plural(agreeing));
    for (int i = 0; i < 2; i++) {
        const member_t *member = members[i == is_early];
        append_full_name(&text, member, collective_at(member, places[i == is_early]));
        tenon_print(&text, i ? "." : " before ");
    }
    finding_t *finding = add_finding(job, BLAME_OPPOSITE_ORDER, odd->first, &text);
    if (latest)
        finding->doubt = "It has started more since, so those two may have ended.";
}

static void compare_orders(job_t *job, const weave_t *weaves, size_t count)
{
    const weave_t *groups[2] = {NULL, NULL}; /* the largest and the smallest of equal weaves */
    size_t sizes[2] = {0, SIZE_MAX};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_weaves(&weaves[first], &weaves[end]) == 0)
            end++;
        for (int i = 0; i < 2; i++) {
            if (i ? end - first <= sizes[i] : end - first > sizes[i]) {
                groups[i] = &weaves[first];
                sizes[i] = end - first;
            }
        }
    }
    if (groups[0] != groups[1] && groups[0]->length == groups[1]->length)
        report_order(job, groups[1], groups[0], sizes[0]);
}

/* Open, with the same collectives started everywhere, and none for a long time. */
static bool is_at_rest(const job_t *job, const comm_t *comm)
{
    uint64_t common = common_count(comm);
    bool is_old = false;
    EACH_MEMBER (it, comm) {
        if (it->log->closed || it->log->collectives != common ||
            !holds_collective(it, common - 1) ||
            job->now - trace_time(it->trace, latest_start(it)) < job->patience)
            return false;
        is_old |= process_of(job, it)->state != PROCESS_EXITED;
    }
    return is_old && !comm->is_replayed && !comm->has_mismatch;
}

/* For hosts that run ahead of their devices. Where they wait instead, stalls.c finds a cycle. */
void find_opposite_orders(job_t *job)
{
    const member_t **members = allocate(job->comms.member_count, sizeof(member_t *));
    size_t count = 0;
    for (const comm_t *comm = job->comms.comms; comm < job->comms.comms + job->comms.count; comm++)
        if (is_at_rest(job, comm))
            EACH_MEMBER (it, comm)
                members[count++] = it;
    sort((void *)members, count, sizeof(member_t *), compare_by_use);

    weave_t *weaves = NULL;
    size_t weave_count = 0;
    for (size_t i = 0, first = 0; i < count; i++) {
        first = members[i]->actor == members[first]->actor ? first : i;
        for (size_t j = first; j < i && i - first < RECENT_COMMS; j++) {
            bool is_lower = members[i]->comm->id < members[j]->comm->id;
            weaves = grown(weaves, weave_count, sizeof *weaves);
            weaves[weave_count++] = weave(members[is_lower ? i : j], members[is_lower ? j : i]);
        }
    }
    sort(weaves, weave_count, sizeof *weaves, compare_weaves);
    for (size_t first = 0, end = 0; first < weave_count; first = end) {
        while (end < weave_count && compare_pairs(&weaves[first], &weaves[end]) == 0)
            end++;
        compare_orders(job, &weaves[first], end - first);
    }
    free(weaves);
    free((void *)members);
}
