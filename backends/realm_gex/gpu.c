#include "backends/realm_gex/gpu.h"

#include <unistd.h>

#include "backends/device/device.h"
#include "backends/log.h"
#include "backends/realm_gex/network.h"

struct gpu {
    const tenon_device_t *runtime; /* NULL unless the network can reach this GPU */
    int index;
    bool by_address;
    bool by_dmabuf;
};

static gpu_t gpus[GPU_VENDOR_COUNT][TENON_MAX_DEVICES];

static const tenon_device_t *runtime_of(gpu_vendor_t vendor)
{
#ifdef TENON_HAVE_CUDA
    if (vendor == GPU_CUDA)
        return &tenon_device_cuda;
#endif
#ifdef TENON_HAVE_HIP
    if (vendor == GPU_HIP)
        return &tenon_device_hip;
#endif
    (void)vendor;
    return NULL;
}

/* The kinds of GPU memory that the network device takes. */
static unsigned network_memory(void)
{
    if (transport_start() != TRANSPORT_OK)
        return 0;
    unsigned memory = transport_device_count() > 0 ? transport_device(NETWORK_DEVICE)->memory : 0;
    transport_stop();
    return memory & (TRANSPORT_MEMORY_GPU | TRANSPORT_MEMORY_DMABUF);
}

bool gpu_probe(gpu_vendor_t vendor)
{
    const tenon_device_t *runtime = runtime_of(vendor);
    unsigned memory = runtime ? network_memory() : 0;
    int count = 0;
    if (!memory || runtime->count(&count) != TENON_DEVICE_OK)
        return false;

    bool any = false;
    for (int i = 0; i < count && i < TENON_MAX_DEVICES; i++) {
        tenon_device_properties_t properties;
        const gpu_t gpu = {
            .runtime = runtime,
            .index = i,
            .by_address = memory & TRANSPORT_MEMORY_GPU,
            .by_dmabuf = (memory & TRANSPORT_MEMORY_DMABUF) &&
                         runtime->properties(i, &properties) == TENON_DEVICE_OK &&
                         properties.has_dmabuf,
        };
        if (gpu.by_address || gpu.by_dmabuf) {
            gpus[vendor][i] = gpu;
            any = true;
        }
    }
    return any;
}

gpu_t *gpu_find(gpu_vendor_t vendor, int index)
{
    bool usable = index >= 0 && index < TENON_MAX_DEVICES && gpus[vendor][index].runtime;
    return usable ? &gpus[vendor][index] : NULL;
}

/* Runtimes export whole pages, and only of the calling thread's device. */
static bool export_dmabuf(const gpu_t *gpu, transport_range_t *range)
{
    const tenon_device_t *runtime = gpu->runtime;
    int way_back;
    if (runtime->enter(gpu->index, &way_back) != TENON_DEVICE_OK)
        return false;

    size_t page = (size_t)getpagesize();
    range->dmabuf_offset = (uintptr_t)range->data % page;
    char *start = (char *)range->data - range->dmabuf_offset;
    size_t size = (range->dmabuf_offset + range->size + page - 1) / page * page;
    tenon_device_status_t status = runtime->dmabuf_export(start, size, &range->dmabuf_fd);
    runtime->leave(way_back);
    return status == TENON_DEVICE_OK;
}

transport_region_t *gpu_register(const gpu_t *gpu, void *data, size_t size)
{
    transport_range_t range = {data, size, TRANSPORT_MEMORY_GPU, .remote = true};
    transport_region_t *region = NULL;
    if (gpu->by_address)
        region = transport_register(NETWORK_DEVICE, &range);
    if (region || !gpu->by_dmabuf)
        return region;

    range.memory = TRANSPORT_MEMORY_DMABUF;
    if (!export_dmabuf(gpu, &range)) {
        TENON_WARN("GPU %d cannot export %zu bytes at %p as a dma-buf", gpu->index, size, data);
        return NULL;
    }
    region = transport_register(NETWORK_DEVICE, &range);
    close(range.dmabuf_fd);
    return region;
}
