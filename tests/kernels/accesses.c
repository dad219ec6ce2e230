/* The kernels, where a stand-in sees more than a GPU would show. `--table` prints its counts. */
#include "kernels/image.h"
#include "kernels/job.h"
#include "tests/kernels/cases.h"
#include "tests/kernels/driver.h"
#include "tests/stand_in/stand_in.h"

#define HALF ((size_t)8 << 20)
#define MOST_PER_16_BYTES 1.25

typedef struct {
    double loads, stores, look_ups; /* for 16 packed bytes */
    unsigned round_trips;
} cost_t;

static char *arena;

static cost_t cost_of(type_t *type, bool unpack, int laid_out_skew, int packed_skew)
{
    stand_in_counts_t *counts = stand_in_counts();
    char *laid_out = arena + laid_out_skew, *packed = arena + HALF + packed_skew;
    *counts = (stand_in_counts_t){.data = arena, .data_size = 2 * HALF};
    OK(unpack ? driver->iunpack(packed, laid_out, 1, type, NULL, YAKSA_OP__REPLACE, 0)
              : driver->ipack(laid_out, packed, 1, type, NULL, YAKSA_OP__REPLACE, 0));
    OK(driver->synchronize(0));
    EXPECT_EQUAL(counts->launches, 1);
    const double words = (double)type->size / 16;
    return (cost_t){counts->loads / words, counts->stores / words, counts->look_ups / words,
                    counts->round_trips};
}

static void expect_wide(const char *name, type_t *type)
{
    for (int i = 0; i < 64; i++) {
        const int laid_out_skew = i % 16, packed_skew = i & 16 ? i * 7 % 16 : 0;
        cost_t cost = cost_of(type, i & 32, laid_out_skew, packed_skew);
        snprintf(test_context, sizeof test_context, "%s, case %d: %.3f loads and %.3f stores.",
                 name, i, cost.loads, cost.stores);
        EXPECT(cost.loads >= 1 && cost.loads <= MOST_PER_16_BYTES);
        EXPECT(cost.stores >= 1 && cost.stores <= MOST_PER_16_BYTES);
    }
}

static void long_runs_take_wide_accesses_at_any_alignment(void)
{
    type_t *byte = leaf(LEAF_CHAR);
    expect_wide("256 B, all alike", hvector(32, 256, 512, byte));
    expect_wide("256 B, aligned to 8", hvector(32, 32, 520, leaf(LEAF_DOUBLE)));
    expect_wide("260 B, aligned to 4", hvector(32, 65, 524, leaf(LEAF_INT32)));
    expect_wide("258 B, aligned to 2", hvector(32, 129, 518, leaf(LEAF_INT16)));
    expect_wide("257 B, aligned to 1", hvector(32, 257, 515, byte));
    expect_wide("4 KiB", hvector(3, 4096, 4099, byte));
    expect_wide("nested", hvector(4, 1, 5001, hvector(8, 300, 401, byte)));
    expect_wide("listed", scattered(32, 256, 256, byte));
    expect_wide("ragged", scattered(32, 256, 400, byte));
}

/*
 * One search takes a trip for the guide, a few for blocks and one for the shift. A thread makes
 * four at once, and then loads all its data in one more.
 */
static void look_ups_overlap(void)
{
    const unsigned search = 5;
    EXPECT_EQUAL(cost_of(hvector(4096, 1, 12, leaf(LEAF_INT32)), false, 0, 0).round_trips, 1);
    EXPECT_EQUAL(cost_of(scattered(4096, 1, 1, leaf(LEAF_INT32)), false, 0, 0).round_trips, 2);
    EXPECT(cost_of(scattered(512, 8, 64, leaf(LEAF_DOUBLE)), false, 0, 0).round_trips <=
           search + 1);
    EXPECT(cost_of(scattered(64, 256, 767, leaf(LEAF_CHAR)), false, 0, 0).round_trips <=
           search + 1);
    EXPECT(cost_of(scattered(4096, 1, 8, leaf(LEAF_INT32)), false, 0, 0).round_trips <=
           2 * search + 1);
}

/* From 2^31 units on, kernels count in 64 bits. This runs the first units of such a job. */
static void expect_huge_job_to_start_rightly(size_t run, size_t stride)
{
    const size_t runs = 300;
    char *laid_out = arena, *packed = arena + HALF;
    for (size_t i = 0; i < runs * stride; i++)
        laid_out[i] = (char)(i % 251);
    memset(packed, 0, runs * run + 1);

    tenon_dataloop_t dataloop;
    tenon_job_t job;
    tenon_dataloop_run(&dataloop, run);
    const tenon_request_t request = {laid_out, packed, (uint64_t)1 << 32, (int64_t)stride, false,
                                     0,        0};
    EXPECT(tenon_job_prepare(&job, &dataloop, &request));
    tenon_job_realign(&job, &dataloop);
    EXPECT(!job.narrow);
    job.units = runs * job.nest.levels[0].count;

    tenon_module_t *module = NULL;
    tenon_kernel_t *kernel = NULL;
    OK(runtime->module_load(TENON_PACK_IMAGE, &module));
    OK(runtime->module_find(module, tenon_job_kernel_names[tenon_job_kernel(&job)], &kernel));
    OK(runtime->launch(kernel, 2, TENON_JOB_THREADS, &job, sizeof job, NULL));
    OK(runtime->synchronize());
    OK(runtime->module_unload(module));
    for (size_t i = 0; i < runs; i++)
        OK(memcmp(packed + i * run, laid_out + i * stride, run));
    EXPECT_EQUAL(packed[runs * run], 0);
}

static void huge_jobs_are_right_too(void)
{
    expect_huge_job_to_start_rightly(23, 29);
    expect_huge_job_to_start_rightly(160, 192);
    expect_huge_job_to_start_rightly(201, 333);
}

static void print_table(void)
{
    case_t cases[CASE_COUNT];
    make_cases(cases, 256 << 10, 32, 8);
    printf("| Layout | Pack: loads | stores | Unpack: loads | stores | Look-ups | Round trips |\n"
           "|---|--:|--:|--:|--:|--:|--:|\n");
    for (const case_t *c = cases; c < cases + CASE_COUNT; c++) {
        cost_t pack = cost_of(c->type, false, 0, 0), unpack = cost_of(c->type, true, 0, 0);
        printf("| %s | %.2f | %.2f | %.2f | %.2f | %.1f | %u |\n", c->name, pack.loads, pack.stores,
               unpack.loads, unpack.stores, pack.look_ups, pack.round_trips);
    }
}

int main(int argc, char **argv)
{
    start_driver();
    seed_random(0);
    EXPECT(arena = driver->gpu_malloc(2 * HALF, 0));
    if (strcmp(argv[argc - 1], "--table") == 0) {
        print_table();
    } else {
        RUN(long_runs_take_wide_accesses_at_any_alignment);
        RUN(look_ups_overlap);
        RUN(huge_jobs_are_right_too);
    }
    driver->gpu_free(arena);
    stop_driver();
    return 0;
}
