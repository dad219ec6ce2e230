/*
 * Keeps little unsent data in a socket while a stream runs fast. A congestion control that paces,
 * such as BBR, otherwise lets megabytes wait there, and they have left the cache when their turn
 * comes. What is in flight is not limited. The limit is lifted as soon as the stream slows, so a
 * host that polls seldom, or whose peer does not receive, still has the whole buffer.
 */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_UNSENT_H
#define TENON_BACKENDS_TRANSPORT_TCP_UNSENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as zero. Times are in nanoseconds. */
typedef struct {
    bool is_limited;
    bool is_uncached;      /* the message that is being written */
    int64_t waiting_since; /* when the socket last took some, if it has not taken all; or 0 */
    int64_t tried_at;
    int64_t lifted_at;
} unsent_t;

/* Follows each write. */
void unsent_adjust(unsent_t *unsent, int fd, size_t offered, size_t taken);

#endif
