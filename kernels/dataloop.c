#include "kernels/dataloop.h"

#include <stdlib.h>

typedef struct {
    int64_t displacement;
    int64_t length;
} block_t;

typedef struct {
    block_t *blocks;
    size_t count;
    int64_t steps; /* the sum of the lengths */
    int64_t stride;
} list_t;

void tenon_dataloop_run(tenon_dataloop_t *dataloop, uint64_t bytes)
{
    *dataloop = (tenon_dataloop_t){.nest = {.size = bytes,
                                            .bounds.end = (int64_t)bytes,
                                            .depth = 1,
                                            .levels = {{.count = bytes, .stride = 1}}}};
}

void tenon_dataloop_free(tenon_dataloop_t *dataloop)
{
    free(dataloop->tables);
}

static bool multiply_size(tenon_nest_t *nest, int64_t count, int64_t stride)
{
    int64_t size = 0, span = 0;
    if (count < 0 || __builtin_mul_overflow(nest->size, count, &size) ||
        __builtin_mul_overflow(count, stride, &span))
        return false;
    nest->size = (uint64_t)size;
    return true;
}

static tenon_level_t *outermost(tenon_nest_t *nest)
{
    return &nest->levels[nest->depth - 1];
}

/* Whether a copy of the level, `stride` further on, just carries on where it ends. */
static bool is_continued(const tenon_level_t *level, int64_t stride)
{
    return !level->blocks && (int64_t)level->count * level->stride == stride;
}

/* Widens the bounds to hold `count` copies of `inner`, from `displacement` on. */
static void cover(tenon_bounds_t *bounds, tenon_bounds_t inner, int64_t displacement, int64_t count,
                  int64_t stride)
{
    const uint64_t span = (uint64_t)(count - 1) * (uint64_t)stride, at = (uint64_t)displacement;
    const int64_t lowest = (int64_t)((uint64_t)inner.lowest + at + (stride < 0 ? span : 0));
    const int64_t end = (int64_t)((uint64_t)inner.end + at + (stride < 0 ? 0 : span));
    bounds->lowest = lowest < bounds->lowest ? lowest : bounds->lowest;
    bounds->end = end > bounds->end ? end : bounds->end;
}

bool tenon_nest_repeat(tenon_nest_t *nest, int64_t count, int64_t stride)
{
    if (!multiply_size(nest, count, stride))
        return false;
    if (count == 1 || nest->size == 0)
        return true;
    cover(&nest->bounds, nest->bounds, 0, count, stride);
    if (is_continued(outermost(nest), stride))
        outermost(nest)->count *= (uint64_t)count;
    else
        nest->levels[nest->depth++] = (tenon_level_t){.count = (uint64_t)count, .stride = stride};
    return true;
}

/* Adds a level, and returns its table to be filled in. */
static int64_t *add_level(tenon_dataloop_t *dataloop, tenon_level_t level, size_t words)
{
    int64_t *tables = reallocarray(dataloop->tables, dataloop->table_words + words, sizeof *tables);
    if (!tables)
        return NULL;
    level.table = dataloop->table_words;
    dataloop->tables = tables;
    dataloop->table_words += words;
    dataloop->nest.levels[dataloop->nest.depth++] = level;
    return tables + level.table;
}

static bool add_listed(tenon_dataloop_t *dataloop, const list_t *list)
{
    if (!multiply_size(&dataloop->nest, (int64_t)list->count, 0))
        return false;
    tenon_level_t level = {.count = list->count, .blocks = list->count};
    int64_t *shifts = add_level(dataloop, level, list->count);
    for (size_t b = 0; shifts && b < list->count; b++) {
        shifts[b] = list->blocks[b].displacement;
        dataloop->table_bits |= (uint64_t)shifts[b];
    }
    return shifts;
}

/* The least that gives a guide no more entries than there are blocks. */
static uint8_t choose_grain(uint64_t keys, uint64_t blocks)
{
    uint8_t grain = 0;
    while (keys >> grain > blocks)
        grain++;
    return grain;
}

static size_t guide_size(uint64_t keys, uint8_t grain)
{
    return (keys >> grain) + 2;
}

static void fill_guide(int64_t *guide, uint64_t keys, const int64_t *starts, size_t blocks,
                       bool for_chunks)
{
    const uint8_t grain = choose_grain(keys, blocks);
    for (size_t g = 0, b = 1; g < guide_size(keys, grain); g++) {
        while (b < blocks &&
               (for_chunks ? TENON_FIRST_CHUNK(starts[b], b) : (uint64_t)starts[b]) <= g << grain)
            b++;
        guide[g] = (int64_t)b - 1;
    }
}

static bool add_ragged(tenon_dataloop_t *dataloop, const list_t *list)
{
    tenon_nest_t *nest = &dataloop->nest;
    if (!multiply_size(nest, list->steps, list->stride))
        return false;

    /* A level that the blocks continue becomes part of them. */
    tenon_level_t inner = {.count = 1, .stride = list->stride};
    if (is_continued(outermost(nest), list->stride))
        inner = nest->levels[--nest->depth];
    bool steps_are_bytes = nest->depth == 0;

    tenon_level_t level = {.count = (uint64_t)list->steps * inner.count,
                           .stride = inner.stride,
                           .blocks = list->count};
    level.grain = choose_grain(level.count, list->count);
    size_t words = 2 * list->count + 1 + guide_size(level.count, level.grain);
    const uint64_t chunks = TENON_FIRST_CHUNK(level.count, list->count);
    const bool may_be_long = steps_are_bytes && level.count / list->count >= TENON_LONG_RUN;
    if (may_be_long) {
        dataloop->chunk_guide = dataloop->table_words + words;
        dataloop->chunk_grain = choose_grain(chunks, list->count);
        words += guide_size(chunks, dataloop->chunk_grain);
    }
    int64_t *shifts = add_level(dataloop, level, words);
    if (!shifts)
        return false;

    int64_t *starts = shifts + list->count, *guide = starts + list->count + 1;
    starts[0] = 0;
    for (size_t b = 0; b < list->count; b++) {
        starts[b + 1] = starts[b] + list->blocks[b].length * (int64_t)inner.count;
        if (__builtin_sub_overflow(list->blocks[b].displacement, starts[b] * level.stride,
                                   &shifts[b]))
            return false;
        dataloop->table_bits |= (uint64_t)(shifts[b] | (steps_are_bytes ? starts[b] : 0));
    }
    fill_guide(guide, level.count, starts, list->count, false);
    if (may_be_long)
        fill_guide(dataloop->tables + dataloop->chunk_guide, chunks, starts, list->count, true);
    return true;
}

static bool has_one_length(const list_t *list)
{
    for (size_t b = 1; b < list->count; b++)
        if (list->blocks[b].length != list->blocks[0].length)
            return false;
    return true;
}

static uint64_t gap_before(const list_t *list, size_t b)
{
    return (uint64_t)list->blocks[b].displacement - (uint64_t)list->blocks[b - 1].displacement;
}

static bool is_evenly_spaced(const list_t *list)
{
    for (size_t b = 2; b < list->count; b++)
        if (gap_before(list, b) != gap_before(list, 1))
            return false;
    return true;
}

static bool follows_on(const list_t *list, size_t b)
{
    return gap_before(list, b) == (uint64_t)list->blocks[b - 1].length * (uint64_t)list->stride;
}

/* Equal lengths need no search, so they are given up only for a list of half the size or less. */
static void join_neighbours(list_t *list)
{
    size_t joints = 0;
    for (size_t b = 1; b < list->count; b++)
        joints += follows_on(list, b);
    if (joints < list->count / 2 && has_one_length(list))
        return;

    size_t last = 0;
    for (size_t b = 1; b < list->count; b++) {
        list->blocks[last + 1] = list->blocks[b];
        if (follows_on(list, last + 1))
            list->blocks[last].length += list->blocks[b].length;
        else
            last++;
    }
    list->count = last + 1;
}

/* Keeps the blocks that are not empty, placed relative to the first of them. */
static bool gather(list_t *list, const tenon_blocks_t *blocks, int64_t *origin)
{
    for (size_t b = 0; b < blocks->count; b++) {
        block_t block = {.length = blocks->lengths ? blocks->lengths[b] : blocks->length};
        if (block.length == 0)
            continue;
        if (list->count == 0)
            *origin = blocks->displacements[b];
        if (block.length < 0 || __builtin_add_overflow(list->steps, block.length, &list->steps) ||
            __builtin_sub_overflow(blocks->displacements[b], *origin, &block.displacement))
            return false;
        list->blocks[list->count++] = block;
    }
    return true;
}

static bool add_list(tenon_dataloop_t *dataloop, list_t *list)
{
    if (list->count == 0 || dataloop->nest.size == 0)
        return tenon_nest_repeat(&dataloop->nest, 0, 0);
    join_neighbours(list);
    if (!has_one_length(list))
        return add_ragged(dataloop, list);
    if (!tenon_nest_repeat(&dataloop->nest, list->blocks[0].length, list->stride))
        return false;
    if (!is_evenly_spaced(list))
        return add_listed(dataloop, list);
    return list->count == 1 ||
           tenon_nest_repeat(&dataloop->nest, (int64_t)list->count, list->blocks[1].displacement);
}

bool tenon_dataloop_index(tenon_dataloop_t *dataloop, const tenon_blocks_t *blocks)
{
    if (blocks->count == 0)
        return tenon_nest_repeat(&dataloop->nest, 0, 0);
    if (blocks->count > UINT32_MAX)
        return false;
    list_t list = {.blocks = calloc(blocks->count, sizeof(block_t)), .stride = blocks->stride};
    int64_t origin = 0;
    bool added = list.blocks && gather(&list, blocks, &origin);
    tenon_bounds_t bounds = dataloop->nest.bounds;
    for (const block_t *block = list.blocks; added && block < list.blocks + list.count; block++)
        cover(&bounds, dataloop->nest.bounds, block->displacement, block->length, list.stride);
    added = added && add_list(dataloop, &list) &&
            !__builtin_add_overflow(dataloop->nest.offset, origin, &dataloop->nest.offset);
    dataloop->nest.bounds = bounds;
    free(list.blocks);
    return added;
}
