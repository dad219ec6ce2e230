#include "backends/yaksa_gpudriver/reach.h"

static const tenon_device_t *const runtime = &TENON_DEVICE;

/* Memory of one kind. `shift` leads from its addresses to the device's own for it. */
typedef struct {
    uintptr_t start, end;
    uintptr_t shift;
    tenon_place_t place;
} range_t;

/* The runs of one side, which all have to be like the first. */
typedef struct {
    range_t first, latest;
    bool is_target;
    bool reachable;
} survey_t;

/* Empty for pageable memory. */
static range_t range_at(uintptr_t address, known_t known)
{
    range_t range = {.place = {TENON_MEMORY_DEVICE, -1}};
    void *on_device = (void *)address, *base = NULL;
    size_t size = 0;
    if (known == KNOWN_TO_BE_ON_DEVICE)
        return (range_t){.end = UINTPTR_MAX};
    if ((known == KNOWN_NOTHING && runtime->locate(on_device, &range.place)) ||
        range.place.kind == TENON_MEMORY_PAGEABLE ||
        (range.place.kind == TENON_MEMORY_PINNED &&
         runtime->device_address(on_device, &on_device)) ||
        runtime->bounds(on_device, &base, &size))
        return (range_t){0};
    range.shift = (uintptr_t)on_device - address;
    range.start = (uintptr_t)base - range.shift;
    range.end = range.start + size;
    return range;
}

size_t size_in_one_range(const void *address, size_t size)
{
    range_t range = range_at((uintptr_t)address, KNOWN_NOTHING);
    return range.end && range.end - (uintptr_t)address < size ? range.end - (uintptr_t)address
                                                              : size;
}

static bool holds(range_t range, uintptr_t start, uintptr_t end)
{
    return start >= range.start && end <= range.end;
}

/* Memory on some other GPU counts as out of reach. */
static bool covers(survey_t *survey, uintptr_t start, uintptr_t end)
{
    const range_t *first = &survey->first;
    range_t *range = &survey->latest;
    for (; start < end; start = range->end) {
        if (!holds(*range, start, start + 1))
            *range = range_at(start, KNOWN_NOTHING);
        if (!range->end || range->shift != first->shift ||
            (range->place.device >= 0 && range->place.device != first->place.device))
            return false;
    }
    return true;
}

static void survey_run(void *context, void *to, const void *from, size_t size)
{
    survey_t *survey = context;
    uintptr_t start = (uintptr_t)(survey->is_target ? to : from);
    survey->reachable = survey->reachable && covers(survey, start, start + size);
}

static reach_t reach(const tenon_job_t *job, bool laid_out, known_t known, uintptr_t *shift)
{
    const uintptr_t address = (uintptr_t)(laid_out ? job->laid_out : job->packed);
    const tenon_bounds_t bounds =
        laid_out ? job->nest.bounds : (tenon_bounds_t){0, (int64_t)job->nest.size};
    const uintptr_t start = address + (uintptr_t)bounds.lowest,
                    end = address + (uintptr_t)bounds.end;

    range_t first = range_at(start, known);
    *shift = first.shift;
    if (!first.end || holds(first, start, end))
        return first.end ? REACHES_ALL : REACHES_TOO_LITTLE;

    /* It spans several ranges, and its gaps may be in none. */
    first = range_at(start, KNOWN_NOTHING);
    survey_t survey = {first, first, .is_target = laid_out == job->unpack, .reachable = true};
    if (covers(&survey, start, end))
        return REACHES_ALL;
    tenon_job_visit(job, survey_run, &survey);
    return survey.reachable ? REACHES_RUNS : REACHES_TOO_LITTLE;
}

reach_t reach_buffers(tenon_job_t *job, knowledge_t knowledge)
{
    uintptr_t laid_out_shift = 0, packed_shift = 0;
    reach_t laid_out = reach(job, true, knowledge.laid_out, &laid_out_shift);
    if (!laid_out || !reach(job, false, knowledge.packed, &packed_shift))
        return REACHES_TOO_LITTLE;
    job->laid_out = (char *)((uintptr_t)job->laid_out + laid_out_shift);
    job->packed = (char *)((uintptr_t)job->packed + packed_shift);
    return laid_out;
}
