/* `tenon wrap`: writes a library that offers a plugin, and tries it before putting it in place. */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/child.h"
#include "cli/plugin.h"
#include "cli/wrap/rewrite.h"

typedef struct {
    plugin_options_t common;
    const char *output;
    int plugin_abi;
} options_t;

/* A plugin's tables of one family. */
typedef struct {
    const plugin_table_t *tables;
    size_t count;
} holding_t;

static bool holds(const holding_t *holding, const tenon_version_t *version)
{
    for (size_t i = 0; i < holding->count; i++)
        if (holding->tables[i].version == version)
            return true;
    return false;
}

static void add_offer(wrapper_t *wrapper, wrap_offer_t offer, const char *symbol)
{
    wrap_manifest_t *manifest = &wrapper->manifest;
    if (manifest->offer_count == WRAP_MAX_OFFERS)
        errx(EXIT_FAULT, "a wrapper has room for %d tables", WRAP_MAX_OFFERS);
    wrapper->symbols[manifest->offer_count] = symbol;
    manifest->offers[manifest->offer_count++] = offer;
}

/* The plugin's table that serves a version: the nearest newer one, or else its newest. */
static int source_of(const holding_t *holding, int version)
{
    size_t i = 0;
    while (i + 1 < holding->count && holding->tables[i].version->number < version)
        i++;
    return holding->tables[i].version->number;
}

/* Adds a family to the wrapper, and gives its part of the report. */
static json_t *add_family(wrapper_t *wrapper, const holding_t *holding, int abi)
{
    const plugin_table_t *newest = &holding->tables[holding->count - 1];
    const tenon_family_t *family = newest->family;
    int only = family_version(family, abi) ? abi : TENON_ANY_VERSION;
    if (versions_share_symbol(family) && only == TENON_ANY_VERSION)
        only = newest->version->number;
    bool takes_one = versions_share_symbol(family) || family->lookup == TENON_ENTRY_FILLS ||
                     family->lookup == TENON_ENTRY_ALLOCATES;
    wrap_offer_t offer = {.module = wrapper->manifest.module_count++};
    wrapper->modules[offer.module] = newest->module;

    json_t *own = json_array();
    json_t *offered = json_array();
    for (const tenon_version_t *version = family->versions; version < versions_end(family);
         version++) {
        offer.version = version->number;
        offer.plugin_version = takes_one ? source_of(holding, offer.version) : TENON_ANY_VERSION;
        offer.withheld = only != TENON_ANY_VERSION && only != offer.version;
        if (holds(holding, version))
            json_array_append_new(own, json_integer(offer.version));
        if (!offer.withheld)
            json_array_append_new(offered, json_integer(offer.version));
        if (!offer.withheld || (!versions_share_symbol(family) && holds(holding, version)))
            add_offer(wrapper, offer,
                      versions_share_symbol(family) || version == newest->version
                          ? newest->symbol
                          : version_symbol(version));
    }
    return json_pack("{ss so sb so}", "family", family->name, "plugin_versions", own,
                     "version_assumed", newest->assumed, "offered_versions", offered);
}

typedef struct {
    const char *wrapper;
    const char *output;
    tenon_error_t error;
    bool replaces_plugin;
} trial_t;

static void try_in_child(int rank, void *argument)
{
    (void)rank;
    trial_t *trial = argument;
    unsetenv("TENON_TRACE");
    if (!dlopen(trial->wrapper, RTLD_NOW))
        snprintf(trial->error.text, sizeof trial->error.text, "it does not load: %s", dlerror());
    /* The loader compares files, so this sees through links, and through wrappers of wrappers. */
    trial->replaces_plugin = dlopen(trial->output, RTLD_NOW | RTLD_NOLOAD) != NULL;
}

static exit_status_t try_wrapper(const char *wrapper, const char *output, double timeout,
                                 tenon_error_t *error)
{
    trial_t *trial = child_share(sizeof *trial);
    *trial = (trial_t){.wrapper = wrapper, .output = output};
    child_result_t result =
        child_run(&(child_job_t){.run = try_in_child, .argument = trial, .seconds = timeout});
    *error = trial->error;
    bool replaces_plugin = trial->replaces_plugin;
    child_unshare(trial, sizeof *trial);

    if (result.end != CHILD_FINISHED)
        snprintf(error->text, sizeof error->text, "while being loaded, it %s", result.reason);
    if (replaces_plugin)
        snprintf(error->text, sizeof error->text, "that is the plugin, or a library that it needs");
    return replaces_plugin ? EXIT_USAGE : error->text[0] ? EXIT_FAULT : EXIT_FINE;
}

static exit_status_t refuse_output(tenon_error_t *error, const char *reason)
{
    snprintf(error->text, sizeof error->text, "%s", reason);
    return EXIT_USAGE;
}

/* The output appears whole, or not at all. */
static exit_status_t write_output(const wrapper_t *wrapper, const options_t *options,
                                  tenon_error_t *error)
{
    const char *here = strchr(options->output, '/') ? "" : "./";
    char output[PATH_MAX];
    char temporary[PATH_MAX];
    snprintf(output, sizeof output, "%s%s", here, options->output);
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", output) >= PATH_MAX)
        return refuse_output(error, strerror(ENAMETOOLONG));
    struct stat existing;
    if (stat(output, &existing) == 0 && !S_ISREG(existing.st_mode))
        return refuse_output(error, "it exists, and is not a plain file");
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return refuse_output(error, strerror(errno));

    mode_t mask = umask(0);
    umask(mask);
    exit_status_t status = write_wrapper(fd, wrapper, error) ? EXIT_FINE : EXIT_FAULT;
    if (status == EXIT_FINE)
        status = try_wrapper(temporary, output, options->common.timeout, error);
    if (status == EXIT_FINE &&
        (fchmod(fd, 0777 & ~mask) != 0 || fsync(fd) != 0 || rename(temporary, output) != 0))
        status = refuse_output(error, strerror(errno));
    if (status != EXIT_FINE)
        unlink(temporary);
    close(fd);
    return status;
}

static void print_versions(const json_t *versions)
{
    for (size_t i = 0; i < json_array_size(versions); i++)
        printf(" v%d", (int)json_integer_value(json_array_get(versions, i)));
}

static void print_report(const json_t *report)
{
    const json_t *families = json_object_get(report, "families");
    printf("%s wraps %s\n", string_at(report, "output"), string_at(report, "plugin"));
    for (size_t i = 0; i < json_array_size(families); i++) {
        const json_t *family = json_array_get(families, i);
        printf("  %s: has", string_at(family, "family"));
        print_versions(json_object_get(family, "plugin_versions"));
        if (json_is_true(json_object_get(family, "version_assumed")))
            printf(" (assumed: see --plugin-abi)");
        printf(", offered as");
        print_versions(json_object_get(family, "offered_versions"));
        putchar('\n');
    }
}

static exit_status_t wrap_plugin(const options_t *options)
{
    plugin_t plugin;
    plugin_survey(&plugin, &options->common, options->plugin_abi);
    if (plugin.cause)
        return plugin_refuse(&plugin, &options->common);
    plugin_require_version(&plugin, "--abi", options->common.abi, false);
    plugin_require_version(&plugin, "--plugin-abi", options->plugin_abi, true);

    wrapper_t wrapper = {0};
    if (!realpath(plugin.path, wrapper.manifest.plugin))
        err(EXIT_USAGE, "%s", plugin.path);
    memcpy(plugin.path, wrapper.manifest.plugin, sizeof plugin.path);
    json_t *families = json_array();
    for (size_t first = 0, next = 0; first < plugin.table_count; first = next) {
        while (next < plugin.table_count &&
               plugin.tables[next].module == plugin.tables[first].module)
            next++;
        holding_t holding = {&plugin.tables[first], next - first};
        json_array_append_new(families, add_family(&wrapper, &holding, options->common.abi));
    }

    json_t *report = plugin_report(&plugin);
    json_object_set_new(report, "output", foreign_string(options->output));
    json_object_set_new(report, "families", families);
    tenon_error_t error;
    exit_status_t status = write_output(&wrapper, options, &error);
    if (status != EXIT_FINE)
        json_object_set_new(
            report, "error",
            json_pack("{ss so}", "cause", "not-written", "message", foreign_string(error.text)));

    if (options->common.json)
        print_as_json(report);
    else if (status != EXIT_FINE)
        warnx("cannot write %s: %s", options->output, error.text);
    else
        print_report(report);
    json_decref(report);
    return status;
}

enum {
    OPTION_PLUGIN_ABI = OPTION_ABI + 1
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    options_t *options = state->input;
    switch (key) {
    case 'o':
        options->output = text;
        return 0;
    case OPTION_PLUGIN_ABI:
        options->plugin_abi = parse_number(state, "--plugin-abi", text);
        return 0;
    case ARGP_KEY_END:
        parse_command_option(key, text, state);
        if (!options->output)
            argp_error(state, "name the library to write, with -o");
        return 0;
    default:
        return parse_command_option(key, text, state);
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"output", 'o', "OUT.so", 0, "The library to write", 0},
            {"abi", OPTION_ABI, "N", 0,
             "Offer only version N. A table that does not show its version is always offered at "
             "one: by default, the plugin's",
             0},
            {"plugin-abi", OPTION_PLUGIN_ABI, "N", 0,
             "The version of the plugin's table, if it does not show it", 0},
            {0},
        },
    .parser = parse_option,
    .args_doc = "PLUGIN -o OUT.so",
    .doc = "Write a library that offers a plugin at every version of its families, with tracing, "
           "validation and fault injection at hand. It needs no compiler. The plugin is not "
           "changed, and has to stay where it is.\v"
           "Example:\n"
           "  tenon wrap /opt/vendor/lib/libvendor.so -o libwrapped.so\n"
           "\n"
           "Exit status: 0 written; 1 the plugin does not load; 2 wrong usage.",
    .children = (const struct argp_child[]){{.argp = &plugin_argp}, {0}},
};

exit_status_t wrap_command(int argc, char **argv)
{
    options_t options = {.plugin_abi = TENON_ANY_VERSION};
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    return wrap_plugin(&options);
}
