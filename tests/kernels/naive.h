/* The GPU benchmark's peer: one element a thread, found by division and a binary search. */
#ifndef TENON_TESTS_NAIVE_H
#define TENON_TESTS_NAIVE_H

#include "kernels/job.h"

typedef struct {
    tenon_job_t job;
    uint32_t element_size;
} naive_job_t;

#endif
