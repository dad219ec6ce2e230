/* The parts of `tenon inspect`. */
#ifndef TENON_CLI_INSPECT_H
#define TENON_CLI_INSPECT_H

#include "cli/plugin.h"

/*
 * The releases of the host, as ranges in order, given a plugin's tables of one family. A range
 * starts "from" or "after" a release, and ends with "to", with "before" or not at all. It "loads" a
 * version, or null.
 */
json_t *host_ranges(const plugin_table_t *tables, size_t count);

/*
 * For each file "name" that hosts of the family open: the "host", the "setting" that it needs or
 * null, and whether the plugin is "found" under that name in its folder.
 */
json_t *host_files(const plugin_t *plugin, const module_t *module);

/* An object of properties for each device. It calls the plugin, as a rule of `check` does. */
json_t *list_devices(const check_suite_t *suite);

void print_inspection(const json_t *report);

#endif
