/* What the parts of the FlagCX device adaptor share. */
#ifndef TENON_BACKENDS_FLAGCX_ADAPTOR_H
#define TENON_BACKENDS_FLAGCX_ADAPTOR_H

#include "backends/device/device.h"
#include "flagcx_device.h"

static const tenon_device_t *const runtime = &TENON_DEVICE;

static inline flagcxResult_t result_of(tenon_device_status_t status)
{
    switch (status) {
    case TENON_DEVICE_OK:
        return flagcxSuccess;
    case TENON_DEVICE_PENDING:
        return flagcxInProgress;
    case TENON_DEVICE_INVALID:
        return flagcxInvalidArgument;
    case TENON_DEVICE_UNSUPPORTED:
        return flagcxNotSupported;
    default:
        return flagcxUnhandledDeviceError;
    }
}

static inline tenon_device_status_t describe_current(tenon_device_properties_t *properties)
{
    int device = 0;
    tenon_device_status_t status = runtime->current(&device);
    return status ? status : runtime->properties(device, properties);
}

/* ipc.c */
flagcxResult_t ipc_create(flagcxIpcMemHandle_t *handle, size_t *size);
flagcxResult_t ipc_free(flagcxIpcMemHandle_t handle);
flagcxResult_t ipc_get(flagcxIpcMemHandle_t handle, void *memory);
flagcxResult_t ipc_open(flagcxIpcMemHandle_t handle, void **memory);
flagcxResult_t ipc_close(void *memory);
/* Device memory that starts a page, as ipc_get requires; and what to release for such memory. */
tenon_device_status_t allocate_shareable(size_t size, void **memory);
void *allocation_of(void *shareable);

/* virtual.c */
flagcxResult_t gdr_alloc(void **memory, size_t size, void *context);
flagcxResult_t gdr_free(void *memory, void *context);
flagcxResult_t phys_alloc(void *memory, size_t size, void **pages, void *shareable,
                          size_t *shareable_size, size_t *mapped_size);
flagcxResult_t phys_free(void *pages);
flagcxResult_t flat_map(void *peers[], int count, int self, void *own_pages, size_t size,
                        void **base);
flagcxResult_t flat_unmap(void *base, size_t size, int count);
flagcxResult_t multicast_supported(int *supported);
flagcxResult_t multicast_create(size_t size, int members, const int *devices, void **group,
                                int *fd);
flagcxResult_t multicast_bind(void *group, int fd, void *pages, size_t size, int rank, int members,
                              void **base, size_t *mapped_size);
flagcxResult_t multicast_teardown(void *base, size_t size);

#endif
