version {
  first_host = "2.22.3",
  loses = {
    up = "a choice that the host cannot run is ignored",
    down = "the plugin sees no real costs, and cannot choose LL128, PAT, or anything but Ring for a collective other than AllReduce",
  },
}

constant "NCCL_ALGO_PROTO_IGNORE = -1.0" { doc = "The cost of a pair that cannot be used." }

convert "context" { down = "context ? ((struct communicator *)context)->context : NULL" }

slot "init" { down = "init_and_note_nodes" }
slot [[ncclResult_t getCollInfo(void *context, ncclFunc_t collType, size_t nBytes, int numPipeOps,
                                float **collCostTable, int numAlgo, int numProto, int *nChannels)]] {
  doc = "The lowest cost wins, so 0 forces a pair and a large cost vetoes it. All ranks have to answer alike.",
  inout = { "collCostTable" },
  shape = { collCostTable = "float[numAlgo][numProto]" },
  up = "costs_from_choice",
  down = "choice_from_costs",
}
