/*
 * What every family shares: its description, and the functions that load a plugin.
 *
 * Each family's header holds a copy, perhaps of another release of Tenon, and the first one that a
 * file includes serves them all. So what stands under a guard never changes its layout or meaning.
 */
#ifndef TENON_CORE_H
#define TENON_CORE_H
#define TENON_CORE_REVISION 2

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Visible shims would mix up two plugins in one process, or a plugin and its host. */
#define TENON_HIDDEN __attribute__((visibility("hidden")))
#define TENON_VISIBLE __attribute__((visibility("default")))

#define TENON_ANY_VERSION (-1)

/* One plugin, offered at every version of its family. */
typedef struct tenon_ladder tenon_ladder_t;

/* Why a call failed, as a sentence. Wherever one is asked for, NULL will do. */
typedef struct {
    char text[1024];
} tenon_error_t;

typedef struct {
    const char *name;
    uint32_t offset;
    uint32_t size;
    bool is_slot;  /* a function pointer, as opposed to data */
    bool required; /* hosts use it unchecked, so it may not be NULL or empty */
} tenon_member_t;

typedef struct {
    int number;
    const char *symbol;     /* what a host looks up; NULL if no host loads this version */
    const char *fallback;   /* what tenon_find tries next, or NULL */
    const char *first_host; /* the first host release that loads it; NULL if unknown */
    const char *last_host;  /* the last one; NULL if the newest still does */
    size_t size;
    const tenon_member_t *members;
    size_t member_count;
} tenon_version_t;

/* What the symbol is. */
typedef enum {
    TENON_SYMBOL_IS_TABLE,
    TENON_ENTRY_FILLS,     /* int entry(table *), where the host owns the table */
    TENON_ENTRY_ALLOCATES, /* int entry(table **), where the host frees the table */
    TENON_ENTRY_RETURNS,   /* const table *entry(void) */
    TENON_ENTRY_LENDS,     /* int entry(const table **), where the plugin keeps the table */
} tenon_lookup_t;

typedef struct {
    const char *name;
    const char *host; /* the program that loads such plugins, or NULL */
    int oldest;
    int newest;
    const tenon_version_t *versions; /* oldest first */
    tenon_lookup_t lookup;
    bool shows_version; /* if not, a host has to be told which version a library offers */
    const struct tenon_steps *steps; /* starts with a tenon_core_t */
} tenon_family_t;

#define TENON_FAMILY(family) (&tenon_family_##family)

/*
 * The layer, as a ladder sees it. <family>_layers.c defines `tenon_layer_<family>`, and the shims
 * use it when they are compiled with TENON_LAYERS. `ladder` counts from 0 to TENON_LADDERS - 1.
 */
typedef enum {
    TENON_LAYER_OFF,
    TENON_LAYER_ON,
    TENON_LAYER_FAILED, /* its settings are wrong: the plugin is not loaded */
} tenon_layer_state_t;

typedef struct {
    /* The other three are called only after this one gave TENON_LAYER_ON. */
    tenon_layer_state_t (*start)(int ladder, tenon_error_t *error);
    /*
     * `table` is a scratch copy of `plugin`: put wrappers in its slots. Runs again at each refresh,
     * while other threads may be inside the wrappers.
     */
    void (*wrap)(int ladder, int version, const void *plugin, void *table);
    /* A step did not pass on a call to `slot` of `version`. The strings are constants. */
    void (*refused)(int ladder, int version, const char *slot, const char *reason);
    void (*stop)(int ladder);
} tenon_layer_t;

#ifdef __cplusplus
}
#endif

#endif

#ifndef TENON_FUNCTIONS_H
#define TENON_FUNCTIONS_H

#ifdef __cplusplus
extern "C" {
#endif

/* Each family's shims have their own code for the functions below, which reach it through this. */
typedef struct {
    const void *zeros[8]; /* here the shims of 0.1 describe their ladders; its code finds none */
    tenon_ladder_t *(*load)(const tenon_family_t *, const char *, tenon_error_t *);
    tenon_ladder_t *(*find)(const tenon_family_t *, void *, int, tenon_error_t *);
    tenon_ladder_t *(*open)(const tenon_family_t *, int, const void *, tenon_error_t *);
    tenon_ladder_t *(*start)(const tenon_family_t *, int, const void *, bool);
    bool (*add)(tenon_ladder_t *, int, const void *, tenon_error_t *);
    const void *(*table)(tenon_ladder_t *, int, tenon_error_t *);
    int (*served_by)(const tenon_ladder_t *, int);
    void (*publish)(tenon_ladder_t *, int, void *);
    int (*serve)(tenon_ladder_t *, int, void *);
    void (*refresh)(tenon_ladder_t *);
    void (*close)(tenon_ladder_t *);
} tenon_core_t;

/* The shims of 0.1 have no such table. They define the functions' names as symbols. */
#define TENON_IN_0_1_ TENON_HIDDEN __attribute__((weak))
TENON_IN_0_1_ tenon_ladder_t *tenon_load(const tenon_family_t *, const char *, tenon_error_t *);
TENON_IN_0_1_ tenon_ladder_t *tenon_find(const tenon_family_t *, void *, int, tenon_error_t *);
TENON_IN_0_1_ tenon_ladder_t *tenon_open(const tenon_family_t *, int, const void *,
                                         tenon_error_t *);
TENON_IN_0_1_ tenon_ladder_t *tenon_start(const tenon_family_t *, int, const void *, bool);
TENON_IN_0_1_ bool tenon_add(tenon_ladder_t *, int, const void *, tenon_error_t *);
TENON_IN_0_1_ const void *tenon_table(tenon_ladder_t *, int, tenon_error_t *);
TENON_IN_0_1_ int tenon_served_by(const tenon_ladder_t *, int);
TENON_IN_0_1_ void tenon_publish(tenon_ladder_t *, int, void *);
TENON_IN_0_1_ int tenon_serve(tenon_ladder_t *, int, void *);
TENON_IN_0_1_ void tenon_refresh(tenon_ladder_t *);
TENON_IN_0_1_ void tenon_close(tenon_ladder_t *);
TENON_IN_0_1_ const char *tenon_last_refusal(void);

static inline const char *tenon_refusal_in_0_1(void)
{
    return tenon_last_refusal ? tenon_last_refusal() : NULL;
}

static inline const tenon_core_t *tenon_family_core(const tenon_family_t *family)
{
    static const tenon_core_t of_0_1 = {
        {NULL},      tenon_load,      tenon_find,    tenon_open,  tenon_start,   tenon_add,
        tenon_table, tenon_served_by, tenon_publish, tenon_serve, tenon_refresh, tenon_close,
    };
    const tenon_core_t *core = (const tenon_core_t *)(const void *)family->steps;
    return core->zeros[0] ? &of_0_1 : core;
}

/* In every release, a ladder starts with its family. */
static inline const tenon_core_t *tenon_ladder_core(const tenon_ladder_t *ladder)
{
    return tenon_family_core(*(const tenon_family_t *const *)(const void *)ladder);
}

/* From here on, the names stand for functions that serve a family of any release. */
#define tenon_load tenon_any_load
#define tenon_find tenon_any_find
#define tenon_open tenon_any_open
#define tenon_start tenon_any_start
#define tenon_add tenon_any_add
#define tenon_table tenon_any_table
#define tenon_served_by tenon_any_served_by
#define tenon_publish tenon_any_publish
#define tenon_serve tenon_any_serve
#define tenon_refresh tenon_any_refresh
#define tenon_close tenon_any_close
#define tenon_last_refusal tenon_any_last_refusal

/*
 * Hosts. A program holds TENON_LADDERS ladders of each family at once: 1, unless the shims are
 * compiled with more. A function that fails gives NULL or false, and fills in `error`.
 */

/*
 * Opens the library at `path` and takes every table of the family that it has. A table that lacks
 * a required member is refused, unless the plugin can still fill it in. So is a table that does not
 * show its version: use tenon_find for that.
 */
static inline tenon_ladder_t *tenon_load(const tenon_family_t *family, const char *path,
                                         tenon_error_t *error)
{
    return tenon_family_core(family)->load(family, path, error);
}

/*
 * The same for a handle from dlopen, which stays the caller's, and with no demands on the table.
 * With a `version` other than TENON_ANY_VERSION it takes only that table. Where a table does not
 * show its version, `version` has to say which it is.
 */
static inline tenon_ladder_t *tenon_find(const tenon_family_t *family, void *library, int version,
                                         tenon_error_t *error)
{
    return tenon_family_core(family)->find(family, library, version, error);
}

/* The same for a table that is already at hand. It has to outlive the ladder. */
static inline tenon_ladder_t *tenon_open(const tenon_family_t *family, int version,
                                         const void *table, tenon_error_t *error)
{
    return tenon_family_core(family)->open(family, version, table, error);
}

/* tenon_open for TENON_PLUGIN. Loading a library cannot fail, so an error ends the process. */
static inline tenon_ladder_t *tenon_start(const tenon_family_t *family, int version,
                                          const void *table, bool with_layer)
{
    return tenon_family_core(family)->start(family, version, table, with_layer);
}

/* Adds the plugin's own table for one more version. Do so before the first call into it. */
static inline bool tenon_add(tenon_ladder_t *ladder, int version, const void *table,
                             tenon_error_t *error)
{
    return tenon_ladder_core(ladder)->add(ladder, version, table, error);
}

/* The plugin as `version`. The table stays in place, and up to date, until tenon_close. */
static inline const void *tenon_table(tenon_ladder_t *ladder, int version, tenon_error_t *error)
{
    return tenon_ladder_core(ladder)->table(ladder, version, error);
}

#define TENON_TABLE(family, version, ladder, error)                                                \
    ((const tenon_##family##_v##version##_t *)tenon_table(ladder, version, error))

/* Which of the plugin's own tables serves `version`: the nearest newer one, else its newest. */
static inline int tenon_served_by(const tenon_ladder_t *ladder, int version)
{
    return tenon_ladder_core(ladder)->served_by(ladder, version);
}

/* Keeps `copy` equal to the table of `version`, from now until tenon_close. */
static inline void tenon_publish(tenon_ladder_t *ladder, int version, void *copy)
{
    tenon_ladder_core(ladder)->publish(ladder, version, copy);
}

/* Does an entry point's work: fills, allocates or lends the table at `destination`. 0 is success.
 */
static inline int tenon_serve(tenon_ladder_t *ladder, int version, void *destination)
{
    return tenon_ladder_core(ladder)->serve(ladder, version, destination);
}

/* Reads the plugin's tables again. Slots that the spec marks `refresh` do so by themselves. */
static inline void tenon_refresh(tenon_ladder_t *ladder)
{
    tenon_ladder_core(ladder)->refresh(ladder);
}

/* Releases what the steps hold, and closes the library if tenon_load opened it. */
static inline void tenon_close(tenon_ladder_t *ladder)
{
    if (ladder)
        tenon_ladder_core(ladder)->close(ladder);
}

/* A thread's last refusal, and the one that shims of 0.1 held at that time. */
extern TENON_HIDDEN __thread const char *tenon_refusals[2];

/* Why a step last refused a call of this thread; NULL if none has. */
static inline const char *tenon_last_refusal(void)
{
    const char *in_0_1 = tenon_refusal_in_0_1();
    return in_0_1 != tenon_refusals[1] ? in_0_1 : tenon_refusals[0];
}

#ifdef __cplusplus
}
#endif

#endif
