#include "backends/nccl/common.h"

#include <stdatomic.h>

#include "backends/log.h"

static _Atomic(ncclDebugLogger_t) host_logger;

static void log_to_host(tenon_log_level_t level, const char *file, int line, const char *message)
{
    ncclDebugLogger_t logger = atomic_load(&host_logger);
    if (level == TENON_LOG_WARNING)
        logger(NCCL_LOG_WARN, (unsigned long)NCCL_ALL, file, line, "NET/%s : %s", transport_name,
               message);
    else
        logger(NCCL_LOG_INFO, NCCL_INIT | NCCL_NET, file, line, "NET/%s : %s", transport_name,
               message);
}

ncclResult_t nccl_backend_start(ncclDebugLogger_t logger)
{
    if (logger) {
        atomic_store(&host_logger, logger);
        tenon_log_to(log_to_host);
    }
    return nccl_backend_result(transport_start());
}

void nccl_backend_stop(void)
{
    transport_stop();
}

ncclResult_t nccl_backend_devices(int *ndev)
{
    *ndev = transport_device_count();
    return ncclSuccess;
}

bool nccl_backend_has_device(int dev)
{
    if (transport_device(dev))
        return true;
    TENON_WARN("there is no device %d: there are %d", dev, transport_device_count());
    return false;
}

ncclResult_t nccl_backend_properties(int dev, ncclNetProperties_v12_t *props)
{
    if (!nccl_backend_has_device(dev))
        return ncclInvalidArgument;
    const transport_device_t *device = transport_device(dev);
    *props = (ncclNetProperties_v12_t){
        .name = (char *)device->name,
        .pciPath = (char *)device->pci_path,
        .guid = device->guid,
        .ptrSupport = (device->memory & TRANSPORT_MEMORY_HOST ? NCCL_PTR_HOST : 0) |
                      (device->memory & TRANSPORT_MEMORY_GPU ? NCCL_PTR_CUDA : 0) |
                      (device->memory & TRANSPORT_MEMORY_DMABUF ? NCCL_PTR_DMABUF : 0),
        .regIsGlobal = device->caches_regions,
        .speed = device->speed,
        .port = device->port,
        .latency = device->latency,
        .maxComms = device->connections,
        .maxRecvs = TRANSPORT_MAX_BUFFERS,
        .netDeviceType = NCCL_NET_DEVICE_HOST,
        .vProps = {.ndevs = 1, .devs = {dev}},
        .maxP2pBytes = TRANSPORT_MAX_BYTES,
        .maxCollBytes = TRANSPORT_MAX_BYTES,
        .maxMultiRequestSize = 1,
        .railId = NCCL_NET_ID_UNDEF,
        .planeId = NCCL_NET_ID_UNDEF,
    };
    return ncclSuccess;
}

ncclResult_t nccl_backend_result(transport_status_t status)
{
    switch (status) {
    case TRANSPORT_OK:
    case TRANSPORT_PENDING:
        return ncclSuccess;
    case TRANSPORT_SYSTEM_ERROR:
        return ncclSystemError;
    case TRANSPORT_PEER_LOST:
        return ncclRemoteError;
    case TRANSPORT_MISMATCH:
    case TRANSPORT_REFUSED:
        return ncclInvalidUsage;
    default:
        return ncclInternalError;
    }
}

ncclResult_t nccl_backend_register(int dev, int type, transport_range_t range,
                                   transport_region_t **region)
{
    if (type != NCCL_PTR_HOST && type != NCCL_PTR_CUDA) {
        TENON_WARN("cannot register memory of the unknown type %d", type);
        return ncclInvalidArgument;
    }
    if (range.memory != TRANSPORT_MEMORY_DMABUF)
        range.memory = type == NCCL_PTR_HOST ? TRANSPORT_MEMORY_HOST : TRANSPORT_MEMORY_GPU;

    const transport_device_t *device = transport_device(dev);
    if (!(device->memory & range.memory)) {
        TENON_WARN("%s cannot register %s", device->name,
                   range.memory == TRANSPORT_MEMORY_DMABUF ? "a dma-buf" : "GPU memory");
        return ncclInvalidArgument;
    }
    transport_region_t *registered = transport_register(dev, &range);
    if (!registered)
        return ncclSystemError;
    *region = registered;
    return ncclSuccess;
}
