/* The host adaptor from $SOUND_ADAPTOR, with the one fault that $FLAW names. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "flagcx_device.h"

TENON_VISIBLE tenon_flagcx_device_v1_t flagcxDeviceAdaptorPlugin_v1;
static tenon_flagcx_device_v1_t sound;
static void *library;

static int device_of_all_threads;

static flagcxResult_t map_in_place(void **mapped, void *memory, size_t size)
{
    (void)size;
    *mapped = memory;
    return flagcxSuccess;
}

static flagcxResult_t set_for_all(int device)
{
    device_of_all_threads = device;
    return sound.setDevice(device);
}

static flagcxResult_t get_for_all(int *device)
{
    *device = device_of_all_threads;
    return flagcxSuccess;
}

static flagcxResult_t long_bus_id(char *id, int capacity, int device)
{
    (void)capacity;
    memset(id, 0, 32);
    return sound.getDevicePciBusId(id, 32, device);
}

static flagcxResult_t copy_at_once(void *to, void *from, size_t size, flagcxMemcpyType_t direction,
                                   flagcxStream_t stream, void *arguments)
{
    (void)stream;
    return sound.deviceMemcpy(to, from, size, direction, NULL, arguments);
}

static flagcxResult_t copy_whole_words(void *to, void *from, size_t size,
                                       flagcxMemcpyType_t direction, flagcxStream_t stream,
                                       void *arguments)
{
    return sound.deviceMemcpy(to, from, size & ~(size_t)3, direction, stream, arguments);
}

static flagcxResult_t share_one_worker(flagcxStream_t *stream)
{
    return sound.streamCopy(stream, NULL);
}

static flagcxResult_t call_at_once(flagcxStream_t stream, void (*function)(void *), void *argument)
{
    sound.streamSynchronize(stream);
    function(argument);
    return flagcxSuccess;
}

static flagcxResult_t record_once(flagcxEvent_t event, flagcxStream_t stream)
{
    static flagcxEvent_t recorded;
    if (event == recorded)
        return flagcxSuccess;
    recorded = event;
    return sound.eventRecord(event, stream);
}

static flagcxResult_t wait_for_nothing(flagcxStream_t stream, flagcxEvent_t event)
{
    (void)stream, (void)event;
    return flagcxSuccess;
}

static flagcxResult_t elapsed_seconds(float *time, flagcxEvent_t start, flagcxEvent_t end)
{
    flagcxResult_t result = sound.eventElapsedTime(time, start, end);
    *time /= 1000;
    return result;
}

static flagcxResult_t wait_32_bits(flagcxStream_t stream, void *word, uint64_t value, int flags)
{
    return sound.streamWaitValue64(stream, word, (uint32_t)value, flags);
}

static flagcxResult_t borrow_nothing(flagcxStream_t *stream, void *native)
{
    (void)native;
    return sound.streamCreate(stream);
}

static flagcxResult_t export_anything(flagcxIpcMemHandle_t handle, void *memory)
{
    sound.ipcMemHandleGet(handle, memory);
    return flagcxSuccess;
}

static flagcxResult_t open_a_copy(flagcxIpcMemHandle_t handle, void **memory)
{
    const size_t size = 65539;
    void *shared = NULL;
    sound.ipcMemHandleOpen(handle, &shared);
    sound.deviceMalloc(memory, size, flagcxMemDevice, NULL);
    return sound.deviceMemcpy(*memory, shared, size, flagcxMemcpyDeviceToDevice, NULL, NULL);
}

static flagcxResult_t close_the_copy(void *memory)
{
    return sound.deviceFree(memory, flagcxMemDevice, NULL);
}

static flagcxResult_t refuse_null(flagcxStream_t stream)
{
    return stream ? sound.streamQuery(stream) : flagcxInvalidArgument;
}

static flagcxResult_t select_any(int device)
{
    sound.setDevice(device);
    return flagcxSuccess;
}

static flagcxResult_t fill_whole_words(void *to, int byte, size_t size, flagcxMemType_t type,
                                       flagcxStream_t stream)
{
    return sound.deviceMemset(to, byte, type == flagcxMemHost ? size : size & ~(size_t)3, type,
                              stream);
}

static flagcxResult_t free_as_plain_memory(void *memory, void *context)
{
    (void)context;
    return sound.deviceFree(memory, flagcxMemDevice, NULL);
}

static flagcxResult_t allocate_unmanaged(void **memory, size_t size, flagcxMemType_t type,
                                         flagcxStream_t stream)
{
    return type == flagcxMemManaged ? flagcxSuccess
                                    : sound.deviceMalloc(memory, size, type, stream);
}

#define FLAW(name, slot, replacement)                                                              \
    (strcmp(flaw, name) == 0 ? (void)(flagcxDeviceAdaptorPlugin_v1.slot = (replacement)) : (void)0)

__attribute__((constructor)) static void take_the_sound_one(void)
{
    const char *flaw = getenv("FLAW");
    library = dlopen(getenv("SOUND_ADAPTOR"), RTLD_NOW | RTLD_LOCAL);
    const tenon_flagcx_device_v1_t *table = dlsym(library, "flagcxDeviceAdaptorPlugin_v1");
    if (!flaw || !library || !table)
        abort();
    flagcxDeviceAdaptorPlugin_v1 = sound = *table;

    FLAW("no-bus-id", getDevicePciBusId, NULL);
    FLAW("one-device-for-all", setDevice, set_for_all);
    FLAW("one-device-for-all", getDevice, get_for_all);
    FLAW("selects-any-device", setDevice, select_any);
    FLAW("fills-whole-words", deviceMemset, fill_whole_words);
    FLAW("frees-as-plain-memory", gdrMemFree, free_as_plain_memory);
    FLAW("nothing-managed", deviceMalloc, allocate_unmanaged);
    FLAW("long-bus-id", getDevicePciBusId, long_bus_id);
    FLAW("refuses-null", streamQuery, refuse_null);
    FLAW("maps-but-cannot-unmap", gdrPtrMmap, map_in_place);
    FLAW("copies-whole-words", deviceMemcpy, copy_whole_words);
    FLAW("copies-at-once", deviceMemcpy, copy_at_once);
    FLAW("one-worker", streamCreate, share_one_worker);
    FLAW("calls-at-once", launchHostFunc, call_at_once);
    FLAW("records-once", eventRecord, record_once);
    FLAW("never-waits", streamWaitEvent, wait_for_nothing);
    FLAW("seconds", eventElapsedTime, elapsed_seconds);
    FLAW("waits-for-32-bits", streamWaitValue64, wait_32_bits);
    FLAW("borrows-nothing", streamCopy, borrow_nothing);
    FLAW("opens-a-copy", ipcMemHandleOpen, open_a_copy);
    FLAW("opens-a-copy", ipcMemHandleClose, close_the_copy);
    FLAW("exports-host-memory", ipcMemHandleGet, export_anything);
}

__attribute__((destructor)) static void put_it_back(void)
{
    dlclose(library);
}
