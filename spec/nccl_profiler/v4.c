/* Up to v3 each Coll and P2p names its communicator. From v4, init does. */

struct communicator {
    void *context; /* the plugin's */
    const char *name;
    uint64_t hash;
};
TENON_STATE(tenon_pool_t, communicators);

/* With PXN a proxy event has another process's context, which must not be followed. */
static struct communicator communicator_of(ladder_t *ladder, void *context)
{
    struct communicator *own = tenon_pool_entry(communicators(ladder), context);
    return own ? *own : (struct communicator){.context = context};
}

static ncclResult_t init_and_remember(ladder_t *ladder, void **context, int *eActivationMask,
                                      const char *commName, uint64_t commHash, int nNodes,
                                      int nranks, int rank, ncclDebugLogger_t logfn)
{
    struct communicator *comm = tenon_pool_take(communicators(ladder), sizeof *comm, NULL);
    if (!comm)
        return ncclSystemError;
    *comm = (struct communicator){.name = commName, .hash = commHash};
    ncclResult_t result = ladder->v3.init(&comm->context, eActivationMask);
    if (result == ncclSuccess)
        *context = comm;
    else
        tenon_pool_give(communicators(ladder), comm);
    return result;
}

static ncclResult_t finalize_and_forget(ladder_t *ladder, void *context)
{
    ncclResult_t result = v4_on_v3_finalize(ladder, context);
    tenon_pool_give(communicators(ladder), tenon_pool_entry(communicators(ladder), context));
    return result;
}

static void forget_communicators(ladder_t *ladder)
{
    tenon_pool_free(communicators(ladder));
}

/* A v4 host gives each ProxyOp and KernelCh one state. Only the start shows which an event is. */
static ncclResult_t start_with_states(ladder_t *ladder, void *context, void **eHandle,
                                      ncclProfilerEventDescr_v3_t *eDescr)
{
    ncclResult_t result = v3_on_v4_startEvent(ladder, context, eHandle, eDescr);
    bool is_kernel = eDescr->type == ncclProfileKernelCh;
    if (result == ncclSuccess && (is_kernel || eDescr->type == ncclProfileProxyOp) && *eHandle)
        ladder->v4.recordEventState(
            *eHandle, is_kernel ? ncclProfilerKernelChStop : ncclProfilerProxyOpInProgress_v4,
            &(ncclProfilerEventStateArgs_v4_t){0});
    return result;
}
