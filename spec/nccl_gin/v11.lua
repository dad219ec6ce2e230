version { first_host = "2.28.7", last_host = "2.30.4" }

field "const char *name" { required = true }

slot "ncclResult_t init(void **ctx, uint64_t commId, ncclDebugLogger_t logFunction)" {
  doc = "Makes one communicator's context. The plugin may fill in its table now.",
  out = { "ctx" },
  refresh = true,
  required = true,
  stub = "succeed",
}
slot "ncclResult_t devices(int *ndev)" { out = { "ndev" }, required = true, stub = "succeed" }
slot "ncclResult_t getProperties(int dev, ncclNetProperties_v11_t *props)" {
  doc = "Device 0's netDeviceType says who drives transfers: a CPU thread (GIN_PROXY), or the GPU.",
  out = { "props" },
  required = true,
}
slot "ncclResult_t listen(void *ctx, int dev, void *handle, void **listenComm)" {
  out = { "handle", "listenComm" },
  required = true,
}
slot [[ncclResult_t connect(void *ctx, void **handles, int nranks, int rank, void *listenComm,
                            void **collComm)]] {
  doc = "Joins all ranks, and waits for them. Some hosts pass another plugin's ctx.",
  length = { handles = "nranks" },
  out = { "collComm" },
  required = true,
}
slot [[ncclResult_t createContext(void *collComm, int nSignals, int nCounters, void **ginCtx,
                                  ncclNetDeviceHandle_v11_t **devHandle)]] {
  doc = "Makes what the GPU needs. Not called in proxy mode.",
  out = { "ginCtx", "devHandle" },
}
slot [[ncclResult_t regMrSym(void *collComm, void *data, size_t size, int type, uint64_t mrFlags,
                             void **mhandle, void **ginHandle)]] {
  doc = "Registers a region. All ranks do so together, in the same order.",
  out = { "mhandle", "ginHandle" },
  required = true,
}
slot [[ncclResult_t regMrSymDmaBuf(void *collComm, void *data, size_t size, int type,
                                   uint64_t offset, int fd, uint64_t mrFlags, void **mhandle,
                                   void **ginHandle)]] { out = { "mhandle", "ginHandle" } }
slot "ncclResult_t deregMrSym(void *collComm, void *mhandle)" { required = true }
slot "ncclResult_t destroyContext(void *ginCtx)"
slot "ncclResult_t closeColl(void *collComm)" { required = true }
slot "ncclResult_t closeListen(void *listenComm)" { required = true }
slot [[ncclResult_t iput(void *collComm, uint64_t srcOff, void *srcMhandle, size_t size,
                         uint64_t dstOff, void *dstMhandle, uint32_t rank, void **request)]] {
  doc = "Writes into a rank's region. It always gives a request.",
  out = { "request" },
}
slot [[ncclResult_t iputSignal(void *collComm, uint64_t srcOff, void *srcMhandle, size_t size,
                               uint64_t dstOff, void *dstMhandle, uint32_t rank, uint64_t signalOff,
                               void *signalMhandle, uint64_t signalValue, uint32_t signalOp,
                               void **request)]] {
  doc = "A put, then a 64-bit atomic add. With size 0 the data's handles may be NULL.",
  out = { "request" },
}
slot "ncclResult_t test(void *collComm, void *request, int *done)" { out = { "done" } }
slot "ncclResult_t ginProgress(void *collComm)"
slot "ncclResult_t queryLastError(void *ginCtx, bool *hasError)" { out = { "hasError" } }
slot "ncclResult_t finalize(void *ctx)" { required = true, stub = "succeed" }
