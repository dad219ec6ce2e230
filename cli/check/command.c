/* `tenon check`: picks the tables and the rules, and runs the one on the other. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/check/generic.h"
#include "cli/check/report.h"

typedef struct {
    plugin_options_t common;
    int abi;
    int device;
    const char *family;
    const char *rule;
    bool list;
    bool verbose;
} options_t;

/* The checking of one table. */
typedef struct {
    const options_t *options;
    subject_t subject;
    json_t *report;
    const check_rule_t *obstacle; /* the rule because of which the rest are not tested */
} table_check_t;

static bool applies(const check_rule_t *rule, const table_check_t *check)
{
    int version = check->subject.table->version->number;
    return version >= rule->since && (rule->until == 0 || version <= rule->until);
}

static bool is_wanted(const check_rule_t *rule, const table_check_t *check)
{
    return !check->options->rule || strcmp(check->options->rule, rule->name) == 0;
}

static void announce(const table_check_t *check, const check_rule_t *rule)
{
    char text[128];
    snprintf(text, sizeof text, "%s v%d: %s", check->subject.table->family->name,
             check->subject.table->version->number, rule->name);
    if (!check->options->common.json && !check->options->verbose)
        show_progress(text);
}

static void note(table_check_t *check, const check_rule_t *rule, outcome_t *outcome, bool essential)
{
    if (rule->advisory && outcome->verdict == VERDICT_FAIL)
        outcome->verdict = VERDICT_WARNING;
    else if (essential && outcome->verdict >= VERDICT_FAIL)
        check->obstacle = rule;
    report_rule(check->report, rule, outcome);
}

static bool is_obstructed(table_check_t *check, const check_rule_t *rule)
{
    if (!check->obstacle)
        return false;
    outcome_t outcome = {.verdict = VERDICT_NOT_TESTED};
    snprintf(outcome.message, sizeof outcome.message, "it depends on '%s'", check->obstacle->name);
    report_rule(check->report, rule, &outcome);
    return true;
}

static void check_rules(table_check_t *check, const check_suite_t *suite)
{
    for (size_t i = 0; i < suite->rule_count; i++) {
        const check_rule_t *rule = &suite->rules[i];
        if (!applies(rule, check) || !is_wanted(rule, check) || is_obstructed(check, rule))
            continue;
        announce(check, rule);
        outcome_t outcome = run_rule(&check->subject, rule, false);
        note(check, rule, &outcome, rule->essential);
    }
}

static void check_contract(table_check_t *check, const check_suite_t *suite)
{
    if (!is_wanted(&contract_rule, check) || is_obstructed(check, &contract_rule))
        return;
    announce(check, &contract_rule);
    outcome_t worst = {.verdict = VERDICT_NOT_TESTED, .message = "no rule makes typical calls"};
    for (size_t i = 0; i < suite->rule_count && worst.verdict != VERDICT_FAIL; i++) {
        if (!suite->rules[i].typical || !applies(&suite->rules[i], check))
            continue;
        outcome_t outcome = run_rule(&check->subject, &suite->rules[i], true);
        /* Its warnings have been given already. */
        if (outcome.verdict == VERDICT_WARNING)
            outcome.verdict = VERDICT_PASS;
        if (worst.verdict == VERDICT_NOT_TESTED || outcome.verdict == VERDICT_FAIL)
            worst = outcome;
    }
    note(check, &contract_rule, &worst, false);
}

static bool suite_has(const check_suite_t *suite, const char *name)
{
    for (size_t i = 0; i < suite->rule_count; i++)
        if (strcmp(suite->rules[i].name, name) == 0)
            return true;
    return false;
}

/* Steps depend on each other, so asking for one runs them all. */
static void check_steps(table_check_t *check, const check_suite_t *suite)
{
    if (!is_wanted(&contract_rule, check) && !suite_has(suite, check->options->rule))
        return;
    check_rule_t *steps = calloc(suite->rule_count, sizeof *steps);
    outcome_t *outcomes = calloc(suite->rule_count, sizeof *outcomes);
    if (!steps || !outcomes)
        err(EXIT_FAULT, "cannot run the suite");
    size_t count = 0;
    for (size_t i = 0; i < suite->rule_count; i++)
        if (applies(&suite->rules[i], check))
            steps[count++] = suite->rules[i];

    size_t reached = 0;
    if (count > 0 && !check->obstacle) {
        announce(check, steps);
        reached = run_steps(&check->subject, steps, count, outcomes);
    }
    for (size_t i = 0; i < count; i++) {
        if (i < reached)
            note(check, &steps[i], &outcomes[i], true);
        else if (!is_obstructed(check, &steps[i]))
            report_rule(check->report, &steps[i],
                        &(outcome_t){.verdict = VERDICT_NOT_TESTED, .message = "not reached"});
    }
    free(outcomes);
    free(steps);
}

static json_t *check_table(const plugin_t *plugin, const plugin_table_t *table,
                           const options_t *options)
{
    const check_suite_t *suite = table->module->suite;
    table_check_t check = {
        .options = options,
        .subject = {plugin, table, options->device, options->common.timeout, options->verbose},
        .report = report_table(table),
    };
    check_rules(&check, &generic_suite);
    if (suite->one_process) {
        check_steps(&check, suite);
    } else {
        check_rules(&check, suite);
        check_contract(&check, suite);
    }
    if (!options->common.json)
        show_progress(NULL);
    report_conclude_table(check.report, !check.obstacle);
    return check.report;
}

static bool is_chosen(const plugin_table_t *table, const options_t *options)
{
    return (options->abi == TENON_ANY_VERSION || options->abi == table->version->number) &&
           (!options->family || strcmp(options->family, table->family->name) == 0);
}

static exit_status_t check_plugin(const options_t *options)
{
    plugin_t plugin;
    plugin_survey(&plugin, &options->common, options->abi);
    if (plugin.cause)
        return plugin_refuse(&plugin, &options->common);

    json_t *tables = json_array();
    for (size_t i = 0; i < plugin.table_count; i++) {
        if (!is_chosen(&plugin.tables[i], options))
            continue;
        json_t *table = check_table(&plugin, &plugin.tables[i], options);
        if (json_array_size(json_object_get(table, "rules")) > 0) {
            if (!options->common.json)
                print_table(table, options->verbose);
            json_array_append(tables, table);
        }
        json_decref(table);
    }
    if (json_array_size(tables) == 0) {
        json_decref(tables);
        warnx("%s: none of its tables fits the options; `tenon inspect` lists them", plugin.path);
        return EXIT_USAGE;
    }

    json_t *report = plugin_report(&plugin);
    json_object_set_new(report, "tables", tables);
    verdict_t verdict = report_conclude(report);
    if (options->common.json)
        print_as_json(report);
    else
        print_conclusion(report);
    json_decref(report);
    return verdict >= VERDICT_FAIL ? EXIT_FAULT : EXIT_FINE;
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

static void require_known_names(struct argp_state *state, const options_t *options)
{
    const char *rule = options->rule;
    bool is_family = !options->family;
    bool is_rule =
        !rule || strcmp(rule, contract_rule.name) == 0 || suite_has(&generic_suite, rule);
    for (const module_t *module = modules; module->family; module++) {
        is_family = is_family || strcmp(module->family->name, options->family) == 0;
        is_rule = is_rule || suite_has(module->suite, rule);
    }
    if (!is_family)
        argp_error(state, "there is no family '%s'", options->family);
    if (!is_rule)
        argp_error(state, "there is no rule '%s'; --list shows them", rule);
}

enum {
    OPTION_ABI = 0x100,
    OPTION_DEVICE,
    OPTION_FAMILY,
    OPTION_LIST,
    OPTION_RULE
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
    case OPTION_DEVICE:
        options->device = parse_number(state, "--device", text);
        return 0;
    case OPTION_FAMILY:
        options->family = text;
        return 0;
    case OPTION_RULE:
        options->rule = text;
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
        return ARGP_ERR_UNKNOWN;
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
            {"rule", OPTION_RULE, "NAME", 0, "Check only this rule", 0},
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
    options_t options = {.abi = TENON_ANY_VERSION};
    argp_parse(&parser, argc, argv, 0, NULL, &options);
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
