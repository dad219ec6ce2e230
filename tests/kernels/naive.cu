#include "kernels/thread.h"
#include "tests/kernels/naive.h"

TENON_INLINE int64_t naive_shift(const tenon_level_t *level, const int64_t *shifts, uint64_t step)
{
    uint64_t first = 0, last = level->blocks - 1;
    while (first < last) {
        uint64_t middle = (first + last + 1) / 2;
        if ((uint64_t)shifts[level->blocks + middle] <= step)
            first = middle;
        else
            last = middle - 1;
    }
    return shifts[first];
}

TENON_INLINE void naive_thread(const naive_job_t *naive, uint64_t element)
{
    const tenon_job_t *job = &naive->job;
    uint64_t position = element * naive->element_size;
    if (position >= job->nest.size)
        return;
    char *packed = job->packed + position, *laid_out = job->laid_out;
    for (uint32_t depth = 0; depth < job->nest.depth; depth++) {
        const tenon_level_t *level = &job->nest.levels[depth];
        const int64_t *shifts = job->tables + level->table;
        uint64_t count = level->count * (depth ? 1 : job->unit), step = position % count;
        position /= count;
        laid_out += (int64_t)step * (depth ? level->stride : 1);
        if (level->blocks)
            laid_out += depth && level->blocks == level->count ? shifts[step]
                                                               : naive_shift(level, shifts, step);
    }
    const tenon_variant_t v = {job, naive->element_size, false, false};
    tenon_write(v, job->unpack ? laid_out : packed, tenon_read(v, job->unpack ? packed : laid_out));
}

extern "C" __global__ void naive(const TENON_IN_PLACE naive_job_t job)
{
    naive_thread(&job, (uint64_t)blockIdx.x * TENON_JOB_THREADS + threadIdx.x);
}
