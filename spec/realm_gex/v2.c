/* A v1 host cannot be told, and would go on to send into a segment that is not there. */
static void bind_or_abort(ladder_t *ladder, gex_ep_opaque_t ep, gex_segment_opaque_t segment,
                          gex_flags_t flags)
{
    if (ladder->v2.gex_ep_bind_segment(ep, segment, flags) == GEX_WRAPPER_OK)
        return;
    tenon_refuse(&ladder->base, 1, "gex_ep_bind_segment", "it failed, and v1 has no way to say so");
    abort();
}
