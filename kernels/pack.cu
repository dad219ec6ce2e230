/* The pack kernels, for CUDA and HIP. Each serves any dataloop, in both directions. */
#include "kernels/realign.h"
#include "kernels/thread.h"

#define RUN_copy(job, unit, ...) tenon_thread(job, unit, false, __VA_ARGS__)
#define RUN_reduce(job, unit, ...) tenon_thread(job, unit, true, __VA_ARGS__)
#define RUN_realign tenon_realign

/* The blocks that have to fit on a multiprocessor, which limits the registers that a thread gets.
 */
#define RESIDENT_copy 3
#define RESIDENT_reduce 3
#define RESIDENT_realign 2

#define KERNEL(verb, unit)                                                                         \
    extern "C" __global__ void __launch_bounds__(TENON_JOB_THREADS, RESIDENT_##verb)               \
        tenon_##verb##_##unit(const TENON_IN_PLACE tenon_job_t job)                                \
    {                                                                                              \
        RUN_##verb(&job, unit, blockIdx.x, gridDim.x, threadIdx.x);                                \
    }

TENON_JOB_KERNELS(KERNEL)
