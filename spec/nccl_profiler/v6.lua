version {
  first_host = "2.29.2",
  loses = { up = "a collective that the copy engines run is seen only as its CollApi event" },
}

enum "ncclProfilerEventType" {
  "ncclProfileCeColl = 1 << 12",
  "ncclProfileCeSync = 1 << 13",
  "ncclProfileCeBatch = 1 << 14",
}
-- stylua: ignore
enum "ncclProfilerEventState_v{N}_t" {
  "ncclProfilerCeCollStart", "ncclProfilerCeCollComplete",
  "ncclProfilerCeSyncStart", "ncclProfilerCeSyncComplete",
  "ncclProfilerCeBatchStart", "ncclProfilerCeBatchComplete",
}

struct "ncclProfilerEventDescr_v{N}_t" {
  arm "ceColl" {
    doc = "A collective that the copy engines run, with no kernel.",
    when = { "ncclProfileCeColl" },
    field "uint64_t seqNumber",
    field "const char *func",
    field "const void *sendBuff",
    field "void *recvBuff",
    field "size_t count",
    field "int root",
    field "const char *datatype",
    field "const char *syncStrategy",
    field "bool intraBatchSync",
    field "uint32_t batchSize",
    field "uint32_t numBatches",
    field "uint32_t ceSeqNum",
    field "void *stream",
  },
  arm "ceCollSync" { when = { "ncclProfileCeSync" }, field "bool isComplete", field "int nRanks" },
  arm "ceCollBatch" {
    when = { "ncclProfileCeBatch" },
    field "int numOps",
    field "size_t totalBytes",
    field "bool useIntraSync",
  },
}

slot "init" { up = "init_with_net_parents" }
