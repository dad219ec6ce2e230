/* TENON_FUZZ_SCALE makes a fuzzing test that many times longer, and TENON_FUZZ_SEED another. */
#ifndef TESTS_SUPPORT_FUZZ_H
#define TESTS_SUPPORT_FUZZ_H

#include <stdint.h>
#include <stdlib.h>

static inline uint64_t fuzz_setting(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : 1;
}

#define FUZZ_ROUNDS(usual) ((usual)*fuzz_setting("TENON_FUZZ_SCALE"))
#define FUZZ_SEED fuzz_setting("TENON_FUZZ_SEED")

#endif
