/* The rules about memory, and sharing it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "suites/flagcx_device/suite.h"

#define HANDLE_SIZE 64

void copies(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    void *first = new_memory(adaptor, flagcxMemDevice);
    void *second = new_memory(adaptor, flagcxMemDevice);
    write_pattern(adaptor, first, 1);
    expect_pattern(adaptor, first, 1, "the copy to the device and back");
    CHECK_OK(adaptor, deviceMemcpy, second, first, BUFFER_SIZE, flagcxMemcpyDeviceToDevice, NULL,
             NULL);
    expect_pattern(adaptor, second, 1, "the copy within the device");
    CHECK_OK(adaptor, deviceFree, first, flagcxMemDevice, NULL);
    CHECK_OK(adaptor, deviceFree, second, flagcxMemDevice, NULL);
}

void fills(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    unsigned char *pinned = new_memory(adaptor, flagcxMemHost);
    unsigned char *memory = new_memory(adaptor, flagcxMemDevice);
    flagcxStream_t stream = new_stream(adaptor);
    memset(pinned, 0, BUFFER_SIZE);
    CHECK_OK(adaptor, deviceMemset, pinned, 1, BUFFER_SIZE, flagcxMemHost, stream);
    CHECK(pinned[BUFFER_SIZE - 1] == 1, "returned before it had filled host memory");

    CHECK_OK(adaptor, deviceMemset, memory, 2, BUFFER_SIZE, flagcxMemDevice, NULL);
    CHECK_OK(adaptor, deviceMemset, memory + 1, 3, BUFFER_SIZE - 2, flagcxMemDevice, NULL);
    CHECK_OK(adaptor, deviceMemcpy, pinned, memory, BUFFER_SIZE, flagcxMemcpyDeviceToHost, NULL,
             NULL);
    for (size_t i = 0; i < BUFFER_SIZE; i++) {
        int wanted = i == 0 || i == BUFFER_SIZE - 1 ? 2 : 3;
        CHECK(pinned[i] == wanted, "byte %zu of filled memory is %d, not %d", i, pinned[i], wanted);
    }
}

static void *new_nic_memory(const adaptor_t *adaptor)
{
    void *memory = NULL;
    CHECK_OK(adaptor, gdrMemAlloc, &memory, BUFFER_SIZE, NULL);
    CHECK(memory, "succeeded, but gave no memory");
    return memory;
}

void nic_memory(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    void *memory = new_nic_memory(adaptor);
    write_pattern(adaptor, memory, 1);
    expect_pattern(adaptor, memory, 1, "memory from gdrMemAlloc");
    CHECK_OK(adaptor, gdrMemFree, memory, NULL);
}

static flagcxIpcMemHandle_t new_handle(const adaptor_t *adaptor, size_t *size)
{
    flagcxIpcMemHandle_t handle = NULL;
    CHECK_OK(adaptor, ipcMemHandleCreate, &handle, size);
    CHECK(handle, "succeeded, but gave no handle");
    return handle;
}

void ipc_between_processes(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    const unsigned me = (unsigned)check->rank, peer = 1 - me;
    void *memory = new_memory(adaptor, flagcxMemDevice);
    write_pattern(adaptor, memory, me);

    size_t size = 0;
    flagcxIpcMemHandle_t handle = new_handle(adaptor, &size);
    CHECK(size > 0 && size <= HANDLE_SIZE, "gave a size of %zu; FlagCX has room for 64", size);
    CHECK_OK(adaptor, ipcMemHandleGet, handle, memory);
    char mine[HANDLE_SIZE] = {0}, both[2][HANDLE_SIZE];
    CHECK(memcmp(handle, mine, size) != 0, "left the handle all zeros, which means none");
    memcpy(mine, handle, size);
    CHECK_OK(adaptor, ipcMemHandleFree, handle);
    check_gather(mine, both, HANDLE_SIZE);

    char *unaligned = (char *)check_buffer(HANDLE_SIZE + 1, "the peer's handle") + 1;
    memcpy(unaligned, both[peer], HANDLE_SIZE);
    void *opened = NULL;
    CHECK_OK(adaptor, ipcMemHandleOpen, (flagcxIpcMemHandle_t)unaligned, &opened);
    expect_pattern(adaptor, opened, peer, "the peer's memory");
    write_pattern(adaptor, opened, 2 + me);
    CHECK_OK(adaptor, ipcMemHandleClose, opened);
    check_barrier();
    expect_pattern(adaptor, memory, 2 + peer, "the memory that the peer wrote to");
}

void ipc_refuses_host_memory(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    void *pageable = check_buffer(BUFFER_SIZE, "host memory");
    void *pinned = new_memory(adaptor, flagcxMemHost);
    flagcxIpcMemHandle_t handle = new_handle(adaptor, NULL);
    CHECK(CHECK_CALL(adaptor, ipcMemHandleGet, handle, pageable) != flagcxSuccess,
          "succeeded, so FlagCX would take host memory for the device's");
    CHECK(CHECK_CALL(adaptor, ipcMemHandleGet, handle, pinned) != flagcxSuccess,
          "succeeded, so FlagCX would take pinned memory for the device's");
    if (check->version >= 4 && adaptor->getLastError) {
        CHECK_CALL(adaptor, getLastError, );
        CHECK(CHECK_CALL(adaptor, getLastError, ) == flagcxSuccess, "did not clear the error");
    }
}

void registered_memory(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    const size_t alignment = (size_t)1 << 16, size = 2 * alignment;
    void *memory = aligned_alloc(alignment, size), *address = NULL;
    if (!memory || !adaptor->hostRegister || !adaptor->hostUnregister)
        check_skip("hostRegister is empty");
    long result = CHECK_CALL(adaptor, hostRegister, memory, size);
    if (result == flagcxNotSupported)
        check_skip("hostRegister is not supported");
    check_succeeded(result);
    CHECK_OK(adaptor, hostGetDevicePointer, &address, memory);
    check_fill(memory, BUFFER_SIZE, 1);
    expect_pattern(adaptor, address, 1, "registered memory, by its device address");
    CHECK_OK(adaptor, hostUnregister, memory);
    free(memory);
}

/* A descriptor works the same in the process that exported it, so one process plays both peers. */
void symmetric_window(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    if (!adaptor->symPhysAlloc || !adaptor->symPhysFree || !adaptor->symFlatMap ||
        !adaptor->symFlatUnmap)
        check_skip("the slots for symmetric memory are empty");
    void *memory[2], *pages[2];
    int fds[2];
    size_t size = 0;
    for (unsigned peer = 0; peer < 2; peer++) {
        memory[peer] = new_nic_memory(adaptor);
        write_pattern(adaptor, memory[peer], peer);
        size_t fd_size = sizeof(int);
        if (CHECK_CALL(adaptor, symPhysAlloc, memory[peer], BUFFER_SIZE, &pages[peer], &fds[peer],
                       &fd_size, &size) != flagcxSuccess)
            check_skip("symPhysAlloc fails, and FlagCX then does without a window");
        CHECK(fd_size == sizeof(int) && size >= BUFFER_SIZE, "gave sizes of %zu and %zu", fd_size,
              size);
    }

    void *peers[] = {NULL, &fds[1]}, *window = NULL;
    CHECK_OK(adaptor, symFlatMap, peers, 2, 0, pages[0], size, &window);
    close(fds[0]);
    close(fds[1]);
    expect_pattern(adaptor, window, 0, "the window's own part");
    expect_pattern(adaptor, (char *)window + size, 1, "the peer's part of the window");
    write_pattern(adaptor, (char *)window + size, 2);
    CHECK_OK(adaptor, symFlatUnmap, window, size, 2);
    expect_pattern(adaptor, memory[1], 2, "the memory that was written through the window");
    for (unsigned peer = 0; peer < 2; peer++) {
        CHECK_OK(adaptor, symPhysFree, pages[peer]);
        CHECK_OK(adaptor, gdrMemFree, memory[peer], NULL);
    }
}
