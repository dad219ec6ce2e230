/* Decodes and prints recorded calls, for the runtime's reports and for `tenon trace` alike. */
#ifndef TENON_VALUES_H
#define TENON_VALUES_H

#include "tenon_layer.h"
#include "trace_format.h"

#pragma GCC visibility push(hidden)

/* Text that is cut short when its buffer is full. */
typedef struct {
    char *start;
    size_t size;
    size_t length;
} tenon_text_t;

#define TENON_TEXT(size)                                                                           \
    {                                                                                              \
        (char[size]){""}, size, 0                                                                  \
    }

__attribute__((format(printf, 2, 3))) void tenon_print(tenon_text_t *text, const char *format, ...);

/* Appends untrusted bytes up to a NUL as printable ASCII, with C's escapes. */
void tenon_print_escaped(tenon_text_t *text, const char *bytes, size_t size);

/* A call's words and captures. Only the words are sure to be there, and sound. */
typedef struct {
    const tenon_site_t *site;
    const uint64_t *words;
    size_t size;
} tenon_args_t;

static inline bool tenon_is_signed(const tenon_type_t *type)
{
    return type->form == TENON_SIGNED || type->form == TENON_ENUM;
}

/* The word for an integer or pointer in memory. */
static inline uint64_t tenon_load_word(const tenon_type_t *type, const void *address)
{
    uint64_t word = 0;
    if (type->size == 8) {
        memcpy(&word, address, 8);
        return word;
    }
    if (type->size == 4)
        memcpy(&word, address, 4);
    else if (type->size == 2)
        memcpy(&word, address, 2);
    else if (type->size == 1)
        memcpy(&word, address, 1);
    else
        return 0;
    uint64_t sign = tenon_is_signed(type) ? 1ull << (8 * type->size - 1) : 0;
    return (word ^ sign) - sign;
}

static inline bool tenon_is_busy(const tenon_site_t *site, uint64_t result)
{
    return (site->traits & TENON_HAS_BUSY) && (int64_t)result == site->busy;
}

static inline bool tenon_is_error(const tenon_site_t *site, uint64_t result)
{
    return (site->traits & TENON_HAS_OK) && (int64_t)result != site->ok &&
           !tenon_is_busy(site, result);
}

/* The tag that holds for one field of a struct: another of its fields, or else `outer`. */
static inline uint64_t tenon_tag_for(const tenon_type_t *type, const tenon_item_t *field,
                                     const char *bytes, size_t size, uint64_t outer)
{
    if (!field->tag_in)
        return outer;
    const tenon_item_t *tag = &type->items[field->tag_in - 1];
    bool is_there = (uint64_t)tag->value < size && tag->type->size <= size - (size_t)tag->value;
    return is_there ? tenon_load_word(tag->type, bytes + tag->value) : outer;
}

static inline bool tenon_is_in_use(const tenon_item_t *field, uint64_t tag)
{
    for (uint32_t i = 0; i < field->when_count; i++)
        if (field->when[i] == (int64_t)tag)
            return true;
    return !field->is_arm;
}

/* The name of an integer's value, or NULL. */
const char *tenon_name_of(const tenon_type_t *type, uint64_t word);

/* What was recorded behind a parameter, or NULL. */
const tenon_capture_t *tenon_find_capture(tenon_args_t args, unsigned param, bool is_output);

/* Prints a parameter's capture if it has one, or else its word. */
void tenon_print_param(tenon_text_t *text, tenon_args_t args, unsigned param, bool is_output);

/* Whether a parameter has something to show going in. A pure output does not. */
bool tenon_is_input(const tenon_param_t *param);

/* Prints `slot(a=1, b=2)`. */
void tenon_print_call(tenon_text_t *text, tenon_args_t args);

/* Prints ` = RESULT, c=3`. */
void tenon_print_outcome(tenon_text_t *text, tenon_args_t args);

#pragma GCC visibility pop

#endif
