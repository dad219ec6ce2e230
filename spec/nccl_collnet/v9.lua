version { first_host = "2.24.3", loses = { down = "the host may exceed maxCollBytes" } }

struct "ncclNetSGE_v{N}_t" { field "size_t size" }

slot [[ncclResult_t iallreduce(void *collComm, void *sendData, void *recvData, size_t count,
                               ncclDataType_t dataType, ncclRedOp_t redOp, void *sendMhandle,
                               void *recvMhandle, void **request)]] {
  max = { count = "MAX_NET_SIZE" },
}
slot "ncclResult_t makeVDevice(int *d, ncclNetVDeviceProps_v{N}_t *props)" {
  doc = "Fuses devices, and gives the new one's number.",
  out = { "d" },
  borrowed = { "props" },
  required = false,
  missing = "null",
}
