#include "process.h"

#include <stdarg.h>
#include <stdlib.h>

#define MAX_FAMILIES 64

/* Each library has its own copy of the runtime, and so of these. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const tenon_description_t *declared[MAX_FAMILIES + 1];
static bool is_exiting;
tenon_tracer_t *tenon_tracers;

void tenon_lock_tracers(void)
{
    pthread_mutex_lock(&lock);
}

void tenon_unlock_tracers(void)
{
    pthread_mutex_unlock(&lock);
}

void tenon_declare_family(const tenon_description_t *description)
{
    size_t count = 0;
    while (declared[count] && declared[count] != description)
        count++;
    if (count < MAX_FAMILIES)
        declared[count] = description;
}

const tenon_description_t *const *tenon_declared(void)
{
    return declared;
}

void tenon_say(const char *format, ...)
{
    char message[TENON_MAX_RECORD];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "tenon: %s\n", message);
}

void tenon_note_exiting(void *unused)
{
    (void)unused;
    POKE(is_exiting, true);
}

/*
 * A ladder is closed from a destructor, which cannot tell dlclose from exit; but at exit other
 * threads may still be calling. A handler that is registered once the program is under way runs
 * before the destructors at exit, and after them at dlclose. Sanitizers replace atexit with one
 * that outlives the library, so this goes beneath it.
 */
void tenon_watch_for_exit(void)
{
    extern int __cxa_atexit(void (*)(void *), void *, void *);
    extern void *__dso_handle;
    static bool is_watching;
    if (!is_watching)
        is_watching = __cxa_atexit(tenon_note_exiting, NULL, (void *)&__dso_handle) == 0;
}

bool tenon_is_exiting(void)
{
    return PEEK(is_exiting);
}
