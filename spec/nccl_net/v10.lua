version { first_host = "2.26.2" }

constant "NCCL_NET_TRAFFIC_CLASS_UNDEF = -1"

typedef [[ncclResult_t (*ncclProfilerCallback_t)(void **eHandle, int type, void *pHandle,
                                                 int64_t pluginId, void *extData)]]

struct "ncclNetCommConfig_v{N}_t" { field "int trafficClass" }

slot "ncclResult_t init(ncclDebugLogger_t logFunction, ncclProfilerCallback_t profFunction)" {
  default = { profFunction = "do_nothing" },
}
slot [[ncclResult_t connect(int dev, ncclNetCommConfig_v{N}_t *config, void *handle,
                            void **sendComm, ncclNetDeviceHandle_v{N}_t **sendDevComm)]] {
  borrowed = { "config" },
  default = { config = "&(ncclNetCommConfig_v10_t){NCCL_NET_TRAFFIC_CLASS_UNDEF}" },
}
slot [[ncclResult_t isend(void *sendComm, void *data, size_t size, int tag, void *mhandle,
                          void *phandle, void **request)]] { default = { phandle = "NULL" } }
slot [[ncclResult_t irecv(void *recvComm, int n, void **data, size_t *sizes, int *tags,
                          void **mhandles, void **phandles, void **request)]] {
  length = { phandles = "n" },
  borrowed = { "phandles" },
  default = { phandles = "NULL" },
}
