/*
 * The ranks of one communicator, and what they do together. Each rank calls every rank, itself
 * included, and uses only the connections that it made: no pair has to agree on who calls.
 *
 * Every rank makes the collective calls in the same order. They block, but keep the whole team's
 * traffic moving, and let other threads have the lock in between. One that is aborted gives
 * CANCELLED, and the rank leaves the team.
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
    uint16_t failed;    /* it could not do its part, and has logged why */
    uint16_t calls_you; /* it is about to connect to the rank that gets this note */
    uint64_t words[2];
    transport_key_t key;
} note_t;

/* Connections that were made together: `lanes` to each rank of a list, and from each caller. */
typedef struct {
    int lanes;
    int callers;                       /* the ranks that have this one in their list */
    transport_connection_t **outgoing; /* by lane, then by rank; NULL if it is not listed */
    transport_connection_t **incoming; /* in no order */
    size_t incoming_count;
} mesh_t;

typedef struct {
    pthread_mutex_t lock; /* held around every function below but team_open and team_close */
    int device;
    int rank;
    int ranks;
    transport_status_t failure; /* the first, of an operation or of a connection at this end */
    const volatile uint32_t *abort_flag; /* the host's; may be NULL */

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

/* Collective. Connects to each rank that is `wanted`. team_unweave is needed even if it fails. */
transport_status_t team_weave(team_t *team, mesh_t *mesh, int lanes, const bool *wanted,
                              int traffic_class);
void team_unweave(const team_t *team, mesh_t *mesh);

void team_fail(team_t *team, transport_status_t status);

#endif
