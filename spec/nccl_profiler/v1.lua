version { first_host = "2.23.4" }

enum "ncclProfilerEventType" {
  doc = "The type of an event, which is also its bit in the activation mask.",
  missing = "succeed",
  "ncclProfileGroup = 1 << 0",
  "ncclProfileColl = 1 << 1",
  "ncclProfileP2p = 1 << 2",
  "ncclProfileProxyOp = 1 << 3",
  "ncclProfileProxyStep = 1 << 4",
  "ncclProfileProxyCtrl = 1 << 5",
}

-- stylua: ignore
enum "ncclProfilerEventState_v{N}_t" {
  missing = "succeed",
  "ncclProfilerProxyOpSendPosted", "ncclProfilerProxyOpSendRemFifoWait",
  "ncclProfilerProxyOpSendTransmitted", "ncclProfilerProxyOpSendDone",
  "ncclProfilerProxyOpRecvPosted", "ncclProfilerProxyOpRecvReceived",
  "ncclProfilerProxyOpRecvTransmitted", "ncclProfilerProxyOpRecvDone",
  "ncclProfilerProxyStepSendGPUWait", "ncclProfilerProxyStepSendWait",
  "ncclProfilerProxyStepRecvWait", "ncclProfilerProxyStepRecvFlushWait",
  "ncclProfilerProxyStepRecvGPUWait",
  "ncclProfilerProxyCtrlIdle", "ncclProfilerProxyCtrlActive", "ncclProfilerProxyCtrlSleep",
  "ncclProfilerProxyCtrlWakeup", "ncclProfilerProxyCtrlAppend", "ncclProfilerProxyCtrlAppendEnd",
}
typedef "ncclProfilerEventState_v1_t ncclProfilerEventState_t"

struct "ncclProfilerEventDescr_v{N}_t" {
  chosen_by = "type",
  field "uint8_t type" { values = "ncclProfilerEventType" },
  field "void *parentObj" { doc = "The parent event's handle. With PXN, another process's." },
  field "int rank",
  arm "coll" {
    when = { "ncclProfileColl" },
    field "const char *name" { doc = "The communicator's name, or NULL." },
    field "uint64_t commHash",
    field "uint64_t seqNumber" { doc = "Counts the communicator's collectives of this func." },
    field "uint8_t func",
    field "const void *sendBuff",
    field "void *recvBuff",
    field "size_t count",
    field "int root",
    field "uint8_t datatype",
    field "uint32_t op",
    field "size_t trafficBytes",
    field "uint8_t nMaxChannels",
    field "uint8_t nWarps",
    field "uint8_t algo",
    field "uint8_t proto",
    field "int isCollnet",
    field "int isNvls",
  },
  arm "p2p" {
    when = { "ncclProfileP2p" },
    field "const char *name",
    field "uint64_t commHash",
    field "uint8_t func",
    field "void *buff",
    field "uint8_t datatype",
    field "size_t count",
    field "int peer",
  },
  arm "proxyOp" {
    when = { "ncclProfileProxyOp" },
    field "ncclPid_t pid" { doc = "The process that parentObj and the context belong to." },
    field "uint8_t channelId",
    field "int peer",
    field "int nSteps",
    field "int chunkSize",
    field "int isSend",
  },
  arm "proxyStep" { when = { "ncclProfileProxyStep" }, field "int step" },
}

union "ncclProfilerEventStateArgs_v{N}_t" {
  chosen_by = "eState",
  arm "proxyOp" {
    -- stylua: ignore
    when = {
      "ncclProfilerProxyOpSendPosted", "ncclProfilerProxyOpSendRemFifoWait",
      "ncclProfilerProxyOpSendTransmitted", "ncclProfilerProxyOpSendDone",
      "ncclProfilerProxyOpRecvPosted", "ncclProfilerProxyOpRecvReceived",
      "ncclProfilerProxyOpRecvTransmitted", "ncclProfilerProxyOpRecvDone",
    },
    field "size_t transSize",
    field "int steps",
  },
  arm "proxyCtrl" {
    -- stylua: ignore
    when = {
      "ncclProfilerProxyCtrlIdle", "ncclProfilerProxyCtrlActive", "ncclProfilerProxyCtrlSleep",
      "ncclProfilerProxyCtrlWakeup", "ncclProfilerProxyCtrlAppend", "ncclProfilerProxyCtrlAppendEnd",
    },
    field "int appendedProxyOps",
  },
}

field "const char *name" { required = true }

slot "ncclResult_t init(void **context, int *eActivationMask)" {
  doc = "Starts to profile one communicator. All share the mask, which the plugin may write at any time.",
  out = { "context" },
  inout = { "eActivationMask" },
  kept = { "eActivationMask" },
  mask = { eActivationMask = "ncclProfilerEventType" },
  refresh = true,
  stub = "succeed",
}
slot "ncclResult_t startEvent(void *context, void **eHandle, ncclProfilerEventDescr_v{N}_t *eDescr)" {
  doc = "A NULL handle means that the event is not recorded, and gets no state and no stop.",
  out = { "eHandle" },
  borrowed = { "eDescr" },
  stub = "succeed",
}
slot "ncclResult_t stopEvent(void *eHandle)" {
  doc = "The handle can still be a later event's parent.",
  stub = "succeed",
}
slot [[ncclResult_t recordEventState(void *eHandle, ncclProfilerEventState_v{N}_t eState,
                                     ncclProfilerEventStateArgs_v{N}_t *eStateArgs)]] {
  borrowed = { "eStateArgs" },
  stub = "succeed",
}
slot "ncclResult_t finalize(void *context)" {
  doc = "From NCCL 2.28.3, it is not called for a NULL context.",
  stub = "succeed",
}
