#include "backends/transport/tcp/unsent.h"

#include <netinet/tcp.h>
#include <time.h>

#include "backends/transport/sockets.h"

enum {
    LIMIT_BYTES = 16 << 10,
    BULK_BYTES = 64 << 10,
    /* So much comes from memory, not the cache, and the two ends then need slack between them. */
    UNCACHED_BYTES = 12 << 20,
    LONGEST_PAUSE_NS = 40000,   /* of the host, between two writes */
    LONGEST_STALL_NS = 1000000, /* of the socket */
    REST_NS = 1000000,          /* before the limit is tried again */
};

void unsent_adjust(unsent_t *unsent, int fd, size_t offered, size_t taken)
{
    if (taken == offered && offered < BULK_BYTES) {
        unsent->waiting_since = 0;
        return;
    }
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;

    /* A nanosecond for each byte allows for the write itself. */
    int64_t began = now - (int64_t)taken;
    unsent->is_uncached =
        offered >= UNCACHED_BYTES || (unsent->is_uncached && unsent->waiting_since);
    if (unsent->waiting_since && (began - unsent->tried_at > LONGEST_PAUSE_NS ||
                                  began - unsent->waiting_since > LONGEST_STALL_NS))
        unsent->lifted_at = now;
    unsent->tried_at = now;

    bool limits = !unsent->is_uncached && now - unsent->lifted_at > REST_NS;
    if (limits != unsent->is_limited)
        socket_set(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, limits ? LIMIT_BYTES : 0);
    unsent->is_limited = limits;

    if (taken == offered)
        unsent->waiting_since = 0;
    else if (taken > 0 || !unsent->waiting_since)
        unsent->waiting_since = now;
}
