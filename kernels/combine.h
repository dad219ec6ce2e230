/* Reductions of one element, for the GPU and the host. */
#ifndef TENON_KERNELS_COMBINE_H
#define TENON_KERNELS_COMBINE_H

#include <stdbool.h>
#include <stdint.h>

#if defined __CUDACC__ || defined __HIP__
#define TENON_ON_GPU 1
#define TENON_INLINE static __device__ __forceinline__
#define TENON_UNROLL _Pragma("unroll")
#else
#define TENON_ON_GPU 0
#define TENON_INLINE static inline __attribute__((always_inline))
#define TENON_UNROLL
#endif

typedef enum {
    TENON_OP_COPY,
    TENON_OP_SUM,
    TENON_OP_PRODUCT,
    TENON_OP_MIN,
    TENON_OP_MAX,
    TENON_OP_LOGICAL_AND,
    TENON_OP_LOGICAL_OR,
    TENON_OP_LOGICAL_XOR,
    TENON_OP_BITWISE_AND,
    TENON_OP_BITWISE_OR,
    TENON_OP_BITWISE_XOR,
} tenon_op_t;

typedef enum {
    TENON_LEAF_OPAQUE, /* bytes that can only be copied */
    TENON_LEAF_BOOL,
    TENON_LEAF_INT8,
    TENON_LEAF_INT16,
    TENON_LEAF_INT32,
    TENON_LEAF_INT64,
    TENON_LEAF_FLOAT,
    TENON_LEAF_DOUBLE,
    TENON_LEAF_FLOAT_COMPLEX,
    TENON_LEAF_DOUBLE_COMPLEX,
    TENON_LEAF_LONG_DOUBLE, /* a GPU has no arithmetic for this one and the next */
    TENON_LEAF_LONG_DOUBLE_COMPLEX,
} tenon_leaf_t;

TENON_INLINE unsigned tenon_leaf_size(tenon_leaf_t leaf)
{
    switch (leaf) {
    case TENON_LEAF_INT16:
        return 2;
    case TENON_LEAF_INT32:
    case TENON_LEAF_FLOAT:
        return 4;
    case TENON_LEAF_INT64:
    case TENON_LEAF_DOUBLE:
    case TENON_LEAF_FLOAT_COMPLEX:
        return 8;
    case TENON_LEAF_DOUBLE_COMPLEX:
    case TENON_LEAF_LONG_DOUBLE:
        return 16;
    case TENON_LEAF_LONG_DOUBLE_COMPLEX:
        return 32;
    default:
        return 1;
    }
}

/* Narrower integers are widened first and cut down after, so sums and products wrap. */
TENON_INLINE int64_t tenon_combine_integers(tenon_op_t op, int64_t old, int64_t value)
{
    switch (op) {
    case TENON_OP_SUM:
        return (int64_t)((uint64_t)old + (uint64_t)value);
    case TENON_OP_PRODUCT:
        return (int64_t)((uint64_t)old * (uint64_t)value);
    case TENON_OP_MIN:
        return value < old ? value : old;
    case TENON_OP_MAX:
        return value > old ? value : old;
    case TENON_OP_LOGICAL_AND:
        return old && value;
    case TENON_OP_LOGICAL_OR:
        return old || value;
    case TENON_OP_LOGICAL_XOR:
        return !old != !value;
    case TENON_OP_BITWISE_AND:
        return old & value;
    case TENON_OP_BITWISE_OR:
        return old | value;
    default:
        return old ^ value;
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type, and `statement` a statement */

/* Runs `statement` on a[] and b[], copies of the `parts` numbers at `to` and `from`. */
#define TENON_UPDATE(type, parts, statement)                                                       \
    if (size == sizeof(type) * (parts)) {                                                          \
        type a[parts], b[parts];                                                                   \
        __builtin_memcpy(a, to, sizeof a);                                                         \
        __builtin_memcpy(b, from, sizeof b);                                                       \
        statement;                                                                                 \
        __builtin_memcpy(to, a, sizeof a);                                                         \
    }                                                                                              \
    break

#define TENON_UPDATE_INTEGER(type)                                                                 \
    TENON_UPDATE(type, 1, *a = (type)tenon_combine_integers(op, *a, *b))

#define TENON_UPDATE_REAL(type)                                                                    \
    TENON_UPDATE(type, 1,                                                                          \
                 *a = op == TENON_OP_SUM                         ? *a + *b                         \
                      : op == TENON_OP_PRODUCT                   ? *a * *b                         \
                      : (op == TENON_OP_MIN ? *b < *a : *b > *a) ? *b                              \
                                                                 : *a)

#define TENON_UPDATE_COMPLEX(type)                                                                 \
    TENON_UPDATE(type, 2, type real = a[0];                                                        \
                 a[0] = op == TENON_OP_SUM ? real + b[0] : real * b[0] - a[1] * b[1];              \
                 a[1] = op == TENON_OP_SUM ? a[1] + b[1] : real * b[1] + a[1] * b[0])

/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * Combines the element at `from` into the one at `to`; neither need be aligned. `size` is the
 * leaf's. As a constant, it rids a kernel of the other leaves.
 */
// NOLINTNEXTLINE(readability-function-cognitive-complexity): one line a leaf
TENON_INLINE void tenon_combine(tenon_leaf_t leaf, unsigned size, tenon_op_t op, void *to,
                                const void *from)
{
    switch (leaf) {
    case TENON_LEAF_BOOL:
    case TENON_LEAF_INT8:
        TENON_UPDATE_INTEGER(int8_t);
    case TENON_LEAF_INT16:
        TENON_UPDATE_INTEGER(int16_t);
    case TENON_LEAF_INT32:
        TENON_UPDATE_INTEGER(int32_t);
    case TENON_LEAF_INT64:
        TENON_UPDATE_INTEGER(int64_t);
    case TENON_LEAF_FLOAT:
        TENON_UPDATE_REAL(float);
    case TENON_LEAF_DOUBLE:
        TENON_UPDATE_REAL(double);
    case TENON_LEAF_FLOAT_COMPLEX:
        TENON_UPDATE_COMPLEX(float);
    case TENON_LEAF_DOUBLE_COMPLEX:
        TENON_UPDATE_COMPLEX(double);
#if !TENON_ON_GPU
    case TENON_LEAF_LONG_DOUBLE:
        TENON_UPDATE_REAL(long double);
    case TENON_LEAF_LONG_DOUBLE_COMPLEX:
        TENON_UPDATE_COMPLEX(long double);
#endif
    default:
        break;
    }
}

#endif
