version { first_host = "2.32.6" }

struct "ncclProfilerConfig_v{N}_t" {
  doc = "What the plugin asks of the host's clocks. It arrives as zeros.",
  field "uint32_t cpuClock" { doc = "The clock of tsCpu: 0 none, 1 monotonic, 2 real time." },
  field "uint32_t gpuClockSync",
}

struct "ncclProfilerEventDescr_v{N}_t" {
  field "uint64_t tsCpu" { doc = "In nanoseconds; 0 if not known.", after = "rank", default = "0" },
  field "uint64_t tsCpuUncertainty" { after = "tsCpu", default = "0" },
}

struct "ncclProfilerEventStateArgs_v{N}_t" {
  field "uint64_t tsCpu" { after = false, default = "0" },
  field "uint64_t tsCpuUncertainty" { after = "tsCpu", default = "0" },
}

slot [[ncclResult_t init(void **context, uint64_t commId, int *eActivationMask, const char *commName,
                         int nNodes, int nranks, int rank, ncclDebugLogger_t logfn,
                         ncclProfilerConfig_v{N}_t *config)]] {
  inout = { "config" },
  default = { config = "&(ncclProfilerConfig_v8_t){0}" },
}
slot "ncclResult_t stopEvent(void *eHandle, ncclProfilerEventDescr_v{N}_t *eDescr)" {
  doc = "The handle can still be a later event's parent. eDescr has only the times, or is NULL.",
  borrowed = { "eDescr" },
  default = { eDescr = "NULL" },
}
slot "recordEventState" { never_null = { "eStateArgs" } }
