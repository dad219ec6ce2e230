/* Finds a plugin's tables in a library, and does the work of an entry point. */

static int tenon_core_serve(tenon_ladder_t *ladder, int version, void *destination)
{
    const tenon_family_t *family = ladder->family;
    tenon_core_refresh(ladder);
    const void *table = tenon_core_table(ladder, version, NULL);
    if (!table || !destination)
        return -1;
    if (family->lookup == TENON_ENTRY_LENDS) {
        *(const void **)destination = table;
        return 0;
    }

    int rung = version - family->oldest;
    size_t size = family->versions[rung].size;
    if (family->lookup == TENON_ENTRY_ALLOCATES) {
        void *copy = malloc(size);
        *(void **)destination = copy ? memcpy(copy, table, size) : NULL;
        __atomic_store_n(&ladder->rungs[rung].handed_out, copy, __ATOMIC_RELAXED);
        return copy ? 0 : -1;
    }
    const tenon_member_t *size_member = family->steps->size_member;
    uint64_t room = size_member ? tenon_read_member(destination, size_member) : size;
    if (room < size) {
        tenon_refuse(ladder, version, "the entry point", "the host's table is too small");
        return -1;
    }
    memcpy(destination, table, size);
    if (size_member)
        tenon_write_member(destination, size_member, room);
    __atomic_store_n(&ladder->rungs[rung].handed_out, destination, __ATOMIC_RELAXED);
    return 0;
}

typedef struct {
    const void *table;
    void *owned; /* the same, if it has to be freed */
} tenon_found_t;

/* Gets the table from an entry point of any kind. */
static bool tenon_call_entry(const tenon_family_t *family, const tenon_version_t *version,
                             void *symbol, tenon_found_t *found, tenon_error_t *error)
{
    int (*entry)(void *);
    const void *(*getter)(void);
    int status = 0;
    memcpy(&entry, &symbol, sizeof entry);
    memcpy(&getter, &symbol, sizeof getter);

    if (family->lookup == TENON_ENTRY_RETURNS) {
        found->table = getter();
    } else if (family->lookup == TENON_ENTRY_LENDS) {
        status = entry(&found->table);
    } else if (family->lookup == TENON_ENTRY_ALLOCATES) {
        status = entry(&found->owned);
        found->table = found->owned;
    } else {
        /* Room for any version, in case the plugin's is not the one that was asked for. */
        size_t room = version->size;
        for (int rung = 0; rung < TENON_RUNGS; rung++)
            room = family->versions[rung].size > room ? family->versions[rung].size : room;
        found->table = found->owned = calloc(1, room);
        if (found->owned && family->steps->size_member)
            tenon_write_member(found->owned, family->steps->size_member, version->size);
        status = found->owned ? entry(found->owned) : -1;
    }
    if (status == 0 && found->table)
        return true;
    free(found->owned);
    const char *name = version->symbol ? version->symbol : version->fallback;
    if (status != 0)
        return tenon_fail(error, "%s failed with %d", name, status);
    return tenon_fail(error, "%s gave no table: the plugin has nothing to offer here", name);
}

/* Whether a table has grown past the newest version. A number with its top bit set is damage. */
static bool tenon_is_newer(const tenon_family_t *family, const void *table)
{
    const tenon_member_t *number = family->steps->version_member,
                         *size = family->steps->size_member;
    const tenon_version_t *newest = &family->versions[TENON_RUNGS - 1];
    const tenon_member_t *member = number ? number : size;
    uint64_t value = tenon_read_member(table, member);
    return family->steps->append_only && value >> (8 * member->size - 1) == 0 &&
           value > (number ? (uint64_t)newest->number : newest->size) &&
           (!size || tenon_read_member(table, size) >= newest->size);
}

/* Whether the plugin's table holds its size or version. In a table that the host owns, the size is
 * the host's. */
static bool tenon_can_identify(const tenon_family_t *family)
{
    const struct tenon_steps *steps = family->steps;
    return !steps->symbol_format && family->shows_version &&
           (steps->version_member || (steps->size_member && family->lookup != TENON_ENTRY_FILLS));
}

/* The version that a table with a single symbol says it is. */
static const tenon_version_t *tenon_identify(const tenon_family_t *family, const void *table,
                                             int wanted, tenon_error_t *error)
{
    const tenon_member_t *number = family->steps->version_member;
    const tenon_member_t *member = number ? number : family->steps->size_member;
    uint64_t value = tenon_read_member(table, member);
    for (int rung = 0; rung < TENON_RUNGS; rung++) {
        const tenon_version_t *version = &family->versions[rung];
        if (value != (number ? (uint64_t)version->number : version->size) &&
            !(rung == TENON_RUNGS - 1 && tenon_is_newer(family, table)))
            continue;
        if (wanted == TENON_ANY_VERSION || wanted == version->number)
            return version;
        return tenon_fail(error, "looked for %s v%d; found v%d", family->name, wanted,
                          version->number);
    }
    return tenon_fail(error, "looked for %s v%d to v%d; found a table whose %s is %llu",
                      family->name, family->oldest, family->newest, member->name,
                      (unsigned long long)value);
}

static void tenon_append(char *text, size_t size, const char *name)
{
    size_t length = strlen(text);
    snprintf(text + length, size - length, "%s%s", length ? ", " : "", name);
}

/* Versions that this build does not know are named too: the plugin may be newer than the host. */
static void tenon_report_absence(const tenon_family_t *family, void *library, int first, int last,
                                 tenon_error_t *error)
{
    char sought[480] = "", present[480] = "", name[256];
    for (int number = last; number >= first; number--) {
        const char *symbol = family->versions[number - family->oldest].symbol;
        if (symbol)
            tenon_append(sought, sizeof sought, symbol);
    }
    const char *format = family->steps->symbol_format;
    for (int number = family->newest + 64; format && number >= 0; number--) {
        snprintf(name, sizeof name, format, number, number);
        if (dlsym(library, name))
            tenon_append(present, sizeof present, name);
    }
    tenon_fail(error, "no %s table: looked for %s; found %s", family->name,
               *sought ? sought : family->versions[last - family->oldest].fallback,
               *present ? present : "none");
}

/* Adds the table behind `symbol` to `*ladder`, which it opens if that is NULL. */
static bool tenon_take(const tenon_family_t *family, const tenon_version_t *version, int wanted,
                       void *symbol, tenon_ladder_t **ladder, tenon_error_t *error)
{
    if (wanted == TENON_ANY_VERSION && !family->shows_version)
        return tenon_fail(
            error,
            "a %s table does not show which of v%d to v%d it is: give tenon_find the version",
            family->name, family->oldest, family->newest);
    tenon_found_t found = {.table = symbol};
    if (family->lookup != TENON_SYMBOL_IS_TABLE &&
        !tenon_call_entry(family, version, symbol, &found, error))
        return false;
    if (tenon_can_identify(family))
        version = tenon_identify(family, found.table, wanted, error);

    if (version && *ladder)
        tenon_core_add(*ladder, version->number, found.table, NULL);
    else if (version)
        *ladder = tenon_core_open(family, version->number, found.table, error);
    if (!version || !*ladder) {
        free(found.owned);
        return false;
    }
    (*ladder)->rungs[version->number - family->oldest].owned = found.owned;
    return true;
}

static tenon_ladder_t *tenon_core_find(const tenon_family_t *family, void *library, int version,
                                       tenon_error_t *error)
{
    bool any = version == TENON_ANY_VERSION;
    if (!any && !tenon_is_version(family, version, error))
        return NULL;
    int last = any ? family->newest : version;
    int first = any && family->steps->symbol_format ? family->oldest : last;

    tenon_ladder_t *ladder = NULL;
    for (int number = last; number >= first; number--) {
        const tenon_version_t *candidate = &family->versions[number - family->oldest];
        void *symbol = candidate->symbol ? dlsym(library, candidate->symbol) : NULL;
        if (!symbol && candidate->fallback)
            symbol = dlsym(library, candidate->fallback);
        for (const char *const *name = family->steps->also; !symbol && name && *name; name++)
            symbol = dlsym(library, *name);
        if (symbol && !tenon_take(family, candidate, version, symbol, &ladder, error)) {
            tenon_close(ladder);
            return NULL;
        }
    }
    if (!ladder)
        tenon_report_absence(family, library, first, last, error);
    return ladder;
}

/* Whether the plugin's tables have their required members, or may still be given them. */
static bool tenon_is_complete(const tenon_ladder_t *ladder, tenon_error_t *error)
{
    const tenon_family_t *family = ladder->family;
    for (int rung = 0; rung < TENON_RUNGS; rung++) {
        const tenon_version_t *version = &family->versions[rung];
        const char *table = ladder->rungs[rung].plugin;
        if (!table || family->steps->versions[rung].refreshes)
            continue;
        char absent[800] = "";
        for (size_t i = 0; i < version->member_count; i++) {
            const tenon_member_t *member = &version->members[i];
            if (member->required && tenon_is_zero(table + member->offset, member->size))
                tenon_append(absent, sizeof absent, member->name);
        }
        if (*absent)
            return tenon_fail(error, "its %s v%d table lacks %s", family->name, version->number,
                              absent);
    }
    return true;
}

static tenon_ladder_t *tenon_core_load(const tenon_family_t *family, const char *path,
                                       tenon_error_t *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return tenon_fail(error, "%s", dlerror());

    tenon_error_t cause;
    tenon_ladder_t *ladder = tenon_core_find(family, library, TENON_ANY_VERSION, &cause);
    if (ladder && tenon_is_complete(ladder, &cause)) {
        ladder->library = library;
        return ladder;
    }
    tenon_close(ladder);
    dlclose(library);
    return tenon_fail(error, "%s: %.900s", path ? path : "this program", cause.text);
}

#define TENON_CORE                                                                                 \
    {                                                                                              \
        .load = tenon_core_load, .find = tenon_core_find, .open = tenon_core_open,                 \
        .start = tenon_core_start, .add = tenon_core_add, .table = tenon_core_table,               \
        .served_by = tenon_core_served_by, .publish = tenon_core_publish,                          \
        .serve = tenon_core_serve, .refresh = tenon_core_refresh, .close = tenon_core_close,       \
    }
