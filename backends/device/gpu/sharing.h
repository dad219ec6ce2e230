/* Device memory for other processes and for NICs; a part of gpu.c. */
#ifndef TENON_BACKENDS_DEVICE_SHARING_H
#define TENON_BACKENDS_DEVICE_SHARING_H

#include <sys/mman.h>

#include "backends/device/gpu/memory.h"
#include "backends/device/gpu/virtual.h"
#include "backends/device/peer_file.h"

_Static_assert(sizeof(native_ipc_handle_t) == sizeof(tenon_ipc_handle_t), "handles pass as bytes");

static status_t export_as_is(void *memory, tenon_ipc_handle_t *handle)
{
    native_ipc_handle_t exported = {0};
    status_t status = CALL(RT(IpcGetMemHandle), &exported, memory);
    if (!status)
        memcpy(handle->bytes, &exported, sizeof exported);
    return status;
}

#ifdef TENON_GPU_CUDA

/*
 * CUDA's handle stands for a whole allocation, and leaves no room for an offset. So for an address
 * inside one, that handle goes into a file, and the peer gets a reference to it.
 */
typedef struct {
    uint64_t magic;
    peer_file_t file;
    uint64_t position; /* of CUDA's handle in the file */
    uint64_t offset;   /* into the allocation */
} reference_t;

#define REFERENCE_MAGIC 0x6665726e6f6e6574 /* "tenonref" */
#define ALLOCATION_ALIGNMENT 256

static int handle_file = -1;

static void create_handle_file(void)
{
    handle_file = memfd_create("tenon-ipc-handles", MFD_CLOEXEC);
}

__attribute__((destructor)) static void close_handle_file(void)
{
    if (handle_file >= 0)
        close(handle_file);
}

static status_t export_with_offset(void *memory, tenon_ipc_handle_t *handle)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    void *base = NULL;
    size_t size = 0;
    tenon_ipc_handle_t whole;
    status_t status = bounds(memory, &base, &size);
    if (!status)
        status = export_as_is(base, base == memory ? handle : &whole);
    if (status || base == memory)
        return status;

    /* The file is sparse, with a place for each address at which an allocation can start. */
    pthread_once(&once, create_handle_file);
    const reference_t reference = {
        .magic = REFERENCE_MAGIC,
        .file = name_for_peers(handle_file),
        .position = (uintptr_t)base / ALLOCATION_ALIGNMENT * sizeof whole,
        .offset = (uintptr_t)memory - (uintptr_t)base,
    };
    if (pwrite(handle_file, &whole, sizeof whole, (off_t)reference.position) != sizeof whole) {
        TENON_WARN("cannot store an IPC handle: %s", strerror(errno));
        return TENON_DEVICE_FAILED;
    }
    *handle = (tenon_ipc_handle_t){0};
    memcpy(handle->bytes, &reference, sizeof reference);
    return TENON_DEVICE_OK;
}

/* Replaces a reference with CUDA's own handle. */
static status_t resolve(tenon_ipc_handle_t *handle, size_t *offset)
{
    reference_t reference;
    memcpy(&reference, handle->bytes, sizeof reference);
    if (reference.magic != REFERENCE_MAGIC)
        return TENON_DEVICE_OK;

    int fd = open_peer_file(reference.file, reference.position + sizeof *handle);
    bool found = pread(fd, handle, sizeof *handle, (off_t)reference.position) == sizeof *handle;
    if (fd >= 0)
        close(fd);
    if (!found)
        TENON_WARN("cannot read an IPC handle of process %d: it has to be running, as this user "
                   "and in this PID namespace",
                   reference.file.pid);
    *offset = reference.offset;
    return found ? TENON_DEVICE_OK : TENON_DEVICE_FAILED;
}

#endif

/* HIP would take pinned memory, and virtual memory can crash its kernel driver. */
static status_t ipc_export(void *memory, tenon_ipc_handle_t *handle)
{
    tenon_place_t place;
    status_t status = locate(memory, &place);
    if (status)
        return status;
    if (place.kind != TENON_MEMORY_DEVICE || is_mapped(memory))
        return TENON_DEVICE_INVALID;
    /* HIP's own handle has the offset. */
    return PICK(export_with_offset, export_as_is)(memory, handle);
}

typedef struct opening {
    LIST_ENTRY(opening) link;
    void *native; /* what the runtime gave, and wants back */
    char *memory;
} opening_t;

static pthread_mutex_t openings_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, opening) openings;

static status_t ipc_open(const tenon_ipc_handle_t *handle, void **memory)
{
    union {
        tenon_ipc_handle_t bytes;
        native_ipc_handle_t native;
    } whole = {*handle};
    size_t offset = 0;
    opening_t *opening = malloc(sizeof *opening);
    status_t status =
        opening ? PICK(resolve(&whole.bytes, &offset), TENON_DEVICE_OK) : TENON_DEVICE_NO_MEMORY;
    if (!status)
        status = CALL(RT(IpcOpenMemHandle), &opening->native, whole.native,
                      RT(IpcMemLazyEnablePeerAccess));
    if (status) {
        free(opening);
        return status;
    }
    *memory = opening->memory = (char *)opening->native + offset;
    pthread_mutex_lock(&openings_lock);
    LIST_INSERT_HEAD(&openings, opening, link);
    pthread_mutex_unlock(&openings_lock);
    return TENON_DEVICE_OK;
}

static opening_t *find_opening(const void *memory, uintptr_t alignment)
{
    opening_t *opening = LIST_FIRST(&openings);
    while (opening && opening->memory - (uintptr_t)opening->memory % alignment != memory)
        opening = LIST_NEXT(opening, link);
    return opening;
}

static status_t ipc_close(void *memory)
{
    pthread_mutex_lock(&openings_lock);
    opening_t *opening = find_opening(memory, 1);
    if (!opening)
        opening = find_opening(memory, (uintptr_t)getpagesize());
    if (opening)
        LIST_REMOVE(opening, link);
    pthread_mutex_unlock(&openings_lock);
    status_t status = opening ? CALL(RT(IpcCloseMemHandle), opening->native) : TENON_DEVICE_INVALID;
    free(opening);
    return status;
}

static status_t dmabuf_export(void *memory, size_t size, int *fd)
{
    int exported = -1;
    status_t status =
        DRIVE(DRV(MemGetHandleForAddressRange), &exported, (native_address_t)memory, size,
              PICK(CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, hipMemRangeHandleTypeDmaBufFd), 0);
    if (!status)
        *fd = exported;
    return status;
}

#endif
