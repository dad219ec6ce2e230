#include "backends/nccl/rma/team.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backends/log.h"

/* A connection's label is the rank that made it, and this bit if it carries notes. */
#define LABEL_CONTROL (UINT64_C(1) << 32)

enum {
    GOODBYE_SECONDS = 2,
    SPINS_BEFORE_SLEEP = 100,
};

typedef struct teammate {
    transport_address_t address;
    bool has_left; /* with a goodbye or without */

    /* It cannot finish a round without our note, so it is at most one ahead. */
    note_t notes[2];
    uint64_t notes_heard;

    note_t ours;
    transport_buffer_t buffer;
    transport_op_t telling;
} teammate_t;

void team_fail(team_t *team, transport_status_t status)
{
    if (team->failure == TRANSPORT_OK)
        team->failure = status;
}

/* Who sends notes over the connection; NULL if it is ours, or is for data. */
static teammate_t *speaker(const team_t *team, const transport_connection_t *connection)
{
    uint64_t rank = transport_label(connection) ^ LABEL_CONTROL;
    return rank < (uint64_t)team->ranks && (int)rank != team->rank ? &team->mates[rank] : NULL;
}

static void hear_note(void *context, transport_connection_t *connection, void *data, size_t size)
{
    teammate_t *mate = speaker(context, connection);
    const note_t *note = data;
    if (!mate || size != sizeof *note)
        return;
    if (note->topic == TOPIC_GOODBYE)
        mate->has_left = true;
    else
        mate->notes[mate->notes_heard++ % 2] = *note;
}

/*
 * A rank that has finished may exit without closing, and that looks the same as a death. So losing
 * one fails only what is addressed to it. Ranks close their contexts when they please, and only a
 * control connection tells that a rank is gone.
 */
static void lose_connection(void *context, transport_connection_t *connection,
                            transport_status_t status)
{
    team_t *team = context;
    teammate_t *mate = speaker(team, connection);
    if (mate && !mate->has_left) {
        TENON_WARN("rank %d of %d has gone without closing", (int)(mate - team->mates),
                   team->ranks);
        mate->has_left = true;
    }
    if (status != TRANSPORT_PEER_LOST)
        team_fail(team, status);
}

bool team_open(team_t *team, int device, transport_address_t *address)
{
    *team = (team_t){.device = device};
    team->group = transport_open_group(
        device,
        &(transport_handlers_t){.context = team, .packet = hear_note, .failed = lose_connection});
    if (!team->group)
        return false;
    team->listener = transport_listen(
        &(transport_options_t){.device = device, .traffic_class = -1, .group = team->group},
        address);
    if (!team->listener) {
        transport_close_group(team->group);
        return false;
    }
    pthread_mutex_init(&team->lock, NULL);
    return true;
}

/* One turn of a blocking call. A rank may be minutes late, which should not cost a core. */
static void wait_a_little(team_t *team, unsigned *idle_turns)
{
    *idle_turns = transport_poll(team->group) ? 0 : *idle_turns + 1;
    pthread_mutex_unlock(&team->lock);
    if (*idle_turns > SPINS_BEFORE_SLEEP)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    else if (*idle_turns > 0)
        sched_yield();
    pthread_mutex_lock(&team->lock);
}

static bool is_aborted(const team_t *team)
{
    return team->abort_flag && __atomic_load_n(team->abort_flag, __ATOMIC_ACQUIRE) != 0;
}

/* Meshes */

static transport_status_t exchange(team_t *team, note_t mine, const bool *called);

static transport_status_t lost(int rank)
{
    TENON_WARN("rank %d has left, and the others cannot go on without it", rank);
    return TRANSPORT_PEER_LOST;
}

static size_t calls_to_answer(const mesh_t *mesh)
{
    return (size_t)mesh->lanes * (size_t)mesh->callers;
}

/* Accepts a caller if there is one, and otherwise waits a little. */
static transport_status_t answer_calls(team_t *team, mesh_t *mesh, unsigned *idle_turns)
{
    if (mesh->incoming_count < calls_to_answer(mesh)) {
        transport_status_t status =
            transport_accept(team->listener, &mesh->incoming[mesh->incoming_count]);
        mesh->incoming_count += status == TRANSPORT_OK;
        if (status != TRANSPORT_PENDING)
            return status;
    }
    wait_a_little(team, idle_turns);
    return is_aborted(team) ? TRANSPORT_CANCELLED : TRANSPORT_OK;
}

static transport_status_t check_everyone(const team_t *team)
{
    for (int rank = 0; rank < team->ranks; rank++) {
        if (team->mates[rank].has_left ||
            transport_progress(team->control.outgoing[rank]) != TRANSPORT_OK)
            return lost(rank);
    }
    return TRANSPORT_OK;
}

static transport_status_t call_peers(team_t *team, mesh_t *mesh, const bool *wanted,
                                     transport_connection_t **outgoing, int traffic_class)
{
    const transport_options_t options = {
        .device = team->device, .traffic_class = traffic_class, .group = team->group};
    uint64_t label = (uint64_t)team->rank | (mesh == &team->control ? LABEL_CONTROL : 0);
    /* Each starts with itself, so that they do not all call rank 0 at once. */
    for (int distance = 0; distance < team->ranks; distance++) {
        int rank = (team->rank + distance) % team->ranks;
        if (wanted && !wanted[rank])
            continue;
        outgoing[rank] = transport_connect(&options, &team->mates[rank].address, label);
        if (!outgoing[rank])
            return TRANSPORT_PEER_LOST;
    }

    unsigned idle_turns = 0;
    for (int rank = 0; rank < team->ranks; rank++) {
        transport_status_t status = TRANSPORT_OK;
        while (outgoing[rank] &&
               (status = transport_progress(outgoing[rank])) == TRANSPORT_PENDING &&
               (status = answer_calls(team, mesh, &idle_turns)) == TRANSPORT_OK)
            continue;
        if (status != TRANSPORT_OK && status != TRANSPORT_CANCELLED)
            TENON_WARN("rank %d cannot connect to rank %d", team->rank, rank);
        if (status != TRANSPORT_OK)
            return status;
    }
    return TRANSPORT_OK;
}

/* With no `wanted`, it connects to every rank. */
static transport_status_t weave(team_t *team, mesh_t *mesh, const bool *wanted, int traffic_class)
{
    mesh->outgoing = calloc((size_t)mesh->lanes * (size_t)team->ranks, sizeof *mesh->outgoing);
    mesh->incoming = calloc(calls_to_answer(mesh) + 1, sizeof *mesh->incoming);
    if (!mesh->outgoing || !mesh->incoming) {
        TENON_WARN("no memory to connect %d ranks %d times", team->ranks, mesh->lanes);
        return TRANSPORT_SYSTEM_ERROR;
    }
    transport_status_t status = TRANSPORT_OK;
    for (size_t lane = 0; lane < (size_t)mesh->lanes && status == TRANSPORT_OK; lane++)
        status = call_peers(team, mesh, wanted, mesh->outgoing + lane * team->ranks, traffic_class);

    unsigned idle_turns = 0;
    while (status == TRANSPORT_OK && mesh->incoming_count < calls_to_answer(mesh)) {
        status = answer_calls(team, mesh, &idle_turns);
        if (status == TRANSPORT_OK && idle_turns > SPINS_BEFORE_SLEEP)
            status = check_everyone(team);
    }
    return status;
}

/* The others may be waiting for this rank's calls, and have to see that none will come. */
static void resign(team_t *team, transport_status_t status)
{
    team_fail(team, status);
    team_unweave(team, &team->control);
    transport_close_listener(team->listener);
    team->listener = NULL;
}

static transport_status_t weave_or_resign(team_t *team, mesh_t *mesh, const bool *wanted,
                                          int traffic_class)
{
    transport_status_t status = weave(team, mesh, wanted, traffic_class);
    /* Nobody leaves before all are connected, so until then any loss is a failure. */
    if (status == TRANSPORT_OK)
        return team_exchange(team, (note_t){.topic = TOPIC_CONNECTED});
    resign(team, status);
    return status;
}

transport_status_t team_weave(team_t *team, mesh_t *mesh, int lanes, const bool *wanted,
                              int traffic_class)
{
    *mesh = (mesh_t){.lanes = lanes};
    transport_status_t status =
        exchange(team, (note_t){.topic = TOPIC_CONTEXT, .words = {(uint64_t)lanes}}, wanted);
    for (int rank = 0; status == TRANSPORT_OK && rank < team->ranks; rank++) {
        const note_t *note = team_note(team, rank);
        mesh->callers += note->calls_you != 0;
        if (note->words[0] != (uint64_t)lanes) {
            TENON_WARN("rank %d wants %d contexts, but rank %d wants %d", team->rank, lanes, rank,
                       (int)note->words[0]);
            status = TRANSPORT_MISMATCH;
        }
    }
    return status == TRANSPORT_OK ? weave_or_resign(team, mesh, wanted, traffic_class) : status;
}

void team_unweave(const team_t *team, mesh_t *mesh)
{
    for (size_t i = 0; mesh->outgoing && i < (size_t)mesh->lanes * (size_t)team->ranks; i++) {
        if (mesh->outgoing[i])
            transport_close(mesh->outgoing[i]);
    }
    for (size_t i = 0; i < mesh->incoming_count; i++)
        transport_close(mesh->incoming[i]);
    free(mesh->outgoing);
    free(mesh->incoming);
    *mesh = (mesh_t){0};
}

transport_status_t team_join(team_t *team, void *const *addresses, int ranks, int rank)
{
    team->mates = calloc((size_t)ranks, sizeof *team->mates);
    if (!team->mates) {
        TENON_WARN("no memory for %d ranks", ranks);
        return TRANSPORT_SYSTEM_ERROR;
    }
    team->ranks = ranks;
    team->rank = rank;
    for (int i = 0; i < ranks; i++)
        memcpy(&team->mates[i].address, addresses[i], sizeof(transport_address_t));
    team->control = (mesh_t){.lanes = 1, .callers = ranks};
    return weave_or_resign(team, &team->control, NULL, -1);
}

/* Notes */

/* Nothing is made of a failure here: a rank that is gone shows by its silence. */
static void tell_everyone(team_t *team, note_t note, const bool *called)
{
    for (int rank = 0; rank < team->ranks; rank++) {
        teammate_t *mate = &team->mates[rank];
        transport_connection_t *connection = team->control.outgoing[rank];
        if (rank == team->rank || mate->has_left || transport_progress(connection) != TRANSPORT_OK)
            continue;
        mate->ours = note;
        mate->ours.calls_you = called && called[rank];
        mate->buffer = (transport_buffer_t){.data = &mate->ours, .size = sizeof note};
        mate->telling =
            (transport_op_t){.verb = TRANSPORT_PACKET, .count = 1, .buffers = &mate->buffer};
        transport_post(connection, &mate->telling);
    }
}

const note_t *team_note(const team_t *team, int rank)
{
    return &team->mates[rank].notes[(team->rounds - 1) % 2];
}

static transport_status_t judge_note(const team_t *team, int rank, note_t mine)
{
    const note_t *note = team_note(team, rank);
    if (team->mates[rank].notes_heard < team->rounds)
        return lost(rank);
    if (note->topic != mine.topic) {
        TENON_WARN("ranks %d and %d make their collective calls in different orders", team->rank,
                   rank);
        return TRANSPORT_MISMATCH;
    }
    if (note->failed && !mine.failed)
        TENON_WARN("rank %d has failed at its part of a collective call", rank);
    return note->failed ? TRANSPORT_PEER_LOST : TRANSPORT_OK;
}

static transport_status_t exchange(team_t *team, note_t mine, const bool *called)
{
    if (!team->control.outgoing)
        return lost(team->rank);
    teammate_t *self = &team->mates[team->rank];
    mine.calls_you = called && called[team->rank];
    self->notes[self->notes_heard++ % 2] = mine;
    team->rounds++;
    tell_everyone(team, mine, called);

    unsigned idle_turns = 0;
    transport_status_t status = TRANSPORT_OK;
    for (int rank = 0; rank < team->ranks; rank++) {
        const teammate_t *mate = &team->mates[rank];
        while (mate->telling.status == TRANSPORT_PENDING ||
               (mate->notes_heard < team->rounds && !mate->has_left)) {
            if (is_aborted(team)) {
                resign(team, TRANSPORT_CANCELLED);
                return TRANSPORT_CANCELLED;
            }
            wait_a_little(team, &idle_turns);
        }
        if (status == TRANSPORT_OK)
            status = judge_note(team, rank, mine);
    }
    return status;
}

transport_status_t team_exchange(team_t *team, note_t mine)
{
    return exchange(team, mine, NULL);
}

static void say_goodbye(team_t *team)
{
    tell_everyone(team, (note_t){.topic = TOPIC_GOODBYE}, NULL);
    time_t deadline = time(NULL) + GOODBYE_SECONDS;
    unsigned idle_turns = 0;
    for (const teammate_t *mate = team->mates; mate < team->mates + team->ranks; mate++) {
        while (mate->telling.status == TRANSPORT_PENDING && !mate->has_left &&
               time(NULL) < deadline)
            wait_a_little(team, &idle_turns);
    }
}

void team_close(team_t *team)
{
    pthread_mutex_lock(&team->lock);
    if (team->control.outgoing)
        say_goodbye(team);
    team_unweave(team, &team->control);
    pthread_mutex_unlock(&team->lock);

    if (team->listener)
        transport_close_listener(team->listener);
    transport_close_group(team->group);
    pthread_mutex_destroy(&team->lock);
    free(team->mates);
}
