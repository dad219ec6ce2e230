version { first_host = "2.20.3" }

struct "ncclNetProperties_v{N}_t" {
  field "int regIsGlobal" {
    doc = "Whether registrations are cached and hold for all comms.",
    after = "ptrSupport",
    default = "0",
  },
}

slot "ncclResult_t regMr(void *comm, void *data, size_t size, int type, void **mhandle)"
