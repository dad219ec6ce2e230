-- Transfers move from the comm to a context. v13.c has the objects that stand between them.
version {
  first_host = "2.30.3",
  release = "forget_pairs",
  loses = {
    up = "a context's queueDepth and trafficClass are ignored; in proxy mode, all contexts share one connection and its room for requests",
    down = "contexts get no traffic class, and nConnections counts only in proxy mode",
  },
}

struct "ncclGinConfig_v{N}_t" {
  field "int nSignals",
  field "int nCounters",
  field "int nContexts",
  field "int queueDepth" { doc = "0 leaves it to the plugin." },
  field "int trafficClass" { doc = "INT_MIN if it is not set." },
}

convert "collComm" { down = "plugin_comm(collComm)" }
convert "ginCtx" { up = "plugin_context(ginCtx)", down = "plugin_context(ginCtx)" }

slot "ncclResult_t getProperties(int dev, ncclNetProperties_v12_t *props)"
slot [[ncclResult_t connect(void *ctx, void **handles, int nranks, int rank, void *listenComm,
                            void **collComm)]] {
  dropped = { nConnections = "1", queueDepth = "0" },
  down = "connect_with_context",
}
slot [[ncclResult_t createContext(void *collComm, ncclGinConfig_v{N}_t *config, void **ginCtx,
                                  ncclNetDeviceHandle_v11_t **devHandle)]] {
  doc = "Makes nContexts queues to each peer. In proxy mode devHandle may be NULL.",
  borrowed = { "config" },
  up = { "create_context_on_comm", needs = { "connect" } },
  down = "create_listed_context",
}
slot "destroyContext" {
  up = { "destroy_context_on_comm", needs = { "connect" } },
  down = "destroy_listed_context",
}
slot "queryLastError" { up = "query_context_or_comm" }
slot "closeColl" { down = "close_with_context" }

-- An older plugin is given one connection, which all contexts share.
slot [[ncclResult_t iput(void *ginCtx, int context, uint64_t srcOff, void *srcMhandle, size_t size,
                         uint64_t dstOff, void *dstMhandle, uint32_t rank, void **request)]] {
  default = { ginCtx = "plugin_context(collComm)", context = "connectionId" },
  dropped = { collComm = "plugin_comm(ginCtx)", connectionId = "0" },
}
slot [[ncclResult_t iputSignal(void *ginCtx, int context, uint64_t srcOff, void *srcMhandle,
                               size_t size, uint64_t dstOff, void *dstMhandle, uint32_t rank,
                               uint64_t signalOff, void *signalMhandle, uint64_t signalValue,
                               uint32_t signalOp, void **request)]] {
  default = { ginCtx = "plugin_context(collComm)", context = "connectionId" },
  dropped = { collComm = "plugin_comm(ginCtx)", connectionId = "0" },
}
slot [[ncclResult_t iget(void *ginCtx, int context, uint64_t remoteOff, void *remoteMhandle,
                         size_t size, uint64_t localOff, void *localMhandle, uint32_t rank,
                         void **request)]] {
  after = "iputSignal",
  out = { "request" },
  missing = "null",
}
slot "ncclResult_t iflush(void *ginCtx, int context, void *mhandle, uint32_t rank, void **request)" {
  doc = "Makes earlier gets visible. A NULL request means that they are already.",
  after = "iget",
  out = { "request" },
  missing = "succeed",
}
slot "ncclResult_t ginProgress(void *ginCtx)" {
  dropped = { collComm = "plugin_comm(ginCtx)" },
  down = "progress_all_contexts",
}
