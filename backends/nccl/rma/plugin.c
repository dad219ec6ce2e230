/* NCCL's RMA table over any transport. The steps turn it into the older RMA and the GIN tables. */
#include "backends/nccl/rma/handles.h"

#include <stdlib.h>
#include <string.h>

#include "backends/log.h"
#include "backends/nccl/common.h"
#include "nccl_gin.h"

static ncclResult_t no_memory(const char *what)
{
    TENON_WARN("no memory for %s", what);
    return ncclSystemError;
}

/*
 * Calls of init and finalize cannot be counted: NCCL 2.28.7 to 2.29.7 call init for the first
 * communicator only, and finalize for each. So the devices stay until the library is unloaded.
 */
static atomic_bool holds_devices;

static ncclResult_t rma_init(void **ctx, uint64_t commId, ncclDebugLogger_t logFunction)
{
    (void)commId;
    static char no_state; /* hosts mix up the contexts of GIN and net */
    *ctx = &no_state;
    ncclResult_t result = nccl_backend_start(logFunction);
    if (result == ncclSuccess && atomic_exchange(&holds_devices, true))
        nccl_backend_stop();
    return result;
}

static ncclResult_t rma_finalize(void *ctx)
{
    (void)ctx;
    return ncclSuccess;
}

__attribute__((destructor)) static void release_devices(void)
{
    if (holds_devices)
        nccl_backend_stop();
}

static ncclResult_t rma_properties(int dev, ncclNetProperties_v12_t *props)
{
    ncclResult_t result = nccl_backend_properties(dev, props);
    if (result == ncclSuccess)
        props->netDeviceType = NCCL_NET_DEVICE_GIN_PROXY;
    return result;
}

/* A signal is ordered only behind the puts of its own connection. */
static ncclResult_t rma_promises(void *collComm, ncclRmaProperties_v16_t *rmaProps)
{
    (void)collComm;
    *rmaProps = (ncclRmaProperties_v16_t){.flushesAllPutsOnAnySignal = false};
    return ncclSuccess;
}

/* Communicators */

static ncclResult_t rma_listen(void *ctx, int dev, void *handle, void **listenComm)
{
    (void)ctx;
    if (!nccl_backend_has_device(dev))
        return ncclInvalidArgument;
    comm_t *comm = calloc(1, sizeof *comm);
    if (!comm)
        return no_memory("a communicator");
    transport_address_t address;
    if (!team_open(&comm->team, dev, &address)) {
        free(comm);
        return ncclSystemError;
    }
    transport_start(); /* a process may exit while its threads still use the comm */
    memcpy(handle, &address, sizeof address);
    comm->handles = 1;
    *listenComm = comm;
    return ncclSuccess;
}

static ncclResult_t rma_connect(void *ctx, void *handles[], int nranks, int rank, void *listenComm,
                                void **collComm, volatile uint32_t *abortFlag)
{
    (void)ctx;
    comm_t *comm = listenComm;
    if (rank < 0 || rank >= nranks) {
        TENON_WARN("there is no rank %d among %d", rank, nranks);
        return ncclInvalidArgument;
    }
    if (comm->team.ranks > 0) {
        TENON_WARN("a listener serves one connect");
        return ncclInvalidUsage;
    }
    pthread_mutex_lock(&comm->team.lock);
    comm->team.abort_flag = abortFlag;
    transport_status_t status = team_join(&comm->team, handles, nranks, rank);
    pthread_mutex_unlock(&comm->team.lock);
    if (status == TRANSPORT_OK) {
        comm->handles++;
        *collComm = comm;
    }
    return nccl_backend_result(status);
}

static ncclResult_t rma_close(void *handle)
{
    comm_t *comm = handle;
    if (comm && --comm->handles == 0) {
        team_close(&comm->team);
        rma_free_requests(comm);
        free(comm);
        transport_stop();
    }
    return ncclSuccess;
}

/* So that the other ranks fail too, instead of waiting for this one. */
static ncclResult_t fail_together(team_t *team, topic_t topic, ncclResult_t result)
{
    pthread_mutex_lock(&team->lock);
    team_exchange(team, (note_t){.topic = topic, .failed = true});
    pthread_mutex_unlock(&team->lock);
    return result;
}

/* Contexts */

static ncclResult_t rma_destroy_context(void *rmaCtx)
{
    context_t *context = rmaCtx;
    team_t *team = &context->comm->team;
    pthread_mutex_lock(&team->lock);
    team_unweave(team, &context->mesh);
    pthread_mutex_unlock(&team->lock);
    free(context);
    return ncclSuccess;
}

/* Marks the ranks of the peer list. False, with a warning, if it cannot be served. */
static bool read_config(const team_t *team, const ncclRmaConfig_v17_t *config, bool *wanted)
{
    int peers = config->peerArrayCount;
    if (peers < 0 || (peers > 0 && !config->peerArray)) {
        TENON_WARN("there is no list of %d peers", peers);
        return false;
    }
    for (int i = 0; i < peers; i++) {
        int rank = config->peerArray[i];
        if (rank < 0 || rank >= team->ranks) {
            TENON_WARN("the peer list has rank %d, and there are %d ranks", rank, team->ranks);
            return false;
        }
        wanted[rank] = true;
    }
    int most = transport_device(team->device)->connections / 2 / (peers > 0 ? peers : 1);
    if (config->nContexts >= 1 && config->nContexts <= most)
        return true;
    TENON_WARN("%d peers can have 1 to %d contexts, not %d", peers, most, config->nContexts);
    return false;
}

static ncclResult_t create_context(comm_t *comm, const ncclRmaConfig_v17_t *config,
                                   const bool *wanted, void **rmaCtx)
{
    team_t *team = &comm->team;
    size_t routes = (size_t)config->nContexts * (size_t)team->ranks;
    context_t *context = calloc(1, sizeof *context + routes * sizeof *context->backlogs);
    if (!context)
        return fail_together(team, TOPIC_CONTEXT, no_memory("a context"));
    context->comm = comm;

    pthread_mutex_lock(&team->lock);
    transport_status_t status =
        team_weave(team, &context->mesh, config->nContexts, wanted, config->trafficClass);
    pthread_mutex_unlock(&team->lock);
    if (status == TRANSPORT_OK)
        *rmaCtx = context;
    else
        rma_destroy_context(context);
    return nccl_backend_result(status);
}

static ncclResult_t rma_create_context(void *collComm, ncclRmaConfig_v17_t *config, void **rmaCtx)
{
    comm_t *comm = collComm;
    bool *wanted = calloc((size_t)comm->team.ranks, sizeof *wanted);
    if (!wanted)
        return fail_together(&comm->team, TOPIC_CONTEXT, no_memory("a context"));
    ncclResult_t result = read_config(&comm->team, config, wanted)
                              ? create_context(comm, config, wanted, rmaCtx)
                              : fail_together(&comm->team, TOPIC_CONTEXT, ncclInvalidArgument);
    free(wanted);
    return result;
}

static transport_status_t advance(team_t *team)
{
    pthread_mutex_lock(&team->lock);
    transport_poll(team->group);
    transport_status_t failure = team->failure;
    pthread_mutex_unlock(&team->lock);
    return failure;
}

/* An error here ends NCCL's proxy thread, and with it the traffic to the ranks that are left. */
static ncclResult_t rma_progress(void *rmaCtx)
{
    transport_status_t failure = advance(&((context_t *)rmaCtx)->comm->team);
    return failure == TRANSPORT_PEER_LOST ? ncclSuccess : nccl_backend_result(failure);
}

/* NCCL 2.30.3 and 2.30.4 pass a struct of their own, which like ours starts with the collComm. */
static ncclResult_t rma_last_error(void *rmaCtx, bool *hasError)
{
    _Static_assert(offsetof(context_t, comm) == 0, "the collComm comes first");
    comm_t *const *comm = rmaCtx;
    *hasError = advance(&(*comm)->team) != TRANSPORT_OK;
    return ncclSuccess;
}

/* Windows */

static ncclResult_t rma_deregister(void *collComm, void *mhandle)
{
    (void)collComm;
    window_t *window = mhandle;
    if (window)
        transport_deregister(window->region);
    free(window);
    return ncclSuccess;
}

static ncclResult_t register_window(comm_t *comm, int type, transport_range_t range, void **mhandle)
{
    team_t *team = &comm->team;
    window_t *window = malloc(sizeof *window + (size_t)team->ranks * sizeof *window->extents);
    range.remote = true;
    ncclResult_t result = window ? nccl_backend_register(team->device, type, range, &window->region)
                                 : no_memory("a region");
    if (result != ncclSuccess) {
        free(window);
        return fail_together(team, TOPIC_REGION, result);
    }

    pthread_mutex_lock(&team->lock);
    transport_status_t status =
        team_exchange(team, (note_t){.topic = TOPIC_REGION,
                                     .words = {(uintptr_t)range.data, range.size},
                                     .key = transport_key(window->region)});
    for (int rank = 0; rank < team->ranks; rank++) {
        const note_t *note = team_note(team, rank);
        window->extents[rank] = (extent_t){note->words[0], note->words[1], note->key};
    }
    pthread_mutex_unlock(&team->lock);

    if (status == TRANSPORT_OK)
        *mhandle = window;
    else
        rma_deregister(comm, window);
    return nccl_backend_result(status);
}

/* `mrFlags` can ask for strict ordering, which every remote region has. */
static ncclResult_t rma_register(void *collComm, void *data, size_t size, int type,
                                 uint64_t mrFlags, void **mhandle)
{
    (void)mrFlags;
    return register_window(collComm, type, (transport_range_t){.data = data, .size = size},
                           mhandle);
}

static ncclResult_t rma_register_dmabuf(void *collComm, void *data, size_t size, int type,
                                        uint64_t offset, int fd, uint64_t mrFlags, void **mhandle)
{
    if (fd < 0)
        return rma_register(collComm, data, size, type, mrFlags, mhandle);
    const transport_range_t range = {.data = data,
                                     .size = size,
                                     .memory = TRANSPORT_MEMORY_DMABUF,
                                     .dmabuf_fd = fd,
                                     .dmabuf_offset = offset};
    return register_window(collComm, type, range, mhandle);
}

static const ncclRma_v17_t rma = {
    .name = transport_name,
    .init = rma_init,
    .devices = nccl_backend_devices,
    .getRmaProperties = rma_promises,
    .getProperties = rma_properties,
    .listen = rma_listen,
    .connect = rma_connect,
    .createContext = rma_create_context,
    .regMrSym = rma_register,
    .regMrSymDmaBuf = rma_register_dmabuf,
    .deregMrSym = rma_deregister,
    .destroyContext = rma_destroy_context,
    .closeColl = rma_close,
    .closeListen = rma_close,
    .iput = rma_put,
    .iputSignal = rma_put_signal,
    .iget = rma_get,
    .iflush = rma_flush,
    .test = rma_test,
    .rmaProgress = rma_progress,
    .queryLastError = rma_last_error,
    .finalize = rma_finalize,
};

TENON_EXPORT(nccl_rma, 17, rma);

/* From v14 GIN has no data path: NCCL builds one on the RMA table. */
TENON_BRANCH(nccl_gin, 13, nccl_rma);
TENON_EXPORT_VERSION(nccl_gin, 11);
TENON_EXPORT_VERSION(nccl_gin, 12);
TENON_EXPORT_VERSION(nccl_gin, 13);
