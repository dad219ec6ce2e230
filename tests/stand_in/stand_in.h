/*
 * A stand-in for the CUDA and HIP runtimes, as its tests see it. docs/devices.md describes it
 * and its settings.
 */
#ifndef TENON_TESTS_STAND_IN_STAND_IN_H
#define TENON_TESTS_STAND_IN_STAND_IN_H

#include <stddef.h>
#include <stdint.h>

/* A test may read and reset these while no work is queued. */
typedef struct {
    _Atomic unsigned contexts;        /* a bit for each device that has one */
    _Atomic unsigned pointer_queries; /* calls that ask about an address */
    _Atomic unsigned launches;

    /* Each thread's accesses count. Those in this range are data, and other loads are look-ups. */
    const void *data;
    size_t data_size;
    _Atomic uint64_t loads;
    _Atomic uint64_t stores;
    _Atomic uint64_t look_ups;
    /* The longest chain of loads in any warp, where each had to wait for the one before. */
    _Atomic unsigned round_trips;
} stand_in_counts_t;

#pragma GCC visibility push(default)

stand_in_counts_t *stand_in_counts(void);

/* Plays a kernel: runs `run` on a copy of `data` in the stream's order. Gives the runtime's code.
 */
int stand_in_enqueue(void *stream, void (*run)(void *data), const void *data, size_t size);

#pragma GCC visibility pop

#endif
