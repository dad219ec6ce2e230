/* Wrapped libraries in a host's process. Takes two plugins, each followed by its wrapper. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>

#include "nccl_net.h"
#include "tests/support/cmocka.h"
#include "tests/support/late.h"

static const char *plugins[2];
static const char *wrappers[2];

static void *open_library(const char *path, int flags)
{
    void *library = dlopen(path, RTLD_NOW | flags);
    if (!library)
        fail_msg("%s", dlerror());
    return library;
}

static const ncclNet_v8_t *start_v8(void *library)
{
    const ncclNet_v8_t *net = dlsym(library, "ncclNetPlugin_v8");
    assert_non_null(net);
    assert_int_equal(net->init(NULL), ncclSuccess);
    return net;
}

static void own_versions_are_served_from_own_tables(void **state)
{
    (void)state;
    void *wrapper = open_library(wrappers[0], RTLD_LOCAL);
    void *plugin = open_library(plugins[0], RTLD_NOLOAD);
    const ncclNet_v4_t *offered = dlsym(wrapper, "ncclNetPlugin_v4");
    const ncclNet_v4_t *own = dlsym(plugin, "ncclNetPlugin_v4");

    assert_string_equal(offered->name, "not started");
    assert_int_equal(offered->init(NULL), ncclSuccess);
    /* `init` wrote to the plugin's own table, and not to ours of the same name. */
    assert_string_equal(own->name, "first");
    assert_string_equal(offered->name, "first");
    assert_ptr_equal(offered->getProperties, own->getProperties);
    assert_ptr_equal(offered->isend, own->isend);
    dlclose(plugin);
    dlclose(wrapper);
}

static void other_symbols_resolve(void **state)
{
    (void)state;
    void *wrapper = open_library(wrappers[0], RTLD_LOCAL);
    assert_string_equal(*(char **)dlsym(wrapper, "vendorTelemetry_v1"), "first telemetry");
    assert_null(dlsym(wrapper, "ncclGinPlugin_v13"));
    dlclose(wrapper);
}

static void two_wrappers_keep_apart(void **state)
{
    (void)state;
    void *first = open_library(wrappers[0], RTLD_LOCAL);
    void *second = open_library(wrappers[1], RTLD_GLOBAL);
    const ncclNet_v8_t *first_net = start_v8(first);
    const ncclNet_v8_t *second_net = start_v8(second);
    assert_string_equal(first_net->name, "first");
    assert_string_equal(second_net->name, "second");

    dlclose(first);
    ncclNetProperties_v8_t properties;
    assert_int_equal(second_net->getProperties(0, &properties), ncclSuccess);
    assert_string_equal(properties.name, "unix");
    dlclose(second);
}

static void closing_unloads_the_plugin(void **state)
{
    (void)state;
    for (int round = 0; round < 3; round++) {
        void *wrapper = open_library(wrappers[0], RTLD_LOCAL);
        assert_string_equal(start_v8(wrapper)->name, "first");
        dlclose(wrapper);
        assert_null(dlopen(wrappers[0], RTLD_NOW | RTLD_NOLOAD));
        assert_null(dlopen(plugins[0], RTLD_NOW | RTLD_NOLOAD));
    }
}

static bool has_a_device(const void *table)
{
    ncclNetProperties_v8_t properties;
    return ((const ncclNet_v8_t *)table)->getProperties(0, &properties) == ncclSuccess;
}

static void a_child_of_fork_can_call_until_it_has_exited(void **state)
{
    (void)state;
    void *wrapper = open_library(wrappers[0], RTLD_LOCAL);
    assert_true(works_after_destructors(has_a_device, start_v8(wrapper)));
    dlclose(wrapper);
}

/* The second wrapper's shims then get the number, and so the path, that the first one's had. */
static void the_host_may_close_and_reuse_every_descriptor(void **state)
{
    (void)state;
    closefrom(3);
    void *first = open_library(wrappers[0], RTLD_LOCAL);
    closefrom(3);
    void *second = open_library(wrappers[1], RTLD_LOCAL);
    assert_ptr_not_equal(start_v8(first)->getProperties, start_v8(second)->getProperties);
    closefrom(3);
    int reused = open("/dev/null", O_RDONLY);
    assert_true(has_a_device(start_v8(first)));
    dlclose(first);
    assert_true(has_a_device(start_v8(second)));
    dlclose(second);
    assert_int_equal(close(reused), 0);
}

/* A daemon expects its next files to become those, and what it prints must not reach the shims. */
static void closed_standard_descriptors_stay_free(void **state)
{
    (void)state;
    int input = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    void *wrapper = open_library(wrappers[0], RTLD_LOCAL);
    assert_int_equal(dup(input), STDIN_FILENO);
    close(input);
    dlclose(wrapper);
}

/* A host that has kept a stale number may cut its file short, which would unmap the code. */
static void the_shims_cannot_be_overwritten(void **state)
{
    (void)state;
    closefrom(3);
    void *wrapper = open_library(wrappers[0], RTLD_LOCAL);
    assert_int_not_equal(fcntl(3, F_GETFD), -1);
    assert_int_equal(ftruncate(3, 0), -1);
    assert_true(has_a_device(start_v8(wrapper)));
    dlclose(wrapper);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    for (int i = 0; i < 2; i++) {
        plugins[i] = argv[2 * i + 1];
        wrappers[i] = argv[2 * i + 2];
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_versions_are_served_from_own_tables),
        cmocka_unit_test(other_symbols_resolve),
        cmocka_unit_test(two_wrappers_keep_apart),
        cmocka_unit_test(closing_unloads_the_plugin),
        cmocka_unit_test(a_child_of_fork_can_call_until_it_has_exited),
        cmocka_unit_test(the_host_may_close_and_reuse_every_descriptor),
        cmocka_unit_test(closed_standard_descriptors_stay_free),
        cmocka_unit_test(the_shims_cannot_be_overwritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
