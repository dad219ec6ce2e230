/* Operations of all ranks, each in O(log n) rounds. Every rank starts them in the same order. */
#ifndef TENON_REALM_GEX_COLLECTIVES_H
#define TENON_REALM_GEX_COLLECTIVES_H

#include <stddef.h>
#include <stdint.h>

#include "backends/realm_gex/event.h"

/* These poll until this rank has what it needs, and has sent what others need. */
void collective_barrier(void);
void collective_broadcast(uint32_t root, void *to, const void *from, size_t size);
void collective_gather(uint32_t root, const void *mine, void *all, size_t size);
void collective_allgather(const void *mine, void *all, size_t size);
void collective_allgatherv(const void *mine, void *all, const int *sizes, const int *offsets);

/* Advances whenever any thread polls. `totals` is written before the event is done. */
void collective_sum(uint64_t *totals, const uint64_t *mine, size_t count, event_t *event);

/* A barrier that only other exits match. A rank that waits in anything else ends the job. */
void collective_exit(void);

/* Ends the job if a rank has exited long ago, for this one may be polling for word from it. */
void collective_notice_exits(void);

void collective_deliver(uint32_t rank, const void *packet, size_t size);

#endif
