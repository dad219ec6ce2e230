/* One connection to each rank that is in use. One thread at a time; any failure ends the job. */
#ifndef TENON_REALM_GEX_PEERS_H
#define TENON_REALM_GEX_PEERS_H

#include "backends/transport/transport.h"

/* Runs inside peers_poll and peers_push. */
typedef void peers_receive_t(uint32_t rank, const void *packet, size_t size);

/* Both are collective. */
bool peers_open(peers_receive_t *receive);
void peers_close(void);

/* Connects if need be. Gives the connection, which the operation's end has to report. */
transport_connection_t *peers_post(uint32_t rank, transport_op_t *op);
void peers_finished(uint32_t rank, const transport_connection_t *connection,
                    transport_status_t status);

/* Sends what was posted to `rank`. */
void peers_push(uint32_t rank);

/* Advances the connections that have work, and takes new ones. False if nothing happened. */
bool peers_poll(void);

#endif
