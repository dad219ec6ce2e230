/*
 * What a family's benchmarks are written against. Two ranks of `tenon bench` run the same code, and
 * rank 0 keeps the time. As a host does, they see every plugin at one version, through the steps:
 * the guards and reports of a caller would be timed along with the plugin.
 */
#ifndef TENON_SUITES_BENCH_H
#define TENON_SUITES_BENCH_H

#include "suites/check.h"

/* Transfers in flight on a connection. */
enum {
    BENCH_WINDOW = 8
};

/* The memory of one rank, which every plugin registers. */
typedef struct {
    char *outgoing;
    char *incoming;
    size_t size; /* of each */
} bench_memory_t;

typedef struct {
    const char *name;  /* in JSON */
    const char *title; /* in text */
    /*
     * Repeats the operation `count` times and gives the seconds that took. A test that has
     * `samples` also writes the seconds of each there.
     */
    double (*run)(void *link, size_t size, size_t count, double *samples);
    bool has_samples;
    bool has_no_size;
} bench_test_t;

/* A family's way of joining the two ranks, and what can be measured then. */
typedef struct bench_suite {
    const char *name; /* for --only */
    int version;      /* that `open` is given, whatever the plugin's own */
    void *(*open)(const void *table, int device, const bench_memory_t *memory);
    /* Moves `size` bytes from `outgoing` of rank 0 to `incoming` of rank 1. */
    void (*carry)(void *link, size_t size);
    void (*close)(void *link);
    bench_test_t tests[2];
} bench_suite_t;

#pragma GCC visibility push(default)

int peers_rank(void) FROM_TENON(peers_rank);

/* Gives `mine` to the other rank, and waits for what that gives. */
void peers_swap(const void *mine, void *theirs, size_t size) FROM_TENON(peers_swap);

/* Belongs in every polling loop. `polls` starts at 0. */
void peers_idle(unsigned *polls) FROM_TENON(peers_idle);

/* Ends the run with a message. */
CHECK_PRINTF(1) _Noreturn void peers_fail(const char *format, ...) FROM_TENON(peers_fail);

/* Ends the run unless `result` is the family's for success. */
void bench_check(const char *plugin, const char *slot, int64_t result) FROM_TENON(bench_check);

#pragma GCC visibility pop

#define BENCH_CALL(table, slot, ...) bench_check((table)->name, #slot, (table)->slot(__VA_ARGS__))

static inline void bench_require_device(const char *plugin, int device, int count)
{
    if (device >= count)
        peers_fail("%s has no device %d: it reports %d", plugin, device, count);
}

/* Where transfer `number` goes: those in flight do not overlap, as far as the memory allows. */
static inline size_t bench_offset(const bench_memory_t *memory, size_t size, size_t number)
{
    return size == 0 ? 0 : number % BENCH_WINDOW % (memory->size / size) * size;
}

#endif
