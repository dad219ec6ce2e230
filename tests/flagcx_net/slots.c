/* The net adaptor, called in the ways that FlagCX does and a careful host would not. */
#include <dirent.h>
#include <dlfcn.h>
#include <string.h>

#include "flagcx_net.h"
#include "tests/support/cmocka.h"
#include "tests/support/late.h"

static const char *path;

typedef struct {
    void *library;
    const struct flagcxNetAdaptor_v1 *net;
    void *listener, *sender, *receiver;
} pair_t;

/* FlagCX allocates 64 bytes for a handle, and keeps a pointer in the last 8. */
static pair_t connect_pair(void)
{
    pair_t pair = {.library = dlopen(path, RTLD_NOW)};
    pair.net = dlsym(pair.library, "flagcxNetAdaptorPlugin_v1");
    char handle[FLAGCX_NET_HANDLE_MAXSIZE];
    memset(handle, 7, sizeof handle);
    assert_false(pair.net->init() || pair.net->init() ||
                 pair.net->listen(0, handle, &pair.listener));
    for (size_t i = FLAGCX_NET_HANDLE_USABLE; i < sizeof handle; i++)
        assert_int_equal(handle[i], 7);
    while (!pair.sender || !pair.receiver) {
        handle[FLAGCX_NET_HANDLE_USABLE]++;
        assert_false(!pair.sender && pair.net->connect(0, handle, &pair.sender));
        assert_false(!pair.receiver && pair.net->accept(pair.listener, &pair.receiver));
    }
    return pair;
}

static void close_pair(pair_t pair)
{
    assert_false(pair.net->closeSend(pair.sender) || pair.net->closeRecv(pair.receiver) ||
                 pair.net->closeListen(pair.listener) || dlclose(pair.library));
}

/* Gives the result of the receive, whose size is followed by `padding`. */
static flagcxResult_t send_eight_bytes(pair_t pair, int room, int padding)
{
    char memory[16] = "message", *to = memory + 8;
    void *region, *send, *receive, *flush = NULL;
    _Alignas(size_t) int size[2] = {room, padding};
    int sent = 0, received = 0;
    assert_false(pair.net->regMr(pair.sender, memory, sizeof memory, FLAGCX_PTR_HOST, 0, &region));
    assert_false(pair.net->irecv(pair.receiver, 1, (void **)&to, (size_t *)size, &(int){0}, &region,
                                 NULL, &receive));
    assert_false(pair.net->isend(pair.sender, memory, 8, 0, region, NULL, &send));
    flagcxResult_t result = flagcxSuccess;
    while (!result && !(sent && received)) {
        if (!sent)
            pair.net->test(send, &sent, NULL);
        if (!received)
            result = pair.net->test(receive, &received, NULL);
    }
    if (!result) {
        assert_string_equal(to, "message");
        assert_false(pair.net->iflush(pair.receiver, 1, (void **)&to, size, &region, &flush));
        assert_true((uintptr_t)flush > 1);
        received = 0;
        assert_false(pair.net->test(flush, &received, size));
        assert_true(received);
    }
    assert_false(pair.net->deregMr(pair.sender, region));
    return result;
}

static void the_padding_after_a_size_is_not_part_of_it(void **state)
{
    (void)state;
    pair_t pair = connect_pair();
    assert_int_equal(send_eight_bytes(pair, 8, -1), flagcxSuccess);
    assert_int_equal(send_eight_bytes(pair, 4, -1), flagcxInvalidUsage);
    close_pair(pair);
}

static void what_it_cannot_do_is_refused_or_left_out(void **state)
{
    (void)state;
    pair_t pair = connect_pair();
    void *request = &request;
    assert_true(!pair.net->iput && !pair.net->iget && !pair.net->iputSignal);
    assert_int_equal(pair.net->getDevFromName("nothing", &(int){0}), flagcxInvalidArgument);
    assert_int_equal(pair.net->irecv(pair.receiver, 2, NULL, NULL, NULL, NULL, NULL, &request),
                     flagcxInvalidArgument);
    assert_null(request);
    assert_null(dlsym(pair.library, "ncclNetPlugin_v12"));
    close_pair(pair);
}

static void gpu_memory_is_left_for_flagcx_to_stage(void **state)
{
    (void)state;
    pair_t pair = connect_pair();
    void *region = &region;
    assert_false(pair.net->regMr(pair.sender, &pair, sizeof pair, FLAGCX_PTR_CUDA, 0, &region));
    assert_null(region);
    close_pair(pair);
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* There is no finalize. */
static void closing_the_library_ends_an_unfinished_connect(void **state)
{
    (void)state;
    int before = count_descriptors();
    pair_t pair = connect_pair();
    char handle[FLAGCX_NET_HANDLE_USABLE];
    void *listener = NULL, *sender = NULL;
    assert_false(pair.net->listen(0, handle, &listener) || pair.net->closeListen(listener) ||
                 pair.net->connect(0, handle, &sender));
    assert_null(sender);
    close_pair(pair);
    assert_int_equal(count_descriptors(), before);
}

static bool has_a_device(const void *pair)
{
    flagcxNetProperties_v1_t properties;
    return ((const pair_t *)pair)->net->getProperties(0, &properties) == flagcxSuccess;
}

static void exit_leaves_the_devices_to_threads_that_still_run(void **state)
{
    (void)state;
    pair_t pair = connect_pair();
    assert_true(works_after_destructors(has_a_device, &pair));
    close_pair(pair);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_padding_after_a_size_is_not_part_of_it),
        cmocka_unit_test(what_it_cannot_do_is_refused_or_left_out),
        cmocka_unit_test(gpu_memory_is_left_for_flagcx_to_stage),
        cmocka_unit_test(closing_the_library_ends_an_unfinished_connect),
        cmocka_unit_test(exit_leaves_the_devices_to_threads_that_still_run),
    };
    path = argv[argc - 1];
    return cmocka_run_group_tests(tests, NULL, NULL);
}
