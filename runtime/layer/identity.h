/* What a trace says of the process that wrote it. */
#ifndef TENON_IDENTITY_H
#define TENON_IDENTITY_H

#include "state.h"

#pragma GCC visibility push(hidden)

/* TENON_NO_RANK, for either, if no launcher says. */
int tenon_launcher_rank(int *rank_count);

/* Sets the header's `process`, `machine` and `launch`. */
void tenon_identify(tenon_header_t *header);

#pragma GCC visibility pop

#endif
