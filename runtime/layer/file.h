/* The trace file, and the blocks of memory that stand in for it. */
#ifndef TENON_FILE_H
#define TENON_FILE_H

#include "state.h"

#pragma GCC visibility push(hidden)

bool tenon_file_configure(tenon_file_t *file, tenon_text_t *error);
void tenon_file_create(tenon_tracer_t *tracer);

/* Call it with the lock held. If there is no room, it gives NULL and the trace notes `loss`. */
tenon_block_t *tenon_file_grow(tenon_file_t *file, uint32_t magic, size_t size, tenon_loss_t loss);
void tenon_file_note_loss(tenon_file_t *file, tenon_loss_t loss);

tenon_block_t *tenon_private_block(tenon_file_t *file);

/* Puts zeroed memory in place of the file. The addresses stay valid for calls in progress. */
void tenon_file_unmap(tenon_file_t *file);
void tenon_file_disown(tenon_file_t *file);
void tenon_file_release(tenon_file_t *file);

#pragma GCC visibility pop

#endif
