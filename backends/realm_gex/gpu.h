/* GPU memory, where both a GPU runtime and the network device can handle it. */
#ifndef TENON_REALM_GEX_GPU_H
#define TENON_REALM_GEX_GPU_H

#include "backends/transport/transport.h"

typedef enum {
    GPU_CUDA,
    GPU_HIP,
    GPU_VENDOR_COUNT
} gpu_vendor_t;

typedef struct gpu gpu_t;

/* Comes first. Whether that vendor has GPUs here whose memory can be registered. */
bool gpu_probe(gpu_vendor_t vendor);

/* NULL if there is no such usable GPU. */
gpu_t *gpu_find(gpu_vendor_t vendor, int index);

transport_region_t *gpu_register(const gpu_t *gpu, void *data, size_t size);

#endif
