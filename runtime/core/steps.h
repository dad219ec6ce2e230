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

struct tenon_ladder {
    const tenon_family_t *family;
    int index;
    bool in_use;
    bool layered;
    bool watches_exit;
    bool is_exiting;
    void *library;            /* if tenon_load opened it */
    struct tenon_rung *rungs; /* one per version */
    const char *reported[8];  /* refusals that stderr has seen */
};

/* Fills in `table` from the neighbouring version's. Gives NULL, or why it cannot. */
typedef const char *tenon_step_t(tenon_ladder_t *ladder, void *table);

typedef struct {
    size_t offset;      /* of the version's table in the family's ladder_t */
    tenon_step_t *up;   /* from the version before */
    tenon_step_t *down; /* from the version after */
    /* Makes the `refresh` slots of a plugin's own table do so. */
    void (*watch)(tenon_ladder_t *ladder, void *table);
    /* Frees the state of the adapters between this version and the one before. */
    void (*release)(tenon_ladder_t *ladder);
} tenon_version_steps_t;

struct tenon_steps {
    void *ladders;
    size_t ladder_size;
    int ladder_count;
    const tenon_version_steps_t *versions;
    const char *symbol_format;            /* with %d, if each version has a symbol */
    const char *const *also;              /* other names of the one symbol, up to a NULL */
    const tenon_member_t *size_member;    /* or NULL */
    const tenon_member_t *version_member; /* or NULL */
    const tenon_layer_t *layer;
};

/* Records that a call to `slot` of `version` is not served. The strings are constants. */
TENON_HIDDEN __attribute__((cold)) void tenon_refuse(tenon_ladder_t *ladder, int version,
                                                     const char *slot, const char *reason);

/* What a `refresh` slot does after the plugin returns. */
TENON_HIDDEN void tenon_after_refresh_slot(tenon_ladder_t *ladder);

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

/* For adapters: defines name(ladder), which gives that ladder's own `type`, at first all zeros. */
#define TENON_STATE(type, name)                                                                    \
    static __typeof__(type) *name(const ladder_t *ladder)                                          \
    {                                                                                              \
        static __typeof__(type) states[TENON_LADDERS];                                             \
        return &states[ladder->base.index];                                                        \
    }                                                                                              \
    TENON_END_
