/* The text form of an inspection. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inspect/inspect.h"
#include "cli/settings.h"

enum {
    LINE_WIDTH = 100
};

static int integer_at(const json_t *object, const char *key)
{
    return (int)json_integer_value(json_object_get(object, key));
}

/* Continues a line with one more item, or starts the next line with it. */
static int print_item(int column, int indent, const char *key, const char *value)
{
    if (column > indent && column + (int)(strlen(key) + strlen(value)) + 2 > LINE_WIDTH)
        column = printf("\n%*s", indent - 1, "") - 1;
    return column + printf(" %s%s%s", key, key[0] ? "=" : "", value);
}

static void print_names(const char *label, const json_t *names)
{
    if (json_array_size(names) == 0)
        return;
    int indent = printf("       %s:", label) + 1;
    int column = indent - 1;
    for (size_t i = 0; i < json_array_size(names); i++)
        column = print_item(column, indent, "", json_string_value(json_array_get(names, i)));
    putchar('\n');
}

static void print_table(const json_t *table)
{
    printf("  v%-3d %s", integer_at(table, "version"), string_at(table, "symbol"));
    if (json_is_string(json_object_get(table, "name")))
        printf(", named \"%s\"", string_at(table, "name"));
    if (json_is_true(json_object_get(table, "version_assumed")))
        printf(" (the version is assumed: see --abi)");
    putchar('\n');
    print_names("empty", json_object_get(table, "empty_slots"));
    print_names("empty but required", json_object_get(table, "empty_required"));

    const char *fault = string_at(table, "fault");
    const char *note = string_at(table, "note");
    if (fault[0])
        printf("       %sfault%s: %s\n", colour(COLOUR_BAD), colour(COLOUR_NONE), fault);
    if (note[0])
        printf("       %sof no use here%s: %s\n", colour(COLOUR_DOUBT), colour(COLOUR_NONE), note);
    if (fault[0] || note[0])
        print_indented(9, string_at(table, "output"));
}

static void print_devices(const json_t *table)
{
    const json_t *devices = json_object_get(table, "devices");
    if (devices && json_array_size(devices) == 0) {
        printf("  %sno devices%s\n", colour(COLOUR_DOUBT), colour(COLOUR_NONE));
        print_indented(4, string_at(table, "output"));
    }
    for (size_t i = 0; i < json_array_size(devices); i++) {
        json_t *device = json_array_get(devices, i);
        int indent = printf("  device %zu%s", i, json_object_size(device) > 0 ? ":" : "") + 1;
        int column = indent - 1;
        const char *key;
        json_t *value;
        json_object_foreach(device, key, value)
        {
            char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(7));
            column = print_item(column, indent, key, text ? text : "?");
            free(text);
        }
        putchar('\n');
    }
}

static void print_range(const json_t *family, const json_t *range)
{
    const char *from = string_at(range, "from");
    const char *to = string_at(range, "to");
    const char *before = string_at(range, "before");
    const char *host = string_at(family, "host");

    int column = printf("  %s %s%s%s", host[0] ? host : "host", from[0] ? "" : "after ", from,
                        string_at(range, "after"));
    if (to[0] && strcmp(to, from) != 0)
        column += printf(" to %s", to);
    else if (before[0])
        column += printf(" until %s", before);
    else if (from[0] && !to[0])
        column += printf(" and later");
    printf("%*s", column < 36 ? 36 - column : 1, "");

    /* A host that cannot see the version takes the table anyway. */
    if (json_is_integer(json_object_get(range, "loads")))
        printf("%sloads v%d", colour(COLOUR_GOOD), integer_at(range, "loads"));
    else if (json_is_true(json_object_get(family, "shows_version")))
        printf("%spasses it over", colour(COLOUR_DOUBT));
    else
        printf("%sexpects another version", colour(COLOUR_DOUBT));
    printf("%s\n", colour(COLOUR_NONE));
}

static void print_file(const json_t *file)
{
    const char *setting = string_at(file, "setting");
    bool is_found = json_is_true(json_object_get(file, "found"));
    printf("  %s %s %s%s%s\n", string_at(file, "host"),
           is_found ? "opens it as" : "would open it from a link named", string_at(file, "name"),
           setting[0] ? ", with " : "", setting);
}

void print_inspection(const json_t *report)
{
    const json_t *families = json_object_get(report, "families");
    printf("%s\n", string_at(report, "plugin"));
    print_settings(report);
    for (size_t i = 0; i < json_array_size(families); i++) {
        const json_t *family = json_array_get(families, i);
        const json_t *tables = json_object_get(family, "tables");
        const json_t *ranges = json_object_get(family, "releases");
        printf("\n%s%s%s\n", colour(COLOUR_BOLD), string_at(family, "family"), colour(COLOUR_NONE));
        for (size_t j = 0; j < json_array_size(tables); j++)
            print_table(json_array_get(tables, j));
        print_devices(json_array_get(tables, json_array_size(tables) - 1));
        for (size_t j = 0; j < json_array_size(ranges); j++)
            print_range(family, json_array_get(ranges, j));
        const json_t *files = json_object_get(family, "files");
        for (size_t j = 0; j < json_array_size(files); j++)
            print_file(json_array_get(files, j));
    }

    const json_t *unknown = json_object_get(report, "unknown_tables");
    if (json_array_size(unknown) > 0)
        printf("\nalso exported, but in no spec here (see --spec)\n");
    for (size_t i = 0; i < json_array_size(unknown); i++)
        printf("  %s\n", json_string_value(json_array_get(unknown, i)));
}
