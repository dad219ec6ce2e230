/* v11 gives each communicator a context, and moves the traffic class from connect to init. */

struct class_context {
    struct class_context *next;
    int traffic_class;
    void *ctx;
};

typedef struct {
    pthread_mutex_t lock;
    int live;                    /* up: the host's contexts */
    struct class_context *first; /* down: the plugin's, the default one first */
    ncclDebugLogger_t logger;
    ncclProfilerCallback_t profiler;
} contexts_t;
TENON_STATE(contexts_t, contexts);

/* Up: a context is a copy of its configuration. */

static ncclNetCommConfig_v10_t *config_of(void *ctx)
{
    static ncclNetCommConfig_v10_t unset = {NCCL_NET_TRAFFIC_CLASS_UNDEF};
    return ctx ? ctx : &unset;
}

static ncclResult_t init_for_first_context(ladder_t *ladder, void **ctx, uint64_t commId,
                                           ncclNetCommConfig_v11_t *config,
                                           ncclDebugLogger_t logFunction,
                                           ncclProfilerCallback_t profFunction)
{
    ncclNetCommConfig_v10_t *copy = malloc(sizeof *copy);
    if (!copy)
        return ncclSystemError;
    *copy = *config_of(config);

    contexts_t *state = contexts(ladder);
    pthread_mutex_lock(&state->lock);
    ncclResult_t result = state->live ? ncclSuccess : ladder->v10.init(logFunction, profFunction);
    state->live += result == ncclSuccess;
    pthread_mutex_unlock(&state->lock);
    if (result == ncclSuccess)
        *ctx = copy;
    else
        free(copy);
    return result;
}

static ncclResult_t free_context(ladder_t *ladder, void *ctx)
{
    pthread_mutex_lock(&contexts(ladder)->lock);
    contexts(ladder)->live -= ctx != NULL;
    pthread_mutex_unlock(&contexts(ladder)->lock);
    free(ctx);
    return ncclSuccess;
}

/* Down: one context for each traffic class that the host names, made at first use. */

static ncclResult_t context_for_class(ladder_t *ladder, int traffic_class, void **ctx)
{
    contexts_t *state = contexts(ladder);
    ncclResult_t result = ncclSuccess;
    pthread_mutex_lock(&state->lock);
    struct class_context **link = &state->first;
    while (*link && (*link)->traffic_class != traffic_class)
        link = &(*link)->next;
    if (!*link) {
        struct class_context *made = calloc(1, sizeof *made);
        ncclNetCommConfig_v11_t config = {traffic_class};
        result = made ? ladder->v11.init(&made->ctx, 0, &config, state->logger, state->profiler)
                      : ncclSystemError;
        if (result == ncclSuccess)
            (*link = made)->traffic_class = traffic_class;
        else
            free(made);
    }
    *ctx = *link ? (*link)->ctx : NULL;
    pthread_mutex_unlock(&state->lock);
    return result;
}

static ncclResult_t init_default_context(ladder_t *ladder, ncclDebugLogger_t logFunction,
                                         ncclProfilerCallback_t profFunction)
{
    contexts(ladder)->logger = logFunction;
    contexts(ladder)->profiler = profFunction ? profFunction : ignore_profiler_event;
    return context_for_class(ladder, NCCL_NET_TRAFFIC_CLASS_UNDEF, &(void *){NULL});
}

static void *default_context(ladder_t *ladder)
{
    return contexts(ladder)->first ? contexts(ladder)->first->ctx : NULL;
}

static ncclResult_t connect_in_class(ladder_t *ladder, int dev, ncclNetCommConfig_v10_t *config,
                                     void *handle, void **sendComm,
                                     ncclNetDeviceHandle_v10_t **sendDevComm)
{
    void *ctx;
    ncclResult_t result = context_for_class(ladder, config_of(config)->trafficClass, &ctx);
    return result != ncclSuccess ? result
                                 : ladder->v11.connect(ctx, dev, handle, sendComm, sendDevComm);
}

static void finalize_contexts(ladder_t *ladder)
{
    contexts_t *state = contexts(ladder);
    for (struct class_context *context; (context = state->first); free(context)) {
        state->first = context->next;
        if (ladder->v11.finalize)
            ladder->v11.finalize(context->ctx);
    }
    state->live = 0;
}
