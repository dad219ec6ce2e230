/* Works out the file names under which a plugin's hosts would look for it. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/inspect/inspect.h"

/* What follows the stem in a name such as STEM.so or STEM-X.so.1; NULL for any other name. */
static const char *after_stem(const module_t *module, const char *name)
{
    for (const char *const *stem = module->exports->files; *stem; stem += 2) {
        size_t length = strlen(*stem);
        if (strncmp(name, *stem, length) == 0 && (name[length] == '-' || name[length] == '.'))
            return name + length;
    }
    return NULL;
}

/* A library with several families is opened for one: that whose name it has, or else its first. */
static const module_t *opened_for(const plugin_t *plugin, const char *name)
{
    const module_t *first = NULL;
    for (size_t i = 0; i < plugin->table_count; i++) {
        const module_t *module = plugin->tables[i].module;
        if (after_stem(module, name))
            return module;
        if (!first && module->exports->files[0])
            first = module;
    }
    return first;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

json_t *host_files(const plugin_t *plugin, const module_t *module)
{
    const char *slash = strrchr(plugin->path, '/');
    const char *name = slash ? slash + 1 : plugin->path;
    json_t *files = json_array();
    const module_t *opened = opened_for(plugin, name);
    if (!opened || opened != module)
        return files;

    /* The variable's value, which is empty for the default name. */
    const char *value = after_stem(module, name);
    value = value ? value + (*value == '-') : name + (strncmp(name, "lib", 3) == 0 ? 3 : 0);
    const char *ending = strstr(value, ".so");
    int length = (int)(ending ? (size_t)(ending - value) : strlen(value));
    const char *variable = module->exports->variable;
    if (!variable)
        length = 0;

    for (const char *const *stem = module->exports->files; *stem; stem += 2) {
        char path[2 * PATH_MAX], setting[2 * PATH_MAX];
        int folder = (int)(name - plugin->path);
        snprintf(path, sizeof path, "%.*s%s%s%.*s.so", folder, plugin->path, stem[0],
                 length ? "-" : "", length, value);
        snprintf(setting, sizeof setting, "%s=%.*s", variable ? variable : "", length, value);
        json_array_append_new(files, json_pack("{ss so so? sb}", "host", stem[1], "name",
                                               foreign_string(path + folder), "setting",
                                               length ? foreign_string(setting) : NULL, "found",
                                               is_same_file(path, plugin->path)));
    }
    return files;
}
