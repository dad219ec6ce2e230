/* The rules for FlagCX device adaptors, and those of them that are about devices. */
#include "suites/flagcx_device/suite.h"

#include <pthread.h>
#include <string.h>

/* The sizes of FlagCX's own buffers. */
#define VENDOR_SIZE 128
#define BUS_ID_SIZE 17

static int count_devices(void)
{
    int count = 0;
    CALL_OK(getDeviceCount, .count = OUTPUT(count));
    CHECK(count >= 0, "gave a count of %d", count);
    return count;
}

void start_adaptor(void)
{
    int count = count_devices();
    if (count == 0)
        check_skip("the plugin has no devices");
    if (check->device >= count)
        check_skip("there is no device %d: the plugin has %d", check->device, count);
    CALL_OK(setDevice, .dev = check->device);
}

flagcxStream_t new_stream(void)
{
    flagcxStream_t stream = NULL;
    CALL_OK(streamCreate, .stream = &stream);
    CHECK(stream, "succeeded, but gave no stream");
    return stream;
}

void *new_memory(flagcxMemType_t type)
{
    void *memory = NULL;
    CALL_OK(deviceMalloc, .ptr = &memory, .size = BUFFER_SIZE, .type = type);
    CHECK(memory, "succeeded, but gave no memory of type %d", type);
    return memory;
}

void write_pattern(void *memory, unsigned seed)
{
    void *source = check_buffer(BUFFER_SIZE, "the source");
    check_fill(source, BUFFER_SIZE, seed);
    CALL_OK(deviceMemcpy, .dst = memory, .src = source, .size = BUFFER_SIZE,
            .type = flagcxMemcpyHostToDevice);
    /* CUDA's plain copy may return once it has staged the bytes. */
    CALL_OK(deviceSynchronize);
    check_release(source);
}

void expect_pattern(void *memory, unsigned seed, const char *name)
{
    void *seen = check_buffer(BUFFER_SIZE, "the destination");
    CALL_OK(deviceMemcpy, .dst = seen, .src = memory, .size = BUFFER_SIZE,
            .type = flagcxMemcpyDeviceToHost);
    check_filled(seen, BUFFER_SIZE, seed, name);
    check_release(seen);
}

static void devices(void)
{
    start_adaptor();
    check_suffices();
    char *vendor = check_buffer(VENDOR_SIZE, "the vendor");
    CALL_OK(getVendor, .vendor = vendor);
    CHECK(memchr(vendor, '\0', VENDOR_SIZE) && vendor[0], "gave no terminated name");
    int device = -1;
    CALL_OK(getDevice, .dev = &device);
    CHECK(device == check->device, "gave device %d after setDevice(%d)", device, check->device);
    int past_the_last = count_devices();
    CHECK(CALL(setDevice, .dev = past_the_last) != flagcxSuccess,
          "accepted device %d, which does not exist", past_the_last);
}

static void *select_second_device(void *unused)
{
    CALL_OK(setDevice, .dev = 1);
    return unused;
}

static void device_per_thread(void)
{
    start_adaptor();
    if (count_devices() < 2)
        check_skip("it takes two devices");
    CALL_OK(setDevice, .dev = 0);
    pthread_t thread;
    if (pthread_create(&thread, NULL, select_second_device, NULL) != 0)
        check_skip("no thread can be started");
    pthread_join(thread, NULL);
    int device = -1;
    CALL_OK(getDevice, .dev = &device);
    CHECK(device == 0, "gave device %d, which another thread had selected", device);
}

static void bus_ids(void)
{
    start_adaptor();
    for (int device = 0, count = count_devices(); device < count; device++) {
        char *id = check_buffer(BUS_ID_SIZE, "the bus id");
        CALL_OK(getDevicePciBusId, .pciBusId = id, .len = BUS_ID_SIZE, .dev = device);
        CHECK(memchr(id, '\0', BUS_ID_SIZE) && strchr(id, ':') &&
                  id[strspn(id, "0123456789abcdefABCDEF:.")] == '\0',
              "gave no id of the form 0000:3b:00.0");
        int found = -1;
        CALL_OK(getDeviceByPciBusId, .dev = &found, .pciBusId = id);
        CHECK(found == device, "gave device %d for %s, the id of device %d", found, id, device);
    }
}

static void null_handles(void)
{
    start_adaptor();
    CALL_OK(streamSynchronize, .stream = NULL);
    CALL_OK(streamQuery, .stream = NULL);
    CALL_OK(streamWaitEvent, .stream = NULL, .event = NULL);
    CALL_OK(streamDestroy, .stream = NULL);
    CALL_OK(streamFree, .stream = NULL);
    CALL_OK(eventRecord, .event = NULL, .stream = NULL);
    CALL_OK(eventSynchronize, .event = NULL);
    CALL_OK(eventQuery, .event = NULL);
    CALL_OK(eventDestroy, .event = NULL);
    CALL_OK(ipcMemHandleFree, .handle = NULL);
    CALL_OK(gdrMemFree, .ptr = NULL, .memHandle = NULL);
}

static void optional_pairs(void)
{
    start_adaptor();
    check_enter("gdrPtrMmap");
    CHECK(HAS(gdrPtrMmap) == HAS(gdrPtrMunmap), "only one of it and gdrPtrMunmap is set");
    bool supported = false;
    if (HAS(dmaSupport) && CALL(dmaSupport, .dmaBufferSupport = &supported) == flagcxSuccess)
        CHECK(!supported || HAS(getHandleForAddressRange),
              "said yes, but getHandleForAddressRange is empty");
}

static const check_rule_t rules[] = {
    {"devices", "There is a vendor, and setDevice takes exactly the devices that are counted.",
     devices, .essential = true},
    {"device-per-thread", "Each thread has its own current device.", .run = device_per_thread},
    {"bus-ids", "A device's bus id fits in 17 bytes, and leads back to that device.",
     .run = bus_ids},
    {"null-handles", "A NULL stream, event or handle succeeds where FlagCX passes one.",
     .run = null_handles},
    {"optional-pairs", "An optional slot comes with the one that FlagCX then calls.",
     .run = optional_pairs},
    {"copies", "A copy with no stream moves exactly its bytes, in each direction.", .run = copies},
    {"memory-kinds", "Host, device and managed memory can each be allocated, filled and freed.",
     .run = memory_kinds, .needs = "copies"},
    {"fills", "deviceMemset fills its bytes, and host memory at once.", .run = fills,
     .needs = "copies"},
    {"nic-memory", "gdrMemAlloc gives device memory, and gdrMemFree takes it with no size.",
     .run = nic_memory, .needs = "copies"},
    {"stream-order", "A stream runs copies, fills and host functions in order.", stream_order,
     .typical = true, .needs = "copies"},
    {"blocking-host-function",
     "While a host function blocks, it holds its own stream and no other.",
     .run = blocking_host_function, .needs = "copies"},
    {"events-recorded-again", "An event follows its latest recording, and a query never blocks.",
     events_recorded_again, .typical = true},
    {"stream-waits-for-event", "A stream waits for the recording that the event had at the time.",
     .run = stream_waits_for_event, .needs = "copies"},
    {"elapsed-time", "eventElapsedTime is in progress, then in milliseconds, or is not supported.",
     .run = elapsed_time},
    {"stream-values", "A stream waits until a word is at least a value, or that is not supported.",
     .run = stream_values, .needs = "copies"},
    {"borrowed-stream", "A stream starts with its native handle, which streamCopy borrows.",
     .run = borrowed_stream},
    {"ipc", "Another process opens device memory from a copy of the handle's bytes.",
     ipc_between_processes, .ranks = 2, .needs = "copies"},
    {"ipc-refuses-host-memory", "ipcMemHandleGet fails for host memory, pinned or not.",
     .run = ipc_refuses_host_memory},
    {"registered-memory", "The device can reach host memory that was registered.",
     registered_memory, .since = 2, .needs = "copies"},
    {"symmetric-window", "A flat window shows each peer's memory in its own part.",
     symmetric_window, .since = 3, .needs = "copies"},
};

static void describe_device(int device)
{
    check_value_t properties = STRUCT(getDeviceProperties, props);
    char vendor[VENDOR_SIZE] = "", id[VENDOR_SIZE] = "";
    CALL_OK(getVendor, .vendor = LEND(vendor));
    if (HAS(getDeviceProperties))
        CALL(getDeviceProperties, .props = properties.data, .dev = device);
    CALL(getDevicePciBusId, .pciBusId = LEND(id), .len = sizeof id, .dev = device);
    check_describe_string("name", check_get_string(properties, "name"));
    check_describe_string("vendor", vendor);
    check_describe_string("pciBusId", id);
}

const check_suite_t tenon_suite = {CHECK_RULES(rules), .count_devices = count_devices,
                                   .describe_device = describe_device};
