/* Where a packed position is laid out. This is C as well as CUDA and HIP, so tests run it anywhere.
 */
#ifndef TENON_KERNELS_LOCATE_H
#define TENON_KERNELS_LOCATE_H

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

#include "kernels/job.h"

/* How many searches go together. More would not fit in the registers. */
#define TENON_SEARCHES 4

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
#define TENON_EACH_IN_BATCH(i, v) TENON_EACH(i, TENON_JOB_MAX_BATCH, TENON_BATCH(v))

/* Positions of 64 bits take twice the registers, so fewer of them are worked on at once. */
#define TENON_BATCH(v) ((v).narrow ? TENON_JOB_BATCH((v).unit) : TENON_SEARCHES)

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

/* Takes this level's digit off the position, and gives it. */
TENON_INLINE uint64_t tenon_take_step(tenon_variant_t v, uint32_t depth, uint64_t *position)
{
    const tenon_level_t *level = &v.job->nest.levels[depth];
    uint64_t rest = depth + 1 == v.job->nest.depth ? 0 : tenon_divide(level, *position, v.narrow);
    uint64_t step = *position - rest * level->count;
    *position = rest;
    return v.narrow ? (uint32_t)step : step;
}

/* How to search a ragged level, for steps or for chunks. dataloop.h describes the tables. */
typedef struct {
    const int64_t *starts;
    const int64_t *guide;
    unsigned grain;
    bool for_chunks;
} tenon_search_t;

/*
 * The guide leaves a block or two to search, unless lengths differ wildly. The searches go in
 * step, with no branch among their loads, so that those are in flight together.
 */
TENON_INLINE void tenon_find_blocks(tenon_search_t search, const uint64_t keys[], uint32_t firsts[])
{
    uint32_t lasts[TENON_SEARCHES], open = 0;
    TENON_EACH(i, TENON_SEARCHES, TENON_SEARCHES)
    {
        const int64_t *guide = search.guide + (keys[i] >> search.grain);
        firsts[i] = (uint32_t)guide[0];
        lasts[i] = (uint32_t)guide[1];
        open |= firsts[i] ^ lasts[i];
    }
    while (open) {
        open = 0;
        TENON_EACH(i, TENON_SEARCHES, TENON_SEARCHES)
        {
            uint32_t middle = lasts[i] - (lasts[i] - firsts[i]) / 2;
            uint64_t start = (uint64_t)search.starts[middle];
            bool reached =
                (search.for_chunks ? TENON_FIRST_CHUNK(start, middle) : start) <= keys[i];
            firsts[i] = reached ? middle : firsts[i];
            lasts[i] = reached ? lasts[i] : middle - 1;
            open |= firsts[i] ^ lasts[i];
        }
    }
}

/* Adds to `offsets` what the levels from `depth` on make of `positions`, a digit for each. */
TENON_INLINE void tenon_locate(tenon_variant_t v, uint32_t depth, uint64_t positions[],
                               int64_t offsets[])
{
    for (; depth < v.job->nest.depth; depth++) {
        const tenon_level_t *level = &v.job->nest.levels[depth];
        uint64_t steps[TENON_JOB_MAX_BATCH];
        TENON_EACH_IN_BATCH (i, v) {
            steps[i] = tenon_take_step(v, depth, &positions[i]);
            offsets[i] += (int64_t)steps[i] * level->stride;
        }
        if (!level->blocks)
            continue;

        const int64_t *shifts = v.job->tables + level->table, *starts = shifts + level->blocks;
        if (depth > 0 && level->blocks == level->count) {
            TENON_EACH_IN_BATCH (i, v)
                offsets[i] += shifts[steps[i]];
            continue;
        }
        const tenon_search_t search = {starts, starts + level->blocks + 1, level->grain, false};
        TENON_EACH(group, TENON_JOB_MAX_BATCH / TENON_SEARCHES, TENON_BATCH(v) / TENON_SEARCHES)
        {
            uint64_t keys[TENON_SEARCHES];
            uint32_t blocks[TENON_SEARCHES];
            TENON_EACH(i, TENON_SEARCHES, TENON_SEARCHES)
            keys[i] = steps[group * TENON_SEARCHES + i] * (depth ? 1 : v.unit);
            tenon_find_blocks(search, keys, blocks);
            TENON_EACH(i, TENON_SEARCHES, TENON_SEARCHES)
            offsets[group * TENON_SEARCHES + i] += shifts[blocks[i]];
        }
    }
}

#endif
