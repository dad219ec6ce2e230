#include "suites/nccl_profiler/host.h"

#include <string.h>
#include <unistd.h>

enum {
    COUNT = 1024,
    UNKNOWN_NETWORK = 0x7f0001,
};

/* All communicators share it, and the plugin may keep the pointer. */
static int *mask;

/* NCCL ignores these results, so a failure only hides what went wrong. */
static void ignore(int64_t result)
{
    if (result != ncclSuccess)
        check_warn("returned %s", check_result_name(result));
}

int64_t profiler_init(profiler_t *profiler, const char *name)
{
    static uint64_t communicators;
    if (!mask)
        mask = memset(check_buffer(sizeof *mask, "the mask"), 0, sizeof *mask);
    *profiler = (profiler_t){0};
    return CALL(init, .context = LEND(profiler->context), .eActivationMask = mask, .commName = name,
                .commId = ++communicators, .nNodes = 2, .nranks = 2, .rank = 0, .logfn = nccl_log,
                .config = STRUCT(init, config).data);
}

profiler_t profiler_open(const char *name)
{
    profiler_t profiler;
    int64_t result = profiler_init(&profiler, name);
    if (result != ncclSuccess)
        check_skip("init returned %s, so NCCL would not profile", check_result_name(result));
    return profiler;
}

void profiler_close(const profiler_t *profiler)
{
    ignore(CALL(finalize, .context = profiler->context));
}

/* Asking for an event brings its ancestors too. */
bool profiler_wants(const profiler_t *profiler, int types)
{
    static const struct {
        int child, parents;
    } tree[] = {
        {ncclProfileNetPlugin, ncclProfileProxyStep},
        {ncclProfileProxyStep, ncclProfileProxyOp},
        {ncclProfileKernelPhase, ncclProfileKernelCh},
        {ncclProfileProxyOp | ncclProfileKernelCh, ncclProfileColl | ncclProfileP2p},
        {ncclProfileColl, ncclProfileGroup | ncclProfileCollApi},
        {ncclProfileP2p, ncclProfileGroup | ncclProfileP2pApi},
        {ncclProfileCollApi | ncclProfileP2pApi | ncclProfileKernelLaunch, ncclProfileGroupApi},
    };
    int wanted = __atomic_load_n(mask, __ATOMIC_RELAXED);
    for (size_t i = 0; i < COUNT_OF(tree); i++)
        wanted |= wanted & tree[i].child ? tree[i].parents : 0;
    return profiler->sends_everything || wanted & types;
}

/* Events */

typedef struct {
    check_value_t whole, arm;
    int type;
    bool exists; /* in the plugin's version */
} event_t;

/* `arm` is NULL for a type that has none. */
static event_t describe(int type, const char *arm, void *parent)
{
    event_t event = {.whole = STRUCT(startEvent, eDescr), .type = type};
    event.arm = arm ? check_field(event.whole, arm) : (check_value_t){0};
    event.exists = !arm || event.arm.data;
    check_set(event.whole, "type", type);
    check_set(event.whole, "parentObj", (intptr_t)parent);
    return event;
}

/* v1 has numbers where later versions have names. */
static void set_name(check_value_t arm, const char *field, int number, const char *name)
{
    check_value_t value = check_field(arm, field);
    check_set(arm, field,
              value.data && value.type->form == TENON_POINTER ? (intptr_t)name : number);
}

static void describe_data(check_value_t arm, bool is_collective)
{
    set_name(arm, "func", is_collective ? 4 : 6, is_collective ? "AllReduce" : "Send");
    set_name(arm, "datatype", 7, "ncclFloat32");
    check_set(arm, "count", COUNT);
    check_set(arm, "name", (intptr_t) "world");
    check_set(arm, "nChannels", 1);
    check_set(arm, "nMaxChannels", 1);
}

/* NCCL has these on its stack, so a plugin that keeps the pointer finds other bytes later. */
static void discard(check_value_t value)
{
    memset(value.data, CHECK_POISON, value.type->size);
    check_release(value.data);
}

static void *start(const profiler_t *profiler, event_t event)
{
    void *handle = NULL;
    if (event.exists && profiler_wants(profiler, event.type))
        ignore(CALL(startEvent, .context = profiler->context, .eHandle = LEND(handle),
                    .eDescr = event.whole.data));
    discard(event.whole);
    return handle;
}

static void stop(void *handle)
{
    if (handle)
        ignore(CALL(stopEvent, .eHandle = handle, .eDescr = NULL));
}

static bool states_have(const char *arm)
{
    check_value_t arguments = STRUCT(recordEventState, eStateArgs);
    bool has_arm = check_field(arguments, arm).data;
    discard(arguments);
    return has_arm;
}

/* A state whose `argument` the version lacks gets NULL. */
static void record(void *handle, int state, const char *argument, int64_t value)
{
    check_value_t arguments = STRUCT(recordEventState, eStateArgs);
    check_set(arguments, argument, value);
    if (handle)
        ignore(CALL(recordEventState, .eHandle = handle, .eState = state,
                    .eStateArgs = check_field(arguments, argument).data ? arguments.data : NULL));
    discard(arguments);
}

/* Operations */

void *profiler_enqueue(profiler_t *profiler, bool is_collective)
{
    event_t event = describe(ncclProfileGroupApi, "groupApi", NULL);
    bool has_api_events = event.exists;
    check_set(event.arm, "groupDepth", 1);
    void *group_call = start(profiler, event);
    record(group_call, ncclProfilerGroupStartApiStop, "tsCpu", 0);
    event = is_collective ? describe(ncclProfileCollApi, "collApi", group_call)
                          : describe(ncclProfileP2pApi, "p2pApi", group_call);
    describe_data(event.arm, is_collective);
    void *call = start(profiler, event);
    stop(call);
    record(group_call, ncclProfilerGroupEndApiStart, "tsCpu", 0);

    void *group = start(profiler, describe(ncclProfileGroup, NULL, NULL));
    void *parent = has_api_events ? call : group;
    event = is_collective ? describe(ncclProfileColl, "coll", parent)
                          : describe(ncclProfileP2p, "p2p", parent);
    event.exists = has_api_events || group; /* an older host reports nothing in a NULL Group */
    describe_data(event.arm, is_collective);
    set_name(event.arm, "algo", 1, "RING");
    set_name(event.arm, "proto", 2, "SIMPLE");
    check_set(event.arm, "seqNumber", (int64_t)profiler->collectives);
    check_set(event.arm, "parentGroup", (intptr_t)group);
    check_set(event.arm, "peer", 1);
    profiler->collectives += is_collective;
    void *operation = start(profiler, event);
    stop(operation);
    stop(group);
    stop(start(profiler, describe(ncclProfileKernelLaunch, "kernelLaunch", group_call)));
    stop(group_call);
    return operation;
}

static void take_step(const profiler_t *profiler, void *proxy_op, bool is_send)
{
    void *step = start(profiler, describe(ncclProfileProxyStep, "proxyStep", proxy_op));
    int first = is_send ? ncclProfilerProxyStepSendGPUWait : ncclProfilerProxyStepRecvWait;
    int last = is_send ? ncclProfilerProxyStepSendWait : ncclProfilerProxyStepRecvGPUWait;
    for (int state = first; state <= last; state++)
        record(step, state, "proxyStep.transSize", COUNT);
    if (step) {
        static const char opaque[64];
        event_t event = describe(ncclProfileNetPlugin, "netPlugin", step);
        check_set(event.arm, "id", UNKNOWN_NETWORK);
        check_set(event.arm, "data", (intptr_t)opaque);
        stop(start(profiler, event));
    }
    stop(step);
}

void profiler_move_data(const profiler_t *profiler, void *operation, int pid)
{
    for (int is_send = 0; operation && is_send < 2; is_send++) {
        event_t event = describe(ncclProfileProxyOp, "proxyOp", operation);
        check_set(event.arm, "pid", pid);
        check_set(event.arm, "peer", 1);
        check_set(event.arm, "nSteps", 1);
        check_set(event.arm, "chunkSize", COUNT);
        check_set(event.arm, "isSend", is_send);
        void *proxy_op = start(profiler, event);
        if (states_have("proxyOp")) {
            int posted = is_send ? ncclProfilerProxyOpSendPosted : ncclProfilerProxyOpRecvPosted;
            for (int state = posted; state < posted + 4; state++)
                record(proxy_op, state, "proxyOp.transSize", COUNT);
        } else {
            record(proxy_op, ncclProfilerProxyOpInProgress_v4, "proxyStep.transSize", 0);
        }
        if (proxy_op)
            take_step(profiler, proxy_op, is_send);
        stop(proxy_op);
    }
}

void profiler_run_kernel(const profiler_t *profiler, void *operation)
{
    void *channel =
        operation ? start(profiler, describe(ncclProfileKernelCh, "kernelCh", operation)) : NULL;
    if (!channel)
        return;
    event_t event = describe(ncclProfileKernelPhase, "kernelPhase", channel);
    check_set(event.arm, "phaseName", (intptr_t) "compute");
    void *phase = start(profiler, event);
    record(phase, ncclProfilerKernelPhaseStop, "kernelCh.pTimer", 1);
    stop(phase);
    if (states_have("kernelCh"))
        record(channel, ncclProfilerKernelChStop, "kernelCh.pTimer", 2);
    stop(channel);
}

void profiler_idle(const profiler_t *profiler)
{
    void *control = start(profiler, describe(ncclProfileProxyCtrl, NULL, NULL));
    for (int state = ncclProfilerProxyCtrlIdle; state <= ncclProfilerProxyCtrlAppendEnd; state++)
        record(control, state, "proxyCtrl.appendedProxyOps", 1);
    stop(control);
}

void profiler_operate(profiler_t *profiler, bool is_collective)
{
    void *operation = profiler_enqueue(profiler, is_collective);
    profiler_move_data(profiler, operation, getpid());
    profiler_run_kernel(profiler, operation);
    profiler_idle(profiler);
}
