/* Finds ranks that have started different things. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/trace/job.h"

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
    finding_t *finding = add_finding(job, BLAME_DISAGREES, odd.member, &text);
    finding->since = started_at(odd.member, odd.operation);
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

static void compare_transfer(job_t *job, vote_t send)
{
    const member_t *other = member_of(send.member->comm, send.operation->rank);
    const tenon_peer_t *peer = other ? peer_of(other, send.member->log->rank) : NULL;
    if (!peer || peer->receive.number != send.operation->number)
        return;
    /* Two types may well make the same number of bytes, so only counts of one type compare. */
    vote_t receive = {other, &peer->receive};
    if (receive.operation->count == send.operation->count ||
        strcmp(type_name(other, receive.operation).text,
               type_name(send.member, send.operation).text) != 0 ||
        (job->is_live && job->now - started_at(other, receive.operation) < job->patience) ||
        (job->is_live && job->now - started_at(send.member, send.operation) < job->patience))
        return;
    tenon_text_t text = TENON_TEXT(LINE_SIZE);
    append_member(&text, other);
    tenon_print(&text,
                " disagrees on the count of a transfer of communicator 0x%" PRIx64 ": it started ",
                other->comm->id);
    append_vote(&text, receive, false);
    tenon_print(&text, " where ");
    append_member(&text, send.member);
    tenon_print(&text, " started ");
    append_vote(&text, send, false);
    tenon_print(&text, ".");
    add_finding(job, BLAME_DISAGREES, other, &text)->doubt = "Either may be the wrong one.";
}

void find_unequal_transfers(job_t *job)
{
    for (size_t i = 0; i < job->comms.member_count; i++) {
        const member_t *it = &job->comms.members[i];
        for (size_t j = 0; j < it->peer_count && !it->comm->is_replayed; j++)
            if (it->peers[j].send.number)
                compare_transfer(job, (vote_t){it, &it->peers[j].send});
    }
}
