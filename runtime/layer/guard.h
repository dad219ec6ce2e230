/* Keeps the job alive if somebody cuts its trace short, as root can despite the file's mode. */
#ifndef TENON_GUARD_H
#define TENON_GUARD_H

#include "state.h"

#pragma GCC visibility push(hidden)

/* Call the first with the lock held, and the second before the library is unloaded. */
void tenon_guard_files(void);
void tenon_unguard_files(void);

#pragma GCC visibility pop

#endif
