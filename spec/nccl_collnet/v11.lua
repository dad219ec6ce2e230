version { first_host = "2.28.3" }

context "ctx" { opened_by = "init", closed_by = "finalize" }

slot "ncclResult_t init(void **ctx, uint64_t commId, ncclDebugLogger_t logFunction)" {
  doc = "Makes one communicator's context. The plugin may fill in its table now.",
  out = { "ctx" },
  default = { commId = "0" },
}
slot "ncclResult_t listen(void *ctx, int dev, void *handle, void **listenComm)"
slot "ncclResult_t finalize(void *ctx)" { stub = "succeed" }
