version {
  first_host = "2.28.3",
  loses = {
    up = "nothing",
    down = "each Coll and P2p gets API events of its own, made up when it starts and with no stream",
  },
}

enum "ncclProfilerEventType" {
  "ncclProfileGroupApi = 1 << 8",
  "ncclProfileCollApi = 1 << 9",
  "ncclProfileP2pApi = 1 << 10",
  "ncclProfileKernelLaunch = 1 << 11",
}
enum "ncclProfilerEventState_v{N}_t" {
  "ncclProfilerGroupStartApiStop",
  "ncclProfilerGroupEndApiStart",
}

struct "ncclProfilerEventDescr_v{N}_t" {
  field "uint64_t type",
  field "void *parentObj" {
    doc = "The parent event's handle: for a Coll or a P2p, its API event's. With PXN, another process's.",
    to_older = "parent_in_v4(from)",
    to_newer = "parent_in_v5(ladder, context, from)",
  },
  arm "coll" { field "void *parentGroup" { default = "plugins_group(eDescr->parentObj)" } },
  arm "p2p" { field "void *parentGroup" { default = "plugins_group(eDescr->parentObj)" } },
  arm "groupApi" {
    when = { "ncclProfileGroupApi" },
    field "bool graphCaptured",
    field "int groupDepth",
  },
  arm "collApi" {
    when = { "ncclProfileCollApi" },
    field "const char *func",
    field "size_t count",
    field "const char *datatype",
    field "int root",
    field "void *stream",
    field "bool graphCaptured",
  },
  arm "p2pApi" {
    when = { "ncclProfileP2pApi" },
    field "const char *func",
    field "size_t count",
    field "const char *datatype",
    field "void *stream",
    field "bool graphCaptured",
  },
  arm "kernelLaunch" { when = { "ncclProfileKernelLaunch" }, field "void *stream" },
}

slot [[ncclResult_t init(void **context, uint64_t commId, int *eActivationMask, const char *commName,
                         int nNodes, int nranks, int rank, ncclDebugLogger_t logfn)]] {
  was = { commId = "commHash" },
  down = "init_for_api_events",
}
slot "startEvent" { down = "start_with_group_handle" }
slot "stopEvent" { down = "stop_plugins_event" }
