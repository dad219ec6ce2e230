/* A collective waits for its last rank. This finds the one that is most often last. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/trace/job.h"

typedef struct {
    size_t compared;
    const member_t *member; /* NULL if there is nothing to compare */
    size_t times_last;
    int64_t lateness; /* its median, when it is last */
    const char *doubt;
} straggler_t;

static int compare_durations(const void *a, const void *b)
{
    return compare_times(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t median_of(int64_t *times, size_t count)
{
    sort(times, count, sizeof *times, compare_durations);
    return times[(count - 1) / 2];
}

/* How long after the median rank it started the nth collective. */
static int64_t lateness_of(const member_t *last, uint64_t n)
{
    const comm_t *comm = last->comm;
    int64_t *starts = allocate(comm->count, sizeof *starts);
    EACH_MEMBER (it, comm)
        starts[it - comm->members] = started_at(it, collective_at(it, n));
    int64_t lateness = started_at(last, collective_at(last, n)) - median_of(starts, comm->count);
    free(starts);
    return lateness;
}

/* All ranks open a communicator at about one moment, so a clock that is ahead shows there too. */
static bool may_be_its_clock(const member_t *late, int64_t lateness)
{
    int64_t *others = allocate(late->comm->count, sizeof *others);
    size_t count = 0;
    EACH_MEMBER (it, late->comm)
        if (it->trace->header.machine != late->trace->header.machine)
            others[count++] = trace_time(it->trace, it->log->opened);
    bool may_be = count && trace_time(late->trace, late->log->opened) - median_of(others, count) >=
                               lateness / 2;
    free(others);
    return may_be;
}

static straggler_t find_straggler(const comm_t *comm)
{
    straggler_t found = {0};
    const member_t *lasts[TENON_HISTORY];
    size_t *counts = allocate(comm->count, sizeof *counts);
    uint64_t common = comm->count > 1 && !comm->is_replayed ? common_count(comm) : 0;
    for (const member_t *last; found.compared < common && found.compared < TENON_HISTORY &&
                               (last = last_to_start(comm, common - 1 - found.compared));) {
        lasts[found.compared++] = last;
        if (++counts[last - comm->members] > found.times_last) {
            found.times_last++;
            found.member = last;
        }
    }
    free(counts);

    int64_t latenesses[TENON_HISTORY];
    size_t count = 0;
    for (size_t i = 0; i < found.compared; i++)
        if (lasts[i] == found.member)
            latenesses[count++] = lateness_of(found.member, common - 1 - i);
    found.lateness = count ? median_of(latenesses, count) : 0;
    if (found.member && may_be_its_clock(found.member, found.lateness))
        found.doubt = "Its machine's clock may be ahead by that much.";
    return found;
}

void print_arrivals(FILE *out, const comm_set_t *set)
{
    const char *separator = "\n";
    for (const comm_t *comm = set->comms; comm < set->comms + set->count; comm++) {
        straggler_t found = find_straggler(comm);
        if (!found.member)
            continue;
        tenon_text_t name = TENON_TEXT(512);
        append_member(&name, found.member);
        fprintf(out, "%sCommunicator 0x%" PRIx64 " of %s ranks: ", separator, comm->id,
                count_figure(comm->size).text);
        fprintf(out, "%s was last to start %s of the latest %s collective%s, typically by %s.",
                name.start, count_figure(found.times_last).text, count_figure(found.compared).text,
                plural(found.compared), duration_figure(found.lateness).text);
        fprintf(out, "%s%s\n", found.doubt ? " " : "", found.doubt ? found.doubt : "");
        separator = "";
    }
}

json_t *arrivals_json(const comm_set_t *set)
{
    json_t *list = json_array();
    for (const comm_t *comm = set->comms; comm < set->comms + set->count; comm++) {
        straggler_t found = find_straggler(comm);
        json_t *json =
            json_pack("{s:o, s:I, s:I, s:I}", "id", json_sprintf("0x%" PRIx64, comm->id), "ranks",
                      (json_int_t)comm->size, "collectives", (json_int_t)common_count(comm),
                      "compared", (json_int_t)found.compared);
        if (found.member)
            json_object_update_new(json, json_pack("{s:i, s:I, s:I}", "last_rank",
                                                   found.member->log->rank, "times_last",
                                                   (json_int_t)found.times_last, "late_ns",
                                                   (json_int_t)found.lateness));
        if (found.doubt)
            json_object_set_new(json, "doubt", json_string(found.doubt));
        json_array_append_new(list, json);
    }
    return list;
}
