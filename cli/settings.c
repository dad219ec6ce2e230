#include "cli/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *settings;

static bool is_plain_name(const char *name)
{
    const char *end = name;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    return end > name && !*end;
}

void check_setting(const char *name, const char *value, const char *file, int line)
{
    json_t *setting = json_pack("{so so so si}", "name", foreign_string(name), "value",
                                foreign_string(value), "file", foreign_string(file), "line", line);
    /* Families of one host read the same files. */
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const json_t *known = json_array_get(settings, i);
        if (json_equal(json_object_get(known, "file"), json_object_get(setting, "file")) &&
            json_integer_value(json_object_get(known, "line")) == line) {
            json_decref(setting);
            return;
        }
    }
    const char *earlier = getenv(name);
    if (!is_plain_name(name))
        json_object_set_new(setting, "ignored",
                            json_string("spaces and byte-order marks count as part of the name"));
    else if (earlier && strcmp(earlier, value) != 0)
        json_object_set_new(setting, "ignored", json_string("the variable is already set"));
    setenv(name, value, 0);
    json_array_append_new(settings, setting);
}

void apply_settings(const plugin_t *plugin, json_t *report)
{
    settings = json_array();
    for (size_t i = 0; i < plugin->table_count; i++)
        if (plugin->tables[i].module->suite->read_settings)
            plugin->tables[i].module->suite->read_settings();
    if (json_array_size(settings) > 0)
        json_object_set(report, "settings", settings);
    json_decref(settings);
}

void print_settings(const json_t *report)
{
    const json_t *list = json_object_get(report, "settings");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *setting = json_array_get(list, i);
        const char *ignored = string_at(setting, "ignored");
        printf("%s:%d: %s=%s%s%s\n", string_at(setting, "file"),
               (int)json_integer_value(json_object_get(setting, "line")),
               string_at(setting, "name"), string_at(setting, "value"),
               ignored[0] ? " has no effect: " : "", ignored);
    }
}
