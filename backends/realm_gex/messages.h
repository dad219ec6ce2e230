/* Active messages: the slots that send them, and their delivery to the host's callbacks. */
#ifndef TENON_REALM_GEX_MESSAGES_H
#define TENON_REALM_GEX_MESSAGES_H

#include "realm_gex.h"

#define MAX_MEDIUM ((size_t)64 << 10)

void messages_deliver(const gex_callback_handle_t *host, gex_rank_t rank, const void *packet,
                      size_t size);

/* Every message goes to endpoint 0's callbacks, whichever endpoints its route names. */
#define ROUTE                                                                                      \
    gex_ep_opaque_t source __attribute__((unused)), gex_rank_t rank,                               \
        gex_ep_index_t endpoint __attribute__((unused))

int send_reply(ROUTE, const gex_am_arg_t *words, size_t count, gex_flags_t flags);
int send_short(ROUTE, gex_am_arg_t arg0, const void *header, size_t header_size, gex_flags_t flags);
int send_medium(ROUTE, gex_am_arg_t arg0, const void *header, size_t header_size, const void *data,
                size_t size, gex_event_opaque_t *lc_opt, gex_flags_t flags);
int send_long(ROUTE, gex_am_arg_t arg0, const void *header, size_t header_size, const void *data,
              size_t size, gex_event_opaque_t *lc_opt, gex_flags_t flags, uintptr_t to);
int send_put_header(ROUTE, gex_am_arg_t arg0, const void *header, size_t header_size, uintptr_t to,
                    size_t size, gex_event_opaque_t *lc_opt, gex_flags_t flags);
int send_reverse_get(gex_tm_opaque_t team, gex_rank_t rank, gex_ep_index_t endpoint,
                     gex_am_arg_t arg0, const void *header, size_t header_size,
                     gex_ep_index_t data_endpoint, const void *data, size_t size,
                     gex_event_opaque_t *lc_opt, gex_flags_t flags, uintptr_t to);

size_t max_medium(ROUTE, size_t header_size, gex_event_opaque_t *lc_opt, gex_flags_t flags);
size_t max_long(ROUTE, size_t header_size, gex_event_opaque_t *lc_opt, gex_flags_t flags);

gex_am_src_desc_opaque_t prepare_medium(ROUTE, size_t header_size, const void *data, size_t least,
                                        size_t most, gex_event_opaque_t *lc_opt, gex_flags_t flags);
gex_am_src_desc_opaque_t prepare_batch(ROUTE, const void *data, size_t least, size_t most,
                                       gex_event_opaque_t *lc_opt, gex_flags_t flags);
size_t prepared_size(gex_am_src_desc_opaque_t prepared);
void *prepared_address(gex_am_src_desc_opaque_t prepared);
void commit_medium(gex_am_src_desc_opaque_t prepared, gex_am_arg_t arg0, const void *header,
                   size_t header_size, size_t size);
void commit_batch(gex_am_src_desc_opaque_t prepared, gex_am_arg_t count, gex_am_arg_t checksum,
                  size_t size);

#endif
