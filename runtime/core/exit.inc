/*
 * Tells exit from dlclose, which both run a library's destructors. At exit other threads may still
 * be inside the plugin, its C++ globals may be gone, and the process may be a child of fork: so
 * then nothing is released.
 *
 * An atexit handler runs before the destructors at exit, and after them at dlclose. That holds only
 * if it was registered after main began, so a second one is registered at the first call. A library
 * that was loaded with the program needs neither: it is never unloaded.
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

__attribute__((cold, noinline)) static void tenon_register_once(bool *registered)
{
    if (!__atomic_exchange_n(registered, true, __ATOMIC_RELAXED) &&
        !__atomic_load_n(&tenon_is_unloading, __ATOMIC_RELAXED))
        __cxa_atexit(tenon_note_exit, NULL, &__dso_handle);
}

static void tenon_note_open(void)
{
    static bool registered;
    tenon_register_once(&registered);
}

static inline void tenon_note_call(void)
{
    static bool registered;
    if (!__atomic_load_n(&registered, __ATOMIC_RELAXED))
        tenon_register_once(&registered);
}

/* The start of dl_phdr_info. <link.h> has too many plain names to share a file with any family. */
typedef struct {
    const char *base;
    const char *path;
} tenon_loaded_t;

int tenon_each_loaded(int (*visit)(const tenon_loaded_t *, size_t, void *),
                      void *argument) __asm__("dl_iterate_phdr");
extern TENON_HIDDEN __attribute__((weak)) const char tenon_own_base[] __asm__("__ehdr_start");

typedef struct {
    bool has_program; /* the list of dlmopen's namespace has none */
    bool has_this_library;
} tenon_seen_t;

static int tenon_stop_at_linker(const tenon_loaded_t *loaded, size_t size, void *argument)
{
    tenon_seen_t *seen = argument;
    seen->has_program |= !*loaded->path;
    seen->has_this_library |= *loaded->path && loaded->base == tenon_own_base;
    return strstr(loaded->path, "/ld-linux") != NULL;
}

/* What is preloaded, or linked to the program, is listed ahead of the dynamic linker. */
static bool tenon_came_with_program(void)
{
    tenon_seen_t seen = {false, false};
    return tenon_each_loaded(tenon_stop_at_linker, &seen) && seen.has_program &&
           seen.has_this_library;
}
