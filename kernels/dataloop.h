/*
 * A dataloop, as MPICH calls it, says where each byte of a packed item lies. It is a nest of loops,
 * called levels, built from the inside out and simplified as it grows.
 */
#ifndef TENON_KERNELS_DATALOOP_H
#define TENON_KERNELS_DATALOOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each level but the first at least doubles the size, which is below 2^63. So this is no limit. */
#define TENON_MAX_LEVELS 64

/*
 * A GPU moves long runs that are not aligned in chunks, one for each aligned 16-byte word that a
 * run can touch. A run counts as long from this many of the accesses that its alignment allows.
 */
#define TENON_LONG_RUN 32
#define TENON_FIRST_CHUNK(start, block) ((uint64_t)(start) / 16 + 2 * (uint64_t)(block))

/*
 * Step i of a level lies at i * stride, plus the shift of the block that holds i. Level 0 steps
 * through bytes, so it is a run, or with blocks several runs.
 *
 *     blocks == 0        strided: no shifts
 *     blocks == count    listed: the table has a shift for each step
 *     otherwise          ragged: the table has `blocks` shifts, then the `blocks + 1` steps at
 *                        which blocks start, then a guide: the block that holds step g << grain
 */
typedef struct {
    uint64_t count;
    int64_t stride;
    uint64_t blocks;
    uint64_t table; /* where in the dataloop's tables this level's begins */
    uint64_t magic; /* a job fills in this and `scale`, to divide by `count` */
    uint8_t scale;
    uint8_t grain;
} tenon_level_t;

typedef struct {
    int64_t lowest, end;
} tenon_bounds_t;

typedef struct {
    uint64_t size;         /* packed bytes */
    int64_t offset;        /* of the first packed byte */
    tenon_bounds_t bounds; /* of all that is laid out, from that byte */
    uint32_t depth;
    tenon_level_t levels[TENON_MAX_LEVELS];
} tenon_nest_t;

typedef struct {
    tenon_nest_t nest;
    int64_t *tables;
    size_t table_words;
    uint64_t table_bits;  /* all byte counts in the tables or-ed together, for their alignment */
    uint64_t chunk_guide; /* if level 0 is ragged and may be long, where its guide for chunks is */
    uint8_t chunk_grain;
} tenon_dataloop_t;

typedef struct {
    size_t count;
    const intptr_t *displacements;
    const intptr_t *lengths; /* or NULL, if every block has `length` */
    intptr_t length;
    int64_t stride; /* within a block */
} tenon_blocks_t;

/*
 * Start with a run, then wrap the dataloop in further levels. False means that a count is negative,
 * a size overflows, there are 2^32 blocks or memory ran out, and the dataloop is then good only for
 * tenon_dataloop_free.
 */
void tenon_dataloop_run(tenon_dataloop_t *dataloop, uint64_t bytes);
bool tenon_dataloop_index(tenon_dataloop_t *dataloop, const tenon_blocks_t *blocks);
bool tenon_nest_repeat(tenon_nest_t *nest, int64_t count, int64_t stride);
void tenon_dataloop_free(tenon_dataloop_t *dataloop);

static inline bool tenon_nest_is_run(const tenon_nest_t *nest)
{
    return nest->depth == 1 && !nest->levels[0].blocks;
}

#endif
