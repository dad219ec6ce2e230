/*
 * Finds who holds up collectives and transfers. A rank waits for another if it has started what the
 * other has not. The culprit is waited for and waits for nobody; failing that, it is in a cycle.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/trace/job.h"

/* `absent` has not started what `starter` has. */
typedef struct {
    const member_t *absent;
    const member_t *starter;
    const tenon_operation_t *operation; /* the starter's */
    bool is_transfer;
    size_t starters;
    size_t absentees;
    int64_t since;
    int64_t waited; /* by the starter's own clock */
} lag_t;

typedef struct {
    bool waits;
    bool is_awaited;
    bool is_in_cycle;
    int64_t last_start;
} actor_t;

typedef struct {
    job_t *job;
    actor_t *actors;
    lag_t *lags;
    size_t count;
} stalls_t;

static bool has_announced(const member_t *member, bool transfer)
{
    return member->log->announcements && member->log->announced_transfer == transfer;
}

/* A call that hangs while it connects has started too, as far as the other ranks go. */
static uint64_t count_started(const member_t *member)
{
    return member->log->collectives + has_announced(member, false);
}

/* The nth, or the oldest that it still holds. */
static const tenon_operation_t *nth_started(const member_t *member, uint64_t n)
{
    n = n < member->oldest ? member->oldest : n;
    return n < member->log->collectives ? collective_at(member, n) : &member->log->announced;
}

static int64_t last_start_of(const member_t *member)
{
    uint64_t latest = member->log->announcements ? member->log->announced.started : 0;
    if (member->log->collectives > member->oldest) {
        uint64_t started = collective_at(member, member->log->collectives - 1)->started;
        latest = started > latest ? started : latest;
    }
    for (size_t i = 0; i < member->peer_count; i++) {
        const tenon_peer_t *peer = &member->peers[i];
        latest = peer->send.started > latest ? peer->send.started : latest;
        latest = peer->receive.started > latest ? peer->receive.started : latest;
    }
    return latest ? trace_time(member->trace, latest) : 0;
}

static void mark_waiting(stalls_t *stalls, const member_t *member)
{
    stalls->actors[member->actor].waits = true;
    process_of(stalls->job, member)->awaits_collective = true;
}

static void add_lag(stalls_t *stalls, lag_t lag)
{
    stalls->lags = grown(stalls->lags, stalls->count, sizeof lag);
    stalls->lags[stalls->count++] = lag;
}

static void find_collective_lags(stalls_t *stalls, const comm_t *comm)
{
    uint64_t least = UINT64_MAX;
    EACH_MEMBER (it, comm)
        least = count_started(it) < least ? count_started(it) : least;
    lag_t lag = {0};
    EACH_MEMBER (it, comm) {
        if (count_started(it) == least)
            continue;
        mark_waiting(stalls, it);
        const tenon_operation_t *operation = nth_started(it, least);
        int64_t since = started_at(it, operation);
        int64_t waited = process_of(stalls->job, it)->until - since;
        lag.waited = waited > lag.waited ? waited : lag.waited;
        if (!lag.starters++ || since > lag.since) {
            lag.starter = it;
            lag.operation = operation;
            lag.since = since;
        }
    }
    lag.absentees = comm->count - lag.starters;
    EACH_MEMBER (it, comm) {
        lag.absent = it;
        if (lag.starters && count_started(it) == least)
            add_lag(stalls, lag);
    }
}

static void find_transfer_lag(stalls_t *stalls, const member_t *member,
                              const tenon_operation_t *own, bool is_send)
{
    const member_t *other = own->number ? member_of(member->comm, own->rank) : NULL;
    const tenon_peer_t *theirs = other ? peer_of(other, member->log->rank) : NULL;
    if (!other || (!theirs && other->log->has_lost_peers) ||
        (theirs && (is_send ? theirs->receive : theirs->send).number >= own->number))
        return;
    mark_waiting(stalls, member);
    int64_t since = started_at(member, own);
    add_lag(stalls, (lag_t){other, member, own, true, 1, 1, since,
                            process_of(stalls->job, member)->until - since});
}

/* A first transfer with a peer hangs while it connects, before the host says who the peer is. */
static bool is_connecting(const job_t *job, const member_t *member)
{
    return has_announced(member, true) &&
           process_of(job, member)->until - started_at(member, &member->log->announced) >=
               job->patience;
}

static void find_lags(stalls_t *stalls, const comm_t *comm)
{
    if (!comm->has_mismatch)
        find_collective_lags(stalls, comm);
    EACH_MEMBER (it, comm) {
        actor_t *actor = &stalls->actors[it->actor];
        int64_t last_start = last_start_of(it);
        actor->last_start = last_start > actor->last_start ? last_start : actor->last_start;
        if (comm->has_mismatch || is_connecting(stalls->job, it))
            mark_waiting(stalls, it);
        for (size_t i = 0; i < it->peer_count; i++) {
            find_transfer_lag(stalls, it, &it->peers[i].send, true);
            find_transfer_lag(stalls, it, &it->peers[i].receive, false);
        }
    }
}

static bool is_starter_in_cycle(const stalls_t *stalls, const lag_t *lag)
{
    if (lag->is_transfer)
        return stalls->actors[lag->starter->actor].is_in_cycle;
    EACH_MEMBER (it, lag->absent->comm)
        if (count_started(it) > count_started(lag->absent) && stalls->actors[it->actor].is_in_cycle)
            return true;
    return false;
}

/* Drops the actors that none of the rest waits for. That leaves cycles, and what they wait for. */
static void find_cycles(stalls_t *stalls)
{
    size_t actor_count = stalls->job->comms.actor_count;
    for (size_t i = 0; i < actor_count; i++)
        stalls->actors[i].is_in_cycle = stalls->actors[i].waits;
    for (bool has_dropped = true; has_dropped;) {
        for (const lag_t *it = stalls->lags; it < stalls->lags + stalls->count; it++)
            stalls->actors[it->absent->actor].is_awaited |= is_starter_in_cycle(stalls, it);
        has_dropped = false;
        for (actor_t *it = stalls->actors; it < stalls->actors + actor_count; it++) {
            has_dropped |= it->is_in_cycle && !it->is_awaited;
            it->is_in_cycle &= it->is_awaited;
            it->is_awaited = false;
        }
    }
}

static bool has_fallen(const stalls_t *stalls, const member_t *member)
{
    return process_of(stalls->job, member)->blame <= BLAME_FROZEN;
}

/* Whether `a` is the better one to report. A rank that waits elsewhere explains the least. */
static bool is_better(const stalls_t *stalls, const lag_t *a, const lag_t *b)
{
    int order = has_fallen(stalls, b->absent) - has_fallen(stalls, a->absent);
    order = order ? order
                  : stalls->actors[a->absent->actor].waits - stalls->actors[b->absent->actor].waits;
    if (!order && stalls->actors[a->absent->actor].waits)
        order = b->is_transfer - a->is_transfer;
    if (!order && a->is_transfer == b->is_transfer)
        order = compare_numbers(a->absentees * b->starters, b->absentees * a->starters);
    return (order ? order : compare_times(a->since, b->since)) < 0;
}

static void append_lag(tenon_text_t *text, const job_t *job, const lag_t *lag)
{
    const comm_t *comm = lag->absent->comm;
    if (lag->is_transfer) {
        const tenon_peer_t *peer = peer_of(lag->starter, lag->absent->log->rank);
        bool is_send = peer && lag->operation == &peer->send;
        tenon_print(text, "has not started the %s for ", is_send ? "receive" : "send");
    } else {
        tenon_print(text, "has not started ");
    }
    append_full_name(text, lag->starter, lag->operation);
    append_size(text, lag->starter, lag->operation);
    tenon_print(text, ", which ");
    append_others(text, comm, lag->starter, lag->starters);
    tenon_print(text, " started %s ago.", age_of(job, lag->since).text);
}

/* The collective of another communicator that the absent rank waits in, or NULL. */
static const lag_t *find_detour(const stalls_t *stalls, const lag_t *lag, const member_t **member)
{
    for (const lag_t *it = stalls->lags; it < stalls->lags + stalls->count; it++) {
        if (it->is_transfer || !stalls->actors[it->absent->actor].is_in_cycle)
            continue;
        EACH_MEMBER (each, it->absent->comm) {
            *member = each;
            if (each->actor == lag->absent->actor &&
                count_started(each) > count_started(it->absent))
                return it;
        }
    }
    return NULL;
}

static bool may_wait_for_untraced(const job_t *job, const member_t *member)
{
    for (size_t i = 0; i < job->comms.member_count; i++) {
        const member_t *it = &job->comms.members[i];
        if (it->actor == member->actor && it->comm->count < it->comm->size && !it->log->closed &&
            last_start_of(it) > last_start_of(member))
            return true;
    }
    return false;
}

/* Gives false if the lag is that of a job which runs. Else `doubt` says if it might be. */
static bool has_lasted(const stalls_t *stalls, const lag_t *lag, const char **doubt)
{
    const job_t *job = stalls->job;
    const process_t *absent = process_of(job, lag->absent);
    /* A transfer may be posted long in advance, so only the absent rank's own clock can tell. */
    int64_t now = absent->state == PROCESS_RUNNING || lag->is_transfer ? absent->until : job->now;
    bool was_missed = absent->died_first && lag->waited >= CLEARLY_EARLIER;
    bool is_final = absent->state == PROCESS_EXITED || lag->absent->log->closed ||
                    (has_fallen(stalls, lag->absent) && (!absent->doubt || was_missed));
    bool is_young = lag->waited < job->patience || now - last_start_of(lag->absent) < job->patience;
    if (lag->absent->comm->is_replayed)
        *doubt = "This communicator replays graphs, and not every rank is told of each replay.";
    else if (is_final)
        *doubt = NULL;
    else if (absent->is_frozen && absent->doubt)
        *doubt = absent->doubt;
    else if (is_young)
        *doubt = "The job ended right then, so that rank may only have been a little late.";
    else if (now - stalls->actors[lag->absent->actor].last_start < job->patience)
        *doubt = "That rank is still starting other things, so it may come to this one.";
    else if (lag->absentees > lag->starters && lag->starters > 1 &&
             !stalls->actors[lag->absent->actor].waits)
        *doubt = "Most ranks have not started it, so they may all be held up by something else.";
    else if (may_wait_for_untraced(job, lag->absent))
        *doubt = "That rank may itself be waiting for one that has no trace here.";
    return is_final || !is_young || !job->is_live;
}

static void report_lag(stalls_t *stalls, const lag_t *lag)
{
    job_t *job = stalls->job;
    const char *doubt = NULL;
    if (!has_lasted(stalls, lag, &doubt))
        return;
    bool is_fallen = has_fallen(stalls, lag->absent);
    const member_t *own = NULL;
    const lag_t *detour = is_fallen ? NULL : find_detour(stalls, lag, &own);
    bool is_alone = lag->starters == 1 && lag->absentees > 1 && !detour && !is_fallen;
    blame_t blame = lag->is_transfer ? BLAME_UNMATCHED
                    : detour         ? BLAME_OPPOSITE_ORDER
                    : is_alone       ? BLAME_STARTED_ALONE
                                     : BLAME_NOT_STARTED;
    tenon_text_t text = TENON_TEXT(LINE_SIZE);
    append_member(&text, is_alone ? lag->starter : lag->absent);
    if (is_alone) {
        tenon_print(&text, " started ");
        append_full_name(&text, lag->starter, lag->operation);
        append_size(&text, lag->starter, lag->operation);
        tenon_print(&text, " %s ago, and none of ", age_of(job, lag->since).text);
        append_others(&text, lag->absent->comm, lag->absent, lag->absentees);
        tenon_print(&text, " has.");
    } else {
        tenon_print(&text, " ");
        append_lag(&text, job, lag);
    }
    if (lag->absentees > 1 && !is_alone)
        tenon_print(&text, " %zu more %s not started it either.", lag->absentees - 1,
                    lag->absentees == 2 ? "rank has" : "ranks have");
    if (detour) {
        tenon_print(&text, " It waits in ");
        append_full_name(&text, own, nth_started(own, count_started(detour->absent)));
        tenon_print(&text, " instead: %s.",
                    lag->is_transfer ? "one of the two ranks is out of step"
                                     : "it skipped one, or uses the two in the opposite order");
    }
    finding_t *finding = add_finding(job, blame, is_alone ? lag->starter : lag->absent, &text);
    finding->since = lag->since;
    finding->doubt = doubt;
}

/* Each rank that waits for nobody gets the lag that shows it best. One lag may cover several. */
static size_t report_roots(stalls_t *stalls)
{
    size_t actor_count = stalls->job->comms.actor_count;
    const lag_t **best = allocate(actor_count, sizeof(lag_t *));
    for (const lag_t *it = stalls->lags; it < stalls->lags + stalls->count; it++) {
        size_t actor = it->absent->actor;
        if ((!stalls->actors[actor].waits || has_fallen(stalls, it->absent)) &&
            (!best[actor] || is_better(stalls, it, best[actor])))
            best[actor] = it;
    }
    size_t count = 0;
    for (;; count++) {
        const lag_t *next = NULL;
        for (size_t i = 0; i < actor_count; i++)
            next = best[i] && (!next || is_better(stalls, best[i], next)) ? best[i] : next;
        if (!next)
            break;
        report_lag(stalls, next);
        for (size_t i = 0; i < actor_count; i++)
            best[i] = best[i] && best[i]->operation == next->operation ? NULL : best[i];
    }
    free((void *)best);
    return count;
}

static void report_cycle(stalls_t *stalls)
{
    const lag_t *best = NULL;
    find_cycles(stalls);
    for (const lag_t *it = stalls->lags; it < stalls->lags + stalls->count; it++)
        if (stalls->actors[it->absent->actor].is_in_cycle && is_starter_in_cycle(stalls, it) &&
            (!best || is_better(stalls, it, best)))
            best = it;
    if (best)
        report_lag(stalls, best);
}

static void report_connecting(job_t *job, const member_t *member)
{
    const tenon_operation_t *call = &member->log->announced;
    tenon_text_t text = TENON_TEXT(LINE_SIZE);
    append_member(&text, member);
    tenon_print(&text, " called %s", operation_name(member, call));
    append_size(&text, member, call);
    tenon_print(&text,
                " on communicator 0x%" PRIx64
                " %s ago, and is still connecting: its peer has made no matching call.",
                member->comm->id, age_of(job, started_at(member, call)).text);
    finding_t *finding = add_finding(job, BLAME_UNMATCHED, member, &text);
    finding->since = started_at(member, call);
    if (member->log->announcements > 1 || member->comm->is_replayed)
        finding->doubt =
            "It is one of a group of calls, and any of them may be the one that waits.";
}

void find_stalls(job_t *job)
{
    const comm_set_t *comms = &job->comms;
    stalls_t stalls = {job, allocate(comms->actor_count, sizeof(actor_t)), NULL, 0};
    for (size_t i = 0; i < comms->count; i++)
        find_lags(&stalls, &comms->comms[i]);
    size_t roots = report_roots(&stalls);
    for (size_t i = 0; i < comms->member_count; i++)
        if (is_connecting(job, &comms->members[i]) && !comms->members[i].log->closed)
            report_connecting(job, &comms->members[i]);
    if (!roots && !job->finding_count)
        report_cycle(&stalls);
    free(stalls.lags);
    free(stalls.actors);
}
