/*
 * Linked into a copy of the TCP library: a network device that takes the kinds of memory in
 * $MOCK_MEMORY, and prints what is asked of it.
 */
#include <stdio.h>
#include <stdlib.h>

#include "backends/transport/transport.h"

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
