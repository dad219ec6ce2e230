#include "kernels/plan.h"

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

void tenon_plan_run(tenon_plan_t *plan, uint64_t bytes)
{
    *plan = (tenon_plan_t){
        .nest = {.size = bytes, .depth = 1, .levels = {{.count = bytes, .stride = 1}}}};
}

void tenon_plan_free(tenon_plan_t *plan)
{
    free(plan->tables);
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

bool tenon_nest_repeat(tenon_nest_t *nest, int64_t count, int64_t stride)
{
    if (!multiply_size(nest, count, stride))
        return false;
    if (count == 1 || nest->size == 0)
        return true;
    if (is_continued(outermost(nest), stride))
        outermost(nest)->count *= (uint64_t)count;
    else
        nest->levels[nest->depth++] = (tenon_level_t){.count = (uint64_t)count, .stride = stride};
    return true;
}

/* Adds a level, and returns its table to be filled in. */
static int64_t *add_level(tenon_plan_t *plan, tenon_level_t level, size_t words)
{
    int64_t *tables = reallocarray(plan->tables, plan->table_words + words, sizeof *tables);
    if (!tables)
        return NULL;
    level.table = plan->table_words;
    plan->tables = tables;
    plan->table_words += words;
    plan->nest.levels[plan->nest.depth++] = level;
    return tables + level.table;
}

static bool add_listed(tenon_plan_t *plan, const list_t *list)
{
    if (!multiply_size(&plan->nest, (int64_t)list->count, 0))
        return false;
    tenon_level_t level = {.count = list->count, .blocks = list->count};
    int64_t *shifts = add_level(plan, level, list->count);
    for (size_t b = 0; shifts && b < list->count; b++) {
        shifts[b] = list->blocks[b].displacement;
        plan->table_bits |= (uint64_t)shifts[b];
    }
    return shifts;
}

static bool add_ragged(tenon_plan_t *plan, const list_t *list)
{
    tenon_nest_t *nest = &plan->nest;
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
    while (level.count >> level.grain > list->count)
        level.grain++;
    size_t guides = (level.count >> level.grain) + 2;
    int64_t *shifts = add_level(plan, level, 2 * list->count + 1 + guides);
    if (!shifts)
        return false;

    int64_t *starts = shifts + list->count, *guide = starts + list->count + 1;
    starts[0] = 0;
    for (size_t b = 0; b < list->count; b++) {
        starts[b + 1] = starts[b] + list->blocks[b].length * (int64_t)inner.count;
        if (__builtin_sub_overflow(list->blocks[b].displacement, starts[b] * level.stride,
                                   &shifts[b]))
            return false;
        plan->table_bits |= (uint64_t)(shifts[b] | (steps_are_bytes ? starts[b] : 0));
    }
    for (size_t g = 0, b = 0; g < guides; g++) {
        while (b + 1 < list->count && (uint64_t)starts[b + 1] <= g << level.grain)
            b++;
        guide[g] = (int64_t)b;
    }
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

static bool add_list(tenon_plan_t *plan, list_t *list)
{
    if (list->count == 0 || plan->nest.size == 0)
        return tenon_nest_repeat(&plan->nest, 0, 0);
    join_neighbours(list);
    if (!has_one_length(list))
        return add_ragged(plan, list);
    if (!tenon_nest_repeat(&plan->nest, list->blocks[0].length, list->stride))
        return false;
    if (!is_evenly_spaced(list))
        return add_listed(plan, list);
    return list->count == 1 ||
           tenon_nest_repeat(&plan->nest, (int64_t)list->count, list->blocks[1].displacement);
}

bool tenon_plan_index(tenon_plan_t *plan, const tenon_blocks_t *blocks)
{
    if (blocks->count == 0)
        return tenon_nest_repeat(&plan->nest, 0, 0);
    list_t list = {.blocks = calloc(blocks->count, sizeof(block_t)), .stride = blocks->stride};
    int64_t origin = 0;
    bool added = list.blocks && gather(&list, blocks, &origin) && add_list(plan, &list) &&
                 !__builtin_add_overflow(plan->nest.offset, origin, &plan->nest.offset);
    free(list.blocks);
    return added;
}
