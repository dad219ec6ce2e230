/* The target's side of one-sided operations: no byte is touched without a pin. */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_REGIONS_H
#define TENON_BACKENDS_TRANSPORT_TCP_REGIONS_H

#include "backends/transport/transport.h"

/*
 * The memory at `address`, or NULL unless all `size` bytes lie in the region of that key.
 * transport_deregister waits for pins, so hold one only for a copy or a system call.
 */
void *region_pin(transport_key_t key, uint64_t address, size_t size);

void region_unpin(transport_key_t key);

#endif
