/* A tuner, a profiler and an env plugin of v1, offered only at the newest versions of NCCL 2.32.3.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nccl_env.h"
#include "nccl_profiler.h"
#include "nccl_tuner.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* In one write, since the ranks share stdout. */
#define REPORT(...) dprintf(1, __VA_ARGS__)

static ncclResult_t succeed(void)
{
    return ncclSuccess;
}

/* The tuner chooses the opposite of what NCCL would: Simple for little data, and LL for much. */

static ncclResult_t start_tuner(size_t ranks, size_t nodes, ncclDebugLogger_t logger)
{
    REPORT("tuner: %zu ranks on %zu nodes\n", ranks, nodes);
    return ncclSuccess;
}

static ncclResult_t tune(ncclFunc_t func, size_t bytes, int collnet, int nvls, int operations,
                         int *algorithm, int *protocol, int *channels)
{
    bool is_small = bytes < 65536;
    *algorithm = is_small ? NCCL_ALGO_TREE : NCCL_ALGO_RING;
    *protocol = is_small ? NCCL_PROTO_SIMPLE : NCCL_PROTO_LL;
    *channels = 1;
    return ncclSuccess;
}

static const ncclTuner_v1_t tuner = {"first", start_tuner, tune, succeed};
TENON_PLUGIN(nccl_tuner, 1, tuner);
TENON_EXPORT_VERSION(nccl_tuner, 6);

/* The profiler reports each collective. */

static char any_event;

static ncclResult_t start_profiler(void **context, int *mask)
{
    *context = &any_event;
    *mask = ncclProfileColl;
    return ncclSuccess;
}

static ncclResult_t start_event(void *context, void **handle, ncclProfilerEventDescr_v1_t *event)
{
    if (event->type == ncclProfileColl)
        REPORT("profiler: rank %d, number %d: func %d, count %zu, type %d\n", event->rank,
               (int)event->coll.seqNumber, event->coll.func, event->coll.count,
               event->coll.datatype);
    *handle = &any_event;
    return ncclSuccess;
}

static ncclResult_t stop(void *handle)
{
    return ncclSuccess;
}

static ncclResult_t record(void *handle, ncclProfilerEventState_v1_t state,
                           ncclProfilerEventStateArgs_v1_t *arguments)
{
    return ncclSuccess;
}

static const ncclProfiler_v1_t profiler = {"first", start_profiler, start_event,
                                           stop,    record,         stop};
TENON_PLUGIN(nccl_profiler, 1, profiler);
TENON_EXPORT_VERSION(nccl_profiler, 7);

/* The env plugin overrides the algorithm and the protocol. */

static ncclResult_t start_env(uint8_t major, uint8_t minor, uint8_t patch, const char *suffix)
{
    REPORT("env: NCCL %d.%d.%d\n", major, minor, patch);
    return ncclSuccess;
}

static const char *get_setting(const char *name)
{
    return strcmp(name, "NCCL_ALGO") == 0    ? "Tree"
           : strcmp(name, "NCCL_PROTO") == 0 ? "Simple"
                                             : getenv(name);
}

static const ncclEnv_v1_t env = {"first", start_env, succeed, get_setting};
TENON_PLUGIN(nccl_env, 1, env);
TENON_EXPORT_VERSION(nccl_env, 2);
