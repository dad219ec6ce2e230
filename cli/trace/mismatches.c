/* Finds ranks that have started different things, or the same things in another order. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/trace/job.h"

#define RECENT_COMMS 8   /* of an actor, whose orders are compared */
#define RECENT_STARTS 64 /* on each of them */

/* What one rank has started in one place of the order. */
typedef struct {
    const member_t *member;
    const tenon_operation_t *operation;
} vote_t;

/* The first thing on which they differ, or NULL. */
static const char *difference(vote_t a, vote_t b)
{
    if (strcmp(operation_name(a.member, a.operation), operation_name(b.member, b.operation)) != 0)
        return "operation";
    if (strcmp(type_name(a.member, a.operation).text, type_name(b.member, b.operation).text) != 0)
        return "type";
    if (a.operation->count != b.operation->count)
        return "count";
    return a.operation->rank != b.operation->rank ? "root" : NULL;
}

/* Boyer and Moore's vote: the majority if there is one, and else any. */
static vote_t most_common(const vote_t *votes, size_t count)
{
    vote_t leader = votes[0];
    for (size_t i = 0, lead = 0; i < count; i++) {
        leader = lead ? leader : votes[i];
        lead += difference(leader, votes[i]) ? (size_t)-1 : 1;
    }
    return leader;
}

static vote_t vote_at(const member_t *member, uint64_t n)
{
    return (vote_t){member, collective_at(member, n)};
}

/* Whether `odd` is a step ahead from here on, as after leaving out what `usual` started. */
static bool has_skipped(vote_t odd, vote_t usual, uint64_t n)
{
    return holds_collective(usual.member, n + 1) && !difference(odd, vote_at(usual.member, n + 1));
}

static void append_vote(tenon_text_t *text, vote_t vote, bool has_root)
{
    append_name(text, vote.member, vote.operation);
    tenon_print(text, " (%s %s", count_figure(vote.operation->count).text,
                type_name(vote.member, vote.operation).text);
    if (has_root)
        tenon_print(text, ", root %d", vote.operation->rank);
    tenon_print(text, ")");
}

/* Gives false if all votes agree. */
static bool report_dissent(job_t *job, const vote_t *votes, size_t count, uint64_t n)
{
    vote_t usual = most_common(votes, count);
    vote_t odd = {0};
    size_t agreeing = 0;
    for (size_t i = count; i-- > 0;) {
        if (difference(usual, votes[i]))
            odd = votes[i];
        else
            agreeing++;
    }
    if (!odd.member)
        return false;
    bool is_tie = 2 * agreeing <= count;
    if (count == 2 && has_skipped(usual, odd, n) && !has_skipped(odd, usual, n)) {
        vote_t other = odd;
        odd = usual;
        usual = other;
    }
    const char *what = difference(usual, odd);
    bool is_skip = has_skipped(odd, usual, n) && !has_skipped(usual, odd, n);
    tenon_text_t text = TENON_TEXT(LINE_SIZE);
    append_member(&text, odd.member);
    tenon_print(&text,
                " disagrees on the %s of a collective of communicator 0x%" PRIx64 ": it started ",
                what, odd.member->comm->id);
    append_vote(&text, odd, strcmp(what, "root") == 0);
    tenon_print(&text, " where ");
    append_others(&text, odd.member->comm, usual.member, agreeing);
    tenon_print(&text, " started ");
    append_vote(&text, usual, strcmp(what, "root") == 0);
    tenon_print(&text, " %s ago.", age_of(job, started_at(usual.member, usual.operation)).text);
    if (is_skip)
        tenon_print(&text,
                    " That is what comes next for the others, so it seems to have skipped one.");
    else if (is_tie)
        tenon_print(&text, " There is no majority, so either side may be the wrong one.");
    else if (count - agreeing > 1)
        tenon_print(&text, " In all, %zu ranks differ from the majority.", count - agreeing);
    add_finding(job, BLAME_DISAGREES, odd.member, &text);
    return true;
}

static uint16_t majority_digest(const vote_t *votes, size_t count)
{
    uint16_t leader = 0;
    for (size_t i = 0, lead = 0; i < count; i++) {
        leader = lead ? leader : votes[i].operation->digest;
        lead += leader != votes[i].operation->digest ? (size_t)-1 : 1;
    }
    return leader;
}

/* The ranks agree on this collective, so if its digests differ, they differed on one before it. */
static void report_old_dissent(job_t *job, const vote_t *votes, size_t count)
{
    uint16_t usual = majority_digest(votes, count);
    while (votes->operation->digest == usual)
        votes++;
    tenon_text_t text = TENON_TEXT(LINE_SIZE);
    append_member(&text, votes->member);
    tenon_print(&text,
                " disagreed with others on a collective of communicator 0x%" PRIx64 " before ",
                votes->member->comm->id);
    append_name(&text, votes->member, votes->operation);
    tenon_print(&text, ", too long ago to say which.");
    add_finding(job, BLAME_DISAGREES, votes->member, &text);
}

/* Calls that hang before they start, as when the ranks connect for different collectives. */
static bool compare_announced(job_t *job, const comm_t *comm, vote_t *votes)
{
    size_t count = 0;
    uint64_t n = common_count(comm);
    EACH_MEMBER (it, comm)
        if (it->log->announcements == 1 && !it->log->announced_transfer &&
            it->log->collectives == n &&
            process_of(job, it)->until - started_at(it, &it->log->announced) >= job->patience)
            votes[count++] = (vote_t){it, &it->log->announced};
    return count == comm->count && report_dissent(job, votes, count, n);
}

/* From the oldest collective that any two ranks hold, to the first on which they differ. */
static bool compare_histories(job_t *job, const comm_t *comm, vote_t *votes)
{
    for (uint64_t n = 0, next; n != UINT64_MAX; n = next) {
        size_t count = 0;
        bool is_unanimous = true;
        next = UINT64_MAX;
        EACH_MEMBER (it, comm) {
            if (holds_collective(it, n)) {
                votes[count++] = vote_at(it, n);
                is_unanimous &= collective_at(it, n)->digest == votes[0].operation->digest;
            }
            uint64_t its_next = n < it->oldest ? it->oldest : n + 1;
            next = its_next < next && holds_collective(it, its_next) ? its_next : next;
        }
        if (is_unanimous)
            continue;
        if (!report_dissent(job, votes, count, n))
            report_old_dissent(job, votes, count);
        return true;
    }
    return false;
}

void find_mismatches(job_t *job)
{
    for (comm_t *comm = job->comms.comms; comm < job->comms.comms + job->comms.count; comm++) {
        vote_t *votes = allocate(comm->count, sizeof *votes);
        comm->has_mismatch = !comm->is_replayed && (compare_histories(job, comm, votes) ||
                                                    compare_announced(job, comm, votes));
        free(votes);
    }
}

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
    vote_t both[] = {vote_at(odd->first, odd->first->log->collectives - 1 - earliest),
                     vote_at(odd->second, (is_early ? odd : usual)->before[earliest])};
    tenon_text_t text = TENON_TEXT(LINE_SIZE);
    append_member(&text, odd->first->is_in_widest ? odd->first : odd->second);
    tenon_print(&text,
                " uses two communicators in the opposite order to %zu other rank%s: it started ",
                agreeing, plural(agreeing));
    for (int i = 0; i < 2; i++) {
        vote_t vote = both[i == is_early];
        append_name(&text, vote.member, vote.operation);
        tenon_print(&text, " of communicator 0x%" PRIx64 "%s", vote.member->comm->id,
                    i ? "." : " before ");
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
