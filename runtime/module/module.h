/*
 * A module is a family as a library: its shims, layer and description. `tenon` loads one for each
 * family, and a wrapped library carries those of its plugin.
 *
 * To make one, compile the shims and the layers with TENON_LAYERS, and with TENON_MODULE defined as
 * Tenon's release, in quotes.
 */
#ifndef TENON_MODULE_H
#define TENON_MODULE_H

#include "runtime/core/tenon.h"
#include "tenon_layer.h"

#define TENON_MODULE_SYMBOL "tenon_module"

typedef struct {
    const char *release; /* the rest may have another layout in any other */
    const tenon_family_t *family;
    const tenon_description_t *description;
    /* Those of the module's own copy of the layer's runtime. */
    void (*declare_family)(const tenon_description_t *description);
    void (*report_to)(tenon_report_sink_t *sink);
} tenon_module_t;

#define TENON_DEFINE_MODULE(family)                                                                \
    TENON_VISIBLE const tenon_module_t tenon_module = {TENON_MODULE, TENON_FAMILY(family),         \
                                                       &tenon_description, tenon_declare_family,   \
                                                       tenon_report_to}

/* So that neither takes a TENON_FAULT for a mistake if it names a slot of the other. */
static inline void tenon_introduce(const tenon_module_t *one, const tenon_module_t *other)
{
    one->declare_family(other->description);
    other->declare_family(one->description);
}

#endif
