/*
 * libnccl-profiler-tenon.so. It only asks NCCL for events: the layer around it records them, and
 * spec/nccl_profiler/contract.lua says what they mean.
 */
#include <stdlib.h>

#include "nccl_profiler.h"
#include "tenon_layer.h"

/* Ahead of the constructor that starts the layer. */
__attribute__((constructor(101))) static void choose_what_to_record(void)
{
    tenon_record_only_collectives();
}

/*
 * NCCL adds the API events by itself. Only KernelCh would tell when a collective ends, but for that
 * NCCL changes what its kernels and its proxy do.
 */
static ncclResult_t open_context(void **context, int *mask)
{
    const char *folder = getenv("TENON_TRACE");
    if (folder && *folder)
        __atomic_or_fetch(mask, ncclProfileColl | ncclProfileP2p, __ATOMIC_RELAXED);
    *context = malloc(1); /* its address tells communicators apart; NULL only goes unrecorded */
    return ncclSuccess;
}

static ncclResult_t init(void **context, uint64_t id, int *mask, const char *name, int nodes,
                         int ranks, int rank, ncclDebugLogger_t log)
{
    (void)id, (void)name, (void)nodes, (void)ranks, (void)rank, (void)log;
    return open_context(context, mask);
}

/* With no handle, NCCL makes no further call about an event. */
static ncclResult_t start_event(void *context, void **handle, ncclProfilerEventDescr_v7_t *event)
{
    (void)context, (void)event;
    *handle = NULL;
    return ncclSuccess;
}

static ncclResult_t stop_event(void *handle)
{
    (void)handle;
    return ncclSuccess;
}

static ncclResult_t record_state(void *handle, ncclProfilerEventState_v7_t state,
                                 ncclProfilerEventStateArgs_v7_t *arguments)
{
    (void)handle, (void)state, (void)arguments;
    return ncclSuccess;
}

static ncclResult_t finalize(void *context)
{
    free(context);
    return ncclSuccess;
}

static const ncclProfiler_v7_t profiler = {
    .name = "tenon",
    .init = init,
    .startEvent = start_event,
    .stopEvent = stop_event,
    .recordEventState = record_state,
    .finalize = finalize,
};

TENON_EXPORT(nccl_profiler, 7, profiler);

/*
 * Up to v3, NCCL names the communicator in each event and not in init. No later version has a place
 * for that, so the layer has to see those events as they come. A group without a handle would also
 * lose its collectives.
 */
static ncclResult_t start_v3_event(void *context, void **handle, ncclProfilerEventDescr_v3_t *event)
{
    *handle = event->type == ncclProfileGroup ? context : NULL;
    return ncclSuccess;
}

static ncclResult_t record_v3_state(void *handle, ncclProfilerEventState_v3_t state,
                                    ncclProfilerEventStateArgs_v3_t *arguments)
{
    (void)handle, (void)state, (void)arguments;
    return ncclSuccess;
}

static const ncclProfiler_v3_t v3_profiler = {
    .name = "tenon",
    .init = open_context,
    .startEvent = start_v3_event,
    .stopEvent = stop_event,
    .recordEventState = record_v3_state,
    .finalize = finalize,
};

TENON_OWN_TABLE(nccl_profiler, 3, v3_profiler);
