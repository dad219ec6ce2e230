version { first_host = "2.30.7" }

slot [[ncclResult_t init(uint8_t ncclMajor, uint8_t ncclMinor, uint8_t ncclPatch,
                         const char *suffix, ncclDebugLogger_t logFunction)]] {
  default = { logFunction = "do_nothing" },
}
