/*
 * The sockets of a connection after its first. They carry no frames, only stripes of messages.
 * Stripes are dealt to the paths in turn, the first socket included, so both ends know from a
 * message's header where each of its bytes travels. Messages finish in the order of their start.
 */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_PATHS_H
#define TENON_BACKENDS_TRANSPORT_TCP_PATHS_H

#include "backends/transport/handshake.h"
#include "backends/transport/tcp/devices.h"

typedef struct paths paths_t;

typedef enum {
    OUTWARD,
    INWARD,
} direction_t;

typedef struct {
    uint8_t *data;
    size_t size;
} stripe_t;

/*
 * `count` includes the first socket, which has index 0 and is not kept here. The caller closes the
 * sockets and frees the result. NULL, with a warning, if there is no memory.
 */
paths_t *paths_create(unsigned count, const striping_t *striping);

/* Ends the helper threads, and so all use of the messages' memory. */
void paths_stop(paths_t *paths);

/* 1 for NULL. */
unsigned paths_count(const paths_t *paths);

/* Its `link.fd` is -1 until it is filled in. */
handshake_call_t *paths_call(paths_t *paths, unsigned index);

/* The size of the stripes to send a message in, or 0 if it is better sent whole. */
size_t paths_stripe_size(const paths_t *paths, size_t size, bool is_lone);

bool paths_have_room(const paths_t *paths, direction_t direction);
bool paths_are_idle(const paths_t *paths, direction_t direction);

/* Gives the stripe that falls to the first socket, which may be empty. `owner` is not NULL. */
stripe_t paths_start(paths_t *paths, direction_t direction, stripe_t message, size_t stripe_size,
                     void *owner);

/* Moves what the sockets take or have. True if it moved anything. */
bool paths_move(paths_t *paths, direction_t direction);

/*
 * Removes the oldest message and gives its owner, if the stripes that are kept here have all moved.
 * Otherwise gives NULL, and sets `error` if they never will. A peer's close is ECONNRESET.
 */
void *paths_take_finished(paths_t *paths, direction_t direction, int *error);

#endif
