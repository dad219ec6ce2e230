/* Questions about a family's versions and tables. */
#ifndef TENON_CLI_FAMILIES_H
#define TENON_CLI_FAMILIES_H

#include "cli/output.h"
#include "runtime/core/tenon.h"
#include "runtime/module/caller.h"

/* These two give NULL if there is none. */
const tenon_version_t *family_version(const tenon_family_t *family, int number);
const tenon_member_t *version_member(const tenon_version_t *version, const char *name);

/* One past the newest entry of family->versions. */
const tenon_version_t *versions_end(const tenon_family_t *family);

/* What a library exports for the version: what hosts look up or, if none does, Tenon's own name. */
const char *version_symbol(const tenon_version_t *version);

/* If so, a library can offer only one version of the family. */
bool versions_share_symbol(const tenon_family_t *family);

bool member_is_empty(const tenon_member_t *member, const void *table);

/* NULL if the slot is empty, or the version has none of that name. */
tenon_slot_t *table_slot(const tenon_version_t *version, const void *table, const char *name);

/* What its member `name` says, or null. */
json_t *table_name(const tenon_version_t *version, const void *table);

#endif
