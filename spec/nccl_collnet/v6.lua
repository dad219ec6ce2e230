version { first_host = "2.13.4" }

slot [[ncclResult_t regMrDmaBuf(void *collComm, void *data, size_t size, int type, uint64_t offset,
                                int fd, void **mhandle)]] {
  doc = "Registers a dma-buf. Needed only if ptrSupport has NCCL_PTR_DMABUF.",
  after = "regMr",
  out = { "mhandle" },
  required = false,
  missing = "null",
}
