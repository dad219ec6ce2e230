#include "cli/modules/modules.h"

#include <dirent.h>
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/families.h"
#include "values.h"

#define SUFFIX ".so"
#define SUITE_SUFFIX ".suite.so"

module_t modules[MAX_MODULES + 1];
static size_t module_count;

static char *joined(const char *first, size_t length, const char *second)
{
    char *text;
    if (asprintf(&text, "%.*s%s", (int)length, first, second) < 0)
        err(EXIT_FAULT, "cannot load the modules");
    return text;
}

/* Relative to this program, so that an installation can be moved. */
static char *beside_command(const char *name)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        err(EXIT_FAULT, "cannot find where this program is");
    return joined(self, (size_t)(strrchr(self, '/') + 1 - self), name);
}

static const void *open_library(const char *path, const char *symbol)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *found = library ? dlsym(library, symbol) : NULL;
    if (!found)
        errx(EXIT_USAGE, "cannot load a module: %s", dlerror());
    return found;
}

/* A copy of a spec stands for the original, even under another name. */
static bool is_known(const tenon_family_t *family)
{
    for (const module_t *it = modules; it->family; it++)
        if (strcmp(it->family->name, family->name) == 0 ||
            strcmp(version_symbol(it->family->versions), version_symbol(family->versions)) == 0)
            return true;
    return false;
}

/* Takes `path` over. */
static void load(char *path)
{
    static const check_suite_t no_suite;
    const tenon_module_t *exports = open_library(path, TENON_MODULE_SYMBOL);
    if (strcmp(exports->release, TENON_VERSION) != 0)
        errx(EXIT_USAGE, "%s is a module of Tenon %s, and this is %s: build it again", path,
             exports->release, TENON_VERSION);
    if (is_known(exports->family)) {
        free(path);
        return;
    }
    if (module_count == MAX_MODULES)
        errx(EXIT_USAGE, "%s: over the limit of %d modules", path, MAX_MODULES);

    char *suite = joined(path, strlen(path) - strlen(SUFFIX), SUITE_SUFFIX);
    for (const module_t *other = modules; other->family; other++)
        tenon_introduce(exports, other->exports);
    modules[module_count++] = (module_t){
        .family = exports->family,
        .description = exports->description,
        .suite = access(suite, F_OK) == 0 ? open_library(suite, "tenon_suite") : &no_suite,
        .exports = exports,
        .path = path,
    };
    free(suite);
}

/* FAMILY.so, where the name has no other dot. */
static int is_module(const struct dirent *entry)
{
    const char *suffix = strchr(entry->d_name, '.');
    return suffix && strcmp(suffix, SUFFIX) == 0;
}

static bool load_folder(const char *name, size_t length)
{
    char *folder = joined(name, length, "/");
    struct dirent **entries;
    int count = scandir(folder, &entries, is_module, alphasort);
    for (int i = 0; i < count; i++) {
        load(joined(folder, length + 1, entries[i]->d_name));
        free(entries[i]);
    }
    if (count >= 0)
        free((void *)entries);
    free(folder);
    return count > 0;
}

/* The generator builds the module unless its cache has it, and prints the path, or else why not. */
static char *module_of(const char *spec)
{
    char *generator = beside_command("tenon-gen");
    char *arguments[] = {generator, "module", "--", (char *)spec, NULL};
    int channel[2];
    if (pipe2(channel, O_CLOEXEC) != 0)
        err(EXIT_FAULT, "cannot run %s", generator);
    signal(SIGCHLD, SIG_DFL); /* were it inherited as ignored, there would be no status to read */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel[1], STDOUT_FILENO);
    pid_t child;
    int error = posix_spawn(&child, generator, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(channel[1]);

    int status = 0;
    char path[PATH_MAX];
    ssize_t length = !error && waitpid(child, &status, 0) == child && status == 0
                         ? read(channel[0], path, sizeof path)
                         : 0;
    if (length <= (ssize_t)strlen(SUFFIX))
        errx(EXIT_USAGE, "no module for --spec %s: %s %s", spec, generator,
             error ? "cannot be run" : "failed");
    close(channel[0]);
    free(generator);
    return joined(path, (size_t)length - 1, "");
}

static int compare_history(const void *left, const void *right)
{
    const tenon_family_t *a = ((const module_t *)left)->family;
    const tenon_family_t *b = ((const module_t *)right)->family;
    const char *a_since = a->versions->first_host, *b_since = b->versions->first_host;
    int order = strcmp(a->host ? a->host : "", b->host ? b->host : "");
    order = order ? order : strverscmp(a_since ? a_since : "", b_since ? b_since : "");
    return order ? order : strcmp(a->name, b->name);
}

void modules_load(const char *const *specs)
{
    for (; *specs; specs++)
        load(module_of(*specs));
    for (const char *list = getenv("TENON_MODULE_PATH"); list && *list;) {
        size_t length = strcspn(list, ":");
        if (length > 0 && !load_folder(list, length))
            errx(EXIT_USAGE, "TENON_MODULE_PATH: there is no module in %.*s", (int)length, list);
        list += length + (list[length] == ':');
    }

    char *installed = beside_command(TENON_MODULES_FROM_BIN), *built = beside_command("modules");
    if (!load_folder(installed, strlen(installed)) && !load_folder(built, strlen(built)) &&
        module_count == 0)
        errx(EXIT_USAGE, "no family is known: there is no module in %s or in %s", installed, built);
    free(installed);
    free(built);
    qsort(modules, module_count, sizeof *modules, compare_history);
}

const char *result_name(const module_t *module, int64_t result)
{
    static _Thread_local char number[24];
    const tenon_type_t *type = module->description->result;
    const char *name = type ? tenon_name_of(type, (uint64_t)result) : NULL;
    snprintf(number, sizeof number, "%" PRId64, result);
    return name ? name : number;
}
