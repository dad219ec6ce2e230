/* Up to v2 a tuner names an algorithm and a protocol. From v3 it edits a table of their costs. */

static ncclResult_t costs_from_choice(ladder_t *ladder, void *context, ncclFunc_t collType,
                                      size_t nBytes, int numPipeOps, float **collCostTable,
                                      int numAlgo, int numProto, int *nChannels)
{
    float(*costs)[numProto] = (void *)collCostTable;
    bool runs[NCCL_NUM_ALGORITHMS] = {false};
    for (int i = 0; i < numAlgo && i < NCCL_NUM_ALGORITHMS; i++)
        runs[i] = costs[i][NCCL_PROTO_SIMPLE] >= 0;
    int algo = NCCL_ALGO_UNDEF, proto = NCCL_PROTO_UNDEF;
    ncclResult_t result = ladder->v2.getCollInfo(
        context, collType, nBytes, runs[NCCL_ALGO_COLLNET_DIRECT] || runs[NCCL_ALGO_COLLNET_CHAIN],
        runs[NCCL_ALGO_NVLS] || runs[NCCL_ALGO_NVLS_TREE], numPipeOps, &algo, &proto, nChannels);
    if (algo >= 0 && algo < numAlgo && proto >= 0 && proto < numProto && costs[algo][proto] >= 0)
        costs[algo][proto] = 0;
    return result;
}

/* What an old host gets as its context. `nodes` is 0 if several communicators may share it. */
struct communicator {
    void *context;
    size_t nodes;
};

static ncclResult_t init_and_note_nodes(ladder_t *ladder, size_t nRanks, size_t nNodes,
                                        ncclDebugLogger_t logFunction, void **context)
{
    /* Only a v1 host opens the one context that the step to v2 holds. */
    bool is_shared = v2_context_state(ladder)->all.opening != NULL;
    struct communicator comm = {.nodes = is_shared ? 0 : nNodes};
    ncclResult_t result = ladder->v3.init(nRanks, nNodes, logFunction, &comm.context);
    *context = TENON_KEEP(ladder, struct communicator, NULL, &comm, 1);
    return *context ? result : ncclSystemError;
}

/* An old host runs the answer unchecked, and LL128 corrupts data where the hardware lacks it. */
static bool is_safe(ncclFunc_t func, size_t nodes, bool collnet, bool nvls, int algo, int proto)
{
    if (algo == NCCL_ALGO_RING || (algo == NCCL_ALGO_TREE && func == ncclFuncAllReduce))
        return proto != NCCL_PROTO_LL128;
    if (func != ncclFuncAllReduce || proto != NCCL_PROTO_SIMPLE || algo == NCCL_ALGO_PAT)
        return false;
    if (algo == NCCL_ALGO_NVLS)
        return nvls && (collnet || nodes == 1);
    return algo == NCCL_ALGO_NVLS_TREE ? nvls && nodes > 1 : collnet;
}

static ncclResult_t choice_from_costs(ladder_t *ladder, void *context, ncclFunc_t func,
                                      size_t nBytes, int collnet, int nvls, int numPipeOps,
                                      int *algorithm, int *protocol, int *nChannels)
{
    const struct communicator *comm = context;
    const int rows = NCCL_NUM_ALGORITHMS, columns = NCCL_NUM_PROTOCOLS;
    float offered[rows * columns], costs[rows * columns];
    for (int i = 0; i < rows * columns; i++)
        offered[i] = is_safe(func, comm->nodes, collnet, nvls, i / columns, i % columns) ? 1 : -1;
    memcpy(costs, offered, sizeof costs);
    ncclResult_t result = ladder->v3.getCollInfo(comm->context, func, nBytes, numPipeOps,
                                                 (void *)costs, rows, columns, nChannels);
    int best = NCCL_ALGO_RING * columns + NCCL_PROTO_SIMPLE; /* it wins a tie */
    bool is_edited = false;
    for (int i = 0; i < rows * columns; i++) {
        is_edited |= offered[i] > 0 && costs[i] != offered[i];
        if (offered[i] > 0 && costs[i] >= 0 && (costs[i] < costs[best] || costs[best] < 0))
            best = i;
    }
    if (is_edited && costs[best] >= 0)
        *algorithm = best / columns, *protocol = best % columns;
    return result;
}
