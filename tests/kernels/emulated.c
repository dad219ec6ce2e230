/* An image for the host device that runs the GPU's kernels, one thread after another. */
#include "kernels/image.h"
#include "kernels/thread.h"

#define KERNEL(verb, unit)                                                                         \
    static void verb##_##unit(const void *job, unsigned blocks, unsigned threads)                  \
    {                                                                                              \
        for (unsigned block = blocks; block-- > 0;)                                                \
            for (unsigned thread = threads; thread-- > 0;)                                         \
                tenon_thread(job, unit, TENON_REDUCES_##verb, block, blocks, thread);              \
    }
TENON_JOB_KERNELS(KERNEL)

#define ENTRY(verb, unit) {"tenon_" #verb "_" #unit, verb##_##unit},
const tenon_host_kernel_t emulated_image[] = {TENON_JOB_KERNELS(ENTRY){NULL, NULL}};
