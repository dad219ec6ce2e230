/* Virtual memory and multicast; a part of gpu.c. */
#ifndef TENON_BACKENDS_DEVICE_VIRTUAL_H
#define TENON_BACKENDS_DEVICE_VIRTUAL_H

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "backends/device/gpu/calls.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): CUDA's addresses and handles are integers */

/*
 * References and mappings are recorded here. Asked about an address that is not mapped, ROCm 7.1
 * crashes, and whether its answer holds a reference depends on the release.
 */
struct tenon_pages {
    native_pages_t native;
    atomic_int references; /* a mapping holds one, since CUDA exports no dma-buf without it */
};

typedef struct mapping {
    LIST_ENTRY(mapping) link;
    uintptr_t address;
    size_t size;
    tenon_pages_t *pages;
} mapping_t;

static pthread_mutex_t mappings_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, mapping) mappings;

static mapping_t *find_mapping(const void *address)
{
    pthread_mutex_lock(&mappings_lock);
    mapping_t *mapping = LIST_FIRST(&mappings);
    while (mapping && (uintptr_t)address - mapping->address >= mapping->size)
        mapping = LIST_NEXT(mapping, link);
    pthread_mutex_unlock(&mappings_lock);
    return mapping;
}

static bool is_mapped(const void *address)
{
    return find_mapping(address);
}

/* Takes the handle that a call with this status has made. */
static status_t adopt(status_t status, const native_pages_t *native, tenon_pages_t **pages)
{
    if (status)
        return status;
    tenon_pages_t *adopted = malloc(sizeof *adopted);
    if (!adopted) {
        (void)DRIVE(DRV(MemRelease), *native);
        return TENON_DEVICE_NO_MEMORY;
    }
    *adopted = (tenon_pages_t){.native = *native, .references = 1};
    *pages = adopted;
    return TENON_DEVICE_OK;
}

static bool has_virtual_memory(int device)
{
#ifdef TENON_GPU_CUDA
    return has_attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
           has_attribute(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
#else
    /* Earlier runtimes have the calls, but as a beta that passes descriptors in another way. */
    const int rocm_7_1 = 70100000;
    int version = 0, supported = 1;
#if HIP_VERSION_MAJOR >= 6
    if (CALL(hipDeviceGetAttribute, &supported, hipDeviceAttributeVirtualMemoryManagementSupported,
             device))
        return false;
#endif
    (void)device;
    return !CALL(hipRuntimeGetVersion, &version) && version >= rocm_7_1 && supported;
#endif
}

/* The current device, if it has virtual memory. */
static status_t virtual_device(int *device)
{
    status_t status = CALL(RT(GetDevice), device);
    return status || has_virtual_memory(*device) ? status : TENON_DEVICE_UNSUPPORTED;
}

static status_t describe_pages(native_page_properties_t *properties)
{
    int device = 0;
    status_t status = virtual_device(&device);
    *properties = (native_page_properties_t){
        .type = PICK(CU_MEM_ALLOCATION_TYPE_PINNED, hipMemAllocationTypePinned),
        .location = {.type = ON_DEVICE, .id = device},
    };
    properties->PICK(requestedHandleTypes, requestedHandleType) = FD_HANDLE;
#ifdef TENON_GPU_CUDA
    properties->allocFlags.gpuDirectRDMACapable =
        has_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
#endif
    return status;
}

static status_t granularity(size_t *size)
{
    native_page_properties_t properties;
    status_t status = describe_pages(&properties);
    return status ? status
                  : DRIVE(DRV(MemGetAllocationGranularity), size, &properties,
                          PICK(CU_MEM_ALLOC_GRANULARITY_RECOMMENDED,
                               hipMemAllocationGranularityRecommended));
}

static status_t pages_create(size_t size, tenon_pages_t **pages)
{
    native_page_properties_t properties;
    native_pages_t created = 0;
    status_t status = describe_pages(&properties);
    if (!status)
        status = DRIVE(DRV(MemCreate), &created, size, &properties, 0);
    return adopt(status, &created, pages);
}

static status_t pages_retain(void *mapped, tenon_pages_t **pages)
{
    const mapping_t *mapping = find_mapping(mapped);
    if (!mapping)
        return TENON_DEVICE_INVALID;
    mapping->pages->references++;
    *pages = mapping->pages;
    return TENON_DEVICE_OK;
}

static status_t pages_release(tenon_pages_t *pages)
{
    if (--pages->references > 0)
        return TENON_DEVICE_OK;
    status_t status = DRIVE(DRV(MemRelease), pages->native);
    free(pages);
    return status;
}

static status_t pages_export(tenon_pages_t *pages, int *fd)
{
    int exported = -1;
    status_t status =
        DRIVE(DRV(MemExportToShareableHandle), &exported, pages->native, FD_HANDLE, 0);
    if (!status)
        *fd = exported;
    return status;
}

static status_t pages_import(int fd, tenon_pages_t **pages)
{
    int device = 0;
    native_pages_t imported = 0;
    status_t status = virtual_device(&device);
    if (!status)
        status =
            DRIVE(DRV(MemImportFromShareableHandle), &imported, (void *)(intptr_t)fd, FD_HANDLE);
    return adopt(status, &imported, pages);
}

static status_t reserve(size_t size, size_t alignment, void **address)
{
    int device = 0;
    native_address_t reserved = 0;
    status_t status = virtual_device(&device);
    if (!status)
        status = DRIVE(DRV(MemAddressReserve), &reserved, size, alignment, 0, 0);
    if (!status)
        *address = (void *)reserved;
    return status;
}

static status_t unreserve(void *address, size_t size)
{
    return DRIVE(DRV(MemAddressFree), (native_address_t)address, size);
}

static status_t unmap(void *address, size_t size)
{
    mapping_t *mapping = find_mapping(address);
    if (!mapping || mapping->address != (uintptr_t)address || mapping->size != size)
        return TENON_DEVICE_INVALID;
    status_t status = DRIVE(DRV(MemUnmap), (native_address_t)address, size);
    if (status)
        return status;
    pthread_mutex_lock(&mappings_lock);
    LIST_REMOVE(mapping, link);
    pthread_mutex_unlock(&mappings_lock);
    status = pages_release(mapping->pages);
    free(mapping);
    return status;
}

static status_t map(void *address, size_t size, tenon_pages_t *pages)
{
    native_access_t access = {
        .location.type = ON_DEVICE,
        .flags = PICK(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, hipMemAccessFlagsProtReadWrite),
    };
    mapping_t *mapping = malloc(sizeof *mapping);
    status_t status = mapping ? virtual_device(&access.location.id) : TENON_DEVICE_NO_MEMORY;
    if (!status)
        status = DRIVE(DRV(MemMap), (native_address_t)address, size, 0, pages->native, 0);
    if (status) {
        free(mapping);
        return status;
    }
    *mapping = (mapping_t){.address = (uintptr_t)address, .size = size, .pages = pages};
    pages->references++;
    pthread_mutex_lock(&mappings_lock);
    LIST_INSERT_HEAD(&mappings, mapping, link);
    pthread_mutex_unlock(&mappings_lock);

    status = DRIVE(DRV(MemSetAccess), (native_address_t)address, size, &access, 1);
    if (status)
        unmap(address, size);
    return status;
}

#ifdef TENON_GPU_CUDA

static CUmulticastObjectProp describe_group(size_t size, int members)
{
    return (CUmulticastObjectProp){
        .numDevices = (unsigned)members, .size = size, .handleTypes = FD_HANDLE};
}

static status_t multicast_granularity(size_t size, int members, size_t *granularity)
{
    CUmulticastObjectProp properties = describe_group(size, members);
    return DRIVE(cuMulticastGetGranularity, granularity, &properties,
                 CU_MULTICAST_GRANULARITY_RECOMMENDED);
}

static status_t multicast_create(size_t size, int members, const int *devices,
                                 tenon_pages_t **group)
{
    CUmulticastObjectProp properties = describe_group(size, members);
    native_pages_t created = 0;
    status_t status = DRIVE(cuMulticastCreate, &created, &properties);
    if (status)
        return status;
    for (int i = 0; i < members && !status; i++) {
        CUdevice member = 0;
        status = DRIVE(cuDeviceGet, &member, devices[i]);
        if (!status)
            status = DRIVE(cuMulticastAddDevice, created, member);
    }
    if (status)
        (void)DRIVE(cuMemRelease, created);
    return adopt(status, &created, group);
}

static status_t multicast_bind(tenon_pages_t *group, tenon_pages_t *pages, size_t size)
{
    return DRIVE(cuMulticastBindMem, group->native, 0, pages->native, 0, size, 0);
}

#else
#include "backends/device/no_multicast.h"
#endif

/* NOLINTEND(performance-no-int-to-ptr) */

#endif
