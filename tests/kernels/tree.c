#include "tests/kernels/tree.h"

#include <stdlib.h>
#include <string.h>

typedef struct node {
    type_t type;
    struct node *older;
    void *arrays[3];
    box_t box;
    type_t *element;
} node_t;

int (*on_type_create)(type_t *type), (*on_type_free)(type_t *type);
static node_t *newest;

static node_t *new_node(int kind)
{
    node_t *node = calloc(1, sizeof *node);
    *node = (node_t){.type.kind = kind, .older = newest};
    /* A driver's place in a node starts as rubbish. */
    memset(&node->type.backend, 0xa5, sizeof node->type.backend);
    node->type.backend.seq.priv = NULL;
    return newest = node;
}

static void *keep(node_t *node, int slot, const void *array, intptr_t count)
{
    node->arrays[slot] = calloc((size_t)count + 1, sizeof(intptr_t));
    return memcpy(node->arrays[slot], array, (size_t)count * sizeof(intptr_t));
}

static type_t *announce(node_t *node)
{
    if (on_type_create && on_type_create(&node->type) != 0)
        abort();
    return &node->type;
}

void free_types(void)
{
    for (node_t *node; (node = newest);) {
        if (on_type_free && on_type_free(&node->type) != 0)
            abort();
        newest = node->older;
        for (int i = 0; i < 3; i++)
            free(node->arrays[i]);
        free(node);
    }
}

intptr_t count_blocks(const type_t *type)
{
    switch (type->kind) {
    case YAKSI_TYPE_KIND__HVECTOR:
        return type->u.hvector.count;
    case YAKSI_TYPE_KIND__BLKHINDX:
        return type->u.blkhindx.count;
    case YAKSI_TYPE_KIND__HINDEXED:
        return type->u.hindexed.count;
    case YAKSI_TYPE_KIND__STRUCT:
        return type->u.str.count;
    default:
        return 1;
    }
}

block_t block_of(const type_t *type, intptr_t index)
{
    const __typeof__(type->u) *u = &type->u;
    switch (type->kind) {
    case YAKSI_TYPE_KIND__CONTIG:
        return (block_t){0, u->contig.count, u->contig.child};
    case YAKSI_TYPE_KIND__DUP:
        return (block_t){0, 1, u->dup.child};
    case YAKSI_TYPE_KIND__RESIZED:
        return (block_t){0, 1, u->resized.child};
    case YAKSI_TYPE_KIND__HVECTOR:
        return (block_t){index * u->hvector.stride, u->hvector.blocklength, u->hvector.child};
    case YAKSI_TYPE_KIND__BLKHINDX:
        return (block_t){u->blkhindx.array_of_displs[index], u->blkhindx.blocklength,
                         u->blkhindx.child};
    case YAKSI_TYPE_KIND__HINDEXED:
        return (block_t){u->hindexed.array_of_displs[index],
                         u->hindexed.array_of_blocklengths[index], u->hindexed.child};
    case YAKSI_TYPE_KIND__STRUCT:
        return (block_t){u->str.array_of_displs[index], u->str.array_of_blocklengths[index],
                         u->str.array_of_types[index]};
    default:
        return (block_t){type->true_lb - u->subarray.primary->true_lb, 1, u->subarray.primary};
    }
}

void span_of(const type_t *type, intptr_t count, intptr_t *low, intptr_t *high)
{
    intptr_t last = count ? (count - 1) * type->extent : 0;
    *low = type->true_lb + (last < 0 ? last : 0);
    *high = type->true_ub + (last > 0 ? last : 0);
}

/* Works out size and bounds. The extent is the true one, since any other can be had by resizing. */
static node_t *measure(node_t *node)
{
    type_t *type = &node->type;
    type->is_contig = true;
    for (intptr_t b = 0; b < count_blocks(type); b++) {
        block_t block = block_of(type, b);
        if (block.length == 0 || block.child->size == 0)
            continue;
        intptr_t low = 0, high = 0;
        span_of(block.child, block.length, &low, &high);
        low += block.displacement;
        high += block.displacement;
        bool first = type->size == 0;
        type->is_contig &= block.child->is_contig && (first || low == type->true_ub);
        type->true_lb = first || low < type->true_lb ? low : type->true_lb;
        type->true_ub = first || high > type->true_ub ? high : type->true_ub;
        type->size += (uintptr_t)block.length * block.child->size;
    }
    type->lb = type->true_lb;
    type->ub = type->true_ub;
    type->extent = type->ub - type->lb;
    return node;
}

static void set_extent(type_t *type, intptr_t extent)
{
    type->lb = 0;
    type->ub = type->extent = extent;
    type->is_contig &= (uintptr_t)extent == type->size;
}

type_t *leaf(leaf_t handle)
{
    static const uint8_t sizes[] = {
        [LEAF_BOOL] = 1, 1, [LEAF_INT8] = 1, 2, 4, 8, [LEAF_FLOAT] = 4, 8, 16, 8, 16, 32, 8, 12,
    };
    node_t *node = new_node(YAKSI_TYPE_KIND__BUILTIN);
    type_t *type = &node->type;
    type->u.builtin.handle = handle;
    type->size = sizes[handle];
    type->true_ub = sizes[handle];
    type->is_contig = true;
    set_extent(type, handle == LEAF_DOUBLE_INT ? 16 : sizes[handle]);
    return announce(node);
}

type_t *contig(intptr_t count, type_t *child)
{
    node_t *node = new_node(YAKSI_TYPE_KIND__CONTIG);
    node->type.u.contig.count = count;
    node->type.u.contig.child = child;
    return announce(measure(node));
}

type_t *duplicate(type_t *child)
{
    node_t *node = new_node(YAKSI_TYPE_KIND__DUP);
    node->type.u.dup.child = child;
    set_extent(&measure(node)->type, child->extent);
    return announce(node);
}

type_t *resized(intptr_t extent, type_t *child)
{
    node_t *node = new_node(YAKSI_TYPE_KIND__RESIZED);
    node->type.u.resized.child = child;
    set_extent(&measure(node)->type, extent);
    return announce(node);
}

type_t *hvector(intptr_t count, intptr_t length, intptr_t stride, type_t *child)
{
    node_t *node = new_node(YAKSI_TYPE_KIND__HVECTOR);
    node->type.u.hvector.count = count;
    node->type.u.hvector.blocklength = length;
    node->type.u.hvector.stride = stride;
    node->type.u.hvector.child = child;
    return announce(measure(node));
}

type_t *blkhindx(intptr_t count, intptr_t length, const intptr_t *displacements, type_t *child)
{
    node_t *node = new_node(YAKSI_TYPE_KIND__BLKHINDX);
    node->type.u.blkhindx.count = count;
    node->type.u.blkhindx.blocklength = length;
    node->type.u.blkhindx.array_of_displs = keep(node, 0, displacements, count);
    node->type.u.blkhindx.child = child;
    return announce(measure(node));
}

type_t *hindexed(intptr_t count, const intptr_t *lengths, const intptr_t *displacements,
                 type_t *child)
{
    node_t *node = new_node(YAKSI_TYPE_KIND__HINDEXED);
    node->type.u.hindexed.count = count;
    node->type.u.hindexed.array_of_displs = keep(node, 0, displacements, count);
    node->type.u.hindexed.array_of_blocklengths = keep(node, 1, lengths, count);
    node->type.u.hindexed.child = child;
    return announce(measure(node));
}

type_t *structure(intptr_t count, const intptr_t *lengths, const intptr_t *displacements,
                  type_t *const *children)
{
    node_t *node = new_node(YAKSI_TYPE_KIND__STRUCT);
    node->type.u.str.count = count;
    node->type.u.str.array_of_displs = keep(node, 0, displacements, count);
    node->type.u.str.array_of_blocklengths = keep(node, 1, lengths, count);
    node->type.u.str.array_of_types = keep(node, 2, children, count);
    return announce(measure(node));
}

type_t *subarray(box_t box, type_t *element)
{
    type_t *primary = element;
    intptr_t stride = element->extent, start = 0;
    for (int d = box.dimensions - 1; d >= 0; d--) {
        primary = hvector(box.parts[d], 1, stride, primary);
        start += box.starts[d] * stride;
        stride *= box.sizes[d];
    }
    primary = resized(stride, primary);

    node_t *node = new_node(YAKSI_TYPE_KIND__SUBARRAY);
    node->box = box;
    node->element = element;
    type_t *type = &node->type;
    type->u.subarray.ndims = box.dimensions;
    type->u.subarray.primary = primary;
    type->size = primary->size;
    type->true_lb = primary->true_lb + start;
    type->true_ub = primary->true_ub + start;
    type->is_contig = primary->is_contig;
    set_extent(type, stride);
    return announce(node);
}

const box_t *box_of(const type_t *type, type_t **element)
{
    const node_t *node = (const node_t *)type;
    *element = node->element;
    return &node->box;
}

/* Random trees */

static unsigned short random_state[3];

void seed_random(uint64_t seed)
{
    seed = (seed + 1) * 0x9e3779b97f4a7c15 >> 16;
    memcpy(random_state, &seed, sizeof random_state);
}

intptr_t random_between(intptr_t least, intptr_t most)
{
    return least + (intptr_t)(erand48(random_state) * (double)(most - least + 1));
}

static bool one_in(int chances)
{
    return random_between(1, chances) == 1;
}

static intptr_t random_count(void)
{
    return one_in(40) ? 0 : random_between(1, one_in(8) ? 19 : 4);
}

/* Mostly in whole children, and often none: those are the cases that a dataloop simplifies. */
static intptr_t random_gap(const type_t *child)
{
    if (one_in(3))
        return 0;
    return one_in(8) ? random_between(-9, 9) : random_between(-2, 4) * child->extent;
}

static type_t *random_list(int kind, int depth, type_t *element, type_t *child)
{
    intptr_t count = random_count(), length = random_count(), lengths[20], displacements[20];
    type_t *children[20];
    bool even = one_in(4), dense = one_in(3);
    intptr_t next = random_gap(child), gap = random_gap(child);
    for (intptr_t b = 0; b < count; b++) {
        children[b] = kind == YAKSI_TYPE_KIND__STRUCT ? random_type(depth / 2, element) : child;
        lengths[b] = kind == YAKSI_TYPE_KIND__BLKHINDX || even ? length : random_between(0, 4);
        displacements[b] = next;
        next += lengths[b] * children[b]->extent + (dense ? 0 : even ? gap : random_gap(child));
    }
    if (kind == YAKSI_TYPE_KIND__STRUCT)
        return structure(count, lengths, displacements, children);
    return kind == YAKSI_TYPE_KIND__BLKHINDX ? blkhindx(count, length, displacements, child)
                                             : hindexed(count, lengths, displacements, child);
}

static type_t *random_subarray(type_t *child)
{
    box_t box = {.dimensions = (int)random_between(1, MAX_DIMENSIONS)};
    for (int d = 0; d < box.dimensions; d++) {
        box.sizes[d] = (int)random_between(1, 4);
        box.parts[d] = (int)random_between(1, box.sizes[d]);
        box.starts[d] = (int)random_between(0, box.sizes[d] - box.parts[d]);
    }
    return subarray(box, child);
}

type_t *random_type(int depth, type_t *element)
{
    static const leaf_t leaves[] = {LEAF_CHAR,   LEAF_INT16,          LEAF_FLOAT,
                                    LEAF_DOUBLE, LEAF_DOUBLE_COMPLEX, LEAF_FLOAT_INT};
    if (depth == 0)
        return element ? element : leaf(leaves[random_between(0, 5)]);

    type_t *child = random_type(depth - 1, element);
    if (child->size > 4096 || child->true_ub - child->true_lb > 16384 ||
        labs(child->extent) > 16384)
        return child;
    int kind = (int)random_between(YAKSI_TYPE_KIND__CONTIG, YAKSI_TYPE_KIND__SUBARRAY);
    intptr_t count = random_count(), length = random_count();
    switch (kind) {
    case YAKSI_TYPE_KIND__CONTIG:
        return contig(count, child);
    case YAKSI_TYPE_KIND__DUP:
        return duplicate(child);
    case YAKSI_TYPE_KIND__RESIZED:
        return resized((child->extent + random_gap(child)) * (one_in(5) ? -1 : 1), child);
    case YAKSI_TYPE_KIND__HVECTOR:
        return hvector(count, length, length * child->extent + random_gap(child), child);
    case YAKSI_TYPE_KIND__SUBARRAY:
        return child->size ? random_subarray(child) : child;
    case YAKSI_TYPE_KIND__STRUCT:
        return random_list(element ? YAKSI_TYPE_KIND__HINDEXED : kind, depth, element, child);
    default:
        return random_list(kind, depth, element, child);
    }
}
