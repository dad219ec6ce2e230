/* What every family shares: loading a plugin in a host, and exporting one from a library. */
#ifndef TENON_CORE_H
#define TENON_CORE_H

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
} tenon_lookup_t;

typedef struct {
    const char *name;
    const char *host; /* the program that loads such plugins, or NULL */
    int oldest;
    int newest;
    const tenon_version_t *versions; /* oldest first */
    tenon_lookup_t lookup;
    bool shows_version; /* if not, a host has to be told which version a library offers */
    const struct tenon_steps *steps;
} tenon_family_t;

#define TENON_FAMILY(family) (&tenon_family_##family)

/*
 * Hosts. A program holds TENON_LADDERS ladders of each family at once: 1, unless the shims are
 * compiled with more. A function that fails gives NULL or false, and fills in `error`.
 */

/*
 * Opens the library at `path` and takes every table of the family that it has. A table that lacks
 * a required member is refused, unless the plugin can still fill it in.
 */
TENON_HIDDEN tenon_ladder_t *tenon_load(const tenon_family_t *family, const char *path,
                                        tenon_error_t *error);

/*
 * The same for a handle from dlopen, which stays the caller's, and with no demands on the table.
 * With a `version` other than TENON_ANY_VERSION it takes only that table. Where a table does not
 * show its version, `version` says which it is, and TENON_ANY_VERSION means the newest.
 */
TENON_HIDDEN tenon_ladder_t *tenon_find(const tenon_family_t *family, void *library, int version,
                                        tenon_error_t *error);

/* The same for a table that is already at hand. It has to outlive the ladder. */
TENON_HIDDEN tenon_ladder_t *tenon_open(const tenon_family_t *family, int version,
                                        const void *table, tenon_error_t *error);

/* Adds the plugin's own table for one more version. Do so before the first call into it. */
TENON_HIDDEN bool tenon_add(tenon_ladder_t *ladder, int version, const void *table,
                            tenon_error_t *error);

/* The plugin as `version`. The table stays in place, and up to date, until tenon_close. */
TENON_HIDDEN const void *tenon_table(tenon_ladder_t *ladder, int version, tenon_error_t *error);

#define TENON_TABLE(family, version, ladder, error)                                                \
    ((const tenon_##family##_v##version##_t *)tenon_table(ladder, version, error))

/* Which of the plugin's own tables serves `version`: the nearest newer one, else its newest. */
TENON_HIDDEN int tenon_served_by(const tenon_ladder_t *ladder, int version);

/* Keeps `copy` equal to the table of `version`, from now until tenon_close. */
TENON_HIDDEN void tenon_publish(tenon_ladder_t *ladder, int version, void *copy);

/* Does an entry point's work: fills or allocates the table at `destination`. 0 is success. */
TENON_HIDDEN int tenon_serve(tenon_ladder_t *ladder, int version, void *destination);

/* Reads the plugin's tables again. Slots that the spec marks `refresh` do so by themselves. */
TENON_HIDDEN void tenon_refresh(tenon_ladder_t *ladder);

/* Releases what the steps hold, and closes the library if tenon_load opened it. */
TENON_HIDDEN void tenon_close(tenon_ladder_t *ladder);

/* Why a step last refused a call of this thread; NULL if none has. */
TENON_HIDDEN const char *tenon_last_refusal(void);

/* tenon_open for TENON_PLUGIN. Loading a library cannot fail, so an error ends the process. */
TENON_HIDDEN tenon_ladder_t *tenon_start(const tenon_family_t *family, int version,
                                         const void *table, bool with_layer);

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
