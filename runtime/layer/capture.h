/* Copies the memory behind pointer arguments into a record. */
#ifndef TENON_CAPTURE_H
#define TENON_CAPTURE_H

#include "state.h"

#pragma GCC visibility push(hidden)

/* Both give the end of what they wrote, which is never past `limit`. */
char *tenon_capture_inputs(const tenon_call_t *call, char *at, const char *limit);
char *tenon_reserve_outputs(const tenon_call_t *call, char *at, const char *limit);

void tenon_capture_outputs(const tenon_call_t *call);
uint64_t tenon_digest(const void *bytes, size_t size);

#pragma GCC visibility pop

#endif
