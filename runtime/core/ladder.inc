/* Builds ladders. Every family's shims hold this code; the linker keeps one copy of it. */
#define TENON_SHARED __attribute__((weak))

struct tenon_rung {
    const void *plugin;  /* the plugin's own table for this version, or NULL */
    void *owned;         /* the same, if it has to be freed */
    void *published;     /* a copy to keep up to date */
    const char *problem; /* why this version cannot be offered */
};

/* Guards the making and refreshing of ladders. No call through a table takes it. */
static pthread_mutex_t tenon_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local const char *tenon_refusal;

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

static int tenon_rung_count(const tenon_family_t *family)
{
    return family->newest - family->oldest + 1;
}

static bool tenon_is_version(const tenon_family_t *family, int version, tenon_error_t *error)
{
    if (version >= family->oldest && version <= family->newest)
        return true;
    return tenon_fail(error, "%s has no v%d, only v%d to v%d", family->name, version,
                      family->oldest, family->newest);
}

static void *tenon_rung_table(tenon_ladder_t *ladder, int rung)
{
    return (char *)ladder + ladder->family->steps->versions[rung].offset;
}

static int tenon_source_of(const tenon_ladder_t *ladder, int rung)
{
    int source = rung;
    while (source < tenon_rung_count(ladder->family) - 1 && !ladder->rungs[source].plugin)
        source++;
    while (!ladder->rungs[source].plugin)
        source--;
    return source;
}

/* Other threads call through a table while it is refreshed, so only what differs is stored. */
static void tenon_store_changes(void *table, const void *fresh, size_t size)
{
    typedef uintptr_t __attribute__((may_alias)) word_t;
    word_t *to = table;
    const word_t *from = fresh;
    for (size_t i = 0; i < size / sizeof(word_t); i++)
        if (to[i] != from[i])
            __atomic_store_n(&to[i], from[i], __ATOMIC_RELEASE);
}

static void tenon_fill_rung(tenon_ladder_t *ladder, int rung)
{
    const tenon_version_t *version = &ladder->family->versions[rung];
    const tenon_version_steps_t *steps = &ladder->family->steps->versions[rung];
    struct tenon_rung *state = &ladder->rungs[rung];
    max_align_t fresh[version->size / sizeof(max_align_t) + 1];
    memset(fresh, 0, sizeof fresh);

    if (state->plugin) {
        memcpy(fresh, state->plugin, version->size);
        if (ladder->layered)
            ladder->family->steps->layer->wrap(ladder->index, version->number, state->plugin,
                                               fresh);
        if (steps->watch)
            steps->watch(ladder, fresh);
        state->problem = NULL;
    } else {
        bool down = tenon_source_of(ladder, rung) > rung;
        state->problem = state[down ? 1 : -1].problem;
        if (!state->problem)
            state->problem = (down ? steps->down : steps->up)(ladder, fresh);
        if (state->problem)
            memset(fresh, 0, sizeof fresh);
    }
    tenon_store_changes(tenon_rung_table(ladder, rung), fresh, version->size);
    if (state->published)
        tenon_store_changes(state->published, fresh, version->size);
}

TENON_SHARED void tenon_refresh(tenon_ladder_t *ladder)
{
    pthread_mutex_lock(&tenon_lock);
    if (ladder->rungs) {
        int count = tenon_rung_count(ladder->family);
        int newest_own = tenon_source_of(ladder, count - 1);
        for (int rung = newest_own; rung >= 0; rung--)
            tenon_fill_rung(ladder, rung);
        for (int rung = newest_own + 1; rung < count; rung++)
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
    int count = tenon_rung_count(ladder->family);
    int newest_own = tenon_source_of(ladder, count - 1);
    for (int rung = count - 1; rung > newest_own; rung--)
        if (steps[rung].release)
            steps[rung].release(ladder);
    for (int rung = 1; rung <= newest_own; rung++)
        if (steps[rung].release)
            steps[rung].release(ladder);
}

/* What atexit does in a library. Sanitizers replace atexit with one that outlives dlclose. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __cxa_atexit(void (*function)(void *), void *argument, void *library);
extern TENON_HIDDEN void *__dso_handle;
/* NOLINTEND(bugprone-reserved-identifier) */

/*
 * At exit other threads may still be inside the plugin, its C++ globals may be gone, and the
 * process may be a child of fork: so nothing is released. This runs before the destructors at exit,
 * and after them at dlclose, which is how tenon_close tells the two apart.
 */
static void tenon_note_exit(void *ladder)
{
    ((tenon_ladder_t *)ladder)->is_exiting = true;
}

TENON_SHARED void tenon_after_refresh_slot(tenon_ladder_t *ladder)
{
    tenon_refresh(ladder);
    if (!__atomic_exchange_n(&ladder->watches_exit, true, __ATOMIC_RELAXED))
        __cxa_atexit(tenon_note_exit, ladder, &__dso_handle);
}

static tenon_ladder_t *tenon_claim(const tenon_family_t *family, tenon_error_t *error)
{
    const struct tenon_steps *steps = family->steps;
    tenon_ladder_t *claimed = NULL;
    pthread_mutex_lock(&tenon_lock);
    for (int i = 0; i < steps->ladder_count && !claimed; i++) {
        tenon_ladder_t *ladder = (void *)((char *)steps->ladders + (size_t)i * steps->ladder_size);
        if (!ladder->in_use) {
            claimed = memset(ladder, 0, steps->ladder_size);
            *claimed = (tenon_ladder_t){.family = family, .index = i, .in_use = true};
        }
    }
    pthread_mutex_unlock(&tenon_lock);
    if (!claimed)
        tenon_fail(error, "all %d of the ladders for %s are in use: raise TENON_LADDERS",
                   steps->ladder_count, family->name);
    return claimed;
}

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
    ladder->layered = state == TENON_LAYER_ON;
    if (state != TENON_LAYER_FAILED) {
        ladder->rungs = calloc((size_t)tenon_rung_count(family), sizeof *ladder->rungs);
        if (ladder->rungs) {
            tenon_add(ladder, version, table, NULL);
            return ladder;
        }
        tenon_fail(error, "out of memory");
    }
    tenon_close(ladder);
    return NULL;
}

TENON_SHARED tenon_ladder_t *tenon_open(const tenon_family_t *family, int version,
                                        const void *table, tenon_error_t *error)
{
    return tenon_build(family, version, table, true, error);
}

TENON_SHARED tenon_ladder_t *tenon_start(const tenon_family_t *family, int version,
                                         const void *table, bool with_layer)
{
    tenon_error_t error;
    tenon_ladder_t *ladder = tenon_build(family, version, table, with_layer, &error);
    if (!ladder) {
        fprintf(stderr, "tenon: %s\n", error.text);
        _Exit(2);
    }
    return ladder;
}

TENON_SHARED bool tenon_add(tenon_ladder_t *ladder, int version, const void *table,
                            tenon_error_t *error)
{
    if (!table)
        return tenon_fail(error, "the %s table is NULL", ladder->family->name);
    if (!tenon_is_version(ladder->family, version, error))
        return false;
    ladder->rungs[version - ladder->family->oldest].plugin = table;
    tenon_refresh(ladder);
    return true;
}

TENON_SHARED const void *tenon_table(tenon_ladder_t *ladder, int version, tenon_error_t *error)
{
    if (!tenon_is_version(ladder->family, version, error))
        return NULL;
    int rung = version - ladder->family->oldest;
    if (ladder->rungs[rung].problem)
        return tenon_fail(error, "the plugin cannot be shown as %s v%d: %s", ladder->family->name,
                          version, ladder->rungs[rung].problem);
    return tenon_rung_table(ladder, rung);
}

TENON_SHARED int tenon_served_by(const tenon_ladder_t *ladder, int version)
{
    if (!tenon_is_version(ladder->family, version, NULL))
        return TENON_ANY_VERSION;
    return ladder->family->oldest + tenon_source_of(ladder, version - ladder->family->oldest);
}

TENON_SHARED void tenon_publish(tenon_ladder_t *ladder, int version, void *copy)
{
    if (!tenon_is_version(ladder->family, version, NULL))
        return;
    int rung = version - ladder->family->oldest;
    pthread_mutex_lock(&tenon_lock);
    ladder->rungs[rung].published = copy;
    memcpy(copy, tenon_rung_table(ladder, rung), ladder->family->versions[rung].size);
    pthread_mutex_unlock(&tenon_lock);
}

/* The tables stay as they are: at exit, another thread may still be calling through them. */
TENON_SHARED void tenon_close(tenon_ladder_t *ladder)
{
    if (!ladder)
        return;
    if (!ladder->is_exiting)
        tenon_release(ladder);
    if (ladder->layered)
        ladder->family->steps->layer->stop(ladder->index);
    if (ladder->is_exiting)
        return;

    pthread_mutex_lock(&tenon_lock);
    void *library = ladder->library;
    for (int rung = 0; ladder->rungs && rung < tenon_rung_count(ladder->family); rung++)
        free(ladder->rungs[rung].owned);
    free(ladder->rungs);
    ladder->rungs = NULL;
    ladder->library = NULL;
    ladder->layered = ladder->in_use = false;
    pthread_mutex_unlock(&tenon_lock);
    if (library)
        dlclose(library);
}

/* A host that knows nothing of Tenon sees only an error code, so each cause is printed, once. */
TENON_SHARED void tenon_refuse(tenon_ladder_t *ladder, int version, const char *slot,
                               const char *reason)
{
    tenon_refusal = reason;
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

TENON_SHARED const char *tenon_last_refusal(void)
{
    return tenon_refusal;
}
