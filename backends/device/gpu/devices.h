/* Finding devices, and moving between them; a part of gpu.c. */
#ifndef TENON_BACKENDS_DEVICE_DEVICES_H
#define TENON_BACKENDS_DEVICE_DEVICES_H

#include "backends/device/gpu/calls.h"
#include "backends/device/gpu/virtual.h"

static status_t count_devices(int *count)
{
    int found = 0;
    if (begin_call()) {
        int result = (int)api.RT(GetDeviceCount)(&found);
        if (result == RT(ErrorNoDevice) || result == RT(ErrorInsufficientDriver) ||
            result == PICK(cudaErrorStubLibrary, hipErrorInvalidDevice)) {
            TENON_INFO("no GPU can be used: %s", api.RT(GetErrorString)(result));
            clear_own_error();
            found = 0;
        } else if (from_runtime(result, STRING(RT(GetDeviceCount)))) {
            return TENON_DEVICE_FAILED;
        }
    } else if (runtime_state == RUNTIME_UNFIT) {
        return TENON_DEVICE_FAILED;
    }
    *count = found < TENON_MAX_DEVICES ? found : TENON_MAX_DEVICES;
    return TENON_DEVICE_OK;
}

static status_t select_device(int device)
{
    return device < TENON_MAX_DEVICES ? CALL(RT(SetDevice), device) : TENON_DEVICE_INVALID;
}

static status_t current_device(int *device)
{
    int current = 0;
    status_t status = CALL(RT(GetDevice), &current);
    if (!status && current >= TENON_MAX_DEVICES)
        return TENON_DEVICE_UNSUPPORTED;
    if (!status)
        *device = current;
    return status;
}

#define STAYED (-1)

#ifdef TENON_GPU_CUDA

/* The context that the runtime uses. Like the runtime, this keeps it for good. */
static status_t find_context(int device, CUcontext *context)
{
    static _Atomic(CUcontext) contexts[TENON_MAX_DEVICES];
    if (device < 0 || device >= TENON_MAX_DEVICES)
        return TENON_DEVICE_INVALID;
    if ((*context = contexts[device]))
        return TENON_DEVICE_OK;
    CUdevice handle = 0;
    status_t status = DRIVE_UNBOUND(cuDeviceGet, &handle, device);
    if (!status)
        status = DRIVE_UNBOUND(cuDevicePrimaryCtxRetain, context, handle);
    if (!status)
        contexts[device] = *context;
    return status;
}

/* The runtime follows the driver's context, and popping one can leave a thread with none again. */
static status_t enter(int device, int *way_back)
{
    CUcontext context = NULL;
    int current = -1;
    status_t status = DRIVE_UNBOUND(cuCtxGetCurrent, &context);
    if (!status && context)
        status = current_device(&current);
    bool stays = context && current == device;
    if (!status && !stays)
        status = find_context(device, &context);
    if (!status && !stays)
        status = DRIVE_UNBOUND(cuCtxPushCurrent, context);
    if (!status)
        *way_back = stays ? STAYED : device;
    return status;
}

static void leave(int way_back)
{
    CUcontext popped = NULL;
    if (way_back != STAYED)
        (void)DRIVE_UNBOUND(cuCtxPopCurrent, &popped);
}

/* By the driver, whose "already enabled" does not replace the application's last error. */
static status_t enable_peer(int peer)
{
    CUcontext context = NULL;
    status_t status = find_context(peer, &context);
    return status ? status : DRIVE(cuCtxEnablePeerAccess, context, 0);
}

#else

static status_t enter(int device, int *way_back)
{
    int current = 0;
    status_t status = current_device(&current);
    if (!status && current != device)
        status = select_device(device);
    if (!status)
        *way_back = current == device ? STAYED : current;
    return status;
}

static void leave(int way_back)
{
    if (way_back != STAYED)
        select_device(way_back);
}

static status_t enable_peer(int peer)
{
    return CALL(hipDeviceEnablePeerAccess, peer, 0);
}

#endif

static status_t describe(int device, tenon_device_properties_t *properties)
{
    tenon_device_properties_t found = {0};
    status_t status = CALL(RT(DeviceGetAttribute), &found.pci_domain,
                           PICK(cudaDevAttrPciDomainId, hipDeviceAttributePciDomainID), device);
    if (!status)
        status = CALL(RT(DeviceGetAttribute), &found.pci_bus,
                      PICK(cudaDevAttrPciBusId, hipDeviceAttributePciBusId), device);
    if (!status)
        status = CALL(RT(DeviceGetAttribute), &found.pci_device,
                      PICK(cudaDevAttrPciDeviceId, hipDeviceAttributePciDeviceId), device);
    if (status)
        return status;

    native_device_t handle = 0;
    status = DRIVE_UNBOUND(DRV(DeviceGet), &handle, device);
    if (!status)
        status = DRIVE_UNBOUND(DRV(DeviceGetName), found.name, sizeof found.name - 1, handle);
    if (status)
        return status;
    found.has_virtual_memory = has_virtual_memory(device);
    found.has_multicast =
        PICK(has_attribute(device, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED), false);
    found.has_dmabuf = api.DRV(MemGetHandleForAddressRange) &&
                       PICK(has_attribute(device, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED), true);
    *properties = found;
    return TENON_DEVICE_OK;
}

static status_t synchronize(void)
{
    return CALL(RT(DeviceSynchronize), );
}

static status_t reach_peer(int peer)
{
    int device = 0, possible = 0;
    status_t status = current_device(&device);
    if (status || device == peer)
        return status;
    status = CALL(RT(DeviceCanAccessPeer), &possible, device, peer);
    if (status)
        return status;
    return possible ? enable_peer(peer) : TENON_DEVICE_UNSUPPORTED;
}

static status_t take_error(void)
{
    return is_open() && api.RT(GetLastError)() ? TENON_DEVICE_FAILED : TENON_DEVICE_OK;
}

#endif
