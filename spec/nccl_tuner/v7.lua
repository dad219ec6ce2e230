version { first_host = "2.32.6" }

-- The fifth generation is Rubin.
struct "ncclTunerConstants_v{N}_t" {
  field "double llMaxBws[5][3]" { fill = "last" },
  field "double perChMaxRingLL128Bws[5][3]" { fill = "last" },
  field "double perChMaxTreeLL128Bws[5][3]" { fill = "last" },
  field "double perChMaxTreeBws[5][3]" { fill = "last" },
  field "double perChMaxNVLSTreeBws[5][3]" { fill = "last" },
}
