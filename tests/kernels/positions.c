/* The GPU's index arithmetic against plain division, at sizes too large to pack in a test. */
#include "kernels/locate.h"
#include "tests/device/harness.h"
#include "tests/kernels/tree.h"

#define LEVELS 3

static void compare_positions(const intptr_t counts[LEVELS])
{
    tenon_dataloop_t dataloop;
    tenon_job_t job;
    intptr_t strides[LEVELS];
    tenon_dataloop_run(&dataloop, 1);
    for (int i = 0; i < LEVELS; i++) {
        strides[i] = i ? strides[i - 1] * counts[i - 1] + 1 : 3;
        EXPECT(tenon_nest_repeat(&dataloop.nest, counts[i], strides[i]));
    }
    EXPECT(tenon_job_prepare(&job, &dataloop, &(tenon_request_t){.items = 1}));
    const intptr_t units = counts[0] * counts[1] * counts[2];
    EXPECT_EQUAL(job.units, units);

    /* A quotient is wrong first just before a multiple, and at the far end. */
    const intptr_t row = counts[0] * random_between(1, counts[1]);
    const intptr_t chosen[TENON_JOB_MAX_BATCH] = {0,
                                                  units - 1,
                                                  units - counts[0],
                                                  units - row,
                                                  row - 1,
                                                  counts[0] * counts[1] - 1,
                                                  random_between(0, units - 1),
                                                  random_between(0, units - 1)};
    uint64_t positions[TENON_JOB_MAX_BATCH];
    int64_t offsets[TENON_JOB_MAX_BATCH] = {0};
    memcpy(positions, chosen, sizeof positions);
    const tenon_variant_t variant = {&job, 1, false, job.narrow};
    for (int i = 0; i < TENON_JOB_MAX_BATCH; i += TENON_BATCH(variant))
        tenon_locate(variant, 0, positions + i, offsets + i);
    for (int i = 0; i < TENON_JOB_MAX_BATCH; i++) {
        intptr_t expected = 0, rest = chosen[i];
        for (int level = 0; level < LEVELS; rest /= counts[level++])
            expected += rest % counts[level] * strides[level];
        EXPECT_EQUAL(offsets[i], expected);
    }
}

int main(void)
{
    for (unsigned seed = 0; seed < 200000; seed++) {
        snprintf(test_context, sizeof test_context, "Seed %u.", seed);
        seed_random(seed);
        /* Half of all sizes lie around 2^31, where the kernels change width. */
        intptr_t counts[LEVELS], bits = seed % 2 ? random_between(29, 34) : random_between(3, 58);
        for (int i = 0; i < LEVELS; i++) {
            intptr_t share = i + 1 < LEVELS ? random_between(0, bits) : bits;
            counts[i] = random_between((((intptr_t)1 << share) + 1) / 2, (intptr_t)1 << share);
            bits -= share;
        }
        compare_positions(counts);
    }
    return 0;
}
