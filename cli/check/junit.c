/* The report as JUnit XML: a test suite for each table, and a test case for each rule. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "cli/check/report.h"

/* The report's strings come through foreign_string, so XML can hold each of their characters. */
static void put_text(FILE *file, const char *before, const char *text, const char *after)
{
    fputs(before, file);
    for (; *text; text++) {
        if (strchr("<>&\"\n\t", *text))
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text, file);
    }
    fputs(after, file);
}

static void put_outcome(FILE *file, const char *element, const char *text)
{
    fprintf(file, "<%s", element);
    put_text(file, " message=\"", text, "\">");
    put_text(file, "", text, "");
    fprintf(file, "</%s>", element);
}

static void put_rule(FILE *file, const char *suite, const json_t *rule)
{
    verdict_t verdict = verdict_of(rule);
    const char *call = string_at(rule, "call");
    json_t *line = json_sprintf("%s: %s%s%s", string_at(rule, "result"), call, call[0] ? ": " : "",
                                string_at(rule, "message"));
    fprintf(file, "    <testcase classname=\"%s\"", suite);
    put_text(file, " name=\"", string_at(rule, "rule"), "\">");
    if (verdict == VERDICT_WARNING)
        put_text(file, "<system-out>", json_string_value(line), "</system-out>");
    else if (verdict != VERDICT_PASS)
        put_outcome(file, verdict == VERDICT_FAIL ? "failure" : "skipped", json_string_value(line));
    if (verdict != VERDICT_PASS && json_object_get(rule, "output"))
        put_text(file, "<system-err>", string_at(rule, "output"), "</system-err>");
    fputs("</testcase>\n", file);
    json_decref(line);
}

static void put_table(FILE *file, const json_t *table)
{
    const json_t *rules = json_object_get(table, "rules");
    size_t failures = 0, skipped = 0;
    for (size_t i = 0; i < json_array_size(rules); i++) {
        verdict_t verdict = verdict_of(json_array_get(rules, i));
        failures += verdict == VERDICT_FAIL;
        skipped += verdict != VERDICT_FAIL && verdict != VERDICT_PASS && verdict != VERDICT_WARNING;
    }
    char name[128];
    snprintf(name, sizeof name, "%s.v%d", string_at(table, "family"),
             (int)json_integer_value(json_object_get(table, "version")));
    fprintf(
        file,
        "  <testsuite name=\"%s\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\">\n",
        name, json_array_size(rules), failures, skipped);
    for (size_t i = 0; i < json_array_size(rules); i++)
        put_rule(file, name, json_array_get(rules, i));
    fputs("  </testsuite>\n", file);
}

/* A CI that reads only this file must not take "nothing ran" for success. */
static void put_error(FILE *file, const char *message)
{
    fputs("  <testsuite name=\"plugin\" tests=\"1\" failures=\"0\" errors=\"1\" skipped=\"0\">\n"
          "    <testcase classname=\"plugin\" name=\"can-be-tested\">",
          file);
    put_outcome(file, "error", message);
    fputs("</testcase>\n  </testsuite>\n", file);
}

static bool print_junit(FILE *file, const json_t *report)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", file);
    put_text(file, "<testsuites name=\"", string_at(report, "plugin"), "\">\n");
    const json_t *tables = json_object_get(report, "tables");
    for (size_t i = 0; i < json_array_size(tables); i++)
        put_table(file, json_array_get(tables, i));
    if (!tables)
        put_error(file, string_at(json_object_get(report, "error"), "message"));
    else if (verdict_of(report) == VERDICT_NOT_TESTED)
        put_error(file, "no table could be tested");
    fputs("</testsuites>\n", file);
    return !ferror(file);
}

bool write_junit(const char *path, const json_t *report)
{
    FILE *file = fopen(path, "we");
    bool is_whole = file && (!report || print_junit(file, report));
    if (file && fclose(file) == 0 && is_whole)
        return true;
    warn("cannot write %s", path);
    return false;
}
