/*
 * Tells exit from dlclose, which both run a library's destructors. At exit other threads may still
 * be inside the plugin, its C++ globals may be gone, and the process may be a child of fork: so
 * then nothing is released.
 *
 * An atexit handler runs before the destructors at exit, and after them at dlclose. That holds only
 * if it was registered after main began, so a library that is loaded with the program needs a
 * second one, at its first call.
 */
static bool tenon_is_exiting, tenon_is_unloading;

/* What atexit does in a library. Sanitizers replace atexit with one that outlives dlclose. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __cxa_atexit(void (*function)(void *), void *argument, void *library);
extern TENON_HIDDEN void *__dso_handle;
/* NOLINTEND(bugprone-reserved-identifier) */

__attribute__((destructor)) static void tenon_note_unloading(void)
{
    __atomic_store_n(&tenon_is_unloading, true, __ATOMIC_RELAXED);
}

static void tenon_note_exit(void *unused)
{
    __atomic_store_n(&tenon_is_exiting, !tenon_is_unloading, __ATOMIC_RELAXED);
}

__attribute__((cold, noinline)) static void tenon_watch_exit(bool *watching)
{
    if (!__atomic_exchange_n(watching, true, __ATOMIC_RELAXED) &&
        !__atomic_load_n(&tenon_is_unloading, __ATOMIC_RELAXED))
        __cxa_atexit(tenon_note_exit, NULL, &__dso_handle);
}

static void tenon_note_open(void)
{
    static bool watching;
    tenon_watch_exit(&watching);
}

static inline void tenon_note_call(void)
{
    static bool watching;
    if (!__atomic_load_n(&watching, __ATOMIC_RELAXED))
        tenon_watch_exit(&watching);
}
