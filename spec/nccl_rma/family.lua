family "nccl_rma" {
  doc = "NCCL's one-sided transfers, driven by a CPU thread: the half of GIN v13 that GIN v14 left.",
  host = "NCCL",
  files = { ["libnccl-rma"] = "NCCL", ["librccl-rma"] = "RCCL" },
  variable = "NCCL_RMA_PLUGIN",
  branch = "nccl_gin",
  table = "ncclRma_v{N}_t",
  symbol = "ncclRmaPlugin_v{N}",
  result = {
    type = "ncclResult_t",
    ok = "ncclSuccess",
    unsupported = "ncclInvalidUsage",
    out_of_range = "ncclInternalError",
  },
}
