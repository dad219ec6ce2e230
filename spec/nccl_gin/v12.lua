-- Only a host in proxy mode asks for several connections. One keeps the order that each promises.
version {
  first_host = "2.29.7",
  last_host = "2.30.4",
  loses = { up = "all connections share the plugin's one, and its room for requests" },
}

slot [[ncclResult_t connect(void *ctx, void **handles, int nranks, int rank, int nConnections,
                            int queueDepth, void *listenComm, void **collComm)]] {
  default = { nConnections = "1", queueDepth = "0" },
  strict = { "queueDepth" },
}
slot [[ncclResult_t createContext(void *collComm, int nSignals, int nCounters, int nContexts,
                                  void **ginCtx, ncclNetDeviceHandle_v11_t **devHandle)]] {
  default = { nContexts = "1" },
  max = { nContexts = "1" },
}
slot [[ncclResult_t iput(void *collComm, uint64_t srcOff, void *srcMhandle, size_t size,
                         uint64_t dstOff, void *dstMhandle, uint32_t rank, int connectionId,
                         void **request)]] {
  default = { connectionId = "0" },
}
slot [[ncclResult_t iputSignal(void *collComm, uint64_t srcOff, void *srcMhandle, size_t size,
                               uint64_t dstOff, void *dstMhandle, uint32_t rank, uint64_t signalOff,
                               void *signalMhandle, uint64_t signalValue, uint32_t signalOp,
                               int connectionId, void **request)]] {
  default = { connectionId = "0" },
}
