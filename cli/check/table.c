#include "cli/check/table.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/check/generic.h"
#include "cli/check/report.h"

typedef struct {
    const selection_t *selection;
    subject_t subject;
    json_t *report;
    json_t *failed;       /* what check_has_failed goes by */
    json_t *unmet;        /* the rules that failed or were not tested */
    const char *obstacle; /* the essential rule because of which the rest are not tested */
} table_check_t;

static bool applies(const check_rule_t *rule, const table_check_t *check)
{
    int version = check->subject.table->version->number;
    return version >= rule->since && (rule->until == 0 || version <= rule->until);
}

static bool is_wanted(const check_rule_t *rule, const table_check_t *check)
{
    const json_t *rules = check->selection->rules;
    return json_array_size(rules) == 0 || has_name(rules, rule->name);
}

static bool is_waived(const check_rule_t *rule, const table_check_t *check)
{
    return has_name(check->selection->waived, rule->name);
}

/* A waived rule runs only to learn whether those that depend on it can. */
static bool is_left_out(const check_rule_t *rule, const table_check_t *check)
{
    const check_suite_t *suite = check->subject.table->module->suite;
    bool is_needed = rule->essential;
    for (const check_rule_t *other = suite->rules; other < suite->rules + suite->rule_count;
         other++)
        is_needed |= other->needs && strcmp(other->needs, rule->name) == 0 &&
                     applies(other, check) && is_wanted(other, check) && !is_waived(other, check);
    return is_waived(rule, check) && !is_needed;
}

static void announce(const table_check_t *check, const check_rule_t *rule)
{
    char text[128];
    snprintf(text, sizeof text, "%s v%d: %s", check->subject.table->family->name,
             check->subject.table->version->number, rule->name);
    if (check->selection->shows_progress)
        show_progress(text);
}

static void note(table_check_t *check, const check_rule_t *rule, outcome_t outcome)
{
    if (outcome.verdict >= VERDICT_FAIL)
        json_array_append_new(check->unmet, json_string(rule->name));
    if (outcome.verdict == VERDICT_FAIL)
        json_array_append_new(check->failed, json_string(rule->name));
    if (rule->advisory && outcome.verdict == VERDICT_FAIL)
        outcome.verdict = VERDICT_WARNING;
    if (rule->essential && outcome.verdict >= VERDICT_FAIL && !outcome.suffices && !check->obstacle)
        check->obstacle = rule->name;
    if (is_waived(rule, check))
        outcome = (outcome_t){.verdict = VERDICT_WAIVED, .message = "skipped with --skip"};
    report_rule(check->report, rule, &outcome);
}

/* Reports a rule that is not to be run, and says whether this is one. */
static bool pass_over(table_check_t *check, const check_rule_t *rule)
{
    outcome_t outcome = {.verdict = VERDICT_NOT_TESTED, .depends_on = check->obstacle};
    if (!outcome.depends_on && rule->needs && has_name(check->unmet, rule->needs))
        outcome.depends_on = rule->needs;
    if (outcome.depends_on)
        snprintf(outcome.message, sizeof outcome.message, "it depends on '%s'", outcome.depends_on);
    else if (!is_left_out(rule, check))
        return false;
    note(check, rule, outcome);
    return true;
}

static void check_rules(table_check_t *check, const check_suite_t *suite)
{
    for (const check_rule_t *rule = suite->rules; rule < suite->rules + suite->rule_count; rule++) {
        if (!applies(rule, check) || !is_wanted(rule, check) || pass_over(check, rule))
            continue;
        announce(check, rule);
        note(check, rule, run_rule(&check->subject, rule, false));
    }
}

static void check_contract(table_check_t *check, const check_suite_t *suite)
{
    if (!is_wanted(&contract_rule, check) || pass_over(check, &contract_rule))
        return;
    announce(check, &contract_rule);
    outcome_t worst = {.verdict = VERDICT_NOT_TESTED,
                       .message = "no rule that makes typical calls has passed"};
    for (size_t i = 0; i < suite->rule_count && worst.verdict != VERDICT_FAIL; i++) {
        const check_rule_t *rule = &suite->rules[i];
        if (!rule->typical || !applies(rule, check) || is_waived(rule, check) ||
            has_name(check->unmet, rule->name))
            continue;
        outcome_t outcome = run_rule(&check->subject, rule, true);
        /* Its warnings have been given already. */
        if (outcome.verdict == VERDICT_WARNING)
            outcome.verdict = VERDICT_PASS;
        if (worst.verdict == VERDICT_NOT_TESTED || outcome.verdict == VERDICT_FAIL)
            worst = outcome;
    }
    note(check, &contract_rule, worst);
}

/* Runs one job, with the steps that have held so far. Gives the first step not yet reported. */
static const check_rule_t *run_job(table_check_t *check, const check_suite_t *suite,
                                   const check_rule_t *next)
{
    check_rule_t *steps = calloc(suite->rule_count, sizeof *steps);
    outcome_t *outcomes = calloc(suite->rule_count, sizeof *outcomes);
    if (!steps || !outcomes)
        err(EXIT_FAULT, "cannot run the suite");
    const check_rule_t *end = suite->rules + suite->rule_count;
    size_t count = 0, repeated = 0;
    for (const check_rule_t *step = suite->rules; step < end; step++) {
        if (!applies(step, check) || is_left_out(step, check) ||
            has_name(check->unmet, step->name) ||
            (step->needs && has_name(check->unmet, step->needs)))
            continue;
        steps[count++] = *step;
        repeated += step < next;
    }

    announce(check, next);
    size_t reached = run_steps(&check->subject, steps, count, outcomes);
    for (size_t i = repeated; i < reached; next++)
        if (applies(next, check) && !pass_over(check, next))
            note(check, next, outcomes[i++]);
    if (reached <= repeated) /* what held the first time has not held again */
        note(check, next++, outcomes[reached - 1]);
    if (reached < count && !check->obstacle && !outcomes[reached - 1].is_restartable)
        check->obstacle = steps[reached - 1].name;
    free(outcomes);
    free(steps);
    return next;
}

/* Steps share their state, so asking for one runs them all. */
static void check_steps(table_check_t *check, const check_suite_t *suite)
{
    const check_rule_t *end = suite->rules + suite->rule_count;
    bool wanted = is_wanted(&contract_rule, check);
    for (const check_rule_t *step = suite->rules; step < end; step++)
        wanted |= is_wanted(step, check);
    for (const check_rule_t *next = suite->rules; wanted && next < end;)
        next = applies(next, check) && !pass_over(check, next) ? run_job(check, suite, next)
                                                               : next + 1;
}

json_t *check_table(subject_t subject, const selection_t *selection)
{
    const check_suite_t *suite = subject.table->module->suite;
    table_check_t check = {
        .selection = selection,
        .subject = subject,
        .report = report_table(subject.table),
        .failed = json_array(),
        .unmet = json_array(),
    };
    check.subject.failed = check.failed;
    /* A waived rule counts as failed, unless it is essential: that one runs, and so shows it. */
    for (const check_rule_t *rule = suite->rules; rule < suite->rules + suite->rule_count; rule++)
        if (is_waived(rule, &check) && !rule->essential)
            json_array_append_new(check.failed, json_string(rule->name));
    check_rules(&check, &generic_suite);
    if (suite->one_process) {
        check_steps(&check, suite);
    } else {
        check_rules(&check, suite);
        check_contract(&check, suite);
    }
    if (selection->shows_progress)
        show_progress(NULL);
    report_conclude_table(check.report, !check.obstacle);
    json_decref(check.failed);
    json_decref(check.unmet);
    return check.report;
}
