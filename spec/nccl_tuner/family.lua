family "nccl_tuner" {
  doc = "The tuner of NCCL and RCCL: it chooses the algorithm, protocol and channels of each collective.",
  host = "NCCL",
  files = { ["libnccl-tuner"] = "NCCL or a later RCCL", ["librccl-tuner"] = "an earlier RCCL" },
  variable = "NCCL_TUNER_PLUGIN",
  imports = { "nccl_net" },
  table = "ncclTuner_v{N}_t",
  symbol = "ncclTunerPlugin_v{N}",
  required = true,
  result = {
    type = "ncclResult_t",
    ok = "ncclSuccess",
    unsupported = "ncclInvalidArgument",
    out_of_range = "ncclInternalError",
  },
}

-- stylua: ignore
enum "ncclFunc_t" {
  "ncclFuncBroadcast", "ncclFuncReduce", "ncclFuncAllGather", "ncclFuncReduceScatter",
  "ncclFuncAllReduce", "ncclFuncSendRecv", "ncclFuncSend", "ncclFuncRecv", "ncclFuncAlltoAll",
  "ncclFuncScatter", "ncclFuncGather", "ncclFuncAllGatherV", "ncclFuncPutSignal", "ncclFuncSignal",
  "ncclFuncWaitSignal",
}

constant "NCCL_ALGO_UNDEF = -1" { doc = "Algorithms, which are the rows of the cost table." }
constant "NCCL_ALGO_TREE = 0"
constant "NCCL_ALGO_RING = 1"
constant "NCCL_ALGO_COLLNET_DIRECT = 2"
constant "NCCL_ALGO_COLLNET_CHAIN = 3"
constant "NCCL_ALGO_NVLS = 4"
constant "NCCL_ALGO_NVLS_TREE = 5"
constant "NCCL_ALGO_PAT = 6"
constant "NCCL_NUM_ALGORITHMS = 7"

constant "NCCL_PROTO_UNDEF = -1" { doc = "Protocols, which are its columns." }
constant "NCCL_PROTO_LL = 0"
constant "NCCL_PROTO_LL128 = 1"
constant "NCCL_PROTO_SIMPLE = 2"
constant "NCCL_NUM_PROTOCOLS = 3"
