version { first_host = "2.20.3" }

struct "ncclNetSGE_v{N}_t" {
  doc = "One part of a buffer.",
  field "void *mhandle",
  field "void *address",
  field "uint32_t size",
}

slot "ncclResult_t regMr(void *collComm, void *data, size_t size, int type, void **mhandle)"
slot [[ncclResult_t iallgather(void *collComm, void *sendData, int nRecvParts,
                               ncclNetSGE_v{N}_t *recvParts, size_t bytesPerRank,
                               size_t windowOffset, size_t windowBytes, void *sendMhandle,
                               void **request)]] {
  doc = "Gathers one window of all ranks' data. Hosts take a NULL slot for no support.",
  after = "iallreduce",
  length = { recvParts = "nRecvParts" },
  borrowed = { "recvParts" },
  out = { "request" },
  required = false,
  missing = "null",
}
slot [[ncclResult_t ireducescatter(void *collComm, int nSendParts, ncclNetSGE_v{N}_t *sendParts,
                                   void *recvData, size_t bytesPerRank, size_t windowOffset,
                                   size_t windowBytes, ncclDataType_t dataType, ncclRedOp_t redOp,
                                   void *recvMhandle, void **request)]] {
  doc = "Reduces one window, and gives each rank its share. It may be NULL too.",
  after = "iallgather",
  length = { sendParts = "nSendParts" },
  borrowed = { "sendParts" },
  out = { "request" },
  required = false,
  missing = "null",
}
