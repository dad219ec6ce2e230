version { first_host = "2.24.3" }

-- NCCL 2.22 has no row for PAT, and every later release has.
slot [[ncclResult_t getCollInfo(void *context, ncclFunc_t collType, size_t nBytes, int numPipeOps,
                                float **collCostTable, int numAlgo, int numProto, int regBuff,
                                int *nChannels)]] {
  default = { regBuff = "0" },
  least_rows = { collCostTable = "NCCL_NUM_ALGORITHMS" },
  fill = { collCostTable = "NCCL_ALGO_PROTO_IGNORE" },
}
