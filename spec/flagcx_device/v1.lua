-- FlagCX accepts NULL for four of the required slots and then calls them: hostGetDevicePointer,
-- launchDeviceFunc and the two for bus ids.
version { doc = "The only version that FlagCX loads from a plugin.", first_host = "0.11.0" }

field "char name[32]" { required = true }

slot "flagcxResult_t deviceSynchronize(void)" { doc = "Waits for all work on this thread's device." }
slot [[flagcxResult_t deviceMemcpy(void *dst, void *src, size_t size, flagcxMemcpyType_t type,
                                   flagcxStream_t stream, void *args)]] {
  doc = "Queues a copy, or with no stream makes it at once.",
}
slot [[flagcxResult_t deviceMemset(void *ptr, int value, size_t size, flagcxMemType_t type,
                                   flagcxStream_t stream)]] {
  doc = "Host memory is filled at once, whatever the stream.",
}
slot [[flagcxResult_t deviceMalloc(void **ptr, size_t size, flagcxMemType_t type,
                                   flagcxStream_t stream)]] { out = { "ptr" } }
slot "flagcxResult_t deviceFree(void *ptr, flagcxMemType_t type, flagcxStream_t stream)"
slot "flagcxResult_t setDevice(int dev)" { doc = "Selects the calling thread's device." }
slot "flagcxResult_t getDevice(int *dev)" { out = { "dev" } }
slot "flagcxResult_t getDeviceCount(int *count)" { out = { "count" }, stub = "succeed" }
slot "flagcxResult_t getVendor(char *vendor)" {
  doc = "Writes a string of under 128 bytes. Ranks with the same one form a cluster.",
  out = { "vendor" },
}
slot "flagcxResult_t hostGetDevicePointer(void **pDevice, void *pHost)" { out = { "pDevice" } }

slot "flagcxResult_t memHandleInit(int dev_id, void **memHandle)" {
  out = { "memHandle" },
  required = false,
}
slot "flagcxResult_t memHandleDestroy(int dev, void *memHandle)" { required = false }
slot "flagcxResult_t gdrMemAlloc(void **ptr, size_t size, void *memHandle)" {
  doc = "Device memory that a NIC can register.",
  out = { "ptr" },
}
slot "flagcxResult_t gdrMemFree(void *ptr, void *memHandle)"
slot "flagcxResult_t hostShareMemAlloc(void **ptr, size_t size, void *memHandle)" {
  out = { "ptr" },
  required = false,
}
slot "flagcxResult_t hostShareMemFree(void *ptr, void *memHandle)" { required = false }
slot "flagcxResult_t gdrPtrMmap(void **pcpuptr, void *devptr, size_t sz)" {
  doc = "Maps device memory for the CPU. Supply it together with gdrPtrMunmap.",
  out = { "pcpuptr" },
  required = false,
}
slot "flagcxResult_t gdrPtrMunmap(void *cpuptr, size_t sz)" { required = false }

slot "flagcxResult_t streamCreate(flagcxStream_t *stream)" { out = { "stream" } }
slot "flagcxResult_t streamDestroy(flagcxStream_t stream)"
slot "flagcxResult_t streamCopy(flagcxStream_t *newStream, void *oldStream)" {
  doc = "Borrows one of the runtime's own streams, until streamFree.",
  out = { "newStream" },
}
slot "flagcxResult_t streamFree(flagcxStream_t stream)"
slot "flagcxResult_t streamSynchronize(flagcxStream_t stream)"
slot "flagcxResult_t streamQuery(flagcxStream_t stream)" { doc = "flagcxInProgress while busy." }
slot "flagcxResult_t streamWaitEvent(flagcxStream_t stream, flagcxEvent_t event)"
slot [[flagcxResult_t streamWaitValue64(flagcxStream_t stream, void *addr, uint64_t value,
                                        int flags)]] {
  doc = "Holds later work until the word is at least value.",
}
slot [[flagcxResult_t streamWriteValue64(flagcxStream_t stream, void *addr, uint64_t value,
                                         int flags)]]

slot "flagcxResult_t eventCreate(flagcxEvent_t *event, flagcxEventType_t eventType)" {
  out = { "event" },
}
slot "flagcxResult_t eventDestroy(flagcxEvent_t event)"
slot "flagcxResult_t eventRecord(flagcxEvent_t event, flagcxStream_t stream)"
slot "flagcxResult_t eventSynchronize(flagcxEvent_t event)"
slot "flagcxResult_t eventQuery(flagcxEvent_t event)" {
  doc = "flagcxInProgress while pending. Never waits.",
}
slot "flagcxResult_t eventElapsedTime(float *ms, flagcxEvent_t start, flagcxEvent_t end)" {
  out = { "ms" },
}

slot "flagcxResult_t ipcMemHandleCreate(flagcxIpcMemHandle_t *handle, size_t *size)" {
  doc = "An empty handle. size may be NULL.",
  out = { "handle", "size" },
}
slot "flagcxResult_t ipcMemHandleGet(flagcxIpcMemHandle_t handle, void *devPtr)" {
  doc = "Must fail for host memory: that is how FlagCX tells the two apart.",
}
slot "flagcxResult_t ipcMemHandleOpen(flagcxIpcMemHandle_t handle, void **devPtr)" {
  doc = "Maps a peer's memory. Some plugins insist that *devPtr is NULL on entry.",
  inout = { "devPtr" },
}
slot "flagcxResult_t ipcMemHandleClose(void *devPtr)"
slot "flagcxResult_t ipcMemHandleFree(flagcxIpcMemHandle_t handle)"

slot [[flagcxResult_t launchKernel(void *func, unsigned int block_x, unsigned int block_y,
                                   unsigned int block_z, unsigned int grid_x, unsigned int grid_y,
                                   unsigned int grid_z, void **args, size_t share_mem, void *stream,
                                   void *memHandle)]] { required = false }
slot "flagcxResult_t copyArgsInit(void **args)" { out = { "args" }, required = false }
slot "flagcxResult_t copyArgsFree(void *args)" { required = false }
slot "flagcxResult_t launchDeviceFunc(flagcxStream_t stream, flagcxLaunchFunc_t fn, void *args)" {
  doc = "Calls fn now, on this thread; it queues a kernel.",
}

slot "flagcxResult_t getDeviceProperties(struct flagcxDevProps *props, int dev)" {
  out = { "props" },
  required = false,
}
slot "flagcxResult_t getDevicePciBusId(char *pciBusId, int len, int dev)" {
  doc = "Text like 0000:3b:00.0.",
  out = { "pciBusId" },
}
slot "flagcxResult_t getDeviceByPciBusId(int *dev, const char *pciBusId)" { out = { "dev" } }

slot "flagcxResult_t launchHostFunc(flagcxStream_t stream, void (*fn)(void *), void *args)" {
  doc = "Runs fn in stream order. It may wait for work on other streams.",
}
slot "flagcxResult_t dmaSupport(bool *dmaBufferSupport)" {
  out = { "dmaBufferSupport" },
  required = false,
  stub = "succeed",
}
slot [[flagcxResult_t getHandleForAddressRange(void *handleOut, void *buffer, size_t size,
                                               unsigned long long flags)]] {
  doc = "Stores a dma-buf descriptor in the int at handleOut.",
  out = { "handleOut" },
  required = false,
}
