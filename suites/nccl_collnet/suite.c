/* NCCL, as a CollNet plugin sees it. Each rank stands for one node. */
#include <string.h>

#include "nccl_collnet_callers.h"
#include "suites/nccl_net/nccl.h"

enum {
    RANKS = 2,
    COUNT = 1001,
    SHARE_BYTES = COUNT * sizeof(int32_t),
    UNKNOWN_TYPE = ncclFloat8e5m2 + 1,
};

typedef struct {
    void *data;
    void *handle;
} region_t;

static void *instance, *comm;

/* Devices */

static int64_t start(void)
{
    if (!HAS(init))
        return ncclSuccess;
    return CALL(init, .ctx = LEND(instance), .commId = 1, .logFunction = nccl_log);
}

static int count_devices(void)
{
    int count = 0;
    CALL_OK(devices, .ndev = OUTPUT(count));
    return count;
}

static check_value_t properties_of(int device, int filler)
{
    check_value_t properties = STRUCT(getProperties, props);
    CALL_OK(getProperties, .dev = device,
            .props = memset(properties.data, filler, properties.type->size));
    return properties;
}

static void describe_device(int device)
{
    nccl_describe(properties_of(device, 0));
}

static int start_or_skip(void)
{
    int64_t result = start();
    if (result != ncclSuccess)
        check_skip("init returned %s", check_result_name(result));
    int count = count_devices();
    CHECK(count >= 0, "gave a count of %d", count);
    if (count <= check->device)
        check_skip("the plugin has no device %d", check->device);
    return count;
}

static void stop(void)
{
    if (HAS(finalize))
        CALL_OK(finalize, .ctx = instance);
}

static void rule_properties(void)
{
    static const char *const read_by_nccl[] = {"name",  "pciPath", "guid",     "ptrSupport",
                                               "speed", "port",    "maxComms", "maxCollBytes"};
    for (int device = 0, count = start_or_skip(); device < count; device++) {
        check_value_t properties = properties_of(device, CHECK_POISON);
        for (size_t i = 0; i < COUNT_OF(read_by_nccl); i++)
            CHECK(!check_has_poison(check_field(properties, read_by_nccl[i])), "left %s unwritten",
                  read_by_nccl[i]);
        int64_t limit = check_get(properties, "maxCollBytes");
        CHECK(!check_field(properties, "maxCollBytes").data ||
                  (limit > 0 && limit <= NCCL_MAX_NET_SIZE_BYTES),
              "maxCollBytes is %" PRId64 ", and NCCL takes 1 to 2^40", limit);
        CHECK(!(check_get(properties, "ptrSupport") & NCCL_PTR_DMABUF) || !EXISTS(regMrDmaBuf) ||
                  HAS(regMrDmaBuf),
              "NCCL_PTR_DMABUF is offered, but regMrDmaBuf is empty");
    }
    stop();
}

static bool supports(ncclDataType_t type, ncclRedOp_t operation)
{
    int supported = 0;
    CALL_OK(reduceSupport, .dataType = type, .redOp = operation, .supported = OUTPUT(supported));
    return supported;
}

static void rule_reduce_support(void)
{
    start_or_skip();
    for (int operation = ncclSum; operation <= ncclMin; operation++) {
        for (int type = ncclInt8; type < UNKNOWN_TYPE; type++)
            supports(type, operation);
        CHECK(!supports((ncclDataType_t)UNKNOWN_TYPE, operation),
              "supports a type that does not exist yet");
    }
}

/* Communicators */

static void connect_or_skip(void)
{
    size_t size = FACT(handle_bytes);
    void *mine = memset(check_buffer(size, "the handle"), 0, size), *listener = NULL;
    CALL_OK(listen, .ctx = instance, .dev = check->device, .handle = mine,
            .listenComm = LEND(listener));
    char *everyone = check_buffer(RANKS * size, "the handles");
    check_gather(mine, everyone, size);
    void *handles[RANKS];
    for (int rank = 0; rank < RANKS; rank++)
        handles[rank] = everyone + rank * size;

    int64_t result = CALL(connect, .handles = handles, .nranks = RANKS, .rank = check->rank,
                          .listenComm = listener, .collComm = LEND(comm));
    if (result != ncclSuccess)
        check_skip("connect returned %s, so NCCL would do without CollNet here",
                   check_result_name(result));
    CHECK(comm, "gave no comm");
    memset(everyone, CHECK_POISON, RANKS * size); /* NCCL frees them */
    CALL_OK(closeListen, .listenComm = listener);
}

static void disconnect(void)
{
    check_barrier();
    CALL_OK(closeColl, .collComm = comm);
}

static void rule_connect(void)
{
    start_or_skip();
    for (int round = 0; round < 2; round++) {
        connect_or_skip();
        disconnect();
    }
    stop();
}

/* Collectives */

static void join(void)
{
    start_or_skip();
    if (!(check_get(properties_of(check->device, 0), "ptrSupport") & NCCL_PTR_HOST))
        check_skip("the plugin takes no host memory");
    connect_or_skip();
}

static region_t make_region(size_t size)
{
    region_t region = {.data = check_buffer(size, "a registered buffer")};
    CALL_OK(regMr, .collComm = comm, .data = region.data, .size = size, .type = NCCL_PTR_HOST,
            .mhandle = LEND(region.handle));
    return region;
}

static void leave(region_t from, region_t to)
{
    CALL_OK(deregMr, .collComm = comm, .mhandle = from.handle);
    CALL_OK(deregMr, .collComm = comm, .mhandle = to.handle);
    disconnect();
    stop();
}

/* NCCL asks for the size of some requests, and not of others. */
static void finish(void *request)
{
    check_await("the collective to finish");
    for (int done = 0, size; !done; check_yield())
        CALL_OK(test, .request = request, .done = LEND(done), .size = check->rank ? NULL : &size);
}

/* Makes a call that may decline with a NULL request until it is taken, and then finishes it. */
#define COLLECTIVE(slot, ...)                                                                      \
    do {                                                                                           \
        void *request = NULL;                                                                      \
        for (check_await("a request from " #slot); !request; check_yield())                        \
            CALL_OK(slot, .collComm = comm, __VA_ARGS__, .request = LEND(request));                \
        finish(request);                                                                           \
    } while (0)

/* Small whole numbers, which every order of reducing gives exactly. No rank always has the largest.
 */
static int contribution(int rank, size_t index)
{
    return (int)((index * (2 * (size_t)rank + 3) + (size_t)rank) % 23) - 11;
}

static void contribute(region_t from, ncclDataType_t type, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (type == ncclInt32)
            ((int32_t *)from.data)[i] = contribution(check->rank, i);
        else
            ((float *)from.data)[i] = (float)contribution(check->rank, i);
    }
}

/* `to` holds COUNT results, from element `first` on. */
static void expect_reduced(region_t to, ncclDataType_t type, ncclRedOp_t operation, size_t first)
{
    for (size_t i = 0; i < COUNT; i++) {
        int a = contribution(0, first + i), b = contribution(1, first + i);
        int results[] = {[ncclSum] = a + b,
                         [ncclProd] = a * b,
                         [ncclMax] = a > b ? a : b,
                         [ncclMin] = a < b ? a : b};
        double found = type == ncclInt32 ? (double)((int32_t *)to.data)[i] : ((float *)to.data)[i];
        CHECK(found == results[operation],
              "element %zu is %g, not %d, with type %d and operation %d", i, found,
              results[operation], type, operation);
    }
}

/* Tries each reduction of int32 and of float32 that the plugin supports. */
static void try_reductions(size_t shares,
                           void reduce(region_t, region_t, ncclDataType_t, ncclRedOp_t))
{
    static const ncclDataType_t types[] = {ncclInt32, ncclFloat32};
    region_t from = make_region(shares * SHARE_BYTES), to = make_region(SHARE_BYTES);
    int tried = 0;
    for (const ncclDataType_t *type = types; type < types + COUNT_OF(types); type++) {
        for (ncclRedOp_t operation = ncclSum; operation <= ncclMin; operation++) {
            if (!supports(*type, operation))
                continue;
            contribute(from, *type, shares * COUNT);
            memset(to.data, CHECK_POISON, SHARE_BYTES);
            reduce(from, to, *type, operation);
            tried++;
        }
    }
    if (tried == 0)
        check_skip("the plugin reduces neither int32 nor float32");
    leave(from, to);
}

static void all_reduce(region_t from, region_t to, ncclDataType_t type, ncclRedOp_t operation)
{
    COLLECTIVE(iallreduce, .sendData = from.data, .recvData = to.data, .count = COUNT,
               .dataType = type, .redOp = operation, .sendMhandle = from.handle,
               .recvMhandle = to.handle);
    expect_reduced(to, type, operation, 0);
}

static void rule_all_reduce(void)
{
    join();
    try_reductions(1, all_reduce);
}

static void *one_part(check_value_t part, region_t region)
{
    check_set(part, "mhandle", (intptr_t)region.handle);
    check_set(part, "address", (intptr_t)region.data);
    check_set(part, "size", (int64_t)RANKS * SHARE_BYTES);
    return part.data;
}

#define WHOLE_WINDOW                                                                               \
    .bytesPerRank = SHARE_BYTES, .windowOffset = 0, .windowBytes = (size_t)RANKS * SHARE_BYTES

static void reduce_scatter(region_t from, region_t to, ncclDataType_t type, ncclRedOp_t operation)
{
    void *part = one_part(STRUCT(ireducescatter, sendParts), from);
    COLLECTIVE(ireducescatter, .nSendParts = 1, .sendParts = part, .recvData = to.data,
               WHOLE_WINDOW, .dataType = type, .redOp = operation, .recvMhandle = to.handle);
    expect_reduced(to, type, operation, (size_t)check->rank * COUNT);
}

static void rule_reduce_scatter(void)
{
    join();
    if (!HAS(ireducescatter))
        check_skip("ireducescatter is empty");
    try_reductions(RANKS, reduce_scatter);
}

static void rule_all_gather(void)
{
    join();
    if (!HAS(iallgather))
        check_skip("iallgather is empty");
    region_t from = make_region(SHARE_BYTES), to = make_region((size_t)RANKS * SHARE_BYTES);
    check_fill(from.data, SHARE_BYTES, check->rank);
    void *part = one_part(STRUCT(iallgather, recvParts), to);
    COLLECTIVE(iallgather, .sendData = from.data, .nRecvParts = 1, .recvParts = part, WHOLE_WINDOW,
               .sendMhandle = from.handle);
    for (size_t rank = 0; rank < RANKS; rank++)
        check_filled((char *)to.data + rank * SHARE_BYTES, SHARE_BYTES, rank, "a rank's share");
    leave(from, to);
}

static const check_rule_t rules[] = {
    {"properties", "init succeeds, and each device has properties that NCCL accepts.",
     .run = rule_properties, .essential = true},
    {"reduce-support",
     "reduceSupport answers for every type, and with 0 for one that it does not know.",
     .run = rule_reduce_support},
    {"connect", "Two ranks connect and close, twice. A handle has 64 bytes, or 128 from v5.",
     .run = rule_connect, .ranks = RANKS, .essential = true},
    {"all-reduce", "Each supported all-reduce of int32 and float32 gives the right result.",
     .run = rule_all_reduce, .ranks = RANKS, .typical = true},
    {"all-gather", "iallgather puts each rank's data in its place.", .run = rule_all_gather,
     .since = 8, .ranks = RANKS, .typical = true},
    {"reduce-scatter", "ireducescatter gives each rank its own share of the result.",
     .run = rule_reduce_scatter, .since = 8, .ranks = RANKS, .typical = true},
};

const check_suite_t tenon_suite = {
    CHECK_RULES(rules), .read_settings = nccl_read_settings, NCCL_ON_LOOPBACK,
    .start = start,     .count_devices = count_devices,      .describe_device = describe_device,
};
