#include "backends/transport/verbs/queue_pair.h"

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

/* Life */

static struct ibv_qp *create(queue_pair_t *queue_pair, bool is_loopback)
{
    const transport_group_t *group = queue_pair->group;
    /* No query tells how much a device can send inline. */
    for (uint32_t inline_bytes = is_loopback ? 0 : MOST_INLINE_BYTES;; inline_bytes /= 4) {
        struct ibv_qp_init_attr shape = {
            .qp_type = IBV_QPT_RC,
            .send_cq = group->completion_queue,
            .recv_cq = group->completion_queue,
            .srq = group->receive_queue,
            .cap = {.max_send_wr = queue_pair->depth,
                    .max_recv_wr = is_loopback ? 1 : group_receive_depth(group),
                    .max_send_sge = 1,
                    .max_recv_sge = 1,
                    .max_inline_data = inline_bytes},
        };
        struct ibv_qp *handle = ibv_create_qp(group->port->adapter->domain, &shape);
        if (handle || inline_bytes == 0) {
            queue_pair->inline_bytes = inline_bytes;
            return handle;
        }
    }
}

static bool enter_state(const queue_pair_t *queue_pair, struct ibv_qp_attr *attributes, int mask,
                        const char *state)
{
    int error = ibv_modify_qp(queue_pair->handle, attributes, IBV_QP_STATE | mask);
    const port_t *port = queue_pair->group->port;
    if (error)
        TENON_WARN("cannot make a queue pair of %s:%d %s: %s", port->device.name, port->number,
                   state, strerror(error));
    return !error;
}

bool queue_pair_open(queue_pair_t *queue_pair, transport_connection_t *connection,
                     transport_group_t *group, bool is_loopback)
{
    const port_t *port = group->port;
    *queue_pair = (queue_pair_t){.connection = connection,
                                 .group = group,
                                 .depth = is_loopback ? LOOPBACK_DEPTH : PATH_DEPTH};
    STAILQ_INIT(&queue_pair->bounce_buffers);
    queue_pair->handle = create(queue_pair, is_loopback);
    if (!queue_pair->handle) {
        TENON_WARN("cannot make a queue pair on %s: %m", port->device.name);
        return false;
    }
    queue_pair->number = queue_pair->handle->qp_num;

    bool has_atomics = port->adapter->limits.atomic_cap != IBV_ATOMIC_NONE;
    struct ibv_qp_attr initial = {
        .qp_state = IBV_QPS_INIT,
        .pkey_index = (uint16_t)port->settings->pkey_index,
        .port_num = port->number,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                           (has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0),
    };
    return enter_state(queue_pair, &initial, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                       "use the partition of NCCL_IB_PKEY") &&
           group_add_queue_pair(group, &queue_pair->number) &&
           (is_loopback || group_post_receives(group, queue_pair->handle));
}

hello_t queue_pair_describe(const queue_pair_t *queue_pairs, int count, const port_state_t *local,
                            int traffic_class)
{
    const transport_group_t *group = queue_pairs->group;
    hello_t hello = {
        .lid = local->attributes.lid,
        .traffic_class = (int16_t)(traffic_class < 0 ? -1 : MIN(traffic_class, UINT8_MAX)),
        .link_layer = local->attributes.link_layer,
        .mtu = (uint8_t)local->attributes.active_mtu,
        .reads_served = (uint8_t)MIN(group->port->adapter->limits.max_qp_rd_atom, MOST_READS),
        .takes_packets = !group->is_private,
        .path_count = (uint32_t)count,
    };
    memcpy(hello.gid, local->gid.gid.raw, sizeof hello.gid);
    for (int i = 0; i < count; i++)
        hello.queue_pairs[i] = queue_pairs[i].number;
    /* A queue pair's number is reused, and a packet for its last owner must not fit in. */
    if (getrandom(&hello.first_sequence, sizeof hello.first_sequence, GRND_NONBLOCK) > 0)
        hello.first_sequence &= SEQUENCE_MASK;
    return hello;
}

static struct ibv_ah_attr route_to(const port_t *port, const port_state_t *local,
                                   const hello_t *peer)
{
    /* The host's class is a service level on InfiniBand. The user's variables outrank it. */
    bool is_roce = local->attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
    int level = port->settings->service_level, class = port->settings->traffic_class;
    if (level < 0)
        level = is_roce || peer->traffic_class > 15 ? 0 : MAX(peer->traffic_class, 0);
    if (class < 0)
        class = is_roce ? MAX(peer->traffic_class, 0) : 0;

    struct ibv_ah_attr route = {
        .dlid = peer->lid,
        .sl = (uint8_t)level,
        .port_num = port->number,
        .grh = {.sgid_index = (uint8_t)local->gid.gid_index,
                .hop_limit = HOP_LIMIT,
                .traffic_class = (uint8_t) class},
    };
    memcpy(route.grh.dgid.raw, peer->gid, sizeof peer->gid);
    route.is_global = is_roce || local->attributes.flags & IBV_QPF_GRH_REQUIRED ||
                      route.grh.dgid.global.subnet_prefix != local->gid.gid.global.subnet_prefix;
    return route;
}

bool queue_pair_connect(queue_pair_t *queue_pairs, const port_state_t *local,
                        uint32_t first_sequence, const hello_t *peer)
{
    const port_t *port = queue_pairs->group->port;
    if (peer->link_layer != local->attributes.link_layer) {
        TENON_WARN("%s:%d cannot reach a peer, since one uses InfiniBand and the other RoCE: "
                   "choose ports of one kind with NCCL_IB_HCA",
                   port->device.name, port->number);
        return false;
    }
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = route_to(port, local, peer),
        .path_mtu = MIN(local->attributes.active_mtu, peer->mtu),
        .rq_psn = peer->first_sequence,
        .max_dest_rd_atomic = (uint8_t)MIN(port->adapter->limits.max_qp_rd_atom, MOST_READS),
        .min_rnr_timer = RNR_PAUSE,
    };
    struct ibv_qp_attr sending = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = first_sequence,
        .max_rd_atomic =
            (uint8_t)MIN(port->adapter->limits.max_qp_init_rd_atom, peer->reads_served),
        .timeout = (uint8_t)port->settings->timeout,
        .retry_cnt = (uint8_t)port->settings->retries,
        .rnr_retry = RNR_RETRY_FOREVER,
    };
    for (uint32_t i = 0; i < peer->path_count; i++) {
        receiving.dest_qp_num = peer->queue_pairs[i];
        if (!enter_state(&queue_pairs[i], &receiving,
                         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                         "find a route from its GID to the peer's") ||
            !enter_state(&queue_pairs[i], &sending,
                         IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
                             IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
                         "ready to send"))
            return false;
    }
    return true;
}

void queue_pair_close(queue_pair_t *queue_pair)
{
    if (!queue_pair->handle)
        return;
    /* Some drivers discard a destroyed pair's completions, and with them the inbox's entries. */
    if (queue_pair->group->receive_queue) {
        ibv_modify_qp(queue_pair->handle, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR},
                      IBV_QP_STATE);
        group_forget_queue_pair(queue_pair->group, queue_pair->number);
    }
    if ((errno = ibv_destroy_qp(queue_pair->handle)))
        TENON_WARN("cannot destroy a queue pair: %m");
    queue_pair->handle = NULL;
    group_forget_queue_pair(queue_pair->group, queue_pair->number);
}

/* Requests */

void op_release(transport_op_t *op, transport_status_t status)
{
    if (--op->scratch[OP_HOLDS] == 0)
        op_finish(op, status);
}

void queue_pair_retire(queue_pair_t *queue_pair, uint64_t last, transport_status_t status)
{
    if (last <= queue_pair->completed || last > queue_pair->posted)
        return;
    bounce_buffer_t *buffer;
    while ((buffer = STAILQ_FIRST(&queue_pair->bounce_buffers)) && buffer->request <= last) {
        STAILQ_REMOVE_HEAD(&queue_pair->bounce_buffers, in_list);
        group_return_bounce_buffer(queue_pair->group, buffer);
    }
    while (queue_pair->completed < last) {
        transport_op_t *op = queue_pair->held[++queue_pair->completed % PATH_DEPTH];
        queue_pair->group->credit++;
        if (op)
            op_release(op, status);
    }
}

void batch_begin(batch_t *batch, queue_pair_t *queue_pair)
{
    int unused = (int)(queue_pair->depth - (queue_pair->posted - queue_pair->completed));
    batch->queue_pair = queue_pair;
    batch->count = 0;
    batch->room = MIN(BATCH_REQUESTS, MIN(unused, queue_pair->group->credit));
    /* Nobody waits for an offer, but it takes credit, which in a shared group others need. */
    batch->is_awaited = !queue_pair->group->is_private;
}

struct ibv_send_wr *batch_add(batch_t *batch, unsigned purpose, enum ibv_wr_opcode opcode,
                              struct ibv_sge local, bool may_inline)
{
    queue_pair_t *queue_pair = batch->queue_pair;
    struct ibv_send_wr *request = &batch->requests[batch->count];
    struct ibv_sge *extent = &batch->extents[batch->count++];
    queue_pair->group->credit--;
    queue_pair->held[++queue_pair->posted % PATH_DEPTH] = NULL;
    *extent = local;
    bool is_inline = may_inline && local.length > 0 && local.length <= queue_pair->inline_bytes;
    *request = (struct ibv_send_wr){
        .wr_id = work_id(queue_pair->posted, purpose),
        .next = request + 1,
        .sg_list = extent,
        .num_sge = local.length > 0, /* an extent of length 0 means 2 GiB */
        .opcode = opcode,
        .send_flags = is_inline ? IBV_SEND_INLINE : 0,
    };
    return request;
}

void *batch_add_send(batch_t *batch, unsigned purpose, send_kind_t kind, uint32_t value,
                     uint32_t size)
{
    queue_pair_t *queue_pair = batch->queue_pair;
    uint8_t *bytes = batch->inline_data[batch->count];
    uint32_t key = 0;
    if (size > queue_pair->inline_bytes) {
        bounce_buffer_t *buffer = group_lend_bounce_buffer(queue_pair->group);
        if (!buffer)
            return NULL;
        buffer->request = queue_pair->posted + 1;
        STAILQ_INSERT_TAIL(&queue_pair->bounce_buffers, buffer, in_list);
        bytes = buffer->bytes;
        key = buffer->key;
    }
    struct ibv_sge local = {(uintptr_t)bytes, size, key};
    batch_add(batch, purpose, IBV_WR_SEND_WITH_IMM, local, true)->imm_data =
        htonl((uint32_t)kind << SEND_VALUE_BITS | value);
    return bytes;
}

void batch_hold(batch_t *batch, transport_op_t *op)
{
    batch->queue_pair->held[batch->queue_pair->posted % PATH_DEPTH] = op;
    batch->is_awaited = true;
    op->scratch[OP_HOLDS]++;
}

int batch_post(batch_t *batch)
{
    queue_pair_t *queue_pair = batch->queue_pair;
    struct ibv_send_wr *last = &batch->requests[batch->count - 1], *bad;
    last->next = NULL;
    if (batch->is_awaited || queue_pair->posted - queue_pair->signalled >= queue_pair->depth / 4) {
        last->send_flags |= IBV_SEND_SIGNALED;
        queue_pair->signalled = queue_pair->posted;
    }
    return ibv_post_send(queue_pair->handle, batch->requests, &bad);
}
