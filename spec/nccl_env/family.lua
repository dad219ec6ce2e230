family "nccl_env" {
  doc = "Where NCCL gets its settings from, in place of the process's environment.",
  host = "NCCL",
  files = { ["libnccl-env"] = "NCCL or RCCL" },
  variable = "NCCL_ENV_PLUGIN",
  imports = { "nccl_net" },
  table = "ncclEnv_v{N}_t",
  symbol = "ncclEnvPlugin_v{N}",
  result = {
    type = "ncclResult_t",
    ok = "ncclSuccess",
    unsupported = "ncclInvalidUsage",
    out_of_range = "ncclInternalError",
  },
}
