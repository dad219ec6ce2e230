/* How a message is divided among the paths of a connection. Both ends can work it out. */
#ifndef TENON_BACKENDS_TRANSPORT_STRIPES_H
#define TENON_BACKENDS_TRANSPORT_STRIPES_H

#include <stddef.h>

/* NCCL's LL128 protocol needs each line of 128 bytes to arrive in one piece. */
#define STRIPE_ALIGNMENT ((size_t)128)

/*
 * The size of each stripe but the last. A message has at most `paths` stripes, and fewer where
 * they would be smaller than `least`, which is not 0.
 */
static inline size_t stripe_size(size_t message, unsigned paths, size_t least)
{
    size_t share = (message + paths - 1) / paths;
    return ((share > least ? share : least) + STRIPE_ALIGNMENT - 1) & ~(STRIPE_ALIGNMENT - 1);
}

#endif
