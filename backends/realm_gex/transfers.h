/* Bulk data, which moves between segments without a copy, and the events that Realm tests. */
#ifndef TENON_REALM_GEX_TRANSFERS_H
#define TENON_REALM_GEX_TRANSFERS_H

#include "backends/realm_gex/network.h"
#include "backends/realm_gex/segments.h"
#include "realm_gex.h"

/* An event that the host frees by seeing it done. */
event_t *host_event(void);

/* Whether `lc_opt` is where to store an event, as opposed to NULL, NOW, DEFER or GROUP. */
static inline bool wants_event(gex_event_opaque_t *lc_opt)
{
    return lc_opt && (uintptr_t)lc_opt > (uintptr_t)GEX_WRAPPER_EVENT_GROUP;
}

/* Whether to go ahead: false if the host asked not to wait, and there is no room. */
bool may_send(gex_rank_t rank, gex_flags_t flags);

/* Puts the payload of a long message, sends `notice` after it, and honours `lc_opt`. */
void transfer_long(outgoing_t *notice, gex_ep_index_t endpoint, uintptr_t to, const void *from,
                   size_t size, gex_event_opaque_t *lc_opt);

/* Returns when what `rank` has put in a segment is visible to the GPU that holds it, if one does.
 */
void transfer_make_visible(gex_rank_t rank, const segment_t *segment, void *data, size_t size);

/* Slots */
int event_test(gex_event_opaque_t handle);
void wait_for_group(gex_flags_t flags);
gex_event_opaque_t rma_get(gex_ep_opaque_t local_ep, gex_ep_index_t endpoint, void *to,
                           gex_rank_t rank, void *from, size_t size, gex_flags_t flags);
gex_event_opaque_t rma_put(gex_ep_opaque_t local_ep, gex_ep_index_t endpoint, gex_rank_t rank,
                           void *to, const void *from, size_t size, gex_event_opaque_t *lc_opt,
                           gex_flags_t flags);

#endif
