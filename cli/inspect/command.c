/* `tenon inspect`: starts each table in a child process, and gathers what it shows. */
#include <stdio.h>
#include <string.h>

#include "cli/child.h"
#include "cli/inspect/inspect.h"
#include "cli/probe.h"

typedef struct {
    plugin_options_t common;
    int abi;
} options_t;

typedef struct {
    const plugin_t *plugin;
    const plugin_table_t *table;
    size_t length;
    char findings[1 << 20]; /* as JSON; stored after each stage, in case the next one crashes */
} visit_t;

static json_t *table_name(const tenon_version_t *version, const void *slots)
{
    const tenon_member_t *member = version_member(version, "name");
    if (!member || member->is_slot)
        return json_null();
    const char *bytes = (const char *)slots + member->offset;
    if (member->size == sizeof(char *))
        return foreign_string(*(const char *const *)bytes);
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)member->size, bytes);
    return foreign_string(name);
}

static json_t *empty_members(const tenon_version_t *version, const void *slots, bool required)
{
    json_t *names = json_array();
    for (size_t i = 0; i < version->member_count; i++) {
        const tenon_member_t *member = &version->members[i];
        if ((required ? member->required : member->is_slot) && member_is_empty(member, slots))
            json_array_append_new(names, json_string(member->name));
    }
    return names;
}

static void store(visit_t *visit, json_t *findings, const char *key, json_t *value)
{
    json_object_set_new(findings, key, value);
    size_t length = json_dumpb(findings, visit->findings, sizeof visit->findings, 0);
    visit->length = length <= sizeof visit->findings ? length : 0;
}

static void store_table(visit_t *visit, json_t *findings, const void *slots)
{
    child_enter("reading the table");
    store(visit, findings, "empty_slots", empty_members(visit->table->version, slots, false));
    store(visit, findings, "name", table_name(visit->table->version, slots));
    child_leave();
}

static void visit_in_child(int rank, void *argument)
{
    (void)rank;
    visit_t *visit = argument;
    json_t *findings = json_object();
    tenon_error_t error;
    void *library = plugin_open(visit->plugin, &error);
    const void *slots = library ? plugin_own_table(library, visit->table, &error) : NULL;
    if (!slots) {
        store(visit, findings, library ? "note" : "fault", foreign_string(error.text));
        return;
    }
    store_table(visit, findings, slots);
    if (!probe_start(visit->table, slots, &error)) {
        store(visit, findings, "note", foreign_string(error.text));
        return;
    }
    store_table(visit, findings, slots);

    json_t *missing = empty_members(visit->table->version, slots, true);
    store(visit, findings, "empty_required", missing);
    if (json_array_size(missing) > 0) {
        store(visit, findings, "fault", json_string("hosts use the empty slots unchecked"));
        return;
    }
    json_t *devices = probe_devices(visit->table, slots, &error);
    if (devices)
        store(visit, findings, "devices", devices);
    else if (error.text[0])
        store(visit, findings, "note", foreign_string(error.text));
}

static json_t *inspect_table(const plugin_t *plugin, const plugin_table_t *table, double timeout)
{
    json_t *entry = json_pack("{si sb ss}", "version", table->version->number, "version_assumed",
                              table->assumed, "symbol", version_symbol(table->version));
    if (table->symbol_size > 0 && table->symbol_size < table->version->size) {
        json_object_set_new(entry, "fault",
                            json_sprintf("the table has %zu bytes, and hosts read %zu",
                                         table->symbol_size, table->version->size));
        return entry;
    }

    visit_t *visit = child_share(sizeof *visit);
    visit->plugin = plugin;
    visit->table = table;
    child_result_t result =
        child_run(&(child_job_t){.run = visit_in_child, .argument = visit, .seconds = timeout});
    json_object_update_new(entry, json_loadb(visit->findings, visit->length, 0, NULL));
    child_unshare(visit, sizeof *visit);

    if (result.end != CHILD_FINISHED)
        json_object_set_new(entry, "fault", json_sprintf("%s %s", result.call, result.reason));
    if (result.output[0])
        json_object_set_new(entry, "output", foreign_string(result.output));
    return entry;
}

static exit_status_t inspect_plugin(const options_t *options)
{
    plugin_t plugin;
    plugin_survey(&plugin, &options->common, options->abi);
    if (plugin.cause)
        return plugin_refuse(&plugin, &options->common);
    plugin_require_version(&plugin, "--abi", options->abi, true);

    exit_status_t status = EXIT_FINE;
    json_t *families = json_array();
    for (size_t first = 0, next = 0; first < plugin.table_count; first = next) {
        const tenon_family_t *family = plugin.tables[first].family;
        json_t *tables = json_array();
        for (; next < plugin.table_count && plugin.tables[next].family == family; next++) {
            json_t *table = inspect_table(&plugin, &plugin.tables[next], options->common.timeout);
            if (json_object_get(table, "fault"))
                status = EXIT_FAULT;
            json_array_append_new(tables, table);
        }
        json_array_append_new(
            families, json_pack("{ss ss? sb so so}", "family", family->name, "host", family->host,
                                "shows_version", family->shows_version, "tables", tables,
                                "releases", host_ranges(&plugin.tables[first], next - first)));
    }

    json_t *report = plugin_report(&plugin);
    json_object_set_new(report, "families", families);
    if (options->common.json)
        print_as_json(report);
    else
        print_inspection(report);
    json_decref(report);
    return status;
}

enum {
    OPTION_ABI = 0x100
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    options_t *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->common;
        return 0;
    case OPTION_ABI:
        options->abi = parse_number(state, "--abi", text);
        return 0;
    case ARGP_KEY_END:
        if (!options->common.plugin)
            argp_error(state, "name a plugin");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"abi", OPTION_ABI, "N", 0, "The version of a table that does not show its own", 0},
            {0},
        },
    .parser = parse_option,
    .args_doc = "PLUGIN",
    .doc = "Show a plugin's families, versions, empty slots and devices, and which releases of its "
           "host would load it. If it cannot be loaded, say why.\v"
           "Example:\n"
           "  tenon inspect /opt/vendor/lib/libnccl-net.so\n"
           "\n"
           "Exit status: 0 fine; 1 it does not load, or a table is faulty; 2 wrong usage.",
    .children = (const struct argp_child[]){{.argp = &plugin_argp}, {0}},
};

exit_status_t inspect_command(int argc, char **argv)
{
    options_t options = {.abi = TENON_ANY_VERSION};
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    return inspect_plugin(&options);
}
