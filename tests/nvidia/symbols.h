/*
 * Reaches the local symbols of a library that has not been stripped. Changes are made to this
 * process's mapping, never to the file. Every failure ends the process with a message. x86-64 only.
 */
#ifndef TENON_TESTS_NVIDIA_SYMBOLS_H
#define TENON_TESTS_NVIDIA_SYMBOLS_H

#include <stddef.h>

typedef struct {
    const char *name;
    void *address;
    size_t size;
} local_symbol_t;

/* dlopen, for good. */
void *library_load(const char *path);

local_symbol_t library_symbol(void *library, const char *name);

/*
 * Redirects each function whose name starts with `prefix` to what `replacement` gives for its name.
 * If that is NULL, a call of the function ends the process and names it.
 */
void library_redirect(void *library, const char *prefix, void *(*replacement)(const char *name));

#endif
