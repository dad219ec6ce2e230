version {
  first_host = "2.12.7",
  last_host = "2.25.1",
  release = "forget_listeners",
  loses = {
    up = "connect still waits, as v4 does; accept runs on a thread of its own",
    down = "listen is refused if its handle takes more than 64 bytes",
  },
}

struct "ncclNetProperties_v{N}_t" {
  field "float latency" { doc = "In microseconds, or 0.", after = "port", default = "0" },
  field "int maxRecvs" { doc = "The largest n for irecv.", default = "1" },
}

slot "listen" { up = "listen_for_thread", down = "listen_with_small_handle" }
slot "connect" {
  doc = "Never waits: a NULL comm means call again, with the same handle buffer.",
  down = "connect_and_wait",
}
slot "accept" {
  doc = "Never waits: a NULL comm means call again. The connection outlives the listener.",
  up = "accept_on_thread",
  down = "accept_and_wait",
}
slot "closeListen" { up = "close_threaded_listener", down = "close_polled_listener" }

slot [[ncclResult_t isend(void *sendComm, void *data, int size, int tag, void *mhandle,
                          void **request)]] { default = { tag = "0" } }
slot [[ncclResult_t irecv(void *recvComm, int n, void **data, int *sizes, int *tags,
                          void **mhandles, void **request)]] {
  doc = "Posts n receives as one request; a send's tag picks its buffer. NULL means call again.",
  was = { sizes = "size", mhandles = "mhandle" },
  length = { data = "n", sizes = "n", tags = "n", mhandles = "n" },
  borrowed = { "data", "sizes", "tags", "mhandles" },
  default = { n = "1", tags = "0" },
}
slot [[ncclResult_t iflush(void *recvComm, int n, void **data, int *sizes, void **mhandles,
                           void **request)]] {
  was = { sizes = "size", mhandles = "mhandle" },
  length = { data = "n", sizes = "n", mhandles = "n" },
  borrowed = { "data", "sizes", "mhandles" },
  default = { n = "1" },
}
