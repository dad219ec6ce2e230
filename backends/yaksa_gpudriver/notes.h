/*
 * yaksa keeps a pointer for the driver in each type and info, but where depends on which drivers
 * its build has. So this driver keeps notes of its own, and fits every build. A note starts with
 * the address that it is about.
 */
#ifndef TENON_BACKENDS_YAKSA_NOTES_H
#define TENON_BACKENDS_YAKSA_NOTES_H

void *find_note(const void *address);

/* Gives the note that is kept: another thread's if that came first, or NULL for want of memory. */
void *add_note(void *note);

void *take_note(const void *address);

#endif
