family "nccl_gin" {
  doc = "NCCL's GPU-initiated networking: one-sided writes into memory that ranks register together.",
  host = "NCCL",
  files = { ["libnccl-gin"] = "NCCL", ["librccl-gin"] = "RCCL" },
  variable = "NCCL_GIN_PLUGIN",
  imports = { "nccl_net" },
  table = "ncclGin_v{N}_t",
  symbol = "ncclGinPlugin_v{N}",
  result = {
    type = "ncclResult_t",
    ok = "ncclSuccess",
    unsupported = "ncclInvalidUsage",
    out_of_range = "ncclInternalError",
  },
}

constant "NCCL_GIN_HANDLE_MAXSIZE = 128"
constant "MAX_GIN_SIZE = 1L << 30"
constant "NCCL_NET_MR_FLAG_FORCE_SO = 1" { doc = "Strict ordering: the memory may hold signals." }
constant "NCCL_NET_MR_FLAG_SIGNAL_NEVER_RESET = 2"
constant "NCCL_NET_SIGNAL_OP_INC = 1" { doc = "INC adds one and ignores the value." }
constant "NCCL_NET_SIGNAL_OP_ADD = 2"
constant "NCCL_GIN_SIGNAL_OP_INC = 1"
constant "NCCL_GIN_SIGNAL_OP_ADD = 2"
