#include "tests/trace/profiled.h"

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>

#define PROFILER(number) ((const ncclProfiler_v##number##_t *)table)

const char *const function_names[FUNCTIONS] = {
    "Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce", "SendRecv", "Send", "Recv"};
static const char *const type_names[] = {[INT32] = "ncclInt32", [FLOAT32] = "ncclFloat32"};

static const void *table;
static int version;
static int mask;

void profiled_load(const char *plugin, int wanted)
{
    char symbol[32];
    snprintf(symbol, sizeof symbol, "ncclProfiler_v%d", version = wanted);
    void *library = dlopen(plugin, RTLD_NOW);
    if (!library || !(table = dlsym(library, symbol)))
        errx(2, "%s", dlerror());
}

void profiled_open(profiled_comm_t *comm)
{
    void **context = &comm->context;
    ncclResult_t result;
    if (version <= 3)
        result = PROFILER(3)->init(context, &mask);
    else if (version == 4)
        result = PROFILER(4)->init(context, &mask, NULL, comm->id, 1, comm->size, comm->rank, NULL);
    else if (version <= 7)
        result = PROFILER(7)->init(context, comm->id, &mask, NULL, 1, comm->size, comm->rank, NULL);
    else
        result = PROFILER(8)->init(context, comm->id, &mask, NULL, 1, comm->size, comm->rank, NULL,
                                   NULL);
    if (result != ncclSuccess || (mask & ~(ncclProfileColl | ncclProfileP2p)))
        errx(2, "init gave %d, and asked for the events 0x%x", result, mask);
}

void profiled_close(profiled_comm_t *comm)
{
    if (version <= 7)
        PROFILER(7)->finalize(comm->context);
    else
        PROFILER(8)->finalize(comm->context);
}

static void stop(void *handle)
{
    if (handle && version <= 7)
        PROFILER(7)->stopEvent(handle);
    else if (handle)
        PROFILER(8)->stopEvent(handle, NULL);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define EVENT(number, handle, ...)                                                                 \
    PROFILER(number)->startEvent(comm->context, &handle,                                           \
                                 &(ncclProfilerEventDescr_v##number##_t){__VA_ARGS__})

/* The last arguments are those that both arms have in this version. */
#define TASK(number, parent, ...)                                                                  \
    (is_transfer                                                                                   \
         ? EVENT(number, task, .type = ncclProfileP2p, .parentObj = parent, .rank = comm->rank,    \
                 .p2p = {.count = op->count, .peer = op->rank, __VA_ARGS__})                       \
         : EVENT(number, task, .type = ncclProfileColl, .parentObj = parent, .rank = comm->rank,   \
                 .coll = {.seqNumber = comm->numbers[op->function],                                \
                          .count = op->count,                                                      \
                          .root = op->rank,                                                        \
                          __VA_ARGS__}))

/* Up to v4, a group with no handle has no tasks. */
#define IN_GROUP(number, ...)                                                                      \
    (EVENT(number, group, .type = ncclProfileGroup), group ? TASK(number, group, __VA_ARGS__) : 0)

#define API(arm)                                                                                   \
    .arm = {.func = name, .count = op->count, .datatype = type, .graphCaptured = op->is_replayed}

#define WITH_API(number)                                                                           \
    (EVENT(number, outer, .type = ncclProfileGroupApi),                                            \
     is_transfer                                                                                   \
         ? EVENT(number, api, .type = ncclProfileP2pApi, .parentObj = outer, API(p2pApi))          \
         : EVENT(number, api, .type = ncclProfileCollApi, .parentObj = outer, API(collApi)),       \
     op->hangs_early ? 0                                                                           \
                     : (EVENT(number, group, .type = ncclProfileGroup),                            \
                        TASK(number, api, .func = name, .datatype = type, .parentGroup = group)))
// NOLINTEND(bugprone-macro-parentheses)

void profiled_start(profiled_comm_t *comm, const operation_t *op)
{
    void *outer = NULL, *api = NULL, *group = NULL, *task = NULL;
    const char *name = function_names[op->function], *type = type_names[op->type];
    bool is_transfer = op->function >= SEND;
    if (!(mask & (is_transfer ? ncclProfileP2p : ncclProfileColl)))
        return;
    if (version == 1)
        IN_GROUP(1, .commHash = comm->id, .func = op->function, .datatype = op->type);
    else if (version == 2)
        IN_GROUP(2, .commHash = comm->id, .func = name, .datatype = type);
    else if (version == 3)
        IN_GROUP(3, .commHash = comm->id, .func = name, .datatype = type);
    else if (version == 4)
        IN_GROUP(4, .func = name, .datatype = type);
    else if (version == 5)
        WITH_API(5);
    else if (version == 6)
        WITH_API(6);
    else if (version == 7)
        WITH_API(7);
    else
        WITH_API(8);
    stop(task), stop(group), stop(api), stop(outer);
    comm->numbers[op->function] += !op->is_replayed;
}
