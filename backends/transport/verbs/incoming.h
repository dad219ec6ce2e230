/* Acts on what the peer has sent: offers of its buffers, news of writes to ours, and packets. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_INCOMING_H
#define TENON_BACKENDS_TRANSPORT_VERBS_INCOMING_H

#include "backends/transport/verbs/connection.h"

/* `data` is the inbox entry of a successful receive completion. */
void incoming_take(transport_connection_t *connection, const struct ibv_wc *completion, void *data);

#endif
