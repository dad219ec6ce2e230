#include "cli/families.h"

#include <string.h>

#include "cli/family_list.h"

#define DECLARE(family) extern const tenon_family_t tenon_family_##family;
FOR_EACH_FAMILY(DECLARE)

#define LIST(family) TENON_FAMILY(family),
const tenon_family_t *const known_families[] = {FOR_EACH_FAMILY(LIST) NULL};

const tenon_family_t *family_named(const char *name)
{
    const tenon_family_t *const *family = known_families;
    while (*family && strcmp((*family)->name, name) != 0)
        family++;
    return *family;
}

const tenon_version_t *versions_end(const tenon_family_t *family)
{
    return family->versions + (family->newest - family->oldest + 1);
}

const tenon_version_t *family_version(const tenon_family_t *family, int number)
{
    if (number < family->oldest || number > family->newest)
        return NULL;
    return &family->versions[number - family->oldest];
}

const tenon_member_t *version_member(const tenon_version_t *version, const char *name)
{
    for (size_t i = 0; i < version->member_count; i++)
        if (strcmp(version->members[i].name, name) == 0)
            return &version->members[i];
    return NULL;
}

const char *version_symbol(const tenon_version_t *version)
{
    return version->symbol ? version->symbol : version->fallback;
}

bool versions_share_symbol(const tenon_family_t *family)
{
    return family->newest > family->oldest &&
           strcmp(version_symbol(family->versions), version_symbol(family->versions + 1)) == 0;
}

bool member_is_empty(const tenon_member_t *member, const void *table)
{
    const char *bytes = (const char *)table + member->offset;
    for (size_t i = 0; i < member->size; i++)
        if (bytes[i])
            return false;
    return true;
}

any_function_t *table_slot(const tenon_version_t *version, const void *table, const char *name)
{
    const tenon_member_t *member = version_member(version, name);
    any_function_t *slot = NULL;
    if (member)
        memcpy((void *)&slot, (const char *)table + member->offset, sizeof slot);
    return slot;
}
