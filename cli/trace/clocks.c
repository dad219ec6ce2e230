/* A trace starts from its machine's wall clock. This puts that right where there is a better one.
 */
#include "runtime/layer/identity.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/trace/trace.h"

/* A heartbeat that is further from the present than this needs an explanation. */
#define LATE (4 * (int64_t)TENON_HEARTBEAT_NS)
#define LOOK_EVERY_US 20000
#define LOOKS 50

int64_t time_of_day(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

static void shift(trace_t *trace, uint64_t by)
{
    uint64_t origin = trace->header.origin_ns + by;
    if (origin < UINT64_C(1) << 62)
        trace->header.origin_ns = origin;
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
    }
    for (int looks = 0; doubtful && looks < LOOKS; looks++) {
        usleep(LOOK_EVERY_US);
        for (trace_t *it = set->traces; it < set->traces + set->count; it++) {
            if (!it->is_frozen || !look_again(it))
                continue;
            it->is_frozen = false;
            doubtful--;
            if (llabs(lag_of(it)) > LATE)
                shift(it, (uint64_t)lag_of(it));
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
