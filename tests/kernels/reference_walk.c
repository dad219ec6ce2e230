#include <string.h>

#include "kernels/combine.h"
#include "tests/kernels/reference.h"

void reference_start(void) {}

void reference_stop(void) {}

void reference_move(type_t *type, intptr_t count, char *laid_out, char *packed, bool unpack)
{
    for (intptr_t i = 0; i < count && type->size; i++) {
        char *item = laid_out + i * type->extent, *next = packed + (uintptr_t)i * type->size;
        if (type->kind == YAKSI_TYPE_KIND__BUILTIN) {
            memcpy(unpack ? item : next, unpack ? next : item, type->size);
            continue;
        }
        for (intptr_t b = 0; b < count_blocks(type); b++) {
            block_t block = block_of(type, b);
            reference_move(block.child, block.length, item + block.displacement, next, unpack);
            next += (uintptr_t)block.length * block.child->size;
        }
    }
}

/* The arithmetic is the product's own, on the CPU. The tests with MPI vouch for it. */
void reference_reduce(leaf_t handle, yaksa_op_t op, char *to, const char *from, size_t count)
{
    static const tenon_op_t ops[] = {
        TENON_OP_MAX,         TENON_OP_MIN,         TENON_OP_SUM,        TENON_OP_PRODUCT,
        TENON_OP_LOGICAL_AND, TENON_OP_BITWISE_AND, TENON_OP_LOGICAL_OR, TENON_OP_BITWISE_OR,
        TENON_OP_LOGICAL_XOR, TENON_OP_BITWISE_XOR,
    };
    static const tenon_leaf_t leaves[] = {
        [LEAF_BOOL] = TENON_LEAF_BOOL,
        [LEAF_INT8] = TENON_LEAF_INT8,
        TENON_LEAF_INT16,
        TENON_LEAF_INT32,
        TENON_LEAF_INT64,
        [LEAF_FLOAT] = TENON_LEAF_FLOAT,
        TENON_LEAF_DOUBLE,
        TENON_LEAF_LONG_DOUBLE,
        TENON_LEAF_FLOAT_COMPLEX,
        TENON_LEAF_DOUBLE_COMPLEX,
        TENON_LEAF_LONG_DOUBLE_COMPLEX,
    };
    unsigned size = tenon_leaf_size(leaves[handle]);
    for (size_t i = 0; i < count; i++)
        tenon_combine(leaves[handle], size, ops[op], to + i * size, from + i * size);
}
