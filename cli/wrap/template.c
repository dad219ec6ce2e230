/* The code of every wrapped library. manifest.h explains how it works. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/wrap/manifest.h"
#include "runtime/module/module.h"

extern TENON_HIDDEN const wrap_manifest_t wrap_manifest; /* cargo.ld places it */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker defines it
extern TENON_HIDDEN char __ehdr_start[];

typedef struct {
    int file; /* stays open, so that a debugger can read it and no other library takes its name */
    struct stat identity;
    void *library;
    const tenon_module_t *module;
    tenon_ladder_t *ladder;
    void *allocated; /* by the plugin's entry point */
} family_t;

static void *plugin;
static family_t families[WRAP_MAX_OFFERS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void complain(const char *reason)
{
    fprintf(stderr, "tenon: cannot offer %s: %s\n", wrap_manifest.plugin, reason);
}

/* Were we to go on, the host would quietly do without the plugin, or without the layer. */
static _Noreturn void give_up(const char *reason)
{
    complain(reason);
    _Exit(2);
}

/* Sealed, and clear of the standard descriptors, so that a host's stray output cannot change it. */
static int store(const char *bytes, size_t size)
{
    int made = memfd_create("tenon-module", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int file = made > STDERR_FILENO ? made : fcntl(made, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (file != made)
        close(made);
    if (write(file, bytes, size) != (ssize_t)size)
        return -1;
    (void)fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
    /* This fails while the kernel happens to hold one of the pages, which must not end the job. */
    (void)fcntl(file, F_ADD_SEALS, F_SEAL_WRITE);
    return file;
}

/* dlopen takes only a path, so the module becomes a file in memory. */
static void load_module(family_t *family, const char *bytes, size_t size)
{
    char process[32] = "", path[64];
    family->file = store(bytes, size);
    if (fstat(family->file, &family->identity) != 0)
        give_up("the wrapper cannot make a file in memory for its shims");
    if (readlink("/proc/self", process, sizeof process - 1) < 0)
        give_up("the wrapper needs /proc to load its shims");

    /* A host that closes descriptors leaves libraries behind that have their names. */
    for (void *namesake;; dlclose(namesake)) {
        snprintf(path, sizeof path, "/proc/%s/fd/%d", process, family->file);
        if (!(namesake = dlopen(path, RTLD_NOW | RTLD_NOLOAD)))
            break;
        int higher = fcntl(family->file, F_DUPFD_CLOEXEC, family->file + 1);
        close(family->file);
        family->file = higher;
    }
    family->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    family->module = family->library ? dlsym(family->library, TENON_MODULE_SYMBOL) : NULL;
    if (!family->module)
        give_up(dlerror());
}

static void release(family_t *family)
{
    tenon_close(family->ladder);
    free(family->allocated);
    family->ladder = family->allocated = NULL;
}

static intptr_t enter_locked(const wrap_offer_t *offer, void *destination)
{
    family_t *held = &families[offer->module];
    const tenon_family_t *family = held->module->family;
    tenon_error_t error;
    /* Each call is one of the plugin's, which may start a device. A table that it keeps stays. */
    if (family->lookup == TENON_ENTRY_FILLS || family->lookup == TENON_ENTRY_ALLOCATES)
        release(held);

    if (family->lookup == TENON_ENTRY_ALLOCATES) {
        int (*entry)(void **) =
            dlsym(plugin, tenon_symbol_in(held->module, plugin, offer->plugin_version));
        void *table = NULL;
        int status = entry(&table);
        /* Success with no table is how such a plugin says that it has no devices. */
        *(void **)destination = NULL;
        if (status != 0 || !table)
            return status;
        held->allocated = table;
        held->ladder = tenon_open(family, offer->plugin_version, table, &error);
    } else if (!held->ladder) {
        held->ladder = tenon_find(family, plugin, offer->plugin_version, &error);
    }

    if (!held->ladder)
        complain(error.text);
    if (family->lookup == TENON_ENTRY_RETURNS)
        return held->ladder ? (intptr_t)tenon_table(held->ladder, offer->version, NULL) : 0;
    return held->ladder ? tenon_serve(held->ladder, offer->version, destination) : -1;
}

static __attribute__((noinline)) intptr_t enter(int offer, void *destination)
{
    pthread_mutex_lock(&lock);
    intptr_t result = enter_locked(&wrap_manifest.offers[offer], destination);
    pthread_mutex_unlock(&lock);
    return result;
}

/*
 * Numbered in octal. One signature serves for every kind of entry point: each has at most a pointer
 * in and a word out. An offer that is a table takes only the place in the symbol table.
 */
#define ENTRY(n)                                                                                   \
    TENON_VISIBLE intptr_t tenon_wrap_entry_##n(void *destination)                                 \
    {                                                                                              \
        return enter(n, destination);                                                              \
    }
// clang-format off
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(n) EIGHT(ENTRY, n##0) EIGHT(ENTRY, n##1) EIGHT(ENTRY, n##2) EIGHT(ENTRY, n##3) \
                      EIGHT(ENTRY, n##4) EIGHT(ENTRY, n##5) EIGHT(ENTRY, n##6) EIGHT(ENTRY, n##7)
SIXTY_FOUR(00) SIXTY_FOUR(01)
_Static_assert(WRAP_MAX_OFFERS == 128, "an entry point for each offer");
// clang-format on

static const void *table_for(const wrap_offer_t *offer)
{
    family_t *held = &families[offer->module];
    tenon_error_t error;
    if (!held->ladder)
        held->ladder = tenon_find(held->module->family, plugin, offer->plugin_version, &error);
    if (!held->ladder)
        give_up(error.text);
    return tenon_table(held->ladder, offer->version, NULL);
}

static void define(ElfW(Sym) * symbol, const wrap_offer_t *offer)
{
    if (!offer->withheld && families[offer->module].module->family->lookup != TENON_SYMBOL_IS_TABLE)
        return;
    const void *table = offer->withheld ? NULL : table_for(offer);
    symbol->st_value = table ? (uintptr_t)table - (uintptr_t)__ehdr_start : 0;
    if (!table)
        symbol->st_shndx = SHN_ABS; /* dlsym gives NULL, and does not go on to the plugin */
}

__attribute__((constructor)) static void start(void)
{
    const wrap_manifest_t *manifest = &wrap_manifest;
    plugin = dlopen(manifest->plugin, RTLD_NOW | RTLD_NOLOAD);
    if (!plugin)
        give_up("it is not loaded");

    size_t offset = (uintptr_t)(manifest + 1) - (uintptr_t)__ehdr_start;
    for (int i = 0; i < manifest->module_count; offset += manifest->module_sizes[i++]) {
        load_module(&families[i], __ehdr_start + offset, manifest->module_sizes[i]);
        for (int other = 0; other < i; other++)
            tenon_introduce(families[i].module, families[other].module);
    }

    ElfW(Sym) *symbols = (ElfW(Sym) *)(__ehdr_start + manifest->symbols);
    char *page = (char *)symbols - (uintptr_t)symbols % (uintptr_t)getpagesize();
    size_t length = (size_t)((char *)(symbols + manifest->offer_count) - page);
    if (mprotect(page, length, PROT_READ | PROT_WRITE) != 0)
        give_up("the wrapper may not write its own symbol table");
    for (int i = 0; i < manifest->offer_count; i++)
        define(&symbols[i], &manifest->offers[i]);
    mprotect(page, length, PROT_READ);
}

__attribute__((destructor)) static void stop(void)
{
    for (family_t *family = families; family < families + wrap_manifest.module_count; family++) {
        struct stat now;
        release(family);
        dlclose(family->library);
        if (fstat(family->file, &now) == 0 && now.st_dev == family->identity.st_dev &&
            now.st_ino == family->identity.st_ino)
            close(family->file);
    }
    dlclose(plugin);
}
