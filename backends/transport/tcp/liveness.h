/*
 * Tells a peer that has vanished from one that is cut off for a while, or that is slow to receive.
 * TCP_USER_TIMEOUT alone cannot: it also ends a connection whose live peer keeps its window closed.
 */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_LIVENESS_H
#define TENON_BACKENDS_TRANSPORT_TCP_LIVENESS_H

#include "backends/transport/sockets.h"

/* Has the kernel probe an idle peer, and leave it to liveness_is_lost to give up. */
void liveness_begin(int fd, const socket_settings_t *settings);

/* Before a close: nobody will ask again, so the kernel has to give up on what is still unsent. */
void liveness_end(int fd, const socket_settings_t *settings);

/* Whether it is time to ask again. `next_check` starts at 0. */
bool liveness_is_due(int64_t *next_check, const socket_settings_t *settings);

bool liveness_is_lost(int fd, const socket_settings_t *settings);

/*
 * Whether the socket is idle and its last probe unanswered. Data must then wait: if the route is
 * gone, the kernel counts those probes as attempts to send it, and may give up at once.
 */
bool liveness_is_in_doubt(int fd);

/* Has the kernel try now what it has put off: a probe, or data for which it had no route. */
void liveness_try_again(int fd, const socket_settings_t *settings);

#endif
