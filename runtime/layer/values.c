#include "values.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static bool is_full(const tenon_text_t *text)
{
    return text->length + 1 >= text->size;
}

void tenon_print(tenon_text_t *text, const char *format, ...)
{
    size_t room = text->size - text->length;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text->start + text->length, room, format, arguments);
    va_end(arguments);
    if (length > 0)
        text->length += (size_t)length < room ? (size_t)length : room - 1;
}

void tenon_print_escaped(tenon_text_t *text, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size && bytes[i]; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte == '"' || byte == '\\')
            tenon_print(text, "\\%c", byte);
        else
            tenon_print(text, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
}

const char *tenon_name_of(const tenon_type_t *type, uint64_t word)
{
    for (uint32_t i = 0; i < type->item_count; i++)
        if (type->items[i].value == (int64_t)word)
            return type->items[i].name;
    return NULL;
}

static void print_word(tenon_text_t *text, const tenon_type_t *type, uint64_t word)
{
    const char *name = type->form == TENON_STRUCT ? "?" : tenon_name_of(type, word);
    if (name) {
        tenon_print(text, "%s", name);
    } else if (type->form == TENON_FLOAT) {
        double value;
        memcpy(&value, &word, sizeof value);
        tenon_print(text, "%g", value);
    } else if (type->form == TENON_POINTER) {
        tenon_print(text, word ? "0x%" PRIx64 : "NULL", word);
    } else if (type->form == TENON_BOOL && word <= 1) {
        tenon_print(text, word ? "true" : "false");
    } else {
        tenon_print(text, type->form == TENON_UNSIGNED ? "%" PRIu64 : "%" PRId64, word);
    }
}

/* Part of a capture. */
typedef struct {
    const tenon_capture_t *capture;
    const char *bytes;
    size_t size;
    uint64_t tag;
    bool is_array;
    bool is_cut;
} memory_t;

static void print_memory(tenon_text_t *text, const tenon_type_t *type, memory_t memory);

static void print_string(tenon_text_t *text, const char *bytes, size_t size, bool is_cut)
{
    tenon_print(text, "\"");
    tenon_print_escaped(text, bytes, size);
    tenon_print(text, is_cut ? "\"..." : "\"");
}

static void print_field(tenon_text_t *text, const tenon_item_t *field, memory_t memory)
{
    const tenon_capture_t *capture = memory.capture;
    size_t left = memory.size - (size_t)field->value;
    memory.bytes += field->value;
    memory.size = left < field->size ? left : field->size;
    memory.is_array = field->size != field->type->size;
    memory.is_cut = left < field->size;
    uint64_t offset = field->is_followed && left >= field->type->size
                          ? tenon_load_word(field->type, memory.bytes)
                          : 0;
    if (field->is_hidden) {
        tenon_print(text, "<hidden>");
    } else if (offset >= capture->size && offset < capture->room) {
        const char *string = (const char *)capture->data + offset;
        size_t length = strnlen(string, capture->room - offset);
        print_string(text, string, length, length == TENON_MAX_STRING);
    } else {
        print_memory(text, field->type, memory);
    }
}

static void print_struct(tenon_text_t *text, const tenon_type_t *type, memory_t memory)
{
    const char *separator = "";
    uint64_t outer = memory.tag;
    tenon_print(text, "{");
    for (size_t i = 0; type->item_count == 0 && i < memory.size; i++)
        tenon_print(text, "%02x", (unsigned char)memory.bytes[i]);
    for (uint32_t i = 0; i < type->item_count && !is_full(text); i++) {
        const tenon_item_t *field = &type->items[i];
        memory.tag = tenon_tag_for(type, field, memory.bytes, memory.size, outer);
        if (!tenon_is_in_use(field, memory.tag))
            continue;
        tenon_print(text, "%s%s=", separator, field->name);
        separator = ", ";
        if ((uint64_t)field->value >= memory.size) {
            tenon_print(text, "...");
            break;
        }
        print_field(text, field, memory);
    }
    tenon_print(text, "}");
}

static uint64_t load_scalar(const tenon_type_t *type, const char *bytes)
{
    if (type->form != TENON_FLOAT || type->size != sizeof(float))
        return tenon_load_word(type, bytes);
    float value;
    memcpy(&value, bytes, sizeof value);
    return tenon_float_word(value);
}

static void print_memory(tenon_text_t *text, const tenon_type_t *type, memory_t memory)
{
    if (type->form == TENON_CHAR) {
        print_string(text, memory.bytes, memory.size, memory.is_cut);
        return;
    }
    tenon_print(text, "%s", memory.is_array ? "[" : "");
    for (size_t at = 0; at < memory.size && type->size && !is_full(text); at += type->size) {
        memory_t element = memory;
        element.bytes += at;
        element.size = memory.size - at < type->size ? memory.size - at : type->size;
        tenon_print(text, "%s", at ? ", " : "");
        if (type->form == TENON_STRUCT)
            print_struct(text, type, element);
        else if (element.size == type->size)
            print_word(text, type, load_scalar(type, element.bytes));
    }
    if (memory.is_array)
        tenon_print(text, memory.is_cut ? ", ...]" : "]");
}

const tenon_capture_t *tenon_find_capture(tenon_args_t args, unsigned param, bool is_output)
{
    if (!args.site->params[param].target)
        return NULL;
    size_t at = args.site->param_count * sizeof(uint64_t);
    while (at + sizeof(tenon_capture_t) <= args.size) {
        const tenon_capture_t *capture = (const void *)((const char *)args.words + at);
        at += sizeof *capture + capture->room;
        if (at > args.size || capture->room % 8 || capture->size > capture->room)
            return NULL;
        if (capture->param == param && capture->is_output == is_output)
            return capture->is_filled ? capture : NULL;
    }
    return NULL;
}

void tenon_print_param(tenon_text_t *text, tenon_args_t args, unsigned param, bool is_output)
{
    const tenon_param_t *about = &args.site->params[param];
    const tenon_capture_t *capture = tenon_find_capture(args, param, is_output);
    if (capture)
        print_memory(text, about->target,
                     (memory_t){.capture = capture,
                                .bytes = (const char *)capture->data,
                                .size = capture->size,
                                .tag = about->tag_in ? args.words[about->tag_in - 1] : 0,
                                .is_array = about->length_in || about->length ||
                                            capture->size > about->target->size,
                                .is_cut = capture->is_cut});
    else
        print_word(text, about->type, args.words[param]);
}

bool tenon_is_input(const tenon_param_t *param)
{
    return (param->roles & TENON_READ) || !(param->roles & TENON_WRITTEN);
}

void tenon_print_call(tenon_text_t *text, tenon_args_t args)
{
    const char *separator = "";
    tenon_print(text, "%s(", args.site->name);
    for (unsigned i = 0; i + 1 < args.site->param_count; i++) {
        if (!tenon_is_input(&args.site->params[i]))
            continue;
        tenon_print(text, "%s%s=", separator, args.site->params[i].name);
        tenon_print_param(text, args, i, false);
        separator = ", ";
    }
    tenon_print(text, ")");
}

void tenon_print_outcome(tenon_text_t *text, tenon_args_t args)
{
    unsigned result = args.site->param_count - 1;
    const char *separator = " = ";
    if (args.site->params[result].type->form != TENON_VOID) {
        tenon_print(text, " = ");
        tenon_print_param(text, args, result, true);
        separator = ", ";
    }
    for (unsigned i = 0; i < result; i++) {
        if (!tenon_find_capture(args, i, true))
            continue;
        tenon_print(text, "%s%s=", separator, args.site->params[i].name);
        tenon_print_param(text, args, i, true);
        separator = ", ";
    }
}
