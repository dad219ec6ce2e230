version { first_host = "2.28.3" }

constant "NCCL_NET_ATTR_UNDEF = -1"

struct "ncclNetProperties_v{N}_t" { field "int maxMultiRequestSize" { default = "1" } }

struct "ncclNetCommAttr_v{N}_t" {
  field "int32_t maxConcurrentPeers",
  field "int32_t minConcurrentPeers",
  field "int32_t maxFlowsPerPeer",
  field "int32_t minFlowsPerPeer",
}

struct "ncclNetAttr_v{N}_t" {
  field "ncclNetCommAttr_v{N}_t sendCommAttr",
  field "ncclNetCommAttr_v{N}_t recvCommAttr",
  field "uint32_t op",
  field "uint32_t algo",
  field "uint32_t proto",
}

context "ctx" {
  opened_by = "init",
  closed_by = "finalize",
  holds = { config = "{NCCL_NET_TRAFFIC_CLASS_UNDEF}" },
}

slot [[ncclResult_t init(void **ctx, uint64_t commId, ncclNetCommConfig_v{N}_t *config,
                         ncclDebugLogger_t logFunction, ncclProfilerCallback_t profFunction)]] {
  doc = "Makes one communicator's context. The plugin may fill in its table now.",
  out = { "ctx" },
  borrowed = { "config" },
  default = { commId = "0" },
  never_null = { "profFunction" },
}
slot "ncclResult_t listen(void *ctx, int dev, void *handle, void **listenComm)"
slot [[ncclResult_t connect(void *ctx, int dev, void *handle, void **sendComm,
                            ncclNetDeviceHandle_v{N}_t **sendDevComm)]]
slot "ncclResult_t finalize(void *ctx)" { stub = "succeed" }
slot "ncclResult_t setNetAttr(void *ctx, ncclNetAttr_v{N}_t *netAttr)" {
  doc = "A hint on the traffic to come. It can arrive during traffic.",
  required = false,
  missing = "null",
}
