/*
 * What <family>_callers.h stands on. A caller takes a slot's arguments by name, and calls the
 * plugin's own table in the terms of its version. The program that runs it defines these functions.
 */
#ifndef TENON_CALLER_H
#define TENON_CALLER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In an argument that was left out. The caller then passes what the spec says that others do. */
#define TENON_UNSET INT64_MIN
#pragma GCC diagnostic ignored "-Woverride-init"

/* For the report that names a call. */
typedef struct {
    const char *name;
    enum {
        TENON_IS_SIGNED,
        TENON_IS_UNSIGNED,
        TENON_IS_ADDRESS
    } kind;
    uint64_t value;
} tenon_argument_t;

#define TENON_ARGUMENT(kind, name)                                                                 \
    {                                                                                              \
#name, TENON_IS_##kind, (uint64_t)(name)                                                   \
    }

typedef void tenon_slot_t(void);

#pragma GCC visibility push(default)

int tenon_callee_version(void);

/* Gives the slot, and does not return unless there is one. `arguments` ends with no name. */
tenon_slot_t *tenon_begin_call(const char *slot, const tenon_argument_t *arguments);
void tenon_end_call(bool has_succeeded);

/* Zeroed memory that lasts until the end of this thread's next call. */
void *tenon_scratch(size_t size, const char *name);

/* The plugin's version has no such slot. */
_Noreturn void tenon_no_slot(const char *slot);

#pragma GCC visibility pop

#endif
