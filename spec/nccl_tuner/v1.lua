version { first_host = "2.19.1", last_host = "2.20.5" }

field "const char *name" { required = true }

slot "ncclResult_t init(size_t nRanks, size_t nNodes, ncclDebugLogger_t logFunction)" {
  doc = "Starts to tune one communicator. Several can call at once.",
  refresh = true,
  stub = "succeed",
}
slot [[ncclResult_t getCollInfo(ncclFunc_t collType, size_t nBytes, int collNetSupport,
                                int nvlsSupport, int numPipeOps, int *algorithm, int *protocol,
                                int *nChannels)]] {
  doc = "Sets both algorithm and protocol, or neither. All ranks have to answer alike.",
  inout = { "algorithm", "protocol", "nChannels" },
  stub = "succeed",
}
slot "ncclResult_t destroy(void)" { stub = "succeed" }
