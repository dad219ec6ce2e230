#include "kernels/job.h"

#include <string.h>

#define WIDEST_ACCESS 16
/* HIP wants under 2^32 threads; each block then does several tiles. */
#define MAX_BLOCKS (1U << 23)

_Static_assert(sizeof(tenon_job_t) <= 4096, "a job has to fit in a kernel's parameters");

#define NAME(verb, unit) "tenon_" #verb "_" #unit,
const char *const tenon_job_kernel_names[] = {TENON_JOB_KERNELS(NAME)};

bool tenon_leaf_supports(tenon_leaf_t leaf, tenon_op_t op, bool on_gpu)
{
    if (op == TENON_OP_COPY)
        return true;
    if (on_gpu && leaf >= TENON_LEAF_LONG_DOUBLE)
        return false;
    switch (leaf) {
    case TENON_LEAF_OPAQUE:
        return false;
    case TENON_LEAF_BOOL:
        return op >= TENON_OP_LOGICAL_AND && op <= TENON_OP_LOGICAL_XOR;
    case TENON_LEAF_FLOAT:
    case TENON_LEAF_DOUBLE:
    case TENON_LEAF_LONG_DOUBLE:
        return op <= TENON_OP_MAX;
    case TENON_LEAF_FLOAT_COMPLEX:
    case TENON_LEAF_DOUBLE_COMPLEX:
    case TENON_LEAF_LONG_DOUBLE_COMPLEX:
        return op <= TENON_OP_PRODUCT;
    default:
        return true;
    }
}

/* The largest power of two that divides every address and every run. */
static uint32_t alignment_of(const tenon_job_t *job, uint64_t table_bits)
{
    uint64_t bits = WIDEST_ACCESS | table_bits | (uintptr_t)job->laid_out | (uintptr_t)job->packed |
                    job->nest.levels[0].count;
    for (uint32_t i = 1; i < job->nest.depth; i++)
        bits |= (uint64_t)job->nest.levels[i].stride;
    return (uint32_t)(bits & -bits);
}

/*
 * Granlund and Montgomery's division: for n below 2^bits and s = ceil(log2(count)), n / count is
 * (n * magic) >> (bits + s), and magic needs only one more bit than n.
 */
static void prepare_division(tenon_level_t *level, unsigned bits)
{
    level->scale = level->count == 1 ? 0 : (uint8_t)(64 - __builtin_clzll(level->count - 1));
    level->magic = (uint64_t)(((unsigned __int128)1 << (bits + level->scale)) / level->count) + 1;
}

static void count_units(tenon_job_t *job, uint64_t units)
{
    job->units = units;
    job->narrow = units < 1U << 31;
    for (uint32_t i = 0; units && i + 1 < job->nest.depth; i++)
        prepare_division(&job->nest.levels[i], job->narrow ? 31 : 63);
}

bool tenon_job_prepare(tenon_job_t *job, const tenon_dataloop_t *dataloop,
                       const tenon_request_t *request)
{
    tenon_nest_t *nest = &job->nest;
    memcpy(nest, &dataloop->nest,
           offsetof(tenon_nest_t, levels) + dataloop->nest.depth * sizeof(tenon_level_t));
    if (!tenon_nest_repeat(nest, (int64_t)request->items, request->extent))
        return false;

    /* With absolute displacements the buffer is NULL, and C has no arithmetic on that. */
    uintptr_t buffer = (uintptr_t)(request->unpack ? request->to : request->from);
    job->laid_out = (char *)(buffer + (uintptr_t)nest->offset); // NOLINT(performance-no-int-to-ptr)
    job->packed = request->unpack ? (char *)request->from : request->to;
    job->tables = dataloop->tables;
    job->op = request->op;
    job->leaf = request->leaf;
    job->unpack = request->unpack;

    uint32_t alignment = alignment_of(job, dataloop->table_bits);
    job->unit = job->op == TENON_OP_COPY ? alignment : tenon_leaf_size(job->leaf);
    job->aligned = alignment >= job->unit;
    job->level_bytes = 0;

    tenon_level_t *runs = &nest->levels[0];
    runs->count /= job->unit;
    runs->stride = job->unit;
    count_units(job, nest->size / job->unit);
    return true;
}

void tenon_job_realign(tenon_job_t *job, const tenon_dataloop_t *dataloop)
{
    const tenon_nest_t *nest = &job->nest;
    tenon_level_t *runs = &job->nest.levels[0];
    if (job->op != TENON_OP_COPY || job->unit == WIDEST_ACCESS ||
        runs->count / (runs->blocks ? runs->blocks : 1) < TENON_LONG_RUN)
        return;

    job->source_start = job->unpack ? job->packed : job->laid_out + nest->bounds.lowest;
    job->source_end = job->unpack ? job->packed + nest->size : job->laid_out + nest->bounds.end;
    job->level_bytes = runs->count * job->unit;
    job->chunk_guide = dataloop->chunk_guide;
    job->unit = WIDEST_ACCESS;
    runs->grain = dataloop->chunk_grain;
    /* A run touches the most words if it starts at the last byte of one. */
    runs->count = runs->blocks ? TENON_FIRST_CHUNK(job->level_bytes, runs->blocks)
                               : (job->level_bytes + 2 * (WIDEST_ACCESS - 1)) / WIDEST_ACCESS;
    count_units(job, nest->size / job->level_bytes * runs->count);
}

unsigned tenon_job_kernel(const tenon_job_t *job)
{
    if (job->level_bytes)
        return TENON_JOB_KERNEL_COUNT - 1;
    unsigned by_unit = (unsigned)__builtin_ctz(job->unit | WIDEST_ACCESS);
    return job->op == TENON_OP_COPY ? by_unit : TENON_JOB_KERNEL_COUNT / 2 + by_unit;
}

unsigned tenon_job_blocks(const tenon_job_t *job)
{
    uint64_t tile = (uint64_t)TENON_JOB_THREADS * TENON_JOB_BATCH(job->unit);
    uint64_t tiles = (job->units + tile - 1) / tile;
    return tiles < MAX_BLOCKS ? (unsigned)tiles : MAX_BLOCKS;
}
