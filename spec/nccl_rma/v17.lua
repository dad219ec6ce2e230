version {
  first_host = "2.32.6",
  release = "forget_places",
  loses = {
    up = "connect cannot be aborted, and a context reaches every rank whatever its peer list",
    down = "nothing",
  },
}

-- No plugin is given these defaults: the adapter lists the ranks of an older host's stride.
struct "ncclRmaConfig_v{N}_t" {
  remove "rankStride" { dropped = "1" },
  field "int *peerArray" {
    doc = "The ranks that have to be reachable, sorted. It is freed after createContext.",
    length = "peerArrayCount",
    default = "NULL",
  },
  field "int peerArrayCount" { doc = "0 means no peers.", default = "0" },
}

slot [[ncclResult_t connect(void *ctx, void **handles, int nranks, int rank, void *listenComm,
                            void **collComm, volatile uint32_t *abortFlag)]] {
  doc = "Joins all ranks, and waits for them until *abortFlag is not 0. The flag outlives the comm.",
  kept = { "abortFlag" },
  down = "connect_and_note_place",
}
slot "createContext" { down = { "create_with_peer_list", needs = { "connect", "createContext" } } }
slot "closeColl" { down = "forget_place_and_close" }
