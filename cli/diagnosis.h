/* Says why a library is of no use to a host. Each function sets the plugin's cause and problem. */
#ifndef TENON_CLI_DIAGNOSIS_H
#define TENON_CLI_DIAGNOSIS_H

#include "cli/plugin.h"

__attribute__((format(printf, 3, 4))) void diagnose(plugin_t *plugin, const char *cause,
                                                    const char *format, ...);

/* What the file alone shows, which dlopen reports obscurely. True if nothing is wrong with it. */
bool diagnose_file(plugin_t *plugin);

void diagnose_dlopen(plugin_t *plugin, const char *message);
void diagnose_no_table(plugin_t *plugin);

/* For a child, around dlopen: the loader dies of SIGBUS in a library that is cut short. NULL ends
 * it. */
void watch_for_short_files(plugin_t *plugin);

/* The names of exported variables that end as tables do, in _v and a number, but are in no spec. */
json_t *unknown_tables(const plugin_t *plugin);

#endif
