#include "tests/kernels/naive.h"

extern "C" __global__ void naive(const TENON_IN_PLACE naive_job_t job)
{
    naive_thread(&job, (uint64_t)blockIdx.x * TENON_JOB_THREADS + threadIdx.x);
}
