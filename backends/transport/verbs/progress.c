/* Polls a group: hands out its completions, advances its busy members, and watches their peers. */
#include <arpa/inet.h>
#include <errno.h>
#include <sys/epoll.h>

#include "backends/log.h"
#include "backends/transport/verbs/incoming.h"
#include "backends/transport/verbs/outgoing.h"
#include "backends/transport/verbs/setup.h"

enum {
    COMPLETIONS_PER_POLL = 64,
    WATCH_INTERVAL_MS = 10,
    PROBE_INTERVAL_MS = 1000,
    /* The news that a peer has left takes another road than its last acknowledgement. */
    GRACE_MS = 500,
};

/* A peer that leaves */

static bool has_operations_to_post(const transport_connection_t *connection)
{
    return connection->outgoing.first || connection->unmatched.first || connection->unoffered.first;
}

static bool awaits_adapter(const transport_connection_t *connection)
{
    for (int i = 0; i < connection->path_count; i++) {
        if (queue_pair_is_awaited(&connection->paths[i]))
            return true;
    }
    return false;
}

/* Losing an idle peer is no news: it may be done. */
static void lose_peer(transport_connection_t *connection)
{
    if (awaits_adapter(connection) || has_operations_to_post(connection) ||
        connection->offered.first || connection->packet)
        connection_fail(connection, TRANSPORT_PEER_LOST, "the peer has closed it, or has died");
    else
        connection_fail(connection, TRANSPORT_PEER_LOST, NULL);
}

/* What the peer did before it left still counts. True once the connection has ended. */
static bool wind_down(transport_connection_t *connection)
{
    bool waits =
        awaits_adapter(connection) && coarse_milliseconds() - connection->hung_up_at < GRACE_MS;
    for (int i = 0; !waits && i < connection->path_count; i++)
        waits = group_has_completions(connection->group, connection->paths[i].number);
    if (waits)
        connection_wake(connection);
    else
        lose_peer(connection);
    return !waits;
}

/*
 * The socket's end shows that the peer has left, which an adapter notices only when it sends, and
 * after many seconds. An error shows nothing: the socket may cross another network than the paths,
 * and a peer that timed out there answers with a reset once that network is back.
 */
static void read_socket(transport_connection_t *connection)
{
    if (connection->stage != STAGE_OPEN || connection->has_lost_socket)
        return;
    ssize_t count = recv(connection->call.link.fd, &(char){0}, 1, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count < 0) {
        TENON_INFO("the socket to %s has failed (%m); its RDMA connection goes on",
                   ip_text(&connection->call.link.peer).text);
        connection->has_lost_socket = true;
    } else {
        connection->stage = STAGE_HUNG_UP;
        connection->hung_up_at = coarse_milliseconds();
        connection_wake(connection);
    }
    connection_ignore_socket(connection);
}

static void read_sockets(transport_group_t *group)
{
    if (group->is_private) {
        read_socket(LIST_FIRST(&group->members)->connection);
        return;
    }
    struct epoll_event events[64];
    int count = epoll_wait(group->epoll, events, sizeof events / sizeof *events, 0);
    for (int i = 0; i < count; i++)
        read_socket(events[i].data.ptr);
}

static void watch(transport_group_t *group, int64_t now)
{
    group->next_watch = now + WATCH_INTERVAL_MS;
    read_sockets(group);
    bool works = adapter_works(group->port->adapter);
    if (works && now < group->next_probe)
        return;
    group->next_probe = now + PROBE_INTERVAL_MS;
    for (member_t *member = LIST_FIRST(&group->members); member;
         member = LIST_NEXT(member, in_members)) {
        transport_connection_t *connection = member->connection;
        if (!works)
            connection_fail(connection, TRANSPORT_SYSTEM_ERROR, "the adapter is out of order");
        else if (connection->stage == STAGE_OPEN && connection->has_lost_socket)
            outgoing_probe(connection);
    }
}

/* Completions */

static const char *purpose_name(unsigned purpose)
{
    static const char *const names[] = {
        [TRANSPORT_SEND] = "a send",     [TRANSPORT_RECEIVE] = "the offer of a receive",
        [TRANSPORT_PACKET] = "a packet", [TRANSPORT_PUT] = "a put",
        [TRANSPORT_GET] = "a get",       [TRANSPORT_SIGNAL] = "a signal",
        [TRANSPORT_FLUSH] = "a flush",
    };
    return purpose == PURPOSE_ARRIVAL ? "a receive"
           : purpose == PURPOSE_READY ? "the first send to the peer"
           : purpose == PURPOSE_PROBE ? "a probe of the peer"
                                      : names[purpose];
}

static transport_status_t status_of(const struct ibv_wc *completion)
{
    unsigned purpose = work_purpose(completion);
    if (purpose == TRANSPORT_FLUSH)
        return TRANSPORT_SYSTEM_ERROR;
    switch (completion->status) {
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_INV_REQ_ERR:
        return purpose >= TRANSPORT_PUT && purpose <= TRANSPORT_SIGNAL ? TRANSPORT_REFUSED
                                                                       : TRANSPORT_PEER_LOST;
    case IBV_WC_WR_FLUSH_ERR: /* this end refused a request of the peer's */
    case IBV_WC_LOC_ACCESS_ERR:
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RNR_RETRY_EXC_ERR:
        return TRANSPORT_PEER_LOST;
    default:
        return TRANSPORT_SYSTEM_ERROR;
    }
}

/* Of a failed completion, only the ID, status, queue pair and vendor code are valid. */
static void report(transport_connection_t *connection, const struct ibv_wc *completion)
{
    transport_status_t status = status_of(completion);
    if (connection->stage == STAGE_HUNG_UP && status == TRANSPORT_PEER_LOST) {
        lose_peer(connection);
        return;
    }
    adapter_works(connection->group->port->adapter); /* which may know more */
    char gid[INET6_ADDRSTRLEN];
    inet_ntop(AF_INET6, connection->peer.hello.gid, gid, sizeof gid);
    connection_fail(connection, status,
                    "%s failed: %s (status %d, vendor code %#x; the peer has GID %s and LID %u)",
                    purpose_name(work_purpose(completion)), ibv_wc_status_str(completion->status),
                    completion->status, completion->vendor_err, gid, connection->peer.hello.lid);
}

static void complete(queue_pair_t *queue_pair, const struct ibv_wc *completion)
{
    transport_connection_t *connection = queue_pair->connection;
    bool is_arrival = work_purpose(completion) == PURPOSE_ARRIVAL;
    bool succeeded = completion->status == IBV_WC_SUCCESS;
    /* Even unsignalled requests report a failure, so those before the first have succeeded. */
    if (!is_arrival)
        queue_pair_retire(queue_pair, work_place(completion) - !succeeded, TRANSPORT_OK);
    if (!succeeded)
        report(connection, completion);
    else if (is_arrival)
        incoming_take(connection, completion,
                      group_inbox_entry(connection->group, work_place(completion)));
    if (has_operations_to_post(connection) || connection->flushes.first)
        connection_wake(connection);
}

static bool hand_out_completions(transport_group_t *group)
{
    int count = group_collect(group, COMPLETIONS_PER_POLL);
    struct ibv_wc completion;
    /* A connection that fails meanwhile adds to the backlog, and takes its own out. */
    for (int i = 0; i < count && group_take_completion(group, &completion); i++) {
        queue_pair_t *queue_pair = (queue_pair_t *)group_find_queue_pair(group, completion.qp_num);
        if (queue_pair)
            complete(queue_pair, &completion);
        if (work_purpose(&completion) == PURPOSE_ARRIVAL)
            group_post_receive(group, queue_pair ? queue_pair->handle : NULL,
                               work_place(&completion));
    }
    return count > 0;
}

/* Polling */

static bool advance(transport_connection_t *connection)
{
    bool happened = outgoing_post_flushes(connection);
    while (connection->stage < STAGE_OPEN && setup_advance(connection))
        happened = true;
    if (connection->stage < STAGE_OPEN)
        connection_wake(connection);
    else if (connection->stage == STAGE_OPEN)
        happened |= outgoing_post(connection);
    else if (connection->stage == STAGE_HUNG_UP)
        happened |= wind_down(connection);
    return happened;
}

static bool advance_busy(transport_group_t *group)
{
    bool happened = false;
    for (int left = group->busy_count; left > 0; left--)
        happened |= advance(group_take_busy(group)->connection);
    return happened;
}

bool transport_poll(transport_group_t *group)
{
    bool happened = advance_busy(group);
    if (hand_out_completions(group)) {
        advance_busy(group); /* sends that an offer has freed, and what callbacks posted */
        happened = true;
    }
    int64_t now = coarse_milliseconds();
    if (now >= group->next_watch)
        watch(group, now);
    return happened;
}

transport_status_t transport_progress(transport_connection_t *connection)
{
    transport_poll(connection->group);
    if (connection->stage == STAGE_ENDED)
        return connection->failure;
    return connection->stage < STAGE_OPEN ? TRANSPORT_PENDING : TRANSPORT_OK;
}
