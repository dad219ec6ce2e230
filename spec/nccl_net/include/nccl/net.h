/* Lets a plugin that includes NCCL's example header build against Tenon's, unchanged. */
#ifndef TENON_NCCL_NET_COMPAT_H
#define TENON_NCCL_NET_COMPAT_H

#include <stdlib.h>

#include "nccl_net.h"

typedef ncclNetDeviceHandle_v7_t ncclNetDeviceHandle_t;

#endif
