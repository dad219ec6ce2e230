/* Reads the family's description, which is at the head of a trace. */
#include <jansson.h>
#include <stdlib.h>

#include "cli/trace/trace.h"

#define MAX_NESTING 32

typedef struct parsed {
    tenon_description_t description;
    char *text;
    size_t size;
    json_t *json; /* owns the names */
    tenon_type_t *types;
    unsigned *depths;
    size_t type_count;
    void **arrays;
    size_t array_count;
    bool is_sound;
    struct parsed *next;
} parsed_t;

static parsed_t *known;

/* An array with an element for each of the list's, which lives as long as the description. */
static void *array_for(parsed_t *parsed, const json_t *list, size_t size)
{
    parsed->arrays = grown((void *)parsed->arrays, parsed->array_count, sizeof(void *));
    return parsed->arrays[parsed->array_count++] = allocate(json_array_size(list), size);
}

/* Names go to terminals and into other JSON as they are. */
static bool is_name(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ ";
    return name[strspn(name, allowed)] == '\0';
}

static const tenon_type_t *type_at(const parsed_t *parsed, int number)
{
    return number >= 0 && (size_t)number < parsed->type_count ? &parsed->types[number] : NULL;
}

/* Only a field that needs them has these. */
static void parse_extras(parsed_t *parsed, const json_t *json, tenon_item_t *item)
{
    const json_t *list = json_array_get(json, 7);
    int64_t *when = list ? array_for(parsed, list, sizeof *when) : NULL;
    item->is_hidden = json_is_true(json_array_get(json, 4));
    item->is_followed = json_is_true(json_array_get(json, 5));
    item->tag_in = (uint32_t)json_integer_value(json_array_get(json, 6));
    item->is_arm = json_is_array(list);
    for (item->when = when; when && item->when_count < json_array_size(list); item->when_count++)
        when[item->when_count] = json_integer_value(json_array_get(list, item->when_count));
}

static bool parse_type(parsed_t *parsed, json_t *json)
{
    int form;
    int size;
    json_t *list;
    if (json_unpack(json, "{s:i, s:i, s:o}", "form", &form, "size", &size, "items", &list) != 0 ||
        form < TENON_VOID || form > TENON_STRUCT || size < 0)
        return false;

    tenon_item_t *items = array_for(parsed, list, sizeof *items);
    unsigned depth = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_int_t value;
        int type;
        if (json_unpack(json_array_get(list, i), "[sIii]", &items[i].name, &value, &type,
                        &items[i].size) != 0 ||
            !is_name(items[i].name))
            return false;
        items[i].value = value;
        parse_extras(parsed, json_array_get(list, i), &items[i]);
        items[i].type = type_at(parsed, type);
        if ((form == TENON_STRUCT && !items[i].type) || items[i].tag_in > json_array_size(list))
            return false;
        if (items[i].type && parsed->depths[type] >= depth)
            depth = parsed->depths[type] + 1;
    }
    parsed->depths[parsed->type_count] = depth;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes &types[i] for NULL
    parsed->types[parsed->type_count++] =
        (tenon_type_t){(tenon_form_t)form, (uint32_t)size, items, (uint32_t)json_array_size(list)};
    return depth <= MAX_NESTING;
}

static bool parse_site(parsed_t *parsed, json_t *json, tenon_site_t *site)
{
    json_int_t ok;
    json_int_t busy;
    json_t *list;
    if (json_unpack(json, "{s:s, s:i, s:I, s:I, s:o}", "name", &site->name, "traits", &site->traits,
                    "ok", &ok, "busy", &busy, "params", &list) != 0)
        return false;
    tenon_param_t *params = array_for(parsed, list, sizeof *params);
    site->ok = ok;
    site->busy = busy;
    site->params = params;
    site->param_count = (uint32_t)json_array_size(list);
    for (uint32_t i = 0; i < site->param_count; i++) {
        tenon_param_t *param = &params[i];
        int type;
        int target;
        if (json_unpack(json_array_get(list, i), "[siiiiii]", &param->name, &type, &target,
                        &param->roles, &param->kinds, &param->length, &param->length_in) != 0)
            return false;
        param->type = type_at(parsed, type);
        param->target = type_at(parsed, target);
        param->tag_in = (uint32_t)json_integer_value(json_array_get(json_array_get(list, i), 7));
        if (!is_name(param->name) || !param->type || param->length_in > site->param_count ||
            param->tag_in > site->param_count)
            return false;
    }
    return is_name(site->name) && site->param_count > 0 && site->param_count <= TENON_MAX_PARAMS;
}

static bool parse_all(parsed_t *parsed)
{
    tenon_description_t *description = &parsed->description;
    json_t *kinds;
    json_t *types;
    json_t *sites;
    if (json_unpack(parsed->json, "{s:s, s:o, s:o, s:o}", "family", &description->family, "kinds",
                    &kinds, "types", &types, "sites", &sites) != 0)
        return false;

    tenon_kind_t *kind = array_for(parsed, kinds, sizeof *kind);
    for (description->kinds = kind; description->kind_count < json_array_size(kinds); kind++) {
        int is_request;
        if (json_unpack(json_array_get(kinds, description->kind_count++), "{s:s, s:b}", "name",
                        &kind->name, "request", &is_request) != 0 ||
            !is_name(kind->name))
            return false;
        kind->is_request = is_request;
    }

    parsed->types = array_for(parsed, types, sizeof *parsed->types);
    parsed->depths = array_for(parsed, types, sizeof *parsed->depths);
    while (parsed->type_count < json_array_size(types))
        if (!parse_type(parsed, json_array_get(types, parsed->type_count)))
            return false;

    tenon_site_t *site = array_for(parsed, sites, sizeof *site);
    for (description->sites = site; description->site_count < json_array_size(sites); site++)
        if (!parse_site(parsed, json_array_get(sites, description->site_count++), site))
            return false;
    return is_name(description->family) && description->site_count < TENON_NO_SITE;
}

const tenon_description_t *description_parse(const char *text, size_t size)
{
    parsed_t *parsed = known;
    while (parsed && (parsed->size != size || memcmp(parsed->text, text, size) != 0))
        parsed = parsed->next;
    if (!parsed) {
        parsed = allocate(1, sizeof *parsed);
        parsed->text = memcpy(allocate(size, 1), text, size);
        parsed->size = size;
        parsed->json = json_loadb(text, size, 0, NULL);
        parsed->is_sound = parsed->json && parse_all(parsed);
        parsed->next = known;
        known = parsed;
    }
    return parsed->is_sound ? &parsed->description : NULL;
}

void descriptions_free(void)
{
    for (parsed_t *next; known; known = next) {
        next = known->next;
        for (size_t i = 0; i < known->array_count; i++)
            free(known->arrays[i]);
        free((void *)known->arrays);
        json_decref(known->json);
        free(known->text);
        free(known);
    }
}
