version { first_host = "2.28.7" }

field "const char *name" { required = true }

slot "ncclResult_t init(uint8_t ncclMajor, uint8_t ncclMinor, uint8_t ncclPatch, const char *suffix)" {
  doc = "Runs once in a process, and must not call NCCL. If it fails, so does every NCCL call.",
  refresh = true,
  required = true,
  stub = "succeed",
}
slot "ncclResult_t finalize(void)" { doc = "Runs at exit.", stub = "succeed" }
slot "const char *getEnv(const char *name)" {
  doc = "NULL means unset. A value lasts until its name is asked for again. Any thread may call it.",
  required = true,
}
