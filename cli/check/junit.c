/* The report as JUnit XML: a test suite for each table, and a test case for each rule. */
#include <err.h>
#include <libxml/tree.h>
#include <stdio.h>

#include "cli/check/report.h"

static xmlNode *add(xmlNode *parent, const char *element, const char *text)
{
    return xmlNewTextChild(parent, NULL, BAD_CAST element, text[0] ? BAD_CAST text : NULL);
}

static void set(xmlNode *node, const char *attribute, const char *value)
{
    xmlSetProp(node, BAD_CAST attribute, BAD_CAST value);
}

static void set_count(xmlNode *suite, const char *attribute, const char *element)
{
    int count = 0;
    for (const xmlNode *test = suite->children; test; test = test->next)
        count +=
            !element || (test->children && xmlStrEqual(test->children->name, BAD_CAST element));
    char text[16];
    snprintf(text, sizeof text, "%d", count);
    set(suite, attribute, text);
}

static xmlNode *add_case(xmlNode *suite, const char *class, const char *name)
{
    xmlNode *test = add(suite, "testcase", "");
    set(test, "classname", class);
    set(test, "name", name);
    return test;
}

static void add_rule(xmlNode *suite, const char *class, const json_t *rule)
{
    xmlNode *test = add_case(suite, class, string_at(rule, "rule"));
    verdict_t verdict = verdict_of(rule);
    if (verdict == VERDICT_PASS)
        return;
    const char *call = string_at(rule, "call");
    json_t *line = json_sprintf("%s: %s%s%s", string_at(rule, "result"), call, call[0] ? ": " : "",
                                string_at(rule, "message"));
    const char *text = json_string_value(line);
    if (verdict == VERDICT_WARNING)
        add(test, "system-out", text);
    else
        set(add(test, verdict == VERDICT_FAIL ? "failure" : "skipped", text), "message", text);
    if (json_object_get(rule, "output"))
        add(test, "system-err", string_at(rule, "output"));
    json_decref(line);
}

static void conclude(xmlNode *suite, const char *name)
{
    set(suite, "name", name);
    set_count(suite, "tests", NULL);
    set_count(suite, "failures", "failure");
    set_count(suite, "errors", "error");
    set_count(suite, "skipped", "skipped");
}

static void add_table(xmlNode *root, const json_t *table)
{
    char name[128];
    snprintf(name, sizeof name, "%s.v%d", string_at(table, "family"),
             (int)json_integer_value(json_object_get(table, "version")));
    xmlNode *suite = add(root, "testsuite", "");
    const json_t *rules = json_object_get(table, "rules");
    for (size_t i = 0; i < json_array_size(rules); i++)
        add_rule(suite, name, json_array_get(rules, i));
    conclude(suite, name);
}

/* A CI that reads only this file must not take "nothing ran" for success. */
static void add_error(xmlNode *root, const char *message)
{
    xmlNode *suite = add(root, "testsuite", "");
    set(add(add_case(suite, "plugin", "can-be-tested"), "error", message), "message", message);
    conclude(suite, "plugin");
}

static bool print_junit(FILE *file, const json_t *report)
{
    xmlDoc *document = xmlNewDoc(BAD_CAST "1.0");
    xmlNode *root = xmlNewNode(NULL, BAD_CAST "testsuites");
    xmlDocSetRootElement(document, root);
    set(root, "name", string_at(report, "plugin"));
    const json_t *tables = json_object_get(report, "tables");
    for (size_t i = 0; i < json_array_size(tables); i++)
        add_table(root, json_array_get(tables, i));
    if (!tables)
        add_error(root, string_at(json_object_get(report, "error"), "message"));
    else if (verdict_of(report) == VERDICT_NOT_TESTED)
        add_error(root, "no table could be tested");

    xmlChar *text = NULL;
    int length = 0;
    xmlDocDumpFormatMemoryEnc(document, &text, &length, "UTF-8", 1);
    bool is_whole = text && fwrite(text, (size_t)length, 1, file) == 1;
    xmlFree(text);
    xmlFreeDoc(document);
    return is_whole;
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
