version { first_host = "2.24.3" }

struct "ncclProfilerEventDescr_v{N}_t" {
  arm "coll" {
    field "const char *func",
    field "const char *datatype",
    field "const char *algo",
    field "const char *proto",
    remove "op" { dropped = "0" },
    remove "isCollnet" { dropped = "0" },
    remove "isNvls" { dropped = "0" },
  },
  arm "p2p" { field "const char *func", field "const char *datatype" },
}

-- A name that is not listed gets a number that means nothing, so that it passes for no other.
-- stylua: ignore start
strings "func" {
  "Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce", "SendRecv", "Send", "Recv",
  "AlltoAll", "Scatter", "Gather", "PutSignal = 12", "Signal", "WaitSignal",
  other_number = "255", other_string = "Invalid",
}
-- NCCL 2.24 to 2.30 have a name for every type but ncclUint8, which they call Unknown.
strings "datatype" {
  "ncclInt8", "ncclUint8", "ncclInt32", "ncclUint32", "ncclInt64", "ncclUint64", "ncclFloat16",
  "ncclFloat32", "ncclFloat64", "ncclBfloat16", "ncclFloat8e4m3", "ncclFloat8e5m2", "Unknown = 1",
  other_number = "255", other_string = "Unknown",
}
strings "algo" {
  "TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE", "PAT",
  other_number = "255", other_string = "Unknown",
}
strings "proto" { "LL", "LL128", "SIMPLE", other_number = "255", other_string = "Unknown" }
-- stylua: ignore end
