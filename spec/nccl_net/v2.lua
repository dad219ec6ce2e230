version { first_host = "2.4.2", last_host = "2.5.7" }

field "const char *name" { doc = "What NCCL_NET selects, and logs show.", required = true }

slot "ncclResult_t init(ncclDebugLogger_t logFunction)" {
  doc = "Starts the plugin, which may fill in its table now.",
  refresh = true,
  stub = "succeed",
}
slot "ncclResult_t devices(int *ndev)" {
  doc = "Counts the network devices. With none, the later slots may be NULL.",
  out = { "ndev" },
  stub = "succeed",
}
slot "ncclResult_t pciPath(int dev, char **path)" {
  doc = "The device's folder in sysfs, which the caller frees.",
  out = { "path" },
}
slot "ncclResult_t ptrSupport(int dev, int *supportedTypes)" { out = { "supportedTypes" } }
slot "ncclResult_t listen(int dev, void *handle, void **listenComm)" {
  doc = "Prepares for one connection and writes the handle that its sender needs. Never waits.",
  out = { "handle", "listenComm" },
}
slot "ncclResult_t connect(int dev, void *handle, void **sendComm)" {
  doc = "Connects to a listener, and waits until that is done.",
  inout = { "handle" },
  out = { "sendComm" },
}
slot "ncclResult_t accept(void *listenComm, void **recvComm)" {
  doc = "Waits for the listener's connection, which outlives the listener.",
  out = { "recvComm" },
}
slot "ncclResult_t regMr(void *comm, void *data, int size, int type, void **mhandle)" {
  doc = "Registers memory of one NCCL_PTR kind. The handle may be NULL.",
  out = { "mhandle" },
}
slot "ncclResult_t deregMr(void *comm, void *mhandle)"
slot "ncclResult_t isend(void *sendComm, void *data, int size, void *mhandle, void **request)" {
  doc = "Posts a send. A NULL request means that nothing was posted: call again.",
  out = { "request" },
}
slot "ncclResult_t irecv(void *recvComm, void *data, int size, void *mhandle, void **request)" {
  doc = "Posts a receive, which may be larger than its send. A NULL request means call again.",
  out = { "request" },
}
slot "ncclResult_t flush(void *recvComm, void *data, int size, void *mhandle)" {
  doc = "Waits until the GPU can see what was received into its memory.",
}
slot "ncclResult_t test(void *request, int *done, int *sizes)" {
  doc = "Makes progress. Done ends the request; sizes, unless NULL, then holds its byte counts.",
  out = { "done", "sizes" },
}
slot "ncclResult_t closeSend(void *sendComm)"
slot "ncclResult_t closeRecv(void *recvComm)"
slot "ncclResult_t closeListen(void *listenComm)"
