/* The layouts that both benchmarks time. */
#ifndef TENON_TESTS_CASES_H
#define TENON_TESTS_CASES_H

#include <stdlib.h>

#include "tests/kernels/tree.h"

typedef struct {
    const char *name;
    type_t *type;
    bool long_runs; /* of 64 bytes or more */
} case_t;

#define CASE_COUNT 20

static inline type_t *scattered(intptr_t count, intptr_t shortest, intptr_t longest, type_t *child)
{
    intptr_t *lengths = calloc((size_t)count, sizeof *lengths);
    intptr_t *displacements = calloc((size_t)count, sizeof *displacements);
    for (intptr_t b = 0, next = 0; b < count; b++) {
        lengths[b] = random_between(shortest, longest);
        displacements[b] = next;
        next += (lengths[b] + random_between(1, longest + 1)) * child->extent;
    }
    type_t *type = shortest == longest ? blkhindx(count, longest, displacements, child)
                                       : hindexed(count, lengths, displacements, child);
    free(lengths);
    free(displacements);
    return type;
}

/* Each packs to about `bytes`, but for the faces, which are `thickness` deep in a cube of `side`.
 */
static inline void make_cases(case_t *cases, intptr_t bytes, int side, int thickness)
{
    type_t *real = leaf(LEAF_DOUBLE), *word = leaf(LEAF_INT32), *byte = leaf(LEAF_CHAR);
    const int n = side, t = thickness, all = side + 2 * thickness;
    const int slabs = (int)(bytes / ((intptr_t)8 * 16 * 16 * 16));
    seed_random(0);
    case_t made[CASE_COUNT] = {
        {"3-D face across x", subarray((box_t){3, {all, all, all}, {n, n, t}, {t, t, t}}, real),
         t >= 8},
        {"3-D face across y", subarray((box_t){3, {all, all, all}, {n, t, n}, {t, t, t}}, real),
         true},
        {"3-D face across z", subarray((box_t){3, {all, all, all}, {t, n, n}, {t, t, t}}, real),
         true},
        {"4-D subarray",
         subarray((box_t){4, {slabs, 20, 20, 24}, {slabs, 16, 16, 16}, {0, 2, 2, 4}}, real), true},
        {"vector, 1 B runs", hvector(bytes / 4, 1, 3, byte), false},
        {"vector, 8 B runs", hvector(bytes / 8, 1, 16, real), false},
        {"vector, 24 B runs", hvector(bytes / 24, 3, 40, real), false},
        {"vector, 64 B runs", hvector(bytes / 64, 8, 128, real), true},
        {"vector, 256 B runs", hvector(bytes / 256, 32, 512, real), true},
        {"vector, 4 KiB runs", hvector(bytes / 4096, 512, 8192, real), true},
        {"indexed, 8 B runs", scattered(bytes / 32, 1, 1, real), false},
        {"indexed, 4 to 32 B", scattered(bytes / 32, 1, 8, word), false},
        {"indexed, 64 to 512 B", scattered(bytes / 288, 8, 64, real), true},
        {"vector of vectors", hvector(bytes / 96, 2, 200, hvector(4, 3, 20, word)), false},
        {"vector of indexed", hvector(bytes / 2304, 1, 8192, scattered(8, 8, 64, real)), true},
        {"1 KiB runs, aligned to 4", hvector(bytes / 1024, 256, 2052, word), true},
        {"1 KiB runs, aligned to 2", hvector(bytes / 1024, 512, 2050, leaf(LEAF_INT16)), true},
        {"1 KiB runs, aligned to 1", hvector(bytes / 1024, 1024, 2049, byte), true},
        {"257 B runs, aligned to 1", hvector(bytes / 257, 257, 515, byte), true},
        {"indexed, 256 to 767 B", scattered(bytes / 512, 256, 767, byte), true},
    };
    for (int i = 0; i < CASE_COUNT; i++)
        cases[i] = made[i];
}

#endif
