#include "cli/check/report.h"

#include <stdio.h>
#include <string.h>

enum {
    VERDICT_COUNT = VERDICT_WAIVED + 1
};

static const struct {
    const char *name;
    const char *counted;
    colour_t colour;
} verdicts[VERDICT_COUNT] = {
    [VERDICT_PASS] = {"pass", "passed", COLOUR_GOOD},
    [VERDICT_WARNING] = {"warning", "warned", COLOUR_DOUBT},
    [VERDICT_FAIL] = {"fail", "failed", COLOUR_BAD},
    [VERDICT_NOT_TESTED] = {"not tested", "not tested", COLOUR_DOUBT},
    [VERDICT_WAIVED] = {"waived", "waived", COLOUR_DOUBT},
};

verdict_t verdict_of(const json_t *part)
{
    verdict_t verdict = VERDICT_PASS;
    while (strcmp(verdicts[verdict].name, string_at(part, "result")) != 0)
        verdict++;
    return verdict;
}

static void set_verdict(json_t *part, verdict_t verdict)
{
    json_object_set_new(part, "result", json_string(verdicts[verdict].name));
}

static void tally(const json_t *parts, int counts[VERDICT_COUNT])
{
    for (size_t i = 0; i < json_array_size(parts); i++)
        counts[verdict_of(json_array_get(parts, i))]++;
}

json_t *report_table(const plugin_table_t *table)
{
    return json_pack("{ss si sb s[]}", "family", table->family->name, "version",
                     table->version->number, "version_assumed", table->assumed, "rules");
}

void report_rule(json_t *table, const check_rule_t *rule, const outcome_t *outcome)
{
    json_t *entry = json_pack("{ss}", "rule", rule->name);
    set_verdict(entry, outcome->verdict);
    if (outcome->verdict != VERDICT_PASS) {
        json_object_set_new(entry, "message", foreign_string(outcome->message));
        if (outcome->call[0] && outcome->verdict != VERDICT_NOT_TESTED)
            json_object_set_new(entry, "call", foreign_string(outcome->call));
        if (outcome->call[0] && rule->ranks > 1)
            json_object_set_new(entry, "rank", json_integer(outcome->rank));
        if (outcome->depends_on)
            json_object_set_new(entry, "depends_on", json_string(outcome->depends_on));
        if (outcome->output[0])
            json_object_set_new(entry, "output", foreign_string(outcome->output));
    }
    json_array_append_new(json_object_get(table, "rules"), entry);
}

static verdict_t worst(const int counts[VERDICT_COUNT], bool tested)
{
    if (counts[VERDICT_FAIL] > 0)
        return VERDICT_FAIL;
    if (!tested || counts[VERDICT_PASS] + counts[VERDICT_WARNING] == 0)
        return VERDICT_NOT_TESTED;
    return counts[VERDICT_WARNING] > 0 ? VERDICT_WARNING : VERDICT_PASS;
}

void report_conclude_table(json_t *table, bool tested)
{
    int counts[VERDICT_COUNT] = {0};
    tally(json_object_get(table, "rules"), counts);
    set_verdict(table, worst(counts, tested));
}

verdict_t report_conclude(json_t *report)
{
    int counts[VERDICT_COUNT] = {0};
    tally(json_object_get(report, "tables"), counts);
    verdict_t verdict = worst(counts, true);
    set_verdict(report, verdict);
    return verdict;
}

static void print_verdict(const json_t *part, int width)
{
    verdict_t verdict = verdict_of(part);
    printf("%s%-*s%s", colour(verdicts[verdict].colour), width, verdicts[verdict].name,
           colour(COLOUR_NONE));
}

static void print_counts(const json_t *parts, const char *unit)
{
    int counts[VERDICT_COUNT] = {0};
    tally(parts, counts);
    printf(" (%s:", unit);
    const char *separator = "";
    for (int i = 0; i < VERDICT_COUNT; i++) {
        if (counts[i] > 0) {
            printf("%s %d %s", separator, counts[i], verdicts[i].counted);
            separator = ",";
        }
    }
    putchar(')');
}

static void print_rule(const json_t *rule)
{
    printf("  ");
    print_verdict(rule, 12);
    printf("%s", string_at(rule, "rule"));
    if (json_object_get(rule, "rank"))
        printf(", rank %d", (int)json_integer_value(json_object_get(rule, "rank")));
    if (json_object_get(rule, "call"))
        printf(": %s", string_at(rule, "call"));
    if (json_object_get(rule, "message"))
        printf(": %s", string_at(rule, "message"));
    putchar('\n');
    print_indented(16, string_at(rule, "output"));
}

void print_table(const json_t *table, bool verbose)
{
    const json_t *rules = json_object_get(table, "rules");
    printf("%s%s v%d%s%s: ", colour(COLOUR_BOLD), string_at(table, "family"),
           (int)json_integer_value(json_object_get(table, "version")), colour(COLOUR_NONE),
           json_is_true(json_object_get(table, "version_assumed")) ? ", assumed (see --abi)" : "");
    print_verdict(table, 0);
    print_counts(rules, "rules");
    putchar('\n');

    /* A table that was not tested shows the rules that say why. */
    bool is_untested = verdict_of(table) == VERDICT_NOT_TESTED;
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);
        verdict_t verdict = verdict_of(rule);
        bool explains = is_untested && !json_object_get(rule, "depends_on");
        if (verbose || (verdict == VERDICT_NOT_TESTED ? explains : verdict != VERDICT_PASS))
            print_rule(rule);
    }
}

void print_conclusion(const json_t *report)
{
    printf("%s: ", string_at(report, "plugin"));
    print_verdict(report, 0);
    const json_t *tables = json_object_get(report, "tables");
    print_counts(tables, "tables");
    int counts[VERDICT_COUNT] = {0};
    for (size_t i = 0; i < json_array_size(tables); i++)
        tally(json_object_get(json_array_get(tables, i), "rules"), counts);
    int waived = counts[VERDICT_WAIVED];
    if (waived > 0)
        printf(", with %d rule%s waived", waived, waived == 1 ? "" : "s");
    putchar('\n');
}
