/* The families that this build knows, and questions about their tables. */
#ifndef TENON_TOOLS_FAMILIES_H
#define TENON_TOOLS_FAMILIES_H

#include "runtime/core/tenon.h"

/* Ends with NULL. */
extern const tenon_family_t *const known_families[];

/* These three give NULL if there is none. */
const tenon_family_t *family_named(const char *name);
const tenon_version_t *family_version(const tenon_family_t *family, int number);
const tenon_member_t *version_member(const tenon_version_t *version, const char *name);

/* One past the newest entry of family->versions. */
const tenon_version_t *versions_end(const tenon_family_t *family);

/* What a library exports for the version: what hosts look up or, if none does, Tenon's own name. */
const char *version_symbol(const tenon_version_t *version);

/* If so, a library can offer only one version of the family. */
bool versions_share_symbol(const tenon_family_t *family);

bool member_is_empty(const tenon_member_t *member, const void *table);

typedef void any_function_t(void);

/* NULL if the slot is empty, or the version has none of that name. */
any_function_t *table_slot(const tenon_version_t *version, const void *table, const char *name);

#endif
