version {
  first_host = "2.6.4",
  last_host = "2.7.8",
  release = "forget_device_texts",
  loses = {
    up = "v2 tells no speed, port or connection limit: 10 Gbit/s, 0 and 65536 stand in",
    down = "of the properties, only pciPath and ptrSupport reach the host",
  },
}

struct "ncclNetProperties_v{N}_t" {
  field "char *name" { doc = "The plugin keeps both strings." },
  field "char *pciPath" { doc = "The device's folder in sysfs; NULL if it is virtual." },
  field "uint64_t guid" { doc = "Equal for devices on one chip." },
  field "int ptrSupport" { doc = "The kinds of memory that it can use.", mask = "NCCL_PTR_*" },
  field "int speed" { doc = "In Mbit/s." },
  field "int port",
  field "int maxComms",
}

slot "ncclResult_t getProperties(int dev, ncclNetProperties_v{N}_t *props)" {
  after = "devices",
  out = { "props" },
  up = { "properties_from_queries", needs = { "pciPath", "ptrSupport" } },
}
remove "pciPath" { down = { "path_from_properties", needs = { "getProperties" } } }
remove "ptrSupport" { down = { "support_from_properties", needs = { "getProperties" } } }
