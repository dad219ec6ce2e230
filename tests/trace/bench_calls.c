/* What the layer adds to a call, against one LTTng-UST tracepoint. Run it through bench-calls. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/trace/bench_peer.h"

#include <stdio.h>
#include <stdlib.h>

#include "nccl_net.h"
#include "tests/support/median.h"
#include "tests/trace/timing.h"

#define ROUNDS 101
#define IN_FLIGHT 8

/* A plugin that does next to nothing. Each request says whether it is done. */
static int requests[IN_FLIGHT];
static char comm;
static char registration;

static ncclResult_t connect_to(void *context, int device, void *handle, void **result,
                               ncclNetDeviceHandle_v12_t **device_comm)
{
    (void)context, (void)device, (void)handle, (void)device_comm;
    *result = &comm;
    return ncclSuccess;
}

static ncclResult_t register_memory(void *owner, void *data, size_t size, int type, void **result)
{
    (void)owner, (void)data, (void)size, (void)type;
    *result = &registration;
    return ncclSuccess;
}

static ncclResult_t device_handle(void *owner, void *handle, void **result)
{
    (void)owner;
    *result = handle;
    return ncclSuccess;
}

static ncclResult_t isend(void *owner, void *data, size_t size, int tag, void *handle,
                          void *profile, void **request)
{
    (void)owner, (void)size, (void)tag, (void)handle, (void)profile;
    *request = data;
    return ncclSuccess;
}

static ncclResult_t test(void *request, int *done, int *sizes)
{
    *done = *sizes = *(int *)request;
    return ncclSuccess;
}

static const ncclNet_v12_t plugin = {.name = "bench",
                                     .connect = connect_to,
                                     .regMr = register_memory,
                                     .getDeviceMr = device_handle,
                                     .isend = isend,
                                     .test = test};

static void plain_calls(const void *table)
{
    const ncclNet_v12_t *net = table;
    void *result;
    for (int i = 0; i < CALLS; i++)
        net->getDeviceMr(&comm, &registration, &result);
}

static void post_all(const ncclNet_v12_t *net, int is_done)
{
    for (int i = 0; i < IN_FLIGHT; i++) {
        void *request;
        requests[i] = is_done;
        net->isend(&comm, &requests[i], 8, 0, &registration, NULL, &request);
    }
}

static void poll_all(const ncclNet_v12_t *net)
{
    int done;
    int size;
    for (int i = 0; i < IN_FLIGHT; i++)
        net->test(&requests[i], &done, &size);
}

static void messages(const void *net)
{
    for (int i = 0; i < CALLS / (2 * IN_FLIGHT); i++) {
        post_all(net, true);
        poll_all(net);
    }
}

static void idle_polls(const void *net)
{
    post_all(net, false);
    for (int i = 0; i < CALLS / IN_FLIGHT - 2; i++)
        poll_all(net);
    for (int i = 0; i < IN_FLIGHT; i++)
        requests[i] = true;
    poll_all(net);
}

static void tracepoints(const void *net)
{
    (void)net;
    for (int i = 0; i < CALLS; i++)
        lttng_ust_tracepoint(tenon_bench, call, i, 1);
}

static const ncclNet_v12_t *open_with(const char *variable, const char *value)
{
    setenv(variable, value, 1);
    const ncclNet_v12_t *net =
        TENON_TABLE(nccl_net, 12, tenon_open(TENON_FAMILY(nccl_net), 12, &plugin, NULL), NULL);
    unsetenv(variable);
    char handle[NCCL_NET_HANDLE_MAXSIZE] = "";
    void *result;
    net->connect(NULL, 0, handle, &result, NULL);
    net->regMr(&comm, NULL, 0, 0, &result);
    return net;
}

static void measure(const char *name, work_t *work, const ncclNet_v12_t *direct,
                    const ncclNet_v12_t *layered, const char *target)
{
    double added[ROUNDS];
    double peer[ROUNDS];
    double ratios[ROUNDS];
    double limit[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        added[i] = time_per_call(work, layered) - time_per_call(work, direct);
        peer[i] = time_per_call(tracepoints, NULL);
        limit[i] = time_per_call(clock_reads, NULL);
        ratios[i] = added[i] / peer[i];
    }
    printf("%-44s %6.1f ns %12.1f ns %8.1f ns %7.3f   %s\n", name, median(added, ROUNDS),
           median(limit, ROUNDS), median(peer, ROUNDS), median(ratios, ROUNDS), target);
}

int main(int argc, char **argv)
{
    if (argc != 2 || !lttng_ust_tracepoint_enabled(tenon_bench, call)) {
        fputs("this needs a folder for traces, and an LTTng session that records it\n", stderr);
        return 1;
    }
    const ncclNet_v12_t *direct = open_with("TENON_VALIDATE", "0");
    const ncclNet_v12_t *traced = open_with("TENON_TRACE", argv[1]);
    const ncclNet_v12_t *validated = open_with("TENON_VALIDATE", "1");
    printf("switched off, isend is %s\n", direct->isend == isend ? "the plugin's own" : "WRAPPED");
    printf("%-44s %9s %15s %11s %7s   %s\n", "for each call", "added", "2 clock reads", "LTTng",
           "ratio", "target");
    measure("recorded: two handles and an output", plain_calls, direct, traced, "0.35");
    measure("recorded: isend, and the test that ends it", messages, direct, traced, "0.35");
    measure("folded poll, 8 requests in turn", idle_polls, direct, traced, "0.1");
    measure("validated: two handles and an output", plain_calls, direct, validated, "50 ns");
    measure("validated: isend, and the test that ends it", messages, direct, validated, "50 ns");
    measure("validated: idle poll", idle_polls, direct, validated, "50 ns");
    fflush(stdout);
    _Exit(0); /* before validation lists the handles that are still open */
}
