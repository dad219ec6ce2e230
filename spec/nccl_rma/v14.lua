version {
  first_host = "2.30.7",
  loses = {
    up = "init is refused unless the plugin is in proxy mode; rankStride is ignored",
    down = "a context's nSignals, nCounters and queueDepth are ignored",
  },
}

struct "ncclRmaConfig_v{N}_t" {
  field "int nContexts",
  field "int trafficClass" { doc = "INT_MIN if it is not set." },
  field "int rankStride" { doc = "Only every k-th rank need be reachable." },
}

local renamed = { rmaCtx = "ginCtx" }

slot "init" { up = "init_if_proxy" }
slot "getProperties" { down = "properties_as_proxy" }
slot "ncclResult_t createContext(void *collComm, ncclRmaConfig_v{N}_t *config, void **rmaCtx)" {
  doc = "Makes nContexts queues to each peer. Order holds only within one queue.",
  was = renamed,
  up = "create_gin_context",
  down = "create_rma_context",
}
slot [[ncclResult_t regMrSym(void *collComm, void *data, size_t size, int type, uint64_t mrFlags,
                             void **mhandle)]] { dropped = { ginHandle = "*mhandle" } }
slot [[ncclResult_t regMrSymDmaBuf(void *collComm, void *data, size_t size, int type,
                                   uint64_t offset, int fd, uint64_t mrFlags, void **mhandle)]] {
  dropped = { ginHandle = "*mhandle" },
}
slot "ncclResult_t destroyContext(void *rmaCtx)" { was = renamed }
slot [[ncclResult_t iput(void *rmaCtx, int context, uint64_t srcOff, void *srcMhandle, size_t size,
                         uint64_t dstOff, void *dstMhandle, uint32_t rank, void **request)]] {
  was = renamed,
}
slot [[ncclResult_t iputSignal(void *rmaCtx, int context, uint64_t srcOff, void *srcMhandle,
                               size_t size, uint64_t dstOff, void *dstMhandle, uint32_t rank,
                               uint64_t signalOff, void *signalMhandle, uint64_t signalValue,
                               uint32_t signalOp, bool isStrongSignal, void **request)]] {
  doc = "A put, then a 64-bit atomic add. A strong one also follows all earlier puts and signals.",
  was = renamed,
  default = { isStrongSignal = "true" },
}
slot [[ncclResult_t iget(void *rmaCtx, int context, uint64_t remoteOff, void *remoteMhandle,
                         size_t size, uint64_t localOff, void *localMhandle, uint32_t rank,
                         void **request)]] { was = renamed }
slot "ncclResult_t iflush(void *rmaCtx, int context, void *mhandle, uint32_t rank, void **request)" {
  was = renamed,
}
slot "ncclResult_t rmaProgress(void *rmaCtx)" { was = { "ginProgress", rmaCtx = "ginCtx" } }
slot "ncclResult_t queryLastError(void *rmaCtx, bool *hasError)" { was = renamed }
