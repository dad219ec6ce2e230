/* A tuner that prefers NVLS and then Ring, with a table of v2, v3 or v6 as TUNER_VERSION says. */
#include <math.h>
#include <unistd.h>

#include "nccl_tuner.h"
#include "tests/families/nccl_suites/flaw.h"

static bool has_been_finalized;

static ncclResult_t init(size_t ranks, size_t nodes, ncclDebugLogger_t logger, void **context)
{
    has_been_finalized = false;
    *context = malloc(1);
    return ncclSuccess;
}

static ncclResult_t finalize(void *context)
{
    has_been_finalized = true;
    free(context);
    return ncclSuccess;
}

static ncclResult_t choose_channels(ncclFunc_t func, size_t bytes, int *channels)
{
    *channels = flaw("differs-by-process") ? getpid() % 64
                : flaw("channels-by-size") ? (int)(bytes >> 16)
                                           : 2;
    bool fails = (flaw("only-all-reduce") && func != ncclFuncAllReduce) ||
                 (flaw("one-communicator") && has_been_finalized);
    return fails ? ncclInternalError : ncclSuccess;
}

#if TUNER_VERSION == 2
static ncclResult_t choose(void *context, ncclFunc_t func, size_t bytes, int collnet, int nvls,
                           int operations, int *algorithm, int *protocol, int *channels)
{
    *algorithm = nvls || flaw("always-nvls") ? NCCL_ALGO_NVLS : NCCL_ALGO_RING;
    if (!flaw("no-protocol"))
        *protocol = NCCL_PROTO_SIMPLE;
    return choose_channels(func, bytes, channels);
}

TENON_VISIBLE const ncclTuner_v2_t ncclTunerPlugin_v2 = {"vendor", init, choose, finalize};
#else
static ncclResult_t edit(void *context, ncclFunc_t func, size_t bytes, int operations,
                         float **table, int algorithms, int protocols, int *channels)
{
    float(*costs)[NCCL_NUM_PROTOCOLS] = (void *)table;
    bool has_nvls = costs[NCCL_ALGO_NVLS][NCCL_PROTO_SIMPLE] >= 0 || flaw("always-nvls");
    float *chosen = &costs[has_nvls ? NCCL_ALGO_NVLS : NCCL_ALGO_RING][NCCL_PROTO_SIMPLE];
    if (*chosen < 0 && flaw("needs-a-choice"))
        return ncclInternalError;
    if (*chosen >= 0 || flaw("always-nvls"))
        *chosen = 0;
    if (flaw("assumes-pat"))
        costs[NCCL_ALGO_PAT][NCCL_PROTO_LL] = 1e9F;
    if (flaw("negative-veto"))
        costs[NCCL_ALGO_TREE][NCCL_PROTO_LL] = -1;
    return choose_channels(func, bytes, channels);
}
#endif

#if TUNER_VERSION == 3
TENON_VISIBLE const ncclTuner_v3_t ncclTunerPlugin_v3 = {"vendor", init, edit, finalize};
#elif TUNER_VERSION == 6
static ncclResult_t init_v6(void **context, uint64_t id, size_t ranks, size_t nodes,
                            ncclDebugLogger_t logger, ncclNvlDomainInfo_v6_t *domains,
                            ncclTunerConstants_v6_t *constants)
{
    constants->llMaxBws[3][2] = flaw("endless-bandwidth") ? INFINITY : 40;
    return init(ranks, nodes, logger, context);
}

static ncclResult_t edit_v6(void *context, ncclFunc_t func, size_t bytes, int operations,
                            float **table, int algorithms, int protocols, int is_registered,
                            int *channels)
{
    return edit(context, func, bytes, operations, table, algorithms, protocols, channels);
}

static ncclResult_t chunk_size(void *context, ncclFunc_t func, size_t bytes, int algorithm,
                               int protocol, int channels, size_t *size)
{
    *size = flaw("tiny-chunks") ? bytes / 8 : *size / 2;
    return ncclSuccess;
}

TENON_VISIBLE const ncclTuner_v6_t ncclTunerPlugin_v6 = {"vendor", init_v6, edit_v6, finalize,
                                                         chunk_size};
#endif
