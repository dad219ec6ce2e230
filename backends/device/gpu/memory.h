/* Allocating, finding and copying memory; a part of gpu.c. */
#ifndef TENON_BACKENDS_DEVICE_MEMORY_H
#define TENON_BACKENDS_DEVICE_MEMORY_H

#include "backends/device/gpu/calls.h"

static status_t allocate(tenon_memory_kind_t kind, size_t size, void **memory)
{
    void *made = NULL;
    if (size == 0 && kind != TENON_MEMORY_PAGEABLE)
        return give(TENON_DEVICE_OK, &made, memory);
    switch (kind) {
    case TENON_MEMORY_PINNED:
        return give(CALL(HOST_ALLOCATE, &made, size, PINNED_FOR_ALL), &made, memory);
    case TENON_MEMORY_DEVICE:
        return give(CALL(RT(Malloc), &made, size), &made, memory);
    case TENON_MEMORY_MANAGED:
        return give(CALL(RT(MallocManaged), &made, size, RT(MemAttachGlobal)), &made, memory);
    default:
        return TENON_DEVICE_INVALID;
    }
}

static status_t release(tenon_memory_kind_t kind, void *memory)
{
    if (!memory)
        return TENON_DEVICE_OK;
    return kind == TENON_MEMORY_PINNED ? CALL(HOST_FREE, memory) : CALL(RT(Free), memory);
}

static status_t allocate_in_order(size_t size, tenon_stream_t *stream, void **memory)
{
    void *made = NULL;
    return give(size ? CALL(RT(MallocAsync), &made, size, (native_stream_t)stream)
                     : TENON_DEVICE_OK,
                &made, memory);
}

static status_t release_in_order(void *memory, tenon_stream_t *stream)
{
    return memory ? CALL(RT(FreeAsync), memory, (native_stream_t)stream) : TENON_DEVICE_OK;
}

static status_t pin(void *memory, size_t size)
{
    return CALL(RT(HostRegister), memory, size, RT(HostRegisterPortable) | RT(HostRegisterMapped));
}

static status_t unpin(void *memory)
{
    return CALL(RT(HostUnregister), memory);
}

static status_t device_address(void *pinned, void **address)
{
    void *found = NULL;
    return give(CALL(RT(HostGetDevicePointer), &found, pinned, 0), &found, address);
}

static tenon_memory_kind_t kind_of(const native_attributes_t *attributes)
{
#if defined TENON_GPU_CUDA || HIP_VERSION_MAJOR >= 6
    int type = attributes->type;
#else
    int type = attributes->memoryType;
#endif
    if (PICK(type == cudaMemoryTypeManaged, attributes->isManaged))
        return TENON_MEMORY_MANAGED;
    if (type == RT(MemoryTypeDevice))
        return TENON_MEMORY_DEVICE;
    return type == RT(MemoryTypeHost) ? TENON_MEMORY_PINNED : TENON_MEMORY_PAGEABLE;
}

static tenon_place_t place_of(const native_attributes_t *attributes)
{
    tenon_memory_kind_t kind = kind_of(attributes);
    return (tenon_place_t){kind, kind == TENON_MEMORY_DEVICE ? attributes->device : -1};
}

static status_t locate(const void *address, tenon_place_t *place)
{
    native_attributes_t attributes = {0};
    status_t status = CALL(RT(PointerGetAttributes), &attributes, address);
    /* Before ROCm 6, an unknown address is an error. */
    if (status && status != TENON_DEVICE_INVALID)
        return status;
    *place = status ? (tenon_place_t){TENON_MEMORY_PAGEABLE, -1} : place_of(&attributes);
    return TENON_DEVICE_OK;
}

/* Another size means another release's struct, whose numbers may mean something else. */
static status_t interpret(const void *attributes, size_t size, tenon_place_t *place)
{
    native_attributes_t aligned;
    if (size != sizeof aligned)
        return TENON_DEVICE_UNSUPPORTED;
    memcpy(&aligned, attributes, size);
    *place = place_of(&aligned);
    return TENON_DEVICE_OK;
}

static status_t bounds(const void *address, void **base, size_t *size)
{
    native_address_t start = 0;
    size_t length = 0;
    status_t status = DRIVE(DRV(MemGetAddressRange), &start, &length, (native_address_t)address);
#ifdef TENON_GPU_CUDA
    /* That call is documented for device memory only. This one gives 0 for what it does not know.
     */
    CUpointer_attribute range[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *answers[] = {&start, &length};
    if (status == TENON_DEVICE_INVALID &&
        !DRIVE(cuPointerGetAttributes, 2, range, answers, (native_address_t)address) && length)
        status = TENON_DEVICE_OK;
#endif
    if (!status) {
        *base = (void *)start; // NOLINT(performance-no-int-to-ptr): CUDA's addresses are integers
        *size = length;
    }
    return status;
}

static status_t copy(void *to, const void *from, size_t size, tenon_stream_t *stream)
{
    if (size == 0)
        return TENON_DEVICE_OK;
    return CALL(RT(MemcpyAsync), to, from, size, RT(MemcpyDefault), (native_stream_t)stream);
}

static status_t fill(void *to, int byte, size_t size, tenon_stream_t *stream)
{
    return size ? CALL(RT(MemsetAsync), to, byte, size, (native_stream_t)stream) : TENON_DEVICE_OK;
}

#endif
