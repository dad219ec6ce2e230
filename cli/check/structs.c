/* Finds the fields of a struct by name, in the layout that the description gives. */
#include <stdlib.h>
#include <string.h>

#include "cli/check/runner.h"
#include "values.h"

static check_value_t element_of(check_value_t array, size_t index)
{
    if (index >= array.room)
        return (check_value_t){0};
    return (check_value_t){array.type, array.data + index * array.type->size, 1, 1};
}

static check_value_t item_of(check_value_t value, const tenon_item_t *item)
{
    size_t room = item->size / item->type->size;
    check_value_t field = {item->type, value.data + item->value, room, room};
    if (item->length_in) {
        const tenon_item_t *length = &value.type->items[item->length_in - 1];
        int64_t count = (int64_t)tenon_load_word(length->type, value.data + length->value);
        field.count = count < 0 ? 0 : (size_t)count < room ? (size_t)count : room;
    }
    return field;
}

static void store(check_value_t value, int64_t number)
{
    if (value.data && value.type->size <= sizeof number)
        memcpy(value.data, &number, value.type->size);
}

static void store_defaults(check_value_t value)
{
    for (uint32_t i = 0; value.type->form == TENON_STRUCT && i < value.type->item_count; i++) {
        const tenon_item_t *item = &value.type->items[i];
        store_defaults(item_of(value, item));
        if (item->initial)
            store(item_of(value, item), item->initial);
    }
}

check_value_t check_struct(int type, const char *name)
{
    if (type < 0)
        return (check_value_t){0};
    const tenon_type_t *layout = &check_subject()->table->module->description->types[type];
    check_value_t value = {layout, memset(check_buffer(layout->size, name), 0, layout->size), 1, 1};
    store_defaults(value);
    return value;
}

static bool is_named(const char *name, const char *path, size_t length)
{
    return name && strlen(name) == length && memcmp(name, path, length) == 0;
}

static check_value_t step_into(check_value_t value, const char *path, size_t length)
{
    if (strspn(path, "0123456789") == length)
        return element_of(value, strtoul(path, NULL, 10));
    for (uint32_t i = 0; value.type->form == TENON_STRUCT && i < value.type->item_count; i++) {
        const tenon_item_t *item = &value.type->items[i];
        if (is_named(item->name, path, length) || is_named(item->was, path, length))
            return item_of(value, item);
    }
    return (check_value_t){0};
}

check_value_t check_field(check_value_t value, const char *path)
{
    while (value.data && *path) {
        size_t length = strcspn(path, ".");
        value = step_into(value, path, length);
        path += length + (path[length] == '.');
    }
    return value;
}

int64_t check_get(check_value_t value, const char *path)
{
    value = check_field(value, path);
    return value.data ? (int64_t)tenon_load_word(value.type, value.data) : 0;
}

void check_set(check_value_t value, const char *path, int64_t number)
{
    store(check_field(value, path), number);
}

const char *check_get_string(check_value_t value, const char *path)
{
    value = check_field(value, path);
    if (!value.data || value.type->form == TENON_CHAR)
        return value.data;
    check_lasting(*(char **)value.data, path[0] ? path : "a string");
    return *(char **)value.data;
}

bool check_has_poison(check_value_t value)
{
    bool has_poison = false;
    for (size_t i = 0; i < value.count && i < value.room && !has_poison; i++) {
        check_value_t element = element_of(value, i);
        const tenon_type_t *type = value.type;
        if (type->form == TENON_CHAR && !*element.data)
            break;
        if (type->form != TENON_STRUCT)
            has_poison = check_unwritten(element.data, type->size);
        for (uint32_t k = 0; type->form == TENON_STRUCT && k < type->item_count; k++)
            has_poison |= check_has_poison(item_of(element, &type->items[k]));
    }
    return has_poison;
}
