/* What the layers of one library share: a lock, their list, the families, and stderr. */
#ifndef TENON_PROCESS_H
#define TENON_PROCESS_H

#include "state.h"

#pragma GCC visibility push(hidden)

/* It covers what is rare: a new thread, a new place for an object, fork. */
void tenon_lock_tracers(void);
void tenon_unlock_tracers(void);

extern tenon_tracer_t *tenon_tracers;

/* The library's families, up to a NULL. */
const tenon_description_t *const *tenon_declared(void);

__attribute__((format(printf, 1, 2))) void tenon_say(const char *format, ...);

/* Call the first, with the lock held, once the program is under way. */
void tenon_watch_for_exit(void);
void tenon_note_exiting(void *unused);
bool tenon_is_exiting(void);

#pragma GCC visibility pop

#endif
