/* A recording plugin, and a host, of GIN version V or, with RMA defined, of RMA version V. */
#include "tests/families/version.h"
#include "tests/families/one_sided/mock.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#ifdef RMA
#define IN_GIN(...)
#define IN_RMA(...) __VA_ARGS__
#define PROGRESS rmaProgress
#define PLUGIN NAMED(rma_plugin)
#define HOST NAMED(rma_host)
typedef TYPE(ncclRma) table_t;
typedef TYPE(ncclRmaConfig) config_t;
#else
#define IN_GIN(...) __VA_ARGS__
#define IN_RMA(...)
#define PROGRESS ginProgress
#define PLUGIN NAMED(gin_plugin)
#define HOST NAMED(gin_host)
typedef TYPE(ncclGin) table_t;
SINCE_13(typedef TYPE(ncclGinConfig) config_t;)
#endif

#if V >= 13
typedef ncclNetProperties_v12_t properties_t;
#define TARGET context
#else
typedef ncclNetProperties_v11_t properties_t;
#define TARGET comm
#endif

#if V < 14 || defined(RMA)
#define HAS_TRANSFERS
#endif
#if V >= 17 || (V >= 15 && !defined(RMA))
#define HAS_PEERS
#define WITH_PEERS(...) __VA_ARGS__
#else
#define WITH_PEERS(...)
#endif
#define TABLE ((const table_t *)table)

static ncclResult_t init(void **ctx, uint64_t id, ncclDebugLogger_t logger)
{
    *ctx = &mock;
    return ncclSuccess;
}

static ncclResult_t finalize(void *ctx)
{
    mock.finalizes += ctx == &mock;
    return ncclSuccess;
}

static ncclResult_t devices(int *count)
{
    *count = 1;
    return ncclSuccess;
}

static ncclResult_t getProperties(int dev, properties_t *props)
{
    *props = (properties_t){.speed = 100, .netDeviceType = mock.device_type, SINCE_13(.railId = 6)};
    return ncclSuccess;
}

static ncclResult_t connect(void *ctx, void **handles, int ranks, int rank,
                            ONLY_12(int queues, int depth, ) void *listener,
                            void **comm WITH_PEERS(, volatile uint32_t *aborted))
{
    mock.connect = (call_t){.numbers = {(uint64_t)ranks, (uint64_t)rank},
                            ONLY_12(.queues = queues, .depth = depth)};
    WITH_PEERS(mock.connect.abort_flag = aborted;)
    *comm = &coll_comm;
    return ncclSuccess;
}

#if V >= 13
static ncclResult_t createContext(void *comm, config_t *config,
                                  void **context IN_GIN(, ncclNetDeviceHandle_v11_t **handle))
{
    mock.create = (call_t){.queues = config->nContexts, .traffic_class = config->trafficClass};
    IN_GIN(mock.create.signals = config->nSignals; mock.create.counters = config->nCounters;)
    IN_GIN(mock.create.depth = config->queueDepth;)
#if V >= 14
    IN_GIN(mock.create.backend_version = config->backendVersion;)
#endif
#ifdef HAS_PEERS
    mock.create.peer_count = config->peerArrayCount;
    for (int i = 0; i < config->peerArrayCount; i++)
        mock.create.peers[i] = config->peerArray[i];
#elif V >= 14
    mock.create.rank_stride = config->rankStride;
#endif
#else
static ncclResult_t createContext(void *comm, int signals, int counters,
                                  ONLY_12(int queues, ) void **context,
                                  ncclNetDeviceHandle_v11_t **handle)
{
    mock.create = (call_t){.signals = signals, .counters = counters, ONLY_12(.queues = queues)};
#endif
    if (mock.create_fails)
        return ncclSystemError;
    mock.create.comm = comm;
    *context = &contexts[mock.creates++];
    IN_GIN(if (V < 13 || handle) *handle = &device_handle;)
    return ncclSuccess;
}

static ncclResult_t regMrSym(void *comm, void *data, size_t size, int type, uint64_t flags,
                             void **mhandle IN_GIN(, void **gin))
{
    mock.reg = (call_t){.comm = comm, .numbers = {size, (uint64_t)type, flags}};
    *mhandle = &region;
    IN_GIN(*gin = &gin_handle;)
    return ncclSuccess;
}

static ncclResult_t destroyContext(void *context)
{
    mock.destroy.context = context;
    mock.destroys++;
    return ncclSuccess;
}

static ncclResult_t closeColl(void *comm)
{
    mock.close.comm = comm;
    return ncclSuccess;
}

static ncclResult_t progress(void *target)
{
    mock.progress = (call_t){.TARGET = target};
    mock.progresses++;
    return ncclSuccess;
}

static ncclResult_t queryLastError(void *context, bool *failed)
{
    mock.query.context = context;
    *failed = context == mock.failed_context;
    return ncclSuccess;
}

#ifdef HAS_TRANSFERS
static ncclResult_t iputSignal(void *target, SINCE_13(int queue, ) uint64_t from, void *source,
                               size_t size, uint64_t to, void *destination, uint32_t rank,
                               uint64_t at, void *signals, uint64_t value, uint32_t op,
                               ONLY_12(int queue, ) IN_RMA(bool strong, )
                                   SINCE_15(uint32_t flags, ) void **request)
{
    mock.put = (call_t){.TARGET = target, .numbers = {from, size, to, rank, at, value, op}};
    SINCE_12(mock.put.queue = queue;)
    IN_RMA(mock.put.strong = strong;)
    SINCE_15(mock.put.flags = flags;)
    mock.put.region = destination;
    mock.puts++;
    *request = &put_request;
    return ncclSuccess;
}

static ncclResult_t iput(void *target, SINCE_13(int queue, ) uint64_t from, void *source,
                         size_t size, uint64_t to, void *destination, uint32_t rank,
                         ONLY_12(int queue, ) SINCE_15(uint32_t flags, ) void **request)
{
    return iputSignal(target, SINCE_13(queue, ) from, source, size, to, destination, rank, 0, NULL,
                      0, 0, ONLY_12(queue, ) IN_RMA(false, ) SINCE_15(flags, ) request);
}

static ncclResult_t test(void *comm, void *request, int *done)
{
    mock.test = (call_t){.comm = comm, .request = request};
    *done = 1;
    return ncclSuccess;
}
#else
static ncclResult_t getGinProperties(TYPE(ncclGinProperties) * props)
{
    *props = (TYPE(ncclGinProperties)){!mock.lacks_strong_signals, true,
                                       SINCE_15(NCCL_GIN_BARRIER_SIGNAL_EFFICIENT)};
    return ncclSuccess;
}
#endif

#if V >= 16
static ncclResult_t getRmaProperties(void *comm, ncclRmaProperties_v16_t *props)
{
    props->flushesAllPutsOnAnySignal = true;
    return ncclSuccess;
}
#endif

const table_t PLUGIN = {
    .name = "mock",
    .init = init,
    .devices = devices,
    .getProperties = getProperties,
    .connect = connect,
    .createContext = createContext,
    .regMrSym = regMrSym,
    .destroyContext = destroyContext,
    .closeColl = closeColl,
    .PROGRESS = progress,
    .queryLastError = queryLastError,
    .finalize = finalize,
#ifdef HAS_TRANSFERS
    .iput = iput,
    .iputSignal = iputSignal,
    .test = test,
#else
    .getGinProperties = getGinProperties,
#endif
#if V >= 16
    .getRmaProperties = getRmaProperties,
#endif
};

static ncclResult_t call_init(const void *table)
{
    return TABLE->init(&(void *){NULL}, 1, NULL);
}

static ncclResult_t call_properties(const void *table, ncclNetProperties_v12_t *all)
{
    properties_t props;
    ncclResult_t result = TABLE->getProperties(0, &props);
    *all = (ncclNetProperties_v12_t){.speed = props.speed, .netDeviceType = props.netDeviceType};
    SINCE_13(all->railId = props.railId;)
    return result;
}

static ncclResult_t call_connect(const void *table, call_t *call)
{
    return TABLE->connect(NULL, (void *[4]){0}, 4, 2, ONLY_12(call->queues, call->depth, ) NULL,
                          &call->comm WITH_PEERS(, call->abort_flag));
}

static ncclResult_t call_create(const void *table, call_t *call)
{
#if V >= 13
    config_t config = {.nContexts = call->queues, .trafficClass = call->traffic_class};
    IN_GIN(config.nSignals = call->signals; config.nCounters = call->counters;)
#if V >= 14
    IN_GIN(config.backendVersion = 2;)
#endif
#ifdef HAS_PEERS
    config.peerArray = call->peers;
    config.peerArrayCount = call->peer_count;
#elif V >= 14
    config.rankStride = call->rank_stride;
#endif
    return TABLE->createContext(call->comm, &config, &call->context IN_GIN(, call->device_handle));
#else
    return TABLE->createContext(call->comm, call->signals, call->counters,
                                ONLY_12(call->queues, ) & call->context, call->device_handle);
#endif
}

static ncclResult_t call_reg(const void *table, call_t *call)
{
    return TABLE->regMrSym(call->comm, NULL, 4096, 1, 2, &call->region IN_GIN(, &call->gin_handle));
}

static ncclResult_t call_progress(const void *table, call_t *call)
{
    return TABLE->PROGRESS(call->TARGET);
}

static ncclResult_t call_query(const void *table, call_t *call)
{
    return TABLE->queryLastError(call->context, &(bool){false});
}

static ncclResult_t call_destroy(const void *table, call_t *call)
{
    return TABLE->destroyContext(call->context);
}

static ncclResult_t call_close(const void *table, call_t *call)
{
    return TABLE->closeColl(call->comm);
}

#ifdef HAS_TRANSFERS
static bool has_transfers(const void *table)
{
    return TABLE->iput || TABLE->iputSignal || TABLE->test;
}

static ncclResult_t call_put(const void *table, call_t *call, bool with_signal)
{
    if (!with_signal)
        return TABLE->iput(call->TARGET, SINCE_13(call->queue, ) 1, NULL, 2, 3, call->region, 4,
                           ONLY_12(call->queue, ) SINCE_15(call->flags, ) & call->request);
    return TABLE->iputSignal(
        call->TARGET, SINCE_13(call->queue, ) 1, NULL, 2, 3, call->region, 4, 5, NULL, 6, 7,
        ONLY_12(call->queue, ) IN_RMA(call->strong, ) SINCE_15(call->flags, ) & call->request);
}

static ncclResult_t call_test(const void *table, call_t *call)
{
    return TABLE->test(call->comm, call->request, &(int){0});
}
#endif

const host_t HOST = {
    .init = call_init,
    .properties = call_properties,
    .connect = call_connect,
    .create = call_create,
    .reg = call_reg,
    .progress = call_progress,
    .query = call_query,
    .destroy = call_destroy,
    .close = call_close,
#ifdef HAS_TRANSFERS
    .has_transfers = has_transfers,
    .put = call_put,
    .test = call_test,
#endif
};
