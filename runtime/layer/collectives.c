/*
 * Each communicator has a block of its own, so a busy one cannot push a stalled one out of the
 * trace. A host starts one communicator's operations one at a time, so they need no lock.
 */
#include "collectives.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "capture.h"
#include "file.h"
#include "process.h"

#define CLOSED_COMMS_KEPT 16
#define MOST_PEERS 4096
#define PEERS_IF_SIZE_UNKNOWN 1024
#define MOST_PROBES 8

/* The one that was closed first, once enough are kept. A trace so stays bounded. */
static tenon_block_t *spare_block(const tenon_comms_t *comms, size_t size)
{
    tenon_block_t *spare = NULL;
    uint64_t earliest = UINT64_MAX;
    unsigned closed_count = 0;
    for (uint32_t i = 0; i < comms->count; i++) {
        tenon_block_t *block = comms->blocks[i];
        uint64_t closed = ACQUIRE(((tenon_comm_t *)(void *)(block + 1))->closed);
        closed_count += closed != 0;
        if (closed && closed < earliest && block->size >= size) {
            earliest = closed;
            spare = block;
        }
    }
    return closed_count > CLOSED_COMMS_KEPT ? spare : NULL;
}

static tenon_block_t *take_block(tenon_tracer_t *tracer, size_t size)
{
    tenon_comms_t *comms = &tracer->comms;
    tenon_block_t *block = spare_block(comms, size);
    if (block)
        return block;
    if (comms->count == TENON_MAX_COMMS) {
        tenon_file_note_loss(&tracer->file, TENON_LOST_OBJECTS);
        return NULL;
    }
    block = tenon_file_grow(&tracer->file, TENON_BLOCK_OF_COMM, size, TENON_LOST_OBJECTS);
    if (block)
        comms->blocks[comms->count++] = block;
    return block;
}

tenon_comm_t *tenon_open_comm(const tenon_call_t *call)
{
    const tenon_event_t *event = call->site->events;
    const tenon_event_t *end = event + call->site->event_count;
    while (event < end && !tenon_is_event(event, call->words))
        event++;
    if (event == end || event->kind != TENON_COMMUNICATOR)
        return NULL;
    int32_t ranks = (int32_t)tenon_read_place(&event->size, call->words);
    uint32_t peers = ranks <= 0           ? PEERS_IF_SIZE_UNKNOWN
                     : ranks < MOST_PEERS ? (uint32_t)ranks
                                          : MOST_PEERS;
    size_t size = sizeof(tenon_comm_t) + peers * sizeof(tenon_peer_t);

    int saved_errno = errno;
    tenon_lock_tracers();
    tenon_block_t *block = take_block(call->tracer, sizeof *block + size);
    tenon_comm_t *comm = block ? (void *)(block + 1) : NULL;
    if (comm) {
        RELEASE(block->used, 0);
        memset(comm, 0, size);
        comm->id = tenon_read_place(&event->id, call->words);
        comm->rank =
            event->rank.type ? (int32_t)tenon_read_place(&event->rank, call->words) : TENON_NO_RANK;
        comm->size = ranks;
        comm->opened = tenon_read_ticks(&call->tracer->clock);
        comm->name_count = TENON_UNKNOWN_NAME + 1;
        comm->peer_count = peers;
        RELEASE(block->used, (uint32_t)size);
    }
    tenon_unlock_tracers();
    errno = saved_errno;
    return comm;
}

/* Under the lock, since a host may announce on one thread while it starts on another. */
static COLD uint8_t add_name(tenon_comm_t *comm, const char *text)
{
    tenon_lock_tracers();
    uint8_t place = comm->name_count < TENON_COMM_NAMES ? comm->name_count : TENON_UNKNOWN_NAME;
    if (place != TENON_UNKNOWN_NAME) {
        tenon_name_t *name = &comm->names[place];
        snprintf(name->text, sizeof name->text, "%s", text);
        name->digest = tenon_digest(name->text, sizeof name->text);
        RELEASE(comm->name_count, place + 1);
    }
    tenon_unlock_tracers();
    return place;
}

uint8_t tenon_find_name(tenon_comm_t *comm, const tenon_type_t *type, uint64_t word,
                        const char *prefix)
{
    char digits[24];
    const char *text = tenon_as_address(word);
    if (type->form != TENON_POINTER && !(text = tenon_name_of(type, word))) {
        snprintf(digits, sizeof digits, "%" PRId64, (int64_t)word);
        text = digits;
    }
    if (!tenon_is_address((uintptr_t)text))
        return TENON_UNKNOWN_NAME;
    size_t same = 0;
    while (prefix && prefix[same] && prefix[same] == text[same])
        same++;
    text += prefix && !prefix[same] ? same : 0;

    uint8_t count = ACQUIRE(comm->name_count);
    for (uint8_t i = TENON_UNKNOWN_NAME + 1; i < count; i++)
        if (comm->names[i].text[0] == text[0] &&
            strncmp(comm->names[i].text, text, sizeof comm->names[i].text - 1) == 0)
            return i;
    return add_name(comm, text);
}

static void log_collective(tenon_comm_t *comm, tenon_operation_t *collective, bool is_numbered)
{
    tenon_name_t *name = &comm->names[collective->operation];
    if (!is_numbered)
        collective->number = PEEK(name->next_number);
    /* A number that comes again was not used up the first time. */
    if (collective->number < PEEK(name->next_number) && collective->operation != TENON_UNKNOWN_NAME)
        POKE(comm->is_replayed, true);
    POKE(name->next_number, collective->number + 1);

    /* An odd factor loses nothing, so two ranks that once differed go on differing. */
    uint64_t count = comm->collectives;
    uint64_t own = tenon_hash_word(name->digest + collective->count);
    own = tenon_hash_word(own + comm->names[collective->type].digest + (uint32_t)collective->rank);
    collective->digest =
        (uint16_t)(comm->history[(count - 1) % TENON_HISTORY].digest * 31u + (own >> 48));
    comm->history[count % TENON_HISTORY] = *collective;
    RELEASE(comm->collectives, count + 1);
}

static void log_transfer(tenon_comm_t *comm, tenon_operation_t *transfer, bool is_send)
{
    uint32_t count = PEEK(comm->peer_count);
    for (uint32_t probe = 0; probe < MOST_PROBES && count; probe++) {
        tenon_peer_t *peer = &comm->peers[((uint32_t)transfer->rank + probe) % count];
        const tenon_operation_t *known = peer->send.number ? &peer->send : &peer->receive;
        if (known->number && known->rank != transfer->rank)
            continue;
        tenon_operation_t *latest = is_send ? &peer->send : &peer->receive;
        uint64_t number = transfer->number = latest->number;
        *latest = *transfer;
        RELEASE(latest->number, number + 1);
        return;
    }
    comm->has_lost_peers = true;
}

void tenon_log_operation(tenon_comm_t *comm, const tenon_event_t *event,
                         tenon_operation_t *operation)
{
    bool is_transfer = event->kind == TENON_TRANSFER;
    const tenon_name_t *name = &comm->names[operation->operation];
    if (event->is_early) {
        operation->number = PEEK(name->next_number);
        comm->announced = *operation;
        comm->announced_transfer = is_transfer;
        RELEASE(comm->announcements, 1);
        return;
    }
    POKE(comm->announcements, 0);
    if (is_transfer)
        log_transfer(comm, operation, strcmp(name->text, event->send) == 0);
    else
        log_collective(comm, operation, event->number.type);
}
