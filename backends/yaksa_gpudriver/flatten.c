#include "backends/yaksa_gpudriver/flatten.h"

/* The handles that leaves have. yaksa maps unsigned types to these too, so the sign is lost. */
static const tenon_leaf_t leaves[] = {
    [1] = TENON_LEAF_BOOL,
    [6] = TENON_LEAF_INT8,
    [7] = TENON_LEAF_INT16,
    [8] = TENON_LEAF_INT32,
    [9] = TENON_LEAF_INT64,
    [45] = TENON_LEAF_FLOAT,
    [46] = TENON_LEAF_DOUBLE,
    [47] = TENON_LEAF_LONG_DOUBLE,
    [48] = TENON_LEAF_FLOAT_COMPLEX,
    [49] = TENON_LEAF_DOUBLE_COMPLEX,
    [50] = TENON_LEAF_LONG_DOUBLE_COMPLEX,
};

static flatten_result_t flatten_leaf(const struct yaksi_type_s *type, tenon_dataloop_t *dataloop,
                                     tenon_leaf_t *leaf)
{
    yaksa_type_t handle = type->u.builtin.handle;
    *leaf = handle < sizeof leaves / sizeof *leaves ? leaves[handle] : TENON_LEAF_OPAQUE;
    tenon_dataloop_run(dataloop, type->size);
    /* yaksa would stage a padded pair as if it had no padding. */
    return type->size == 0 || type->is_contig ? FLATTENED : FLATTEN_DECLINED;
}

/* Whether block `b` of a struct is one run that starts at `*next`. Moves that to its end. */
static bool continues_run(const struct yaksi_type_s *type, intptr_t b, intptr_t *next)
{
    const struct yaksi_type_s *child = type->u.str.array_of_types[b];
    intptr_t length = type->u.str.array_of_blocklengths[b];
    if (length == 0 || child->size == 0)
        return true;
    tenon_dataloop_t dataloop;
    tenon_leaf_t leaf;
    bool continues = flatten(child, &dataloop, &leaf) == FLATTENED &&
                     tenon_nest_repeat(&dataloop.nest, length, child->extent) &&
                     tenon_nest_is_run(&dataloop.nest) &&
                     type->u.str.array_of_displs[b] + dataloop.nest.offset == *next;
    *next += (intptr_t)dataloop.nest.size;
    tenon_dataloop_free(&dataloop);
    return continues;
}

/*
 * yaksa can stage a struct only if it is contiguous, and aborts on any other that a driver accepts.
 * Its own flag is not enough: release 0.1 also sets it where gaps and overlaps cancel out.
 */
static flatten_result_t flatten_struct(const struct yaksi_type_s *type, tenon_dataloop_t *dataloop,
                                       tenon_leaf_t *leaf)
{
    *leaf = TENON_LEAF_OPAQUE;
    tenon_dataloop_run(dataloop, type->size);
    dataloop->nest.offset = type->true_lb;
    bool is_run = type->is_contig;
    for (intptr_t b = 0, next = type->true_lb; is_run && b < type->u.str.count; b++)
        is_run = continues_run(type, b, &next);
    return is_run ? FLATTENED : FLATTEN_DECLINED;
}

static const struct yaksi_type_s *child_of(const struct yaksi_type_s *type)
{
    switch (type->kind) {
    case YAKSI_TYPE_KIND__CONTIG:
        return type->u.contig.child;
    case YAKSI_TYPE_KIND__DUP:
        return type->u.dup.child;
    case YAKSI_TYPE_KIND__RESIZED:
        return type->u.resized.child;
    case YAKSI_TYPE_KIND__HVECTOR:
        return type->u.hvector.child;
    case YAKSI_TYPE_KIND__BLKHINDX:
        return type->u.blkhindx.child;
    case YAKSI_TYPE_KIND__HINDEXED:
        return type->u.hindexed.child;
    case YAKSI_TYPE_KIND__SUBARRAY:
        return type->u.subarray.primary;
    default:
        return NULL;
    }
}

/* Turns the dataloop of `child` into that of `type`. */
static bool wrap(tenon_dataloop_t *dataloop, const struct yaksi_type_s *type,
                 const struct yaksi_type_s *child)
{
    switch (type->kind) {
    case YAKSI_TYPE_KIND__CONTIG:
        return tenon_nest_repeat(&dataloop->nest, type->u.contig.count, child->extent);
    case YAKSI_TYPE_KIND__HVECTOR:
        return tenon_nest_repeat(&dataloop->nest, type->u.hvector.blocklength, child->extent) &&
               tenon_nest_repeat(&dataloop->nest, type->u.hvector.count, type->u.hvector.stride);
    case YAKSI_TYPE_KIND__BLKHINDX:
        return tenon_dataloop_index(
            dataloop, &(tenon_blocks_t){.count = (size_t)type->u.blkhindx.count,
                                        .displacements = type->u.blkhindx.array_of_displs,
                                        .length = type->u.blkhindx.blocklength,
                                        .stride = child->extent});
    case YAKSI_TYPE_KIND__HINDEXED:
        return tenon_dataloop_index(
            dataloop, &(tenon_blocks_t){.count = (size_t)type->u.hindexed.count,
                                        .displacements = type->u.hindexed.array_of_displs,
                                        .lengths = type->u.hindexed.array_of_blocklengths,
                                        .stride = child->extent});
    case YAKSI_TYPE_KIND__SUBARRAY:
        dataloop->nest.offset += type->true_lb - child->true_lb;
        return true;
    default:
        return true;
    }
}

flatten_result_t flatten(const struct yaksi_type_s *type, tenon_dataloop_t *dataloop,
                         tenon_leaf_t *leaf)
{
    if (type->kind == YAKSI_TYPE_KIND__BUILTIN)
        return flatten_leaf(type, dataloop, leaf);
    if (type->kind == YAKSI_TYPE_KIND__STRUCT)
        return flatten_struct(type, dataloop, leaf);

    const struct yaksi_type_s *child = child_of(type);
    if (!child) {
        tenon_dataloop_run(dataloop, 0);
        return FLATTEN_DECLINED;
    }
    flatten_result_t result = flatten(child, dataloop, leaf);
    return result != FLATTENED || wrap(dataloop, type, child) ? result : FLATTEN_FAILED;
}
