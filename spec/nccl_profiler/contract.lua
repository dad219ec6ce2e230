-- With PXN, a proxy's events come with the context of another process.
handle "context" { "context", closed_by = { "finalize" }, loose = true }

-- A plugin that needs no context may leave it unwritten.
call "init" { optional = { "context" } }

-- Up to v3, init says nothing of the communicator, and each event gives its hash.
communicator "init" { id = "commId", rank = "rank", size = "nranks" }

collective "startEvent" {
  within = "eDescr.coll",
  id = "commHash",
  rank = "rank",
  operation = "func",
  number = "seqNumber",
  count = "count",
  type = "datatype",
  type_prefix = "nccl",
  root = "root",
}
transfer "startEvent" {
  within = "eDescr.p2p",
  id = "commHash",
  rank = "rank",
  operation = "func",
  send = "Send",
  count = "count",
  type = "datatype",
  type_prefix = "nccl",
  peer = "peer",
}

-- NCCL connects to its peers between the API call and the events above, and may hang there.
collective "startEvent" {
  within = "eDescr.collApi",
  early = true,
  operation = "func",
  count = "count",
  type = "datatype",
  type_prefix = "nccl",
  root = "root",
  replayed = "graphCaptured",
}
transfer "startEvent" {
  within = "eDescr.p2pApi",
  early = true,
  operation = "func",
  count = "count",
  type = "datatype",
  type_prefix = "nccl",
  replayed = "graphCaptured",
}

show { "commName", "name", "func", "datatype", "algo", "proto", "phaseName" }
