version {
  first_host = "2.21.5",
  loses = {
    down = "a plugin of v3 or later cannot choose NVLSTree, or NVLS without CollNet: the call does not say how many nodes it spans",
  },
}

context "context" { opened_by = "init", closed_by = "destroy" }

slot "ncclResult_t init(size_t nRanks, size_t nNodes, ncclDebugLogger_t logFunction, void **context)" {
  out = { "context" },
}
slot [[ncclResult_t getCollInfo(void *context, ncclFunc_t collType, size_t nBytes,
                                int collNetSupport, int nvlsSupport, int numPipeOps, int *algorithm,
                                int *protocol, int *nChannels)]]
slot "ncclResult_t destroy(void *context)"
