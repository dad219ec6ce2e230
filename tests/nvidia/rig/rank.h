/* One rank: a process that takes its steps of the script. */
#ifndef TENON_TESTS_RIG_RANK_H
#define TENON_TESTS_RIG_RANK_H

#include <stdatomic.h>

#include "tests/nvidia/rig/script.h"

/* In memory that all processes share. */
typedef struct {
    int ranks;
    int steps;
    atomic_int positions[MOST_RANKS]; /* the step that a rank is in; past the last once it ends */
    struct {
        step_t step;
        unique_id_t id; /* for `create`, from the first of its ranks */
        atomic_bool has_id;
    } script[];
} job_t;

/* Returns only if all went well. */
void rank_run(job_t *job, int rank);

#endif
