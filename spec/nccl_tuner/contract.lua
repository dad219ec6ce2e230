-- A v1 tuner has no context, and a later one may leave it unwritten.
handle "context" { "context", "ctx", closed_by = { "finalize" }, lasting = true }
call "init" { optional = { "ctx" } }

show { "algorithm", "protocol", "nChannels", "chunkSize" }
