version { first_host = "2.6.4", last_host = "2.7.8" }

field "const char *name" { required = true }

slot "ncclResult_t init(ncclDebugLogger_t logFunction)" {
  doc = "Starts the plugin, which may fill in its table now. A failure only turns CollNet off.",
  refresh = true,
  stub = "succeed",
}
slot "ncclResult_t devices(int *ndev)" { out = { "ndev" }, stub = "succeed" }
slot "ncclResult_t getProperties(int dev, ncclNetProperties_v{N}_t *props)" { out = { "props" } }
slot "ncclResult_t listen(int dev, void *handle, void **listenComm)" {
  out = { "handle", "listenComm" },
}
slot "ncclResult_t connect(void **handles, int nranks, int rank, void *listenComm, void **collComm)" {
  doc = "Joins all ranks, and waits for them. The handles are freed afterwards.",
  length = { handles = "nranks" },
  out = { "collComm" },
}
slot "ncclResult_t reduceSupport(ncclDataType_t dataType, ncclRedOp_t redOp, int *supported)" {
  doc = "Succeeds with 0 for a type that the plugin has never heard of.",
  out = { "supported" },
  stub = "succeed",
}
slot "ncclResult_t regMr(void *collComm, void *data, int size, int type, void **mhandle)" {
  out = { "mhandle" },
}
slot "ncclResult_t deregMr(void *collComm, void *mhandle)"
slot [[ncclResult_t iallreduce(void *collComm, void *sendData, void *recvData, int count,
                               ncclDataType_t dataType, ncclRedOp_t redOp, void *sendMhandle,
                               void *recvMhandle, void **request)]] {
  doc = "Posts an all-reduce. A NULL request means that nothing was posted: call again.",
  out = { "request" },
}
slot "ncclResult_t flush(void *collComm, void *data, int size, void *mhandle)" {
  doc = "Waits until the GPU can see what was received into its memory.",
}
slot "ncclResult_t test(void *request, int *done, int *size)" {
  doc = "Makes progress. Done ends the request; size may be NULL.",
  out = { "done", "size" },
}
slot "ncclResult_t closeColl(void *collComm)"
slot "ncclResult_t closeListen(void *listenComm)"
