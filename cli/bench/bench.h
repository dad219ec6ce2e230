/* The parts of `tenon bench`. Two ranks run the same code, and rank 0 keeps the time. */
#ifndef TENON_TOOLS_BENCH_H
#define TENON_TOOLS_BENCH_H

#include <jansson.h>
#include <stdio.h>

#include "cli/child.h"
#include "cli/command.h"
#include "suites/nccl_net/nccl.h"

/* NCCL keeps this many transfers in flight on a connection. */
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
typedef struct {
    const char *name; /* for --only */
    const tenon_family_t *family;
    int version; /* that `open` is given, whatever the plugin's own */
    void *(*open)(const void *table, int device, const bench_memory_t *memory);
    /* Moves `size` bytes from `outgoing` of rank 0 to `incoming` of rank 1. */
    void (*carry)(void *link, size_t size);
    void (*close)(void *link);
    bench_test_t tests[2];
} bench_suite_t;

extern const bench_suite_t bench_net, bench_rma;

/* peers.c */

typedef struct {
    void (*run)(const void *argument);
    const void *argument;
    double timeout; /* seconds for one small task */
} peers_work_t;

/*
 * Does the work as ranks 0 and 1: the launcher's, or else two on this machine. Each is a child
 * process, whose standard output is this one's standard error. A failure is printed there too
 * and, unless this is the launcher's rank 1, is copied to `problem`.
 */
exit_status_t peers_run(const peers_work_t *what, char *problem, size_t problem_size);

int peers_rank(void);

/* Gives `mine` to the other rank, and waits for what that gives. */
void peers_swap(const void *mine, void *theirs, size_t size);

/* Starts the time limit anew, for a task that handles `size` bytes at a time. */
void peers_begin(const char *task, size_t size);

/* Belongs in every polling loop. `polls` starts at 0. */
void peers_idle(unsigned *polls);

/* Ends the run with a message, and EXIT_FAULT. */
__attribute__((format(printf, 1, 2))) _Noreturn void peers_fail(const char *format, ...);

/* host.c: what both suites need to act as NCCL */

#define BENCH_CALL(table, slot, ...) host_check((table)->name, #slot, (table)->slot(__VA_ARGS__))

void host_check(const char *plugin, const char *slot, ncclResult_t result);

/* Fails unless `device` is below `count`. */
void host_check_device(const char *plugin, int device, int count);

/* Where transfer `number` goes: those in flight do not overlap, as far as the memory allows. */
size_t host_offset(const bench_memory_t *memory, size_t size, size_t number);

/* measure.c */

/*
 * Checks that data arrive intact, then times each of the links in turn, `rounds` times. Rank 0 gets
 * a row of the report, and rank 1 NULL.
 */
json_t *measure(const bench_suite_t *suite, const bench_test_t *test, void *const *links,
                int link_count, const bench_memory_t *memory, size_t size, int rounds);

/* report.c: the text form, as the rows come in */

void report_heading(FILE *out, const bench_test_t *test, const json_t *section);
void report_row(FILE *out, const bench_test_t *test, const json_t *row);

#endif
