/* The variables that a host takes from its own files, and so hands on to its plugins. */
#ifndef TENON_CLI_SETTINGS_H
#define TENON_CLI_SETTINGS_H

#include "cli/plugin.h"

/* Sets them as the hosts of the plugin's families would, and lists any in the report. */
void apply_settings(const plugin_t *plugin, json_t *report);
void print_settings(const json_t *report);

#endif
