/* A recording plugin, and a host, of CollNet version V. */
#include "tests/families/version.h"

#include <string.h>

#include "tests/families/nccl_collnet/mock.h"
#include "tests/support/cmocka.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define TABLE ((const TYPE(ncclCollNet) *)table)
#define HANDLE_BYTES (V < 5 ? NCCL_NET_HANDLE_MAXSIZE_V4 : NCCL_NET_HANDLE_MAXSIZE)
#define RECORD(array, ...)                                                                         \
    memcpy(mock.array, (__typeof__(mock.array)){__VA_ARGS__}, sizeof mock.array)

typedef __typeof__(__builtin_choose_expr(V < 8, 0, (size_t)0)) bytes_t;
typedef __typeof__(__builtin_choose_expr(V < 9, 0, (size_t)0)) count_t;

/* The plugin */

static TYPE(ncclCollNet) plugin;

static ncclResult_t getProperties(int dev, TYPE(ncclNetProperties) * props)
{
    *props = (TYPE(ncclNetProperties)){.ptrSupport = NCCL_PTR_HOST SINCE_6(| NCCL_PTR_DMABUF),
                                       .speed = 100,
                                       SINCE_9(.maxCollBytes = 4096, )
                                           SINCE_12(.railId = 6, .planeId = 7)};
    return ncclSuccess;
}

static ncclResult_t listen(SINCE_11(void *ctx, ) int dev, void *handle, void **made)
{
    SINCE_11(mock.listen_context = ctx;)
    memset(handle, 'a' + dev, mock.handle_bytes < HANDLE_BYTES ? mock.handle_bytes : HANDLE_BYTES);
    *made = &listener;
    return ncclSuccess;
}

static ncclResult_t connect(void **handles, int ranks, int rank, void *from, void **made)
{
    assert_true(ranks == 3 && rank == 1 && from == &listener);
    for (int i = 0; i < ranks; i++)
        memcpy(mock.handles[i], handles[i], HANDLE_BYTES);
    *made = &comm;
    return ncclSuccess;
}

static ncclResult_t closeListen(void *closed)
{
    mock.closed_listeners += closed == &listener;
    return ncclSuccess;
}

static ncclResult_t closeColl(void *closed)
{
    mock.closed_comms += closed == &comm;
    return ncclSuccess;
}

static ncclResult_t regMr(void *on, void *data, bytes_t size, int type, void **made)
{
    mock.size = (size_t)size;
    *made = &region;
    return ncclSuccess;
}

static ncclResult_t iallreduce(void *on, void *from, void *to, count_t count, ncclDataType_t type,
                               ncclRedOp_t op, void *from_handle, void *to_handle, void **made)
{
    mock.size = (size_t)count;
    RECORD(numbers, type, op);
    RECORD(pointers, from, to, from_handle, to_handle);
    *made = &request;
    return ncclSuccess;
}

#if V >= 8
static ncclResult_t ireducescatter(void *on, int count, TYPE(ncclNetSGE) * parts, void *data,
                                   size_t share, size_t offset, size_t size, ncclDataType_t type,
                                   ncclRedOp_t op, void *handle, void **made)
{
    assert_int_equal(count, 2);
    RECORD(part_sizes, parts[0].size, parts[1].size);
    RECORD(numbers, share, offset, size, type, op);
    RECORD(pointers, parts[1].mhandle, parts[1].address, data, handle);
    *made = &request;
    return ncclSuccess;
}

static ncclResult_t iallgather(void *on, void *data, int count, TYPE(ncclNetSGE) * parts,
                               size_t share, size_t offset, size_t size, void *handle, void **made)
{
    return ireducescatter(on, count, parts, data, share, offset, size, 0, 0, handle, made);
}
#endif

static ncclResult_t flush(void *on, void *data, int size, void *handle SINCE_4(, void **made))
{
    mock.flushes += on == &comm && size == 8 && handle == &region;
    SINCE_4(*made = &request;)
    return ncclSuccess;
}

static ncclResult_t test(void *tested, int *done, int *size)
{
    assert_ptr_equal(tested, &request);
    *done = ++mock.tests >= 3;
    return ncclSuccess;
}

#if V >= 9
static ncclResult_t makeVDevice(int *made, TYPE(ncclNetVDeviceProps) * props)
{
    mock.fused_devices = props->ndevs;
    *made = props->devs[props->ndevs - 1];
    return ncclSuccess;
}
#endif

#if V >= 11
static ncclResult_t finalize(void *ctx)
{
    mock.finalizes += ctx == &context;
    return ncclSuccess;
}
#endif

static ncclResult_t init(SINCE_11(void **ctx, uint64_t id, ) ncclDebugLogger_t logger)
{
    mock.inits++;
    SINCE_11(*ctx = &context; mock.comm_id = id; plugin.finalize = finalize;)
    plugin.getProperties = getProperties;
    plugin.listen = listen;
    plugin.connect = connect;
    plugin.closeListen = closeListen;
    plugin.closeColl = closeColl;
    plugin.regMr = regMr;
    plugin.iallreduce = iallreduce;
    plugin.test = test;
#if V >= 4
    plugin.iflush = flush;
#else
    plugin.flush = flush;
#endif
    if (!mock.lacks_optional_slots) {
        SINCE_8(plugin.iallgather = iallgather; plugin.ireducescatter = ireducescatter;)
        SINCE_9(plugin.makeVDevice = makeVDevice;)
    }
    return ncclSuccess;
}

static const void *make_plugin(void)
{
    plugin = (TYPE(ncclCollNet)){.name = "mock", .init = init};
    return &plugin;
}

/* The host */

static ncclResult_t call_init(const void *table, void **ctx)
{
    assert_string_equal(TABLE->name, "mock");
    return TABLE->init(SINCE_11(ctx, 77, ) NULL);
}

static ncclResult_t call_properties(const void *table, ncclNetProperties_v12_t *all)
{
    TYPE(ncclNetProperties) props;
    memset(&props, 0x55, sizeof props);
    ncclResult_t result = TABLE->getProperties(0, &props);
    *all =
        (ncclNetProperties_v12_t){.ptrSupport = props.ptrSupport,
                                  .speed = props.speed,
                                  SINCE_9(.maxCollBytes = props.maxCollBytes, )
                                      SINCE_12(.railId = props.railId, .planeId = props.planeId)};
    return result;
}

/* Each handle is an object of its own, so that a sanitizer sees a read past its end. */
static ncclResult_t call_join(const void *table, void *ctx)
{
    char first[HANDLE_BYTES] = {0}, second[HANDLE_BYTES] = {0}, third[HANDLE_BYTES] = {0};
    void *handles[] = {first, second, third}, *made = NULL;
    for (int i = 0; i < 3; i++) {
        ncclResult_t result = TABLE->listen(SINCE_11(ctx, ) i, handles[i], &made);
        if (result != ncclSuccess)
            return result;
    }
    void *joined = NULL;
    assert_false(TABLE->connect(handles, 3, 1, made, &joined) || TABLE->closeListen(made));
    return TABLE->closeColl(joined);
}

static ncclResult_t call_reg(const void *table, size_t size)
{
    return TABLE->regMr(&comm, NULL, (bytes_t)size, NCCL_PTR_HOST, &(void *){NULL});
}

static ncclResult_t call_all_reduce(const void *table, size_t count)
{
    void *made = NULL;
    ncclResult_t result = TABLE->iallreduce(&comm, (void *)1, (void *)2, (count_t)count,
                                            ncclFloat8e5m2, ncclMin, (void *)3, (void *)4, &made);
    assert_ptr_equal(made, result == ncclSuccess ? &request : NULL);
    return result;
}

#if V >= 8
/* v8's padding is not zero, so a step that only casts gives a wrong size. */
static TYPE(ncclNetSGE) * two_parts(size_t size)
{
    static TYPE(ncclNetSGE) parts[2];
    memset(parts, 0xff, sizeof parts);
    parts[0].size = 8;
    parts[1].mhandle = (void *)1;
    parts[1].address = (void *)2;
    parts[1].size = size;
    return parts;
}
#endif

static ncclResult_t call_all_gather(const void *table, size_t size)
{
    SINCE_8(if (TABLE->iallgather) return TABLE->iallgather(&comm, (void *)3, 2, two_parts(size), 5,
                                                            6, 7, (void *)4, &(void *){NULL});)
    return NO_SLOT;
}

static ncclResult_t call_reduce_scatter(const void *table, size_t size)
{
    SINCE_8(if (TABLE->ireducescatter) return TABLE->ireducescatter(
        &comm, 2, two_parts(size), (void *)3, 5, 6, 7, ncclFloat64, ncclMax, (void *)4,
        &(void *){NULL});)
    return NO_SLOT;
}

static ncclResult_t call_flush(const void *table)
{
#if V >= 4
    void *made = &made;
    ncclResult_t result = TABLE->iflush(&comm, NULL, 8, &region, &made);
    for (int done = !made; result == ncclSuccess && !done;)
        result = TABLE->test(made, &done, NULL);
    return result;
#else
    return TABLE->flush(&comm, NULL, 8, &region);
#endif
}

static ncclResult_t call_fuse(const void *table, int devices)
{
#if V >= 9
    TYPE(ncclNetVDeviceProps) props = {.ndevs = devices};
    props.devs[devices - 1] = 42;
    int made = 0;
    ncclResult_t result = TABLE->makeVDevice ? TABLE->makeVDevice(&made, &props) : NO_SLOT;
    assert_int_equal(made, result == ncclSuccess ? 42 : 0);
    return result;
#else
    return NO_SLOT;
#endif
}

static ncclResult_t call_finalize(const void *table, void *ctx)
{
    SINCE_11(return TABLE->finalize(ctx);)
    return ncclSuccess;
}

const version_t NAMED(version) = {
    make_plugin,     call_init,           call_properties, call_join, call_reg,     call_all_reduce,
    call_all_gather, call_reduce_scatter, call_flush,      call_fuse, call_finalize};
