/* Waiting for a word and writing one, where a stream cannot do so itself. Each takes one thread. */
#ifdef __HIP__
#include <hip/hip_runtime.h>
/* __threadfence_system does not link with every mix of compiler and device libraries. */
#define FENCE_FOR_SYSTEM() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "")
#define PAUSE() __builtin_amdgcn_s_sleep(8)
#else
#define FENCE_FOR_SYSTEM() __threadfence_system()
#define PAUSE() __nanosleep(200)
#endif

#include "kernels/signal.h"

extern "C" __global__ void tenon_signal_wait(const tenon_signal_t signal)
{
    for (;;) {
        uint64_t seen = *(volatile uint64_t *)signal.word;
        FENCE_FOR_SYSTEM();
        if ((int64_t)(seen - signal.value) >= 0)
            return;
        PAUSE();
    }
}

extern "C" __global__ void tenon_signal_write(const tenon_signal_t signal)
{
    FENCE_FOR_SYSTEM();
    *(volatile uint64_t *)signal.word = signal.value;
    FENCE_FOR_SYSTEM();
}
