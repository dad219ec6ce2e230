version {
  first_host = "2.24.3",
  loses = { down = "the host may skip a flush that forceFlush asks for, or exceed maxP2pBytes" },
}

constant "NCCL_MAX_NET_SIZE_BYTES = 1L << 40"
constant "MAX_NET_SIZE = 1L << 30" { doc = "The largest message for a plugin before v9." }
constant "MAX_COLLNET_SIZE = 1L << 29"
constant "NCCL_NET_OPTIONAL_RECV_COMPLETION = 1" { doc = "Marks that *request may hold on entry." }
constant "NCCL_NET_MULTI_REQUEST = 2"
constant "NCCL_NET_MAX_DEVS_PER_NIC_V9 = 4"

struct "ncclNetVDeviceProps_v{N}_t" {
  doc = "The devices that one fused device is made of.",
  field "int ndevs",
  field "int devs[NCCL_NET_MAX_DEVS_PER_NIC_V9]" { length = "ndevs" },
}

struct "ncclNetProperties_v{N}_t" {
  field "int forceFlush" { after = "regIsGlobal", default = "0" },
  field "ncclNetVDeviceProps_v{N}_t vProps" { default = "{1, {dev}}" },
  field "size_t maxP2pBytes" { default = "MAX_NET_SIZE" },
  field "size_t maxCollBytes" { default = "MAX_COLLNET_SIZE" },
}

-- RCCL marks sends too. An old plugin would leave a mark in place, and an old host leaves
-- anything there.
slot [[ncclResult_t isend(void *sendComm, void *data, size_t size, int tag, void *mhandle,
                          void **request)]] {
  max = { size = "MAX_NET_SIZE" },
  clear = { "request" },
}
slot [[ncclResult_t irecv(void *recvComm, int n, void **data, size_t *sizes, int *tags,
                          void **mhandles, void **request)]] {
  inout = { "request" },
  max = { sizes = "MAX_NET_SIZE" },
  clear = { "request" },
}
slot "ncclResult_t makeVDevice(int *d, ncclNetVDeviceProps_v{N}_t *props)" {
  doc = "Fuses devices, and gives the new one's number.",
  out = { "d" },
  borrowed = { "props" },
  required = false,
  missing = "null",
}
