family "nccl_profiler" {
  doc = "The profiler of NCCL and RCCL: it is told when each operation, and each part of one, starts and stops.",
  host = "NCCL",
  files = {
    ["libnccl-profiler"] = "NCCL or a later RCCL",
    ["librccl-profiler"] = "an earlier RCCL",
  },
  variable = "NCCL_PROFILER_PLUGIN",
  imports = { "nccl_net" },
  table = "ncclProfiler_v{N}_t",
  symbol = "ncclProfiler_v{N}",
  required = true,
  result = {
    type = "ncclResult_t",
    ok = "ncclSuccess",
    unsupported = "ncclInvalidArgument",
    out_of_range = "ncclInternalError",
  },
}

typedef "int ncclPid_t"
