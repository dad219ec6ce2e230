/* The few lines of cmocka that these tests need, for GPU machines that have nothing installed. */
#ifndef TENON_TESTS_HARNESS_H
#define TENON_TESTS_HARNESS_H

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/device/device.h"

#define SKIPPED 77
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Said with a failure, to name the case that a loop had reached. */
__attribute__((weak)) char test_context[256];

static inline void expect_equal(long long got, long long wanted, const char *text, const char *file,
                                int line)
{
    if (got == wanted)
        return;
    printf("%s:%d: %s is %lld, not %lld. %s\n", file, line, text, got, wanted, test_context);
    fflush(stdout);
    _Exit(EXIT_FAILURE);
}

#define EXPECT_EQUAL(got, wanted)                                                                  \
    expect_equal((long long)(got), (long long)(wanted), #got, __FILE__, __LINE__)
#define EXPECT(condition) expect_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define OK(call) expect_equal((long long)(call), 0, #call, __FILE__, __LINE__)

#define RUN(test) (printf("%s\n", #test), fflush(stdout), test_context[0] = '\0', test())

/* Runs this program again, with `fd` as its descriptor `as`, and expects it to succeed. */
static inline void run_self(char *const arguments[], int fd, int as)
{
    posix_spawn_file_actions_t actions;
    OK(posix_spawn_file_actions_init(&actions));
    OK(posix_spawn_file_actions_adddup2(&actions, fd, as));
    pid_t child = 0;
    int status = -1;
    OK(posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environ));
    EXPECT_EQUAL(waitpid(child, &status, 0), child);
    OK(status);
    posix_spawn_file_actions_destroy(&actions);
}

static inline int count_devices_or_skip(const tenon_device_t *runtime)
{
    int count = 0;
    OK(runtime->count(&count));
    if (count == 0) {
        printf("skipped: there is no %s device\n", runtime->name);
        exit(SKIPPED);
    }
    return count;
}

#endif
