/* A trace starts from its machine's wall clock. This corrects that, where there is a better one. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/trace/comms.h"
#include "runtime/layer/clock.h"
#include "runtime/layer/identity.h"

/* A heartbeat that is further from the present than this needs an explanation. */
#define LATE (4 * (int64_t)TENON_HEARTBEAT_NS)
#define LOOK_EVERY_US 20000
#define LOOKS 50

int64_t time_of_day(void)
{
    return (int64_t)tenon_clock_ns(CLOCK_REALTIME);
}

static void shift(trace_t *trace, uint64_t by)
{
    uint64_t origin = trace->header.origin_ns + by;
    if (origin < UINT64_C(1) << 62)
        trace->header.origin_ns = origin;
}

static void shift_machine(trace_set_t *set, const trace_t *one, int64_t by)
{
    for (trace_t *it = set->traces; it < set->traces + set->count; it++) {
        if (it != one && (!one->header.machine || it->header.machine != one->header.machine))
            continue;
        it->is_aligned = true;
        if (llabs(by) > LATE)
            shift(it, (uint64_t)by);
    }
}

/* When its machine started, by the process's own wall clock. */
static uint64_t boot_time(const trace_t *trace)
{
    return trace->header.origin_ns - trace->header.origin_monotonic;
}

static int compare_boots(const void *left, const void *right)
{
    const trace_t *a = left;
    const trace_t *b = right;
    int order = compare_numbers(a->header.machine, b->header.machine);
    return order ? order : compare_times((int64_t)boot_time(a), (int64_t)boot_time(b));
}

/* Processes of one machine share a monotonic clock, so they all take their median's wall clock. */
static void align_machines(trace_set_t *set)
{
    sort(set->traces, set->count, sizeof(trace_t), compare_boots);
    for (size_t first = 0, end = 0; first < set->count; first = end) {
        uint64_t machine = set->traces[first].header.machine;
        while (end < set->count && set->traces[end].header.machine == machine)
            end++;
        uint64_t median = boot_time(&set->traces[(first + end) / 2]);
        for (size_t i = first; machine && i < end; i++)
            shift(&set->traces[i], median - boot_time(&set->traces[i]));
    }
}

/* Gives whether the heart has beaten since the last look. */
static bool look_again(trace_t *trace)
{
    tenon_header_t now;
    if (pread(trace->descriptor, &now, sizeof now, 0) != sizeof now ||
        !(now.ns_per_tick > 0 && now.ns_per_tick < 1e6))
        return false;
    bool has_beaten = now.heartbeat != trace->header.heartbeat;
    trace->header.heartbeat = now.heartbeat;
    trace->header.ns_per_tick = now.ns_per_tick;
    return has_beaten;
}

static int64_t lag_of(const trace_t *trace)
{
    return time_of_day() - trace_time(trace, trace->header.heartbeat);
}

/*
 * A live process whose heartbeat is not of the present has a clock that is off, or does not run.
 * Watching it for a second tells which.
 */
static void watch_live(trace_set_t *set)
{
    size_t doubtful = 0;
    for (trace_t *it = set->traces; it < set->traces + set->count; it++) {
        if (!it->is_live || !it->header.heartbeat || it->header.is_stopped)
            continue;
        look_again(it);
        it->is_frozen = llabs(lag_of(it)) > LATE;
        doubtful += it->is_frozen;
        if (!it->is_frozen && !it->is_aligned)
            shift_machine(set, it, 0);
    }
    for (int looks = 0; doubtful && looks < LOOKS; looks++) {
        usleep(LOOK_EVERY_US);
        for (trace_t *it = set->traces; it < set->traces + set->count; it++) {
            if (!it->is_frozen || !look_again(it))
                continue;
            it->is_frozen = false;
            doubtful--;
            if (!it->is_aligned)
                shift_machine(set, it, lag_of(it));
        }
    }
}

void traces_align(trace_set_t *set)
{
    align_machines(set);
    watch_live(set);
    tenon_header_t here = {0};
    tenon_identify(&here);
    for (trace_t *it = set->traces; it < set->traces + set->count; it++) {
        it->is_stale = it->is_frozen && it->header.machine != here.machine;
        it->is_frozen &= !it->is_stale;
    }
}

typedef struct {
    trace_t *trace;
    comm_head_t head;
    int64_t since_origin;
} opening_t;

static int64_t time_of(const opening_t *opening)
{
    return (int64_t)opening->trace->header.origin_ns + opening->since_origin;
}

static int compare_places(const void *left, const void *right)
{
    const comm_head_t *a = &((const opening_t *)left)->head;
    const comm_head_t *b = &((const opening_t *)right)->head;
    return a->id != b->id ? compare_numbers(a->id, b->id) : compare_times(a->rank, b->rank);
}

static int compare_moments(const void *a, const void *b)
{
    return compare_times(time_of(a), time_of(b));
}

/* Goes by a machine that is already aligned, or else by the median rank. */
static void align_openings(trace_set_t *set, opening_t *openings, size_t count)
{
    if (count < 2)
        return;
    for (size_t i = 1; i < count; i++)
        if (openings[i].head.rank == openings[i - 1].head.rank)
            return; /* several runs have used this number */
    sort(openings, count, sizeof *openings, compare_moments);
    const opening_t *anchor = &openings[count / 2];
    for (size_t i = 0; i < count && !anchor->trace->is_aligned; i++)
        anchor = openings[i].trace->is_aligned ? &openings[i] : anchor;
    if (!anchor->trace->is_aligned)
        shift_machine(set, anchor->trace, 0);
    for (size_t i = 0; i < count; i++)
        if (!openings[i].trace->is_aligned)
            shift_machine(set, openings[i].trace, time_of(anchor) - time_of(&openings[i]));
}

/* The ranks of a communicator wait for each other to create it, so they open it at one moment. */
void traces_align_by_comms(trace_set_t *set)
{
    opening_t *openings = NULL;
    size_t count = 0;
    for (trace_t *it = set->traces; it < set->traces + set->count; it++) {
        comm_head_t head;
        for (size_t i = it->first_comm; i < it->block_count; i++) {
            if (!comm_read_head(it, i, &head))
                continue;
            openings = grown(openings, count, sizeof *openings);
            openings[count++] = (opening_t){it, head, head.opened - (int64_t)it->header.origin_ns};
        }
    }
    sort(openings, count, sizeof *openings, compare_places);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && openings[end].head.id == openings[first].head.id)
            end++;
        align_openings(set, &openings[first], end - first);
    }
    free(openings);
}
