/*
 * The ranks of one communicator, and what they do together. Each rank calls every rank, itself
 * included, and uses only the connections that it made: no pair has to agree on who calls.
 *
 * Every rank makes the collective calls in the same order. They block, but keep the whole team's
 * traffic moving, and let other threads have the lock in between.
 */
#ifndef TENON_BACKENDS_NCCL_RMA_TEAM_H
#define TENON_BACKENDS_NCCL_RMA_TEAM_H

#include <pthread.h>

#include "backends/transport/transport.h"

typedef enum {
    TOPIC_REGION = 1,
    TOPIC_CONTEXT,
    TOPIC_CONNECTED,
    TOPIC_GOODBYE,
} topic_t;

/* What a rank tells the others. */
typedef struct {
    uint32_t topic;
    uint32_t failed; /* it could not do its part, and has logged why */
    uint64_t words[2];
    transport_key_t key;
} note_t;

/* Connections that were made together: `lanes` to and from every `stride`th rank. */
typedef struct {
    int lanes;
    int stride;
    transport_connection_t **outgoing; /* by lane, then by rank; NULL if the stride skips it */
    transport_connection_t **incoming; /* in no order */
    size_t incoming_count;
} mesh_t;

typedef struct {
    pthread_mutex_t lock; /* held around every function below but team_open and team_close */
    int device;
    int rank;
    int ranks;
    transport_status_t failure; /* the first, of an operation or of a connection at this end */

    transport_group_t *group;
    transport_listener_t *listener;
    struct teammate *mates;
    mesh_t control;
    uint64_t rounds;
} team_t;

/* Listens. The team has no ranks until team_join. */
bool team_open(team_t *team, int device, transport_address_t *address);

/* Collective. `addresses` has a pointer to each rank's transport_address_t. */
transport_status_t team_join(team_t *team, void *const *addresses, int ranks, int rank);

/* After every other mesh. It says goodbye, so that the others log no warning. */
void team_close(team_t *team);

/* Collective. Fails on every rank if any note is `failed`, or if their topics differ. */
transport_status_t team_exchange(team_t *team, note_t mine);

/* From the latest exchange. */
const note_t *team_note(const team_t *team, int rank);

/* Collective. `stride` divides the number of ranks. team_unweave is needed even if it fails. */
transport_status_t team_weave(team_t *team, mesh_t *mesh, int lanes, int stride, int traffic_class);
void team_unweave(const team_t *team, mesh_t *mesh);

void team_fail(team_t *team, transport_status_t status);

#endif
