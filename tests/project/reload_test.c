/* NCCL loads and unloads its plugin with each communicator, so nothing may be left behind. */
#include <stddef.h>
#include <stdint.h>

#include <dlfcn.h>
#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nccl_net.h"
#include "tests/support/cmocka.h"

enum {
    WARM_UP = 20,
    ROUNDS = 1000
};

static size_t count_files(const char *pattern)
{
    glob_t found;
    assert_int_equal(glob(pattern, GLOB_NOSORT, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static size_t count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    size_t lines = 0;
    for (int c; (c = getc(maps)) != EOF;)
        lines += c == '\n';
    fclose(maps);
    return lines;
}

static void ignore_log(ncclDebugLogLevel level, unsigned long flags, const char *file, int line,
                       const char *format, ...)
{
    (void)level, (void)flags, (void)file, (void)line, (void)format;
}

static void load_and_unload(const char *path, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (!library)
            fail_msg("%s", dlerror());
        /* v6 has no finalize, so unloading is all that can undo this. */
        const ncclNet_v6_t *net = dlsym(library, "ncclNetPlugin_v6");
        if (net)
            net->init(ignore_log);
        assert_int_equal(dlclose(library), 0);
    }
}

static void leaves_nothing(void **state)
{
    const char *path = *state;
    load_and_unload(path, WARM_UP); /* the loader and the C library keep caches */

    size_t descriptors = count_files("/proc/self/fd/*");
    size_t threads = count_files("/proc/self/task/*");
    size_t mappings = count_mappings();
    size_t heap = mallinfo2().uordblks;
    load_and_unload(path, ROUNDS);

    /* A leak takes at least 32 bytes, or a mapping, each round. The loader's own growth is less. */
    assert_in_range(mallinfo2().uordblks, 0, heap + (size_t)ROUNDS * 16);
    assert_in_range(count_mappings(), 0, mappings + ROUNDS / 10);
    assert_int_equal(count_files("/proc/self/fd/*"), descriptors);
    assert_int_equal(count_files("/proc/self/task/*"), threads);
}

/* Runs in the build folder, where every library that is installed has a soname link. */
int main(void)
{
    glob_t plugins;
    if (glob("{backends,generated}/{,*/}*.so.0", GLOB_BRACE, NULL, &plugins) != 0) {
        fprintf(stderr, "no plugin has been built\n");
        return EXIT_FAILURE;
    }
    struct CMUnitTest tests[plugins.gl_pathc];
    for (size_t i = 0; i < plugins.gl_pathc; i++) {
        char *path = plugins.gl_pathv[i];
        tests[i] = (struct CMUnitTest){
            .name = basename(path), .test_func = leaves_nothing, .initial_state = path};
    }
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    globfree(&plugins);
    return failures;
}
