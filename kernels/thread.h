/*
 * What one GPU thread does of a job. This is C as well as CUDA and HIP, so tests run it anywhere.
 *
 * A block takes tiles of packed units. Neighbouring threads take neighbouring units, so accesses
 * coalesce, and each thread has a batch of loads in flight before it stores the first.
 */
#ifndef TENON_KERNELS_THREAD_H
#define TENON_KERNELS_THREAD_H

#ifdef __HIP__
#include <hip/hip_runtime.h>
#define TENON_IN_PLACE
#else
/* For a kernel's parameter. Without it, taking the job's address may copy it into every thread. */
#define TENON_IN_PLACE __grid_constant__
#endif

#include "kernels/job.h"

typedef struct __attribute__((aligned(16))) {
    uint64_t low, high;
} tenon_word_t;

/* All but `job` are constants in each kernel. */
typedef struct {
    const tenon_job_t *job;
    unsigned unit;
    bool reduces;
    bool narrow;
} tenon_variant_t;

/*
 * Arrays stay in registers only if loops unroll fully. Clang unrolls before it inlines, when the
 * unit is still unknown, so each loop runs to a constant and skips the rest.
 */
// NOLINTBEGIN(bugprone-macro-parentheses): `i` is declared
#define TENON_EACH(i, most, count)                                                                 \
    TENON_UNROLL for (unsigned i = 0; i < (most); i++) if (i < (count))
// NOLINTEND(bugprone-macro-parentheses)
#define TENON_EACH_IN_BATCH(i, v) TENON_EACH(i, TENON_JOB_MAX_BATCH, TENON_JOB_BATCH((v).unit))
#define TENON_EACH_BYTE(i, v) TENON_EACH(i, sizeof(tenon_word_t), (v).unit)

/* n / level->count, by a multiplication; see prepare_division. */
TENON_INLINE uint64_t tenon_divide(const tenon_level_t *level, uint64_t n, bool narrow)
{
    if (narrow) {
        uint32_t high = (uint32_t)((uint64_t)(uint32_t)level->magic * (uint32_t)(2 * n) >> 32);
        return high >> level->scale;
    }
#if TENON_ON_GPU
    return __umul64hi(level->magic, 2 * n) >> level->scale;
#else
    return (uint64_t)((unsigned __int128)level->magic * (uint64_t)(2 * n) >> 64) >> level->scale;
#endif
}

/* The guide leaves a block or two to search, unless lengths differ wildly. */
TENON_INLINE int64_t tenon_ragged_shift(const tenon_level_t *level, const int64_t *shifts,
                                        uint64_t step)
{
    const int64_t *starts = shifts + level->blocks;
    const int64_t *guide = starts + level->blocks + 1 + (step >> level->grain);
    int64_t first = guide[0], last = guide[1];
    while (first < last) {
        int64_t middle = (first + last + 1) >> 1;
        if ((uint64_t)starts[middle] <= step)
            first = middle;
        else
            last = middle - 1;
    }
    return shifts[first];
}

/* Where the units at `positions` are laid out. Each level takes one digit of the position. */
TENON_INLINE void tenon_locate(tenon_variant_t v, uint64_t positions[], int64_t offsets[])
{
    const tenon_nest_t *nest = &v.job->nest;
    for (uint32_t depth = 0; depth < nest->depth; depth++) {
        const tenon_level_t *level = &nest->levels[depth];
        const bool outermost = depth + 1 == nest->depth;
        uint64_t steps[TENON_JOB_MAX_BATCH];
        TENON_EACH_IN_BATCH (i, v) {
            uint64_t rest = outermost ? 0 : tenon_divide(level, positions[i], v.narrow);
            steps[i] = positions[i] - rest * level->count;
            if (v.narrow)
                steps[i] = (uint32_t)steps[i];
            positions[i] = rest;
            offsets[i] += (int64_t)steps[i] * level->stride;
        }
        if (!level->blocks)
            continue;

        const int64_t *shifts = v.job->tables + level->table;
        const bool listed = depth > 0 && level->blocks == level->count;
        TENON_EACH_IN_BATCH (i, v)
            offsets[i] += listed
                              ? shifts[steps[i]]
                              : tenon_ragged_shift(level, shifts, steps[i] * (depth ? 1 : v.unit));
    }
}

TENON_INLINE tenon_word_t tenon_read(tenon_variant_t v, const char *address)
{
    tenon_word_t word = {0, 0};
    if (v.reduces && !v.job->aligned) {
        TENON_EACH_BYTE (i, v)
            *(i < 8 ? &word.low : &word.high) |= (uint64_t)(uint8_t)address[i] << i % 8 * 8;
    } else if (v.unit == 16) {
        word = *(const tenon_word_t *)address;
    } else {
        word.low = v.unit == 8   ? *(const uint64_t *)address
                   : v.unit == 4 ? *(const uint32_t *)address
                   : v.unit == 2 ? *(const uint16_t *)address
                                 : *(const uint8_t *)address;
    }
    return word;
}

TENON_INLINE void tenon_write(tenon_variant_t v, char *address, tenon_word_t word)
{
    if (v.reduces && !v.job->aligned) {
        TENON_EACH_BYTE (i, v)
            address[i] = (char)((i < 8 ? word.low : word.high) >> i % 8 * 8);
    } else if (v.unit == 16) {
        *(tenon_word_t *)address = word;
    } else if (v.unit == 8) {
        *(uint64_t *)address = word.low;
    } else if (v.unit == 4) {
        *(uint32_t *)address = (uint32_t)word.low;
    } else if (v.unit == 2) {
        *(uint16_t *)address = (uint16_t)word.low;
    } else {
        *address = (char)word.low;
    }
}

/* The batch of the thread whose first unit is `first`. */
TENON_INLINE void tenon_move_batch(tenon_variant_t v, uint64_t first)
{
    const tenon_job_t *job = v.job;
    uint64_t positions[TENON_JOB_MAX_BATCH];
    int64_t offsets[TENON_JOB_MAX_BATCH];
    char *targets[TENON_JOB_MAX_BATCH];
    const char *sources[TENON_JOB_MAX_BATCH];

    /* Past the end, a thread loads its first unit again, which spares the loads any branch. */
    TENON_EACH_IN_BATCH (i, v) {
        uint64_t position = first + (uint64_t)i * TENON_JOB_THREADS;
        positions[i] = position < job->units ? position : first;
        offsets[i] = 0;
        sources[i] = targets[i] = job->packed + positions[i] * v.unit;
    }
    tenon_locate(v, positions, offsets);

    tenon_word_t words[TENON_JOB_MAX_BATCH], olds[TENON_JOB_MAX_BATCH];
    TENON_EACH_IN_BATCH (i, v) {
        if (job->unpack)
            targets[i] = job->laid_out + offsets[i];
        else
            sources[i] = job->laid_out + offsets[i];
        words[i] = tenon_read(v, sources[i]);
        if (v.reduces)
            olds[i] = tenon_read(v, targets[i]);
    }
    TENON_EACH_IN_BATCH (i, v) {
        if (v.reduces)
            tenon_combine(job->leaf, v.unit, job->op, &olds[i], &words[i]);
        if (first + (uint64_t)i * TENON_JOB_THREADS < job->units)
            tenon_write(v, targets[i], v.reduces ? olds[i] : words[i]);
    }
}

TENON_INLINE void tenon_thread(const tenon_job_t *job, unsigned unit, bool reduces, unsigned block,
                               unsigned blocks, unsigned thread)
{
    const uint64_t tile = (uint64_t)TENON_JOB_THREADS * TENON_JOB_BATCH(unit);
    const tenon_variant_t narrow = {job, unit, reduces, true}, wide = {job, unit, reduces, false};
    for (uint64_t first = block * tile + thread; first < job->units; first += blocks * tile) {
        if (job->narrow)
            tenon_move_batch(narrow, first);
        else
            tenon_move_batch(wide, first);
    }
}

#define TENON_REDUCES_copy false
#define TENON_REDUCES_reduce true

#endif
