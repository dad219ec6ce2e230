-- The transfers that a CPU thread drives move to nccl_rma.
version {
  first_host = "2.30.7",
  loses = { down = "init is refused for a plugin in proxy mode, or without strong and VA signals" },
}

struct "ncclGinProperties_v{N}_t" {
  field "bool supportsStrongSignals",
  field "bool supportsVASignals",
}

struct "ncclGinConfig_v{N}_t" {
  field "int backendVersion" {
    doc = "The layout of the GPU's context that the application was compiled for.",
    default = "host_backend_version",
  },
  field "int rankStride" { doc = "Only every k-th rank need be reachable.", default = "1" },
}

slot "init" { down = "init_if_older_hosts_can_use_it" }
slot "ncclResult_t getGinProperties(ncclGinProperties_v{N}_t *ginProps)" {
  after = "devices",
  out = { "ginProps" },
  missing = "succeed",
  default = { ginProps = "{true, true}" },
}

remove "iput" { missing = "null" }
remove "iputSignal" { missing = "null" }
remove "iget" { missing = "null" }
remove "iflush" { missing = "null" }
remove "test" { missing = "null" }
