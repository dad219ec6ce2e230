version {
  doc = "The size is the same as v1's, so neither side can tell the two apart.",
  loses = { down = "a bind that fails ends the process, as it does in Realm's own v1 wrapper" },
}

slot "int gex_ep_bind_segment(gex_ep_opaque_t ep, gex_segment_opaque_t segment, gex_flags_t flags)" {
  returns = "GEX_WRAPPER_OK",
  down = "bind_or_abort",
}
