/* For the benchmarks of the layer. */
#ifndef TENON_TESTS_TRACE_TIMING_H
#define TENON_TESTS_TRACE_TIMING_H

#include <time.h>

#define CALLS 20000

/* Makes CALLS calls. */
typedef void work_t(const void *argument);

/* The limit for a record, which says when its call began and ended. */
static inline void clock_reads(const void *argument)
{
    (void)argument;
    for (int i = 0; i < 2 * CALLS; i++) {
#ifdef __x86_64__
        __builtin_ia32_rdtsc();
#else
        clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
#endif
    }
}

static inline double time_per_call(work_t *work, const void *argument)
{
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    work(argument);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
           CALLS;
}

#endif
