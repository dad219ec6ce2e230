/* What generated steps and hand-written adapters build on. */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Signatures and limits are the spec's to choose, and its initialisers may leave zeros out. */
#pragma GCC diagnostic ignored "-Wtype-limits"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* Whether two integers of any types have the same value. */
#define TENON_SAME(a, b) __extension__((__int128)(a) == (__int128)(b))
#define TENON_ABOVE(a, b) __extension__((__int128)(a) > (__int128)(b))

/* Why a struct could not be converted; the reason is NULL if it could. */
typedef struct {
    const char *reason;
    bool unsupported; /* as opposed to out of range */
} tenon_misfit_t;

static bool tenon_is_zero(const void *memory, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (((const char *)memory)[i])
            return false;
    return true;
}

enum {
    TENON_STACK_ELEMENTS = 32,
    TENON_MOST_ELEMENTS = 1 << 24,
};

/* Declares `name`: `count` zeroed elements, or NULL. Only a long array is on the heap. */
#define TENON_ARRAY(type, name, count)                                                             \
    __typeof__(type) name##_stack[TENON_STACK_ELEMENTS];                                           \
    void *name##_heap __attribute__((cleanup(tenon_free_array))) = NULL;                           \
    __typeof__(type) *name = tenon_array(name##_stack, &name##_heap, count, sizeof(type))

__attribute__((unused)) static void *tenon_array(void *stack, void **heap, size_t count,
                                                 size_t size)
{
    if (count <= TENON_STACK_ELEMENTS)
        return memset(stack, 0, count * size);
    return *heap = count <= TENON_MOST_ELEMENTS ? calloc(count, size) : NULL;
}

__attribute__((unused)) static void tenon_free_array(void **heap)
{
    if (*heap)
        free(*heap);
}
