/* Jobs on a CPU. It walks the levels in order, so unlike a GPU thread it never has to search. */
#include <string.h>

#include "kernels/image.h"
#include "kernels/job.h"

#define ANY_SIZE 0

typedef enum {
    COPY,
    REDUCE,
    VISIT,
} action_t;

typedef struct {
    tenon_job_t job; /* first, so that the walk can pass the whole as a job */
    tenon_visitor_t *visitor;
    void *context;
} visit_t;

/* All but `job` are constants in each of the functions that the inner levels are compiled into. */
typedef struct {
    const tenon_job_t *job;
    size_t run; /* the length of every run, or ANY_SIZE */
    bool unpack;
    action_t action;
} mover_t;

/* Moves all that one level holds, and returns where the packed bytes after it belong. */
typedef char *walker_t(const tenon_job_t *job, char *laid_out, char *packed);

/* Any size from `width` to twice that, as two moves that may overlap. */
TENON_INLINE void copy_ends(char *to, const char *from, size_t size, size_t width)
{
    memcpy(to, from, width);
    memcpy(to + size - width, from + size - width, width);
}

TENON_INLINE void copy_any(char *to, const char *from, size_t size)
{
    if (size > 128)
        memcpy(to, from, size);
    else if (size > 64)
        copy_ends(to, from, size, 64);
    else if (size > 32)
        copy_ends(to, from, size, 32);
    else if (size >= 16)
        copy_ends(to, from, size, 16);
    else if (size >= 8)
        copy_ends(to, from, size, 8);
    else if (size >= 4)
        copy_ends(to, from, size, 4);
    else if (size >= 2)
        copy_ends(to, from, size, 2);
    else
        *to = *from;
}

TENON_INLINE void reduce_leaves(tenon_leaf_t leaf, tenon_op_t op, char *to, const char *from,
                                size_t size)
{
    for (size_t at = 0; at < size; at += tenon_leaf_size(leaf))
        tenon_combine(leaf, tenon_leaf_size(leaf), op, to + at, from + at);
}

/* The commonest reductions get loops of their own, which the compiler can vectorize. */
static void reduce(const tenon_job_t *job, char *to, const char *from, size_t size)
{
    bool sums = job->op == TENON_OP_SUM;
    if (sums && job->leaf == TENON_LEAF_DOUBLE)
        reduce_leaves(TENON_LEAF_DOUBLE, TENON_OP_SUM, to, from, size);
    else if (sums && job->leaf == TENON_LEAF_FLOAT)
        reduce_leaves(TENON_LEAF_FLOAT, TENON_OP_SUM, to, from, size);
    else
        reduce_leaves(job->leaf, job->op, to, from, size);
}

TENON_INLINE char *move_run(mover_t m, char *laid_out, char *packed, size_t size)
{
    char *to = m.unpack ? laid_out : packed;
    const char *from = m.unpack ? packed : laid_out;
    if (m.action == VISIT)
        ((const visit_t *)m.job)->visitor(((const visit_t *)m.job)->context, to, from, size);
    else if (m.action == REDUCE)
        reduce(m.job, to, from, size);
    else if (m.run != ANY_SIZE)
        memcpy(to, from, m.run);
    else
        copy_any(to, from, size);
    return packed + (m.run != ANY_SIZE ? m.run : size);
}

/* A level as blocks of evenly spaced steps. Being a copy, it stays in registers across stores. */
typedef struct {
    const int64_t *shifts; /* NULL if strided */
    const int64_t *starts; /* NULL unless ragged */
    uint64_t blocks;
    int64_t count;
    int64_t stride;
} loop_t;

TENON_INLINE loop_t loop_at(const tenon_job_t *job, uint32_t depth)
{
    if (depth >= job->nest.depth)
        return (loop_t){.blocks = 1, .count = 1};
    const tenon_level_t *level = &job->nest.levels[depth];
    loop_t loop = {.blocks = 1, .count = (int64_t)level->count, .stride = level->stride};
    if (level->blocks) {
        loop.blocks = level->blocks;
        loop.shifts = job->tables + level->table;
        if (depth == 0 || level->blocks != level->count)
            loop.starts = loop.shifts + level->blocks;
    }
    return loop;
}

TENON_INLINE int64_t block_start(loop_t loop, uint64_t b)
{
    if (loop.starts)
        return loop.starts[b];
    return loop.shifts ? (int64_t)b : (int64_t)b * loop.count;
}

TENON_INLINE int64_t step_offset(loop_t loop, uint64_t b, int64_t step)
{
    return step * loop.stride + (loop.shifts ? loop.shifts[b] : 0);
}

TENON_INLINE char *move_strided(mover_t m, char *laid_out, char *packed, size_t run, int64_t count,
                                int64_t stride)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        packed = move_run(m, laid_out + i * stride, packed, run);
    return packed;
}

TENON_INLINE char *move_row(mover_t m, loop_t row, char *laid_out, char *packed, size_t run)
{
    if (!row.shifts)
        return move_strided(m, laid_out, packed, run, row.count, row.stride);
    if (!row.starts) {
#pragma GCC unroll 4
        for (uint64_t b = 0; b < row.blocks; b++)
            packed = move_run(m, laid_out + row.shifts[b], packed, run);
        return packed;
    }
    for (uint64_t b = 0; b < row.blocks; b++)
        packed = move_strided(m, laid_out + step_offset(row, b, row.starts[b]), packed, run,
                              row.starts[b + 1] - row.starts[b], row.stride);
    return packed;
}

/* Levels 0 to 2, where level 0 is a single run. */
TENON_INLINE char *move_plane(mover_t m, char *laid_out, char *packed)
{
    const size_t run = m.job->nest.levels[0].count * m.job->unit;
    const loop_t row = loop_at(m.job, 1), plane = loop_at(m.job, 2);
    for (uint64_t b = 0; b < plane.blocks; b++)
        for (int64_t i = block_start(plane, b), end = block_start(plane, b + 1); i < end; i++)
            packed = move_row(m, row, laid_out + step_offset(plane, b, i), packed, run);
    return packed;
}

/* Level 0, where it is ragged. */
TENON_INLINE char *move_runs(mover_t m, char *laid_out, char *packed)
{
    const tenon_level_t *level = &m.job->nest.levels[0];
    const uint64_t blocks = level->blocks;
    const int64_t *shifts = m.job->tables + level->table, *starts = shifts + blocks;
    for (uint64_t b = 0; b < blocks; b++)
        packed = move_run(m, laid_out + (shifts[b] + starts[b]), packed,
                          (size_t)(starts[b + 1] - starts[b]));
    return packed;
}

#define WALKER(name, inner, run, action)                                                           \
    static char *name(const tenon_job_t *job, char *laid_out, char *packed)                        \
    {                                                                                              \
        return job->unpack ? inner((mover_t){job, run, true, action}, laid_out, packed)            \
                           : inner((mover_t){job, run, false, action}, laid_out, packed);          \
    }

WALKER(copy_plane_1, move_plane, 1, COPY)
WALKER(copy_plane_2, move_plane, 2, COPY)
WALKER(copy_plane_4, move_plane, 4, COPY)
WALKER(copy_plane_8, move_plane, 8, COPY)
WALKER(copy_plane_16, move_plane, 16, COPY)
WALKER(copy_plane, move_plane, ANY_SIZE, COPY)
WALKER(reduce_plane, move_plane, ANY_SIZE, REDUCE)
WALKER(copy_runs, move_runs, ANY_SIZE, COPY)
WALKER(reduce_runs, move_runs, ANY_SIZE, REDUCE)
WALKER(visit_plane, move_plane, ANY_SIZE, VISIT)
WALKER(visit_runs, move_runs, ANY_SIZE, VISIT)

static walker_t *choose_walker(const tenon_job_t *job)
{
    const tenon_level_t *runs = &job->nest.levels[0];
    if (job->op != TENON_OP_COPY)
        return runs->blocks ? reduce_runs : reduce_plane;
    if (runs->blocks)
        return copy_runs;
    switch (runs->count * job->unit) {
    case 1:
        return copy_plane_1;
    case 2:
        return copy_plane_2;
    case 4:
        return copy_plane_4;
    case 8:
        return copy_plane_8;
    case 16:
        return copy_plane_16;
    default:
        return copy_plane;
    }
}

/* The levels above those that `walker` takes. */
static char *walk(const tenon_job_t *job, walker_t *walker, uint32_t depth, char *laid_out,
                  char *packed)
{
    if (depth <= (job->nest.levels[0].blocks ? 0 : 2))
        return walker(job, laid_out, packed);
    const loop_t loop = loop_at(job, depth);
    for (uint64_t b = 0; b < loop.blocks; b++)
        for (int64_t i = block_start(loop, b), end = block_start(loop, b + 1); i < end; i++)
            packed = walk(job, walker, depth - 1, laid_out + step_offset(loop, b, i), packed);
    return packed;
}

void tenon_job_run(const tenon_job_t *job)
{
    if (job->units)
        walk(job, choose_walker(job), job->nest.depth - 1, job->laid_out, job->packed);
}

void tenon_job_visit(const tenon_job_t *job, tenon_visitor_t *visitor, void *context)
{
    const visit_t visit = {*job, visitor, context};
    if (job->units)
        walk(&visit.job, job->nest.levels[0].blocks ? visit_runs : visit_plane, job->nest.depth - 1,
             job->laid_out, job->packed);
}

static void run_launch(const void *job, unsigned blocks, unsigned threads)
{
    (void)blocks, (void)threads;
    tenon_job_run(job);
}

#define ENTRY(verb, unit) {"tenon_" #verb "_" #unit, run_launch},
const tenon_host_kernel_t tenon_pack_image_host[] = {TENON_JOB_KERNELS(ENTRY){NULL, NULL}};
