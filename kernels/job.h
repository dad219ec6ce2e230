/* A job is one pack or unpack, worked out so far that it is the only parameter of one launch. */
#ifndef TENON_KERNELS_JOB_H
#define TENON_KERNELS_JOB_H

#include "kernels/combine.h"
#include "kernels/dataloop.h"

#define TENON_JOB_THREADS 256
/* How many units a thread moves at once. Narrow ones take more to keep the memory busy. */
#define TENON_JOB_BATCH(unit) ((unit) >= 8 ? 4 : 8)
#define TENON_JOB_MAX_BATCH 8

/* X(verb, unit) for each kernel. Its name is tenon_<verb>_<unit>. */
#define TENON_JOB_UNITS(X, verb) X(verb, 1) X(verb, 2) X(verb, 4) X(verb, 8) X(verb, 16)
#define TENON_JOB_KERNELS(X) TENON_JOB_UNITS(X, copy) TENON_JOB_UNITS(X, reduce) X(realign, 16)
#define TENON_JOB_KERNEL_COUNT 11

typedef struct {
    const void *from;
    void *to;
    uint64_t items;
    int64_t extent; /* from one laid-out item to the next */
    bool unpack;    /* `to` is laid out and `from` is packed, not the reverse */
    tenon_op_t op;
    tenon_leaf_t leaf;
} tenon_request_t;

typedef struct {
    char *laid_out; /* where the first packed byte belongs */
    char *packed;
    const int64_t *tables;
    uint64_t units;
    uint32_t unit; /* bytes in an access: a leaf, or for a copy the most that alignment allows */
    tenon_op_t op;
    tenon_leaf_t leaf;
    bool unpack;
    bool aligned; /* to the unit; only a reduction may not be */
    bool narrow;  /* 31 bits can count the units */

    /* Only after tenon_job_realign, when a unit is a chunk. */
    uint64_t level_bytes; /* of level 0 */
    uint64_t chunk_guide;
    const char *source_start, *source_end;

    tenon_nest_t nest; /* level 0 counts units here, though its tables still count bytes */
} tenon_job_t;

#if !TENON_ON_GPU

extern const char *const tenon_job_kernel_names[TENON_JOB_KERNEL_COUNT];

bool tenon_leaf_supports(tenon_leaf_t leaf, tenon_op_t op, bool on_gpu);

/* False if the size overflows. `tables` is the dataloop's own, and may be pointed at a copy. */
bool tenon_job_prepare(tenon_job_t *job, const tenon_dataloop_t *dataloop,
                       const tenon_request_t *request);

/*
 * For a GPU, once the addresses are final: turns a copy of long runs that are not aligned to 16
 * bytes into chunks. The functions below that run on the processor cannot take the job after that.
 */
void tenon_job_realign(tenon_job_t *job, const tenon_dataloop_t *dataloop);

/* How to launch a job that has any units: an index into the names, and a number of blocks. */
unsigned tenon_job_kernel(const tenon_job_t *job);
unsigned tenon_job_blocks(const tenon_job_t *job);

/* Does the job in this thread. */
void tenon_job_run(const tenon_job_t *job);

/* Leaves each run of the job, in order, to `visitor`. */
typedef void tenon_visitor_t(void *context, void *to, const void *from, size_t size);
void tenon_job_visit(const tenon_job_t *job, tenon_visitor_t *visitor, void *context);

#endif

#endif
