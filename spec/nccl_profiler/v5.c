/* Up to v4 the parent of a Coll or a P2p is its Group. From v5 it is the event of its API call. */

static void *parent_in_v4(const ncclProfilerEventDescr_v5_t *event)
{
    if (event->type == ncclProfileColl)
        return event->coll.parentGroup;
    return event->type == ncclProfileP2p ? event->p2p.parentGroup : event->parentObj;
}

/* Plugins ignore a collective that has no API events above it, so those are made up. */
static void *start_api_events(ladder_t *ladder, void *context, ncclProfilerEventDescr_v5_t *call)
{
    ncclProfilerEventDescr_v5_t group;
    tenon_clear(&group, sizeof group);
    group.type = ncclProfileGroupApi;
    group.rank = call->rank;
    group.groupApi.groupDepth = 1;
    void *group_handle = NULL, *call_handle = NULL;
    ladder->v5.startEvent(context, &group_handle, &group);
    call->parentObj = group_handle;
    ladder->v5.startEvent(context, &call_handle, call);
    if (call_handle)
        ladder->v5.stopEvent(call_handle);
    if (group_handle)
        ladder->v5.stopEvent(group_handle);
    return call_handle;
}

static void *parent_in_v5(ladder_t *ladder, void *context, const ncclProfilerEventDescr_v4_t *event)
{
    if (event->type != ncclProfileColl && event->type != ncclProfileP2p)
        return event->parentObj;
    ncclProfilerEventDescr_v5_t call;
    tenon_clear(&call, sizeof call);
    call.rank = event->rank;
    if (event->type == ncclProfileColl) {
        call.type = ncclProfileCollApi;
        call.collApi.func = event->coll.func;
        call.collApi.count = event->coll.count;
        call.collApi.datatype = event->coll.datatype;
        call.collApi.root = event->coll.root;
    } else {
        call.type = ncclProfileP2pApi;
        call.p2pApi.func = event->p2p.func;
        call.p2pApi.count = event->p2p.count;
        call.p2pApi.datatype = event->p2p.datatype;
    }
    return start_api_events(ladder, context, &call);
}

/* A plugin that asks only for API events needs the events that they are made from. */
static ncclResult_t init_for_api_events(ladder_t *ladder, void **context, int *eActivationMask,
                                        const char *commName, uint64_t commHash, int nNodes,
                                        int nranks, int rank, ncclDebugLogger_t logfn)
{
    ncclResult_t result =
        ladder->v5.init(context, commHash, eActivationMask, commName, nNodes, nranks, rank, logfn);
    int asked = __atomic_fetch_and(eActivationMask, ncclProfileGroupApi - 1, __ATOMIC_RELAXED);
    if (asked & (ncclProfileGroupApi | ncclProfileCollApi))
        __atomic_fetch_or(eActivationMask, ncclProfileColl, __ATOMIC_RELAXED);
    if (asked & (ncclProfileGroupApi | ncclProfileP2pApi))
        __atomic_fetch_or(eActivationMask, ncclProfileP2p, __ATOMIC_RELAXED);
    return result;
}

/* A v4 host reports nothing in a Group that has no handle, and a v5 plugin need not give one. */
static char unrecorded_group;

static void *plugins_group(void *handle)
{
    return handle == &unrecorded_group ? NULL : handle;
}

static ncclResult_t start_with_group_handle(ladder_t *ladder, void *context, void **eHandle,
                                            ncclProfilerEventDescr_v4_t *eDescr)
{
    ncclResult_t result = v4_on_v5_startEvent(ladder, context, eHandle, eDescr);
    if (eDescr->type == ncclProfileGroup && !*eHandle)
        *eHandle = &unrecorded_group;
    return result;
}

static ncclResult_t stop_plugins_event(ladder_t *ladder, void *eHandle)
{
    return plugins_group(eHandle) ? ladder->v5.stopEvent(eHandle) : ncclSuccess;
}
