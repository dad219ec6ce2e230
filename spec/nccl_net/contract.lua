-- A host from before v11 cannot finalize, so at exit the steps leave its contexts open.
handle "context" { "ctx", closed_by = { "finalize" }, lasting = true }
handle "listen comm" { "listenComm", closed_by = { "closeListen" } }
-- ncclCommAbort closes comms whatever they have in flight.
handle "send comm" { "sendComm", "comm", closed_by = { "closeSend" }, cancels = true }
handle "receive comm" { "recvComm", "comm", closed_by = { "closeRecv" }, cancels = true }
handle "registration" { "mhandle", closed_by = { "deregMr" } }
request "request" { "request" }

-- Only so much of a handle reaches a peer of every version.
call "listen" { offers = { handle = "NCCL_NET_HANDLE_MAXSIZE_V4" } }
call "connect" { joins = { handle = "NCCL_NET_HANDLE_MAXSIZE_V4" }, retry = "sendComm" }
call "accept" { retry = "recvComm" }

call "isend" { sends = "size", retry = "request" }
call "irecv" { receives = "sizes", retry = "request" }
poll "test" { done = "done", bytes = "sizes" }

-- NVIDIA's own transports leave these unwritten, and NCCL only ever hands them back.
call "init" { optional = { "ctx" } }
call "regMr" { optional = { "mhandle" } }

-- It is given a request that has already finished.
call "irecvConsumed" { ignore = { "request" } }

show { "tags", "devs" }

fact "handle_bytes" { from = { v2 = "NCCL_NET_HANDLE_MAXSIZE_V4", v5 = "NCCL_NET_HANDLE_MAXSIZE" } }
fact "connections_are_polled" { from = { v2 = "0", v5 = "1" } }
fact "requests_per_comm" {
  from = { v2 = "NCCL_NET_MAX_REQUESTS_V3", v4 = "8", v7 = "NCCL_NET_MAX_REQUESTS" },
}
