/* Virtual memory and multicast; a part of gpu.c. */
#ifndef TENON_BACKENDS_DEVICE_VIRTUAL_H
#define TENON_BACKENDS_DEVICE_VIRTUAL_H

#include "backends/device/gpu/calls.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): CUDA's addresses and handles are integers */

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
    if (!status)
        *pages = (tenon_pages_t *)created;
    return status;
}

static status_t pages_retain(void *mapped, tenon_pages_t **pages)
{
    int device = 0;
    native_pages_t retained = 0;
    status_t status = virtual_device(&device);
    if (!status)
        status = DRIVE(DRV(MemRetainAllocationHandle), &retained, mapped);
    if (!status)
        *pages = (tenon_pages_t *)retained;
    return status;
}

static status_t pages_release(tenon_pages_t *pages)
{
    return DRIVE(DRV(MemRelease), (native_pages_t)pages);
}

static status_t pages_export(tenon_pages_t *pages, int *fd)
{
    int exported = -1;
    status_t status =
        DRIVE(DRV(MemExportToShareableHandle), &exported, (native_pages_t)pages, FD_HANDLE, 0);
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
    if (!status)
        *pages = (tenon_pages_t *)imported;
    return status;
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
    return DRIVE(DRV(MemUnmap), (native_address_t)address, size);
}

static status_t map(void *address, size_t size, tenon_pages_t *pages)
{
    native_access_t access = {
        .location.type = ON_DEVICE,
        .flags = PICK(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, hipMemAccessFlagsProtReadWrite),
    };
    status_t status = virtual_device(&access.location.id);
    if (!status)
        status = DRIVE(DRV(MemMap), (native_address_t)address, size, 0, (native_pages_t)pages, 0);
    if (status)
        return status;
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
        pages_release((tenon_pages_t *)created);
    else
        *group = (tenon_pages_t *)created;
    return status;
}

static status_t multicast_bind(tenon_pages_t *group, tenon_pages_t *pages, size_t size)
{
    return DRIVE(cuMulticastBindMem, (native_pages_t)group, 0, (native_pages_t)pages, 0, size, 0);
}

#else
#include "backends/device/no_multicast.h"
#endif

/* NOLINTEND(performance-no-int-to-ptr) */

#endif
