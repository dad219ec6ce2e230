#include <dlfcn.h>

#include "backends/ranks.h"
#include "nccl_rma.h"
#include "tests/networks/job.h"
#include "tests/transport/witness.h"

static const ncclRma_v14_t *rma;
static void *comm, *context, *window;

static struct {
    volatile uint64_t moves; /* the signal */
    uint8_t data[JOB_BYTES];
} memory;

uint8_t *job_open(const char *plugin)
{
    rma = dlsym(dlopen(plugin, RTLD_NOW), "ncclRmaPlugin_v14");
    void *instance, *listener;
    uint8_t handles[2][NCCL_NET_HANDLE_MAXSIZE];
    int rank = (int)ranks_self();
    CALL(rma->init(&instance, 1, NULL));
    CALL(rma->listen(instance, 0, handles[rank], &listener));
    job_swap("handle", handles[rank], handles[1 - rank], sizeof *handles);
    CALL(rma->connect(instance, (void *[]){handles[0], handles[1]}, 2, rank, listener, &comm));
    ncclRmaConfig_v14_t config = {.nContexts = 1, .trafficClass = -1, .rankStride = 1};
    CALL(rma->createContext(comm, &config, &context));
    CALL(rma->regMrSym(comm, &memory, sizeof memory, NCCL_PTR_HOST, 0, &window));
    return memory.data;
}

void job_move(void)
{
    static uint64_t moves;
    moves++;
    if (ranks_self() == 1) {
        UNTIL (memory.moves == moves)
            CALL(rma->rmaProgress(context));
        return;
    }
    void *request;
    const uint64_t offset = sizeof memory.moves;
    CALL(rma->iputSignal(context, 0, offset, window, JOB_BYTES, offset, window, 1, 0, window, 1,
                         NCCL_NET_SIGNAL_OP_ADD, true, &request));
    int done = 0;
    UNTIL (done)
        CALL(rma->test(comm, request, &done));
}
