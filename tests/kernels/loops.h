/* For each layout of cases.h, the loop that its user would write: the limit of packing on a host.
 */
#ifndef TENON_TESTS_LOOPS_H
#define TENON_TESTS_LOOPS_H

#include <string.h>

#include "kernels/combine.h"
#include "tests/kernels/tree.h"

typedef void loop_t(const type_t *type, char *laid_out, char *packed);

TENON_INLINE char *move(bool unpack, char *laid_out, char *packed, size_t size)
{
    memcpy(unpack ? laid_out : packed, unpack ? packed : laid_out, size);
    return packed + size;
}

/* `run` and `stride` are constants, as they would be in the user's program. */
TENON_INLINE char *strided(bool unpack, char *laid_out, char *packed, intptr_t count, size_t run,
                           intptr_t stride)
{
    for (intptr_t i = 0; i < count; i++)
        packed = move(unpack, laid_out + i * stride, packed, run);
    return packed;
}

TENON_INLINE void vector(bool unpack, const type_t *type, char *laid_out, char *packed, size_t run,
                         intptr_t stride)
{
    strided(unpack, laid_out, packed, type->u.hvector.count, run, stride);
}

/* A face of a cube of doubles, whose runs are `run` bytes long, or as long as the box says if 0. */
TENON_INLINE void face(bool unpack, const type_t *type, char *laid_out, char *packed, size_t run)
{
    const box_t box = *box_of(type, &(type_t *){0});
    const intptr_t row = (intptr_t)box.sizes[2] * 8, plane = box.sizes[1] * row;
    for (intptr_t z = 0; z < box.parts[0]; z++)
        packed = strided(unpack, laid_out + type->true_lb + z * plane, packed, box.parts[1],
                         run ? run : (size_t)box.parts[2] * 8, row);
}

TENON_INLINE void slabs(bool unpack, const type_t *type, char *laid_out, char *packed)
{
    const intptr_t count = box_of(type, &(type_t *){0})->parts[0], row = 192;
    for (intptr_t slab = 0; slab < count; slab++)
        for (intptr_t z = 0; z < 16; z++)
            packed = strided(unpack, laid_out + type->true_lb + (slab * 20 + z) * 20 * row, packed,
                             16, 128, row);
}

TENON_INLINE void listed(bool unpack, const type_t *type, char *laid_out, char *packed, size_t run)
{
    const intptr_t count = type->u.blkhindx.count, *at = type->u.blkhindx.array_of_displs;
    for (intptr_t i = 0; i < count; i++)
        packed = move(unpack, laid_out + at[i], packed, run);
}

TENON_INLINE char *ragged(bool unpack, const type_t *type, char *laid_out, char *packed,
                          size_t element)
{
    const intptr_t count = type->u.hindexed.count, *at = type->u.hindexed.array_of_displs;
    const intptr_t *lengths = type->u.hindexed.array_of_blocklengths;
    for (intptr_t i = 0; i < count; i++)
        packed = move(unpack, laid_out + at[i], packed, (size_t)lengths[i] * element);
    return packed;
}

TENON_INLINE void vectors(bool unpack, const type_t *type, char *laid_out, char *packed)
{
    for (intptr_t i = 0, count = type->u.hvector.count; i < count; i++) {
        packed = strided(unpack, laid_out + i * 200, packed, 4, 12, 20);
        packed = strided(unpack, laid_out + i * 200 + 72, packed, 4, 12, 20);
    }
}

TENON_INLINE void raggeds(bool unpack, const type_t *type, char *laid_out, char *packed)
{
    for (intptr_t i = 0, count = type->u.hvector.count; i < count; i++)
        packed = ragged(unpack, type->u.hvector.child, laid_out + i * 8192, packed, 8);
}

#define LOOPS(X)                                                                                   \
    X(x, "3-D face across x", face, 8)                                                             \
    X(y, "3-D face across y", face, 0)                                                             \
    X(z, "3-D face across z", face, 0)                                                             \
    X(slabs, "4-D subarray", slabs)                                                                \
    X(1, "vector, 1 B runs", vector, 1, 3)                                                         \
    X(8, "vector, 8 B runs", vector, 8, 16)                                                        \
    X(24, "vector, 24 B runs", vector, 24, 40)                                                     \
    X(64, "vector, 64 B runs", vector, 64, 128)                                                    \
    X(256, "vector, 256 B runs", vector, 256, 512)                                                 \
    X(4096, "vector, 4 KiB runs", vector, 4096, 8192)                                              \
    X(listed, "indexed, 8 B runs", listed, 8)                                                      \
    X(words, "indexed, 4 to 32 B", ragged, 4)                                                      \
    X(reals, "indexed, 64 to 512 B", ragged, 8)                                                    \
    X(vectors, "vector of vectors", vectors)                                                       \
    X(raggeds, "vector of indexed", raggeds)                                                       \
    X(by_4, "1 KiB runs, aligned to 4", vector, 1024, 2052)                                        \
    X(by_2, "1 KiB runs, aligned to 2", vector, 1024, 2050)                                        \
    X(by_1, "1 KiB runs, aligned to 1", vector, 1024, 2049)                                        \
    X(257, "257 B runs, aligned to 1", vector, 257, 515)                                           \
    X(bytes, "indexed, 256 to 767 B", ragged, 1)

#define DEFINE_LOOPS(id, name, loop, ...)                                                          \
    static void pack_##id(const type_t *type, char *laid_out, char *packed)                        \
    {                                                                                              \
        loop(false, type, laid_out, packed, ##__VA_ARGS__);                                        \
    }                                                                                              \
    static void unpack_##id(const type_t *type, char *laid_out, char *packed)                      \
    {                                                                                              \
        loop(true, type, laid_out, packed, ##__VA_ARGS__);                                         \
    }
LOOPS(DEFINE_LOOPS)

/* NULL if the case has none. */
static inline loop_t *loop_for(const char *case_name, bool unpack)
{
#define TRY_LOOP(id, name, ...)                                                                    \
    if (strcmp(case_name, name) == 0)                                                              \
        return unpack ? unpack_##id : pack_##id;
    LOOPS(TRY_LOOP)
    return NULL;
}

#endif
