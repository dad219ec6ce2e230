/* A CollNet plugin for two ranks on one machine. Each shows its data to the other in shared memory.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nccl_collnet.h"
#include "tests/families/nccl_suites/flaw.h"

/* A rank is at most one collective ahead of the other. */
typedef struct {
    atomic_uint posted;
    union {
        int32_t integers[4096];
        float reals[4096];
    } data[2];
} board_t;

typedef struct {
    pid_t process;
    int descriptor;
} address_t;

/* Also the one request that can be open. */
typedef struct {
    board_t *boards[2];
    int rank;
    bool has_declined;
    struct collective {
        char *to;
        size_t first, count; /* of the elements that this rank gets from each */
        ncclDataType_t type;
        ncclRedOp_t operation;
        bool gathers;
    } open;
} comm_t;

static ncclResult_t init(ncclDebugLogger_t logger)
{
    return ncclSuccess;
}

static ncclResult_t devices(int *count)
{
    *count = 1;
    return ncclSuccess;
}

static ncclResult_t get_properties(int dev, ncclNetProperties_v9_t *props)
{
    int speed = flaw("no-speed") ? props->speed : 100000;
    *props = (ncclNetProperties_v9_t){.name = "switch",
                                      .ptrSupport = NCCL_PTR_HOST |
                                                    (flaw("false-dmabuf") ? NCCL_PTR_DMABUF : 0),
                                      .speed = speed,
                                      .maxComms = 1,
                                      .maxCollBytes = flaw("no-limit") ? 0 : 8192};
    return ncclSuccess;
}

static ncclResult_t listen(int dev, void *handle, void **listener)
{
    address_t *address = malloc(sizeof *address);
    *address = (address_t){getpid(), memfd_create("board", MFD_CLOEXEC)};
    if (flaw("long-handle"))
        memset(handle, 0, NCCL_NET_HANDLE_MAXSIZE + 8);
    *listener = address;
    memcpy(handle, address, sizeof *address);
    return ftruncate(address->descriptor, sizeof(board_t)) == 0 ? ncclSuccess : ncclSystemError;
}

static ncclResult_t close_listener(void *listener)
{
    close(((address_t *)listener)->descriptor);
    free(listener);
    return ncclSuccess;
}

static ncclResult_t connect(void **handles, int ranks, int rank, void *listener, void **made)
{
    comm_t *comm = calloc(1, sizeof *comm);
    comm->rank = rank;
    for (int i = 0; i < 2; i++) {
        const address_t *address = handles[i];
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", address->process, address->descriptor);
        int file = open(path, O_RDWR | O_CLOEXEC);
        comm->boards[i] = mmap(NULL, sizeof(board_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        close(file);
    }
    comm->boards[rank]->posted = 1;
    while (comm->boards[!rank]->posted == 0)
        usleep(100);
    *made = comm;
    return ncclSuccess;
}

static ncclResult_t close_comm(void *opaque)
{
    comm_t *comm = opaque;
    for (int i = 0; i < 2; i++)
        munmap(comm->boards[i], sizeof(board_t));
    free(comm);
    return ncclSuccess;
}

static ncclResult_t reduce_support(ncclDataType_t type, ncclRedOp_t operation, int *supported)
{
    *supported = (type == ncclInt32 || type == ncclFloat32 || flaw("supports-anything")) &&
                 operation != ncclProd;
    return flaw("rejects-new-types") && type > ncclBfloat16 ? ncclInvalidArgument : ncclSuccess;
}

static ncclResult_t register_memory(void *comm, void *data, size_t size, int type, void **handle)
{
    *handle = data;
    return ncclSuccess;
}

static ncclResult_t deregister(void *comm, void *handle)
{
    return ncclSuccess;
}

/* Every other call is declined, which a host has to put up with. */
static ncclResult_t post(comm_t *comm, const void *data, size_t size, struct collective collective,
                         void **request)
{
    comm->has_declined = !comm->has_declined;
    *request = comm->has_declined ? NULL : comm;
    if (*request) {
        board_t *mine = comm->boards[comm->rank];
        comm->open = collective;
        memcpy(&mine->data[(mine->posted + 1) % 2], data, size);
        mine->posted++;
    }
    return ncclSuccess;
}

static ncclResult_t all_reduce(void *comm, void *from, void *to, size_t count, ncclDataType_t type,
                               ncclRedOp_t operation, void *from_handle, void *to_handle,
                               void **request)
{
    struct collective it = {to, 0, count, type, flaw("always-sums") ? ncclSum : operation, false};
    return post(comm, from, 4 * count, it, request);
}

static ncclResult_t all_gather(void *comm, void *from, int parts, ncclNetSGE_v9_t *to, size_t share,
                               size_t offset, size_t size, void *handle, void **request)
{
    struct collective it = {.to = to->address, .count = share / 4, .gathers = true};
    return post(comm, from, share, it, request);
}

static ncclResult_t reduce_scatter(void *comm, int parts, ncclNetSGE_v9_t *from, void *to,
                                   size_t share, size_t offset, size_t size, ncclDataType_t type,
                                   ncclRedOp_t operation, void *handle, void **request)
{
    size_t rank = flaw("first-share-for-all") ? 0 : (size_t)((comm_t *)comm)->rank;
    struct collective it = {to, rank * share / 4, share / 4, type, operation, false};
    return post(comm, from->address, from->size, it, request);
}

static ncclResult_t flush(void *comm, void *data, int size, void *handle, void **request)
{
    *request = NULL;
    return ncclSuccess;
}

#define REDUCE(operation, a, b)                                                                    \
    ((operation) == ncclSum ? (a) + (b) : ((operation) == ncclMax) == ((a) > (b)) ? (a) : (b))

static ncclResult_t test(void *request, int *done, int *size)
{
    const comm_t *comm = request;
    const struct collective *it = &comm->open;
    unsigned round = comm->boards[comm->rank]->posted;
    if (flaw("needs-size") && !size)
        return ncclInvalidArgument;
    *done = comm->boards[!comm->rank]->posted >= round;
    if (!*done)
        return ncclSuccess;
    const __typeof__(*comm->boards[0]->data) *a = &comm->boards[0]->data[round % 2],
                                             *b = &comm->boards[1]->data[round % 2];
    for (size_t i = 0, at = it->first; i < it->count && !it->gathers; i++, at++) {
        if (it->type == ncclInt32)
            ((int32_t *)it->to)[i] = REDUCE(it->operation, a->integers[at], b->integers[at]);
        else
            ((float *)it->to)[i] = REDUCE(it->operation, a->reals[at], b->reals[at]);
    }
    if (it->gathers) {
        memcpy(it->to, a, 4 * it->count);
        memcpy(it->to + 4 * it->count, flaw("gathers-one-rank") ? a : b, 4 * it->count);
    }
    if (size)
        *size = 4 * (int)it->count;
    return ncclSuccess;
}

TENON_VISIBLE const ncclCollNet_v9_t ncclCollNetPlugin_v9 = {
    .name = "vendor",
    .init = init,
    .devices = devices,
    .getProperties = get_properties,
    .listen = listen,
    .connect = connect,
    .reduceSupport = reduce_support,
    .regMr = register_memory,
    .deregMr = deregister,
    .iallreduce = all_reduce,
    .iallgather = all_gather,
    .ireducescatter = reduce_scatter,
    .iflush = flush,
    .test = test,
    .closeColl = close_comm,
    .closeListen = close_listener,
};
