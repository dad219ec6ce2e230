version {
  first_host = "2.27.3",
  release = "forget_communicators",
  loses = {
    up = "a ProxyOp gets no states",
    down = "init is not told which communicator it is for; a ProxyOp is in progress, and a KernelCh has stopped at time 0, as soon as it starts",
  },
}

-- stylua: ignore
enum "ncclProfilerEventState_v{N}_t" {
  "ncclProfilerProxyOpInProgress_v4", "ncclProfilerProxyStepSendPeerWait_v4",
  "ncclProfilerNetPluginUpdate", "ncclProfilerKernelChStop",
  removed = {
    "ncclProfilerProxyOpSendPosted", "ncclProfilerProxyOpSendRemFifoWait",
    "ncclProfilerProxyOpSendTransmitted", "ncclProfilerProxyOpSendDone",
    "ncclProfilerProxyOpRecvPosted", "ncclProfilerProxyOpRecvReceived",
    "ncclProfilerProxyOpRecvTransmitted", "ncclProfilerProxyOpRecvDone",
  },
}

local name = "communicator_of(ladder, context).name"
local hash = "communicator_of(ladder, context).hash"

struct "ncclProfilerEventDescr_v{N}_t" {
  arm "coll" {
    remove "name" { dropped = name },
    remove "commHash" { dropped = hash },
    field "uint8_t nChannels" { was = "nMaxChannels" },
  },
  arm "p2p" {
    remove "name" { dropped = name },
    remove "commHash" { dropped = hash },
    field "uint8_t nChannels" { default = "0" },
  },
  arm "kernelCh" { field "uint64_t pTimer" { doc = "The GPU's clock at the start.", default = "0" } },
}

union "ncclProfilerEventStateArgs_v{N}_t" {
  remove "proxyOp",
  arm "proxyStep" {
    -- stylua: ignore
    when = {
      "ncclProfilerProxyStepSendGPUWait", "ncclProfilerProxyStepSendPeerWait_v4",
      "ncclProfilerProxyStepSendWait", "ncclProfilerProxyStepRecvWait",
      "ncclProfilerProxyStepRecvFlushWait", "ncclProfilerProxyStepRecvGPUWait",
    },
    default = "0",
    field "size_t transSize",
  },
  arm "netPlugin" { when = { "ncclProfilerNetPluginUpdate" }, field "void *data" },
  arm "kernelCh" { when = { "ncclProfilerKernelChStop" }, field "uint64_t pTimer" },
}

slot [[ncclResult_t init(void **context, int *eActivationMask, const char *commName, uint64_t commHash,
                         int nNodes, int nranks, int rank, ncclDebugLogger_t logfn)]] {
  default = {
    commName = "NULL",
    commHash = "0",
    nNodes = "1",
    nranks = "1",
    rank = "0",
    logfn = "do_nothing",
  },
  up = "init_and_remember",
}
slot "startEvent" { down = "start_with_states" }
slot "recordEventState" { never_null = { "eStateArgs" } }
slot "finalize" { up = "finalize_and_forget" }
convert "context" { up = "communicator_of(ladder, context).context" }
