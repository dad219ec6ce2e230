-- A host from before v11 cannot finalize, so at exit the steps leave its context open.
handle "context" { "ctx", closed_by = { "finalize" }, lasting = true }
-- NCCL never closes a listener whose connect has failed.
handle "listen comm" { "listenComm", closed_by = { "closeListen" }, lasting = true }
handle "collective comm" { "collComm", closed_by = { "closeColl" }, cancels = true }
handle "registration" { "mhandle", "sendMhandle", "recvMhandle", closed_by = { "deregMr" } }
request "request" { "request" }

call "init" { optional = { "ctx" } }
call "regMr" { optional = { "mhandle" } }

call "iallreduce" { retry = "request" }
call "iallgather" { bytes = "windowBytes", retry = "request" }
call "ireducescatter" { bytes = "windowBytes", retry = "request" }
poll "test" { done = "done", bytes = "size" }

show { "devs" }

fact "handle_bytes" { from = { v3 = "NCCL_NET_HANDLE_MAXSIZE_V4", v5 = "NCCL_NET_HANDLE_MAXSIZE" } }
