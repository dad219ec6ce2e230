/* Sharing device memory between processes. */
#include <dlfcn.h>
#include <execinfo.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/flagcx_device/face.h"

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

flagcxResult_t ipc_get(flagcxIpcMemHandle_t handle, void *memory)
{
    return handle && memory ? result_of(runtime->ipc_export(memory, &handle->native))
                            : flagcxInvalidArgument;
}

/*
 * FlagCX's callers disagree about what opening gives. Most want the byte that was exported. But
 * the one behind sends to a registered buffer adds that byte's offset in its page once more, and
 * would write to the wrong place. Nothing but its name tells it from the others.
 */
static bool caller_wants_the_page(void)
{
    void *frames[8]; /* enough to get past a shim and the tracing layer */
    Dl_info caller;
    for (int i = backtrace(frames, sizeof frames / sizeof *frames); i-- > 0;)
        if (dladdr(frames[i], &caller) && caller.dli_sname &&
            strstr(caller.dli_sname, "flagcxP2pProxyRegister"))
            return true;
    return false;
}

flagcxResult_t ipc_open(flagcxIpcMemHandle_t handle, void **memory)
{
    if (!handle || !memory)
        return flagcxInvalidArgument;
    flagcxResult_t result = result_of(runtime->ipc_open(&handle->native, memory));
    size_t in_page = result ? 0 : (uintptr_t)*memory % (size_t)getpagesize();
    if (in_page && caller_wants_the_page())
        *memory = (char *)*memory - in_page;
    return result;
}

flagcxResult_t ipc_close(void *memory)
{
    return memory ? result_of(runtime->ipc_close(memory)) : flagcxInvalidArgument;
}
