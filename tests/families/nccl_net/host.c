/* A host of version V. Its arrays are exactly as long as they need be, for the sanitizer. */
#include <stdlib.h>
#include <string.h>

#include "tests/families/nccl_net/mock.h"
#include "tests/families/version.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define NET ((const TYPE(ncclNet) *)table)

#if V >= 9
typedef size_t message_size_t;
#else
typedef int message_size_t;
#endif

static ncclResult_t init(const void *table, call_t *call)
{
    SINCE_11(TYPE(ncclNetCommConfig) config = {call->traffic_class};)
    return NET->init(SINCE_11(&call->ctx, 1234, &config, ) call->logger SINCE_10(, call->profiler));
}

static ncclResult_t finalize(const void *table, void *ctx)
{
    SINCE_11(return NET->finalize(ctx);)
    return ncclSuccess;
}

static ncclResult_t devices(const void *table, int *count)
{
    return NET->devices(count);
}

static ncclResult_t properties(const void *table, int dev, ncclNetProperties_v12_t *all)
{
    *all = (ncclNetProperties_v12_t){0};
#if V == 2
    static char path[64];
    char *owned = NULL;
    ncclResult_t result = NET->pciPath(dev, &owned);
    all->pciPath = owned ? strncpy(path, owned, sizeof path - 1) : NULL;
    free(owned);
    return result ? result : NET->ptrSupport(dev, &all->ptrSupport);
#else
    TYPE(ncclNetProperties) props;
    memset(&props, 0xee, sizeof props); /* NCCL does not clear it either */
    ncclResult_t result = NET->getProperties(dev, &props);
#define TAKE(field) all->field = props.field
    TAKE(name), TAKE(pciPath), TAKE(guid), TAKE(ptrSupport), TAKE(speed), TAKE(port),
        TAKE(maxComms);
    SINCE_5(TAKE(latency), TAKE(maxRecvs);)
    SINCE_7(TAKE(netDeviceType), TAKE(netDeviceVersion);)
#if V >= 8
    TAKE(regIsGlobal);
#endif
#if V >= 9
    TAKE(forceFlush), TAKE(maxP2pBytes), TAKE(maxCollBytes);
    memcpy(&all->vProps, &props.vProps, sizeof props.vProps);
#endif
    SINCE_11(TAKE(maxMultiRequestSize);)
    SINCE_12(TAKE(railId), TAKE(planeId);)
    return result;
#endif
}

static ncclResult_t listen(const void *table, call_t *call, void *handle)
{
    return NET->listen(SINCE_11(call->ctx, ) call->dev, handle, &call->comm);
}

static ncclResult_t connect(const void *table, call_t *call, void *handle)
{
    ONLY_10(TYPE(ncclNetCommConfig) config = {call->traffic_class};)
    return NET->connect(SINCE_11(call->ctx, ) call->dev, ONLY_10(&config, ) handle,
                        &call->comm SINCE_7(, call->device_handle));
}

static ncclResult_t accept(const void *table, call_t *call, void *listenComm)
{
    return NET->accept(listenComm, &call->comm SINCE_7(, call->device_handle));
}

static ncclResult_t regMr(const void *table, call_t *call)
{
#if V >= 8
    size_t size = (size_t)call->sizes[0];
#else
    int size = (int)call->sizes[0];
#endif
    return NET->regMr(call->comm, call->data[0], size, call->type, &call->mhandles[0]);
}

static ncclResult_t isend(const void *table, call_t *call)
{
    return NET->isend(call->comm, call->data[0], (message_size_t)call->sizes[0],
                      SINCE_5(call->tags[0], ) call->mhandles[0],
                      SINCE_10(call->phandles[0], ) & call->request);
}

static ncclResult_t irecv(const void *table, call_t *call)
{
#if V >= 5
    message_size_t sizes[call->n + !call->n];
    for (int i = 0; i < call->n; i++)
        sizes[i] = (message_size_t)call->sizes[i];
    return NET->irecv(call->comm, call->n, call->data, sizes, call->tags, call->mhandles,
                      SINCE_10(call->phandles, ) & call->request);
#else
    return NET->irecv(call->comm, call->data[0], (int)call->sizes[0], call->mhandles[0],
                      &call->request);
#endif
}

static ncclResult_t flush(const void *table, call_t *call)
{
    int sizes[MOST_RECEIVES] = {(int)call->sizes[0]};
#if V >= 5
    return NET->iflush(call->comm, call->n, call->data, sizes, call->mhandles, &call->request);
#elif V == 4
    return NET->iflush(call->comm, call->data[0], sizes[0], call->mhandles[0], &call->request);
#else
    call->request = NULL;
    return NET->flush(call->comm, call->data[0], sizes[0], call->mhandles[0]);
#endif
}

static ncclResult_t test(const void *table, void *request, int *done, int *sizes)
{
    return NET->test(request, done, sizes);
}

static ncclResult_t fuse(const void *table, int count, int *dev)
{
#if V >= 9
    TYPE(ncclNetVDeviceProps) props = {.ndevs = count};
    for (int i = 0; i < count; i++)
        props.devs[i] = 30 + i;
    return NET->makeVDevice(dev, &props);
#else
    return ncclInvalidUsage;
#endif
}

static ncclResult_t closeRecv(const void *table, void *comm)
{
    return NET->closeRecv(comm);
}

static ncclResult_t closeListen(const void *table, void *comm)
{
    return NET->closeListen(comm);
}

const host_t NAMED(host) = {init,    finalize, devices, properties, listen,
                            connect, accept,   regMr,   isend,      irecv,
                            flush,   test,     fuse,    closeRecv,  closeListen};
