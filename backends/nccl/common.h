/* What NCCL's net and RMA plugins share: the logger, the devices, registration and results. */
#ifndef TENON_BACKENDS_NCCL_NET_COMMON_H
#define TENON_BACKENDS_NCCL_NET_COMMON_H

#include "backends/transport/transport.h"
#include "nccl_net.h"

/* net.c. FlagCX's net adaptor is built on it too. */
extern const ncclNet_v12_t nccl_backend_net;

/* Counted, like transport_start. With a NULL logger, warnings go to stderr. */
ncclResult_t nccl_backend_start(ncclDebugLogger_t logger);
void nccl_backend_stop(void);

ncclResult_t nccl_backend_devices(int *ndev);
ncclResult_t nccl_backend_properties(int dev, ncclNetProperties_v12_t *props);

/* Warns if there is no such device. */
bool nccl_backend_has_device(int dev);

/* Success for OK and PENDING. */
ncclResult_t nccl_backend_result(transport_status_t status);

/* `type` is NCCL_PTR_HOST or NCCL_PTR_CUDA, and sets `range.memory` unless that is DMABUF. */
ncclResult_t nccl_backend_register(int dev, int type, transport_range_t range,
                                   transport_region_t **region);

#endif
