version { doc = "Only the properties change, as they do for nccl_net.", first_host = "2.19.1" }
