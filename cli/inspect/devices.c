/* Lists a plugin's devices, as its family's suite describes them. */
#include <inttypes.h>

#include "cli/inspect/inspect.h"
#include "values.h"

enum {
    MAX_DEVICES = 1024
};

static json_t *device;

static json_t *field_json(check_value_t owner, const tenon_item_t *item);

static json_t *element_json(check_value_t value, bool is_string)
{
    const tenon_type_t *type = value.type;
    uint64_t word = tenon_load_word(type, value.data);
    if (is_string)
        return foreign_string(check_get_string(value, ""));
    if (type->form == TENON_FLOAT)
        return json_real(type->size == sizeof(float) ? *(float *)value.data
                                                     : *(double *)value.data);
    if (type->form == TENON_POINTER || (type->form == TENON_UNSIGNED && word > INT64_MAX))
        return json_sprintf("0x%" PRIx64, word);
    if (type->form != TENON_STRUCT)
        return json_integer((json_int_t)word);
    /* A count and its array are just a list. */
    if (type->item_count == 2 && type->items[1].length_in)
        return field_json(value, &type->items[1]);
    json_t *fields = json_object();
    for (uint32_t i = 0; i < type->item_count; i++)
        json_object_set_new(fields, type->items[i].name, field_json(value, &type->items[i]));
    return fields;
}

static json_t *field_json(check_value_t owner, const tenon_item_t *item)
{
    check_value_t field = check_field(owner, item->name);
    if (field.type->form == TENON_CHAR)
        return foreign_chars(field.data, field.count);
    if (field.room == 1)
        return element_json(field, item->is_string);
    json_t *list = json_array();
    for (size_t i = 0; i < field.count; i++, field.data += field.type->size)
        json_array_append_new(list, element_json(field, item->is_string));
    return list;
}

void check_describe(check_value_t value)
{
    if (value.data)
        json_object_update_new(device, element_json(value, false));
}

void check_describe_string(const char *name, const char *text)
{
    json_object_set_new(device, name, foreign_string(text));
}

void check_describe_number(const char *name, int64_t number)
{
    json_object_set_new(device, name, json_integer(number));
}

json_t *list_devices(const check_suite_t *suite)
{
    int count = suite->count_devices();
    CHECK(count >= 0 && count <= MAX_DEVICES, "gave a count of %d", count);
    json_t *devices = json_array();
    for (int i = 0; i < count; i++) {
        json_array_append_new(devices, device = json_object());
        if (suite->describe_device)
            suite->describe_device(i);
    }
    return devices;
}
