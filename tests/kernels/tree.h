/* Type trees as yaksa lays them out, built by hand and left unsimplified. */
#ifndef TENON_TESTS_TREE_H
#define TENON_TESTS_TREE_H

#include <stdbool.h>
#include <stdint.h>

#define TENON_yaksa_gpudriver_ABI 2
#include "yaksa_gpudriver.h"

#define MAX_DIMENSIONS 4

typedef struct yaksi_type_s type_t;

/* yaksa's handles. */
typedef enum {
    LEAF_BOOL = 1,
    LEAF_CHAR = 2,
    LEAF_INT8 = 6,
    LEAF_INT16,
    LEAF_INT32,
    LEAF_INT64,
    LEAF_FLOAT = 45,
    LEAF_DOUBLE,
    LEAF_LONG_DOUBLE,
    LEAF_FLOAT_COMPLEX,
    LEAF_DOUBLE_COMPLEX,
    LEAF_LONG_DOUBLE_COMPLEX,
    LEAF_FLOAT_INT,
    LEAF_DOUBLE_INT,
} leaf_t;

/* In C's order: the last dimension varies fastest. */
typedef struct {
    int dimensions;
    int sizes[MAX_DIMENSIONS];
    int parts[MAX_DIMENSIONS];
    int starts[MAX_DIMENSIONS];
} box_t;

/* `length` children, from `displacement` on. */
typedef struct {
    intptr_t displacement;
    intptr_t length;
    type_t *child;
} block_t;

/* Arrays are copied. Every node lasts until free_types. */
type_t *leaf(leaf_t handle);
type_t *contig(intptr_t count, type_t *child);
type_t *duplicate(type_t *child);
type_t *resized(intptr_t extent, type_t *child);
type_t *hvector(intptr_t count, intptr_t length, intptr_t stride, type_t *child);
type_t *blkhindx(intptr_t count, intptr_t length, const intptr_t *displacements, type_t *child);
type_t *hindexed(intptr_t count, const intptr_t *lengths, const intptr_t *displacements,
                 type_t *child);
type_t *structure(intptr_t count, const intptr_t *lengths, const intptr_t *displacements,
                  type_t *const *children);
type_t *subarray(box_t box, type_t *element);

/* If set, these are told of each node as yaksa tells a driver. */
extern int (*on_type_create)(type_t *type), (*on_type_free)(type_t *type);
void free_types(void);

/* Any node but a leaf, as a list of blocks. */
intptr_t count_blocks(const type_t *type);
block_t block_of(const type_t *type, intptr_t index);
/* What `subarray` was given. */
const box_t *box_of(const type_t *type, type_t **element);

/* The offsets that `count` items touch are in [*low, *high). */
void span_of(const type_t *type, intptr_t count, intptr_t *low, intptr_t *high);

void seed_random(uint64_t seed);
intptr_t random_between(intptr_t least, intptr_t most);
/* Over `element` alone, or over any leaves, with structs too, if that is NULL. */
type_t *random_type(int depth, type_t *element);

#endif
