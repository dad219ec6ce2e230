version { first_host = "2.26.2", loses = { up = "nothing" } }

enum "ncclProfilerEventType" { "ncclProfileKernelCh = 1 << 6", "ncclProfileNetPlugin = 1 << 7" }

struct "ncclProfilerEventDescr_v{N}_t" {
  arm "coll" { remove "trafficBytes" { dropped = "0" } },
  arm "kernelCh" { when = { "ncclProfileKernelCh" }, field "uint8_t channelId" },
  arm "netPlugin" {
    when = { "ncclProfileNetPlugin" },
    field "int64_t id" { doc = "The kind of network (IB 1, sockets 2) times 65536, plus a version." },
    field "void *data",
  },
}

slot "stopEvent" { up = "stop_if_recorded" }
