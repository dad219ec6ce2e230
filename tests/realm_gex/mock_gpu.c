/*
 * Linked into a copy of the TCP library: two CUDA devices whose memory is the host's, and a network
 * device that takes the kinds of memory in $MOCK_MEMORY. It prints what is asked of them.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/device/device.h"
#include "backends/transport/transport.h"

static int selected;

static tenon_device_status_t count(int *devices)
{
    *devices = 2;
    return TENON_DEVICE_OK;
}

static tenon_device_status_t select_device(int device)
{
    printf("select %d\n", device);
    selected = device;
    return TENON_DEVICE_OK;
}

static tenon_device_status_t current(int *device)
{
    *device = selected;
    return TENON_DEVICE_OK;
}

static tenon_device_status_t properties(int device, tenon_device_properties_t *found)
{
    (void)device;
    *found = (tenon_device_properties_t){.has_dmabuf = !getenv("MOCK_NO_DMABUF")};
    return TENON_DEVICE_OK;
}

static tenon_device_status_t dmabuf_export(void *memory, size_t size, int *fd)
{
    printf("export %zu bytes at offset %zu of a page\n", size, (size_t)memory % 4096);
    *fd = open("/dev/null", O_RDONLY);
    return TENON_DEVICE_OK;
}

const tenon_device_t tenon_device_cuda = {.count = count,
                                          .select = select_device,
                                          .current = current,
                                          .properties = properties,
                                          .dmabuf_export = dmabuf_export};

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's --wrap
const transport_device_t *__real_transport_device(int index);
transport_region_t *__real_transport_register(int device, const transport_range_t *range);
transport_status_t __real_transport_post(transport_connection_t *connection, transport_op_t *op);

const transport_device_t *__wrap_transport_device(int index)
{
    static transport_device_t device;
    const char *kinds = getenv("MOCK_MEMORY");
    device = *__real_transport_device(index);
    if (kinds)
        device.memory = (unsigned)strtoul(kinds, NULL, 10);
    return &device;
}

transport_region_t *__wrap_transport_register(int device, const transport_range_t *range)
{
    if (range->memory == TRANSPORT_MEMORY_GPU)
        printf("register %zu bytes by address\n", range->size);
    if (range->memory == TRANSPORT_MEMORY_DMABUF)
        printf("register %zu bytes at offset %zu of a dma-buf\n", range->size,
               (size_t)range->dmabuf_offset);
    transport_range_t on_host = *range;
    on_host.memory = TRANSPORT_MEMORY_HOST;
    return __real_transport_register(device, &on_host);
}

transport_status_t __wrap_transport_post(transport_connection_t *connection, transport_op_t *op)
{
    if (op->verb == TRANSPORT_FLUSH)
        printf("flush %zu bytes\n", op->buffers->size);
    return __real_transport_post(connection, op);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
