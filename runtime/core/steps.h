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

/* An integer as a `type`, or zero if that cannot hold it. */
#define TENON_OR_ZERO(type, value) ((type)(TENON_SAME((type)(value), value) ? (value) : 0))

/* A mask of `type` without some bits. */
#define TENON_WITHOUT(type, mask, bits) ((type)((mask) & ~(uint64_t)(bits)))

/* Clears bits of a mask that other threads read and write. */
#define TENON_CLEAR_SHARED(mask, bits)                                                             \
    ((mask) ? (void)__atomic_fetch_and(mask, (__typeof__(*(mask)))~(uint64_t)(bits),               \
                                       __ATOMIC_RELAXED)                                           \
            : (void)0)

/* What a mapping gives for a value that has no counterpart. */
#define TENON_NO_NUMBER INT64_MIN

/* Whether a string is this literal. Unrolled, the comparison costs less than a call of strcmp. */
#define TENON_IS_TEXT(text, literal) tenon_starts_with(text, literal, sizeof(literal))

__attribute__((always_inline, unused)) static inline bool
tenon_starts_with(const char *text, const char *literal, size_t size)
{
#pragma GCC unroll 32
    for (size_t i = 0; i < size; i++)
        if (text[i] != literal[i])
            return false;
    return true;
}

/* Why a struct could not be converted; the reason is NULL if it could. */
typedef struct {
    const char *reason;
    bool unsupported; /* as opposed to out of range */
} tenon_misfit_t;

__attribute__((unused)) static bool tenon_is_zero(const void *memory, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (((const char *)memory)[i])
            return false;
    return true;
}

/* Zeroes a temporary. For one of a hundred bytes, GCC's memset is a `rep stos` that takes 10 ns. */
__attribute__((always_inline, unused)) static inline void tenon_clear(void *memory, size_t size)
{
    if (size > 512) {
        memset(memory, 0, size);
        return;
    }
#pragma GCC unroll 8
    for (size_t done = 0; done < size; done += 64)
        memset((char *)memory + done, 0, size - done < 64 ? size - done : 64);
}

/* For a temporary, whose padding was zeroed with the rest. */
__attribute__((unused)) static bool tenon_is_equal(const void *a, const void *b, size_t size)
{
    return memcmp(a, b, size) == 0;
}

enum {
    TENON_STACK_ELEMENTS = 32,
    TENON_MOST_ELEMENTS = 1 << 24,
};

static void *tenon_zeroed(size_t size, size_t alignment)
{
    if (alignment <= _Alignof(max_align_t))
        return calloc(1, size ? size : 1);
    void *memory = aligned_alloc(alignment, size ? size : alignment);
    return memory ? memset(memory, 0, size) : NULL;
}

/* Declares `name`: `count` zeroed elements, or NULL. Only a long array is on the heap. */
#define TENON_ARRAY(type, name, count)                                                             \
    __typeof__(type) name##_stack[sizeof(type) <= 4096 ? TENON_STACK_ELEMENTS : 1];                \
    void *name##_heap __attribute__((cleanup(tenon_free_array))) = NULL;                           \
    __typeof__(type) *name =                                                                       \
        (count) <= sizeof name##_stack / sizeof(type)                                              \
            ? memset(name##_stack, 0, (count) * sizeof(type))                                      \
            : (name##_heap = (count) <= TENON_MOST_ELEMENTS                                        \
                                 ? tenon_zeroed((count) * sizeof(type), __alignof__(type))         \
                                 : NULL)

/* The array that ends a struct and runs on past it, where the compiler assumes no bound. */
#define TENON_TAIL(pointer, member)                                                                \
    ((__typeof__(&(pointer)->member[0]))((uintptr_t)(pointer) +                                    \
                                         offsetof(__typeof__(*(pointer)), member)))

/* If `pointer` leads into the `size` bytes at `from`, moves it to the same place in `to`. */
#define TENON_MOVE_POINTER(pointer, to, from, size)                                                \
    ((uintptr_t)(pointer) - (uintptr_t)(from) <= (size)                                            \
         ? (void)((pointer) =                                                                      \
                      (void *)((uintptr_t)(pointer) - (uintptr_t)(from) + (uintptr_t)(to)))        \
         : (void)0)

/* How many whole structs give room for one with `length` elements in its tail, and one more. */
#define TENON_WITH_TAIL(type, member, length)                                                      \
    ((length) <= TENON_MOST_ELEMENTS                                                               \
         ? 2 + ((length) + 1) * sizeof(((type *)0)->member[0]) / sizeof(type)                      \
         : SIZE_MAX)

__attribute__((unused)) static void tenon_free_array(void **heap)
{
    if (*heap)
        free(*heap);
}
