/* Opens, refreshes and closes this family's ladders. */
enum {
    TENON_RUNGS = sizeof tenon_versions / sizeof *tenon_versions
};

/* What a ladder knows of one version. */
static struct tenon_rung {
    const void *plugin;  /* the plugin's own table for this version, or NULL */
    void *owned;         /* the same, if it has to be freed */
    void *published;     /* a copy to keep up to date */
    void *handed_out;    /* the copy that the entry point gave last */
    const char *problem; /* why this version cannot be offered */
} tenon_rungs[TENON_LADDERS][TENON_RUNGS];

/* The ladders' tables as they were last filled in, without what hosts have written there since. */
static ladder_t tenon_as_filled[TENON_LADDERS];

/* Guards the making and refreshing of ladders. No call through a table takes it. */
static pthread_mutex_t tenon_lock = PTHREAD_MUTEX_INITIALIZER;

/* The one thing that a program's families share. */
__attribute__((weak)) __thread const char *tenon_refusals[2];

static void tenon_core_close(tenon_ladder_t *ladder);
static void tenon_open_links(tenon_ladder_t *ladder);

__attribute__((format(printf, 2, 3))) static void *tenon_fail(tenon_error_t *error,
                                                              const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (error)
        vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return NULL;
}

static bool tenon_is_version(const tenon_family_t *family, int version, tenon_error_t *error)
{
    if (version >= family->oldest && version <= family->newest)
        return true;
    return tenon_fail(error, "%s has no v%d, only v%d to v%d", family->name, version,
                      family->oldest, family->newest);
}

/* Both for a little-endian processor. */
static uint64_t tenon_read_member(const void *table, const tenon_member_t *member)
{
    uint64_t value = 0;
    memcpy(&value, (const char *)table + member->offset, member->size);
    return value;
}

static void tenon_write_member(void *table, const tenon_member_t *member, uint64_t value)
{
    memcpy((char *)table + member->offset, &value, member->size);
}

static void *tenon_rung_table(tenon_ladder_t *ladder, int rung)
{
    return (char *)ladder + ladder->family->steps->versions[rung].offset;
}

/* The rung whose own table serves `rung`: the nearest newer one, else the newest. */
static int tenon_source_of(const tenon_ladder_t *ladder, int rung)
{
    int source = rung;
    while (source < TENON_RUNGS - 1 && !ladder->rungs[source].plugin)
        source++;
    while (!ladder->rungs[source].plugin)
        source--;
    return source;
}

/*
 * Stores the words in which `fresh` differs from `stale`. Other threads may be calling through the
 * table, and the host may have written to a field, so the rest is left alone.
 */
static void tenon_store_changes(void *table, const void *stale, const void *fresh, size_t size)
{
    typedef uintptr_t __attribute__((may_alias)) word_t;
    word_t *to = table;
    const word_t *before = stale, *after = fresh;
    for (size_t i = 0; i < size / sizeof(word_t); i++)
        if (before[i] != after[i])
            __atomic_store_n(&to[i], after[i], __ATOMIC_RELEASE);
}

/* The copy of a newer plugin's table is cut short, and must not claim to have the rest. */
static void tenon_cap_member(void *table, const tenon_member_t *member, uint64_t most)
{
    if (member && tenon_read_member(table, member) > most)
        tenon_write_member(table, member, most);
}

/* Makes one version's table: from the plugin's own, or else by a step from its neighbour. */
static void tenon_fill_rung(tenon_ladder_t *ladder, int rung)
{
    const tenon_version_t *version = &ladder->family->versions[rung];
    const tenon_version_steps_t *steps = &ladder->family->steps->versions[rung];
    struct tenon_rung *known = &ladder->rungs[rung];
    max_align_t fresh[version->size / sizeof(max_align_t) + 1];
    memset(fresh, 0, sizeof fresh);

    if (known->plugin) {
        memcpy(fresh, known->plugin, version->size);
        if (ladder->family->steps->append_only) {
            tenon_cap_member(fresh, ladder->family->steps->size_member, version->size);
            tenon_cap_member(fresh, ladder->family->steps->version_member,
                             (uint64_t)version->number);
        }
        if (ladder->layered)
            ladder->family->steps->layer->wrap(ladder->index, version->number, known->plugin,
                                               fresh);
        if (steps->watch)
            steps->watch(ladder, fresh);
        known->problem = NULL;
    } else {
        bool down = tenon_source_of(ladder, rung) > rung;
        known->problem = known[down ? 1 : -1].problem;
        if (!known->problem)
            known->problem = (down ? steps->down : steps->up)(ladder, fresh);
        if (known->problem)
            memset(fresh, 0, sizeof fresh);
    }
    void *stale = (char *)&tenon_as_filled[ladder->index] + steps->offset;
    tenon_store_changes(tenon_rung_table(ladder, rung), stale, fresh, version->size);
    if (known->published)
        tenon_store_changes(known->published, stale, fresh, version->size);
    memcpy(stale, fresh, version->size);
}

/* Outwards from the plugin's newest table, since each step reads the table before it. */
static void tenon_core_refresh(tenon_ladder_t *ladder)
{
    tenon_open_links(ladder);
    pthread_mutex_lock(&tenon_lock);
    if (ladder->rungs) {
        int newest_own = tenon_source_of(ladder, TENON_RUNGS - 1);
        for (int rung = newest_own; rung >= 0; rung--)
            tenon_fill_rung(ladder, rung);
        for (int rung = newest_own + 1; rung < TENON_RUNGS; rung++)
            tenon_fill_rung(ladder, rung);
    }
    pthread_mutex_unlock(&tenon_lock);
}

/* Adapters nearer the host go first, since they may still call those nearer the plugin. */
static void tenon_release(tenon_ladder_t *ladder)
{
    if (!ladder->rungs)
        return;
    const tenon_version_steps_t *steps = ladder->family->steps->versions;
    int newest_own = tenon_source_of(ladder, TENON_RUNGS - 1);
    for (int rung = TENON_RUNGS - 1; rung > newest_own; rung--)
        if (steps[rung].release)
            steps[rung].release(ladder);
    for (int rung = 1; rung <= newest_own; rung++)
        if (steps[rung].release)
            steps[rung].release(ladder);
}

static void tenon_after_refresh_slot(tenon_ladder_t *ladder)
{
    tenon_core_refresh(ladder);
    tenon_note_call();
}

static bool tenon_core_add(tenon_ladder_t *ladder, int version, const void *table,
                           tenon_error_t *error)
{
    if (!table)
        return tenon_fail(error, "the %s table is NULL", ladder->family->name);
    if (!tenon_is_version(ladder->family, version, error))
        return false;
    __atomic_store_n(&ladder->rungs[version - ladder->family->oldest].plugin, table,
                     __ATOMIC_RELAXED);
    tenon_core_refresh(ladder);
    return true;
}

/* Leaves nothing of a ladder's last plugin for its next one to find. */
static void tenon_wipe(int index)
{
    memset(&tenon_ladders[index], 0, sizeof(ladder_t));
    memset(&tenon_as_filled[index], 0, sizeof(ladder_t));
    for (const tenon_state_t *state = tenon_states; state; state = state->next)
        memset((char *)state->elements + (size_t)index * state->size, 0, state->size);
}

/* Takes a free ladder. Their number is fixed, since each has thunks of its own. */
static tenon_ladder_t *tenon_claim(const tenon_family_t *family, tenon_error_t *error)
{
    tenon_ladder_t *claimed = NULL;
    pthread_mutex_lock(&tenon_lock);
    for (int i = 0; i < TENON_LADDERS && !claimed; i++) {
        if (tenon_ladders[i].base.in_use)
            continue;
        claimed = &tenon_ladders[i].base;
        tenon_free_kept(claimed->kept);
        if (claimed->family)
            tenon_wipe(i);
        *claimed = (tenon_ladder_t){.family = family, .index = i, .in_use = true};
    }
    pthread_mutex_unlock(&tenon_lock);
    if (!claimed)
        tenon_fail(error, "all %d of the ladders for %s are in use: raise TENON_LADDERS",
                   TENON_LADDERS, family->name);
    return claimed;
}

/* Claims a ladder, starts its layer if the environment asks for one, and fills in every version. */
static tenon_ladder_t *tenon_build(const tenon_family_t *family, int version, const void *table,
                                   bool with_layer, tenon_error_t *error)
{
    if (!table)
        return tenon_fail(error, "the %s table is NULL", family->name);
    tenon_ladder_t *ladder =
        tenon_is_version(family, version, error) ? tenon_claim(family, error) : NULL;
    if (!ladder)
        return NULL;

    const tenon_layer_t *layer = with_layer ? family->steps->layer : NULL;
    tenon_layer_state_t state = layer ? layer->start(ladder->index, error) : TENON_LAYER_OFF;
    if (state == TENON_LAYER_FAILED) {
        tenon_core_close(ladder);
        return NULL;
    }
    tenon_note_open();
    ladder->layered = state == TENON_LAYER_ON;
    ladder->rungs = tenon_rungs[ladder->index];
    tenon_core_add(ladder, version, table, NULL);
    return ladder;
}

static tenon_ladder_t *tenon_core_open(const tenon_family_t *family, int version, const void *table,
                                       tenon_error_t *error)
{
    return tenon_build(family, version, table, true, error);
}

static tenon_ladder_t *tenon_core_start(const tenon_family_t *family, int version,
                                        const void *table, bool with_layer)
{
    tenon_error_t error;
    tenon_ladder_t *ladder = tenon_build(family, version, table, with_layer, &error);
    if (!ladder) {
        fprintf(stderr, "tenon: %s\n", error.text);
        _Exit(2);
    }
    ladder->closes_at_exit = tenon_came_with_program();
    return ladder;
}

static const void *tenon_core_table(tenon_ladder_t *ladder, int version, tenon_error_t *error)
{
    if (!tenon_is_version(ladder->family, version, error))
        return NULL;
    int rung = version - ladder->family->oldest;
    if (ladder->rungs[rung].problem)
        return tenon_fail(error, "the plugin cannot be shown as %s v%d: %s", ladder->family->name,
                          version, ladder->rungs[rung].problem);
    return tenon_rung_table(ladder, rung);
}

static int tenon_core_served_by(const tenon_ladder_t *ladder, int version)
{
    if (!tenon_is_version(ladder->family, version, NULL))
        return TENON_ANY_VERSION;
    return ladder->family->oldest + tenon_source_of(ladder, version - ladder->family->oldest);
}

/* A symbol cannot be withdrawn, so a version that cannot be offered is all zeros, and says why. */
static void tenon_core_publish(tenon_ladder_t *ladder, int version, void *copy)
{
    if (!tenon_is_version(ladder->family, version, NULL))
        return;
    tenon_error_t error;
    if (!tenon_core_table(ladder, version, &error))
        fprintf(stderr, "tenon: %s\n", error.text);
    int rung = version - ladder->family->oldest;
    pthread_mutex_lock(&tenon_lock);
    __atomic_store_n(&ladder->rungs[rung].published, copy, __ATOMIC_RELAXED);
    memcpy(copy, tenon_rung_table(ladder, rung), ladder->family->versions[rung].size);
    pthread_mutex_unlock(&tenon_lock);
}

/* tenon_ladder_of reads the addresses without the lock. */
static void tenon_clear_rung(struct tenon_rung *rung)
{
    __atomic_store_n(&rung->plugin, NULL, __ATOMIC_RELAXED);
    __atomic_store_n(&rung->published, NULL, __ATOMIC_RELAXED);
    __atomic_store_n(&rung->handed_out, NULL, __ATOMIC_RELAXED);
    free(rung->owned);
    rung->owned = NULL;
}

static bool tenon_is_child(const tenon_ladder_t *ladder, const tenon_ladder_t *parent)
{
    pthread_mutex_lock(&tenon_lock);
    bool is_child = ladder->parent == parent;
    pthread_mutex_unlock(&tenon_lock);
    return is_child;
}

/* The tables stay as they are: at exit, another thread may still be calling through them. */
static void tenon_core_close(tenon_ladder_t *ladder)
{
    if (ladder->closes_at_exit)
        __atomic_store_n(&tenon_is_exiting, true, __ATOMIC_RELAXED);
    bool is_exiting = __atomic_load_n(&tenon_is_exiting, __ATOMIC_RELAXED);
    if (!is_exiting)
        tenon_release(ladder);
    if (ladder->layered)
        ladder->family->steps->layer->stop(ladder->index);
    if (is_exiting)
        return;
    for (int i = 0; i < TENON_LADDERS; i++)
        if (tenon_is_child(&tenon_ladders[i].base, ladder))
            tenon_core_close(&tenon_ladders[i].base);

    pthread_mutex_lock(&tenon_lock);
    void *library = ladder->library;
    for (int rung = 0; ladder->rungs && rung < TENON_RUNGS; rung++)
        tenon_clear_rung(&ladder->rungs[rung]);
    struct tenon_kept *kept = ladder->kept;
    *ladder = (tenon_ladder_t){.family = ladder->family, .index = ladder->index};
    ladder->kept = library ? NULL : kept;
    pthread_mutex_unlock(&tenon_lock);
    if (library) {
        dlclose(library);
        tenon_free_kept(kept);
    }
}

/* A plugin that its ladder did not unload can use its copies up to its own last destructor. */
__attribute__((destructor(101))) static void tenon_free_all_kept(void)
{
    for (int i = 0; i < TENON_LADDERS && !tenon_is_exiting; i++)
        if (!tenon_ladders[i].base.in_use) {
            tenon_free_kept(tenon_ladders[i].base.kept);
            tenon_ladders[i].base.kept = NULL;
        }
}

/* A host that knows nothing of Tenon sees only an error code, so each cause is printed, once. */
static void tenon_refuse(tenon_ladder_t *ladder, int version, const char *slot, const char *reason)
{
    tenon_refusals[0] = reason;
    tenon_refusals[1] = tenon_refusal_in_0_1();
    if (ladder->layered)
        ladder->family->steps->layer->refused(ladder->index, version, slot, reason);
    for (size_t i = 0; i < sizeof ladder->reported / sizeof *ladder->reported; i++) {
        const char *seen = NULL;
        if (__atomic_compare_exchange_n(&ladder->reported[i], &seen, reason, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            fprintf(stderr, "tenon: %s v%d: %s refused: %s\n", ladder->family->name, version, slot,
                    reason);
        if (!seen || seen == reason)
            break;
    }
}
