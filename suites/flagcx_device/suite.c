/* The rules for FlagCX device adaptors, and those of them that are about devices. */
#include "suites/flagcx_device/suite.h"

#include <pthread.h>
#include <string.h>

/* The sizes of FlagCX's own buffers. */
#define VENDOR_SIZE 128
#define BUS_ID_SIZE 17

static int count_devices(const adaptor_t *adaptor)
{
    int *count = check_buffer(sizeof *count, "the count");
    CHECK_OK(adaptor, getDeviceCount, count);
    CHECK(!check_unwritten(count, sizeof *count), "succeeded, but did not write the count");
    CHECK(*count >= 0, "gave a count of %d", *count);
    return *count;
}

const adaptor_t *start_adaptor(const check_t *check)
{
    const adaptor_t *adaptor = check_table_as(check, 4);
    int count = count_devices(adaptor);
    if (count == 0)
        check_skip("the plugin has no devices");
    if (check->device >= count)
        check_skip("there is no device %d: the plugin has %d", check->device, count);
    CHECK_OK(adaptor, setDevice, check->device);
    return adaptor;
}

flagcxStream_t new_stream(const adaptor_t *adaptor)
{
    flagcxStream_t stream = NULL;
    CHECK_OK(adaptor, streamCreate, &stream);
    CHECK(stream, "succeeded, but gave no stream");
    return stream;
}

void *new_memory(const adaptor_t *adaptor, flagcxMemType_t type)
{
    void *memory = NULL;
    CHECK_OK(adaptor, deviceMalloc, &memory, BUFFER_SIZE, type, NULL);
    CHECK(memory, "succeeded, but gave no memory of type %d", type);
    return memory;
}

void write_pattern(const adaptor_t *adaptor, void *memory, unsigned seed)
{
    void *source = check_buffer(BUFFER_SIZE, "the source");
    check_fill(source, BUFFER_SIZE, seed);
    CHECK_OK(adaptor, deviceMemcpy, memory, source, BUFFER_SIZE, flagcxMemcpyHostToDevice, NULL,
             NULL);
    /* CUDA's plain copy may return once it has staged the bytes. */
    CHECK_OK(adaptor, deviceSynchronize, );
    check_release(source);
}

void expect_pattern(const adaptor_t *adaptor, void *memory, unsigned seed, const char *name)
{
    void *seen = check_buffer(BUFFER_SIZE, "the destination");
    CHECK_OK(adaptor, deviceMemcpy, seen, memory, BUFFER_SIZE, flagcxMemcpyDeviceToHost, NULL,
             NULL);
    check_filled(seen, BUFFER_SIZE, seed, name);
    check_release(seen);
}

static void devices(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    char *vendor = check_buffer(VENDOR_SIZE, "the vendor");
    CHECK_OK(adaptor, getVendor, vendor);
    CHECK(memchr(vendor, '\0', VENDOR_SIZE) && vendor[0], "gave no terminated name");
    int device = -1;
    CHECK_OK(adaptor, getDevice, &device);
    CHECK(device == check->device, "gave device %d after setDevice(%d)", device, check->device);
    int past_the_last = count_devices(adaptor);
    CHECK(CHECK_CALL(adaptor, setDevice, past_the_last) != flagcxSuccess,
          "accepted device %d, which does not exist", past_the_last);
}

static void *select_second_device(void *table)
{
    const adaptor_t *adaptor = table;
    CHECK_OK(adaptor, setDevice, 1);
    return NULL;
}

static void device_per_thread(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    if (count_devices(adaptor) < 2)
        check_skip("it takes two devices");
    CHECK_OK(adaptor, setDevice, 0);
    pthread_t thread;
    if (pthread_create(&thread, NULL, select_second_device, (void *)adaptor) != 0)
        check_skip("no thread can be started");
    pthread_join(thread, NULL);
    int device = -1;
    CHECK_OK(adaptor, getDevice, &device);
    CHECK(device == 0, "gave device %d, which another thread had selected", device);
}

static void bus_ids(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    for (int device = 0, count = count_devices(adaptor); device < count; device++) {
        char *id = check_buffer(BUS_ID_SIZE, "the bus id");
        CHECK_OK(adaptor, getDevicePciBusId, id, BUS_ID_SIZE, device);
        CHECK(memchr(id, '\0', BUS_ID_SIZE) && strchr(id, ':') &&
                  id[strspn(id, "0123456789abcdefABCDEF:.")] == '\0',
              "gave no id of the form 0000:3b:00.0");
        int found = -1;
        CHECK_OK(adaptor, getDeviceByPciBusId, &found, id);
        CHECK(found == device, "gave device %d for %s, the id of device %d", found, id, device);
    }
}

static void null_handles(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    CHECK_OK(adaptor, streamSynchronize, NULL);
    CHECK_OK(adaptor, streamQuery, NULL);
    CHECK_OK(adaptor, streamWaitEvent, NULL, NULL);
    CHECK_OK(adaptor, streamDestroy, NULL);
    CHECK_OK(adaptor, streamFree, NULL);
    CHECK_OK(adaptor, eventRecord, NULL, NULL);
    CHECK_OK(adaptor, eventSynchronize, NULL);
    CHECK_OK(adaptor, eventQuery, NULL);
    CHECK_OK(adaptor, eventDestroy, NULL);
    CHECK_OK(adaptor, ipcMemHandleFree, NULL);
    CHECK_OK(adaptor, gdrMemFree, NULL, NULL);
}

static void optional_pairs(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    check_enter("gdrPtrMmap");
    CHECK(!adaptor->gdrPtrMmap == !adaptor->gdrPtrMunmap, "only one of it and gdrPtrMunmap is set");
    bool supported = false;
    if (adaptor->dmaSupport && CHECK_CALL(adaptor, dmaSupport, &supported) == flagcxSuccess)
        CHECK(!supported || adaptor->getHandleForAddressRange,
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
    {"copies", "A copy with no stream moves exactly its bytes, in each direction.", copies,
     .essential = true},
    {"fills", "deviceMemset fills its bytes, and host memory at once.", .run = fills},
    {"nic-memory", "gdrMemAlloc gives device memory, and gdrMemFree takes it with no size.",
     .run = nic_memory},
    {"stream-order", "A stream runs copies, fills and host functions in order.", stream_order,
     .typical = true},
    {"blocking-host-function",
     "While a host function blocks, it holds its own stream and no other.",
     .run = blocking_host_function},
    {"events-recorded-again", "An event follows its latest recording, and a query never blocks.",
     events_recorded_again, .typical = true},
    {"stream-waits-for-event", "A stream waits for the recording that the event had at the time.",
     .run = stream_waits_for_event},
    {"elapsed-time", "eventElapsedTime is in progress, then in milliseconds, or is not supported.",
     .run = elapsed_time},
    {"stream-values", "A stream waits until a word is at least a value, or that is not supported.",
     .run = stream_values},
    {"borrowed-stream", "A stream starts with its native handle, which streamCopy borrows.",
     .run = borrowed_stream},
    {"ipc", "Another process opens device memory from a copy of the handle's bytes.",
     ipc_between_processes, .ranks = 2},
    {"ipc-refuses-host-memory", "ipcMemHandleGet fails for host memory, pinned or not.",
     .run = ipc_refuses_host_memory},
    {"registered-memory", "The device can reach host memory that was registered.",
     registered_memory, .since = 2},
    {"symmetric-window", "A flat window shows each peer's memory in its own part.",
     symmetric_window, .since = 3},
};

const check_suite_t flagcx_device_suite = {
    .family = "flagcx_device", .rules = rules, .rule_count = sizeof rules / sizeof *rules};
