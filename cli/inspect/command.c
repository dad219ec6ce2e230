/* `tenon inspect`: starts each table in a child process, and gathers what it shows. */
#include <stdio.h>
#include <string.h>

#include "cli/check/runner.h"
#include "cli/diagnosis.h"
#include "cli/inspect/inspect.h"
#include "cli/settings.h"

/* What the child has found, as JSON. It is stored after each stage, in case the next one crashes.
 */
static struct {
    size_t length;
    char text[1 << 20];
} * found;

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

static void store(json_t *findings, const char *key, json_t *value)
{
    json_object_set_new(findings, key, value);
    size_t length = json_dumpb(findings, found->text, sizeof found->text, 0);
    found->length = length <= sizeof found->text ? length : 0;
}

static void store_table(json_t *findings)
{
    child_enter("reading the table");
    store(findings, "empty_slots", empty_members(check->version, check->table, false));
    store(findings, "name", table_name(check->version, check->table));
    child_leave();
}

static void visit(void)
{
    const check_suite_t *suite = check_subject()->table->module->suite;
    json_t *findings = json_object();
    store_table(findings);
    if (suite->start) {
        check_succeeded(suite->start());
        store_table(findings);
    }
    json_t *missing = empty_members(check->version, check->table, true);
    store(findings, "empty_required", missing);
    if (json_array_size(missing) > 0)
        store(findings, "fault", json_string("hosts use the empty slots unchecked"));
    else if (suite->count_devices)
        store(findings, "devices", list_devices(suite));
}

/* A plugin that declines to start is of no use here, but is not at fault. */
static void add_outcome(json_t *entry, const outcome_t *outcome)
{
    char text[sizeof outcome->call + sizeof outcome->message];
    const char *call = outcome->verdict == VERDICT_FAIL ? outcome->call : "";
    int length = (int)(outcome->has_died ? strlen(call) : strcspn(call, "("));
    snprintf(text, sizeof text, "%.*s%s%s", length, call, length ? " " : "", outcome->message);
    if (outcome->verdict >= VERDICT_FAIL)
        json_object_set_new(entry, outcome->has_died ? "fault" : "note", foreign_string(text));
    if (outcome->output[0])
        json_object_set_new(entry, "output", foreign_string(outcome->output));
}

static json_t *inspect_table(const plugin_t *plugin, const plugin_table_t *table, double timeout)
{
    json_t *entry = json_pack("{si sb ss}", "version", table->version->number, "version_assumed",
                              table->assumed, "symbol", table->symbol);
    if (table->symbol_size > 0 && table->symbol_size < table->version->size) {
        json_object_set_new(entry, "fault",
                            json_sprintf("the table has %zu bytes, and hosts read %zu",
                                         table->symbol_size, table->version->size));
        return entry;
    }

    found = child_share(sizeof *found);
    outcome_t outcome =
        run_rule(&(subject_t){plugin, table, .timeout = timeout, .is_inspection = true},
                 &(check_rule_t){.run = visit}, false);
    json_object_update_new(entry, json_loadb(found->text, found->length, 0, NULL));
    child_unshare(found, sizeof *found);
    add_outcome(entry, &outcome);
    return entry;
}

static exit_status_t inspect_plugin(const plugin_options_t *options)
{
    plugin_t plugin;
    plugin_survey(&plugin, options, options->abi);
    if (plugin.cause)
        return plugin_refuse(&plugin, options);
    plugin_require_version(&plugin, "--abi", options->abi, true);

    json_t *report = plugin_report(&plugin);
    apply_settings(&plugin, report);
    exit_status_t status = EXIT_FINE;
    json_t *families = json_array();
    for (size_t first = 0, next = 0; first < plugin.table_count; first = next) {
        const tenon_family_t *family = plugin.tables[first].family;
        json_t *tables = json_array();
        for (; next < plugin.table_count && plugin.tables[next].family == family; next++) {
            json_t *table = inspect_table(&plugin, &plugin.tables[next], options->timeout);
            if (json_object_get(table, "fault"))
                status = EXIT_FAULT;
            json_array_append_new(tables, table);
        }
        json_array_append_new(families,
                              json_pack("{ss ss? sb so so so}", "family", family->name, "host",
                                        family->host, "shows_version", family->shows_version,
                                        "tables", tables, "releases",
                                        host_ranges(&plugin.tables[first], next - first), "files",
                                        host_files(&plugin, plugin.tables[first].module)));
    }

    json_object_set_new(report, "families", families);
    json_object_set_new(report, "unknown_tables", unknown_tables(&plugin));
    if (options->json)
        print_as_json(report);
    else
        print_inspection(report);
    json_decref(report);
    return status;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"abi", OPTION_ABI, "N", 0, "The version of a table that does not show its own", 0},
            {0},
        },
    .parser = parse_command_option,
    .args_doc = "PLUGIN",
    .doc = "Show a plugin's families, versions, empty slots and devices, and which releases of its "
           "host would load it. If it cannot be loaded, say why.\v"
           "Example:\n"
           "  tenon inspect /opt/vendor/lib/libvendor.so\n"
           "\n"
           "Exit status: 0 fine; 1 it does not load, or a table is faulty; 2 wrong usage.",
    .children = (const struct argp_child[]){{.argp = &plugin_argp}, {0}},
};

exit_status_t inspect_command(int argc, char **argv)
{
    plugin_options_t options = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    return inspect_plugin(&options);
}
