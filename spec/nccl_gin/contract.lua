-- NCCL passes listen and connect a ctx that init did not give, so that one is not tracked.
handle "listen comm" { "listenComm", closed_by = { "closeListen" } }
-- ncclCommAbort closes comms and contexts whatever they have in flight.
handle "collective comm" { "collComm", closed_by = { "closeColl" }, cancels = true }
handle "context" { "ginCtx", closed_by = { "destroyContext" }, cancels = true }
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

-- Hosts pass a context, a collective comm or, in 2.30.3 and 2.30.4, a struct of their own.
call "queryLastError" { ignore = { "ginCtx" } }

call "iput" { bytes = "size" }
call "iputSignal" { bytes = "size" }
call "iget" { bytes = "size" }
poll "test" { done = "done" }
poll "ginProgress"

show { "devs" }

-- Before, a plugin in proxy mode gets no createContext, and transfers go by the comm.
fact "proxies_have_contexts" { from = { v11 = "0", v13 = "1" } }
