#include <stdlib.h>

#include "nccl_net.h"
#include "tests/networks/peers/peer.h"

typedef struct comm comm_t;

typedef struct {
    transfer_t transfer;
    comm_t *comm;
} request_t;

struct comm {
    endpoint_t *endpoint;
    unsigned posted;
    unsigned finished;
    request_t requests[NCCL_NET_MAX_REQUESTS];
};

static ncclResult_t init(ncclDebugLogger_t logger)
{
    (void)logger;
    return ncclSuccess;
}

static ncclResult_t count_devices(int *count)
{
    *count = 1;
    return ncclSuccess;
}

static ncclResult_t describe(int device, ncclNetProperties_v6_t *properties)
{
    (void)device;
    *properties = (ncclNetProperties_v6_t){
        .name = "lo", .ptrSupport = NCCL_PTR_HOST, .speed = 10000, .maxComms = 2, .maxRecvs = 1};
    return ncclSuccess;
}

static ncclResult_t make_comm(endpoint_t *endpoint, void **result)
{
    comm_t *comm = *result = calloc(1, sizeof *comm);
    if (!comm)
        return ncclSystemError;
    comm->endpoint = endpoint;
    return ncclSuccess;
}

static ncclResult_t listen_on(int device, void *handle, void **listener)
{
    (void)device;
    *listener = peer_listen(handle);
    return ncclSuccess;
}

static ncclResult_t connect_to(int device, void *handle, void **sender)
{
    (void)device;
    return make_comm(peer_connect(handle), sender);
}

static ncclResult_t accept_from(void *listener, void **receiver)
{
    peer_accept(listener);
    return make_comm(listener, receiver);
}

static ncclResult_t register_memory(void *comm, void *data, int size, int type, void **mhandle)
{
    (void)comm, (void)size, (void)type;
    *mhandle = data;
    return ncclSuccess;
}

static ncclResult_t deregister_memory(void *comm, void *mhandle)
{
    (void)comm, (void)mhandle;
    return ncclSuccess;
}

static ncclResult_t post(comm_t *comm, transfer_t transfer, void **result)
{
    request_t *request = &comm->requests[comm->posted % NCCL_NET_MAX_REQUESTS];
    transfer.endpoint = comm->endpoint;
    *request = (request_t){transfer, comm};
    bool is_taken = peer_start(&request->transfer, comm->posted == comm->finished);
    comm->posted += is_taken;
    *result = is_taken ? request : NULL;
    return ncclSuccess;
}

static ncclResult_t isend(void *comm, void *data, int size, int tag, void *mhandle, void **request)
{
    (void)tag, (void)mhandle;
    return post(comm, (transfer_t){.data = data, .size = (size_t)size, .is_send = true}, request);
}

static ncclResult_t irecv(void *comm, int count, void **data, int *sizes, int *tags,
                          void **mhandles, void **request)
{
    (void)count, (void)tags, (void)mhandles;
    return post(comm, (transfer_t){.data = *data, .size = (size_t)*sizes}, request);
}

static ncclResult_t test(void *opaque, int *done, int *size)
{
    request_t *request = opaque;
    if (!request->transfer.is_done)
        peer_advance(&request->transfer);
    *done = request->transfer.is_done;
    request->comm->finished += request->transfer.is_done;
    if (size)
        *size = (int)request->transfer.size;
    return ncclSuccess;
}

static ncclResult_t close_comm(void *opaque)
{
    comm_t *comm = opaque;
    peer_close(comm->endpoint);
    free(comm);
    return ncclSuccess;
}

static ncclResult_t close_listener(void *listener)
{
    (void)listener;
    return ncclSuccess;
}

TENON_VISIBLE const ncclNet_v6_t ncclNetPlugin_v6 = {
    .name = peer_name,
    .init = init,
    .devices = count_devices,
    .getProperties = describe,
    .listen = listen_on,
    .connect = connect_to,
    .accept = accept_from,
    .regMr = register_memory,
    .deregMr = deregister_memory,
    .isend = isend,
    .irecv = irecv,
    .test = test,
    .closeSend = close_comm,
    .closeRecv = close_comm,
    .closeListen = close_listener,
};
