/* A ladder, as the generated steps and the adapters see it. The .inc files have its code. */
#if TENON_CORE_REVISION != 2
#error "this family imports one that another release of Tenon generated: generate both again"
#endif

struct tenon_ladder {
    const tenon_family_t *family;
    int index;
    bool in_use;
    bool layered;
    bool closes_at_exit;      /* it is exported by a library that cannot be unloaded */
    void *library;            /* if tenon_load opened it */
    tenon_ladder_t *parent;   /* if it was opened for a table that the parent's points to */
    struct tenon_rung *rungs; /* one per version; NULL while it is closed */
    struct tenon_kept *kept;  /* copies that the plugin may go on using */
    const char *reported[8];  /* refusals that stderr has seen */
};

/* Fills in `table` from the neighbouring version's. Gives NULL, or why it cannot. */
typedef const char *tenon_step_t(tenon_ladder_t *ladder, void *table);

typedef struct {
    size_t offset;      /* of the version's table in the family's ladder_t */
    tenon_step_t *up;   /* from the version before */
    tenon_step_t *down; /* from the version after */
    /* Wraps those slots of the plugin's own table that refresh it, or that take a table. */
    void (*watch)(tenon_ladder_t *ladder, void *table);
    bool refreshes;
    /* Frees the state of the adapters between this version and the one before. */
    void (*release)(tenon_ladder_t *ladder);
    /* The offsets of fields that point to another table, which needs a ladder of its own. */
    const size_t *links;
    size_t link_count;
} tenon_version_steps_t;

struct tenon_steps {
    tenon_core_t core;
    const tenon_version_steps_t *versions;
    const char *symbol_format;            /* with %d, if each version has a symbol */
    const char *const *also;              /* other names of the one symbol, up to a NULL */
    const tenon_member_t *size_member;    /* or NULL */
    const tenon_member_t *version_member; /* or NULL */
    bool append_only;                     /* a table starts with that of each older version */
    const tenon_layer_t *layer;
};

/* Records that a call to `slot` of `version` is not served. The strings are constants. */
__attribute__((cold, noinline)) static void tenon_refuse(tenon_ladder_t *ladder, int version,
                                                         const char *slot, const char *reason);

/* What a `refresh` slot does after the plugin returns. */
__attribute__((unused)) static void tenon_after_refresh_slot(tenon_ladder_t *ladder);

/* The ladder that `table` is a version of, or NULL. */
static tenon_ladder_t *tenon_ladder_of(const void *table);

/* The same plugin's table of another version. A table that no ladder has is left as it is. */
__attribute__((unused)) static void *tenon_table_as(const void *table, int version);

/* The same, but where the plugin has a table of that version, its own and not the ladder's copy. */
__attribute__((unused)) static void *tenon_own_table(const void *table, int version);

/* Helps to tell exit from dlclose: exit.inc says how. */
static inline void tenon_note_call(void);

/* One TENON_STATE: an element for each ladder. All are listed, so that they can be zeroed. */
typedef struct tenon_state {
    void *elements;
    size_t size;
    struct tenon_state *next;
} tenon_state_t;

static tenon_state_t *tenon_states;

/* For adapters: defines name(ladder), which gives that ladder's own `type`, at first all zeros. */
#define TENON_STATE(type, name)                                                                    \
    static __typeof__(type) tenon_state_of_##name[TENON_LADDERS];                                  \
    __attribute__((constructor(101))) static void tenon_list_##name(void)                          \
    {                                                                                              \
        static tenon_state_t entry = {tenon_state_of_##name, sizeof(type), NULL};                  \
        entry.next = tenon_states;                                                                 \
        tenon_states = &entry;                                                                     \
    }                                                                                              \
    static __typeof__(type) *name(const ladder_t *ladder)                                          \
    {                                                                                              \
        tenon_note_call();                                                                         \
        return &tenon_state_of_##name[ladder->base.index];                                         \
    }                                                                                              \
    TENON_END_
