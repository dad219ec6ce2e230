/* The code of every wrapped library. plan.h explains how it works. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/families.h"
#include "cli/family_list.h"
#include "cli/wrap/manifest.h"

#define INDEX(family) INDEX_##family,
enum {
    FOR_EACH_FAMILY(INDEX) FAMILY_COUNT
};

/* Not zero, so that it has a place in the file. */
TENON_VISIBLE wrap_plan_t tenon_wrap_plan = {.count = -1};

/* Room in the symbol table. */
#define SPARE(n) TENON_VISIBLE char tenon_wrap_spare_##n;
#define SPARES_4(n) SPARE(n##0) SPARE(n##1) SPARE(n##2) SPARE(n##3)
#define SPARES_16(n) SPARES_4(n##0) SPARES_4(n##1) SPARES_4(n##2) SPARES_4(n##3)
#define SPARES_64 SPARES_16(0) SPARES_16(1) SPARES_16(2) SPARES_16(3)
SPARES_64
_Static_assert(WRAP_MAX_OFFERS == 64, "one spare symbol for each offer");

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker defines it
extern TENON_HIDDEN char __ehdr_start[];

static void *plugin;
static tenon_ladder_t *ladders[FAMILY_COUNT];
static void *allocated[FAMILY_COUNT]; /* by the plugin's entry point */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void complain(const char *reason)
{
    fprintf(stderr, "tenon: cannot offer %s: %s\n", tenon_wrap_plan.plugin, reason);
}

/* Were we to go on, the host would quietly do without the plugin, or without the layer. */
static _Noreturn void give_up(const char *reason)
{
    complain(reason);
    _Exit(2);
}

static void release(int family)
{
    tenon_close(ladders[family]);
    free(allocated[family]);
    ladders[family] = allocated[family] = NULL;
}

/* Each call of our entry point is one call of the plugin's, which may start a device. */
static intptr_t enter_locked(const wrap_offer_t *offer, void *destination)
{
    const tenon_family_t *family = known_families[offer->family];
    tenon_ladder_t **ladder = &ladders[offer->family];
    tenon_error_t error;
    release(offer->family);

    if (family->lookup == TENON_ENTRY_ALLOCATES) {
        int (*entry)(void **) =
            dlsym(plugin, version_symbol(family_version(family, offer->version)));
        void *table = NULL;
        int status = entry(&table);
        /* Success with no table is how such a plugin says that it has no devices. */
        *(void **)destination = NULL;
        if (status != 0 || !table)
            return status;
        allocated[offer->family] = table;
        int version = offer->plugin_version;
        *ladder = tenon_open(family, version == TENON_ANY_VERSION ? offer->version : version, table,
                             &error);
    } else {
        *ladder = tenon_find(family, plugin, offer->plugin_version, &error);
    }

    if (!*ladder)
        complain(error.text);
    if (family->lookup == TENON_ENTRY_RETURNS)
        return *ladder ? (intptr_t)tenon_table(*ladder, offer->version, NULL) : 0;
    return *ladder ? tenon_serve(*ladder, offer->version, destination) : -1;
}

static intptr_t enter(int family, void *destination)
{
    const wrap_offer_t *offer = tenon_wrap_plan.offers;
    while (offer->family != family || offer->withheld)
        offer++;
    pthread_mutex_lock(&lock);
    intptr_t result = enter_locked(offer, destination);
    pthread_mutex_unlock(&lock);
    return result;
}

/* One signature serves for every kind of entry point: each has at most a pointer in and a word out.
 */
#define ENTRY(family)                                                                              \
    TENON_VISIBLE intptr_t tenon_wrap_entry_##family(void *destination)                            \
    {                                                                                              \
        return enter(INDEX_##family, destination);                                                 \
    }
FOR_EACH_FAMILY(ENTRY)

static void define_table(ElfW(Sym) * symbol, const wrap_offer_t *offer)
{
    tenon_ladder_t **ladder = &ladders[offer->family];
    tenon_error_t error;
    if (!*ladder)
        *ladder = tenon_find(known_families[offer->family], plugin, offer->plugin_version, &error);
    if (!*ladder)
        give_up(error.text);
    const void *table = offer->withheld ? NULL : tenon_table(*ladder, offer->version, NULL);
    if (table)
        symbol->st_value = (uintptr_t)table - (uintptr_t)__ehdr_start;
    else
        symbol->st_shndx = SHN_ABS; /* dlsym gives NULL, and does not go on to the plugin */
}

__attribute__((constructor)) static void start(void)
{
    const wrap_plan_t *plan = &tenon_wrap_plan;
    plugin = dlopen(plan->plugin, RTLD_NOW | RTLD_NOLOAD);
    if (!plugin)
        give_up("it is not loaded");

    ElfW(Sym) *symbols = (ElfW(Sym) *)(__ehdr_start + plan->symbols);
    char *page = (char *)symbols - (uintptr_t)symbols % (uintptr_t)getpagesize();
    size_t length = (size_t)((char *)(symbols + plan->count) - page);
    if (mprotect(page, length, PROT_READ | PROT_WRITE) != 0)
        give_up("the wrapper may not write its own symbol table");
    for (int i = 0; i < plan->count; i++)
        if (known_families[plan->offers[i].family]->lookup == TENON_SYMBOL_IS_TABLE)
            define_table(&symbols[i], &plan->offers[i]);
    mprotect(page, length, PROT_READ);
}

__attribute__((destructor)) static void stop(void)
{
    for (int family = 0; family < FAMILY_COUNT; family++)
        release(family);
    dlclose(plugin);
}
