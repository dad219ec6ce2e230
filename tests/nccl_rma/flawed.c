/* The RMA table of the library at SOUND_PLUGIN, with the one flaw that $FLAW names. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "nccl_rma.h"

enum {
    HOLD_SECONDS = 5,
    SHALLOW_QUEUE = 100,
};

/* A put that reaches the sound plugin late, but does reach it. */
typedef struct {
    void *context, *from, *to, *request;
    uint64_t from_offset, to_offset;
    size_t size;
    uint32_t rank;
    time_t since;
} held_t;

TENON_VISIBLE ncclRma_v17_t ncclRmaPlugin_v17;
static const ncclRma_v17_t *sound;
static held_t held[64];
static int held_count, open_requests, own_rank;
static const int *kept_peers;
static char endless_request;

static bool flaw(const char *name)
{
    const char *chosen = getenv("FLAW");
    return chosen && strcmp(chosen, name) == 0;
}

static ncclResult_t get_properties(int dev, ncclNetProperties_v12_t *props)
{
    ncclResult_t result = sound->getProperties(dev, props);
    if (flaw("wrong-type"))
        props->netDeviceType = NCCL_NET_DEVICE_HOST;
    return result;
}

static ncclResult_t listen(void *ctx, int dev, void *handle, void **listener)
{
    if (flaw("handle-overrun"))
        memset(handle, 0, 136);
    return sound->listen(ctx, dev, handle, listener);
}

static ncclResult_t connect(void *ctx, void *handles[], int ranks, int rank, void *listener,
                            void **comm, volatile uint32_t *aborted)
{
    own_rank = rank;
    return sound->connect(ctx, handles, ranks, rank, listener, comm,
                          flaw("ignores-abort") ? NULL : aborted);
}

static ncclResult_t create_context(void *comm, ncclRmaConfig_v17_t *config, void **context)
{
    kept_peers = config->peerArray;
    return sound->createContext(comm, config, context);
}

static ncclResult_t get_rma_properties(void *comm, ncclRmaProperties_v16_t *props)
{
    if (flaw("wide-rma-properties"))
        memset(props, 0, sizeof(int));
    return sound->getRmaProperties(comm, props);
}

static ncclResult_t register_memory(void *comm, void *data, size_t size, int type, uint64_t flags,
                                    void **handle)
{
    return sound->regMrSym(comm, data, size + 64 * flaw("loose-bounds"), type, flags, handle);
}

static ncclResult_t hold(held_t put, void **request)
{
    put.since = time(NULL);
    held[held_count] = put;
    *request = &held[held_count++];
    return ncclSuccess;
}

static ncclResult_t put(void *context, int lane, uint64_t from_offset, void *from, size_t size,
                        uint64_t to_offset, void *to, uint32_t rank, uint32_t flags, void **request)
{
    if (flaw("no-request"))
        return ncclSuccess;
    if (flaw("one-context") && lane > 0)
        return ncclInvalidUsage;
    if (flaw("signal-passes-earlier-put") && size == 40000)
        return hold((held_t){context, from, to, NULL, from_offset, to_offset, size, rank, 0},
                    request);
    if (flaw("drops-own-puts") && (int)rank == own_rank)
        size = 0;
    if (flaw("drops-aggregated-puts") && flags)
        size = 0;
    size += flaw("puts-one-more") && size == 1000;
    return sound->iput(context, lane, from_offset, from, size, to_offset, to, rank, flags, request);
}

static ncclResult_t put_signal(void *context, int lane, uint64_t from_offset, void *from,
                               size_t size, uint64_t to_offset, void *to, uint32_t rank,
                               uint64_t offset, void *signals, uint64_t value, uint32_t operation,
                               bool strong, uint32_t flags, void **request)
{
    if (flaw("keeps-peer-list") && kept_peers[0] != own_rank % 2)
        return ncclInvalidArgument;
    if (flaw("shallow-queue") && ++open_requests > SHALLOW_QUEUE)
        return ncclInternalError;
    if (flaw("increment-adds-value") && value > 0)
        operation = NCCL_NET_SIGNAL_OP_ADD;
    if (flaw("narrow-signals"))
        value = (uint32_t)value;
    if (flaw("loses-an-addition") && value == 50 && own_rank == 2)
        value = 0;
    bool is_late = size > 0 && flaw(strong ? "signal-passes-own-put" : "weak-signal-passes-put");
    ncclResult_t result =
        sound->iputSignal(context, lane, from_offset, from, is_late ? 0 : size, to_offset, to, rank,
                          offset, signals, value, operation, strong, flags, request);
    if (is_late)
        return hold((held_t){context, from, to, NULL, from_offset, to_offset, size, rank, 0},
                    request);
    if (result != ncclSuccess && flaw("hides-death")) {
        *request = &endless_request;
        return ncclSuccess;
    }
    return result;
}

static ncclResult_t get(void *context, int lane, uint64_t from_offset, void *from, size_t size,
                        uint64_t to_offset, void *to, uint32_t rank, uint32_t flags, void **request)
{
    if (flaw("flush-leaves-aggregate") && flags) {
        *request = &endless_request;
        return ncclSuccess;
    }
    return sound->iget(context, lane, from_offset - flaw("gets-off-by-one"), from, size, to_offset,
                       to, rank, flags, request);
}

static ncclResult_t test(void *comm, void *request, int *done)
{
    *done = 0;
    if (request == &endless_request)
        return ncclSuccess;
    if ((uintptr_t)request - (uintptr_t)held < sizeof held) {
        held_t *late = request;
        if (time(NULL) - late->since < HOLD_SECONDS)
            return ncclSuccess;
        if (!late->request)
            sound->iput(late->context, 0, late->from_offset, late->from, late->size,
                        late->to_offset, late->to, late->rank, 0, &late->request);
        request = late->request;
    }
    ncclResult_t result = sound->test(comm, request, done);
    open_requests -= *done && open_requests > 0;
    return flaw("hides-death") ? ncclSuccess : result;
}

static ncclResult_t progress(void *context)
{
    ncclResult_t result = sound->rmaProgress(context);
    return flaw("hides-death") ? ncclSuccess : result;
}

static ncclResult_t last_error(void *context, bool *has_error)
{
    ncclResult_t result = sound->queryLastError(context, has_error);
    *has_error = flaw("false-alarm") || (*has_error && !flaw("hides-death"));
    return result;
}

__attribute__((constructor)) static void wrap_sound_plugin(void)
{
    sound = dlsym(dlopen(SOUND_PLUGIN, RTLD_NOW), "ncclRmaPlugin_v17");
    ncclRma_v17_t *table = &ncclRmaPlugin_v17;
    *table = *sound;
    table->getProperties = get_properties;
    table->listen = listen;
    table->connect = connect;
    table->createContext = create_context;
    table->getRmaProperties = get_rma_properties;
    table->regMrSym = register_memory;
    table->iput = put;
    table->iputSignal = put_signal;
    table->iget = get;
    table->test = test;
    table->rmaProgress = progress;
    table->queryLastError = last_error;
}
