version {
  first_host = "2.19.1",
  release = "forget_receives",
  loses = {
    up = "a plugin that holds only the 8 requests of v6 fails a host that posts 32",
    down = "with 131,072 receives in flight, irecv asks the host to try again",
  },
}

constant "NCCL_NET_DEVICE_INVALID_VERSION = 0"
constant "NCCL_NET_DEVICE_UNPACK_VERSION = 7"

struct "ncclNetDeviceHandle_v{N}_t" {
  doc = "What the GPU needs for its part of a connection.",
  field "ncclNetDeviceType netDeviceType",
  field "int netDeviceVersion",
  field "void *handle",
  field "size_t size",
  field "int needsProxyProgress",
}

struct "ncclNetProperties_v{N}_t" {
  field "ncclNetDeviceType netDeviceType" { default = "NCCL_NET_DEVICE_HOST", strict = true },
  field "int netDeviceVersion" { default = "NCCL_NET_DEVICE_INVALID_VERSION" },
}

slot [[ncclResult_t connect(int dev, void *handle, void **sendComm,
                            ncclNetDeviceHandle_v{N}_t **sendDevComm)]] {
  inout = { "sendDevComm" },
  default = { sendDevComm = "&(ncclNetDeviceHandle_v7_t *){NULL}" },
}
slot [[ncclResult_t accept(void *listenComm, void **recvComm,
                           ncclNetDeviceHandle_v{N}_t **recvDevComm)]] {
  inout = { "recvDevComm" },
  default = { recvDevComm = "&(ncclNetDeviceHandle_v7_t *){NULL}" },
}
slot "ncclResult_t getDeviceMr(void *comm, void *mhandle, void **dptr_mhandle)" {
  doc = "A registration, as the GPU sees it.",
  out = { "dptr_mhandle" },
  required = false,
  missing = "null",
}
slot "ncclResult_t irecvConsumed(void *recvComm, int n, void *request)" {
  doc = "Follows every receive, after test reported it done.",
  required = false,
  missing = "null",
}

slot "irecv" { down = { "irecv_and_remember", when = "irecvConsumed" } }
slot "test" { down = { "test_and_consume", when = "irecvConsumed" } }
slot "closeRecv" { down = { "close_and_forget", when = "irecvConsumed" } }
