results { "GEX_WRAPPER_OK", "GEX_WRAPPER_NOT_VALID", "GEX_WRAPPER_ERR_NOT_READY" }

handle "client" { "gex_client_opaque_t" }
handle "endpoint" { "gex_ep_opaque_t" }
handle "team" { "gex_tm_opaque_t" }
handle "segment" { "gex_segment_opaque_t" }
handle "prepared send" {
  "gex_am_src_desc_opaque_t",
  closed_by = { "commit_request_medium", "commit_request_batch" },
}
-- Events also come through lc_opt, and the host need not test those.
request "event" { "gex_event_opaque_t", loose = true }

call "gex_client_init" { callbacks = { val = "gex_callback_handle_t" } }
call "gex_ep_create" { callbacks = { val = "gex_callback_handle_t" } }
poll "gex_am_poll"
poll "gex_event_test" { busy = "GEX_WRAPPER_ERR_NOT_READY" }

-- With FLAG_IMMEDIATE a call may decline: 1 is also GEX_WRAPPER_EVENT_NO_OP.
call "gex_rma_iget" { bytes = "nbytes", busy = "1" }
call "gex_rma_iput" { bytes = "nbytes", busy = "1" }
call "send_completion_reply" { busy = "1" }
call "send_request_short" { busy = "1" }
call "send_request_medium" { bytes = "data_bytes", busy = "1" }
call "send_request_long" { bytes = "data_bytes", busy = "1" }
call "send_request_rget" { busy = "1" }
call "send_request_put_header" { busy = "1" }
call "prepare_request_medium" { retry = "return" }
call "prepare_request_batch" { retry = "return" }

call "commit_request_medium" { bytes = "data_bytes" }
call "commit_request_batch" { bytes = "data_bytes" }
call "handle_medium" { bytes = "data_bytes" }
call "handle_long" { bytes = "data_bytes" }
call "handle_batch" { bytes = "data_bytes" }

show { "clientName", "args", "gex_error_name.return", "gex_error_desc.return" }
