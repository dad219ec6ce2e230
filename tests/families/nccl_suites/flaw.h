/* The plugins in this folder are sound, but for the one flaw that $FLAW names. */
#ifndef TESTS_FAMILIES_FLAW_H
#define TESTS_FAMILIES_FLAW_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static inline bool flaw(const char *name)
{
    const char *chosen = getenv("FLAW");
    return chosen && strcmp(chosen, name) == 0;
}

#endif
