version { first_host = "2.31.2" }

enum "enum ncclRmaOptFlags" {
  doc = "Hints. An aggregated operation may wait for the next one to its context and rank.",
  "ncclRmaOptFlagsDefault = 0",
  "ncclRmaOptFlagsAggregateRequests = 1",
}

local no_hints = { optFlags = "ncclRmaOptFlagsDefault" }

slot [[ncclResult_t iput(void *rmaCtx, int context, uint64_t srcOff, void *srcMhandle, size_t size,
                         uint64_t dstOff, void *dstMhandle, uint32_t rank, uint32_t optFlags,
                         void **request)]] { default = no_hints }
slot [[ncclResult_t iputSignal(void *rmaCtx, int context, uint64_t srcOff, void *srcMhandle,
                               size_t size, uint64_t dstOff, void *dstMhandle, uint32_t rank,
                               uint64_t signalOff, void *signalMhandle, uint64_t signalValue,
                               uint32_t signalOp, bool isStrongSignal, uint32_t optFlags,
                               void **request)]] { default = no_hints }
slot [[ncclResult_t iget(void *rmaCtx, int context, uint64_t remoteOff, void *remoteMhandle,
                         size_t size, uint64_t localOff, void *localMhandle, uint32_t rank,
                         uint32_t optFlags, void **request)]] { default = no_hints }
