/* A v5 tuner vetoes a pair by writing -1. From NCCL 2.31 that pair would win, as the lowest. */
static ncclResult_t veto_by_large_cost(ladder_t *ladder, void *context, ncclFunc_t collType,
                                       size_t nBytes, int numPipeOps, float **collCostTable,
                                       int numAlgo, int numProto, int regBuff, int *nChannels)
{
    float *costs = (void *)collCostTable, offered[numAlgo * numProto];
    memcpy(offered, costs, sizeof offered);
    ncclResult_t result =
        ladder->v5.getCollInfo(context, collType, nBytes, numPipeOps, collCostTable, numAlgo,
                               numProto, regBuff, nChannels);
    for (int i = 0; i < numAlgo * numProto; i++)
        if (offered[i] >= 0 && costs[i] < 0)
            costs[i] = 1e9F; /* microseconds */
    return result;
}
