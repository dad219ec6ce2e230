/* Sharing device memory between processes. */
#include <stdlib.h>
#include <unistd.h>

#include "backends/flagcx_device/adaptor.h"

struct flagcxIpcMemHandle {
    tenon_ipc_handle_t native;
};

flagcxResult_t ipc_create(flagcxIpcMemHandle_t *handle, size_t *size)
{
    if (!handle)
        return flagcxInvalidArgument;
    *handle = calloc(1, sizeof **handle);
    if (size)
        *size = sizeof **handle;
    return *handle ? flagcxSuccess : flagcxSystemError;
}

flagcxResult_t ipc_free(flagcxIpcMemHandle_t handle)
{
    free(handle);
    return flagcxSuccess;
}

static size_t offset_in_page(const void *memory)
{
    return (uintptr_t)memory % (size_t)getpagesize();
}

/*
 * FlagCX's callers disagree about what opening gives. Sends to a registered buffer take it for the
 * start of the buffer's page, and the others for the byte that was exported. So only the start of a
 * page is exported. Refused, a send asks again for the page, and the others do without IPC.
 */
flagcxResult_t ipc_get(flagcxIpcMemHandle_t handle, void *memory)
{
    if (!handle || !memory || offset_in_page(memory))
        return flagcxInvalidArgument;
    return result_of(runtime->ipc_export(memory, &handle->native));
}

flagcxResult_t ipc_open(flagcxIpcMemHandle_t handle, void **memory)
{
    return handle && memory ? result_of(runtime->ipc_open(&handle->native, memory))
                            : flagcxInvalidArgument;
}

flagcxResult_t ipc_close(void *memory)
{
    return memory ? result_of(runtime->ipc_close(memory)) : flagcxInvalidArgument;
}

static char *next_page(char *memory)
{
    return offset_in_page(memory) ? memory - offset_in_page(memory) + getpagesize() : memory;
}

/* CUDA aligns a small allocation only to 256 bytes. */
tenon_device_status_t allocate_shareable(size_t size, void **memory)
{
    void *made = NULL;
    tenon_device_status_t status = runtime->allocate(TENON_MEMORY_DEVICE, size, &made);
    if (!status && offset_in_page(made)) {
        runtime->release(TENON_MEMORY_DEVICE, made);
        status = runtime->allocate(TENON_MEMORY_DEVICE, size + (size_t)getpagesize(), &made);
    }
    if (!status)
        *memory = next_page(made);
    return status;
}

void *allocation_of(void *shareable)
{
    void *base = NULL;
    size_t size = 0;
    bool was_moved = shareable && !offset_in_page(shareable) &&
                     !runtime->bounds(shareable, &base, &size) && next_page(base) == shareable;
    return was_moved ? base : shareable;
}
