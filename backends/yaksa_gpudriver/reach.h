/* Whether a kernel can touch all of a buffer. One that tried and failed would ruin the context. */
#ifndef TENON_BACKENDS_YAKSA_REACH_H
#define TENON_BACKENDS_YAKSA_REACH_H

#include "backends/device/device.h"
#include "kernels/job.h"

/* What is known about a buffer already, which saves queries. */
typedef enum {
    KNOWN_NOTHING,
    KNOWN_TO_START_ON_DEVICE,
    KNOWN_TO_BE_ON_DEVICE, /* all of it, by the caller's hint */
} known_t;

typedef struct {
    known_t laid_out, packed;
} knowledge_t;

typedef enum {
    REACHES_TOO_LITTLE,
    REACHES_RUNS, /* but not all the gaps between them */
    REACHES_ALL,
} reach_t;

/* If the current device can reach every run, points the job at the addresses that it uses. */
reach_t reach_buffers(tenon_job_t *job, knowledge_t knowledge);

/* How many of `size` bytes lie in the allocation or pinned range that holds the first. */
size_t size_in_one_range(const void *address, size_t size);

#endif
