/*
 * Reads frames and acts on them. Small ones arrive many to a system call, through the inbox; a
 * large payload goes from the socket straight to its place. Nothing that a peer says is believed.
 */
#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <string.h>

#include "backends/transport/tcp/connection.h"
#include "backends/transport/tcp/regions.h"

enum {
    /* After a payload this large another is likely, so little is read ahead that needs copying. */
    LARGE_PAYLOAD = 16384,
    SHORT_READ_AHEAD = 256,
    /* One busy peer must not starve the rest. */
    READS_PER_CALL = 16,
    SMALL_READS_PER_REMINDER = 16,
    PACKET_ALIGNMENT = _Alignof(inbox_t),
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool refuse(transport_connection_t *connection, const char *verb, size_t size)
{
    return connection_fail(connection, TRANSPORT_REFUSED,
                           "refused a %s of %zu bytes at %#" PRIx64
                           ": it is not inside the region that its key names",
                           verb, size, connection->in.frame.address);
}

/* Payloads */

/* Where the next byte goes. NULL if the connection has failed; else unpin_destination follows. */
static uint8_t *pin_destination(transport_connection_t *connection)
{
    const input_t *in = &connection->in;
    if (in->frame.type != FRAME_PUT)
        return in->landing.data;
    uint8_t *start = region_pin(in->frame.key, in->frame.address, in->frame.size);
    if (!start)
        refuse(connection, "put", in->frame.size);
    return start ? start + (in->frame.size - in->missing) : NULL;
}

static void unpin_destination(const input_t *in)
{
    if (in->frame.type == FRAME_PUT)
        region_unpin(in->frame.key);
}

static void payload_is_whole(transport_connection_t *connection)
{
    input_t *in = &connection->in;
    if (in->frame.type == FRAME_MESSAGE) {
        --*in->landing.parts;
        in->applied += matching_is_paced(connection);
        matching_advance(connection);
    } else if (in->frame.type == FRAME_ANSWER) {
        connection->out.open_gets--;
        op_finish(queue_pop(&connection->unanswered), TRANSPORT_OK);
    } else {
        in->applied++;
    }
}

static void payload_arrived(transport_connection_t *connection, size_t size)
{
    input_t *in = &connection->in;
    in->missing -= (uint32_t)size;
    if (in->missing == 0)
        payload_is_whole(connection);
    else if (in->frame.type != FRAME_PUT)
        in->landing.data += size;
}

static bool expect_payload(transport_connection_t *connection, size_t size)
{
    connection->in.missing = (uint32_t)size;
    if (size == 0)
        payload_is_whole(connection);
    return true;
}

/* Frames. Each of these gives false if the connection has failed. */

/* Finds where it goes. False also if it has to wait. */
static bool place_message(transport_connection_t *connection, const frame_t *frame)
{
    uint64_t stripe_size = frame->value >> 32;
    if (stripe_size > 0) {
        if (!connection->paths || frame->size == 0 ||
            frame->size > stripe_size * paths_count(connection->paths))
            return connection_reject(connection, "stripes that do not fit the connection's paths");
        if (!paths_have_room(connection->paths, INWARD))
            return false;
    }
    return matching_place(connection, (int)(uint32_t)frame->value, frame->size,
                          &connection->in.landing);
}

static bool on_message(transport_connection_t *connection, const frame_t *frame)
{
    landing_t *landing = &connection->in.landing;
    stripe_t own = {landing->data, frame->size};
    size_t stripe_size = frame->value >> 32;
    if (stripe_size > 0) {
        own = paths_start(connection->paths, INWARD, own, stripe_size, landing->parts);
        ++*landing->parts;
    }
    landing->data = own.data;
    ++*landing->parts;
    return expect_payload(connection, own.size);
}

static bool on_packet(transport_connection_t *connection, const frame_t *frame)
{
    if (!connection->group)
        return connection_reject(connection, "a packet, which nothing here takes");
    input_t *in = &connection->in;
    uint8_t *data = in->inbox->bytes + in->start;
    /* The spent header before it is room enough to slide into. */
    if (in->start % PACKET_ALIGNMENT != 0)
        data = memmove(data - in->start % PACKET_ALIGNMENT, data, frame->size);
    in->start += frame->size;

    const transport_handlers_t *handlers = group_handlers(connection->group);
    if (handlers->packet)
        handlers->packet(handlers->context, connection, data, frame->size);
    return true;
}

static bool on_get(transport_connection_t *connection, const frame_t *frame)
{
    if (frame->size > 0) {
        if (!region_pin(frame->key, frame->address, frame->size))
            return refuse(connection, "get", frame->size);
        region_unpin(frame->key);
    }
    return output_answer(connection, frame);
}

static bool on_signal(transport_connection_t *connection, const frame_t *frame)
{
    if (frame->address % sizeof(uint64_t) != 0)
        return connection_fail(connection, TRANSPORT_REFUSED,
                               "refused a signal at %#" PRIx64 ": it is not aligned to 8 bytes",
                               frame->address);
    _Atomic uint64_t *signal = region_pin(frame->key, frame->address, sizeof *signal);
    if (!signal)
        return refuse(connection, "signal", sizeof *signal);
    atomic_fetch_add(signal, frame->value);
    region_unpin(frame->key);
    connection->in.applied++;
    return true;
}

static bool on_answer(transport_connection_t *connection, const frame_t *frame)
{
    const transport_op_t *get = connection->unanswered.first;
    if (!get || get->buffers->size != frame->size)
        return connection_reject(connection, "an answer that fits no get");
    if (frame->size > 0 && !get->buffers->data)
        return connection_fail(connection, TRANSPORT_SYSTEM_ERROR, "a buffer to get into is NULL");
    connection->in.landing.data = get->buffers->data;
    return expect_payload(connection, frame->size);
}

static bool on_ack(transport_connection_t *connection, const frame_t *frame)
{
    for (; connection->in.acked < frame->value; connection->in.acked++) {
        if (!connection->unacked.first)
            return connection_reject(connection, "an acknowledgement of more than was sent");
        output_on_ack(connection);
    }
    return true;
}

static bool on_failure(transport_connection_t *connection, const frame_t *frame)
{
    if (frame->value == FAILURE_MISMATCH)
        return connection_fail(connection, TRANSPORT_MISMATCH,
                               "a message was larger than the peer's receive");
    if (frame->value == FAILURE_REFUSED)
        return connection_fail(connection, TRANSPORT_REFUSED,
                               "the peer refused a put, get or signal outside its regions");
    return connection_reject(connection, "a failure of an unknown kind");
}

static bool on_offers(transport_connection_t *connection, const frame_t *frame)
{
    input_t *in = &connection->in;
    const uint8_t *tags = in->inbox->bytes + in->start;
    in->start += frame->size;
    return pacing_on_offers(connection, tags, frame->size);
}

static bool on_frame(transport_connection_t *connection, const frame_t *frame)
{
    switch (frame->type) {
    case FRAME_MESSAGE:
        return on_message(connection, frame);
    case FRAME_PACKET:
        return on_packet(connection, frame);
    case FRAME_PUT:
        return expect_payload(connection, frame->size);
    case FRAME_GET:
        return on_get(connection, frame);
    case FRAME_SIGNAL:
        return on_signal(connection, frame);
    case FRAME_ANSWER:
        return on_answer(connection, frame);
    case FRAME_ACK:
        return on_ack(connection, frame);
    case FRAME_PACE:
        return pacing_on_request(connection);
    case FRAME_PACED:
        return matching_on_paced(connection);
    case FRAME_OFFERS:
        return on_offers(connection, frame);
    default:
        return on_failure(connection, frame);
    }
}

/* The inbox */

typedef enum {
    STEP_TAKEN,
    STEP_NEEDS_BYTES,
    STEP_STOPPED, /* the connection has failed, or a message waits for its receive */
} step_t;

static bool stays_in_inbox(const frame_t *frame)
{
    return frame->type == FRAME_PACKET || frame->type == FRAME_OFFERS;
}

static step_t take_payload(transport_connection_t *connection)
{
    input_t *in = &connection->in;
    uint8_t *destination = pin_destination(connection);
    if (!destination)
        return STEP_STOPPED;
    size_t size = smaller(in->missing, in->end - in->start);
    memcpy(destination, in->inbox->bytes + in->start, size);
    unpin_destination(in);
    in->start += (uint32_t)size;
    payload_arrived(connection, size);
    return STEP_TAKEN;
}

static step_t take_from_inbox(transport_connection_t *connection)
{
    input_t *in = &connection->in;
    size_t available = in->end - in->start;
    if (available == 0)
        return STEP_NEEDS_BYTES;
    if (in->missing > 0)
        return take_payload(connection);

    int header = frame_decode(in->inbox->bytes + in->start, available, &in->frame);
    if (header < 0) {
        connection_reject(connection, "bytes that are no frame");
        return STEP_STOPPED;
    }
    if (header == 0 || (stays_in_inbox(&in->frame) && available - header < in->frame.size))
        return STEP_NEEDS_BYTES;
    if (in->frame.type == FRAME_MESSAGE && !place_message(connection, &in->frame))
        return STEP_STOPPED;
    in->start += (uint32_t)header;
    return on_frame(connection, &in->frame) ? STEP_TAKEN : STEP_STOPPED;
}

/* Moves the start of an unfinished frame to the front, and gives the room to read ahead into. */
static struct iovec make_room(input_t *in)
{
    in->end -= in->start;
    if (in->start > 0 && in->end > 0)
        memmove(in->inbox->bytes, in->inbox->bytes + in->start, in->end);
    in->start = 0;

    size_t room = sizeof in->inbox->bytes - in->end;
    if (in->frame.size >= LARGE_PAYLOAD && in->frame.type != FRAME_PACKET)
        room = smaller(room, SHORT_READ_AHEAD);
    return (struct iovec){in->inbox->bytes + in->end, room};
}

/* The socket */

static void fail_to_receive(transport_connection_t *connection, int error)
{
    errno = error;
    if (error == ECONNRESET)
        connection_fail(connection, TRANSPORT_PEER_LOST, "the peer has closed it, or died");
    else
        connection_fail(connection, error == EFAULT ? TRANSPORT_SYSTEM_ERROR : TRANSPORT_PEER_LOST,
                        "cannot receive: %m");
}

/* What the peer sent before it closed may still be on the other paths, or set aside. */
bool input_outlasts(const transport_connection_t *connection, int error)
{
    bool has_stripes = connection->paths && !paths_are_idle(connection->paths, INWARD);
    return (error == ECONNRESET || error == EPIPE) &&
           (has_stripes || (connection->in.missing == 0 && matching_has_backlog(connection)));
}

static void fail_to_read(transport_connection_t *connection, ssize_t result)
{
    int error = result == 0 ? ECONNRESET : errno;
    if (input_outlasts(connection, error))
        return;
    bool is_idle = !expects_input(connection) && !has_output(connection) &&
                   !connection->striped.first && connection->in.missing == 0 &&
                   connection->in.end == 0;
    if (is_idle)
        connection_fail(connection, TRANSPORT_PEER_LOST, NULL);
    else
        fail_to_receive(connection, error);
}

/*
 * Linux acknowledges a small message inside the call that takes it out of the socket, and sending
 * that segment can cost more than all the rest of a receive. So a message that is being waited for
 * is only peeked at, and leaves the socket at the next read, when the caller has acted on it.
 */
static ssize_t read_ahead(transport_connection_t *connection, struct iovec room)
{
    input_t *in = &connection->in;
    bool peek = in->was_empty && in->frame.size < LARGE_PAYLOAD && connection->receives.first &&
                !connection->group;
    ssize_t got = recv(connection->call.link.fd, room.iov_base, room.iov_len, peek ? MSG_PEEK : 0);
    if (peek && got > 0)
        in->peeked = (uint32_t)got;
    return got;
}

/* Linux forgets this whenever its timer has to send an acknowledgement. */
static void delay_acknowledgements(const transport_connection_t *connection, bool delay)
{
    setsockopt(connection->call.link.fd, IPPROTO_TCP, TCP_QUICKACK, &(int){!delay}, sizeof(int));
}

/* Small messages can share acknowledgements. Bulk cannot: its sender waits for them. */
static void pace_acknowledgements(transport_connection_t *connection)
{
    input_t *in = &connection->in;
    if (in->frame.size >= LARGE_PAYLOAD && in->small_reads > 0) {
        delay_acknowledgements(connection, false);
        in->small_reads = 0;
    } else if (in->frame.size < LARGE_PAYLOAD && in->peeked > 0 &&
               ++in->small_reads % SMALL_READS_PER_REMINDER == 0) {
        delay_acknowledgements(connection, true);
    }
}

static bool drop_peeked(transport_connection_t *connection)
{
    input_t *in = &connection->in;
    while (in->peeked > 0) {
        /* With MSG_TRUNC, TCP writes nothing to the buffer. */
        ssize_t dropped = recv(connection->call.link.fd, in->inbox->bytes, in->peeked, MSG_TRUNC);
        if (dropped <= 0) {
            fail_to_read(connection, dropped);
            return false;
        }
        in->peeked -= (uint32_t)dropped;
    }
    return true;
}

/* True if it got anything. Sets `drained` if the socket had no more. */
static bool read_socket(transport_connection_t *connection, bool *drained)
{
    input_t *in = &connection->in;
    pace_acknowledgements(connection);
    if (!drop_peeked(connection))
        return false;
    if (!in->inbox)
        in->inbox = group_lend_inbox(connection->group);
    if (!in->inbox)
        return connection_fail(connection, TRANSPORT_SYSTEM_ERROR, "no memory to receive into");

    struct iovec pieces[] = {{NULL, in->missing}, make_room(in)};
    ssize_t got;
    if (in->missing == 0) {
        got = read_ahead(connection, pieces[1]);
    } else {
        pieces[0].iov_base = pin_destination(connection);
        if (!pieces[0].iov_base)
            return false;
        got = recvmsg(connection->call.link.fd,
                      &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 2}, 0);
        unpin_destination(in);
    }
    in->was_empty = got < 0;
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        fail_to_read(connection, got);
    if (got <= 0)
        return false;

    *drained = (size_t)got < pieces[0].iov_len + pieces[1].iov_len;
    size_t placed = smaller((size_t)got, in->missing);
    in->end += (uint32_t)((size_t)got - placed);
    if (placed > 0)
        payload_arrived(connection, placed);
    return true;
}

static bool read_stripes(transport_connection_t *connection)
{
    bool any = paths_move(connection->paths, INWARD);
    int error;
    for (uint64_t *parts; (parts = paths_take_finished(connection->paths, INWARD, &error));) {
        --*parts;
        any = true;
    }
    matching_advance(connection);
    if (error)
        fail_to_receive(connection, error);
    return any;
}

bool input_read(transport_connection_t *connection, bool may_read)
{
    input_t *in = &connection->in;
    bool any = false;
    bool drained = !may_read;
    int reads = 0;
    while (connection->status == TRANSPORT_OK) {
        if (connection->sorting && matching_advance(connection)) {
            any = true;
            continue;
        }
        step_t step = take_from_inbox(connection);
        if (step == STEP_STOPPED)
            break;
        if (step == STEP_NEEDS_BYTES &&
            (drained || reads++ == READS_PER_CALL || !read_socket(connection, &drained)))
            break;
        any = true;
    }
    if (connection->paths && connection->status == TRANSPORT_OK)
        any |= read_stripes(connection);
    if (connection->group && in->start == in->end) {
        group_return_inbox(connection->group, in->inbox);
        in->inbox = NULL;
    }
    return any;
}
