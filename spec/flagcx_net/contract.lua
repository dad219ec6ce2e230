handle "listen comm" { "listenComm", closed_by = { "closeListen" } }
handle "send comm" { "sendComm", "comm", closed_by = { "closeSend" } }
handle "receive comm" { "recvComm", "comm", closed_by = { "closeRecv" } }
handle "registration" { "mhandle", closed_by = { "deregMr" } }
request "request" { "request" }

call "listen" { offers = { handle = "FLAGCX_NET_HANDLE_USABLE" } }
call "connect" { joins = { handle = "FLAGCX_NET_HANDLE_USABLE" }, retry = "sendComm" }
call "accept" { retry = "recvComm" }

call "isend" { sends = "size", retry = "request" }
call "irecv" { receives = "sizes", retry = "request" }
poll "test" { done = "done", bytes = "sizes" }

-- FlagCX's own sockets leave it unwritten, and FlagCX only ever hands it back.
call "regMr" { optional = { "mhandle" } }

fact "handle_bytes" { from = { v1 = "FLAGCX_NET_HANDLE_USABLE" } }
fact "connections_are_polled" { from = { v1 = "1" } }
-- By default FlagCX has a buffer of 64 MiB, in chunks of 4 MiB.
fact "requests_per_comm" { from = { v1 = "16" } }
