/*
 * Makes each call of a plugin's life fail in turn, at every version, and cleans up as a host would.
 * Nothing may be left: this counts descriptors, and the sanitizers find memory.
 * The argument is a TCP plugin that has the layer.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/nccl_net/host.h"

static const char *path;

typedef struct {
    bool started;
    void *context;
    void *listener;
    link_t link;
    void *from_handle;
    void *to_handle;
    char from[64];
    char to[64];
} life_t;

#define TRY(call)                                                                                  \
    do {                                                                                           \
        if ((call) != ncclSuccess)                                                                 \
            return false;                                                                          \
    } while (0)

static bool set_up(life_t *life)
{
    ncclNetCommConfig_v12_t config = {.trafficClass = -1};
    TRY(net->init(&life->context, 1, &config, host_log, NULL));
    life->started = true;
    TRY(net->devices(&(int){0}));
    TRY(net->getProperties(0, &(ncclNetProperties_v12_t){0}));

    handle_t handle = {0};
    TRY(net->listen(life->context, 0, &handle, &life->listener));
    UNTIL (life->link.sender)
        TRY(net->connect(life->context, 0, &handle, &life->link.sender, NULL));
    UNTIL (life->link.receiver)
        TRY(net->accept(life->listener, &life->link.receiver, NULL));
    TRY(net->regMr(life->link.sender, life->from, 64, NCCL_PTR_HOST, &life->from_handle));
    TRY(net->regMr(life->link.receiver, life->to, 64, NCCL_PTR_HOST, &life->to_handle));
    return true;
}

static bool move_data(life_t *life)
{
    void *receive = NULL, *send = NULL, *flush = NULL, *to = life->to, *profile = NULL;
    TRY(net->irecv(life->link.receiver, 1, &to, &(size_t){64}, &(int){0}, &life->to_handle,
                   &profile, &receive));
    TRY(net->isend(life->link.sender, life->from, 64, 0, life->from_handle, NULL, &send));
    TRY(finish(send, NULL));
    TRY(finish(receive, NULL));
    TRY(net->iflush(life->link.receiver, 1, &to, &(int){64}, &life->to_handle, &flush));
    return true;
}

/* A fault keeps the call from the plugin, so releasing works at the second try. */
#define RELEASE(call) (whole &= (call) == ncclSuccess || (SUCCEED(call), false))

static bool tear_down(const life_t *life)
{
    bool whole = true;
    if (life->from_handle)
        RELEASE(net->deregMr(life->link.sender, life->from_handle));
    if (life->to_handle)
        RELEASE(net->deregMr(life->link.receiver, life->to_handle));
    if (life->link.sender)
        RELEASE(net->closeSend(life->link.sender));
    if (life->link.receiver)
        RELEASE(net->closeRecv(life->link.receiver));
    if (life->listener)
        RELEASE(net->closeListen(life->listener));
    if (life->started)
        RELEASE(net->finalize(life->context));
    return whole;
}

/* Gives whether every call succeeded. */
static bool live(int version, const char *fault)
{
    /* The plugin reads this as it is loaded. The host's own layer must not. */
    setenv("TENON_FAULT", fault, 1);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    unsetenv("TENON_FAULT");
    host_load(path, version);
    life_t life = {0};
    bool whole = set_up(&life) && move_data(&life);
    whole &= tear_down(&life);
    host_unload();
    dlclose(library);
    return whole;
}

static void no_failure_leaves_anything_behind(void **state)
{
    (void)state;
    static const struct {
        const char *slot;
        int call;
    } faults[] = {
        {"init", 1},      {"devices", 1},   {"getProperties", 1}, {"listen", 1},  {"connect", 1},
        {"accept", 1},    {"regMr", 1},     {"regMr", 2},         {"irecv", 1},   {"isend", 1},
        {"test", 1},      {"test", 2},      {"iflush", 1},        {"deregMr", 1}, {"deregMr", 2},
        {"closeSend", 1}, {"closeRecv", 1}, {"closeListen", 1},
    };
    int descriptors = count_descriptors();
    for (int version = 2; version <= 12; version++) {
        assert_true(live(version, ""));
        /* Older hosts have no finalize, so they cannot try it again. */
        assert_true(version < 11 || !live(version, "finalize=ncclSystemError@1"));
        for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
            char fault[64];
            /* At v2 the first of these is pciPath, and a device can do without a path. */
            int call = faults[i].call + (version == 2 && !strcmp(faults[i].slot, "getProperties"));
            snprintf(fault, sizeof fault, "%s=ncclSystemError@%d", faults[i].slot, call);
            if (live(version, fault))
                fail_msg("%s went unnoticed at v%d", fault, version);
            if (count_descriptors() != descriptors)
                fail_msg("%s left a descriptor at v%d", fault, version);
        }
    }
}

int main(int argc, char **argv)
{
    path = argv[argc - 1];
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_failure_leaves_anything_behind)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
