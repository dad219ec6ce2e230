family "nccl_collnet" {
  doc = "Collectives that the network computes, as with SHARP. NCCL looks for it in the net library.",
  host = "NCCL",
  files = { ["libnccl-net"] = "NCCL", ["librccl-net"] = "RCCL" },
  variable = "NCCL_NET_PLUGIN",
  imports = { "nccl_net" },
  table = "ncclCollNet_v{N}_t",
  symbol = "ncclCollNetPlugin_v{N}",
  required = true,
  result = {
    type = "ncclResult_t",
    ok = "ncclSuccess",
    unsupported = "ncclInvalidArgument",
    out_of_range = "ncclInternalError",
  },
}

-- stylua: ignore start
enum "ncclDataType_t" {
  "ncclInt8", "ncclUint8", "ncclInt32", "ncclUint32", "ncclInt64", "ncclUint64", "ncclFloat16",
  "ncclFloat32", "ncclFloat64", "ncclBfloat16", "ncclFloat8e4m3", "ncclFloat8e5m2",
  "ncclChar = 0", "ncclInt = 2", "ncclHalf = 6", "ncclFloat = 7", "ncclDouble = 8",
}

enum "ncclRedOp_t" { "ncclSum", "ncclProd", "ncclMax", "ncclMin", "ncclAvg" }
-- stylua: ignore end
