/* Calls a plugin as late as a thread of a host could: in exit, after every destructor. */
#ifndef TENON_TESTS_SUPPORT_LATE_H
#define TENON_TESTS_SUPPORT_LATE_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    bool (*works)(const void *argument);
    const void *argument;
} late_call_t;

static inline ssize_t make_late_call(void *cookie, const char *bytes, size_t size)
{
    (void)bytes, (void)size;
    const late_call_t *call = cookie;
    _exit(call->works(call->argument) ? 0 : 1);
}

/* In a child of this process. Streams are flushed last of all, so one of those makes the call. */
static inline bool works_after_destructors(bool (*works)(const void *), const void *argument)
{
    late_call_t call = {works, argument};
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        fputc(0, fopencookie(&call, "w", (cookie_io_functions_t){.write = make_late_call}));
        exit(2);
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

#endif
