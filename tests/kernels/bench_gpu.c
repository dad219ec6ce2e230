/*
 * The pack kernels against a plain copy of the packed size, a kernel with one element a thread, and
 * the vendor's 2-D copy, in turns on one stream. It prints Markdown. `--small` only tries it out.
 */
#include <dlfcn.h>

#include "backends/device/gpu/vendor.h"
#include "backends/yaksa_gpudriver/flatten.h"
#include "tests/kernels/cases.h"
#include "tests/kernels/driver.h"
#include "tests/kernels/naive.h"
#include "tests/support/median.h"

#define MOST_ROUNDS 21
#define SLOW_MILLISECONDS 20 /* a peer that takes longer is timed just once */

typedef struct {
    type_t *type;
    naive_job_t naive;
    char *laid_out;
    char *packed;
    char *spare;
} subject_t;

/* False if it does not apply. */
typedef bool mover_t(const subject_t *subject);

static tenon_stream_t *stream;
static tenon_event_t *start, *end;
static tenon_kernel_t *naive_kernel;
static int rounds = MOST_ROUNDS, calls_per_round = 4;

extern const unsigned char naive_image[];

static bool with_2d_copy(const subject_t *subject)
{
    static __typeof__(RT(Memcpy2DAsync)) *copy;
    if (!copy) {
        char name[32];
        snprintf(name, sizeof name, RUNTIME_LIBRARY);
        EXPECT(copy = dlsym(dlopen(name, RTLD_NOW | RTLD_NOLOAD), STRING(RT(Memcpy2DAsync))));
    }
    const tenon_job_t *job = &subject->naive.job;
    const tenon_level_t *runs = &job->nest.levels[0], *rows = &job->nest.levels[1];
    if (job->nest.depth != 2 || runs->blocks || rows->blocks)
        return false;
    size_t width = runs->count * job->unit, pitch = (size_t)rows->stride;
    return copy(job->unpack ? job->laid_out : job->packed, job->unpack ? pitch : width,
                job->unpack ? job->packed : job->laid_out, job->unpack ? width : pitch, width,
                rows->count, RT(MemcpyDeviceToDevice), (native_stream_t)stream) == 0;
}

static bool with_tenon(const subject_t *s)
{
    OK(s->naive.job.unpack ? driver->unpack_with_stream(s->packed, s->laid_out, 1, s->type, NULL,
                                                        YAKSA_OP__REPLACE, 0, &stream)
                           : driver->pack_with_stream(s->laid_out, s->packed, 1, s->type, NULL,
                                                      YAKSA_OP__REPLACE, 0, &stream));
    return true;
}

static bool with_copy(const subject_t *subject)
{
    OK(runtime->copy(subject->spare, subject->packed, subject->type->size, stream));
    return true;
}

static bool with_naive(const subject_t *subject)
{
    size_t elements = subject->type->size / subject->naive.element_size;
    OK(runtime->launch(naive_kernel, (unsigned)(elements / TENON_JOB_THREADS + 1),
                       TENON_JOB_THREADS, &subject->naive, sizeof subject->naive, stream));
    return true;
}

static mover_t *const peers[] = {with_copy, with_naive, with_2d_copy};

/* 0 if the mover does not apply. */
static double milliseconds_each(mover_t *move, const subject_t *subject, int calls)
{
    float milliseconds = 0;
    OK(runtime->event_record(start, stream));
    for (int i = 0; i < calls; i++)
        if (!move(subject))
            return 0;
    OK(runtime->event_record(end, stream));
    OK(runtime->event_synchronize(end));
    OK(runtime->event_elapsed(start, end, &milliseconds));
    return milliseconds / (double)calls;
}

/* The untimed call keeps the device busy while the timed ones are queued. */
static double time_round(mover_t *move, const subject_t *subject)
{
    return move(subject) ? milliseconds_each(move, subject, calls_per_round) : 0;
}

static void compare(const subject_t *subject)
{
    double rates[MOST_ROUNDS], trials[COUNT(peers)], ratios[COUNT(peers)][MOST_ROUNDS];
    for (size_t i = 0; i < COUNT(peers); i++)
        trials[i] = milliseconds_each(peers[i], subject, 1);
    for (int round = 0; round < rounds; round++) {
        double ours = time_round(with_tenon, subject);
        rates[round] = (double)subject->type->size / ours / 1e6;
        for (size_t i = 0; i < COUNT(peers); i++) {
            bool once = trials[i] > SLOW_MILLISECONDS || rounds == 1;
            ratios[i][round] = (once ? trials[i] : time_round(peers[i], subject)) / ours;
        }
    }
    printf(" %7.1f |", median(rates, (size_t)rounds));
    for (size_t i = 0; i < COUNT(peers); i++) {
        double ratio = median(ratios[i], (size_t)rounds);
        printf(ratio > 0 ? " %6.2fx |" : "       - |", ratio);
    }
}

static void expect_packed(mover_t *move, const subject_t *subject, const char *expected)
{
    size_t size = subject->type->size;
    char *seen = malloc(size);
    OK(runtime->fill(subject->packed, 0, size, stream));
    if (move(subject)) {
        OK(tenon_device_copy_now(runtime, seen, subject->packed, size, stream));
        OK(memcmp(seen, expected, size));
    }
    free(seen);
}

static void check_results(const subject_t *subject, const tenon_dataloop_t *dataloop)
{
    size_t span = (size_t)subject->type->true_ub;
    char *items = malloc(span), *expected = malloc(subject->type->size);
    for (size_t i = 0; i < span; i++)
        items[i] = (char)(i % 251);
    tenon_job_t job;
    tenon_job_prepare(&job, dataloop,
                      &(tenon_request_t){.from = items, .to = expected, .items = 1});
    tenon_job_run(&job);
    OK(tenon_device_copy_now(runtime, subject->laid_out, items, span, stream));
    expect_packed(with_tenon, subject, expected);
    expect_packed(with_naive, subject, expected);
    expect_packed(with_2d_copy, subject, expected);
    free(items);
    free(expected);
}

static void run_case(const case_t *test)
{
    tenon_dataloop_t dataloop;
    tenon_leaf_t element;
    EXPECT_EQUAL(flatten(test->type, &dataloop, &element), FLATTENED);
    size_t size = test->type->size, table_size = dataloop.table_words * sizeof *dataloop.tables;
    subject_t subject = {.type = test->type,
                         .naive.element_size =
                             element == TENON_LEAF_OPAQUE ? 1 : tenon_leaf_size(element),
                         .laid_out = driver->gpu_malloc((uintptr_t)test->type->true_ub, 0),
                         .packed = driver->gpu_malloc(size, 0),
                         .spare = driver->gpu_malloc(size, 0)};
    int64_t *tables = driver->gpu_malloc(table_size + 1, 0);
    EXPECT(subject.laid_out && subject.packed && subject.spare && tables);
    OK(tenon_device_copy_now(runtime, tables, dataloop.tables, table_size, stream));
    tenon_job_prepare(
        &subject.naive.job, &dataloop,
        &(tenon_request_t){.from = subject.laid_out, .to = subject.packed, .items = 1});
    subject.naive.job.tables = tables;

    snprintf(test_context, sizeof test_context, "%s.", test->name);
    check_results(&subject, &dataloop);
    printf("| %-24s %c | %4zu |", test->name, test->long_runs ? '*' : ' ', size >> 20);
    compare(&subject);
    subject.naive.job.unpack = true;
    compare(&subject);
    printf("\n");
    fflush(stdout);

    tenon_dataloop_free(&dataloop);
    driver->gpu_free(tables);
    driver->gpu_free(subject.laid_out);
    driver->gpu_free(subject.packed);
    driver->gpu_free(subject.spare);
}

int main(int argc, char **argv)
{
    bool is_small = strcmp(argv[argc - 1], "--small") == 0;
    if (is_small)
        rounds = calls_per_round = 1;
    start_driver();
    tenon_module_t *module = NULL;
    tenon_device_properties_t device;
    OK(runtime->properties(0, &device));
    OK(runtime->stream_create(&stream));
    OK(runtime->event_create(true, &start));
    OK(runtime->event_create(true, &end));
    OK(runtime->module_load(naive_image, &module));
    OK(runtime->module_find(module, "naive", &naive_kernel));

    case_t cases[CASE_COUNT];
    make_cases(cases, is_small ? 64 << 10 : 128 << 20, is_small ? 16 : 512, is_small ? 8 : 32);
    printf("GB/s of packed bytes on %s, and the ratio to each peer. * has runs of 64 B or more.\n\n"
           "| Layout | MiB | Pack | copy | naive | 2-D | Unpack | copy | naive | 2-D |\n"
           "|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n",
           device.name);
    for (int i = 0; i < CASE_COUNT; i++)
        run_case(&cases[i]);

    OK(runtime->module_unload(module));
    OK(runtime->event_destroy(start));
    OK(runtime->event_destroy(end));
    OK(runtime->stream_destroy(stream));
    stop_driver();
    return 0;
}
