/*
 * A plugin as they are written without Tenon: a table by hand for each version, and no header but
 * NCCL's. It has to compile unchanged against Tenon's, so that it can move over a step at a time.
 */
#include <nccl/err.h>
#include <nccl/net.h>

#include "net.h" /* as NCCL's example has it */

_Static_assert(NCCL_NET_HANDLE_MAXSIZE == 128 && NCCL_NET_HANDLE_MAXSIZE_V3 == 64, "handles");
_Static_assert(NCCL_NET_MAX_REQUESTS >= 8 && NCCL_NET_MAX_REQUESTS_V3 == 16, "requests");

static ncclResult_t start(ncclDebugLogger_t log)
{
    log(NCCL_LOG_WARN, NCCL_INIT | NCCL_NET, __FILE__, __LINE__, "started by %s", "hand");
    return ncclSuccess;
}

static ncclResult_t count_devices(int *count)
{
    *count = 0;
    return ncclSuccess;
}

static ncclResult_t memory_types(int device, int *types)
{
    *types = NCCL_PTR_HOST | NCCL_PTR_CUDA;
    return device == 0 ? ncclSuccess : ncclInvalidArgument;
}

/* NCCL's v3 and v4 take one type, as do v5 and v6. */
static ncclResult_t describe_v4(int device, ncclNetProperties_v4_t *properties)
{
    *properties = (ncclNetProperties_v4_t){.name = "hand", .pciPath = NULL, .maxComms = 1};
    return memory_types(device, &properties->ptrSupport);
}

static ncclResult_t describe_v6(int device, ncclNetProperties_v6_t *properties)
{
    *properties = (ncclNetProperties_v6_t){.name = "hand", .maxComms = 1, .maxRecvs = 1};
    return memory_types(device, &properties->ptrSupport);
}

static ncclResult_t describe(int device, ncclNetProperties_t *properties)
{
    *properties = (ncclNetProperties_t){.name = "hand", .vProps = (ncclNetVDeviceProps_t){0}};
    return memory_types(device, &properties->ptrSupport);
}

const ncclNet_t ncclNetPlugin_v12 = {.name = "Hand", .getProperties = describe};
const ncclGin_v13_t ncclGinPlugin_v13 = {.name = "Hand"};

#define COMMON .name = "Hand", .init = start, .devices = count_devices

const ncclNet_v2_t ncclNetPlugin_v2 = {COMMON, .ptrSupport = memory_types};
const ncclNet_v3_t ncclNetPlugin_v3 = {COMMON, .getProperties = describe_v4};
const ncclNet_v4_t ncclNetPlugin_v4 = {COMMON, .getProperties = describe_v4};
const ncclNet_v5_t ncclNetPlugin_v5 = {COMMON, .getProperties = describe_v6};
const ncclNet_v6_t ncclNetPlugin_v6 = {COMMON, .getProperties = describe_v6};
