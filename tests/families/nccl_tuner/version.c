/* A tuner and a host of version V. */
#include <stdlib.h>
#include <string.h>

#include "tests/families/nccl_tuner/mock.h"
#include "tests/families/version.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef TYPE(ncclTuner) table_t;

#if V == 1
#define SINCE_2(...)
#else
#define SINCE_2(...) __VA_ARGS__
#endif

#if V < 5
static ncclResult_t init(size_t ranks, size_t nodes,
                         ncclDebugLogger_t log SINCE_2(, void **context))
#else
static ncclResult_t init(void **context, uint64_t id, size_t ranks, size_t nodes,
                         ncclDebugLogger_t log, TYPE(ncclNvlDomainInfo) * domains,
                         TYPE(ncclTunerConstants) * constants)
#endif
{
    SINCE_2(*context = record.has_no_context ? NULL : &record.contexts[record.inits];)
    record.inits++;
    record.ranks = ranks, record.nodes = nodes;
#if V >= 5
    record.id = id;
    record.domains = domains->nNvlDomains, record.per_domain = domains->maxRanksPerNvlDomain;
    record.bandwidths = constants->llMaxBws[0];
    record.newest_bandwidth = constants->llMaxBws[V < 7 ? 3 : 4][2];
    constants->llMaxBws[0][1] = -5;
    if (record.is_rccl)
        memset(constants + 1, 0xff, RCCL_EXTRA * sizeof(double));
#endif
    return record.init_result;
}

#if V < 3
static ncclResult_t get_info(SINCE_2(void *context, ) ncclFunc_t func, size_t bytes, int collnet,
                             int nvls, int pipe_ops, int *algo, int *proto, int *channels)
{
    record.has_collnet = collnet, record.has_nvls = nvls;
    if (record.choice.algo >= 0)
        *algo = record.choice.algo, *proto = record.choice.proto;
#else
static ncclResult_t get_info(void *context, ncclFunc_t func, size_t bytes, int pipe_ops,
                             float **table, int rows, int columns,
                             SINCE_4(int registered, ) int *channels)
{
    float(*costs)[NCCL_NUM_PROTOCOLS] = (void *)table;
    record.has_collnet = costs[NCCL_ALGO_COLLNET_DIRECT][NCCL_PROTO_SIMPLE] >= 0;
    record.has_nvls = costs[NCCL_ALGO_NVLS][NCCL_PROTO_SIMPLE] >= 0;
    /* Every host of v4 or later has this row. */
    SINCE_4(record.has_pat = costs[NCCL_ALGO_PAT][NCCL_PROTO_SIMPLE] >= 0;)
    SINCE_4(record.registered = registered;)
    if (record.choice.algo >= 0 && costs[record.choice.algo][record.choice.proto] >= 0)
        costs[record.choice.algo][record.choice.proto] = record.vetoes ? -1 : 0;
#endif
    SINCE_2(record.context = context;)
    record.func = func, record.bytes = bytes, record.pipe_ops = pipe_ops;
    if (record.choice.channels)
        *channels = record.choice.channels;
    return record.result;
}

#if V == 1
static ncclResult_t finalize(void)
#else
static ncclResult_t finalize(void *context)
#endif
{
    SINCE_2(record.context = context;)
    record.finalizes++;
    return ncclSuccess;
}

#if V >= 6
static ncclResult_t get_chunk_size(void *context, ncclFunc_t func, size_t bytes, int algo,
                                   int proto, int channels, size_t *size)
{
    *size /= 2;
    return ncclSuccess;
}
#endif

static ncclResult_t host_init(const void *table, communicator_t *comm)
{
    const table_t *tuner = table;
#if V < 5
    return tuner->init(8 * comm->nodes, comm->nodes, NULL SINCE_2(, &comm->context));
#else
    TYPE(ncclTunerConstants) *constants = malloc(sizeof *constants);
    comm->constants = (double *)constants;
    comm->bandwidths = constants->llMaxBws[0];
    for (size_t i = 0; i < sizeof *constants / sizeof(double); i++)
        comm->constants[i] = (double)i;
    return tuner->init(&comm->context, 0xabc, 8 * comm->nodes, comm->nodes, NULL,
                       &(TYPE(ncclNvlDomainInfo)){1, 16, 16}, constants);
#endif
}

static ncclResult_t host_ask(const void *table, void *context, question_t *question,
                             choice_t *choice)
{
    const table_t *tuner = table;
    *choice = (choice_t){NCCL_ALGO_UNDEF, NCCL_PROTO_UNDEF, 0};
#if V < 3
    return tuner->getCollInfo(SINCE_2(context, ) question->func, 1 << 20, question->has_collnet,
                              question->has_nvls, 2, &choice->algo, &choice->proto,
                              &choice->channels);
#else
    /* On the heap, so that a read past the last row is noticed. */
    size_t size = (size_t)question->rows * sizeof question->costs[0];
    float *costs = memcpy(malloc(size), question->costs, size);
    ncclResult_t result = tuner->getCollInfo(context, question->func, 1 << 20, 2, (void *)costs,
                                             question->rows, 3, SINCE_4(1, ) & choice->channels);
    for (int i = 0; i < 3 * question->rows; i++)
        if (costs[i] == 0)
            choice->algo = i / 3, choice->proto = i % 3;
    memcpy(question->costs, costs, size);
    free(costs);
    return result;
#endif
}

static ncclResult_t host_finalize(const void *table, communicator_t *comm)
{
    const table_t *tuner = table;
    free(comm->constants);
#if V < 5
    return tuner->destroy(SINCE_2(comm->context));
#else
    return tuner->finalize(comm->context);
#endif
}

const mock_t NAMED(mock) = {
#if V < 6
    .plugin = &(const table_t){"mock", init, get_info, finalize},
#else
    .plugin = &(const table_t){"mock", init, get_info, finalize, get_chunk_size},
#endif
    .init = host_init,
    .ask = host_ask,
    .finalize = host_finalize,
};
