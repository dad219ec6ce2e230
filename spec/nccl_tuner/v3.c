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

/* Whether any communicator has had one node ([0]), and whether any has had more ([1]). */
TENON_STATE(_Atomic bool[2], node_counts);

static ncclResult_t init_and_note_nodes(ladder_t *ladder, size_t nRanks, size_t nNodes,
                                        ncclDebugLogger_t logFunction, void **context)
{
    (*node_counts(ladder))[nNodes > 1] = true;
    return ladder->v3.init(nRanks, nNodes, logFunction, context);
}

/* An old host runs the answer unchecked, and LL128 corrupts data where the hardware lacks it. */
static bool is_safe(ladder_t *ladder, ncclFunc_t func, bool collnet, bool nvls, int algo, int proto)
{
    if (algo == NCCL_ALGO_RING || (algo == NCCL_ALGO_TREE && func == ncclFuncAllReduce))
        return proto != NCCL_PROTO_LL128;
    if (func != ncclFuncAllReduce || proto != NCCL_PROTO_SIMPLE || algo == NCCL_ALGO_PAT)
        return false;
    if (algo == NCCL_ALGO_NVLS)
        return nvls && (collnet || !(*node_counts(ladder))[1]);
    return algo == NCCL_ALGO_NVLS_TREE ? nvls && !(*node_counts(ladder))[0] : collnet;
}

static ncclResult_t choice_from_costs(ladder_t *ladder, void *context, ncclFunc_t collType,
                                      size_t nBytes, int collNetSupport, int nvlsSupport,
                                      int numPipeOps, int *algorithm, int *protocol, int *nChannels)
{
    enum {
        COLUMNS = NCCL_NUM_PROTOCOLS,
        CELLS = NCCL_NUM_ALGORITHMS * COLUMNS,
    };
    float offered[CELLS], costs[CELLS];
    for (int i = 0; i < CELLS; i++)
        offered[i] = costs[i] =
            is_safe(ladder, collType, collNetSupport, nvlsSupport, i / COLUMNS, i % COLUMNS) ? 1
                                                                                             : -1;
    ncclResult_t result = ladder->v3.getCollInfo(
        context, collType, nBytes, numPipeOps, (void *)costs, CELLS / COLUMNS, COLUMNS, nChannels);
    int best = NCCL_ALGO_RING * COLUMNS + NCCL_PROTO_SIMPLE; /* it wins a tie */
    bool is_edited = false;
    for (int i = 0; i < CELLS; i++) {
        is_edited |= offered[i] > 0 && costs[i] != offered[i];
        if (offered[i] > 0 && costs[i] >= 0 && (costs[i] < costs[best] || costs[best] < 0))
            best = i;
    }
    if (is_edited && costs[best] >= 0) {
        *algorithm = best / COLUMNS;
        *protocol = best % COLUMNS;
    }
    return result;
}
