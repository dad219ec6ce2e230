/*
 * A wrapped library is a copy of one prebuilt template, with the plugin as a dependency, a symbol
 * for each table, this manifest, and after it the module of each family that the plugin has.
 * Because the plugin is a dependency, dlsym finds its other symbols through the wrapper.
 *
 * But the loader would also bind the plugin's references to its own table to the wrapper's symbol
 * of that name, and many plugins write their table during `init`. So a table's symbol has the value
 * 0 in the file, which the loader takes for no definition. The wrapper's constructor, which runs
 * once the plugin has been relocated, gives it its value.
 */
#ifndef TENON_CLI_WRAP_MANIFEST_H
#define TENON_CLI_WRAP_MANIFEST_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    WRAP_MAX_OFFERS = 128
};

/* The template exports an entry point for each offer, whose number follows this prefix. */
#define WRAP_PREFIX "tenon_wrap_entry_"

typedef struct {
    int module;         /* its place in the manifest */
    int plugin_version; /* for tenon_find */
    int version;
    bool withheld; /* a version of the plugin's that hosts are not to find */
} wrap_offer_t;

typedef struct {
    char plugin[PATH_MAX];
    uint64_t symbols; /* where the offers' entries of .dynsym are, from the start of the library */
    int offer_count;
    wrap_offer_t offers[WRAP_MAX_OFFERS];
    int module_count;
    uint64_t module_sizes[WRAP_MAX_OFFERS]; /* their files follow, one after the other */
} wrap_manifest_t;

#endif
