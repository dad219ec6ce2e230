version { doc = "The _latest table of FlagCX 0.12.0 and 0.13.0: symmetric memory.", symbol = false }

slot [[flagcxResult_t symPhysAlloc(void *ptr, size_t size, void **physHandle, void *shareableHandle,
                                   size_t *handleSize, size_t *allocSize)]] {
  doc = "Exports the memory behind a gdrMemAlloc pointer as a file descriptor.",
  out = { "physHandle", "shareableHandle", "allocSize" },
  inout = { "handleSize" },
  required = false,
  missing = "null",
}
slot "flagcxResult_t symPhysFree(void *physHandle)" { required = false, missing = "null" }
slot [[flagcxResult_t symFlatMap(void *peerHandles[], int nPeers, int selfIndex,
                                 void *selfPhysHandle, size_t allocSize, void **flatBase)]] {
  doc = "Maps peer i at i * allocSize in one range. Each handle points to a descriptor.",
  length = { peerHandles = "nPeers" },
  out = { "flatBase" },
  required = false,
  missing = "null",
}
slot "flagcxResult_t symFlatUnmap(void *flatBase, size_t allocSize, int nPeers)" {
  required = false,
  missing = "null",
}
slot "flagcxResult_t symMulticastSupported(int *supported)" {
  out = { "supported" },
  required = false,
  stub = "succeed",
  missing = "null",
}
slot [[flagcxResult_t symMulticastCreate(size_t allocSize, int nLocalDevices,
                                         const int *localDeviceOrdinals, void **mcHandle,
                                         int *shareableFd)]] {
  doc = "Only on local rank 0.",
  length = { localDeviceOrdinals = "nLocalDevices" },
  out = { "mcHandle", "shareableFd" },
  required = false,
  missing = "null",
}
slot [[flagcxResult_t symMulticastBind(void *mcHandle, int importFd, void *physHandle,
                                       size_t allocSize, int localRank, int nLocalDevices,
                                       void **mcBase, size_t *mcMapSize)]] {
  doc = "On every local rank: the creator passes its handle, the others the descriptor.",
  out = { "mcBase", "mcMapSize" },
  required = false,
  missing = "null",
}
slot "flagcxResult_t symMulticastTeardown(void *mcBase, size_t mcMapSize)" {
  required = false,
  missing = "null",
}
slot "flagcxResult_t symMulticastFree(void *mcHandle)" { required = false, missing = "null" }
