/* A plugin of version V that records its arguments. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tests/families/nccl_net/mock.h"
#include "tests/families/version.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#if V >= 9
typedef size_t message_size_t;
#else
typedef int message_size_t;
#endif
#if V >= 8
typedef size_t region_size_t;
#else
typedef int region_size_t;
#endif

static ncclResult_t init(SINCE_11(void **ctx, uint64_t id, TYPE(ncclNetCommConfig) * config, )
                             ncclDebugLogger_t logger SINCE_10(, ncclProfilerCallback_t profiler))
{
    mock.init = (call_t){.logger = logger, SINCE_10(.profiler = profiler)};
    if (mock.init_fails)
        return ncclSystemError;
#if V >= 11
    mock.class_of_context[mock.inits] = config->trafficClass;
    *ctx = &mock.class_of_context[mock.inits];
#endif
    mock.inits++;
    return ncclSuccess;
}

static ncclResult_t devices(int *count)
{
    *count = 3;
    return ncclSuccess;
}

#if V == 2
static ncclResult_t pciPath(int dev, char **path)
{
    if (mock.has_no_path) {
        *path = "left over";
        return ncclSystemError;
    }
    *path = strdup("/sys/devices/mock");
    return ncclSuccess;
}

static ncclResult_t ptrSupport(int dev, int *types)
{
    *types = NCCL_PTR_HOST | NCCL_PTR_CUDA;
    return ncclSuccess;
}
#else
static ncclResult_t getProperties(int dev, TYPE(ncclNetProperties) * props)
{
    if (mock.writes_no_properties)
        return ncclSuccess;
    *props = (TYPE(ncclNetProperties)){
        .name = "mock0",
        .pciPath = "/sys/devices/mock",
        .guid = 0x1122334455667788,
        .ptrSupport = NCCL_PTR_HOST | NCCL_PTR_CUDA | (V >= 6 ? NCCL_PTR_DMABUF : 0),
        .speed = 400000,
        .port = 7,
        .maxComms = 99,
    };
    SINCE_5(props->latency = 2.5F; props->maxRecvs = MOST_RECEIVES;)
    SINCE_7(props->netDeviceType = mock.device_type; props->netDeviceVersion = 3;)
#if V >= 8
    props->regIsGlobal = 1;
#endif
#if V >= 9
    props->forceFlush = 1;
    props->maxP2pBytes = 1L << 35;
    props->maxCollBytes = 1L << 34;
    props->vProps.ndevs = mock.fused_devices;
    for (size_t i = 0; i < sizeof props->vProps.devs / sizeof(int); i++)
        props->vProps.devs[i] = 20 + (int)i;
#endif
    SINCE_11(props->maxMultiRequestSize = 5;)
    SINCE_12(props->railId = 11; props->planeId = 12;)
    return ncclSuccess;
}
#endif

static ncclResult_t listen(SINCE_11(void *ctx, ) int dev, void *handle, void **comm)
{
    mock.listen = (call_t){.dev = dev, SINCE_11(.ctx = ctx)};
    memset(handle, 0x5a, (size_t)mock.handle_bytes);
    ((char *)handle)[0] = 0;
    *comm = &listen_comm;
    return ncclSuccess;
}

/* Like real ones, it counts its attempts in the handle: near the end, where it is allowed to. */
static ncclResult_t connect(SINCE_11(void *ctx, ) int dev,
                            ONLY_10(TYPE(ncclNetCommConfig) * config, ) void *handle,
                            void **comm SINCE_7(, ncclNetDeviceHandle_v7_t **device_handle))
{
    unsigned char *bytes = handle;
    mock.connect =
        (call_t){.dev = dev, .traffic_class = ABSENT, .type = bytes[mock.handle_bytes - 1]};
    ONLY_10(mock.connect.traffic_class = config->trafficClass;)
    SINCE_11(mock.connect.traffic_class = *(int *)ctx;)
    SINCE_7(mock.connect.device_handle = device_handle;)
    SINCE_7(mock.device_handle_was_null = device_handle && !*device_handle;)
    mock.connect_called = true;
    bool ready = true;
#if V >= 5
    bytes[100] += bytes[100] < 200;
    ready =
        bytes[100] >= mock.connect_attempts && (!mock.connect_needs_accept || mock.accept_called);
#endif
    *comm = ready ? &send_comm : NULL;
    return ncclSuccess;
}

static ncclResult_t accept(void *listener,
                           void **comm SINCE_7(, ncclNetDeviceHandle_v7_t **device_handle))
{
    mock.accept = (call_t){.comm = listener, SINCE_7(.device_handle = device_handle)};
    while (V < 5 && mock.accept_needs_connect && !mock.connect_called)
        sched_yield();
    bool ready = !mock.accept_needs_connect || mock.connect_called;
    mock.accept_called = ready;
    *comm = ready ? &recv_comm : NULL;
    return ncclSuccess;
}

static ncclResult_t regMr(void *comm, void *data, region_size_t size, int type, void **mhandle)
{
    mock.regMr = (call_t){.comm = comm, .data = {data}, .sizes = {(long long)size}, .type = type};
    *mhandle = &region;
    return ncclSuccess;
}

static ncclResult_t deregMr(void *comm, void *mhandle)
{
    return ncclSuccess;
}

static ncclResult_t isend(void *comm, void *data, message_size_t size,
                          SINCE_5(int tag, ) void *mhandle,
                          SINCE_10(void *phandle, ) void **request)
{
    mock.isend = (call_t){.comm = comm, .n = 1, .data = {data}, .sizes = {(long long)size}};
    mock.isend.mhandles[0] = mhandle;
    mock.isend.request = *request;
    SINCE_5(mock.isend.tags[0] = tag;)
    SINCE_10(mock.isend.phandles[0] = phandle;)
    *request = &send_request;
    return ncclSuccess;
}

#if V >= 5
static ncclResult_t irecv(void *comm, int n, void **data, message_size_t *sizes, int *tags,
                          void **mhandles, SINCE_10(void **phandles, ) void **request)
{
    mock.irecv = (call_t){.comm = comm, .n = n, .request = *request};
    for (int i = 0; i < n; i++) {
        mock.irecv.data[i] = data[i];
        mock.irecv.sizes[i] = (long long)sizes[i];
        mock.irecv.tags[i] = tags[i];
        mock.irecv.mhandles[i] = mhandles[i];
        SINCE_10(mock.irecv.phandles[i] = phandles[i];)
    }
    mock.irecvs++;
    *request = mock.irecv_declines ? NULL : &recv_request;
    return ncclSuccess;
}

static ncclResult_t flush(void *comm, int n, void **data, int *sizes, void **mhandles,
                          void **request)
{
    mock.flush = (call_t){.comm = comm, .n = n, .data = {data[0]}, .sizes = {sizes[0]}};
    mock.flush.mhandles[0] = mhandles[0];
#else
static ncclResult_t irecv(void *comm, void *data, int size, void *mhandle, void **request)
{
    mock.irecv = (call_t){.comm = comm, .n = 1, .data = {data}, .sizes = {size}};
    mock.irecv.mhandles[0] = mhandle;
    mock.irecv.request = *request;
    mock.irecvs++;
    *request = mock.irecv_declines ? NULL : &recv_request;
    return ncclSuccess;
}

static ncclResult_t flush(void *comm, void *data, int size, void *mhandle SINCE_4(, void **request))
{
    mock.flush = (call_t){.comm = comm, .n = 1, .data = {data}, .sizes = {size}};
    mock.flush.mhandles[0] = mhandle;
#endif
    mock.flushes++;
    SINCE_4(*request = mock.flush_is_done_at_once ? NULL : &flush_request;)
    return ncclSuccess;
}

static ncclResult_t test(void *request, int *done, int *sizes)
{
    mock.test.request = request;
    *done = ++mock.tests >= mock.polls_until_done;
    for (int i = 0; sizes && *done && i < (request == &recv_request ? mock.irecv.n : 1); i++)
        sizes[i] = 500 + i;
    return request ? ncclSuccess : ncclInternalError;
}

static ncclResult_t closeSend(void *comm)
{
    mock.sends_closed += comm == &send_comm;
    return ncclSuccess;
}

static ncclResult_t closeRecv(void *comm)
{
    mock.receives_closed += comm == &recv_comm;
    return ncclSuccess;
}

static ncclResult_t closeListen(void *comm)
{
    mock.listeners_closed += comm == &listen_comm;
    return ncclSuccess;
}

#if V >= 9
static ncclResult_t makeVDevice(int *dev, TYPE(ncclNetVDeviceProps) * props)
{
    mock.fuse = (call_t){.n = props->ndevs};
    memcpy(mock.fuse.tags, props->devs, sizeof props->devs);
    *dev = 42;
    return ncclSuccess;
}
#endif

#if V >= 11
static ncclResult_t finalize(void *ctx)
{
    mock.finalizes++;
    return ncclSuccess;
}
#endif

const TYPE(ncclNet) NAMED(plugin) = {
    .name = "mock",
    .init = init,
    .devices = devices,
#if V == 2
    .pciPath = pciPath,
    .ptrSupport = ptrSupport,
#else
    .getProperties = getProperties,
#endif
    .listen = listen,
    .connect = connect,
    .accept = accept,
    .regMr = regMr,
    .deregMr = deregMr,
    .isend = isend,
    .irecv = irecv,
#if V >= 4
    .iflush = flush,
#else
    .flush = flush,
#endif
    .test = test,
    .closeSend = closeSend,
    .closeRecv = closeRecv,
    .closeListen = closeListen,
#if V >= 9
    .makeVDevice = makeVDevice,
#endif
#if V >= 11
    .finalize = finalize,
#endif
};
