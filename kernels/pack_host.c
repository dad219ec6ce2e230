/* Jobs on a CPU. It walks the levels in order, so unlike a GPU thread it never has to search. */
#include <string.h>

#include "kernels/image.h"
#include "kernels/job.h"

#define ANY_SIZE 0
#define PAGE 4096
#define LINE 64

/* The most runs of short inner levels that are listed, so that one loop moves them. */
#define MOST_LISTED 64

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
    size_t width; /* every run has from this many bytes to twice as many; or ANY_SIZE */
    bool exact;   /* every run has just `width` */
    bool unpack;
    action_t action;
} mover_t;

/* A level as blocks of evenly spaced steps. Being a copy, it stays in registers across stores. */
typedef struct {
    const int64_t *shifts; /* NULL if strided */
    const int64_t *starts; /* NULL unless ragged */
    uint64_t blocks;
    int64_t count;
    int64_t stride;
} loop_t;

/* The inner levels, which one call of a walker takes: a plane of rows of runs. */
typedef struct {
    loop_t row;
    loop_t plane;
    uint64_t tail;  /* runs of one more row, after the plane's last */
    uint32_t depth; /* of the outermost of them */
} inner_t;

/* Moves the inner levels, and returns where the packed bytes after them belong. */
typedef char *walker_t(const tenon_job_t *job, const inner_t *inner, char *laid_out, char *packed);

/* Any size from `width` to twice that, as two moves that may overlap. */
TENON_INLINE void copy_ends(char *to, const char *from, size_t size, size_t width)
{
    memcpy(to, from, width);
    memcpy(to + size - width, from + size - width, width);
}

/*
 * Above 2 KiB glibc copies with a string instruction, which some processors run ten times slower
 * when the target lies just after the source within their pages. Shorter copies avoid it.
 */
__attribute__((noinline)) static void copy_long(char *to, const char *from, size_t size)
{
    const size_t piece = PAGE / 2, ahead = ((uintptr_t)to - (uintptr_t)from) % PAGE;
    if (ahead != 0 && ahead < LINE)
        for (; size > piece; to += piece, from += piece, size -= piece)
            memcpy(to, from, piece);
    memcpy(to, from, size);
}

TENON_INLINE void copy_any(char *to, const char *from, size_t size)
{
    if (__builtin_expect(size > PAGE / 2, 0))
        copy_long(to, from, size);
    else if (size > 64)
        memcpy(to, from, size);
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
    else if (m.exact)
        memcpy(to, from, m.width);
    else if (m.width != ANY_SIZE)
        copy_ends(to, from, size, m.width);
    else
        copy_any(to, from, size);
    return packed + (m.exact ? m.width : size);
}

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
#pragma GCC unroll 16
        for (uint64_t b = 0; b < row.blocks; b++)
            packed = move_run(m, laid_out + row.shifts[b], packed, run);
        return packed;
    }
    for (uint64_t b = 0; b < row.blocks; b++)
        packed = move_strided(m, laid_out + step_offset(row, b, row.starts[b]), packed, run,
                              row.starts[b + 1] - row.starts[b], row.stride);
    return packed;
}

/* Where level 0 is a single run. */
TENON_INLINE char *move_plane(mover_t m, const inner_t *inner, char *laid_out, char *packed)
{
    const size_t run = m.job->nest.levels[0].count * m.job->unit;
    const loop_t row = inner->row, plane = inner->plane;
    for (uint64_t b = 0; b < plane.blocks; b++)
        for (int64_t i = block_start(plane, b), end = block_start(plane, b + 1); i < end; i++)
            packed = move_row(m, row, laid_out + step_offset(plane, b, i), packed, run);
    for (uint64_t r = 0; r < inner->tail; r++)
        packed = move_run(m, laid_out + (plane.count * plane.stride + row.shifts[r]), packed, run);
    return packed;
}

/* Where level 0 is ragged, and is itself the row. */
TENON_INLINE char *move_runs(mover_t m, const inner_t *inner, char *laid_out, char *packed)
{
    const loop_t row = inner->row, plane = inner->plane;
    for (uint64_t b = 0; b < plane.blocks; b++)
        for (int64_t i = block_start(plane, b), end = block_start(plane, b + 1); i < end; i++) {
            char *origin = laid_out + step_offset(plane, b, i);
            for (uint64_t r = 0; r < row.blocks; r++)
                packed = move_run(m, origin + (row.shifts[r] + row.starts[r]), packed,
                                  (size_t)(row.starts[r + 1] - row.starts[r]));
        }
    return packed;
}

#define WALKER(name, move, width, exact, action)                                                   \
    static char *name(const tenon_job_t *job, const inner_t *inner, char *laid_out, char *packed)  \
    {                                                                                              \
        return job->unpack                                                                         \
                   ? move((mover_t){job, width, exact, true, action}, inner, laid_out, packed)     \
                   : move((mover_t){job, width, exact, false, action}, inner, laid_out, packed);   \
    }

/* Runs of one number, or three; and then those from a power of two up to the next. */
#define EXACT_WIDTHS(X) X(1) X(2) X(4) X(8) X(12) X(16) X(24)
#define LEAST_WIDTHS(X) X(2) X(4) X(8) X(16) X(32) X(64)
#define EXACT_WALKER(width) WALKER(copy_exactly_##width, move_plane, width, true, COPY)
#define LEAST_WALKER(width) WALKER(copy_at_least_##width, move_plane, width, false, COPY)
EXACT_WIDTHS(EXACT_WALKER)
LEAST_WIDTHS(LEAST_WALKER)
WALKER(copy_plane, move_plane, ANY_SIZE, false, COPY)
WALKER(reduce_plane, move_plane, ANY_SIZE, false, REDUCE)
WALKER(visit_plane, move_plane, ANY_SIZE, false, VISIT)
WALKER(copy_runs, move_runs, ANY_SIZE, false, COPY)
WALKER(reduce_runs, move_runs, ANY_SIZE, false, REDUCE)
WALKER(visit_runs, move_runs, ANY_SIZE, false, VISIT)

static walker_t *choose_walker(const tenon_job_t *job)
{
#define EXACT_CHOICE(width) {width, width, copy_exactly_##width},
#define LEAST_CHOICE(width) {width, (size_t)2 * (width), copy_at_least_##width},
    static const struct {
        size_t shortest, longest;
        walker_t *walker;
    } choices[] = {EXACT_WIDTHS(EXACT_CHOICE) LEAST_WIDTHS(LEAST_CHOICE)};

    const tenon_level_t *runs = &job->nest.levels[0];
    if (job->op != TENON_OP_COPY)
        return runs->blocks ? reduce_runs : reduce_plane;
    if (runs->blocks)
        return copy_runs;
    const size_t run = runs->count * job->unit;
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
        if (run >= choices[i].shortest && run <= choices[i].longest)
            return choices[i].walker;
    return copy_plane;
}

/* Repeats the first `count` offsets for each step of `loop`. */
static void repeat_offsets(int64_t *offsets, uint64_t count, loop_t loop)
{
    int64_t once[MOST_LISTED];
    memcpy(once, offsets, count * sizeof *once);
    uint64_t total = 0;
    for (uint64_t b = 0; b < loop.blocks; b++)
        for (int64_t i = block_start(loop, b), end = block_start(loop, b + 1); i < end; i++)
            for (uint64_t k = 0; k < count; k++)
                offsets[total++] = step_offset(loop, b, i) + once[k];
}

/* Starting a loop costs more than a few short runs, so short levels become one listed row. */
static inner_t list_short_levels(const tenon_job_t *job, int64_t offsets[MOST_LISTED])
{
    const tenon_nest_t *nest = &job->nest;
    uint64_t count = 1, tail = 0;
    uint32_t depth = 1;
    offsets[0] = 0;
    for (; depth < nest->depth && nest->levels[depth].count <= MOST_LISTED / count; depth++) {
        repeat_offsets(offsets, count, loop_at(job, depth));
        count *= nest->levels[depth].count;
    }

    /* The list has room for some steps of the next level, which is then taken in longer strides. */
    loop_t plane = loop_at(job, depth);
    if (depth < nest->depth && !plane.shifts) {
        const int64_t steps = (int64_t)(MOST_LISTED / count);
        tail = (uint64_t)(plane.count % steps) * count;
        repeat_offsets(offsets, count,
                       (loop_t){.blocks = 1, .count = steps, .stride = plane.stride});
        count *= (uint64_t)steps;
        plane.count /= steps;
        plane.stride *= steps;
    }
    return (inner_t){{.shifts = offsets, .blocks = count}, plane, tail, depth};
}

static inner_t choose_inner(const tenon_job_t *job, int64_t offsets[MOST_LISTED])
{
    const tenon_nest_t *nest = &job->nest;
    const uint32_t row = nest->levels[0].blocks ? 0 : 1;
    if (row == 1 && nest->depth > 2 && nest->levels[1].count <= MOST_LISTED / 4)
        return list_short_levels(job, offsets);
    return (inner_t){loop_at(job, row), loop_at(job, row + 1), .depth = row + 1};
}

/* The levels above the inner ones. */
static char *walk(const tenon_job_t *job, walker_t *walker, const inner_t *inner, uint32_t depth,
                  char *laid_out, char *packed)
{
    if (depth <= inner->depth)
        return walker(job, inner, laid_out, packed);
    const loop_t loop = loop_at(job, depth);
    for (uint64_t b = 0; b < loop.blocks; b++)
        for (int64_t i = block_start(loop, b), end = block_start(loop, b + 1); i < end; i++)
            packed =
                walk(job, walker, inner, depth - 1, laid_out + step_offset(loop, b, i), packed);
    return packed;
}

static void walk_all(const tenon_job_t *job, walker_t *walker)
{
    if (!job->units)
        return;
    int64_t offsets[MOST_LISTED];
    const inner_t inner = choose_inner(job, offsets);
    walk(job, walker, &inner, job->nest.depth - 1, job->laid_out, job->packed);
}

void tenon_job_run(const tenon_job_t *job)
{
    walk_all(job, choose_walker(job));
}

void tenon_job_visit(const tenon_job_t *job, tenon_visitor_t *visitor, void *context)
{
    const visit_t visit = {*job, visitor, context};
    walk_all(&visit.job, job->nest.levels[0].blocks ? visit_runs : visit_plane);
}

static void run_launch(const void *job, unsigned blocks, unsigned threads)
{
    (void)blocks, (void)threads;
    tenon_job_run(job);
}

#define ENTRY(verb, unit) {"tenon_" #verb "_" #unit, run_launch},
const tenon_host_kernel_t tenon_pack_image_host[] = {TENON_JOB_KERNELS(ENTRY){NULL, NULL}};
