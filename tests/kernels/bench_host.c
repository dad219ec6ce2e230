/*
 * The host path against MPI_Pack and MPI_Unpack, and against a loop written for each layout: one
 * thread, the same buffers, in turns.
 */
#include <math.h>
#include <time.h>

#include "backends/yaksa_gpudriver/flatten.h"
#include "tests/device/harness.h"
#include "tests/kernels/cases.h"
#include "tests/kernels/loops.h"
#include "tests/kernels/mpi_type.h"
#include "tests/kernels/reference.h"
#include "tests/support/median.h"

#define ROUNDS 21
#define BYTES_PER_ROUND ((size_t)4 << 20)

typedef struct {
    type_t *type;
    tenon_dataloop_t dataloop;
    MPI_Datatype datatype;
    loop_t *loops[2]; /* to pack and to unpack */
    char *laid_out;
    char *packed;
    bool unpack;
} subject_t;

/* The dataloop is made beforehand, as MPI's type is committed. The job is part of every call. */
static void with_tenon(const subject_t *s)
{
    tenon_job_t job;
    tenon_job_prepare(&job, &s->dataloop,
                      &(tenon_request_t){.from = s->unpack ? s->packed : s->laid_out,
                                         .to = s->unpack ? s->laid_out : s->packed,
                                         .items = 1,
                                         .unpack = s->unpack});
    tenon_job_run(&job);
}

static void with_mpi(const subject_t *s)
{
    int position = 0, size = (int)s->type->size;
    if (s->unpack)
        MPI_Unpack(s->packed, size, &position, s->laid_out, 1, s->datatype, MPI_COMM_SELF);
    else
        MPI_Pack(s->laid_out, 1, s->datatype, s->packed, size, &position, MPI_COMM_SELF);
}

static void with_loop(const subject_t *s)
{
    s->loops[s->unpack](s->type, s->laid_out, s->packed);
}

static double gigabytes_per_second(void (*move)(const subject_t *), const subject_t *subject)
{
    size_t calls = BYTES_PER_ROUND / subject->type->size + 1;
    struct timespec start, end;
    move(subject);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (size_t i = 0; i < calls; i++)
        move(subject);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return (double)(calls * subject->type->size) /
           ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec));
}

typedef struct {
    double to_mpi;
    double to_loop;
} ratios_t;

static ratios_t compare(const subject_t *subject)
{
    double rates[ROUNDS], to_mpi[ROUNDS], to_loop[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double mpi = gigabytes_per_second(with_mpi, subject);
        rates[round] = gigabytes_per_second(with_tenon, subject);
        to_mpi[round] = rates[round] / mpi;
        to_loop[round] = rates[round] / gigabytes_per_second(with_loop, subject);
    }
    ratios_t ratios = {median(to_mpi, ROUNDS), median(to_loop, ROUNDS)};
    printf(" %8.2f %7.2fx %7.2fx", median(rates, ROUNDS), ratios.to_mpi, ratios.to_loop);
    return ratios;
}

static void expect_as_mpi(void (*pack)(const subject_t *), const subject_t *subject)
{
    size_t size = subject->type->size;
    with_mpi(subject);
    char *expected = memcpy(malloc(size), subject->packed, size);
    memset(subject->packed, 0, size);
    pack(subject);
    OK(memcmp(subject->packed, expected, size));
    free(expected);
}

static void run_case(const case_t *test, ratios_t ratios[2])
{
    size_t span = (size_t)test->type->true_ub, size = test->type->size;
    subject_t subject = {.type = test->type,
                         .datatype = to_mpi(test->type),
                         .loops = {loop_for(test->name, false), loop_for(test->name, true)},
                         .laid_out = malloc(span),
                         .packed = malloc(size)};
    OK(!subject.loops[0]);
    tenon_leaf_t element;
    EXPECT_EQUAL(flatten(test->type, &subject.dataloop, &element), FLATTENED);
    for (size_t i = 0; i < span; i++)
        subject.laid_out[i] = (char)(i % 251);
    expect_as_mpi(with_tenon, &subject);
    expect_as_mpi(with_loop, &subject);

    printf("%-26s %9zu", test->name, size);
    ratios[0] = compare(&subject);
    subject.unpack = true;
    ratios[1] = compare(&subject);
    printf("\n");

    tenon_dataloop_free(&subject.dataloop);
    MPI_Type_free(&subject.datatype);
    free(subject.laid_out);
    free(subject.packed);
}

static void print_row(const char *name, const ratios_t ratios[2])
{
    printf("%-36s", name);
    for (int way = 0; way < 2; way++)
        printf(" %16.2fx %7.2fx", ratios[way].to_mpi, ratios[way].to_loop);
    printf("\n");
}

static void run_size(intptr_t bytes, int side)
{
    case_t cases[CASE_COUNT];
    make_cases(cases, bytes, side, 1);
    printf("\n%-26s %9s %8s %8s %8s %8s %8s %8s\n", "layout", "bytes", "pack", "to MPI", "to loop",
           "unpack", "to MPI", "to loop");
    ratios_t means[2] = {{1, 1}, {1, 1}}, least[2] = {{INFINITY, INFINITY}, {INFINITY, INFINITY}};
    for (int i = 0; i < CASE_COUNT; i++) {
        ratios_t ratios[2];
        run_case(&cases[i], ratios);
        for (int way = 0; way < 2; way++) {
            means[way].to_mpi *= pow(ratios[way].to_mpi, 1.0 / CASE_COUNT);
            means[way].to_loop *= pow(ratios[way].to_loop, 1.0 / CASE_COUNT);
            least[way].to_mpi = fmin(least[way].to_mpi, ratios[way].to_mpi);
            least[way].to_loop = fmin(least[way].to_loop, ratios[way].to_loop);
        }
    }
    print_row("geometric mean", means);
    print_row("least", least);
    printf("%-36s %16.2fx %25.2fx\n", "geometric mean of the loops",
           means[0].to_mpi / means[0].to_loop, means[1].to_mpi / means[1].to_loop);
    free_types();
}

int main(void)
{
    reference_start();
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(version, &(int){0});
    printf("GB/s of packed bytes, against %.*s\n", (int)strcspn(version, ",\n"), version);
    run_size(64 << 10, 64);
    run_size(4 << 20, 256);
    reference_stop();
    return 0;
}
