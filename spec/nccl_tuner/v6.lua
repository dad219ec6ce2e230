version { first_host = "2.30.3", loses = { up = "a veto by -1 becomes a very large cost" } }

slot "getCollInfo" { up = "veto_by_large_cost" }
slot [[ncclResult_t getChunkSize(void *context, ncclFunc_t collType, size_t nBytes, int algo,
                                 int proto, int nChannels, size_t *chunkSize)]] {
  doc = "May replace the host's chunk size, which it then caps and rounds down.",
  inout = { "chunkSize" },
  required = false,
  missing = "null",
  stub = "succeed",
}
