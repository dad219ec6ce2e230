/*
 * Stands in for the headers that plugins copy from NCCL's example. Tenon's other headers share its
 * include path, so it gives way to any other copy unless tenon-nccl.pc has asked for it.
 */
#pragma GCC system_header
#if !defined(TENON_NCCL_HEADERS) && __has_include_next(<nccl/net.h>)
#include_next <nccl/net.h>

/* The copies' own guards, since a vendor's other headers include the copy beside them. */
#elif !defined(NCCL_NET_H_)
#define NCCL_NET_H_
#define NCCL_ERR_H_

#include <stdlib.h>

#include "nccl_gin.h"
#include "nccl_net.h"
#include "nccl_rma.h"

/* Names without a version mean what they do in NCCL 2.30. */
typedef ncclNet_v12_t ncclNet_t;
typedef ncclNetProperties_v12_t ncclNetProperties_t;
typedef ncclNetVDeviceProps_v12_t ncclNetVDeviceProps_t;
typedef ncclNetCommConfig_v12_t ncclNetCommConfig_t;
typedef ncclNetDeviceHandle_v12_t ncclNetDeviceHandle_t;
typedef ncclGin_v11_t ncclGin_t;
#define NCCL_NET_MAX_DEVS_PER_NIC NCCL_NET_MAX_DEVS_PER_NIC_V12

/* What the copies define, and no table needs. */
#define NCCL_NET_MAX_DEVS_PER_NIC_V10 NCCL_NET_MAX_DEVS_PER_NIC_V9
#define NCCL_NET_MAX_DEVS_PER_NIC_V11 NCCL_NET_MAX_DEVS_PER_NIC_V9
#define NCCL_NET_MTU_SIZE 4096
#define NCCL_GIN_MAX_CONNECTIONS 4
#ifndef NCCL_GIN_MAX_PLUGINS
#define NCCL_GIN_MAX_PLUGINS 16
#endif

/* The `type` that a plugin gives to ncclProfilerCallback_t. */
enum {
    ncclProfilerNetEventStart,
    ncclProfilerNetEventStop,
    ncclProfilerNetEventUpdate,
    ncclProfilerNetEventUpdateAndStop,
};

#endif
