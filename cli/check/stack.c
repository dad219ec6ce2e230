/* Catches a plugin that uses or hands out its local variables after their call has returned. */
#include <string.h>

#include "cli/check/runner.h"

enum {
    WATCHED_BYTES = 1 << 20, /* the kernel maps nothing else this close below the main stack */
    REUSED_BYTES = 16 << 10
};

static _Thread_local uintptr_t stack_top;

void stack_begin(const void *top)
{
    stack_top = (uintptr_t)top;
}

static void refuse_below(uintptr_t limit, uintptr_t pointer, const char *name)
{
    CHECK(!stack_top || pointer >= limit || pointer < stack_top - WATCHED_BYTES,
          "%s points into the stack of a call that has returned", name);
}

void check_lasting(const void *pointer, const char *name)
{
    refuse_below(stack_top, (uintptr_t)pointer, name);
}

void stack_check_output(const void *output, size_t size, const char *name, const void *caller)
{
    uintptr_t pointer = 0;
    if (size == sizeof pointer)
        memcpy(&pointer, output, size);
    refuse_below((uintptr_t)caller, pointer, name);
}

__attribute__((noinline, no_sanitize_address)) void stack_reuse(void)
{
    char frames[REUSED_BYTES];
    memset(frames, CHECK_POISON, sizeof frames);
    __asm__ volatile("" : : "r"(frames) : "memory");
}
