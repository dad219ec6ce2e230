#include "cli/probe.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/child.h"
#include "suites/nccl_net/nccl.h"

enum {
    MAX_DEVICES = 1024,
    ROOM = 1024 /* for an output, even of a plugin that overruns it */
};

typedef struct {
    const plugin_table_t *table;
    const void *slots;
    tenon_error_t *error;
    const char *called;
} probe_t;

/* Announces the call, and gives the slot. */
static any_function_t *enter(probe_t *probe, const char *slot)
{
    char call[64];
    snprintf(call, sizeof call, "%s()", slot);
    child_enter(call);
    probe->called = slot;
    return table_slot(probe->table->version, probe->slots, slot);
}

static bool has(const probe_t *probe, const char *slot)
{
    return table_slot(probe->table->version, probe->slots, slot) != NULL;
}

static bool is_nccl(const probe_t *probe)
{
    return strncmp(probe->table->family->name, "nccl_", strlen("nccl_")) == 0;
}

static bool succeeded(const probe_t *probe, int result)
{
    child_leave();
    char *text = probe->error->text;
    if (result != 0 && is_nccl(probe))
        snprintf(text, sizeof(tenon_error_t), "%s returned %s", probe->called,
                 nccl_result_name(result));
    else if (result != 0)
        snprintf(text, sizeof(tenon_error_t), "%s returned %d", probe->called, result);
    return result == 0;
}

/* `types` is the slot's parameter list. */
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CALL(probe, slot, types, ...)                                                              \
    succeeded(probe, ((int(*) types)enter(probe, slot))(__VA_ARGS__))

static bool start_net(probe_t *probe)
{
    void *context = NULL;
    ncclNetCommConfig_v11_t config = {.trafficClass = -1};
    enter(probe, "init");
    return succeeded(probe,
                     nccl_net_init(probe->table->version, probe->slots, &context, 1, &config));
}

static bool start_one_sided(probe_t *probe)
{
    void *context = NULL;
    return CALL(probe, "init", (void **, uint64_t, ncclDebugLogger_t), &context, 1, nccl_log);
}

static json_t *integer_at(const char *bytes, size_t size)
{
    return json_integer(size == sizeof(int16_t) ? *(const int16_t *)bytes : *(const int *)bytes);
}

static json_t *field_value(const nccl_field_t *field, const char *bytes)
{
    switch (field->kind) {
    case FIELD_STRING:
        return foreign_string(*(char *const *)bytes);
    case FIELD_SIGNED:
        return integer_at(bytes, field->size);
    case FIELD_FLOAT:
        return json_real(*(const float *)bytes);
    case FIELD_UNSIGNED:
        /* JSON readers lose the low bits of a number as large as a GUID. */
        if (strcmp(field->name, "guid") == 0 || *(const uint64_t *)bytes > INT64_MAX)
            return json_sprintf("0x%" PRIx64, *(const uint64_t *)bytes);
        return json_integer((json_int_t) * (const uint64_t *)bytes);
    case FIELD_DEVICES:
        break;
    }
    const int *list = (const int *)bytes;
    json_t *members = json_array();
    for (int i = 1; i <= list[0] && (size_t)i < field->size / sizeof *list; i++)
        json_array_append_new(members, json_integer(list[i]));
    return members;
}

static json_t *describe_properties(probe_t *probe, int device, int net_version)
{
    const nccl_layout_t *layout = nccl_properties_layout(net_version);
    uint64_t properties[ROOM / sizeof(uint64_t)] = {0};
    if (layout && !CALL(probe, "getProperties", (int, void *), device, properties))
        return NULL;
    json_t *described = json_object();
    for (const nccl_field_t *field = layout ? layout->fields : NULL; field && field->name; field++)
        json_object_set_new(described, field->name,
                            field_value(field, (char *)properties + field->offset));
    return described;
}

static json_t *describe_net(probe_t *probe, int device)
{
    if (probe->table->version->number >= 3)
        return describe_properties(probe, device, probe->table->version->number);
    char *path = NULL;
    int types = 0;
    if (!CALL(probe, "ptrSupport", (int, int *), device, &types))
        return NULL;
    if (!CALL(probe, "pciPath", (int, char **), device, &path))
        path = NULL;
    return json_pack("{so si}", "pciPath", foreign_string(path), "ptrSupport", types);
}

static json_t *describe_one_sided(probe_t *probe, int device)
{
    return describe_properties(probe, device, probe->table->version->number < 13 ? 11 : 12);
}

static json_t *describe_flagcx(probe_t *probe, int device)
{
    /* The properties begin with the name. */
    _Alignas(int) char name[ROOM] = "";
    char vendor[ROOM] = "";
    char bus[ROOM] = "";
    if (has(probe, "getVendor") && !CALL(probe, "getVendor", (char *), vendor))
        return NULL;
    if (has(probe, "getDeviceProperties"))
        CALL(probe, "getDeviceProperties", (void *, int), name, device);
    if (has(probe, "getDevicePciBusId"))
        CALL(probe, "getDevicePciBusId", (char *, int, int), bus, ROOM, device);
    return json_pack("{so so so}", "name", foreign_string(name), "vendor", foreign_string(vendor),
                     "pciBusId", foreign_string(bus));
}

/* Realm is absent: its wrapper cannot start outside a job. */
static const struct method {
    const char *family;
    bool (*start)(probe_t *probe);
    const char *count_slot;
    json_t *(*describe)(probe_t *probe, int device);
} methods[] = {
    {"nccl_net", start_net, "devices", describe_net},
    {"nccl_gin", start_one_sided, "devices", describe_one_sided},
    {"nccl_rma", start_one_sided, "devices", describe_one_sided},
    {"flagcx_device", NULL, "getDeviceCount", describe_flagcx},
    {"yaksa_gpudriver", NULL, "get_num_devices", NULL},
    {0},
};

static const struct method *method_for(const plugin_table_t *table)
{
    const struct method *method = methods;
    while (method->family && strcmp(method->family, table->family->name) != 0)
        method++;
    return method;
}

bool probe_start(const plugin_table_t *table, const void *slots, tenon_error_t *error)
{
    probe_t probe = {table, slots, error, NULL};
    const struct method *method = method_for(table);
    return !method->start || !has(&probe, "init") || method->start(&probe);
}

json_t *probe_devices(const plugin_table_t *table, const void *slots, tenon_error_t *error)
{
    probe_t probe = {table, slots, error, NULL};
    const struct method *method = method_for(table);
    int count = 0;
    error->text[0] = '\0';
    if (!method->count_slot || !has(&probe, method->count_slot) ||
        !CALL(&probe, method->count_slot, (int *), &count))
        return NULL;
    if (count < 0 || count > MAX_DEVICES) {
        snprintf(error->text, sizeof error->text, "%s gave a count of %d", probe.called, count);
        return NULL;
    }

    json_t *devices = json_array();
    for (int i = 0; i < count; i++) {
        json_t *device = method->describe ? method->describe(&probe, i) : json_object();
        if (json_array_append_new(devices, device) != 0) {
            json_decref(devices);
            return NULL;
        }
    }
    return devices;
}
