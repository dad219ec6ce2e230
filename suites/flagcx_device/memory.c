/* The rules about memory, and sharing it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "suites/flagcx_device/suite.h"

#define HANDLE_SIZE 64

void copies(void)
{
    start_adaptor();
    void *first = new_memory(flagcxMemDevice);
    void *second = new_memory(flagcxMemDevice);
    write_pattern(first, 1);
    expect_pattern(first, 1, "the copy to the device and back");
    CALL_OK(deviceMemcpy, .dst = second, .src = first, .size = BUFFER_SIZE,
            .type = flagcxMemcpyDeviceToDevice);
    expect_pattern(second, 1, "the copy within the device");
    CALL_OK(deviceFree, .ptr = first, .type = flagcxMemDevice);
    CALL_OK(deviceFree, .ptr = second, .type = flagcxMemDevice);
}

void memory_kinds(void)
{
    static const flagcxMemType_t kinds[] = {flagcxMemHost, flagcxMemDevice, flagcxMemManaged};
    start_adaptor();
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        void *memory = NULL;
        int64_t result = CALL(deviceMalloc, .ptr = &memory, .size = BUFFER_SIZE, .type = kinds[i]);
        if (kinds[i] == flagcxMemManaged && result == flagcxNotSupported)
            continue;
        check_succeeded(result);
        CHECK(memory, "succeeded, but gave no memory of type %d", kinds[i]);
        CALL_OK(deviceMemset, .ptr = memory, .value = 7, .size = BUFFER_SIZE, .type = kinds[i]);
        CALL_OK(deviceSynchronize);
        if (kinds[i] != flagcxMemDevice) {
            CHECK(((char *)memory)[BUFFER_SIZE - 1] == 7, "did not fill memory of type %d",
                  kinds[i]);
            check_fill(memory, BUFFER_SIZE, 1);
        }
        if (kinds[i] == flagcxMemManaged)
            expect_pattern(memory, 1, "managed memory that the host wrote");
        CALL_OK(deviceFree, .ptr = memory, .type = kinds[i]);
    }
}

void fills(void)
{
    start_adaptor();
    unsigned char *pinned = new_memory(flagcxMemHost);
    unsigned char *memory = new_memory(flagcxMemDevice);
    flagcxStream_t stream = new_stream();
    memset(pinned, 0, BUFFER_SIZE);
    CALL_OK(deviceMemset, .ptr = pinned, .value = 1, .size = BUFFER_SIZE, .type = flagcxMemHost,
            .stream = stream);
    CHECK(pinned[BUFFER_SIZE - 1] == 1, "returned before it had filled host memory");

    CALL_OK(deviceMemset, .ptr = memory, .value = 2, .size = BUFFER_SIZE, .type = flagcxMemDevice);
    CALL_OK(deviceMemset, .ptr = memory + 1, .value = 3, .size = BUFFER_SIZE - 2,
            .type = flagcxMemDevice);
    CALL_OK(deviceMemcpy, .dst = pinned, .src = memory, .size = BUFFER_SIZE,
            .type = flagcxMemcpyDeviceToHost);
    for (size_t i = 0; i < BUFFER_SIZE; i++) {
        int wanted = i == 0 || i == BUFFER_SIZE - 1 ? 2 : 3;
        CHECK(pinned[i] == wanted, "byte %zu of filled memory is %d, not %d", i, pinned[i], wanted);
    }
}

static void *new_nic_memory(void)
{
    void *memory = NULL;
    CALL_OK(gdrMemAlloc, .ptr = &memory, .size = BUFFER_SIZE);
    CHECK(memory, "succeeded, but gave no memory");
    return memory;
}

void nic_memory(void)
{
    start_adaptor();
    void *memory = new_nic_memory();
    write_pattern(memory, 1);
    expect_pattern(memory, 1, "memory from gdrMemAlloc");
    CALL_OK(gdrMemFree, .ptr = memory);
}

static flagcxIpcMemHandle_t new_handle(size_t *size)
{
    flagcxIpcMemHandle_t handle = NULL;
    CALL_OK(ipcMemHandleCreate, .handle = &handle, .size = size);
    CHECK(handle, "succeeded, but gave no handle");
    return handle;
}

void ipc_between_processes(void)
{
    start_adaptor();
    const unsigned me = (unsigned)check->rank, peer = 1 - me;
    void *memory = new_memory(flagcxMemDevice);
    write_pattern(memory, me);

    size_t size = 0;
    flagcxIpcMemHandle_t handle = new_handle(&size);
    CHECK(size > 0 && size <= HANDLE_SIZE, "gave a size of %zu; FlagCX has room for 64", size);
    CALL_OK(ipcMemHandleGet, .handle = handle, .devPtr = memory);
    char mine[HANDLE_SIZE] = {0}, both[2][HANDLE_SIZE];
    CHECK(memcmp(handle, mine, size) != 0, "left the handle all zeros, which means none");
    memcpy(mine, handle, size);
    CALL_OK(ipcMemHandleFree, .handle = handle);
    check_gather(mine, both, HANDLE_SIZE);

    char *unaligned = (char *)check_buffer(HANDLE_SIZE + 1, "the peer's handle") + 1;
    memcpy(unaligned, both[peer], HANDLE_SIZE);
    void *opened = NULL;
    CALL_OK(ipcMemHandleOpen, .handle = (flagcxIpcMemHandle_t)unaligned, .devPtr = &opened);
    expect_pattern(opened, peer, "the peer's memory");
    write_pattern(opened, 2 + me);
    CALL_OK(ipcMemHandleClose, .devPtr = opened);
    check_barrier();
    expect_pattern(memory, 2 + peer, "the memory that the peer wrote to");
}

void ipc_refuses_host_memory(void)
{
    start_adaptor();
    void *pageable = check_buffer(BUFFER_SIZE, "host memory");
    void *pinned = new_memory(flagcxMemHost);
    flagcxIpcMemHandle_t handle = new_handle(NULL);
    CHECK(CALL(ipcMemHandleGet, .handle = handle, .devPtr = pageable) != flagcxSuccess,
          "succeeded, so FlagCX would take host memory for the device's");
    CHECK(CALL(ipcMemHandleGet, .handle = handle, .devPtr = pinned) != flagcxSuccess,
          "succeeded, so FlagCX would take pinned memory for the device's");
    if (HAS(getLastError)) {
        CALL(getLastError);
        CHECK(CALL(getLastError) == flagcxSuccess, "did not clear the error");
    }
}

void registered_memory(void)
{
    start_adaptor();
    const size_t alignment = (size_t)1 << 16, size = 2 * alignment;
    void *memory = aligned_alloc(alignment, size), *address = NULL;
    if (!memory || !HAS(hostRegister) || !HAS(hostUnregister))
        check_skip("hostRegister is empty");
    int64_t result = CALL(hostRegister, .ptr = memory, .size = size);
    if (result == flagcxNotSupported)
        check_skip("hostRegister is not supported");
    check_succeeded(result);
    CALL_OK(hostGetDevicePointer, .pDevice = &address, .pHost = memory);
    check_fill(memory, BUFFER_SIZE, 1);
    expect_pattern(address, 1, "registered memory, by its device address");
    CALL_OK(hostUnregister, .ptr = memory);
    free(memory);
}

/* A descriptor works the same in the process that exported it, so one process plays both peers. */
void symmetric_window(void)
{
    start_adaptor();
    if (!HAS(symPhysAlloc) || !HAS(symPhysFree) || !HAS(symFlatMap) || !HAS(symFlatUnmap))
        check_skip("the slots for symmetric memory are empty");
    void *memory[2], *pages[2] = {NULL};
    int fds[2];
    size_t size = 0;
    for (unsigned peer = 0; peer < 2; peer++) {
        memory[peer] = new_nic_memory();
        write_pattern(memory[peer], peer);
        size_t fd_size = sizeof(int);
        if (CALL(symPhysAlloc, .ptr = memory[peer], .size = BUFFER_SIZE, .physHandle = &pages[peer],
                 .shareableHandle = &fds[peer], .handleSize = &fd_size,
                 .allocSize = &size) != flagcxSuccess)
            check_skip("symPhysAlloc fails, and FlagCX then does without a window");
        CHECK(fd_size == sizeof(int) && size >= BUFFER_SIZE, "gave sizes of %zu and %zu", fd_size,
              size);
    }

    void *peers[] = {NULL, &fds[1]}, *window = NULL;
    CALL_OK(symFlatMap, .peerHandles = peers, .nPeers = 2, .selfIndex = 0,
            .selfPhysHandle = pages[0], .allocSize = size, .flatBase = &window);
    close(fds[0]);
    close(fds[1]);
    expect_pattern(window, 0, "the window's own part");
    expect_pattern((char *)window + size, 1, "the peer's part of the window");
    write_pattern((char *)window + size, 2);
    CALL_OK(symFlatUnmap, .flatBase = window, .allocSize = size, .nPeers = 2);
    expect_pattern(memory[1], 2, "the memory that was written through the window");
    for (unsigned peer = 0; peer < 2; peer++) {
        CALL_OK(symPhysFree, .physHandle = pages[peer]);
        CALL_OK(gdrMemFree, .ptr = memory[peer]);
    }
}
