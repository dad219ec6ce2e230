#include "backends/realm_gex/transfers.h"

#include "backends/realm_gex/memory.h"

/*
 * A put's two events are one, under two handles. The local handle has this bit, and frees nothing:
 * the host always goes on to test the remote one, and may never test the local.
 */
enum {
    LOCAL_HANDLE = 1
};

/* Has a part for each put of a long message with EVENT_GROUP. */
static event_t group;

event_t *host_event(void)
{
    event_t *event = allocate(sizeof *event);
    atomic_init(&event->unfinished, 0);
    return event;
}

int event_test(gex_event_opaque_t handle)
{
    if (handle == GEX_WRAPPER_EVENT_INVALID || handle == GEX_WRAPPER_EVENT_NO_OP)
        return GEX_WRAPPER_OK;
    uintptr_t local = (uintptr_t)handle & LOCAL_HANDLE;
    event_t *event = (event_t *)((char *)handle - local);
    if (!event_is_done(event))
        return GEX_WRAPPER_ERR_NOT_READY;
    if (!local)
        free(event);
    return GEX_WRAPPER_OK;
}

void wait_for_group(gex_flags_t flags)
{
    (void)flags;
    network_wait(&group);
}

bool may_send(gex_rank_t rank, gex_flags_t flags)
{
    return network_has_room(rank, !(flags & GEX_WRAPPER_FLAG_IMMEDIATE));
}

typedef struct {
    transport_verb_t verb;
    gex_rank_t rank;
    gex_ep_index_t endpoint;
    uint64_t remote;
    char *local;
    size_t size;
} transfer_t;

static outgoing_t *prepare_flush(gex_rank_t rank, const segment_t *segment, void *data, size_t size,
                                 event_t *event)
{
    outgoing_t *flush = network_prepare(rank, TRANSPORT_FLUSH, 0, event);
    flush->buffer = (transport_buffer_t){.data = data, .size = size, .region = segment->region};
    return flush;
}

/* Realm may name another local endpoint than the memory's, so the address alone decides. */
static void place_buffer(outgoing_t *outgoing, void *data, size_t size)
{
    const segment_t *segment = segment_holding((uintptr_t)data, size);
    const transport_range_t range = {data, size, TRANSPORT_MEMORY_HOST, .remote = false};
    outgoing->owns_region = !segment;
    outgoing->buffer = (transport_buffer_t){
        .data = data,
        .size = size,
        .region = segment ? segment->region : transport_register(NETWORK_DEVICE, &range),
    };
    if (!outgoing->buffer.region)
        ranks_abort("%zu bytes at %p are in no segment, and cannot be registered", size, data);
    if (outgoing->op.verb == TRANSPORT_GET && segment && segment->on_gpu)
        outgoing->sequel = prepare_flush(outgoing->rank, segment, data, size, outgoing->event);
}

/* Sends the transfer, which is not empty, and then `after`, which may be NULL. */
static void start(const transfer_t *transfer, event_t *event, outgoing_t *after)
{
    transport_key_t key =
        segment_key(transfer->rank, transfer->endpoint, transfer->remote, transfer->size);
    outgoing_t *first = NULL;
    outgoing_t **link = &first;
    for (size_t done = 0; done < transfer->size; done += TRANSPORT_MAX_BYTES) {
        size_t left = transfer->size - done;
        outgoing_t *outgoing = network_prepare(transfer->rank, transfer->verb, 0, event);
        place_buffer(outgoing, transfer->local + done,
                     left < TRANSPORT_MAX_BYTES ? left : TRANSPORT_MAX_BYTES);
        outgoing->op.key = key;
        outgoing->op.address = transfer->remote + done;
        *link = outgoing;
        link = &outgoing->next;
    }
    *link = after;
    network_queue(first);
    network_flush();
}

void transfer_long(outgoing_t *notice, gex_ep_index_t endpoint, uintptr_t to, const void *from,
                   size_t size, gex_event_opaque_t *lc_opt)
{
    const transfer_t put = {TRANSPORT_PUT, notice->rank, endpoint, to, (char *)from, size};
    if (wants_event(lc_opt)) {
        *lc_opt = host_event();
        start(&put, *lc_opt, notice);
    } else if (lc_opt == GEX_WRAPPER_EVENT_GROUP) {
        start(&put, &group, notice);
    } else {
        event_t now = {0};
        start(&put, &now, notice);
        network_wait(&now);
    }
}

void transfer_make_visible(gex_rank_t rank, const segment_t *segment, void *data, size_t size)
{
    if (!segment->on_gpu)
        return;
    event_t flushed = {0};
    network_queue(prepare_flush(rank, segment, data, size, &flushed));
    network_wait(&flushed);
}

gex_event_opaque_t rma_get(gex_ep_opaque_t local_ep, gex_ep_index_t endpoint, void *to,
                           gex_rank_t rank, void *from, size_t size, gex_flags_t flags)
{
    (void)local_ep;
    if (size == 0)
        return GEX_WRAPPER_EVENT_INVALID;
    if (!may_send(rank, flags))
        return GEX_WRAPPER_EVENT_NO_OP;

    event_t *event = host_event();
    start(&(transfer_t){TRANSPORT_GET, rank, endpoint, (uintptr_t)from, to, size}, event, NULL);
    return event;
}

gex_event_opaque_t rma_put(gex_ep_opaque_t local_ep, gex_ep_index_t endpoint, gex_rank_t rank,
                           void *to, const void *from, size_t size, gex_event_opaque_t *lc_opt,
                           gex_flags_t flags)
{
    (void)local_ep;
    if (size > 0 && !may_send(rank, flags))
        return GEX_WRAPPER_EVENT_NO_OP;
    if (wants_event(lc_opt))
        *lc_opt = GEX_WRAPPER_EVENT_INVALID;
    if (size == 0)
        return GEX_WRAPPER_EVENT_INVALID;

    event_t *event = host_event();
    start(&(transfer_t){TRANSPORT_PUT, rank, endpoint, (uintptr_t)to, (char *)from, size}, event,
          NULL);
    if (wants_event(lc_opt))
        *lc_opt = (char *)event + LOCAL_HANDLE;
    else if (lc_opt != GEX_WRAPPER_EVENT_DEFER)
        network_wait(event);
    return event;
}
