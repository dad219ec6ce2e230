#include <stdlib.h>

#include "tests/kernels/mpi_type.h"
#include "tests/kernels/reference.h"

void reference_start(void)
{
    /* One process that talks to nobody. Open MPI's AVX sums saturate where C's wrap. */
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 1);
    setenv("OMPI_MCA_pml", "ob1", 1);
    setenv("OMPI_MCA_btl", "self", 1);
    setenv("OMPI_MCA_oob_tcp_if_include", "lo", 1);
    setenv("OMPI_MCA_op", "^avx", 1);
    MPI_Init(NULL, NULL);
}

void reference_stop(void)
{
    MPI_Finalize();
}

static MPI_Datatype leaf_type(leaf_t handle)
{
    MPI_Datatype types[] = {
        [LEAF_BOOL] = MPI_C_BOOL,
        MPI_CHAR,
        [LEAF_INT8] = MPI_INT8_T,
        MPI_INT16_T,
        MPI_INT32_T,
        MPI_INT64_T,
        [LEAF_FLOAT] = MPI_FLOAT,
        MPI_DOUBLE,
        MPI_LONG_DOUBLE,
        MPI_C_FLOAT_COMPLEX,
        MPI_C_DOUBLE_COMPLEX,
        MPI_C_LONG_DOUBLE_COMPLEX,
        MPI_FLOAT_INT,
        MPI_DOUBLE_INT,
    };
    return types[handle];
}

static MPI_Datatype from_blocks(const type_t *type)
{
    int count = (int)count_blocks(type);
    bool mixed = type->kind == YAKSI_TYPE_KIND__STRUCT;
    int *lengths = calloc((size_t)count, sizeof *lengths);
    MPI_Aint *displacements = calloc((size_t)count, sizeof *displacements);
    MPI_Datatype *children = calloc((size_t)count, sizeof(MPI_Datatype)), result;
    for (int b = 0; b < count; b++) {
        block_t block = block_of(type, b);
        lengths[b] = (int)block.length;
        displacements[b] = block.displacement;
        children[b] = mixed || b == 0 ? to_mpi(block.child) : children[0];
    }

    if (mixed)
        MPI_Type_create_struct(count, lengths, displacements, children, &result);
    else if (type->kind == YAKSI_TYPE_KIND__HVECTOR)
        MPI_Type_create_hvector(count, lengths[0], type->u.hvector.stride, children[0], &result);
    else if (type->kind == YAKSI_TYPE_KIND__BLKHINDX)
        MPI_Type_create_hindexed_block(count, lengths[0], displacements, children[0], &result);
    else if (type->kind == YAKSI_TYPE_KIND__HINDEXED)
        MPI_Type_create_hindexed(count, lengths, displacements, children[0], &result);
    else
        MPI_Type_contiguous(lengths[0], children[0], &result);

    for (int b = 0; b < (mixed ? count : 1); b++)
        MPI_Type_free(&children[b]);
    free(lengths);
    free(displacements);
    free(children);
    return result;
}

/* Open MPI 4 takes a stride or an extent of -1 to mean "the default", and packs the wrong bytes. */
static bool steps_back_a_byte(const type_t *type)
{
    type_t *element = NULL;
    if (type->kind == YAKSI_TYPE_KIND__SUBARRAY)
        return box_of(type, &element) && element->extent == -1;
    if (type->kind == YAKSI_TYPE_KIND__HVECTOR && type->u.hvector.stride == -1)
        return true;
    for (intptr_t b = 0; b < count_blocks(type); b++)
        if (block_of(type, b).child->extent == -1)
            return true;
    return false;
}

/* So such a node is given to it one child at a time. */
static MPI_Datatype spelled_out(const type_t *type)
{
    size_t count = 0, next = 0;
    for (intptr_t b = 0; b < count_blocks(type); b++)
        count += (size_t)block_of(type, b).length;
    int *ones = calloc(count + 1, sizeof *ones);
    MPI_Aint *displacements = calloc(count + 1, sizeof *displacements);
    MPI_Datatype *children = calloc(count + 1, sizeof(MPI_Datatype)), result;
    for (intptr_t b = 0; b < count_blocks(type); b++) {
        block_t block = block_of(type, b);
        for (intptr_t i = 0; i < block.length; i++, next++) {
            ones[next] = 1;
            displacements[next] = block.displacement + i * block.child->extent;
            MPI_Datatype child = to_mpi(block.child);
            MPI_Type_create_resized(child, 0, 1 << 20, &children[next]);
            MPI_Type_free(&child);
        }
    }
    MPI_Type_create_struct((int)count, ones, displacements, children, &result);
    while (next > 0)
        MPI_Type_free(&children[--next]);
    free(ones);
    free(displacements);
    free(children);
    return result;
}

MPI_Datatype to_mpi(const type_t *type)
{
    MPI_Datatype shape, result;
    if (type->size == 0) {
        MPI_Type_contiguous(0, MPI_BYTE, &shape);
    } else if (type->kind == YAKSI_TYPE_KIND__BUILTIN) {
        MPI_Type_dup(leaf_type((leaf_t)type->u.builtin.handle), &shape);
    } else if (steps_back_a_byte(type)) {
        shape = spelled_out(type);
    } else if (type->kind == YAKSI_TYPE_KIND__SUBARRAY) {
        type_t *element = NULL;
        const box_t *box = box_of(type, &element);
        MPI_Datatype child = to_mpi(element);
        MPI_Type_create_subarray(box->dimensions, box->sizes, box->parts, box->starts, MPI_ORDER_C,
                                 child, &shape);
        MPI_Type_free(&child);
    } else {
        shape = from_blocks(type);
    }

    /* MPI pads extents for alignment, which a tree leaves to its `resized` nodes. */
    MPI_Aint lb = 0, extent = 0;
    MPI_Type_get_extent(shape, &lb, &extent);
    result = shape;
    if (lb != type->lb || extent != type->extent) {
        MPI_Type_create_resized(shape, type->lb, type->extent, &result);
        MPI_Type_free(&shape);
    }
    MPI_Type_commit(&result);
    return result;
}

void reference_move(type_t *type, intptr_t count, char *laid_out, char *packed, bool unpack)
{
    MPI_Datatype datatype = to_mpi(type);
    int size = (int)(type->size * (uintptr_t)count), position = 0;
    if (unpack)
        MPI_Unpack(packed, size, &position, laid_out, (int)count, datatype, MPI_COMM_SELF);
    else
        MPI_Pack(laid_out, (int)count, datatype, packed, size, &position, MPI_COMM_SELF);
    MPI_Type_free(&datatype);
}

void reference_reduce(leaf_t handle, yaksa_op_t op, char *to, const char *from, size_t count)
{
    MPI_Op ops[] = {MPI_MAX,  MPI_MIN, MPI_SUM, MPI_PROD, MPI_LAND,
                    MPI_BAND, MPI_LOR, MPI_BOR, MPI_LXOR, MPI_BXOR};
    MPI_Reduce_local(from, to, (int)count, leaf_type(handle), ops[op]);
}
