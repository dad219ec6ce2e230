/* Traced libraries that share a process, come and go, and are still in use at exit. */
#include <stddef.h>
#include <stdint.h>

#include <dlfcn.h>
#include <glob.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "nccl_net.h"
#include "tests/support/cmocka.h"

static char **paths; /* two libraries, each with the mock */
static char folder[] = "/tmp/tenon-libraries.XXXXXX";

static const ncclNet_v12_t *load(int which, void **library)
{
    *library = dlopen(paths[which], RTLD_NOW | RTLD_GLOBAL);
    assert_non_null(*library);
    return dlsym(*library, "ncclNetPlugin_v12");
}

static void *use(void *table)
{
    const ncclNet_v12_t *net = table;
    void *context;
    return net->init(&context, 0, NULL, NULL, NULL) || net->finalize(context) ? NULL : table;
}

static size_t count_matches(const char *pattern, bool removes)
{
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    for (size_t i = 0; removes && i < count; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static size_t take_traces(void)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s/*.tenon", folder);
    return count_matches(pattern, true);
}

static int count_mappings(const char *name)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    int count = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);)
        count += strstr(line, name) != NULL;
    fclose(maps);
    return count;
}

static void load_use_and_unload(void)
{
    void *libraries[2];
    const ncclNet_v12_t *tables[] = {load(0, &libraries[0]), load(1, &libraries[1])};
    pthread_t thread;
    pthread_create(&thread, NULL, use, (void *)tables[0]);
    pthread_join(thread, NULL);
    assert_non_null(use((void *)tables[0]));
    assert_non_null(use((void *)tables[1]));
    assert_true(count_mappings(folder) >= 6);
    dlclose(libraries[0]);
    assert_non_null(use((void *)tables[1]));
    dlclose(libraries[1]);
    assert_int_equal(take_traces(), 2);
}

static pthread_key_t next_key(void)
{
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_key_delete(key);
    return key;
}

static void unloading_leaves_nothing(void **state)
{
    (void)state;
    for (int i = 0; i < 10; i++) /* until the loader's and malloc's own caches are full */
        load_use_and_unload();
    size_t descriptors = count_matches("/proc/self/fd/*", false);
    size_t heap = mallinfo2().uordblks;
    pthread_key_t key = next_key();
    for (int i = 0; i < 40; i++)
        load_use_and_unload();
    assert_int_equal(count_mappings(folder), 0);
    assert_int_equal(count_mappings("libtraced"), 0);
    assert_int_equal(count_matches("/proc/self/fd/*", false), descriptors);
    assert_int_equal(next_key(), key);
    assert_true(mallinfo2().uordblks < heap + 16384);

    /* A handler for fork or exit that had stayed would now run in unmapped code. */
    fflush(NULL);
    int status;
    if (fork() == 0)
        exit(0);
    wait(&status);
    assert_int_equal(status, 0);
}

static atomic_long calls;

static void *call_for_ever(void *table)
{
    for (int count;; calls++)
        ((const ncclNet_v12_t *)table)->devices(&count);
    return NULL;
}

/* Streams are flushed last of all at exit, after every destructor. */
static ssize_t outlast_destructors(void *cookie, const char *bytes, size_t size)
{
    (void)cookie, (void)bytes;
    for (long enough = calls + 1000; calls < enough;)
        sched_yield();
    return (ssize_t)size;
}

static void a_thread_may_call_during_exit(void **state)
{
    (void)state;
    fflush(NULL);
    if (fork() == 0) {
        alarm(60);
        signal(SIGSEGV, SIG_DFL);
        void *library;
        pthread_t thread;
        pthread_create(&thread, NULL, call_for_ever, (void *)load(0, &library));
        while (!calls)
            sched_yield();
        fputc('x', fopencookie(NULL, "w", (cookie_io_functions_t){.write = outlast_destructors}));
        exit(0);
    }
    int status;
    wait(&status);
    assert_int_equal(status, 0);
    assert_int_equal(take_traces(), 1);
}

int main(int argc, char **argv)
{
    if (argc != 3 || !mkdtemp(folder))
        return 2;
    paths = argv + 1;
    setenv("TENON_TRACE", folder, 1);
    setenv("TENON_VALIDATE", "abort", 1);
    setenv("TENON_FAULT", "isend=stall@5", 1);
    const struct CMUnitTest tests[] = {cmocka_unit_test(unloading_leaves_nothing),
                                       cmocka_unit_test(a_thread_may_call_during_exit)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    take_traces();
    rmdir(folder);
    return failures;
}
