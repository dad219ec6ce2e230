/* Puts, signals, gets and flushes. A request is one transport operation, or two in a row. */
#include <inttypes.h>
#include <stdlib.h>

#include "backends/log.h"
#include "backends/nccl/common.h"
#include "backends/nccl/rma/handles.h"

/* A connection, as one call sees it. */
typedef struct {
    comm_t *comm;
    int rank;
    transport_connection_t *connection;
    backlog_t *backlog;
} route_t;

typedef struct {
    transport_op_t op; /* first, so that a callback can find the rest */
    transport_buffer_t buffer;
    request_t *request;
} stage_t;

struct request {
    route_t route;
    stage_t stages[2];
    int unfinished;
    transport_status_t failure;
    request_t *next;
    request_t *next_spare;
};

/* Arguments */

static bool find_route(context_t *context, int lane, uint32_t rank, route_t *route)
{
    const team_t *team = &context->comm->team;
    if (lane < 0 || lane >= context->mesh.lanes) {
        TENON_WARN("there is no context %d: there are %d", lane, context->mesh.lanes);
        return false;
    }
    if (rank >= (uint32_t)team->ranks) {
        TENON_WARN("there is no rank %u: there are %d", rank, team->ranks);
        return false;
    }
    size_t index = (size_t)lane * (size_t)team->ranks + rank;
    *route = (route_t){context->comm, (int)rank, context->mesh.outgoing[index],
                       &context->backlogs[index]};
    if (!route->connection)
        TENON_WARN("rank %d did not ask for rank %u as a peer of this context", team->rank, rank);
    return route->connection;
}

static bool holds(const window_t *window, int rank, uint64_t offset, size_t size, const char *role)
{
    uint64_t limit = window ? window->extents[rank].size : 0;
    if (offset <= limit && size <= limit - offset)
        return true;
    TENON_WARN("the %s, %zu bytes at offset %" PRIu64 ", lies outside rank %d's region of %" PRIu64
               " bytes",
               role, size, offset, rank, limit);
    return false;
}

static transport_op_t aim(transport_verb_t verb, const window_t *window, int rank, uint64_t offset)
{
    const extent_t *extent = &window->extents[rank];
    return (transport_op_t){.verb = verb, .key = extent->key, .address = extent->address + offset};
}

static transport_buffer_t local_part(const route_t *route, const window_t *window, uint64_t offset,
                                     size_t size)
{
    uint64_t address = window->extents[route->comm->team.rank].address + offset;
    return (transport_buffer_t){.data = (void *)address, .size = size, .region = window->region};
}

/* A put or a get. One of no bytes needs no windows. */
static bool plan_transfer(const route_t *route, transport_verb_t verb, const window_t *local,
                          uint64_t local_offset, const window_t *remote, uint64_t remote_offset,
                          size_t size, stage_t *stage)
{
    *stage = (stage_t){.op.verb = verb};
    if (size == 0)
        return true;
    if (size > TRANSPORT_MAX_BYTES) {
        TENON_WARN("one operation moves at most %zu bytes, not %zu", TRANSPORT_MAX_BYTES, size);
        return false;
    }
    bool is_put = verb == TRANSPORT_PUT;
    if (!holds(local, route->comm->team.rank, local_offset, size,
               is_put ? "source" : "destination") ||
        !holds(remote, route->rank, remote_offset, size, is_put ? "destination" : "source"))
        return false;
    stage->op = aim(verb, remote, route->rank, remote_offset);
    stage->buffer = local_part(route, local, local_offset, size);
    return true;
}

static bool plan_signal(const route_t *route, const window_t *window, uint64_t offset,
                        uint32_t operation, uint64_t value, stage_t *stage)
{
    if (operation != NCCL_NET_SIGNAL_OP_INC && operation != NCCL_NET_SIGNAL_OP_ADD) {
        TENON_WARN("there is no signal operation %u", operation);
        return false;
    }
    if (!holds(window, route->rank, offset, sizeof value, "signal"))
        return false;
    *stage = (stage_t){.op = aim(TRANSPORT_SIGNAL, window, route->rank, offset)};
    stage->op.addend = operation == NCCL_NET_SIGNAL_OP_INC ? 1 : value;
    if (stage->op.address % sizeof value == 0)
        return true;
    TENON_WARN("the signal at offset %" PRIu64 " is not aligned to 8 bytes", offset);
    return false;
}

/* Requests */

static request_t *take_request(comm_t *comm)
{
    request_t *request = comm->spare_requests;
    if (request) {
        comm->spare_requests = request->next_spare;
    } else if ((request = malloc(sizeof *request))) {
        request->next = comm->requests;
        comm->requests = request;
    } else {
        TENON_WARN("no memory for a request");
    }
    return request;
}

static void release_request(comm_t *comm, request_t *request)
{
    request->next_spare = comm->spare_requests;
    comm->spare_requests = request;
}

void rma_free_requests(comm_t *comm)
{
    for (request_t *request = comm->requests, *next; request; request = next) {
        next = request->next;
        free(request);
    }
}

static void fail_request(request_t *request, transport_status_t status)
{
    if (request->failure == TRANSPORT_OK)
        request->failure = status;
    if (status != TRANSPORT_CANCELLED)
        team_fail(&request->route.comm->team, status);
}

static void finish_stage(transport_op_t *op);

static void start_stage(request_t *request, stage_t *stage)
{
    stage->request = request;
    stage->op.buffers = &stage->buffer;
    stage->op.count = stage->op.verb != TRANSPORT_SIGNAL;
    stage->op.finished = finish_stage;
    transport_status_t status = transport_post(request->route.connection, &stage->op);
    if (status != TRANSPORT_OK) {
        fail_request(request, status);
        return;
    }
    request->unfinished++;
    request->route.backlog->operations++;
    request->route.backlog->gets += stage->op.verb == TRANSPORT_GET;
}

/* Signals keep their place behind puts, but nothing keeps a flush behind gets. */
static bool second_waits(const request_t *request)
{
    return request->stages[1].op.verb == TRANSPORT_FLUSH;
}

static void finish_stage(transport_op_t *op)
{
    stage_t *stage = (stage_t *)op;
    request_t *request = stage->request;
    request->unfinished--;
    request->route.backlog->operations--;
    request->route.backlog->gets -= op->verb == TRANSPORT_GET;
    if (op->status != TRANSPORT_OK)
        fail_request(request, op->status);
    else if (stage == request->stages && second_waits(request))
        start_stage(request, stage + 1);
}

/*
 * Whether an operation leaves in its own call, and takes those before it along. Otherwise the next
 * test or progress sends it, so a burst from a host that never aggregates still leaves together.
 */
static bool leaves_at_once(backlog_t *backlog, uint32_t flags)
{
    bool ends_aggregate = backlog->aggregating;
    backlog->aggregating = flags & ncclRmaOptFlagsAggregateRequests;
    return !backlog->aggregating && (ends_aggregate || backlog->operations == 0);
}

/* With the lock held. */
static ncclResult_t start(const route_t *route, const stage_t *first, const stage_t *second,
                          uint32_t flags, void **handle)
{
    bool at_once = leaves_at_once(route->backlog, flags);
    request_t *request = take_request(route->comm);
    if (!request)
        return ncclSystemError;
    *request = (request_t){.route = *route, .next = request->next};
    request->stages[0] = *first;
    if (second)
        request->stages[1] = *second;
    start_stage(request, &request->stages[0]);
    if (request->failure != TRANSPORT_OK) {
        release_request(route->comm, request);
        return nccl_backend_result(request->failure);
    }
    if (second && !second_waits(request))
        start_stage(request, &request->stages[1]);
    if (at_once)
        transport_progress(route->connection);
    *handle = request;
    return ncclSuccess;
}

static ncclResult_t lock_and_start(const route_t *route, const stage_t *first,
                                   const stage_t *second, uint32_t flags, void **handle)
{
    pthread_mutex_lock(&route->comm->team.lock);
    ncclResult_t result = start(route, first, second, flags, handle);
    pthread_mutex_unlock(&route->comm->team.lock);
    return result;
}

/* Slots */

ncclResult_t rma_put(void *rmaCtx, int context, uint64_t srcOff, void *srcMhandle, size_t size,
                     uint64_t dstOff, void *dstMhandle, uint32_t rank, uint32_t optFlags,
                     void **request)
{
    route_t route;
    stage_t put;
    if (!find_route(rmaCtx, context, rank, &route) ||
        !plan_transfer(&route, TRANSPORT_PUT, srcMhandle, srcOff, dstMhandle, dstOff, size, &put))
        return ncclInvalidArgument;
    return lock_and_start(&route, &put, NULL, optFlags, request);
}

ncclResult_t rma_put_signal(void *rmaCtx, int context, uint64_t srcOff, void *srcMhandle,
                            size_t size, uint64_t dstOff, void *dstMhandle, uint32_t rank,
                            uint64_t signalOff, void *signalMhandle, uint64_t signalValue,
                            uint32_t signalOp, bool isStrongSignal, uint32_t optFlags,
                            void **request)
{
    (void)isStrongSignal; /* a connection keeps order, so every signal is strong */
    route_t route;
    stage_t put, signal;
    if (!find_route(rmaCtx, context, rank, &route) ||
        !plan_transfer(&route, TRANSPORT_PUT, srcMhandle, srcOff, dstMhandle, dstOff, size, &put) ||
        !plan_signal(&route, signalMhandle, signalOff, signalOp, signalValue, &signal))
        return ncclInvalidArgument;
    return size ? lock_and_start(&route, &put, &signal, optFlags, request)
                : lock_and_start(&route, &signal, NULL, optFlags, request);
}

ncclResult_t rma_get(void *rmaCtx, int context, uint64_t remoteOff, void *remoteMhandle,
                     size_t size, uint64_t localOff, void *localMhandle, uint32_t rank,
                     uint32_t optFlags, void **request)
{
    route_t route;
    stage_t get;
    if (!find_route(rmaCtx, context, rank, &route) ||
        !plan_transfer(&route, TRANSPORT_GET, localMhandle, localOff, remoteMhandle, remoteOff,
                       size, &get))
        return ncclInvalidArgument;
    return lock_and_start(&route, &get, NULL, optFlags, request);
}

ncclResult_t rma_flush(void *rmaCtx, int context, void *mhandle, uint32_t rank, void **request)
{
    route_t route;
    if (!find_route(rmaCtx, context, rank, &route))
        return ncclInvalidArgument;
    const window_t *window = mhandle;
    stage_t flush = {.op.verb = TRANSPORT_FLUSH};
    if (window && window->extents[route.comm->team.rank].size > 0)
        flush.buffer = local_part(&route, window, 0, 1);

    /* Gets finish in order, so an empty one marks the end of those that are under way. */
    const stage_t marker = {.op.verb = TRANSPORT_GET};
    pthread_mutex_lock(&route.comm->team.lock);
    ncclResult_t result = route.backlog->gets ? start(&route, &marker, &flush, 0, request)
                                              : start(&route, &flush, NULL, 0, request);
    pthread_mutex_unlock(&route.comm->team.lock);
    return result;
}

ncclResult_t rma_test(void *collComm, void *handle, int *done)
{
    comm_t *comm = collComm;
    request_t *request = handle;
    pthread_mutex_lock(&comm->team.lock);
    if (request->unfinished)
        transport_poll(comm->team.group);
    /* A request that has failed is kept, since a host may ask again. */
    transport_status_t failure = request->failure;
    *done = failure == TRANSPORT_OK && request->unfinished == 0;
    if (*done)
        release_request(comm, request);
    pthread_mutex_unlock(&comm->team.lock);
    return nccl_backend_result(failure);
}
