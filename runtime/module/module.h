/*
 * A module is a family as a library: its shims, layer and description. `tenon` loads one for each
 * family, and a wrapped library carries those of its plugin.
 *
 * To make one, compile the shims and the layers with TENON_LAYERS, and with TENON_MODULE defined as
 * Tenon's release, in quotes.
 */
#ifndef TENON_MODULE_H
#define TENON_MODULE_H

#include <dlfcn.h>

#include "runtime/core/tenon.h"
#include "tenon_layer.h"

#define TENON_MODULE_SYMBOL "tenon_module"

typedef struct {
    const char *release; /* the rest may have another layout in any other */
    const tenon_family_t *family;
    const tenon_description_t *description;
    const char *const *also;  /* other names that a library may give its one symbol, up to a NULL */
    const char *const *files; /* a file name's stem, then who opens it, and so on up to a NULL */
    const char *variable;     /* set to X, it makes hosts open STEM-X.so; may be NULL */
    /* Those of the module's own copy of the layer's runtime. */
    void (*declare_family)(const tenon_description_t *description);
    void (*report_to)(tenon_report_sink_t *sink);
} tenon_module_t;

#define TENON_STRINGS(...) ((const char *const[]){__VA_ARGS__})
#define TENON_DEFINE_MODULE(family, also, files, variable)                                         \
    TENON_VISIBLE const tenon_module_t tenon_module = {                                            \
        TENON_MODULE, TENON_FAMILY(family), &tenon_description, also, files,                       \
        variable,     tenon_declare_family, tenon_report_to}

/* What a library calls the table or entry point of a version; NULL if it has none. */
static inline const char *tenon_symbol_in(const tenon_module_t *module, void *library, int version)
{
    const tenon_version_t *about = &module->family->versions[version - module->family->oldest];
    const char *name = about->symbol ? about->symbol : about->fallback;
    for (const char *const *other = module->also; name && !dlsym(library, name);)
        name = *other++;
    return name;
}

/* So that neither takes a TENON_FAULT for a mistake if it names a slot of the other. */
static inline void tenon_introduce(const tenon_module_t *one, const tenon_module_t *other)
{
    one->declare_family(other->description);
    other->declare_family(one->description);
}

#endif
