/*
 * What a message and a connection cost, counted rather than timed. This program's allocator and
 * mutex functions hide the C library's, for the plugin too.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/nccl_net/host.h"

static const char *path;
static unsigned long calls;

#define COUNTED(type, name, parameters, ...)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        static __typeof__(name) *real;                                                             \
        if (!real)                                                                                 \
            real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                    \
        calls++;                                                                                   \
        return real(__VA_ARGS__);                                                                  \
    }

COUNTED(void *, malloc, (size_t size), size)
COUNTED(void *, calloc, (size_t nmemb, size_t size), nmemb, size)
COUNTED(void *, realloc, (void *ptr, size_t size), ptr, size)
COUNTED(void *, aligned_alloc, (size_t alignment, size_t size), alignment, size)
COUNTED(int, pthread_mutex_lock, (pthread_mutex_t * mutex), mutex)

static void a_message_takes_no_allocation_and_no_lock(void **state)
{
    (void)state;
    for (int version = 2; version <= 12; version += 5) {
        host_load(path, version);
        void *context = host_init(-1);
        calls = 0;
        link_t link = link_open(context);
        assert_true(calls > 0);
        buffer_t from = buffer_new(link.sender, 1 << 20, 1);
        buffer_t to = buffer_new(link.receiver, from.size, 2);
        transfer(from, to, 1);

        calls = 0;
        for (size_t size = 1; size <= from.size; size += size / 4 + 1)
            transfer(from, to, size);
        assert_int_equal(calls, 0);
        buffer_free(from);
        buffer_free(to);
        link_close(link);
        SUCCEED(net->finalize(context));
        host_unload();
    }
}

static void holds_1000_connections_on_a_descriptor_each(void **state)
{
    (void)state;
    enum {
        LINKS = 1000
    };
    static link_t links[LINKS];
    allow_all_descriptors();
    host_load(path, 12);
    void *context = host_init(-1);
    int before = count_descriptors();
    for (int i = 0; i < LINKS; i++)
        links[i] = link_open(context);
    assert_int_equal(count_descriptors(), before + 2 * LINKS);

    for (int i = 0; i < LINKS; i++) {
        buffer_t from = buffer_new(links[i].sender, 64, (uint64_t)i);
        buffer_t to = buffer_new(links[i].receiver, 64, UINT64_MAX);
        transfer(from, to, 64);
        buffer_free(from);
        buffer_free(to);
    }
    for (int i = 0; i < LINKS; i++)
        link_close(links[i]);
    SUCCEED(net->finalize(context));
    host_unload();
}

int main(int argc, char **argv)
{
    path = argv[argc - 1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_takes_no_allocation_and_no_lock),
        cmocka_unit_test(holds_1000_connections_on_a_descriptor_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
