version { first_host = "2.31.2" }

-- Under v6, RCCL has other meanings for both numbers. No step passes a value that v6 lacks.
enum "ncclProfilerEventType" { "ncclProfileKernelPhase = 1 << 15" }
enum "ncclProfilerEventState_v{N}_t" { "ncclProfilerKernelPhaseStop" }

struct "ncclProfilerEventDescr_v{N}_t" {
  arm "coll" {
    field "const char *kernelVariant" { default = "NULL" },
    field "bool isSymColl" { default = "false" },
    field "uint64_t userTag" { default = "0" },
  },
  arm "p2p" { field "uint64_t userTag" { default = "0" } },
  arm "collApi" { field "uint64_t userTag" { default = "0" } },
  arm "p2pApi" { field "uint64_t userTag" { default = "0" } },
  arm "ceColl" { field "uint64_t userTag" { default = "0" } },
  arm "kernelPhase" {
    when = { "ncclProfileKernelPhase" },
    field "uint8_t channelId",
    field "uint8_t phaseId",
    field "const char *phaseName",
    field "uint64_t pTimer",
  },
}

union "ncclProfilerEventStateArgs_v{N}_t" {
  arm "kernelCh" { when = { "ncclProfilerKernelPhaseStop" } },
}
