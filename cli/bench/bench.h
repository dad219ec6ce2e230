/* The parts of `tenon bench`. Two ranks run the same code, and rank 0 keeps the time. */
#ifndef TENON_TOOLS_BENCH_H
#define TENON_TOOLS_BENCH_H

#include <jansson.h>
#include <stdio.h>

#include "cli/child.h"
#include "cli/command.h"
#include "suites/bench.h"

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

/* Starts the time limit anew, for a task that handles `size` bytes at a time. */
void peers_begin(const char *task, size_t size);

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
