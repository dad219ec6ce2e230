version {
  first_host = "2.28.3",
  loses = { down = "every constant is 1, and edits to them have no effect" },
}

struct "ncclNvlDomainInfo_v{N}_t" {
  field "int nNvlDomains",
  field "int minRanksPerNvlDomain",
  field "int maxRanksPerNvlDomain",
}

struct "ncclTunerConstants_v{N}_t" {
  doc = "What the host builds its cost model from, once init has returned.",
  spare = "2 * NCCL_NUM_ALGORITHMS * NCCL_NUM_PROTOCOLS * 8", -- RCCL's ends with bwRatio
  field "double baseLatencies[NCCL_NUM_ALGORITHMS][NCCL_NUM_PROTOCOLS]",
  field "double hwLatencies[3][NCCL_NUM_ALGORITHMS][NCCL_NUM_PROTOCOLS]" {
    doc = "For NVLink, PCI and the network.",
  },
  field "double llMaxBws[4][3]" {
    doc = "This and the rest: for each generation of GPU from Volta on, and for 1, 2 and more nodes.",
  },
  field "double perChMaxRingLL128Bws[4][3]",
  field "double perChMaxTreeLL128Bws[4][3]",
  field "double perChMaxTreeBws[4][3]",
  field "double perChMaxNVLSTreeBws[4][3]",
}

local per_node = "(int)(nRanks / (nNodes ? nNodes : 1))"

slot [[ncclResult_t init(void **ctx, uint64_t commId, size_t nRanks, size_t nNodes,
                         ncclDebugLogger_t logFunction, ncclNvlDomainInfo_v{N}_t *nvlDomainInfo,
                         ncclTunerConstants_v{N}_t *constants)]] {
  was = { ctx = "context" },
  length = { constants = "1" },
  borrowed = { "nvlDomainInfo" },
  inout = { "constants" },
  kept_read_only = { "constants" },
  default = {
    commId = "0",
    nvlDomainInfo = ("&(ncclNvlDomainInfo_v5_t){(int)nNodes, %s, %s}"):format(per_node, per_node),
    constants = "constants_of_one(ladder, ctx)",
  },
}
slot "ncclResult_t finalize(void *context)" { was = "destroy" }
