/*
 * Times one test at one size. A machine's speed drifts, so two plugins take turns in short rounds,
 * and are compared round by round.
 */
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/bench/bench.h"

static const double round_seconds = 0.01;

enum {
    MAX_COUNT = 100000
};

/* What one link achieved. */
typedef struct {
    size_t count;    /* of operations in a round */
    double *scores;  /* a round's median sample, or else its operations per second */
    double *samples; /* of all rounds */
} record_t;

static double *allocate(size_t count)
{
    double *values = calloc(count, sizeof *values);
    if (!values)
        peers_fail("out of memory");
    return values;
}

static int compare(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Sorts the values. */
static double quantile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, compare);
    double place = fraction * (double)(count - 1);
    size_t below = (size_t)place;
    size_t above = below + 1 < count ? below + 1 : below;
    return values[below] + (values[above] - values[below]) * (place - (double)below);
}

static size_t agree_with_rank_0(size_t mine)
{
    size_t theirs;
    peers_swap(&mine, &theirs, sizeof mine);
    return peers_rank() == 0 ? mine : theirs;
}

static void verify(const bench_suite_t *suite, void *link, const bench_memory_t *memory,
                   size_t size)
{
    /* Both ranks hold the same outgoing bytes, and none of them is 0. */
    memset(memory->incoming, 0, size);
    agree_with_rank_0(0);
    suite->carry(link, size);
    if (peers_rank() == 1 && memcmp(memory->incoming, memory->outgoing, size) != 0)
        peers_fail("%zu bytes arrived damaged", size);
}

/* One stall must not decide the length of every round. */
static double best_of_three(const bench_test_t *test, void *link, size_t size, size_t count,
                            double *samples)
{
    double best = INFINITY;
    for (int i = 0; i < 3; i++) {
        peers_begin(test->name, size);
        double seconds = test->run(link, size, count, samples);
        best = seconds < best ? seconds : best;
    }
    return best;
}

/* How many operations make a round. Finding out also warms the link up. */
static size_t calibrate(const bench_test_t *test, void *link, size_t size)
{
    double *samples = allocate(MAX_COUNT);
    size_t count = 2, next;
    for (;; count = next) {
        double fit = (double)count * round_seconds /
                     (best_of_three(test, link, size, count, samples) + 1e-9);
        size_t limit = 16 * count < MAX_COUNT ? 16 * count : MAX_COUNT;
        next = agree_with_rank_0(fit < (double)limit ? (size_t)fit : limit);
        if (next < 2 * count)
            break;
    }
    free(samples);
    return next > count ? next : count;
}

static json_t *summarise(const bench_test_t *test, record_t record, size_t size, size_t rounds)
{
    if (test->has_samples)
        return json_pack("{sf sf}", "p50_us",
                         1e6 * quantile(record.samples, rounds * record.count, 0.5), "p99_us",
                         1e6 * quantile(record.samples, rounds * record.count, 0.99));
    double rate = quantile(record.scores, rounds, 0.5);
    return json_pack("{sf sf}", "per_second", rate, "bytes_per_second", rate * (double)size);
}

static json_t *compare_rounds(const record_t records[2], size_t rounds)
{
    double *ratios = allocate(rounds);
    for (size_t i = 0; i < rounds; i++)
        ratios[i] = records[0].scores[i] / records[1].scores[i];
    json_t *ratio = json_pack("{sf sf sf}", "median", quantile(ratios, rounds, 0.5), "q1",
                              quantile(ratios, rounds, 0.25), "q3", quantile(ratios, rounds, 0.75));
    free(ratios);
    return ratio;
}

json_t *measure(const bench_suite_t *suite, const bench_test_t *test, void *const *links,
                int link_count, const bench_memory_t *memory, size_t size, int rounds)
{
    assert(link_count == 1 || link_count == 2);
    record_t records[2] = {0};
    for (int i = 0; i < link_count; i++) {
        peers_begin(test->name, size);
        verify(suite, links[i], memory, size);
        size_t count = calibrate(test, links[i], size);
        records[i] =
            (record_t){count, allocate(rounds), allocate(test->has_samples ? rounds * count : 1)};
    }

    for (int round = 0; round < rounds; round++) {
        for (int turn = 0; turn < link_count; turn++) {
            int i = (round + turn) % link_count;
            size_t count = records[i].count;
            double *samples = test->has_samples ? records[i].samples + round * count : NULL;
            peers_begin(test->name, size);
            double seconds = test->run(links[i], size, count, samples);
            records[i].scores[round] =
                test->has_samples ? quantile(samples, count, 0.5) : (double)count / seconds;
        }
    }

    json_t *row = NULL;
    if (peers_rank() == 0) {
        row = json_pack("{sI}", "bytes", (json_int_t)size);
        json_t *ratio = link_count == 2 ? compare_rounds(records, rounds) : NULL;
        json_object_set_new(row, "plugin", summarise(test, records[0], size, rounds));
        if (ratio) {
            json_object_set_new(row, "against", summarise(test, records[1], size, rounds));
            json_object_set_new(row, "ratio", ratio);
        }
    }
    for (int i = 0; i < link_count; i++) {
        free(records[i].scores);
        free(records[i].samples);
    }
    return row;
}
