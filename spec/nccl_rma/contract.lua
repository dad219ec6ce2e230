-- NCCL passes listen and connect a ctx that init did not give, so that one is not tracked.
handle "listen comm" { "listenComm", closed_by = { "closeListen" } }
-- ncclCommAbort closes comms and contexts whatever they have in flight.
handle "collective comm" { "collComm", closed_by = { "closeColl" }, cancels = true }
handle "context" { "rmaCtx", closed_by = { "destroyContext" }, cancels = true }
handle "registration" {
  "mhandle",
  "srcMhandle",
  "dstMhandle",
  "signalMhandle",
  "remoteMhandle",
  "localMhandle",
  closed_by = { "deregMrSym" },
}
request "request" { "request" }

-- A plugin in proxy mode has nothing to put in these.
call "createContext" { optional = { "devHandle" } }
call "regMrSym" { optional = { "ginHandle" } }
call "regMrSymDmaBuf" { optional = { "ginHandle" } }

call "iput" { bytes = "size" }
call "iputSignal" { bytes = "size" }
call "iget" { bytes = "size" }
poll "test" { done = "done" }
poll "rmaProgress"

show { "devs" }

fact "proxies_have_contexts" { from = { v13 = "1" } }
