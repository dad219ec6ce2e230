/* Brings a connection up. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_SETUP_H
#define TENON_BACKENDS_TRANSPORT_VERBS_SETUP_H

#include "backends/transport/verbs/connection.h"

/* Takes the next step towards STAGE_OPEN. False if there is none to take yet. */
bool setup_advance(transport_connection_t *connection);

#endif
