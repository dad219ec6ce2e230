/* Device memory for other processes and for NICs; a part of gpu.c. */
#ifndef TENON_BACKENDS_DEVICE_SHARING_H
#define TENON_BACKENDS_DEVICE_SHARING_H

#include <sys/mman.h>

#include "backends/device/gpu/memory.h"
#include "backends/device/gpu/virtual.h"
#include "backends/device/peer_file.h"

/*
 * The vendor's handle stands for a whole allocation, and leaves no room for an offset. So it goes
 * into a file, and the peer gets a reference to it.
 */
typedef struct {
    uint64_t magic;
    peer_file_t file;
    uint64_t position; /* of the vendor's handle in the file */
    uint64_t offset;   /* into the allocation */
} reference_t;

#define REFERENCE_MAGIC 0x66726e6f6e657400 /* "\0tenonrf" */

/* The file has a handle for each of `bases`. A later allocation at that address takes its place. */
static struct {
    pthread_mutex_t lock;
    int file;
    void **bases;
    size_t count;
} handles = {PTHREAD_MUTEX_INITIALIZER, .file = -1};

static bool store_handle(void *base, const native_ipc_handle_t *handle, reference_t *reference)
{
    size_t i = 0;
    while (i < handles.count && handles.bases[i] != base)
        i++;
    if (i == handles.count) {
        void **bases = (void **)realloc((void *)handles.bases, (i + 1) * sizeof *bases);
        if (!bases)
            return false;
        handles.bases = bases;
        handles.bases[handles.count++] = base;
    }
    if (handles.file < 0)
        handles.file = create_peer_file();
    reference->file = name_for_peers(handles.file);
    reference->position = i * sizeof *handle;
    return handles.file >= 0 && pwrite(handles.file, handle, sizeof *handle,
                                       (off_t)reference->position) == sizeof *handle;
}

__attribute__((destructor)) static void forget_handles(void)
{
    /* At exit another thread may hold the lock, and in a child of fork it would do so for ever. */
    if (pthread_mutex_trylock(&handles.lock) != 0)
        return;
    if (handles.file >= 0)
        close(handles.file);
    free((void *)handles.bases);
    handles.file = -1;
    handles.bases = NULL;
    handles.count = 0;
    pthread_mutex_unlock(&handles.lock);
}

static status_t ipc_export(void *memory, tenon_ipc_handle_t *handle)
{
    tenon_place_t place;
    status_t status = locate(memory, &place);
    if (status)
        return status;
    /* HIP would take pinned memory, and virtual memory can crash its kernel driver. */
    if (place.kind != TENON_MEMORY_DEVICE || is_mapped(memory))
        return TENON_DEVICE_INVALID;

    void *base = NULL;
    size_t size = 0;
    native_ipc_handle_t whole = {0};
    status = bounds(memory, &base, &size);
    if (!status)
        status = CALL(RT(IpcGetMemHandle), &whole, base);
    if (status)
        return status;

    reference_t reference = {REFERENCE_MAGIC, .offset = (uintptr_t)memory - (uintptr_t)base};
    pthread_mutex_lock(&handles.lock);
    bool stored = store_handle(base, &whole, &reference);
    pthread_mutex_unlock(&handles.lock);
    if (!stored) {
        TENON_WARN("cannot store an IPC handle: %s", strerror(errno));
        return TENON_DEVICE_FAILED;
    }
    *handle = (tenon_ipc_handle_t){0};
    memcpy(handle->bytes, &reference, sizeof reference);
    return TENON_DEVICE_OK;
}

static status_t fetch_handle(const reference_t *reference, native_ipc_handle_t *handle)
{
    if (reference->magic != REFERENCE_MAGIC)
        return TENON_DEVICE_INVALID;
    int fd = open_peer_file(reference->file, reference->position + sizeof *handle);
    bool found = pread(fd, handle, sizeof *handle, (off_t)reference->position) == sizeof *handle;
    if (fd >= 0)
        close(fd);
    if (!found)
        TENON_WARN("cannot read an IPC handle of process %d: it has to be running, as this user "
                   "and in this PID namespace",
                   reference->file.pid);
    return found ? TENON_DEVICE_OK : TENON_DEVICE_FAILED;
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
    reference_t reference;
    memcpy(&reference, handle->bytes, sizeof reference);
    native_ipc_handle_t whole = {0};
    opening_t *opening = malloc(sizeof *opening);
    status_t status = opening ? fetch_handle(&reference, &whole) : TENON_DEVICE_NO_MEMORY;
    if (!status)
        status =
            CALL(RT(IpcOpenMemHandle), &opening->native, whole, RT(IpcMemLazyEnablePeerAccess));
    if (status) {
        free(opening);
        return status;
    }
    *memory = opening->memory = (char *)opening->native + reference.offset;
    pthread_mutex_lock(&openings_lock);
    LIST_INSERT_HEAD(&openings, opening, link);
    pthread_mutex_unlock(&openings_lock);
    return TENON_DEVICE_OK;
}

static status_t ipc_close(void *memory)
{
    pthread_mutex_lock(&openings_lock);
    opening_t *opening = LIST_FIRST(&openings);
    while (opening && opening->memory != memory)
        opening = LIST_NEXT(opening, link);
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
