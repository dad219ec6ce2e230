/* The FlagCX adaptor as a library: loading, unloading, and the slots that `tenon check` leaves. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "flagcx_device.h"
#include "tests/device/harness.h"

#define SIZE 5000
#define MARK 65536 /* the start of a page, on any machine */

static const char *path;
static tenon_ladder_t *ladder;
static const tenon_flagcx_device_v4_t *a;

static int count_entries(const char *folder)
{
    DIR *entries = opendir(folder);
    int count = 0;
    while (entries && readdir(entries))
        count++;
    EXPECT(entries && closedir(entries) == 0);
    return count;
}

static int load(void)
{
    tenon_error_t error = {0};
    ladder = tenon_load(TENON_FAMILY(flagcx_device), path, &error);
    snprintf(test_context, sizeof test_context, "%.200s", error.text);
    EXPECT(ladder && tenon_served_by(ladder, 4) == 4);
    a = TENON_TABLE(flagcx_device, 4, ladder, NULL);
    int count = -1;
    OK(a->getDeviceCount(&count));
    return count;
}

static void note_call(flagcxStream_t stream, void *seen)
{
    *(flagcxStream_t *)seen = stream;
}

static void the_rarely_used_slots_work(void)
{
    flagcxStream_t stream = NULL, seen = NULL;
    OK(a->streamCreate(&stream));
    OK(a->launchDeviceFunc(stream, note_call, &seen));
    EXPECT(seen == stream);

    void *context = &context, *arguments = &arguments, *address = NULL, *memory = NULL;
    char *shared = NULL;
    OK(a->memHandleInit(0, &context));
    OK(a->copyArgsInit(&arguments));
    OK(a->hostShareMemAlloc((void **)&shared, SIZE, context));
    OK(a->hostGetDevicePointer(&address, shared));
    for (flagcxMemType_t type = flagcxMemDevice; type <= flagcxMemManaged; type++) {
        OK(a->deviceMalloc(&memory, SIZE, type, stream));
        OK(a->deviceMemset(memory, (int)type, SIZE, type, stream));
        OK(a->deviceMemcpy(address, memory, SIZE, flagcxMemcpyDeviceToDevice, stream, arguments));
        OK(a->deviceFree(memory, type, stream));
        OK(a->streamSynchronize(stream));
        EXPECT_EQUAL(shared[SIZE - 1], type);
    }
    EXPECT_EQUAL(a->streamWaitValue64(stream, address, 0, 1), flagcxNotSupported);
    OK(a->hostShareMemFree(shared, context));
    OK(a->copyArgsFree(arguments));
    OK(a->memHandleDestroy(0, context));
    OK(a->streamDestroy(stream));
}

static void bus_ids_match_the_properties(void)
{
    struct flagcxDevProps properties;
    char id[17], wanted[32];
    int device = -1;
    OK(a->getDeviceProperties(&properties, 0));
    EXPECT(properties.name[0]);
    snprintf(wanted, sizeof wanted, "%08X:%02X:%02X.0", properties.pciDomainId, properties.pciBusId,
             properties.pciDeviceId);
    OK(a->getDeviceByPciBusId(&device, wanted));
    EXPECT_EQUAL(device, 0);
    EXPECT_EQUAL(a->getDevicePciBusId(id, 12, 0), flagcxInvalidArgument);
    const char *wrong[] = {"", "1", "zz:00.0", "0:0:0:0", "abcd:ef:1f.0"};
    for (size_t i = 0; i < COUNT(wrong); i++)
        EXPECT_EQUAL(a->getDeviceByPciBusId(&device, wrong[i]), flagcxInvalidArgument);
}

static void nic_memory_follows_the_setting(void)
{
    void *memory = NULL, *pages = NULL, *mapped = NULL;
    int fd = -1;
    size_t fd_size = sizeof fd, size = 0;
    flagcxIpcMemHandle_t handle = NULL;
    OK(unsetenv("FLAGCX_VMM_ENABLE"));
    OK(a->gdrMemAlloc(&memory, SIZE, NULL));
    OK(a->ipcMemHandleCreate(&handle, NULL));
    OK(a->ipcMemHandleGet(handle, memory));
    OK(a->ipcMemHandleFree(handle));
    EXPECT(a->symPhysAlloc(memory, SIZE, &pages, &fd, &fd_size, &size) != flagcxSuccess);
    OK(a->gdrMemFree(memory, NULL));

    OK(setenv("FLAGCX_VMM_ENABLE", "1", 1));
    OK(a->gdrMemAlloc(&memory, (size_t)2 << 20, NULL));
    OK(unsetenv("FLAGCX_VMM_ENABLE"));
    /* FlagCX would pass the mapping to free(). */
    EXPECT(!a->gdrPtrMmap && !a->gdrPtrMunmap);
    bool has_dmabuf = false;
    OK(a->dmaSupport(&has_dmabuf));
    EXPECT_EQUAL(a->getHandleForAddressRange(&fd, memory, 4096, 0) == flagcxSuccess, has_dmabuf);
    EXPECT_EQUAL(close(fd) == 0, has_dmabuf);

    /* A window that fails halfway leaves nothing mapped, as the count of descriptors will show. */
    if (a->symPhysAlloc(memory, SIZE, &pages, &fd, &fd_size, &size) == flagcxSuccess) {
        EXPECT(a->symFlatMap((void *[]){NULL, &fd, NULL}, 3, 0, pages, size, &mapped));
        OK(close(fd));
        OK(a->symPhysFree(pages));
    }
    EXPECT(a->gdrMemFree((char *)memory + 256, NULL) != flagcxSuccess);
    OK(a->gdrMemFree(memory, NULL));
}

static void expect_marked(char *memory)
{
    char seen[2] = {0};
    OK(a->deviceMemcpy(seen, memory - 1, 2, flagcxMemcpyDeviceToHost, NULL, NULL));
    EXPECT(seen[0] == 0 && seen[1] == 1);
}

/* The parent has marked the byte at MARK, and sends a handle for it. */
static void open_as_peer(void)
{
    char bytes[64];
    void *memory = NULL;
    load();
    EXPECT_EQUAL(read(STDIN_FILENO, bytes, sizeof bytes), sizeof bytes);
    OK(a->ipcMemHandleOpen((flagcxIpcMemHandle_t)bytes, &memory));
    expect_marked(memory);
    OK(a->ipcMemHandleClose(memory));
}

static void a_buffer_inside_an_allocation_is_shared(void)
{
    char *memory = NULL;
    flagcxIpcMemHandle_t handle = NULL;
    OK(a->deviceMalloc((void **)&memory, (size_t)2 << 20, flagcxMemDevice, NULL));
    OK(a->deviceMemset(memory, 0, (size_t)2 << 20, flagcxMemDevice, NULL));
    OK(a->deviceMemset(memory + MARK, 1, 1, flagcxMemDevice, NULL));
    OK(a->ipcMemHandleCreate(&handle, NULL));
    /* FlagCX's callers would disagree about what this opens as. */
    EXPECT_EQUAL(a->ipcMemHandleGet(handle, memory + MARK + 512), flagcxInvalidArgument);
    OK(a->ipcMemHandleGet(handle, memory + MARK));
    /* Or else FlagCX would use it for other addresses too. */
    EXPECT_EQUAL(*(char *)handle, 0);

    int ends[2];
    OK(pipe2(ends, O_CLOEXEC));
    EXPECT_EQUAL(write(ends[1], handle, 64), 64);
    run_self((char *[]){"peer", (char *)path, "peer", NULL}, ends[0], STDIN_FILENO);
    close(ends[0]);
    close(ends[1]);
    OK(a->ipcMemHandleFree(handle));
    OK(a->deviceFree(memory, flagcxMemDevice, NULL));
}

/* FlagCX shares its barriers and signals, which are a few words each. */
static void small_allocations_can_be_shared(void)
{
    void *flags = NULL, *signals = NULL;
    flagcxIpcMemHandle_t handle = NULL;
    OK(a->ipcMemHandleCreate(&handle, NULL));
    OK(a->deviceMalloc(&flags, 64, flagcxMemDevice, NULL));
    OK(a->gdrMemAlloc(&signals, 64, NULL));
    OK(a->deviceMemset(flags, 0, 64, flagcxMemDevice, NULL));
    OK(a->ipcMemHandleGet(handle, flags));
    OK(a->ipcMemHandleGet(handle, signals));
    OK(a->deviceFree(flags, flagcxMemDevice, NULL));
    OK(a->gdrMemFree(signals, NULL));
    OK(a->ipcMemHandleFree(handle));
}

static void multicast_works_or_says_that_it_does_not(void)
{
    int supported = -1, fd = -1, count = 0;
    void *group = NULL;
    OK(a->getDeviceCount(&count));
    OK(a->symMulticastSupported(&supported));
    flagcxResult_t result = a->symMulticastCreate(SIZE, 2, (int[]){0, 1}, &group, &fd);
    EXPECT_EQUAL(result == flagcxSuccess, supported && count > 1);
    EXPECT_EQUAL(close(fd) == 0, result == flagcxSuccess);
    OK(a->symMulticastTeardown(NULL, 0));
    OK(a->symMulticastFree(group));
}

static void bad_arguments_are_refused(void)
{
    void *memory = NULL;
    EXPECT_EQUAL(a->deviceMalloc(NULL, SIZE, flagcxMemDevice, NULL), flagcxInvalidArgument);
    EXPECT_EQUAL(a->deviceMalloc(&memory, SIZE, 3, NULL), flagcxInvalidArgument);
    EXPECT_EQUAL(a->gdrMemAlloc(&memory, SIZE_MAX, NULL), flagcxUnhandledDeviceError);
    EXPECT_EQUAL(a->streamWaitValue64(NULL, &memory, 1, 0), flagcxInvalidArgument);
    EXPECT_EQUAL(a->eventElapsedTime(NULL, NULL, NULL), flagcxInvalidArgument);
    EXPECT_EQUAL(a->ipcMemHandleClose(NULL), flagcxInvalidArgument);
    EXPECT_EQUAL(a->hostRegister(&memory, 0), flagcxInvalidArgument);
    EXPECT_EQUAL(a->launchKernel(NULL, 1, 1, 1, 1, 1, 1, NULL, 0, NULL, NULL),
                 flagcxInvalidArgument);
    OK(a->getLastError());
}

static void unload(void)
{
    tenon_close(ladder);
    EXPECT(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

static void use_and_unload(void)
{
    if (load() == 0) {
        printf("skipped: %s has no device\n", a->name);
        exit(SKIPPED);
    }
    RUN(the_rarely_used_slots_work);
    RUN(bus_ids_match_the_properties);
    RUN(nic_memory_follows_the_setting);
    RUN(a_buffer_inside_an_allocation_is_shared);
    RUN(small_allocations_can_be_shared);
    RUN(multicast_works_or_says_that_it_does_not);
    RUN(bad_arguments_are_refused);
    unload();
}

/* Runtimes and sanitizers keep what they start, so the second round is the one to count. */
static void nothing_outlives_the_library(void)
{
    use_and_unload();
    int descriptors = count_entries("/proc/self/fd"), threads = count_entries("/proc/self/task");
    use_and_unload();
    EXPECT_EQUAL(count_entries("/proc/self/fd"), descriptors);
    /* A thread that has been joined can stay in /proc for a moment. */
    for (int tries = 0; tries < 10000 && count_entries("/proc/self/task") > threads; tries++)
        usleep(1000);
    EXPECT(count_entries("/proc/self/task") <= threads);
}

static void it_loads_with_or_without_a_device(void)
{
    int count = load();
    void *memory = NULL;
    EXPECT_EQUAL(a->deviceMalloc(&memory, SIZE, flagcxMemDevice, NULL) == flagcxSuccess, count > 0);
    OK(a->deviceFree(memory, flagcxMemDevice, NULL));
    unload();
}

int main(int argc, char **argv)
{
    EXPECT(argc > 1);
    path = argv[1];
    /* A cluster's limit on the size of files holds for those in memory too. */
    (void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){1ULL << 38, 1ULL << 38}); /* or it is lower */
    if (argc > 2 && strcmp(argv[2], "loads") == 0)
        RUN(it_loads_with_or_without_a_device);
    else if (argc > 2)
        open_as_peer();
    else
        RUN(nothing_outlives_the_library);
    return 0;
}
