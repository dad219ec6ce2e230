/*
 * Two ranks may call each other at once. Both then keep the lower rank's connection. The higher
 * rank lets its own operations on the spare one end and sends PACKET_RETIRE, on which the lower
 * closes it.
 */
#include "backends/realm_gex/peers.h"

#include <time.h>

#include "backends/log.h"
#include "backends/realm_gex/memory.h"
#include "backends/realm_gex/network.h"

/* Ranks whose packets differ in format do not find each other. */
#define ADDRESS_KEY "tenon.realm.1"

enum {
    ACCEPT_INTERVAL_NS = 200000
}; /* accepting costs as much as the rest of a poll */

typedef struct {
    transport_connection_t *connection;
    transport_connection_t *spare;
    uint32_t operations; /* unfinished, on each */
    uint32_t spare_operations;
} peer_t;

/* A connection cannot be closed inside a callback. */
typedef struct retired {
    struct retired *next;
    transport_connection_t *connection;
} retired_t;

static struct {
    peers_receive_t *receive;
    transport_options_t options;
    transport_listener_t *listener;
    int64_t next_accept;
    peer_t *by_rank;
    retired_t *retired;
} peers;

/* A label holds both ranks, since both ends see the same one. */
static uint32_t caller_of(const transport_connection_t *connection)
{
    return (uint32_t)(transport_label(connection) >> 32);
}

static uint32_t peer_of(const transport_connection_t *connection)
{
    return caller_of(connection) ^ (uint32_t)transport_label(connection) ^ ranks_self();
}

static void require_sound(uint32_t rank, transport_status_t status)
{
    if (status == TRANSPORT_PEER_LOST)
        ranks_abort("rank %u has died or cannot be reached", rank);
    if (status != TRANSPORT_OK && status != TRANSPORT_PENDING)
        ranks_abort("the connection to rank %u has failed", rank);
}

/* Spare connections */

static void free_operation(transport_op_t *op)
{
    free(op);
}

static void ask_to_retire(uint32_t rank)
{
    static uint8_t kind = PACKET_RETIRE;
    static transport_buffer_t buffer = {.data = &kind, .size = sizeof kind};
    transport_op_t *op = allocate(sizeof *op);
    *op = (transport_op_t){
        .verb = TRANSPORT_PACKET, .count = 1, .buffers = &buffer, .finished = free_operation};
    require_sound(rank, transport_post(peers.by_rank[rank].spare, op));
}

static void retire_spare(peer_t *peer)
{
    retired_t *retired = allocate(sizeof *retired);
    *retired = (retired_t){peers.retired, peer->spare};
    peers.retired = retired;
    peer->spare = NULL;
}

static void close_retired(void)
{
    while (peers.retired) {
        retired_t *retired = peers.retired;
        peers.retired = retired->next;
        transport_close(retired->connection);
        free(retired);
    }
}

static void adopt(transport_connection_t *connection)
{
    uint32_t rank = caller_of(connection);
    if (rank >= ranks_count() || rank != peer_of(connection) || peers.by_rank[rank].spare)
        ranks_abort("a caller that claims to be rank %u is not part of the job", rank);

    peer_t *peer = &peers.by_rank[rank];
    if (!peer->connection) {
        peer->connection = connection;
    } else if (rank >= ranks_self()) {
        peer->spare = connection; /* if the caller is this rank, it is the other end, and stays */
    } else {
        *peer = (peer_t){connection, peer->connection, 0, peer->operations};
        if (peer->spare_operations == 0)
            ask_to_retire(rank);
    }
}

/* What the transport calls */

static void on_packet(void *context, transport_connection_t *connection, void *data, size_t size)
{
    (void)context;
    uint32_t rank = peer_of(connection);
    peer_t *peer = &peers.by_rank[rank];
    if (connection == peer->spare && size == 1 && *(uint8_t *)data == PACKET_RETIRE)
        retire_spare(peer);
    else
        peers.receive(rank, data, size);
}

/* No rank closes any other connection until all have stopped polling. */
static void on_failure(void *context, transport_connection_t *connection, transport_status_t status)
{
    (void)context;
    uint32_t rank = peer_of(connection);
    peer_t *peer = &peers.by_rank[rank];
    if (connection == peer->spare && rank < ranks_self() && peer->spare_operations == 0)
        retire_spare(peer);
    else
        require_sound(rank, status);
}

/* Operations */

transport_connection_t *peers_post(uint32_t rank, transport_op_t *op)
{
    peer_t *peer = &peers.by_rank[rank];
    if (!peer->connection) {
        transport_address_t address;
        uint64_t label = (uint64_t)ranks_self() << 32 | rank;
        if (ranks_get(rank, ADDRESS_KEY, &address, sizeof address))
            peer->connection = transport_connect(&peers.options, &address, label);
        if (!peer->connection)
            ranks_abort("cannot connect to rank %u", rank);
    }
    require_sound(rank, transport_post(peer->connection, op));
    peer->operations++;
    return peer->connection;
}

void peers_finished(uint32_t rank, const transport_connection_t *connection,
                    transport_status_t status)
{
    if (status == TRANSPORT_CANCELLED)
        return;
    require_sound(rank, status);
    peer_t *peer = &peers.by_rank[rank];
    if (connection == peer->connection)
        peer->operations--;
    else if (--peer->spare_operations == 0)
        ask_to_retire(rank);
}

void peers_push(uint32_t rank)
{
    require_sound(rank, transport_progress(peers.by_rank[rank].connection));
}

static void accept_callers(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * 1000000000 + time.tv_nsec;
    if (now < peers.next_accept)
        return;
    peers.next_accept = now + ACCEPT_INTERVAL_NS;

    transport_connection_t *connection;
    transport_status_t status;
    while ((status = transport_accept(peers.listener, &connection)) == TRANSPORT_OK)
        adopt(connection);
    if (status != TRANSPORT_PENDING)
        ranks_abort("cannot accept connections");
}

bool peers_poll(void)
{
    accept_callers();
    bool happened = transport_poll(peers.options.group);
    close_retired();
    return happened;
}

/* Start and end */

static void stop_listening(void)
{
    if (peers.listener)
        transport_close_listener(peers.listener);
    if (peers.options.group)
        transport_close_group(peers.options.group);
    peers.listener = NULL;
    peers.options.group = NULL;
}

static bool listen_and_announce(void)
{
    static const transport_handlers_t handlers = {.packet = on_packet, .failed = on_failure};
    if (transport_device_count() == 0) {
        TENON_WARN("%s finds no network device", transport_name);
        return false;
    }
    peers.options = (transport_options_t){
        .device = NETWORK_DEVICE,
        .traffic_class = -1,
        .group = transport_open_group(NETWORK_DEVICE, &handlers),
    };
    transport_address_t address;
    if (peers.options.group)
        peers.listener = transport_listen(&peers.options, &address);
    return peers.listener && ranks_put(ADDRESS_KEY, &address, sizeof address) && ranks_fence();
}

bool peers_open(peers_receive_t *receive)
{
    if (transport_start() != TRANSPORT_OK)
        return false;
    if (!listen_and_announce()) {
        stop_listening();
        transport_stop();
        return false;
    }
    peers.receive = receive;
    peers.by_rank = allocate_zeroed(ranks_count() * sizeof *peers.by_rank);
    return true;
}

void peers_close(void)
{
    ranks_fence();
    close_retired();
    for (peer_t *peer = peers.by_rank; peer < peers.by_rank + ranks_count(); peer++) {
        if (peer->connection)
            transport_close(peer->connection);
        if (peer->spare)
            transport_close(peer->spare);
    }
    stop_listening(); /* the transport stays started: other threads may still use its regions */
}
