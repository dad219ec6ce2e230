/* Turns operations into work requests. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_OUTGOING_H
#define TENON_BACKENDS_TRANSPORT_VERBS_OUTGOING_H

#include "backends/transport/verbs/connection.h"

/* These post what there is room for, and give true if there was anything. */
bool outgoing_post(transport_connection_t *connection);
bool outgoing_post_flushes(transport_connection_t *connection);

/* Has the adapter find out whether the peer is still there, which costs the peer no work. */
void outgoing_probe(transport_connection_t *connection);

#endif
