/* A profiler and a host of version V. */
#include <string.h>

#include "tests/families/nccl_profiler/mock.h"
#include "tests/families/version.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef TYPE(ncclProfiler) table_t;
typedef TYPE(ncclProfilerEventDescr) descr_t;
typedef TYPE(ncclProfilerEventStateArgs) args_t;

#if V == 1
static const char *const funcs[256] = {"Broadcast", "Reduce",   "AllGather", "ReduceScatter",
                                       "AllReduce", "SendRecv", "Send",      "Recv"};
static const char *const types[256] = {
    "ncclInt8",    "ncclUint8",   "ncclInt32",   "ncclUint32",   "ncclInt64",     "ncclUint64",
    "ncclFloat16", "ncclFloat32", "ncclFloat64", "ncclBfloat16", "ncclFloat8e4m3"};
static const char *const algos[256] = {
    "TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE", "PAT"};
static const char *const protos[256] = {"LL", "LL128", "SIMPLE"};

static uint8_t number_of(const char *const *names, const char *name)
{
    uint8_t number = 0;
    while (names[number] && strcmp(names[number], name) != 0)
        number++;
    return number;
}
#define READ(names, value) names[value]
#define WRITTEN(names, name) number_of(names, name)
#else
#define READ(names, value) value
#define WRITTEN(names, name) name
#endif

#if V < 4
#define CHANNELS nMaxChannels
#else
#define CHANNELS nChannels
#endif

static ncclResult_t open_communicator(void **context, int *mask, communicator_t comm)
{
    communicator_t *own = &record.communicators[record.inits++];
    *own = comm;
    *context = record.has_no_context ? NULL : own;
    *mask = record.wanted;
    record.mask = mask;
    return record.init_result;
}

#if V < 4
static ncclResult_t init(void **context, int *mask)
{
    return open_communicator(context, mask, (communicator_t){0});
}
#else
#if V == 4
static ncclResult_t init(void **context, int *mask, const char *name, uint64_t hash, int nodes,
                         int ranks, int rank, ncclDebugLogger_t log)
#elif V < 8
static ncclResult_t init(void **context, uint64_t hash, int *mask, const char *name, int nodes,
                         int ranks, int rank, ncclDebugLogger_t log)
#else
static ncclResult_t init(void **context, uint64_t hash, int *mask, const char *name, int nodes,
                         int ranks, int rank, ncclDebugLogger_t log,
                         ncclProfilerConfig_v8_t *config)
#endif
{
#if V == 8
    config->cpuClock++;
#endif
    log(NCCL_LOG_INFO, NCCL_INIT, __FILE__, __LINE__, "%d ranks a node", ranks / nodes);
    return open_communicator(context, mask, (communicator_t){name, hash, rank});
}
#endif

static void read_collective(event_t *event, const descr_t *descr)
{
    event->func = READ(funcs, descr->coll.func);
    event->datatype = READ(types, descr->coll.datatype);
    event->algo = READ(algos, descr->coll.algo);
    event->proto = READ(protos, descr->coll.proto);
    event->sequence = descr->coll.seqNumber;
    event->count = descr->coll.count;
    event->peer = descr->coll.root;
    event->channels = descr->coll.CHANNELS;
    SINCE_7(event->tag = descr->coll.userTag;)
    SINCE_5(event->group = descr->coll.parentGroup;)
#if V < 4
    event->name = descr->coll.name;
    event->hash = descr->coll.commHash;
#endif
}

static void read_transfer(event_t *event, const descr_t *descr)
{
    event->func = READ(funcs, descr->p2p.func);
    event->datatype = READ(types, descr->p2p.datatype);
    event->count = descr->p2p.count;
    event->peer = descr->p2p.peer;
    SINCE_4(event->channels = descr->p2p.nChannels;)
    SINCE_5(event->group = descr->p2p.parentGroup;)
#if V < 4
    event->name = descr->p2p.name;
    event->hash = descr->p2p.commHash;
#endif
}

static ncclResult_t start_event(void *context, void **handle, descr_t *descr)
{
    *handle = NULL;
    if (descr->type == ncclProfileGroup && record.ignores_groups)
        return ncclSuccess;
    event_t *event = *handle = &record.events[record.count++];
    *event = (event_t){descr->type, context, descr->parentObj, .rank = descr->rank};
    if (descr->type == ncclProfileColl || descr->type == ncclProfileP2p) {
        event->group = event->parent;
        (descr->type == ncclProfileColl ? read_collective : read_transfer)(event, descr);
    } else if (descr->type == ncclProfileProxyOp) {
        event->peer = descr->proxyOp.peer;
    } else if (descr->type == ncclProfileProxyStep) {
        event->peer = descr->proxyStep.step;
    }
#if V >= 5
    if (descr->type == ncclProfileCollApi) {
        event->func = descr->collApi.func;
        event->count = descr->collApi.count;
    } else if (descr->type == ncclProfileP2pApi) {
        event->func = descr->p2pApi.func;
        event->count = descr->p2pApi.count;
    } else if (descr->type == ncclProfileGroupApi) {
        /* NVIDIA's example has had four bytes for this bool. */
        event->has_dirty_padding = memcmp(&descr->groupApi, "\0\0\0", 4) != 0;
    }
#endif
    return ncclSuccess;
}

#if V < 8
static ncclResult_t stop_event(void *handle)
#else
static ncclResult_t stop_event(void *handle, descr_t *times)
#endif
{
    ++*(handle ? &((event_t *)handle)->stops : &record.null_stops);
    return ncclSuccess;
}

static ncclResult_t record_state(void *handle, ncclProfilerEventState_t state, args_t *args)
{
    event_t *event = handle;
    event->state_count++;
    event->state = (int)state;
    if (event->type == ncclProfileProxyCtrl)
        event->state_argument = (size_t)args->proxyCtrl.appendedProxyOps;
#if V >= 4
    if (event->type == ncclProfileProxyStep)
        event->state_argument = args->proxyStep.transSize;
#endif
#if V == 8
    event->state_argument += args->tsCpu;
#endif
    return ncclSuccess;
}

static ncclResult_t finalize(void *context)
{
    record.finalizes++;
    record.finalized = context;
    return ncclSuccess;
}

static void log_nothing(ncclDebugLogLevel level, unsigned long flags, const char *file, int line,
                        const char *format, ...)
{
}

static ncclResult_t host_init(const void *table, void **context, int *mask, communicator_t comm)
{
    const table_t *profiler = table;
#if V < 4
    (void)log_nothing;
    return profiler->init(context, mask);
#elif V == 4
    return profiler->init(context, mask, comm.name, comm.hash, 2, 8, comm.rank, log_nothing);
#elif V < 8
    return profiler->init(context, comm.hash, mask, comm.name, 2, 8, comm.rank, log_nothing);
#else
    return profiler->init(context, comm.hash, mask, comm.name, 2, 8, comm.rank, log_nothing,
                          &(ncclProfilerConfig_v8_t){0});
#endif
}

static void write_collective(descr_t *descr, const event_t *event)
{
    descr->coll.func = WRITTEN(funcs, event->func);
    descr->coll.datatype = WRITTEN(types, event->datatype);
    descr->coll.algo = WRITTEN(algos, event->algo);
    descr->coll.proto = WRITTEN(protos, event->proto);
    descr->coll.seqNumber = event->sequence;
    descr->coll.count = event->count;
    descr->coll.root = event->peer;
    descr->coll.CHANNELS = (uint8_t)event->channels;
    SINCE_7(descr->coll.userTag = event->tag;)
    SINCE_5(descr->coll.parentGroup = event->group;)
#if V < 4
    descr->coll.name = event->name;
    descr->coll.commHash = event->hash;
#endif
}

static void write_transfer(descr_t *descr, const event_t *event)
{
    descr->p2p.func = WRITTEN(funcs, event->func);
    descr->p2p.datatype = WRITTEN(types, event->datatype);
    descr->p2p.count = event->count;
    descr->p2p.peer = event->peer;
    SINCE_4(descr->p2p.nChannels = (uint8_t)event->channels;)
    SINCE_5(descr->p2p.parentGroup = event->group;)
#if V < 4
    descr->p2p.name = event->name;
    descr->p2p.commHash = event->hash;
#endif
}

static void *host_start(const void *table, void *context, const event_t *event)
{
    descr_t descr;
    memset(&descr, 0, sizeof descr);
    descr.type = (__typeof__(descr.type))event->type;
    descr.parentObj = V < 5 && event->group ? event->group : event->parent;
    descr.rank = event->rank;
    if (event->type == ncclProfileColl)
        write_collective(&descr, event);
    else if (event->type == ncclProfileP2p)
        write_transfer(&descr, event);
    else if (event->type == ncclProfileProxyOp)
        descr.proxyOp.peer = event->peer;
    else if (event->type == ncclProfileProxyStep)
        descr.proxyStep.step = event->peer;
#if V >= 5
    if (event->type == ncclProfileCollApi) {
        descr.collApi.func = event->func;
        descr.collApi.count = event->count;
    } else if (event->type == ncclProfileP2pApi) {
        descr.p2pApi.func = event->func;
        descr.p2pApi.count = event->count;
    }
#endif
    void *handle = &descr; /* anything but NULL, which is for the callee to store */
    ncclResult_t result = ((const table_t *)table)->startEvent(context, &handle, &descr);
    return result == ncclSuccess && handle != &descr ? handle : &record;
}

static void host_change(const void *table, void *handle, int state, size_t argument)
{
    args_t args;
    memset(&args, 0, sizeof args);
    bool is_step = state >= ncclProfilerProxyStepSendGPUWait && state < ncclProfilerProxyCtrlIdle;
    bool is_api = state == ncclProfilerGroupStartApiStop || state == ncclProfilerGroupEndApiStart;
    args.proxyCtrl.appendedProxyOps = (int)argument;
    bool has_none = (is_step && V < 4) || (is_api && V < 8);
    ((const table_t *)table)
        ->recordEventState(handle, (ncclProfilerEventState_t)state, has_none ? NULL : &args);
}

static void host_stop(const void *table, void *handle)
{
#if V < 8
    ((const table_t *)table)->stopEvent(handle);
#else
    ((const table_t *)table)->stopEvent(handle, NULL);
#endif
}

static void host_finalize(const void *table, void *context)
{
    ((const table_t *)table)->finalize(context);
}

const mock_t NAMED(mock) = {
    .plugin = &(const table_t){"mock", init, start_event, stop_event, record_state, finalize},
    .events = V < 3   ? 0x3f
              : V < 5 ? 0xff
              : V < 6 ? 0xfff
              : V < 7 ? 0x7fff
                      : 0xffff,
    .states = V < 4   ? 0x7ffff
              : V < 5 ? 0x7fff00
              : V < 6 ? 0x1ffff00
              : V < 7 ? 0x7fffff00
                      : ~0xff,
    .init = host_init,
    .start = host_start,
    .change = host_change,
    .stop = host_stop,
    .finalize = host_finalize,
};
