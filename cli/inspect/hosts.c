/* Works out which releases of a host would load a plugin. */
#include <stdlib.h>
#include <string.h>

#include "cli/inspect/inspect.h"

enum {
    NOTHING = -1
};

/* A place in the host's history where it began or ceased to look for some version. */
typedef struct {
    const char *release;
    bool after; /* just after the release, as opposed to just before */
} boundary_t;

static int compare(const void *left, const void *right)
{
    const boundary_t *a = left;
    const boundary_t *b = right;
    int order = strverscmp(a->release, b->release);
    return order != 0 ? order : a->after - b->after;
}

/* Whether the releases that follow `start` look for the version. */
static bool is_sought(const tenon_version_t *version, const boundary_t *start)
{
    return version->symbol && version->first_host &&
           compare(&(boundary_t){version->first_host, false}, start) <= 0 &&
           (!version->last_host || compare(start, &(boundary_t){version->last_host, true}) < 0);
}

static bool seeks_any(const tenon_family_t *family, const boundary_t *start)
{
    for (const tenon_version_t *version = family->versions; version < versions_end(family);
         version++)
        if (is_sought(version, start))
            return true;
    return false;
}

/* A host takes the newest table that it knows. */
static int choice(const plugin_table_t *tables, size_t count, const boundary_t *start)
{
    while (count-- > 0)
        if (is_sought(tables[count].version, start))
            return tables[count].version->number;
    return NOTHING;
}

static size_t list_boundaries(const tenon_family_t *family, boundary_t *boundaries)
{
    size_t count = 0;
    for (const tenon_version_t *version = family->versions;
         version < versions_end(family) && version < family->versions + PLUGIN_MAX_TABLES;
         version++) {
        if (version->first_host)
            boundaries[count++] = (boundary_t){version->first_host, false};
        if (version->first_host && version->last_host)
            boundaries[count++] = (boundary_t){version->last_host, true};
    }
    qsort(boundaries, count, sizeof *boundaries, compare);
    return count;
}

json_t *host_ranges(const plugin_table_t *tables, size_t count)
{
    boundary_t boundaries[2 * PLUGIN_MAX_TABLES];
    size_t boundary_count = list_boundaries(tables->family, boundaries);

    json_t *ranges = json_array();
    json_t *range = NULL;
    int previous = NOTHING;
    for (size_t i = 0; i < boundary_count; i++) {
        const boundary_t *start = &boundaries[i];
        const boundary_t *end = i + 1 < boundary_count ? start + 1 : NULL;
        /* Between the last release of one version and the first of the next there is none. */
        if ((end && compare(start, end) == 0) || !seeks_any(tables->family, start))
            continue;

        int loads = choice(tables, count, start);
        if (!range || loads != previous) {
            range = json_pack("{so? ss}", "loads", loads == NOTHING ? NULL : json_integer(loads),
                              start->after ? "after" : "from", start->release);
            json_array_append_new(ranges, range);
        }
        previous = loads;
        json_object_del(range, "to");
        json_object_del(range, "before");
        if (end)
            json_object_set_new(range, end->after ? "to" : "before", json_string(end->release));
    }
    return ranges;
}
