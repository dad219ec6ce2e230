/* The trace file, and the blocks of memory that stand in for it. */
#ifndef TENON_FILE_H
#define TENON_FILE_H

#include "state.h"

#pragma GCC visibility push(hidden)

bool tenon_file_configure(tenon_file_t *file, tenon_text_t *error);
void tenon_file_create(tenon_tracer_t *tracer);
tenon_block_t *tenon_file_grow(tenon_file_t *file, uint32_t magic);
tenon_block_t *tenon_private_block(tenon_file_t *file);
void tenon_file_disown(tenon_file_t *file);
void tenon_file_release(tenon_file_t *file);

#pragma GCC visibility pop

#endif
