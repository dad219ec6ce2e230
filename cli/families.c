#include "cli/families.h"

#include <string.h>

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

tenon_slot_t *table_slot(const tenon_version_t *version, const void *table, const char *name)
{
    const tenon_member_t *member = version_member(version, name);
    tenon_slot_t *slot = NULL;
    if (member)
        memcpy((void *)&slot, (const char *)table + member->offset, sizeof slot);
    return slot;
}

json_t *table_name(const tenon_version_t *version, const void *table)
{
    const tenon_member_t *member = version_member(version, "name");
    if (!member || member->is_slot)
        return json_null();
    const char *bytes = (const char *)table + member->offset;
    return member->size == sizeof(char *) ? foreign_string(*(const char *const *)bytes)
                                          : foreign_chars(bytes, member->size);
}
