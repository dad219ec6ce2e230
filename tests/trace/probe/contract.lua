results { "PROBE_OK", "PROBE_BUSY", "PROBE_BROKEN" }
handle "queue" { "queue", "open_queue.return", closed_by = { "close_queue" } }
request "ticket" { "ticket", "submit.return", "enqueue.return" }

call "subscribe" { callbacks = { events = "probe_events_t" } }
call "arrived" { bytes = "size" }
poll "progress"
poll "query" { busy = "PROBE_BUSY" }

show { "name", "reply", "greet.return", "values", "tag", "label" }
