/* Rules on what released NCCLs do to a one-sided plugin in the course of a job. */
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include "suites/nccl_rma/host.h"

/* NCCL takes one-sided tables from the net plugin's library without being asked. */
void rule_gpu_memory(void)
{
    const rma_host_t *host = rma_start();
    bool has_net =
        dlsym(check->library, "ncclNetPlugin_v11") || dlsym(check->library, "ncclNetPlugin_v12");
    CHECK(!has_net || (host->pointer_support & NCCL_PTR_CUDA),
          "the device takes no GPU memory here, but jobs that use this library's net table will "
          "register some with it");
}

void rule_survivors(void)
{
    rma_host_t *host = rma_join(1);
    rma_window_t signals = rma_signal_window(host, 1);
    pid_t processes[CHECK_MAX_RANKS];
    check_gather(&(pid_t){getpid()}, processes, sizeof *processes);
    if (host->rank == 2)
        check_die();
    while (kill(processes[2], 0) == 0)
        usleep(200);
    /* Long enough for the death to be noticed. */
    for (int i = 0; i < 20; i++, usleep(1000))
        rma_turn(host);
    rma_put(host, (rma_move_t){.rank = 1 - host->rank,
                               .signal = {&signals},
                               .signal_op = NCCL_NET_SIGNAL_OP_INC});
    check_await("a signal from a rank that lives");
    while (__atomic_load_n((const uint64_t *)signals.data, __ATOMIC_ACQUIRE) == 0)
        rma_turn(host);
    rma_settle(host);
}

#ifdef SUITE_IS_GIN

/* NCCL 2.28.7 to 2.29.7, which load net v11, call init once and finalize for each communicator. */
void rule_extra_finalize(void)
{
    const ncclNet_v11_t *net = dlsym(check->library, "ncclNetPlugin_v11");
    void *context = NULL;
    ncclNetCommConfig_v11_t config = {NCCL_NET_TRAFFIC_CLASS_UNDEF};
    int before = 0, after = 0;
    check_enter("init() of the net table");
    if (net && net->init(&context, 1, &config, nccl_log, nccl_ignore_event) == ncclSuccess)
        net->devices(&before);
    check_leave(0);

    rma_start();
    CALL_OK(finalize, .ctx = NULL);
    rma_finalize();
    CALL_OK(finalize, .ctx = NULL);
    CHECK(rma_count_devices() > check->device, "has lost its devices after finalize");
    rma_properties(check->device);
    if (before == 0)
        return;
    ncclNetProperties_v11_t properties;
    check_enter("devices() and getProperties() of the net table");
    CHECK(net->devices(&after) == ncclSuccess && after == before &&
              net->getProperties(0, &properties) == ncclSuccess,
          "has lost its devices after GIN's finalize");
    check_leave(0);
}

/* NCCL 2.30.3 and 2.30.4 pass a struct of their own, which starts with the plugin's comm. */
void rule_foreign_context(void)
{
    rma_host_t *host = rma_join(1);
    void **foreign = check_buffer(16 * sizeof *foreign, "NCCL's own context");
    foreign[0] = host->comm;
    host->context = (void *)foreign;
    CHECK(!rma_has_error(host), "reports an error, though nothing has failed");
}

#endif
