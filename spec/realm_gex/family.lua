family "realm_gex" {
  doc = "Realm's network wrapper: active messages, put and get, and a few collectives.",
  host = "Realm",
  table = "gex_wrapper_handle_t",
  tag = "gex_wrapper_handle_s",
  entry = "int realm_gex_wrapper_init(gex_wrapper_handle_t *handle)",
  size_member = "handle_size",
  required = true,
  result = {
    type = "int",
    ok = "GEX_WRAPPER_OK",
    unsupported = "GEX_WRAPPER_NOT_VALID",
    out_of_range = "GEX_WRAPPER_NOT_VALID",
  },
}

for _, name in ipairs { "flags", "rank", "dt", "op", "ep_capabilities" } do
  typedef(("uint32_t gex_%s_t"):format(name))
end
typedef "uint16_t gex_ep_index_t"
typedef "int32_t gex_am_arg_t"
for _, name in ipairs { "client", "ep", "tm", "segment", "mk", "addr", "event", "am_src_desc" } do
  typedef(("void *gex_%s_opaque_t"):format(name))
end

constant "__GASNET_ERR_BASE = 10000"
constant "GEX_WRAPPER_OK = 0"
constant "GEX_WRAPPER_NOT_VALID = -1"
constant "GEX_WRAPPER_ERR_NOT_READY = __GASNET_ERR_BASE + 4"

constant "GEX_WRAPPER_EP_INVALID = (gex_ep_opaque_t)0" { doc = "Handles that name nothing." }
constant "GEX_WRAPPER_MK_INVALID = (gex_mk_opaque_t)0"
constant "GEX_WRAPPER_SEGMENT_INVALID = (gex_segment_opaque_t)0"
constant "GEX_WRAPPER_AM_SRCDESC_NO_OP = NULL"
constant "GEX_WRAPPER_EVENT_INVALID = (gex_event_opaque_t)0" { doc = "Already finished." }
constant "GEX_WRAPPER_EVENT_NO_OP = (gex_event_opaque_t)1" { doc = "Never started." }
constant "GEX_WRAPPER_EVENT_NOW = (gex_event_opaque_t *)1" {
  doc = "For lc_opt. The source is free on return, at remote completion, or at gex_nbi_wait_ec_am.",
}
constant "GEX_WRAPPER_EVENT_DEFER = (gex_event_opaque_t *)2"
constant "GEX_WRAPPER_EVENT_GROUP = (gex_event_opaque_t *)3"
constant "GEX_WRAPPER_MK_HOST = (gex_mk_opaque_t)1" { doc = "The kind of ordinary memory." }

constant "GEX_WRAPPER_FLAG_IMMEDIATE = 1U" { doc = "The call may decline rather than wait." }
constant "GEX_WRAPPER_FLAG_AM_PREPARE_LEAST_CLIENT = 0x800U"
constant "GEX_WRAPPER_FLAG_AM_PREPARE_LEAST_ALLOC = 0x1000U"
constant "GEX_WRAPPER_EP_CAPABILITY_RMA = 1U"
constant "GEX_WRAPPER_DT_U64 = 8"
constant "GEX_WRAPPER_OP_ADD = 8"
for i, name in ipairs { "ARIES", "IBV", "MPI", "OFI", "SMP", "UCX", "UDP" } do
  constant(("GEX_WRAPPER_CONDUIT_%s = %d"):format(name, i - 1))
end

struct "gex_callback_handle_t" {
  doc = "The host's handlers. A word that one returns, unless 0, goes back to the sender.",
  tag = "gex_callback_handle_s",
  field "void *gex_internal",
  field [[gex_am_arg_t (*handle_short)(void *gex_internal, gex_rank_t srcrank, gex_am_arg_t arg0,
                                       const void *hdr, size_t hdr_bytes)]],
  field [[gex_am_arg_t (*handle_medium)(void *gex_internal, gex_rank_t srcrank, gex_am_arg_t arg0,
                                        const void *hdr, size_t hdr_bytes, const void *data,
                                        size_t data_bytes)]],
  field [[gex_am_arg_t (*handle_long)(void *gex_internal, gex_rank_t srcrank, gex_am_arg_t arg0,
                                      const void *hdr, size_t hdr_bytes, const void *data,
                                      size_t data_bytes)]],
  field [[void (*handle_reverse_get)(void *gex_internal, gex_rank_t srcrank,
                                     gex_ep_index_t src_ep_index, gex_ep_index_t tgt_ep_index,
                                     gex_am_arg_t arg0, const void *hdr, size_t hdr_bytes,
                                     uintptr_t src_ptr, uintptr_t tgt_ptr, size_t payload_bytes)]],
  field [[size_t (*handle_batch)(void *gex_internal, gex_rank_t srcrank, gex_am_arg_t arg0,
                                 gex_am_arg_t cksum, const void *data, size_t data_bytes,
                                 gex_am_arg_t *comps)]],
  field [[void (*handle_completion_reply)(void *gex_internal, gex_rank_t srcrank,
                                          const gex_am_arg_t *args, size_t nargs)]],
}

verbatim [[
typedef int (*gex_wrapper_init_pfn)(gex_wrapper_handle_t *handle);

#ifndef GEX_EXPORT
#define GEX_EXPORT TENON_VISIBLE
#endif
#ifndef GEX_NO_PROTOTYPES
GEX_EXPORT int realm_gex_wrapper_init(gex_wrapper_handle_t *handle);
#endif
]]
