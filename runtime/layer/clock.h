/* Stamps are raw ticks. The trace's header holds the line that maps them to the time of day. */
#ifndef TENON_CLOCK_H
#define TENON_CLOCK_H

#include "state.h"

#pragma GCC visibility push(hidden)

/* Between these two, a thread keeps the header's heartbeat and the rate of its clock up to date. */
void tenon_clock_start(tenon_tracer_t *tracer);
void tenon_clock_stop(tenon_tracer_t *tracer);
void tenon_clock_measure(tenon_tracer_t *tracer);
uint64_t tenon_clock_ns(clockid_t clock);

static inline uint64_t tenon_read_ticks(const tenon_clock_t *clock)
{
#ifdef __x86_64__
    if (LIKELY(clock->uses_tsc))
        return __builtin_ia32_rdtsc();
#endif
    (void)clock;
    return tenon_clock_ns(CLOCK_MONOTONIC);
}

#pragma GCC visibility pop

#endif
