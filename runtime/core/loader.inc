/* Finds a plugin's tables in a library, and does the work of an entry point. */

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

TENON_SHARED int tenon_serve(tenon_ladder_t *ladder, int version, void *destination)
{
    const tenon_family_t *family = ladder->family;
    tenon_refresh(ladder);
    const void *table = tenon_table(ladder, version, NULL);
    if (!table || !destination)
        return -1;

    size_t size = family->versions[version - family->oldest].size;
    if (family->lookup == TENON_ENTRY_ALLOCATES) {
        void *copy = malloc(size);
        *(void **)destination = copy ? memcpy(copy, table, size) : NULL;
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
    return 0;
}

typedef struct {
    const void *table;
    void *owned;
} tenon_found_t;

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
    } else if (family->lookup == TENON_ENTRY_ALLOCATES) {
        status = entry(&found->owned);
        found->table = found->owned;
    } else {
        /* Room for any version, in case the plugin's is not the one that was asked for. */
        size_t room = version->size;
        for (int rung = 0; rung < tenon_rung_count(family); rung++)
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

/* The version that a table with a single symbol says it is. */
static const tenon_version_t *tenon_identify(const tenon_family_t *family, const void *table,
                                             int wanted, tenon_error_t *error)
{
    const tenon_member_t *number = family->steps->version_member;
    const tenon_member_t *member = number ? number : family->steps->size_member;
    uint64_t value = tenon_read_member(table, member);
    for (int rung = 0; rung < tenon_rung_count(family); rung++) {
        const tenon_version_t *version = &family->versions[rung];
        if (value != (number ? (uint64_t)version->number : version->size))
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
    tenon_found_t found = {.table = symbol};
    if (family->lookup != TENON_SYMBOL_IS_TABLE &&
        !tenon_call_entry(family, version, symbol, &found, error))
        return false;
    if (!family->steps->symbol_format && family->shows_version && family->newest > family->oldest)
        version = tenon_identify(family, found.table, wanted, error);

    if (version && *ladder)
        tenon_add(*ladder, version->number, found.table, NULL);
    else if (version)
        *ladder = tenon_open(family, version->number, found.table, error);
    if (!version || !*ladder) {
        free(found.owned);
        return false;
    }
    (*ladder)->rungs[version->number - family->oldest].owned = found.owned;
    return true;
}

TENON_SHARED tenon_ladder_t *tenon_find(const tenon_family_t *family, void *library, int version,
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

static bool tenon_is_complete(const tenon_ladder_t *ladder, tenon_error_t *error)
{
    const tenon_family_t *family = ladder->family;
    for (int rung = 0; rung < tenon_rung_count(family); rung++) {
        const tenon_version_t *version = &family->versions[rung];
        const char *table = ladder->rungs[rung].plugin;
        if (!table || family->steps->versions[rung].watch)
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

TENON_SHARED tenon_ladder_t *tenon_load(const tenon_family_t *family, const char *path,
                                        tenon_error_t *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return tenon_fail(error, "%s", dlerror());

    tenon_error_t cause;
    tenon_ladder_t *ladder = tenon_find(family, library, TENON_ANY_VERSION, &cause);
    if (ladder && tenon_is_complete(ladder, &cause)) {
        ladder->library = library;
        return ladder;
    }
    tenon_close(ladder);
    dlclose(library);
    return tenon_fail(error, "%s: %.900s", path ? path : "this program", cause.text);
}
