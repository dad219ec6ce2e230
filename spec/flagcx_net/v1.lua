-- FlagCX copies the table before any call, and ignores the results of listen, isend, irecv, iflush
-- and test, so that an error in those shows as a hang.
version { doc = "The only version that FlagCX loads from a plugin.", first_host = "0.11.0" }

field "const char *name" {
  doc = 'Never "IB": FlagCX would take the comms for its own.',
  required = true,
}

slot "flagcxResult_t init(void)" { doc = "There is no finalize.", stub = "succeed" }
slot "flagcxResult_t devices(int *ndev)" {
  doc = "With none, FlagCX goes on to its own networks.",
  out = { "ndev" },
  stub = "succeed",
}
slot "flagcxResult_t getProperties(int dev, void *props)" {
  doc = "Fills in a flagcxNetProperties_v1_t.",
  out = { "props" },
}

slot "flagcxResult_t listen(int dev, void *handle, void **listenComm)" {
  doc = "Writes at most FLAGCX_NET_HANDLE_USABLE bytes of the handle that the sender needs.",
  out = { "handle", "listenComm" },
}
slot "flagcxResult_t connect(int dev, void *handle, void **sendComm)" {
  doc = "A NULL comm means call again.",
  inout = { "handle" },
  out = { "sendComm" },
}
slot "flagcxResult_t accept(void *listenComm, void **recvComm)" {
  doc = "A NULL comm means call again.",
  out = { "recvComm" },
}
slot "flagcxResult_t closeSend(void *sendComm)"
slot "flagcxResult_t closeRecv(void *recvComm)"
slot "flagcxResult_t closeListen(void *listenComm)"

slot [[flagcxResult_t regMr(void *comm, void *data, size_t size, int type, int mrFlags,
                            void **mhandle)]] {
  doc = "For a user's buffer, FlagCX ignores ptrSupport. Give a NULL handle, and it stages the data.",
  out = { "mhandle" },
}
slot [[flagcxResult_t regMrDmaBuf(void *comm, void *data, size_t size, int type, uint64_t offset,
                                  int fd, int mrFlags, void **mhandle)]] {
  out = { "mhandle" },
  required = false,
}
slot "flagcxResult_t deregMr(void *comm, void *mhandle)"

slot [[flagcxResult_t isend(void *sendComm, void *data, size_t size, int tag, void *mhandle,
                            void *phandle, void **request)]] {
  doc = "A NULL request means that nothing was posted: call again.",
  out = { "request" },
}
slot [[flagcxResult_t irecv(void *recvComm, int n, void **data, size_t *sizes, int *tags,
                            void **mhandles, void **phandles, void **request)]] {
  doc = "FlagCX posts one buffer, and its sizes really points to an int and that int's padding.",
  length = { data = "n", sizes = "n", tags = "n", mhandles = "n", phandles = "n" },
  out = { "request" },
}
slot [[flagcxResult_t iflush(void *recvComm, int n, void **data, int *sizes, void **mhandles,
                             void **request)]] {
  doc = "Always gives a request, and never the value 1. After NULL, FlagCX tests the receive again.",
  length = { data = "n", sizes = "n", mhandles = "n" },
  out = { "request" },
}
slot "flagcxResult_t test(void *request, int *done, int *sizes)" {
  doc = "Makes progress. Done ends the request; sizes, unless NULL, then holds its byte count.",
  out = { "done", "sizes" },
}

slot [[flagcxResult_t iput(void *sendComm, uint64_t srcOff, uint64_t dstOff, size_t size,
                           int srcRank, int dstRank, void **srcHandles, void **dstHandles,
                           void **request)]] {
  doc = "If this is filled, FlagCX reads each registration as an array of ibv_mr pointers.",
  out = { "request" },
  required = false,
}
slot [[flagcxResult_t iget(void *sendComm, uint64_t srcOff, uint64_t dstOff, size_t size,
                           int srcRank, int dstRank, void **srcHandles, void **dstHandles,
                           void **request)]] {
  out = { "request" },
  required = false,
}
slot [[flagcxResult_t iputSignal(void *sendComm, uint64_t srcOff, uint64_t dstOff, size_t size,
                                 int srcRank, int dstRank, void **srcHandles, void **dstHandles,
                                 uint64_t signalOff, void **signalHandles, uint64_t signalValue,
                                 void **request)]] {
  out = { "request" },
  required = false,
}
slot "flagcxResult_t getDevFromName(char *name, int *dev)" {
  doc = "FlagCX accepts NULL here, and then calls it if a topology file names a device.",
  out = { "dev" },
}
