version { doc = "The _latest table of FlagCX 0.13.0.", symbol = false }

slot "flagcxResult_t testBatch(void **requests, int nRequests, int *doneFlags, int *doneCount)" {
  length = { requests = "nRequests", doneFlags = "nRequests" },
  out = { "doneFlags", "doneCount" },
  required = false,
  missing = "null",
}
slot [[flagcxResult_t igetBatch(void *sendComm, int count, const uint64_t *srcOffs,
                                const uint64_t *dstOffs, const size_t *sizes, int srcRank,
                                int dstRank, void *const *srcHandles, void *const *dstHandles,
                                void **request)]] {
  doc = "One request stands for the whole batch.",
  length = { srcOffs = "count", dstOffs = "count", sizes = "count" },
  out = { "request" },
  required = false,
  missing = "null",
}
