/*
 * The first few calls that a host makes, for the families where we know them. Both functions call
 * the plugin's own `slots`, so they belong in a child process.
 */
#ifndef TENON_TOOLS_PROBE_H
#define TENON_TOOLS_PROBE_H

#include "cli/plugin.h"

/* Plugins fill in their tables as they start. False if this one would not start. */
bool probe_start(const plugin_table_t *table, const void *slots, tenon_error_t *error);

/* An object of properties for each device. NULL on an error, and with no error if we cannot ask. */
json_t *probe_devices(const plugin_table_t *table, const void *slots, tenon_error_t *error);

#endif
