#include "cli/plugin.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/child.h"
#include "cli/diagnosis.h"

enum {
    REPORT_FORMAT = 1,
    DEFAULT_TIMEOUT_S = 10,
    MAX_TIMEOUT_S = 86400
};
enum {
    OPTION_JSON = 0x200,
    OPTION_SPEC,
    OPTION_TIMEOUT
};

int parse_number(struct argp_state *state, const char *option, const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > INT_MAX)
        argp_error(state, "%s takes a whole number, not '%s'", option, text);
    return (int)number;
}

error_t parse_command_option(int key, char *text, struct argp_state *state)
{
    plugin_options_t *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        options->abi = TENON_ANY_VERSION;
        state->child_inputs[0] = options;
        return 0;
    case OPTION_ABI:
        options->abi = parse_number(state, "--abi", text);
        return 0;
    case ARGP_KEY_END:
        if (!options->plugin)
            argp_error(state, "name a plugin");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void add_spec(struct argp_state *state, const char **specs, const char *folder)
{
    if (specs[MAX_MODULES - 1])
        argp_error(state, "--spec can be given %d times", MAX_MODULES);
    while (*specs)
        specs++;
    *specs = folder;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    plugin_options_t *options = state->input;
    char *end;
    switch (key) {
    case ARGP_KEY_INIT:
        options->timeout = DEFAULT_TIMEOUT_S;
        return 0;
    case OPTION_JSON:
        options->json = true;
        return 0;
    case OPTION_SPEC:
        add_spec(state, options->specs, text);
        return 0;
    case ARGP_KEY_END:
        modules_load(options->specs);
        return 0;
    case OPTION_TIMEOUT:
        options->timeout = strtod(text, &end);
        if (*end || !(options->timeout > 0 && options->timeout <= MAX_TIMEOUT_S))
            argp_error(state, "--timeout takes seconds, above 0 and up to %d, not '%s'",
                       MAX_TIMEOUT_S, text);
        return 0;
    case ARGP_KEY_ARG:
        if (options->plugin)
            argp_error(state, "name one plugin at a time");
        options->plugin = text;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp plugin_argp = {
    .options =
        (const struct argp_option[]){
            {"json", OPTION_JSON, NULL, 0, "Print the report as JSON", 0},
            {"spec", OPTION_SPEC, "DIR", 0,
             "Also know the family of this spec. The first use compiles it. Can be repeated", 0},
            {"timeout", OPTION_TIMEOUT, "SECONDS", 0,
             "How long the plugin may take over one task (default 10)", 0},
            {0},
        },
    .parser = parse_option,
};

/* A bare name is looked for here first, and then where a host's dlopen would look. */
static void locate(const char *name, char path[PATH_MAX])
{
    bool is_bare = !strchr(name, '/');
    snprintf(path, PATH_MAX, "%s%s", is_bare ? "./" : "", name);
    if (!is_bare || access(path, F_OK) == 0)
        return;
    for (const char *folder = getenv("LD_LIBRARY_PATH"); folder && *folder;) {
        int length = (int)strcspn(folder, ":");
        snprintf(path, PATH_MAX, "%.*s/%s", length, folder, name);
        if (length > 0 && access(path, F_OK) == 0)
            return;
        folder += length + (folder[length] == ':');
    }
    snprintf(path, PATH_MAX, "%s", name);
}

void *plugin_open(const plugin_t *plugin, tenon_error_t *error)
{
    child_enter("dlopen()");
    void *library = dlopen(plugin->path, RTLD_NOW | RTLD_LOCAL);
    child_leave();
    if (!library)
        snprintf(error->text, sizeof error->text, "%s", dlerror());
    return library;
}

const void *plugin_own_table(void *library, const plugin_table_t *table, tenon_error_t *error)
{
    if (table->family->lookup == TENON_SYMBOL_IS_TABLE) {
        snprintf(error->text, sizeof error->text, "%s has gone", table->symbol);
        return dlsym(library, table->symbol);
    }
    child_enter(table->symbol);
    tenon_ladder_t *ladder = tenon_find(table->family, library, table->version->number, error);
    child_leave();
    return ladder ? tenon_table(ladder, table->version->number, error) : NULL;
}

static size_t object_size(const void *address)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    if (!dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return 0;
    return info.dli_saddr == address ? symbol->st_size : 0;
}

/* The size of a table that an entry point allocates is at most that of its block. */
static size_t allocated_size(const void *entry)
{
    void *table = NULL;
    child_enter("the entry point");
    int status = ((int (*)(void **))entry)(&table);
    child_leave();
    return status == 0 ? malloc_usable_size(table) : 0;
}

/* By what the table says, or else the user, or else its size. NULL if there is no telling. */
static const tenon_version_t *identify(const plugin_table_t *table, void *library, int abi)
{
    const tenon_family_t *family = table->family;
    if (family->shows_version) {
        tenon_ladder_t *ladder = tenon_find(family, library, TENON_ANY_VERSION, NULL);
        return ladder ? family_version(family, tenon_served_by(ladder, family->newest)) : NULL;
    }
    const tenon_version_t *known = family_version(family, abi);
    size_t room = table->symbol_size;
    if (!known && family->lookup == TENON_ENTRY_ALLOCATES)
        room = allocated_size(dlsym(library, table->symbol));
    for (int number = family->newest; !known && number >= family->oldest; number--)
        if (family_version(family, number)->size <= room)
            known = family_version(family, number);
    return known;
}

static void find_tables(plugin_t *plugin, void *library, const module_t *module, int abi)
{
    const tenon_family_t *family = module->family;
    bool shared = versions_share_symbol(family);
    for (int number = shared ? family->newest : family->oldest; number <= family->newest;
         number++) {
        plugin_table_t table = {module, family, .version = family_version(family, number)};
        table.symbol = tenon_symbol_in(module->exports, library, number);
        if (!table.symbol || plugin->table_count == PLUGIN_MAX_TABLES)
            continue;
        if (family->lookup == TENON_SYMBOL_IS_TABLE)
            table.symbol_size = object_size(dlsym(library, table.symbol));
        const tenon_version_t *known = shared ? identify(&table, library, abi) : table.version;
        table.assumed = !known;
        table.version = known ? known : table.version;
        plugin->tables[plugin->table_count++] = table;
    }
}

typedef struct {
    plugin_t plugin;
    int abi;
} survey_t;

static void survey_in_child(int rank, void *argument)
{
    (void)rank;
    survey_t *survey = argument;
    plugin_t *plugin = &survey->plugin;
    tenon_error_t error;
    watch_for_short_files(plugin);
    void *library = plugin_open(plugin, &error);
    watch_for_short_files(NULL);
    if (!library) {
        diagnose_dlopen(plugin, error.text);
        return;
    }
    struct link_map *map;
    if (!strchr(plugin->path, '/') && dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0)
        snprintf(plugin->path, sizeof plugin->path, "%s", map->l_name);

    for (const module_t *module = modules; module->family; module++)
        find_tables(plugin, library, module, survey->abi);
    if (plugin->table_count == 0)
        diagnose_no_table(plugin);
}

void plugin_survey(plugin_t *plugin, const plugin_options_t *options, int abi)
{
    *plugin = (plugin_t){0};
    locate(options->plugin, plugin->path);
    if (!diagnose_file(plugin))
        return;

    survey_t *survey = child_share(sizeof *survey);
    *survey = (survey_t){*plugin, abi};
    child_result_t result = child_run(
        &(child_job_t){.run = survey_in_child, .argument = survey, .seconds = options->timeout});
    if (result.end == CHILD_FINISHED)
        *plugin = survey->plugin;
    else
        diagnose(plugin, result.end == CHILD_CRASHED ? "crash" : "hang",
                 "while it was being loaded, the plugin %s", result.reason);
    size_t used = strlen(plugin->problem);
    if (plugin->cause && result.output[0])
        snprintf(plugin->problem + used, sizeof plugin->problem - used, ". It printed:\n%s",
                 result.output);
    child_unshare(survey, sizeof *survey);
}

void plugin_require_version(const plugin_t *plugin, const char *option, int number, bool hidden)
{
    bool applies = number == TENON_ANY_VERSION;
    for (size_t i = 0; i < plugin->table_count; i++)
        applies |= family_version(plugin->tables[i].family, number) &&
                   !(hidden && plugin->tables[i].family->shows_version);
    if (!applies)
        errx(EXIT_USAGE, "%s %d fits no family of %s", option, number, plugin->path);
}

json_t *plugin_report(const plugin_t *plugin)
{
    json_t *error = plugin->cause ? json_pack("{ss so}", "cause", plugin->cause, "message",
                                              foreign_string(plugin->problem))
                                  : NULL;
    return json_pack("{si so so*}", "format", REPORT_FORMAT, "plugin", foreign_string(plugin->path),
                     "error", error);
}

exit_status_t plugin_refuse(const plugin_t *plugin, const plugin_options_t *options)
{
    json_t *report = plugin_report(plugin);
    if (options->json)
        print_as_json(report);
    else
        warnx("%s: %s", string_at(report, "plugin"),
              string_at(json_object_get(report, "error"), "message"));
    json_decref(report);
    return strcmp(plugin->cause, "not-found") == 0 ? EXIT_USAGE : EXIT_FAULT;
}
