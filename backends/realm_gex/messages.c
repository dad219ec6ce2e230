/* Whatever travels in a packet is copied into it at once, so its local event is always 0. */
#include "backends/realm_gex/messages.h"

#include <assert.h>
#include <inttypes.h>

#include "backends/realm_gex/memory.h"
#include "backends/realm_gex/transfers.h"

enum {
    DECLINED = 1, /* as GASNet gives it */
    MAX_HEADER = 192,
    MAX_REPLY_WORDS = 16,
    MAX_INLINE_LONG = 8 << 10, /* up to here two copies cost less than a put */
};

/*
 * The payload comes before the header, which keeps both aligned, and lets the host fill in a
 * prepared payload before the header's size is final.
 */
typedef struct {
    uint8_t kind;
    uint8_t header_size;
    uint16_t to_endpoint;
    gex_am_arg_t arg0;
    uint64_t size; /* of the payload, carried or not */
    uint64_t to;
    uint64_t from;
    uint16_t from_endpoint;
    gex_am_arg_t checksum;
    alignas(16) unsigned char payload[];
} message_t;

static_assert(sizeof(message_t) + MAX_MEDIUM + MAX_HEADER <= TRANSPORT_MAX_PACKET,
              "the largest message fits in a packet");

static size_t header_offset(const message_t *message)
{
    bool elsewhere = message->kind == PACKET_LONG || message->kind == PACKET_REVERSE_GET;
    return sizeof *message + (elsewhere ? 0 : (message->size + 7) / 8 * 8);
}

static message_t *message_in(outgoing_t *outgoing)
{
    return (message_t *)outgoing->packet;
}

static void require_at_most(size_t size, size_t limit, const char *what)
{
    if (size > limit)
        ranks_abort("%s is %zu, and the limit is %zu", what, size, limit);
}

/* Sending */

static outgoing_t *begin(gex_rank_t rank, packet_kind_t kind, size_t size, size_t header_room)
{
    require_at_most(header_room, MAX_HEADER, "the size of a header");
    const message_t shape = {.kind = (uint8_t)kind, .size = size};
    outgoing_t *outgoing =
        network_prepare(rank, TRANSPORT_PACKET, header_offset(&shape) + header_room, NULL);
    message_t *message = memset(outgoing->packet, 0, sizeof *message);
    message->kind = (uint8_t)kind;
    message->size = size;
    return outgoing;
}

/* `data` is the payload to carry, unless that is in place already, or there is none. */
static outgoing_t *seal(outgoing_t *outgoing, gex_am_arg_t arg0, const void *header,
                        size_t header_size, const void *data)
{
    message_t *message = message_in(outgoing);
    size_t offset = header_offset(message);
    size_t padded_size = offset - sizeof *message;
    if (padded_size > 0)
        memset(message->payload + message->size, 0, padded_size - message->size);
    if (data && data != message->payload)
        copy(message->payload, data, message->size);
    message->arg0 = arg0;
    message->header_size = (uint8_t)header_size;
    copy(outgoing->packet + offset, header, header_size);
    outgoing->buffer.size = offset + header_size;
    return outgoing;
}

static int send(outgoing_t *outgoing, gex_event_opaque_t *lc_opt)
{
    if (wants_event(lc_opt))
        *lc_opt = GEX_WRAPPER_EVENT_INVALID;
    network_queue(outgoing);
    network_flush();
    return GEX_WRAPPER_OK;
}

static outgoing_t *reply_of(gex_rank_t rank, const gex_am_arg_t *words, size_t count)
{
    require_at_most(count, MAX_REPLY_WORDS, "the number of words in a reply");
    return seal(begin(rank, PACKET_REPLY, count * sizeof *words, 0), 0, NULL, 0, words);
}

int send_reply(ROUTE, const gex_am_arg_t *words, size_t count, gex_flags_t flags)
{
    if (!may_send(rank, flags))
        return DECLINED;
    return send(reply_of(rank, words, count), NULL);
}

int send_short(ROUTE, gex_am_arg_t arg0, const void *header, size_t header_size, gex_flags_t flags)
{
    if (!may_send(rank, flags))
        return DECLINED;
    outgoing_t *outgoing = begin(rank, PACKET_SHORT, 0, header_size);
    return send(seal(outgoing, arg0, header, header_size, NULL), NULL);
}

int send_medium(ROUTE, gex_am_arg_t arg0, const void *header, size_t header_size, const void *data,
                size_t size, gex_event_opaque_t *lc_opt, gex_flags_t flags)
{
    require_at_most(size, MAX_MEDIUM, "the size of a medium payload");
    if (!may_send(rank, flags))
        return DECLINED;
    outgoing_t *outgoing = begin(rank, PACKET_MEDIUM, size, header_size);
    return send(seal(outgoing, arg0, header, header_size, data), lc_opt);
}

static bool can_inline(gex_ep_index_t endpoint, const void *data, size_t size)
{
    if (size > MAX_INLINE_LONG || endpoint != 0)
        return size == 0;
    const segment_t *source = segment_holding((uintptr_t)data, size);
    return size == 0 || !source || !source->on_gpu;
}

int send_long(ROUTE, gex_am_arg_t arg0, const void *header, size_t header_size, const void *data,
              size_t size, gex_event_opaque_t *lc_opt, gex_flags_t flags, uintptr_t to)
{
    if (size > 0)
        segment_key(rank, endpoint, to, size);
    if (!may_send(rank, flags))
        return DECLINED;

    bool carried = can_inline(endpoint, data, size);
    outgoing_t *outgoing =
        begin(rank, carried ? PACKET_LONG_INLINE : PACKET_LONG, size, header_size);
    message_in(outgoing)->to = to;
    seal(outgoing, arg0, header, header_size, carried ? data : NULL);
    if (carried)
        return send(outgoing, lc_opt);
    transfer_long(outgoing, endpoint, to, data, size, lc_opt);
    return GEX_WRAPPER_OK;
}

int send_put_header(ROUTE, gex_am_arg_t arg0, const void *header, size_t header_size, uintptr_t to,
                    size_t size, gex_event_opaque_t *lc_opt, gex_flags_t flags)
{
    if (!may_send(rank, flags))
        return DECLINED;
    outgoing_t *outgoing = begin(rank, PACKET_LONG, size, header_size);
    message_in(outgoing)->to = to;
    return send(seal(outgoing, arg0, header, header_size, NULL), lc_opt);
}

int send_reverse_get(gex_tm_opaque_t team, gex_rank_t rank, gex_ep_index_t endpoint,
                     gex_am_arg_t arg0, const void *header, size_t header_size,
                     gex_ep_index_t data_endpoint, const void *data, size_t size,
                     gex_event_opaque_t *lc_opt, gex_flags_t flags, uintptr_t to)
{
    (void)team;
    if (size > 0)
        segment_key(rank, endpoint, to, size);
    if (!may_send(rank, flags))
        return DECLINED;

    outgoing_t *outgoing = begin(rank, PACKET_REVERSE_GET, size, header_size);
    message_t *message = message_in(outgoing);
    message->to = to;
    message->to_endpoint = endpoint;
    message->from = (uintptr_t)data;
    message->from_endpoint = data_endpoint;
    return send(seal(outgoing, arg0, header, header_size, NULL), lc_opt);
}

size_t max_medium(ROUTE, size_t header_size, gex_event_opaque_t *lc_opt, gex_flags_t flags)
{
    (void)rank, (void)header_size, (void)lc_opt, (void)flags;
    return MAX_MEDIUM;
}

size_t max_long(ROUTE, size_t header_size, gex_event_opaque_t *lc_opt, gex_flags_t flags)
{
    (void)rank, (void)header_size, (void)lc_opt, (void)flags;
    return TRANSPORT_MAX_BYTES;
}

/* Prepare and commit. The descriptor is the packet to be, and holds up nothing else. */

gex_am_src_desc_opaque_t prepare_medium(ROUTE, size_t header_size, const void *data, size_t least,
                                        size_t most, gex_event_opaque_t *lc_opt, gex_flags_t flags)
{
    (void)header_size;
    require_at_most(least, MAX_MEDIUM, "the least size of a prepared payload");
    if (!may_send(rank, flags))
        return GEX_WRAPPER_AM_SRCDESC_NO_OP;
    if (wants_event(lc_opt))
        *lc_opt = GEX_WRAPPER_EVENT_INVALID;

    size_t size = most < MAX_MEDIUM ? most : MAX_MEDIUM;
    outgoing_t *outgoing = begin(rank, PACKET_MEDIUM, size, MAX_HEADER);
    /* Until the commit, the buffer is where the host writes the payload. */
    outgoing->buffer.data = data ? (void *)data : message_in(outgoing)->payload;
    return outgoing;
}

gex_am_src_desc_opaque_t prepare_batch(ROUTE, const void *data, size_t least, size_t most,
                                       gex_event_opaque_t *lc_opt, gex_flags_t flags)
{
    return prepare_medium(source, rank, endpoint, 0, data, least, most, lc_opt, flags);
}

size_t prepared_size(gex_am_src_desc_opaque_t prepared)
{
    return prepared ? message_in(prepared)->size : 0;
}

void *prepared_address(gex_am_src_desc_opaque_t prepared)
{
    return prepared ? ((outgoing_t *)prepared)->buffer.data : NULL;
}

void commit_medium(gex_am_src_desc_opaque_t prepared, gex_am_arg_t arg0, const void *header,
                   size_t header_size, size_t size)
{
    outgoing_t *outgoing = prepared;
    message_t *message = message_in(outgoing);
    require_at_most(header_size, MAX_HEADER, "the size of a header");
    require_at_most(size, message->size, "the size of a committed payload");
    const void *data = outgoing->buffer.data;
    outgoing->buffer.data = outgoing->packet;
    message->size = size;
    send(seal(outgoing, arg0, header, header_size, data), NULL);
}

void commit_batch(gex_am_src_desc_opaque_t prepared, gex_am_arg_t count, gex_am_arg_t checksum,
                  size_t size)
{
    message_t *message = message_in(prepared);
    message->kind = PACKET_BATCH;
    message->checksum = checksum;
    commit_medium(prepared, count, NULL, 0, size);
}

/* Delivery */

/* Gives a long message's payload, once that is whole and in its place. */
static void *land(gex_rank_t rank, const message_t *message)
{
    void *to = (void *)(uintptr_t)message->to; // NOLINT(performance-no-int-to-ptr)
    if (message->size == 0)
        return to;
    const segment_t *segment = segment_holding(message->to, message->size);
    if (!segment)
        ranks_abort("rank %u has named %" PRIu64 " bytes at %p, which are outside the segments",
                    rank, message->size, to);
    if (message->kind == PACKET_LONG_INLINE)
        memcpy(to, message->payload, message->size);
    transfer_make_visible(rank, segment, to, message->size);
    return to;
}

void messages_deliver(const gex_callback_handle_t *host, gex_rank_t rank, const void *packet,
                      size_t size)
{
    const message_t *message = packet;
    if (size < sizeof *message || message->size > PTRDIFF_MAX ||
        size != header_offset(message) + message->header_size)
        ranks_abort("rank %u has sent a malformed packet", rank);

    void *context = host->gex_internal;
    const void *header = (const char *)packet + header_offset(message);
    gex_am_arg_t words[MAX_REPLY_WORDS] = {0};
    size_t count = 0;
    switch (message->kind) {
    case PACKET_REPLY:
        host->handle_completion_reply(context, rank, (const gex_am_arg_t *)message->payload,
                                      message->size / sizeof *words);
        break;
    case PACKET_SHORT:
        words[0] = host->handle_short(context, rank, message->arg0, header, message->header_size);
        count = words[0] != 0;
        break;
    case PACKET_MEDIUM:
        words[0] = host->handle_medium(context, rank, message->arg0, header, message->header_size,
                                       message->payload, message->size);
        count = words[0] != 0;
        break;
    case PACKET_LONG:
    case PACKET_LONG_INLINE:
        words[0] = host->handle_long(context, rank, message->arg0, header, message->header_size,
                                     land(rank, message), message->size);
        count = words[0] != 0;
        break;
    case PACKET_BATCH:
        count = host->handle_batch(context, rank, message->arg0, message->checksum,
                                   message->payload, message->size, words);
        break;
    case PACKET_REVERSE_GET:
        host->handle_reverse_get(context, rank, message->from_endpoint, message->to_endpoint,
                                 message->arg0, header, message->header_size, message->from,
                                 message->to, message->size);
        break;
    default:
        ranks_abort("rank %u has sent a malformed packet", rank);
    }
    /* A reply never waits for room: that is what keeps two full directions from deadlock. */
    if (count > 0)
        network_queue(reply_of(rank, words, count));
}
