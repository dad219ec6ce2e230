#include "cli/trace/comms.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define HEAD_SIZE offsetof(tenon_comm_t, announced)
#define MOST_COLLECTIVES (UINT64_C(1) << 62)

static bool read_head(trace_t *trace, const block_t *block, tenon_comm_t *log)
{
    return block->header.used >= sizeof *log &&
           trace_read(trace, block, log, 0, HEAD_SIZE) == HEAD_SIZE && log->id && log->rank >= 0 &&
           log->rank < INT32_MAX && log->collectives < MOST_COLLECTIVES;
}

/* A host that does not give the size has at least as many ranks as the highest says. */
static int size_of(const tenon_comm_t *log)
{
    return log->size > log->rank ? log->size : log->rank + 1;
}

bool comm_read_head(trace_t *trace, size_t block, comm_head_t *head)
{
    tenon_comm_t log;
    if (!read_head(trace, &trace->blocks[block], &log))
        return false;
    *head = (comm_head_t){log.id, log.rank, size_of(&log), trace_time(trace, log.opened)};
    return true;
}

static int rank_of(const tenon_peer_t *peer)
{
    return peer->send.number ? peer->send.rank : peer->receive.rank;
}

static int compare_peers(const void *a, const void *b)
{
    return compare_times(rank_of(a), rank_of(b));
}

static void read_peers(member_t *member, trace_t *trace, const block_t *block)
{
    size_t room = block->header.used - sizeof(tenon_comm_t);
    tenon_peer_t *all = allocate(room, 1);
    size_t count = trace_read(trace, block, all, sizeof(tenon_comm_t), room) / sizeof *all;
    for (size_t i = 0; i < count; i++) {
        if (!all[i].send.number && !all[i].receive.number)
            continue;
        member->peers = grown(member->peers, member->peer_count, sizeof *all);
        member->peers[member->peer_count++] = all[i];
    }
    free(all);
    sort(member->peers, member->peer_count, sizeof *all, compare_peers);
}

/* Names go to terminals and into JSON as they are. */
static void clean_names(tenon_comm_t *log)
{
    for (tenon_name_t *name = log->names; name < log->names + TENON_COMM_NAMES; name++) {
        name->text[sizeof name->text - 1] = '\0';
        for (char *at = name->text; *at; at++)
            if (!isascii(*at) || !(isalnum(*at) || strchr(" _-.", *at)))
                *at = '?';
    }
}

/* A live writer goes on meanwhile, so its head is read before and after the history. */
static bool read_member(member_t *member, trace_t *trace, const block_t *block)
{
    tenon_comm_t *log = allocate(1, sizeof *log);
    tenon_comm_t after;
    const size_t rest = sizeof *log - HEAD_SIZE;
    if (!read_head(trace, block, log) ||
        trace_read(trace, block, (char *)log + HEAD_SIZE, HEAD_SIZE, rest) != rest ||
        !read_head(trace, block, &after) || after.opened != log->opened) {
        free(log);
        return false;
    }
    clean_names(log);
    if (after.collectives != log->collectives)
        log->announcements = 0;
    *member = (member_t){.trace = trace, .log = log};
    member->oldest = after.collectives < TENON_HISTORY ? 0 : after.collectives - TENON_HISTORY + 1;
    member->oldest = member->oldest < log->collectives ? member->oldest : log->collectives;
    read_peers(member, trace, block);
    return true;
}

static void free_member(member_t *member)
{
    free(member->log);
    free(member->peers);
}

/* Of two that are the same rank of the same communicator, the newer comes first. */
static int compare_members(const void *left, const void *right)
{
    const member_t *a = left;
    const member_t *b = right;
    int order = compare_numbers(a->trace->run, b->trace->run);
    order = order ? order : compare_numbers(a->log->id, b->log->id);
    order = order ? order : compare_times(a->log->rank, b->log->rank);
    return order ? order
                 : compare_times(trace_time(b->trace, b->log->opened),
                                 trace_time(a->trace, a->log->opened));
}

static void group_members(comm_set_t *set)
{
    size_t kept = 0;
    comm_t *comm = NULL;
    set->comms = allocate(set->member_count, sizeof(comm_t));
    for (size_t i = 0; i < set->member_count; i++) {
        member_t member = set->members[i];
        if (!comm || comm->id != member.log->id || comm->members->trace->run != member.trace->run) {
            comm = &set->comms[set->count++];
            *comm = (comm_t){.id = member.log->id, .members = &set->members[kept]};
        } else if (set->members[kept - 1].log->rank == member.log->rank) {
            free_member(&member);
            continue;
        }
        member.comm = comm;
        set->members[kept++] = member;
        comm->count++;
        comm->is_replayed |= member.log->is_replayed;
        if ((size_t)size_of(member.log) > comm->size)
            comm->size = (size_t)size_of(member.log);
    }
    set->member_count = kept;
}

static int compare_actors(const void *left, const void *right)
{
    const member_t *a = *(member_t *const *)left;
    const member_t *b = *(member_t *const *)right;
    int order = compare_numbers(a->trace->process, b->trace->process);
    return order || !a->shares_process ? order : compare_times(a->log->rank, b->log->rank);
}

/* A process is one actor, unless it drives several ranks. Then nothing but the rank tells them
 * apart. */
static void number_actors(comm_set_t *set, size_t process_count)
{
    const comm_t **last_comm = allocate(process_count, sizeof(comm_t *));
    bool *is_shared = allocate(process_count, sizeof(bool));
    member_t **sorted = allocate(set->member_count, sizeof(member_t *));
    size_t widest = 0;
    for (size_t i = 0; i < set->member_count; i++) {
        const member_t *it = sorted[i] = &set->members[i];
        is_shared[it->trace->process] |= last_comm[it->trace->process] == it->comm;
        last_comm[it->trace->process] = it->comm;
        widest = it->comm->size > widest ? it->comm->size : widest;
    }
    for (size_t i = 0; i < set->member_count; i++) {
        sorted[i]->shares_process = is_shared[sorted[i]->trace->process];
        sorted[i]->is_in_widest = sorted[i]->comm->size == widest;
    }
    sort((void *)sorted, set->member_count, sizeof(member_t *), compare_actors);
    for (size_t i = 0; i < set->member_count; i++) {
        set->actor_count += i == 0 || compare_actors((void *)&sorted[i - 1], (void *)&sorted[i]);
        sorted[i]->actor = set->actor_count - 1;
    }
    free((void *)sorted);
    free(is_shared);
    free((void *)last_comm);
}

comm_set_t comms_read(trace_set_t *traces)
{
    size_t most = 0;
    for (size_t i = 0; i < traces->count; i++)
        most += traces->traces[i].block_count - traces->traces[i].first_comm;
    comm_set_t set = {.members = allocate(most, sizeof(member_t))};
    for (trace_t *it = traces->traces; it < traces->traces + traces->count; it++)
        for (size_t i = it->first_comm; i < it->block_count; i++)
            set.member_count += read_member(&set.members[set.member_count], it, &it->blocks[i]);
    sort(set.members, set.member_count, sizeof(member_t), compare_members);
    group_members(&set);
    number_actors(&set, traces->process_count);
    return set;
}

void comms_free(comm_set_t *set)
{
    for (size_t i = 0; i < set->member_count; i++)
        free_member(&set->members[i]);
    free(set->members);
    free(set->comms);
}

static int compare_with_rank(const void *rank, const void *member)
{
    return compare_times(*(const int *)rank, ((const member_t *)member)->log->rank);
}

const member_t *member_of(const comm_t *comm, int rank)
{
    return bsearch(&rank, comm->members, comm->count, sizeof(member_t), compare_with_rank);
}

const tenon_peer_t *peer_of(const member_t *member, int rank)
{
    tenon_peer_t key = {.receive.rank = rank};
    return member->peers
               ? bsearch(&key, member->peers, member->peer_count, sizeof key, compare_peers)
               : NULL;
}

uint64_t common_count(const comm_t *comm)
{
    uint64_t common = UINT64_MAX;
    EACH_MEMBER (it, comm)
        common = it->log->collectives < common ? it->log->collectives : common;
    return common;
}

const member_t *last_to_start(const comm_t *comm, uint64_t n)
{
    const member_t *last = NULL;
    EACH_MEMBER (it, comm) {
        if (!holds_collective(it, n))
            return NULL;
        if (!last ||
            started_at(it, collective_at(it, n)) > started_at(last, collective_at(last, n)))
            last = it;
    }
    return last;
}

static const char *name_at(const member_t *member, uint8_t place)
{
    return place < TENON_COMM_NAMES ? member->log->names[place].text : "";
}

const char *operation_name(const member_t *member, const tenon_operation_t *operation)
{
    const char *name = name_at(member, operation->operation);
    return *name ? name : "operation";
}

figure_t type_name(const member_t *member, const tenon_operation_t *operation)
{
    const char *name = name_at(member, operation->type);
    figure_t figure;
    snprintf(figure.text, sizeof figure.text, "%s", *name ? name : "elements");
    for (char *at = figure.text; *at; at++)
        *at = (char)tolower(*at);
    return figure;
}

void append_name(tenon_text_t *text, const member_t *member, const tenon_operation_t *operation)
{
    tenon_print(text, "%s %s", operation_name(member, operation),
                count_figure(operation->number).text);
}

void append_full_name(tenon_text_t *text, const member_t *member,
                      const tenon_operation_t *operation)
{
    append_name(text, member, operation);
    tenon_print(text, " of communicator 0x%" PRIx64, member->comm->id);
}

void append_size(tenon_text_t *text, const member_t *member, const tenon_operation_t *operation)
{
    tenon_print(text, " (%s %s)", count_figure(operation->count).text,
                type_name(member, operation).text);
}
