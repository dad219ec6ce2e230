version { first_host = "2.32.3" }

struct "ncclRmaProperties_v{N}_t" {
  field "bool flushesAllPutsOnAnySignal" {
    doc = "A signal shows every put that arrived before it, from any rank. False is always safe.",
  },
}

slot "ncclResult_t getRmaProperties(void *collComm, ncclRmaProperties_v16_t *rmaProps)" {
  after = "devices",
  out = { "rmaProps" },
  required = true,
  missing = "succeed",
}
