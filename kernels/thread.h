/*
 * What one GPU thread does of a job.
 *
 * A block takes tiles of packed units. Neighbouring threads take neighbouring units, so accesses
 * coalesce, and each thread has a batch of loads in flight before it stores the first.
 */
#ifndef TENON_KERNELS_THREAD_H
#define TENON_KERNELS_THREAD_H

#ifdef __HIP__
#define TENON_IN_PLACE
#else
/* For a kernel's parameter. Without it, taking the job's address may copy it into every thread. */
#define TENON_IN_PLACE __grid_constant__
#endif

#include "kernels/locate.h"

typedef struct __attribute__((aligned(16))) {
    uint64_t low, high;
} tenon_word_t;

#define TENON_EACH_BYTE(i, v) TENON_EACH(i, sizeof(tenon_word_t), (v).unit)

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

TENON_INLINE bool tenon_exists(tenon_variant_t v, uint64_t first, unsigned i)
{
    return first + (uint64_t)i * TENON_JOB_THREADS < v.job->units;
}

/* Past the end, a thread takes the last unit again, which spares its look-ups any branch. */
TENON_INLINE uint64_t tenon_position(tenon_variant_t v, uint64_t first, unsigned i)
{
    const uint64_t position = first + (uint64_t)i * TENON_JOB_THREADS, last = v.job->units - 1;
    if (v.narrow)
        return (uint32_t)position < (uint32_t)last ? (uint32_t)position : (uint32_t)last;
    return position < last ? position : last;
}

/* The batch of the thread whose first unit is `first`. */
TENON_INLINE void tenon_move_batch(tenon_variant_t v, uint64_t first)
{
    const tenon_job_t *job = v.job;
    uint64_t positions[TENON_JOB_MAX_BATCH];
    int64_t offsets[TENON_JOB_MAX_BATCH];
    TENON_EACH_IN_BATCH (i, v) {
        positions[i] = tenon_position(v, first, i);
        offsets[i] = 0;
    }
    tenon_locate(v, 0, positions, offsets);

    char *targets[TENON_JOB_MAX_BATCH];
    tenon_word_t words[TENON_JOB_MAX_BATCH], olds[TENON_JOB_MAX_BATCH];
    TENON_EACH_IN_BATCH (i, v) {
        char *packed = job->packed + tenon_position(v, first, i) * v.unit;
        char *laid_out = job->laid_out + offsets[i];
        targets[i] = job->unpack ? laid_out : packed;
        words[i] = olds[i] = tenon_word_t{0, 0};
        if (tenon_exists(v, first, i))
            words[i] = tenon_read(v, job->unpack ? packed : laid_out);
        if (v.reduces && tenon_exists(v, first, i))
            olds[i] = tenon_read(v, targets[i]);
    }
    TENON_EACH_IN_BATCH (i, v) {
        if (v.reduces)
            tenon_combine(job->leaf, v.unit, job->op, &olds[i], &words[i]);
        if (tenon_exists(v, first, i))
            tenon_write(v, targets[i], v.reduces ? olds[i] : words[i]);
    }
}

TENON_INLINE void tenon_thread(const tenon_job_t *job, unsigned unit, bool reduces, unsigned block,
                               unsigned blocks, unsigned thread)
{
    const uint64_t tile = (uint64_t)TENON_JOB_THREADS * TENON_JOB_BATCH(unit);
    const tenon_variant_t narrow = {job, unit, reduces, true}, wide = {job, unit, reduces, false};
    for (uint64_t first = block * tile + thread; first < job->units; first += blocks * tile) {
        if (job->narrow) {
            tenon_move_batch(narrow, first);
            continue;
        }
#pragma unroll 1
        for (uint64_t part = 0; part < tile; part += TENON_BATCH(wide) * TENON_JOB_THREADS)
            tenon_move_batch(wide, first + part);
    }
}

#endif
