#include "backends/transport/verbs/lane.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "backends/log.h"

enum {
    SEQUENCE_MASK = 0xffffff,
    MOST_READS = 16,
    RNR_PAUSE = 10,        /* the code for 0.32 ms */
    RNR_RETRY_FOREVER = 7, /* a peer that is slow to poll has not failed */
    HOP_LIMIT = 255,
};

/* A queue pair's life */

static struct ibv_qp *create_queue_pair(lane_t *lane, bool loopback)
{
    const transport_group_t *group = lane->group;
    bool has_own_cells = group->is_private && !loopback;
    /* No query tells how much a device can send inline. */
    for (uint32_t inline_bytes = loopback ? 0 : MOST_INLINE_BYTES;; inline_bytes /= 4) {
        struct ibv_qp_init_attr shape = {
            .qp_type = IBV_QPT_RC,
            .send_cq = group->completion_queue,
            .recv_cq = group->completion_queue,
            .srq = group->receive_queue,
            .cap = {.max_send_wr = lane->depth,
                    .max_recv_wr = has_own_cells ? group->cell_count : 1,
                    .max_send_sge = 1,
                    .max_recv_sge = 1,
                    .max_inline_data = inline_bytes},
        };
        struct ibv_qp *queue_pair = ibv_create_qp(group->port->adapter->domain, &shape);
        if (queue_pair || inline_bytes == 0) {
            lane->inline_bytes = inline_bytes;
            return queue_pair;
        }
    }
}

static bool enter_state(const lane_t *lane, struct ibv_qp_attr *attributes, int mask,
                        const char *state)
{
    int error = ibv_modify_qp(lane->queue_pair, attributes, IBV_QP_STATE | mask);
    const port_t *port = lane->group->port;
    if (error)
        TENON_WARN("cannot make a queue pair of %s:%d, with GID index %u, %s: %s",
                   port->device.name, port->device.port, port->gid.gid_index, state,
                   strerror(error));
    return !error;
}

bool lane_open(lane_t *lane, transport_connection_t *connection, transport_group_t *group,
               bool loopback)
{
    const port_t *port = group->port;
    *lane = (lane_t){.connection = connection,
                     .group = group,
                     .depth = loopback ? LOOPBACK_LANE_DEPTH : REMOTE_LANE_DEPTH};
    STAILQ_INIT(&lane->cells);
    lane->queue_pair = create_queue_pair(lane, loopback);
    if (!lane->queue_pair) {
        TENON_WARN("cannot make a queue pair on %s: %m", port->device.name);
        return false;
    }
    lane->number = lane->queue_pair->qp_num;
    /* Numbers are reused, and a packet for the last owner of this one must not fit in. */
    if (getrandom(&lane->first_sequence, sizeof lane->first_sequence, GRND_NONBLOCK) > 0)
        lane->first_sequence &= SEQUENCE_MASK;

    bool has_atomics = port->adapter->limits.atomic_cap != IBV_ATOMIC_NONE;
    struct ibv_qp_attr initial = {
        .qp_state = IBV_QPS_INIT,
        .pkey_index = (uint16_t)port->settings->pkey_index,
        .port_num = (uint8_t)port->device.port,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                           (has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0),
    };
    return enter_state(lane, &initial, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                       "use the partition of NCCL_IB_PKEY") &&
           group_add_lane(group, lane, !loopback);
}

hello_t lane_describe(const lane_t *lane, int traffic_class)
{
    const port_t *port = lane->group->port;
    hello_t hello = {
        .queue_pair = lane->number,
        .first_sequence = lane->first_sequence,
        .lid = port->link.lid,
        .traffic_class = (int16_t)(traffic_class < 0 ? -1 : MIN(traffic_class, UINT8_MAX)),
        .link_layer = port->link.link_layer,
        .mtu = (uint8_t)port->link.active_mtu,
        .reads_served = (uint8_t)MIN(port->adapter->limits.max_qp_rd_atom, MOST_READS),
        .takes_packets = !lane->group->is_private,
    };
    memcpy(hello.gid, port->gid.gid.raw, sizeof hello.gid);
    return hello;
}

static struct ibv_ah_attr route_to(const port_t *port, const hello_t *peer)
{
    /* The host's class is a service level on InfiniBand. The user's variables outrank it. */
    bool is_roce = port->link.link_layer == IBV_LINK_LAYER_ETHERNET;
    int level = port->settings->service_level, class = port->settings->traffic_class;
    if (level < 0)
        level = is_roce || peer->traffic_class > 15 ? 0 : MAX(peer->traffic_class, 0);
    if (class < 0)
        class = is_roce ? MAX(peer->traffic_class, 0) : 0;

    struct ibv_ah_attr route = {
        .dlid = peer->lid,
        .sl = (uint8_t)level,
        .port_num = (uint8_t)port->device.port,
        .grh = {.sgid_index = (uint8_t)port->gid.gid_index,
                .hop_limit = HOP_LIMIT,
                .traffic_class = (uint8_t) class},
    };
    memcpy(route.grh.dgid.raw, peer->gid, sizeof peer->gid);
    route.is_global = is_roce || port->link.flags & IBV_QPF_GRH_REQUIRED ||
                      route.grh.dgid.global.subnet_prefix != port->gid.gid.global.subnet_prefix;
    return route;
}

bool lane_connect(lane_t *lane, const hello_t *peer)
{
    const port_t *port = lane->group->port;
    if (peer->link_layer != port->link.link_layer) {
        TENON_WARN("%s:%d cannot reach a peer, since one uses InfiniBand and the other RoCE: "
                   "choose ports of one kind with NCCL_IB_HCA",
                   port->device.name, port->device.port);
        return false;
    }
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = route_to(port, peer),
        .path_mtu = MIN(port->link.active_mtu, peer->mtu),
        .dest_qp_num = peer->queue_pair,
        .rq_psn = peer->first_sequence,
        .max_dest_rd_atomic = (uint8_t)MIN(port->adapter->limits.max_qp_rd_atom, MOST_READS),
        .min_rnr_timer = RNR_PAUSE,
    };
    struct ibv_qp_attr sending = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = lane->first_sequence,
        .max_rd_atomic =
            (uint8_t)MIN(port->adapter->limits.max_qp_init_rd_atom, peer->reads_served),
        .timeout = (uint8_t)port->settings->timeout,
        .retry_cnt = (uint8_t)port->settings->retries,
        .rnr_retry = RNR_RETRY_FOREVER,
    };
    return enter_state(lane, &receiving,
                       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                       "find a route to its peer") &&
           enter_state(lane, &sending,
                       IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                           IBV_QP_RNR_RETRY,
                       "ready to send");
}

static void release_requests(lane_t *lane, uint64_t last)
{
    lane->group->credit += (int)(last - lane->completed);
    lane->completed = last;
    for (cell_t *cell; (cell = STAILQ_FIRST(&lane->cells)) && cell->request <= last;) {
        STAILQ_REMOVE_HEAD(&lane->cells, link);
        STAILQ_INSERT_HEAD(&lane->group->spare_cells, cell, link);
    }
}

void lane_close(lane_t *lane)
{
    if (!lane->queue_pair)
        return;
    /* Some drivers discard a destroyed pair's completions, and with them the group's cells. */
    if (lane->group->receive_queue) {
        ibv_modify_qp(lane->queue_pair, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR},
                      IBV_QP_STATE);
        group_forget_lane(lane->group, lane);
    }
    if ((errno = ibv_destroy_qp(lane->queue_pair)))
        TENON_WARN("cannot destroy a queue pair: %m");
    lane->queue_pair = NULL;
    group_forget_lane(lane->group, lane);
    release_requests(lane, lane->posted);
}

/* Requests */

static uint64_t *last_request(transport_op_t *op)
{
    return &op->scratch[1];
}

void lane_retire(lane_t *lane, uint64_t last)
{
    if (last <= lane->completed || last > lane->posted)
        return;
    release_requests(lane, last);
    while (lane->unfinished.first && *last_request(lane->unfinished.first) <= last)
        op_finish(queue_pop(&lane->unfinished), TRANSPORT_OK);
}

void batch_begin(batch_t *batch, lane_t *lane)
{
    int free_entries = (int)(lane->depth - (lane->posted - lane->completed));
    batch->lane = lane;
    batch->count = 0;
    batch->room = MIN(BATCH_REQUESTS, MIN(free_entries, lane->group->credit));
}

struct ibv_send_wr *batch_add(batch_t *batch, transport_verb_t verb, enum ibv_wr_opcode opcode,
                              struct ibv_sge local, bool may_inline)
{
    lane_t *lane = batch->lane;
    struct ibv_send_wr *request = &batch->requests[batch->count];
    struct ibv_sge *extent = &batch->extents[batch->count++];
    lane->group->credit--;
    *extent = local;
    bool is_inline = may_inline && local.length > 0 && local.length <= lane->inline_bytes;
    *request = (struct ibv_send_wr){
        .wr_id = work_id(++lane->posted, verb),
        .next = request + 1,
        .sg_list = extent,
        .num_sge = local.length > 0, /* an extent of length 0 means 2 GiB */
        .opcode = opcode,
        .send_flags = is_inline ? IBV_SEND_INLINE : 0,
    };
    return request;
}

void *batch_add_cell(batch_t *batch, transport_verb_t verb, cell_kind_t kind, uint32_t value,
                     uint32_t size)
{
    lane_t *lane = batch->lane;
    uint8_t *bytes = batch->inline_data[batch->count];
    uint32_t key = 0;
    if (size > lane->inline_bytes) {
        cell_t *cell = group_lend_cell(lane->group);
        if (!cell)
            return NULL;
        cell->request = lane->posted + 1;
        STAILQ_INSERT_TAIL(&lane->cells, cell, link);
        bytes = cell->bytes;
        key = cell->key;
    }
    struct ibv_sge local = {(uintptr_t)bytes, size, key};
    batch_add(batch, verb, IBV_WR_SEND_WITH_IMM, local, true)->imm_data =
        htonl((uint32_t)kind << CELL_VALUE_BITS | value);
    return bytes;
}

void batch_finishes(batch_t *batch, transport_op_t *op)
{
    *last_request(op) = batch->lane->posted;
    queue_push(&batch->lane->unfinished, op);
}

/* Nobody waits for an offer, but it holds a place in the queue, which in a group others need. */
static bool needs_completion(const lane_t *lane)
{
    return !lane->group->is_private || lane->posted - lane->signalled >= lane->depth / 4 ||
           (lane->unfinished.first && *last_request(lane->unfinished.last) > lane->signalled);
}

int batch_post(batch_t *batch)
{
    lane_t *lane = batch->lane;
    struct ibv_send_wr *last = &batch->requests[batch->count - 1], *bad;
    last->next = NULL;
    if (needs_completion(lane)) {
        last->send_flags |= IBV_SEND_SIGNALED;
        lane->signalled = lane->posted;
    }
    return ibv_post_send(lane->queue_pair, batch->requests, &bad);
}
