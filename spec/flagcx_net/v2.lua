version { doc = "The _latest table of FlagCX 0.12.0.", symbol = false }

slot [[flagcxResult_t iputBatch(void *sendComm, int count, const uint64_t *srcOffs,
                                const uint64_t *dstOffs, const size_t *sizes, int srcRank,
                                int dstRank, void **srcHandles, void **dstHandles, void **requests,
                                int *posted)]] {
  length = { srcOffs = "count", dstOffs = "count", sizes = "count", requests = "count" },
  out = { "requests", "posted" },
  required = false,
  missing = "null",
}
