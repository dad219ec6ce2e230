/* `tenon check`: picks the tables and the rules, and runs the one on the other. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/check/generic.h"
#include "cli/check/report.h"
#include "cli/check/table.h"
#include "cli/settings.h"

typedef struct {
    plugin_options_t common;
    int device;
    const char *family;
    const char *junit;
    selection_t selection;
    bool list;
    bool verbose;
} options_t;

static bool suite_has(const check_suite_t *suite, const char *name)
{
    for (size_t i = 0; i < suite->rule_count; i++)
        if (strcmp(suite->rules[i].name, name) == 0)
            return true;
    return false;
}

static bool is_chosen(const plugin_table_t *table, const options_t *options)
{
    return (options->common.abi == TENON_ANY_VERSION ||
            options->common.abi == table->version->number) &&
           (!options->family || strcmp(options->family, table->family->name) == 0);
}

static exit_status_t check_plugin(const options_t *options)
{
    /* Emptied first, so that no CI takes an earlier run's results for this one's. */
    if (options->junit && !write_junit(options->junit, NULL))
        return EXIT_USAGE;
    plugin_t plugin;
    plugin_survey(&plugin, &options->common, options->common.abi);
    json_t *report = plugin_report(&plugin);
    if (plugin.cause) {
        if (options->junit)
            write_junit(options->junit, report);
        json_decref(report);
        return plugin_refuse(&plugin, &options->common);
    }

    apply_settings(&plugin, report);
    if (!options->common.json)
        print_settings(report);
    json_t *tables = json_array();
    for (size_t i = 0; i < plugin.table_count; i++) {
        if (!is_chosen(&plugin.tables[i], options))
            continue;
        subject_t subject = {&plugin, &plugin.tables[i], options->device, options->common.timeout,
                             .shows_output = options->verbose};
        json_t *table = check_table(subject, &options->selection);
        if (json_array_size(json_object_get(table, "rules")) > 0) {
            if (!options->common.json)
                print_table(table, options->verbose);
            json_array_append(tables, table);
        }
        json_decref(table);
    }
    if (json_array_size(tables) == 0) {
        json_decref(tables);
        json_decref(report);
        warnx("%s: none of its tables fits the options; `tenon inspect` lists them", plugin.path);
        return EXIT_USAGE;
    }

    json_object_set_new(report, "tables", tables);
    verdict_t verdict = report_conclude(report);
    if (options->common.json)
        print_as_json(report);
    else
        print_conclusion(report);
    bool is_written = !options->junit || write_junit(options->junit, report);
    json_decref(report);
    return verdict >= VERDICT_FAIL || !is_written ? EXIT_FAULT : EXIT_FINE;
}

static void list_rule(json_t *list, const char *family, const check_rule_t *rule)
{
    json_array_append_new(list, json_pack("{ss ss ss so* so* sb}", "family", family, "rule",
                                          rule->name, "summary", rule->summary, "since",
                                          rule->since ? json_integer(rule->since) : NULL, "until",
                                          rule->until ? json_integer(rule->until) : NULL,
                                          "advisory", rule->advisory));
}

static void list_suite(json_t *list, const char *family, const check_suite_t *suite)
{
    for (size_t i = 0; i < suite->rule_count; i++)
        list_rule(list, family, &suite->rules[i]);
}

static void list_rules(const options_t *options)
{
    json_t *list = json_array();
    list_suite(list, "all", &generic_suite);
    list_rule(list, "all", &contract_rule);
    for (const module_t *module = modules; module->family; module++)
        if (!options->family || strcmp(options->family, module->family->name) == 0)
            list_suite(list, module->family->name, module->suite);

    if (options->common.json)
        print_as_json(list);
    for (size_t i = 0; i < json_array_size(list) && !options->common.json; i++) {
        const json_t *rule = json_array_get(list, i);
        printf("%-16s %-22s %s\n", string_at(rule, "family"), string_at(rule, "rule"),
               string_at(rule, "summary"));
    }
    json_decref(list);
}

static void require_known_rules(struct argp_state *state, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *rule = json_string_value(json_array_get(names, i));
        bool is_rule = strcmp(rule, contract_rule.name) == 0 || suite_has(&generic_suite, rule);
        for (const module_t *module = modules; module->family; module++)
            is_rule = is_rule || suite_has(module->suite, rule);
        if (!is_rule)
            argp_error(state, "there is no rule '%s'; --list shows them", rule);
    }
}

static void require_known_names(struct argp_state *state, const options_t *options)
{
    bool is_family = !options->family;
    for (const module_t *module = modules; module->family; module++)
        is_family = is_family || strcmp(module->family->name, options->family) == 0;
    if (!is_family)
        argp_error(state, "there is no family '%s'", options->family);
    require_known_rules(state, options->selection.rules);
    require_known_rules(state, options->selection.waived);
}

enum {
    OPTION_DEVICE = OPTION_ABI + 1,
    OPTION_FAMILY,
    OPTION_JUNIT,
    OPTION_LIST,
    OPTION_RULE,
    OPTION_SKIP
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    options_t *options = state->input;
    switch (key) {
    case OPTION_DEVICE:
        options->device = parse_number(state, "--device", text);
        return 0;
    case OPTION_FAMILY:
        options->family = text;
        return 0;
    case OPTION_RULE:
        json_array_append_new(options->selection.rules, foreign_string(text));
        return 0;
    case OPTION_SKIP:
        json_array_append_new(options->selection.waived, foreign_string(text));
        return 0;
    case OPTION_JUNIT:
        options->junit = text;
        return 0;
    case OPTION_LIST:
        options->list = true;
        return 0;
    case 'v':
        options->verbose = true;
        return 0;
    case ARGP_KEY_END:
        if (!options->common.plugin && !options->list)
            argp_error(state, "name a plugin");
        require_known_names(state, options);
        return 0;
    default:
        return parse_command_option(key, text, state);
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"abi", OPTION_ABI, "N", 0,
             "Check only version N. For a table that does not show its version, this says which "
             "it is",
             0},
            {"family", OPTION_FAMILY, "NAME", 0, "Check only this family", 0},
            {"rule", OPTION_RULE, "NAME", 0, "Check only this rule. Can be repeated", 0},
            {"skip", OPTION_SKIP, "NAME", 0,
             "Waive this rule: the report shows it, and it cannot fail. Can be repeated", 0},
            {"junit", OPTION_JUNIT, "FILE", 0, "Also write the report to FILE, as JUnit XML", 0},
            {"device", OPTION_DEVICE, "N", 0, "The device to use (default 0)", 0},
            {"list", OPTION_LIST, NULL, 0, "List the rules, and check nothing", 0},
            {"verbose", 'v', NULL, 0, "Show every rule, and all that the plugin prints", 0},
            {0},
        },
    .parser = parse_option,
    .args_doc = "PLUGIN\n--list",
    .doc = "Act as the plugin's host, at every version that it exports. Each rule runs in a "
           "process of its own, with a time limit.\v"
           "Example:\n"
           "  tenon check libvendor.so --abi 8 --rule order\n"
           "\n"
           "Exit status: 0 passed, perhaps with warnings; 1 failed, or nothing could be tested; "
           "2 wrong usage.",
    .children = (const struct argp_child[]){{.argp = &plugin_argp}, {0}},
};

exit_status_t check_command(int argc, char **argv)
{
    static options_t options;
    options.selection = (selection_t){.rules = json_array(), .waived = json_array()};
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    options.selection.shows_progress = !options.common.json && !options.verbose;
    if (options.list) {
        list_rules(&options);
        return EXIT_FINE;
    }
    /* Of every suite, since a plugin may read its settings as soon as it is loaded. */
    for (const module_t *module = modules; module->family; module++)
        if (module->suite->setting[0])
            setenv(module->suite->setting[0], module->suite->setting[1], 0);
    return check_plugin(&options);
}
