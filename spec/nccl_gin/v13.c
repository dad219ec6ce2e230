/*
 * Up to v12 a transfer names a comm; from v13, a context. Whichever the host holds is a `pair`,
 * which knows both of the plugin's objects.
 */
struct pair {
    void *comm;
    void *context;
    bool has_context;
    /* Down only. A comm heads the list of the contexts that the host made on it. */
    struct pair *owner, *next;
    pthread_mutex_t lock;
    int queue_depth;
};

/* Which layout of the GPU's context the host was built for. v14.c passes it on. */
static _Thread_local int host_backend_version = 1;

static void *plugin_comm(void *pair)
{
    return pair ? ((struct pair *)pair)->comm : NULL;
}

static void *plugin_context(void *pair)
{
    return pair ? ((struct pair *)pair)->context : NULL;
}

/* Up. A plugin in proxy mode need not have createContext, and then its comm is its context. */
TENON_STATE(tenon_pool_t, pairs);

/* A pair has its comm only while another thread's queryLastError may use its context. */
static void set_comm(ladder_t *ladder, struct pair *pair, void *comm)
{
    pthread_mutex_lock(&pairs(ladder)->lock);
    pair->comm = comm;
    pthread_mutex_unlock(&pairs(ladder)->lock);
}

static ncclResult_t create_context_on_comm(ladder_t *ladder, void *collComm,
                                           ncclGinConfig_v13_t *config, void **ginCtx,
                                           ncclNetDeviceHandle_v11_t **devHandle)
{
    bool has_context = ladder->v12.createContext != NULL;
    ncclNetProperties_v11_t props = {0};
    if (ladder->v12.getProperties)
        ladder->v12.getProperties(0, &props);
    int contexts = props.netDeviceType == NCCL_NET_DEVICE_GIN_PROXY ? 1 : config->nContexts;
    if (!has_context && contexts > 1) {
        tenon_refuse(&ladder->base, 13, "createContext", "the plugin has only one context");
        return ncclInvalidUsage;
    }
    struct pair *pair = tenon_pool_take(pairs(ladder), sizeof *pair, NULL);
    if (!pair)
        return ncclSystemError;
    pair->context = collComm;
    pair->has_context = has_context;

    ncclNetDeviceHandle_v11_t *handle = NULL;
    ncclResult_t result = ncclSuccess;
    if (has_context)
        result = ladder->v12.createContext(collComm, config->nSignals, config->nCounters, contexts,
                                           &pair->context, &handle);
    if (result != ncclSuccess) {
        tenon_pool_give(pairs(ladder), pair);
        return result;
    }
    set_comm(ladder, pair, collComm);
    *ginCtx = pair;
    if (devHandle)
        *devHandle = handle;
    return ncclSuccess;
}

static ncclResult_t destroy_context_on_comm(ladder_t *ladder, void *ginCtx)
{
    struct pair *pair = ginCtx;
    if (!pair)
        return ncclSuccess;
    set_comm(ladder, pair, NULL);
    bool destroy = pair->has_context && ladder->v12.destroyContext;
    ncclResult_t result = destroy ? ladder->v12.destroyContext(pair->context) : ncclSuccess;
    tenon_pool_give(pairs(ladder), pair);
    return result;
}

/* NCCL 2.30.3 and 2.30.4 pass a struct of their own, which starts with the comm, as the context. */
static ncclResult_t query_context_or_comm(ladder_t *ladder, void *ginCtx, bool *hasError)
{
    tenon_pool_t *pool = pairs(ladder);
    if (!ginCtx || tenon_pool_entry(pool, ginCtx))
        return ladder->v12.queryLastError(plugin_context(ginCtx), hasError);
    ncclResult_t result = ncclSuccess;
    *hasError = false;
    pthread_mutex_lock(&pool->lock);
    for (struct pair *pair = NULL; (pair = tenon_pool_next(pool, pair));)
        if (pair->comm == *(void **)ginCtx && result == ncclSuccess && !*hasError)
            result = ladder->v12.queryLastError(pair->context, hasError);
    pthread_mutex_unlock(&pool->lock);
    return result;
}

static void forget_pairs(ladder_t *ladder)
{
    tenon_pool_free(pairs(ladder));
}

/* Down. A host in proxy mode never calls createContext, so connect does. */

static ncclResult_t create_for_old_host(ladder_t *ladder, struct pair *pair,
                                        ncclGinConfig_v13_t config,
                                        ncclNetDeviceHandle_v11_t **devHandle)
{
    host_backend_version = 0;
    ncclResult_t result = ladder->v13.createContext(pair->comm, &config, &pair->context, devHandle);
    host_backend_version = 1;
    pair->has_context = result == ncclSuccess;
    return result;
}

static ncclResult_t close_with_context(ladder_t *ladder, void *collComm)
{
    struct pair *pair = collComm;
    if (!pair)
        return ladder->v13.closeColl(NULL);
    bool destroy = pair->has_context && ladder->v13.destroyContext;
    ncclResult_t destroyed = destroy ? ladder->v13.destroyContext(pair->context) : ncclSuccess;
    ncclResult_t closed = ladder->v13.closeColl(pair->comm);
    for (struct pair *context = pair->next; context; context = context->next)
        context->owner = NULL;
    free(pair);
    return destroyed != ncclSuccess ? destroyed : closed;
}

static ncclResult_t connect_with_context(ladder_t *ladder, void *ctx, void **handles, int nranks,
                                         int rank, int nConnections, int queueDepth,
                                         void *listenComm, void **collComm)
{
    ncclNetProperties_v12_t props = {0};
    struct pair *pair = calloc(1, sizeof *pair);
    ncclResult_t result = pair ? ladder->v13.getProperties(0, &props) : ncclSystemError;
    if (result == ncclSuccess)
        result = ladder->v13.connect(ctx, handles, nranks, rank, listenComm, &pair->comm);
    if (result != ncclSuccess) {
        free(pair);
        return result;
    }
    pair->queue_depth = queueDepth;
    if (props.netDeviceType == NCCL_NET_DEVICE_GIN_PROXY && ladder->v13.createContext) {
        ncclGinConfig_v13_t config = {0, 0, nConnections, queueDepth, INT_MIN};
        result = create_for_old_host(ladder, pair, config, &(ncclNetDeviceHandle_v11_t *){NULL});
    }
    if (result == ncclSuccess)
        *collComm = pair;
    else
        close_with_context(ladder, pair);
    return result;
}

static ncclResult_t create_listed_context(ladder_t *ladder, void *collComm, int nSignals,
                                          int nCounters, int nContexts, void **ginCtx,
                                          ncclNetDeviceHandle_v11_t **devHandle)
{
    struct pair *owner = collComm, *pair = malloc(sizeof *pair);
    if (!pair)
        return ncclSystemError;
    *pair = (struct pair){.comm = owner->comm, .owner = owner};
    ncclGinConfig_v13_t config = {nSignals, nCounters, nContexts, owner->queue_depth, INT_MIN};
    ncclResult_t result = create_for_old_host(ladder, pair, config, devHandle);
    if (result != ncclSuccess) {
        free(pair);
        return result;
    }
    pthread_mutex_lock(&owner->lock);
    pair->next = owner->next;
    owner->next = pair;
    pthread_mutex_unlock(&owner->lock);
    *ginCtx = pair;
    return ncclSuccess;
}

static ncclResult_t destroy_listed_context(ladder_t *ladder, void *ginCtx)
{
    struct pair *pair = ginCtx, *owner = pair ? pair->owner : NULL;
    if (owner) {
        pthread_mutex_lock(&owner->lock);
        struct pair *before = owner;
        while (before->next != pair)
            before = before->next;
        before->next = pair->next;
        pthread_mutex_unlock(&owner->lock);
    }
    ncclResult_t result = ladder->v13.destroyContext(plugin_context(pair));
    free(pair);
    return result;
}

static ncclResult_t progress_all_contexts(ladder_t *ladder, void *collComm)
{
    struct pair *owner = collComm;
    ncclResult_t result = ncclSuccess;
    pthread_mutex_lock(&owner->lock);
    for (struct pair *pair = owner; pair && result == ncclSuccess; pair = pair->next)
        if (pair->has_context)
            result = ladder->v13.ginProgress(pair->context);
    pthread_mutex_unlock(&owner->lock);
    return result;
}
