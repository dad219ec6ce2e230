/* The pack kernels, for CUDA and HIP. Each serves any plan, in both directions. */
#include "kernels/thread.h"

#define KERNEL(verb, unit)                                                                         \
    extern "C" __global__ void __launch_bounds__(TENON_JOB_THREADS, 3)                             \
        tenon_##verb##_##unit(const TENON_IN_PLACE tenon_job_t job)                                \
    {                                                                                              \
        tenon_thread(&job, unit, TENON_REDUCES_##verb, blockIdx.x, gridDim.x, threadIdx.x);        \
    }

TENON_JOB_KERNELS(KERNEL)
