/* NCCL's net table, v12, over any transport. The shims offer it at every other version. */
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "backends/log.h"
#include "backends/nccl/common.h"

enum {
    /* A sender needs a request for each buffer of each of the receiver's. */
    MAX_POSTED = NCCL_NET_MAX_REQUESTS * TRANSPORT_MAX_BUFFERS,
    /* iflush cannot say "try again", so it has some that posting leaves alone. */
    MAX_REQUESTS = MAX_POSTED + NCCL_NET_MAX_REQUESTS,
    /* Larger sends gain nothing from leaving together with others. */
    BATCHED_BYTES = 16384,
};

_Static_assert(sizeof(transport_address_t) <= 64, "hosts before v5 carry 64 bytes of a handle");

typedef struct comm comm_t;

typedef struct request {
    comm_t *comm;
    struct request *next_free;
    transport_op_t op;
    transport_buffer_t buffers[TRANSPORT_MAX_BUFFERS];
} request_t;

struct comm {
    transport_address_t peer; /* first: it is the key while the comm is connecting */
    transport_connection_t *connection;
    int device;
    int open_requests;
    request_t *first_free;
    request_t requests[]; /* handed out from the front, so that the rest are never touched */
};

typedef struct {
    transport_listener_t *listener;
    int device;
} listener_t;

/*
 * Plugins commonly keep a connect's progress in the handle. Keeping it here instead trusts no
 * pointer from a peer, and lets finalize end the attempts that a host gave up on.
 */
typedef struct {
    int traffic_class;
    pthread_mutex_t lock;
    void *connecting; /* a tsearch tree of comm_t */
} context_t;

static ncclResult_t out_of_memory(void)
{
    TENON_WARN("out of memory");
    return ncclSystemError;
}

/* Connections */

/* Takes over the connection, even if it fails. */
static comm_t *comm_create(transport_connection_t *connection, int device)
{
    comm_t *comm = malloc(sizeof *comm + MAX_REQUESTS * sizeof *comm->requests);
    if (comm)
        *comm = (comm_t){.connection = connection, .device = device};
    else
        transport_close(connection);
    return comm;
}

static void comm_destroy(void *opaque)
{
    comm_t *comm = opaque;
    transport_close(comm->connection);
    free(comm);
}

static ncclResult_t net_init(void **ctx, uint64_t commId, ncclNetCommConfig_v12_t *config,
                             ncclDebugLogger_t logFunction, ncclProfilerCallback_t profFunction)
{
    (void)commId, (void)profFunction;
    *ctx = NULL;
    ncclResult_t result = nccl_backend_start(logFunction);
    if (result != ncclSuccess)
        return result;
    context_t *context = malloc(sizeof *context);
    if (!context) {
        nccl_backend_stop();
        return out_of_memory();
    }
    *context = (context_t){
        .traffic_class = config ? config->trafficClass : NCCL_NET_TRAFFIC_CLASS_UNDEF,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    *ctx = context;
    return ncclSuccess;
}

/* NCCL 2.28.3 to 2.29.3 also call this after an init that failed, with whatever *ctx then holds. */
static ncclResult_t net_finalize(void *ctx)
{
    context_t *context = ctx;
    if (!context)
        return ncclSuccess;
    tdestroy(context->connecting, comm_destroy);
    free(context);
    nccl_backend_stop();
    return ncclSuccess;
}

static ncclResult_t net_listen(void *ctx, int dev, void *handle, void **listenComm)
{
    if (!nccl_backend_has_device(dev))
        return ncclInvalidArgument;
    listener_t *listener = malloc(sizeof *listener);
    if (!listener)
        return out_of_memory();

    const context_t *context = ctx;
    const transport_options_t options = {.device = dev, .traffic_class = context->traffic_class};
    memset(handle, 0, NCCL_NET_HANDLE_MAXSIZE);
    *listener = (listener_t){.listener = transport_listen(&options, handle), .device = dev};
    if (!listener->listener) {
        free(listener);
        return ncclSystemError;
    }
    *listenComm = listener;
    return ncclSuccess;
}

static int compare_peers(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(transport_address_t));
}

static ncclResult_t resume_connecting(context_t *context, int device,
                                      const transport_address_t *peer, comm_t **comm)
{
    comm_t **found = tfind(peer, &context->connecting, compare_peers);
    if (found) {
        *comm = *found;
        return ncclSuccess;
    }
    const transport_options_t options = {
        .device = device, .traffic_class = context->traffic_class, .several_paths = true};
    transport_connection_t *connection = transport_connect(&options, peer, 0);
    if (!connection)
        return ncclSystemError;
    *comm = comm_create(connection, device);
    if (!*comm)
        return out_of_memory();
    (*comm)->peer = *peer;
    if (tsearch(*comm, &context->connecting, compare_peers))
        return ncclSuccess;
    comm_destroy(*comm);
    return out_of_memory();
}

static ncclResult_t net_connect(void *ctx, int dev, void *handle, void **sendComm,
                                ncclNetDeviceHandle_v12_t **sendDevComm)
{
    (void)sendDevComm;
    *sendComm = NULL;
    if (!nccl_backend_has_device(dev))
        return ncclInvalidArgument;

    context_t *context = ctx;
    comm_t *comm;
    pthread_mutex_lock(&context->lock);
    ncclResult_t result = resume_connecting(context, dev, handle, &comm);
    if (result == ncclSuccess) {
        transport_status_t status = transport_progress(comm->connection);
        if (status != TRANSPORT_PENDING)
            tdelete(comm, &context->connecting, compare_peers);
        result = nccl_backend_result(status);
        if (status == TRANSPORT_OK)
            *sendComm = comm;
        else if (result != ncclSuccess)
            comm_destroy(comm);
    }
    pthread_mutex_unlock(&context->lock);
    return result;
}

static ncclResult_t net_accept(void *listenComm, void **recvComm,
                               ncclNetDeviceHandle_v12_t **recvDevComm)
{
    (void)recvDevComm;
    *recvComm = NULL;
    const listener_t *listener = listenComm;
    transport_connection_t *connection;
    transport_status_t status = transport_accept(listener->listener, &connection);
    if (status != TRANSPORT_OK)
        return nccl_backend_result(status);
    *recvComm = comm_create(connection, listener->device);
    return *recvComm ? ncclSuccess : out_of_memory();
}

/* NCCL closes whatever a failed setup left behind, NULL included. */
static ncclResult_t net_close(void *comm)
{
    if (comm)
        comm_destroy(comm);
    return ncclSuccess;
}

static ncclResult_t net_close_listen(void *listenComm)
{
    listener_t *listener = listenComm;
    if (listener)
        transport_close_listener(listener->listener);
    free(listener);
    return ncclSuccess;
}

/* Memory. This may overlap traffic, so it reads nothing of the comm but its device. */

static ncclResult_t register_range(const comm_t *comm, int type, transport_range_t range,
                                   void **mhandle)
{
    transport_region_t *region;
    ncclResult_t result = nccl_backend_register(comm->device, type, range, &region);
    if (result == ncclSuccess)
        *mhandle = region;
    return result;
}

static ncclResult_t net_reg_mr(void *comm, void *data, size_t size, int type, void **mhandle)
{
    return register_range(comm, type, (transport_range_t){.data = data, .size = size}, mhandle);
}

static ncclResult_t net_reg_mr_dmabuf(void *comm, void *data, size_t size, int type,
                                      uint64_t offset, int fd, void **mhandle)
{
    if (fd < 0)
        return net_reg_mr(comm, data, size, type, mhandle);
    const transport_range_t range = {.data = data,
                                     .size = size,
                                     .memory = TRANSPORT_MEMORY_DMABUF,
                                     .dmabuf_fd = fd,
                                     .dmabuf_offset = offset};
    return register_range(comm, type, range, mhandle);
}

static ncclResult_t net_dereg_mr(void *comm, void *mhandle)
{
    (void)comm;
    if (mhandle)
        transport_deregister(mhandle);
    return ncclSuccess;
}

/* Traffic */

/* With none free, all that were ever handed out are open, and the next is the first untouched. */
static request_t *request_take(comm_t *comm, transport_verb_t verb, int count)
{
    request_t *request = comm->first_free;
    if (request)
        comm->first_free = request->next_free;
    else
        request = &comm->requests[comm->open_requests];
    comm->open_requests++;
    request->comm = comm;
    request->op = (transport_op_t){.verb = verb, .count = count, .buffers = request->buffers};
    return request;
}

static void request_release(request_t *request)
{
    comm_t *comm = request->comm;
    request->next_free = comm->first_free;
    comm->first_free = request;
    comm->open_requests--;
}

static ncclResult_t request_post(request_t *request, void **posted)
{
    transport_status_t status = transport_post(request->comm->connection, &request->op);
    if (status == TRANSPORT_OK)
        *posted = request;
    else
        request_release(request);
    return nccl_backend_result(status);
}

static ncclResult_t net_isend(void *sendComm, void *data, size_t size, int tag, void *mhandle,
                              void *phandle, void **request)
{
    (void)phandle;
    comm_t *comm = sendComm;
    *request = NULL;
    if (size > TRANSPORT_MAX_BYTES) {
        TENON_WARN("cannot send %zu bytes: maxP2pBytes is %zu", size, TRANSPORT_MAX_BYTES);
        return ncclInvalidArgument;
    }
    if (comm->open_requests >= MAX_POSTED)
        return ncclSuccess;

    request_t *send = request_take(comm, TRANSPORT_SEND, 1);
    *send->buffers =
        (transport_buffer_t){.data = data, .size = size, .region = mhandle, .tag = tag};
    ncclResult_t result = request_post(send, request);
    /* A lone send leaves at once. Small ones behind it leave together, when one is tested. */
    if (result == ncclSuccess && (comm->open_requests == 1 || size > BATCHED_BYTES))
        transport_progress(comm->connection);
    return result;
}

static bool is_group_size(int n)
{
    if (n >= 0 && n <= TRANSPORT_MAX_BUFFERS)
        return true;
    TENON_WARN("cannot take a group of %d buffers: maxRecvs is %d", n, TRANSPORT_MAX_BUFFERS);
    return false;
}

static ncclResult_t net_irecv(void *recvComm, int n, void **data, size_t *sizes, int *tags,
                              void **mhandles, void **phandles, void **request)
{
    (void)phandles;
    comm_t *comm = recvComm;
    *request = NULL;
    if (!is_group_size(n))
        return ncclInvalidArgument;
    if (n == 0 || comm->open_requests >= MAX_POSTED)
        return ncclSuccess;

    request_t *receive = request_take(comm, TRANSPORT_RECEIVE, n);
    for (int i = 0; i < n; i++)
        receive->buffers[i] = (transport_buffer_t){
            .data = data[i],
            .size = sizes[i] < TRANSPORT_MAX_BYTES ? sizes[i] : TRANSPORT_MAX_BYTES,
            .region = mhandles[i],
            .tag = tags[i],
        };
    return request_post(receive, request);
}

static ncclResult_t net_iflush(void *recvComm, int n, void **data, int *sizes, void **mhandles,
                               void **request)
{
    comm_t *comm = recvComm;
    *request = NULL;
    if (!is_group_size(n))
        return ncclInvalidArgument;

    /* One read through the device pushes out every write before it, so one buffer is enough. */
    int last = n - 1;
    while (last >= 0 && sizes[last] <= 0)
        last--;
    if (last < 0 || transport_device(comm->device)->memory == TRANSPORT_MEMORY_HOST)
        return ncclSuccess;
    if (comm->open_requests == MAX_REQUESTS) {
        TENON_WARN("cannot flush: %d requests are open", MAX_REQUESTS);
        return ncclInvalidUsage;
    }
    request_t *flush = request_take(comm, TRANSPORT_FLUSH, 1);
    *flush->buffers = (transport_buffer_t){
        .data = data[last], .size = (size_t)sizes[last], .region = mhandles[last]};
    return request_post(flush, request);
}

static ncclResult_t net_test(void *opaque, int *done, int *sizes)
{
    request_t *request = opaque;
    const transport_op_t *op = &request->op;
    if (op->status == TRANSPORT_PENDING)
        transport_progress(request->comm->connection);
    *done = op->status == TRANSPORT_OK;
    if (!*done)
        return nccl_backend_result(op->status);

    for (int i = 0; sizes && i < op->count; i++)
        sizes[i] = (int)op->buffers[i].received;
    request_release(request);
    return ncclSuccess;
}

const ncclNet_v12_t nccl_backend_net = {
    .name = transport_name,
    .init = net_init,
    .devices = nccl_backend_devices,
    .getProperties = nccl_backend_properties,
    .listen = net_listen,
    .connect = net_connect,
    .accept = net_accept,
    .regMr = net_reg_mr,
    .regMrDmaBuf = net_reg_mr_dmabuf,
    .deregMr = net_dereg_mr,
    .isend = net_isend,
    .irecv = net_irecv,
    .iflush = net_iflush,
    .test = net_test,
    .closeSend = net_close,
    .closeRecv = net_close,
    .closeListen = net_close_listen,
    .finalize = net_finalize,
};
