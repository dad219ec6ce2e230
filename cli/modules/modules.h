/* The families that this run knows. The command has none of its own: it loads a module for each. */
#ifndef TENON_CLI_MODULES_H
#define TENON_CLI_MODULES_H

#include "runtime/module/module.h"
#include "suites/check.h"

enum {
    MAX_MODULES = 64
};

typedef struct {
    const tenon_family_t *family;
    const tenon_description_t *description;
    const check_suite_t *suite; /* an empty one, if the family has none */
    const tenon_module_t *exports;
    char *path;
} module_t;

/* In the order in which their hosts took them up. Ends with one that has no family. */
extern module_t modules[MAX_MODULES + 1];

/*
 * Loads the modules of these spec folders, then those in TENON_MODULE_PATH, then Tenon's own. Of
 * two for one family it keeps the first. `specs` ends with NULL. Exits if one cannot be loaded.
 */
void modules_load(const char *const *specs);

/* Its name in the spec, or else its number. It lasts until this thread asks again. */
const char *result_name(const module_t *module, int64_t result);

#endif
