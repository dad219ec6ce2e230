field "size_t handle_size" { doc = "The host sets this one to its own sizeof." }
field "uint16_t max_eps" { doc = "A bound on endpoint indices, at least 1." }
field "int conduit"
field "size_t AM_LUBRequestMedium" { doc = "A medium payload that suits any peer and header." }
field "int GEX_RELEASE"
field "int GEX_API"
field "bool GEX_RMA_HONORS_IMMEDIATE_FLAG"
field "bool GEX_NATIVE_NP_ALLOC_REQ_MEDIUM" { doc = "Whether prepare_request_medium is worth using." }
field "bool GEX_HAVE_MK_CLASS_CUDA_UVA"
field "bool GEX_HAVE_MK_CLASS_HIP"

slot [[int gex_client_init(gex_client_opaque_t *client_p, gex_ep_opaque_t *ep_p,
                           gex_tm_opaque_t *tm_p, gex_rank_t *rank, gex_rank_t *size,
                           const char *clientName, int *argc, char ***argv, gex_flags_t flags,
                           const void *val)]] {
  doc = "Joins the job; collective, once. val points to a gex_callback_handle_t.",
  out = { "client_p", "ep_p", "tm_p", "rank", "size" },
}
slot [[int gex_ep_create(gex_ep_opaque_t *ep_p, gex_ep_index_t *ep_index, gex_client_opaque_t client,
                         gex_ep_capabilities_t capabilities, gex_flags_t flags, const void *val)]] {
  doc = "Another endpoint, for put and get, with the next unused index.",
  out = { "ep_p", "ep_index" },
}
slot [[void *gex_segment_attach_query_addr(gex_segment_opaque_t *segment_p, gex_tm_opaque_t tm,
                                           uintptr_t size)]] {
  doc = "Allocates endpoint 0's segment and returns its base; collective, once.",
  out = { "segment_p" },
}
slot [[int gex_mk_create_cuda(gex_mk_opaque_t *memkind_p, gex_client_opaque_t client, int device,
                              gex_flags_t flags)]] { out = { "memkind_p" } }
slot [[int gex_mk_create_hip(gex_mk_opaque_t *memkind_p, gex_client_opaque_t client, int device,
                             gex_flags_t flags)]] { out = { "memkind_p" } }
slot [[int gex_segment_create(gex_segment_opaque_t *segment_p, gex_client_opaque_t client,
                              gex_addr_opaque_t address, uintptr_t length, gex_mk_opaque_t kind,
                              gex_flags_t flags)]] {
  doc = "Describes memory that the host owns.",
  out = { "segment_p" },
}
slot "void gex_ep_bind_segment(gex_ep_opaque_t ep, gex_segment_opaque_t segment, gex_flags_t flags)"
slot "void gex_query_shared_peers(gex_rank_t *num_shared_ranks, gex_rank_t **shared_ranks)" {
  doc = "The ranks on this machine, in an array that the host frees.",
  out = { "num_shared_ranks", "shared_ranks" },
}
slot "void gex_nbi_wait_ec_am(gex_flags_t flags)" { doc = "Waits for the EVENT_GROUP sends." }
slot "const char *gex_error_name(int error)" { failure = '"unknown"' }
slot "const char *gex_error_desc(int error)" { failure = '"unknown error"' }
slot [[int gex_ep_publish_bound_segment(gex_tm_opaque_t tm, gex_ep_opaque_t *eps, size_t num_eps,
                                        gex_flags_t flags)]] {
  doc = "Lets peers reach the endpoints' segments; collective, once.",
  length = { eps = "num_eps" },
}
slot "int gex_event_test(gex_event_opaque_t event)" {
  doc = "GEX_WRAPPER_ERR_NOT_READY while it is pending. Success frees the event.",
}
slot "size_t gex_am_src_desc_size(gex_am_src_desc_opaque_t sd)"
slot "void *gex_am_src_desc_addr(gex_am_src_desc_opaque_t sd)"
slot "int gex_am_poll(void)" { doc = "Makes progress and runs handlers. Returns promptly." }

slot [[gex_event_opaque_t gex_rma_iget(gex_ep_opaque_t local_ep, gex_ep_index_t remote_ep_index,
                                       void *dest, gex_rank_t rank, void *src, size_t nbytes,
                                       gex_flags_t flags)]] { failure = "GEX_WRAPPER_EVENT_NO_OP" }
slot [[gex_event_opaque_t gex_rma_iput(gex_ep_opaque_t local_ep, gex_ep_index_t remote_ep_index,
                                       gex_rank_t rank, void *dest, const void *src, size_t nbytes,
                                       gex_event_opaque_t *lc_opt, gex_flags_t flags)]] {
  doc = "The event is done once the target can see the bytes.",
  failure = "GEX_WRAPPER_EVENT_NO_OP",
}

slot "void gex_coll_barrier(gex_tm_opaque_t tm, gex_flags_t flags)" {
  doc = "The collectives that wait keep messages moving meanwhile.",
}
slot [[void gex_coll_bcast(gex_tm_opaque_t tm, gex_rank_t root, void *dst, const void *src,
                           size_t nbytes, gex_flags_t flags)]]
slot [[void gex_coll_gather(gex_tm_opaque_t tm, gex_rank_t root, const void *val_in, void *vals_out,
                            size_t bytes, gex_flags_t flags)]]
slot [[void gex_coll_allgather(gex_tm_opaque_t tm, const void *val_in, void *vals_out, size_t bytes,
                               gex_flags_t flags)]]
slot [[void gex_coll_allgatherv(gex_tm_opaque_t tm, const void *val_in, void *vals_out, int *bytes,
                                int *offsets, gex_flags_t flags)]]
slot [[gex_event_opaque_t gex_coll_ireduce(gex_tm_opaque_t tm, void *dst, const void *src,
                                           gex_dt_t dt, size_t dt_sz, size_t dt_cnt, gex_op_t op,
                                           gex_flags_t flags)]] {
  doc = "An all-reduce that any thread's polling advances.",
  failure = "GEX_WRAPPER_EVENT_NO_OP",
}

-- lc_opt may be a small number in place of an address, so it is never declared an output.
slot [[int send_completion_reply(gex_ep_opaque_t src_ep, gex_rank_t tgt_rank,
                                 gex_ep_index_t tgt_ep_index, const gex_am_arg_t *args,
                                 size_t nargs, gex_flags_t flags)]] {
  length = { args = "nargs" },
}
slot [[int send_request_short(gex_ep_opaque_t src_ep, gex_rank_t tgt_rank,
                              gex_ep_index_t tgt_ep_index, gex_am_arg_t arg0, const void *hdr,
                              size_t hdr_bytes, gex_flags_t flags)]]
slot [[size_t max_request_medium(gex_ep_opaque_t src_ep, gex_rank_t tgt_rank,
                                 gex_ep_index_t tgt_ep_index, size_t hdr_bytes,
                                 gex_event_opaque_t *lc_opt, gex_flags_t flags)]]
slot [[int send_request_medium(gex_ep_opaque_t src_ep, gex_rank_t tgt_rank,
                               gex_ep_index_t tgt_ep_index, gex_am_arg_t arg0, const void *hdr,
                               size_t hdr_bytes, const void *data, size_t data_bytes,
                               gex_event_opaque_t *lc_opt, gex_flags_t flags)]] {
  doc = "The handler sees the payload in a buffer of the wrapper's.",
}
slot [[gex_am_src_desc_opaque_t prepare_request_medium(
         gex_ep_opaque_t src_ep, gex_rank_t tgt_rank, gex_ep_index_t tgt_ep_index,
         size_t hdr_bytes, const void *data, size_t min_data_bytes, size_t max_data_bytes,
         gex_event_opaque_t *lc_opt, gex_flags_t flags)]] {
  doc = "Reserves a send. There is no way to cancel it.",
}
slot [[void commit_request_medium(gex_am_src_desc_opaque_t srcdesc, gex_am_arg_t arg0,
                                  const void *hdr, size_t hdr_bytes, size_t data_bytes)]]
slot [[size_t max_request_long(gex_ep_opaque_t src_ep, gex_rank_t tgt_rank,
                               gex_ep_index_t tgt_ep_index, size_t hdr_bytes,
                               gex_event_opaque_t *lc_opt, gex_flags_t flags)]]
slot [[int send_request_long(gex_ep_opaque_t src_ep, gex_rank_t tgt_rank,
                             gex_ep_index_t tgt_ep_index, gex_am_arg_t arg0, const void *hdr,
                             size_t hdr_bytes, const void *data, size_t data_bytes,
                             gex_event_opaque_t *lc_opt, gex_flags_t flags, uintptr_t dest_addr)]] {
  doc = "The payload is at dest_addr before the handler runs.",
}
slot [[int send_request_rget(gex_tm_opaque_t prim_tm, gex_rank_t tgt_rank,
                             gex_ep_index_t tgt_ep_index, gex_am_arg_t arg0, const void *hdr,
                             size_t hdr_bytes, gex_ep_index_t payload_ep_index,
                             const void *payload, size_t payload_bytes,
                             gex_event_opaque_t *lc_opt, gex_flags_t flags, uintptr_t dest_addr)]] {
  doc = "Moves no payload: the target's handle_reverse_get fetches it.",
}
slot [[int send_request_put_header(gex_ep_opaque_t src_ep, gex_rank_t tgt_rank,
                                   gex_ep_index_t tgt_ep_index, gex_am_arg_t arg0,
                                   const void *hdr, size_t hdr_bytes, uintptr_t dest_addr,
                                   size_t payload_bytes, gex_event_opaque_t *lc_opt,
                                   gex_flags_t flags)]] {
  doc = "Follows a finished put, and leads to handle_long.",
}
slot [[gex_am_src_desc_opaque_t prepare_request_batch(
         gex_ep_opaque_t src_ep, gex_rank_t tgt_rank, gex_ep_index_t tgt_ep_index,
         const void *data, size_t min_data_bytes, size_t max_data_bytes,
         gex_event_opaque_t *lc_opt, gex_flags_t flags)]]
slot [[void commit_request_batch(gex_am_src_desc_opaque_t srcdesc, gex_am_arg_t arg0,
                                 gex_am_arg_t cksum, size_t data_bytes)]]
