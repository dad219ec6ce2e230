/* Finds out which tables a library has, or why it does not load, at no risk to this process. */
#ifndef TENON_CLI_PLUGIN_H
#define TENON_CLI_PLUGIN_H

#include <argp.h>
#include <limits.h>

#include "cli/command.h"
#include "cli/families.h"
#include "cli/modules/modules.h"
#include "cli/output.h"

/* What the commands on a plugin take. With one as its input, `plugin_argp` loads the modules. */
typedef struct {
    const char *plugin;
    const char *specs[MAX_MODULES + 1]; /* ends with NULL */
    double timeout;
    int abi; /* or TENON_ANY_VERSION */
    bool json;
} plugin_options_t;

extern const struct argp plugin_argp;

/* Each command describes --abi in its own words. */
enum {
    OPTION_ABI = 0x100
};

/* For the keys that a command's own parser leaves. Its input starts with a plugin_options_t. */
error_t parse_command_option(int key, char *text, struct argp_state *state);

/* An option's argument as a number from 0; anything else is wrong usage. */
int parse_number(struct argp_state *state, const char *option, const char *text);

typedef struct {
    const module_t *module;
    const tenon_family_t *family;
    const tenon_version_t *version;
    const char *symbol;
    bool assumed;       /* neither the library nor the user said that it is this version */
    size_t symbol_size; /* of a table that is a symbol; 0 if unknown */
} plugin_table_t;

enum {
    PLUGIN_MAX_TABLES = 256
};

typedef struct {
    char path[PATH_MAX];
    const char *cause; /* why it is of no use, such as "missing-symbol"; NULL if it has a table */
    char problem[4096];
    plugin_table_t tables[PLUGIN_MAX_TABLES]; /* by family, oldest first */
    size_t table_count;
} plugin_t;

/* `abi` is the version of tables that do not show theirs, or TENON_ANY_VERSION. */
void plugin_survey(plugin_t *plugin, const plugin_options_t *options, int abi);

/* Exits unless a family of the plugin has that version: with `hidden`, one that does not show it.
 */
void plugin_require_version(const plugin_t *plugin, const char *option, int number, bool hidden);

/* The start of any report: the format's version, the path and, if there is one, the error. */
json_t *plugin_report(const plugin_t *plugin);

/* Reports a plugin that has a `cause`, and gives the exit status. */
exit_status_t plugin_refuse(const plugin_t *plugin, const plugin_options_t *options);

/* For a child process. Both give NULL, and fill in `error`, if they fail. */
void *plugin_open(const plugin_t *plugin, tenon_error_t *error);
const void *plugin_own_table(void *library, const plugin_table_t *table, tenon_error_t *error);

#endif
