version { first_host = "2.8.3", last_host = "2.18.6" }

slot "ncclResult_t iflush(void *collComm, void *data, int size, void *mhandle, void **request)" {
  doc = "Starts to show the GPU what it received. A NULL request means that this is done already.",
  was = "flush",
  out = { "request" },
  default = { request = "NULL" },
  wait = "test(request, &done, NULL)",
}
