/* The steps that move data: what goes in, the call to NCCL, and what has to come out. */
#ifndef TENON_TESTS_RIG_OPERATION_H
#define TENON_TESTS_RIG_OPERATION_H

#include "tests/nvidia/rig/script.h"

typedef struct {
    void *handle; /* NULL unless it is open */
    void *stream;
    int rank;
    int ranks;

    /* The data differ from one operation to the next, and both ends have to know how. */
    uint64_t collectives;
    uint64_t sends[MOST_RANKS];
    uint64_t receives[MOST_RANKS];
} comm_t;

/* Any failure ends the process, and so does a wrong element. */
void operation_run(const step_t *step, comm_t *comm);

/* Ends the process with a message unless NCCL's `result` is success. */
void expect_success(const step_t *step, int result);

#endif
