/*
 * The host device's memory. Device memory is a mapping of an anonymous file, so that another
 * process can map it too, and a tree of regions tells the kinds apart.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/device/host/host.h"
#include "backends/device/peer_file.h"
#include "backends/log.h"

#define HANDLE_MAGIC 0x74686e6f6e657400 /* "\0tenonht" */
#define READ_WRITE (PROT_READ | PROT_WRITE)

struct tenon_pages {
    atomic_int references;
    int fd;
    size_t size;
    pid_t creator;
};

/* The call that made a region, and so the one that may undo it. */
typedef enum {
    ALLOCATED,
    ALLOCATED_IN_ORDER,
    PINNED_LATER,
    OPENED,
    MAPPED,
} origin_t;

typedef struct {
    char *base;
    size_t size;
    tenon_memory_kind_t kind;
    origin_t origin;
    int device;
    tenon_pages_t *pages;
    size_t offset;
} region_t;

typedef struct {
    uint64_t magic;
    peer_file_t file;
    uint64_t offset; /* of the allocation in the file */
    uint64_t size;
    uint64_t within; /* the allocation */
} handle_t;

_Static_assert(sizeof(handle_t) <= sizeof(tenon_ipc_handle_t), "a handle has to fit");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *regions;
/* Allocations share one sparse file, and so one descriptor. Offsets are never used twice. */
static tenon_pages_t *heap;

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t whole_pages(size_t size)
{
    return (size + page_size() - 1) & ~(page_size() - 1);
}

/* The kernel would promise any amount of a sparse file, and kill the process later. */
static bool exceeds_memory(size_t size)
{
    return size / page_size() > (size_t)sysconf(_SC_PHYS_PAGES);
}

static status_t system_failure(const char *action)
{
    if (errno == ENOMEM)
        return TENON_DEVICE_NO_MEMORY;
    TENON_WARN("cannot %s: %s", action, strerror(errno));
    return TENON_DEVICE_FAILED;
}

/* Regions that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const region_t *a = left, *b = right;
    uintptr_t a_base = (uintptr_t)a->base, b_base = (uintptr_t)b->base;
    if (a_base < b_base)
        return b_base - a_base < a->size ? 0 : -1;
    return a_base - b_base < b->size ? 0 : 1;
}

static region_t *find(const void *address, size_t size)
{
    region_t **node = tfind(&(region_t){.base = (char *)address, .size = size}, &regions, compare);
    return node ? *node : NULL;
}

/* A copy of the region that holds `address`. Its kind is pageable if there is none. */
static region_t look_up(const void *address)
{
    pthread_mutex_lock(&lock);
    const region_t *found = find(address, 1);
    region_t region = found ? *found : (region_t){.kind = TENON_MEMORY_PAGEABLE};
    pthread_mutex_unlock(&lock);
    return region;
}

static status_t remember(region_t region)
{
    region_t *kept = malloc(sizeof *kept);
    if (!kept)
        return TENON_DEVICE_NO_MEMORY;
    *kept = region;
    kept->device = host_current_device;
    pthread_mutex_lock(&lock);
    region_t **node = tsearch(kept, &regions, compare);
    bool added = node && *node == kept;
    pthread_mutex_unlock(&lock);
    if (added)
        return TENON_DEVICE_OK;
    free(kept);
    return node ? TENON_DEVICE_INVALID : TENON_DEVICE_NO_MEMORY;
}

static void forget(const region_t *region)
{
    pthread_mutex_lock(&lock);
    region_t *kept = find(region->base, 1);
    tdelete(region, &regions, compare);
    pthread_mutex_unlock(&lock);
    free(kept);
}

/* Takes `fd`. */
static status_t adopt(int fd, size_t size, tenon_pages_t **pages)
{
    tenon_pages_t *adopted = malloc(sizeof *adopted);
    if (!adopted) {
        close(fd);
        return TENON_DEVICE_NO_MEMORY;
    }
    *adopted = (tenon_pages_t){.references = 1, .fd = fd, .size = size, .creator = getpid()};
    *pages = adopted;
    return TENON_DEVICE_OK;
}

static status_t create_file(size_t size, tenon_pages_t **pages)
{
    int fd = create_peer_file();
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0)
        return adopt(fd, size, pages);
    status_t status = system_failure("make a file for device memory");
    if (fd >= 0)
        close(fd);
    return status;
}

status_t host_pages_release(tenon_pages_t *pages)
{
    pthread_mutex_lock(&lock);
    bool last = --pages->references == 0;
    if (last && pages == heap)
        heap = NULL;
    pthread_mutex_unlock(&lock);
    if (last) {
        close(pages->fd);
        free(pages);
    }
    return TENON_DEVICE_OK;
}

static status_t grow_heap(region_t *region)
{
    size_t size = whole_pages(region->size);
    status_t status = TENON_DEVICE_OK;
    pthread_mutex_lock(&lock);
    if (!heap || heap->creator != getpid()) {
        status = create_file(size, &heap);
    } else if (ftruncate(heap->fd, (off_t)(heap->size + size)) == 0) {
        heap->size += size;
        heap->references++;
    } else {
        status = system_failure("grow device memory");
    }
    if (!status) {
        region->pages = heap;
        region->offset = heap->size - size;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

/* Maps the region from `fd`, or from nothing if that is -1, and remembers it. */
static status_t establish(region_t region, int fd, void **memory)
{
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    region.base = mmap(NULL, region.size, READ_WRITE, flags, fd, (off_t)region.offset);
    if (region.base == MAP_FAILED)
        return system_failure("map memory");
    status_t status = remember(region);
    if (status)
        munmap(region.base, region.size);
    else
        *memory = region.base;
    return status;
}

static status_t allocate(region_t region, void **memory)
{
    if (region.kind == TENON_MEMORY_PAGEABLE)
        return TENON_DEVICE_INVALID;
    if (exceeds_memory(region.size))
        return TENON_DEVICE_NO_MEMORY;
    if (region.size == 0) {
        *memory = NULL;
        return TENON_DEVICE_OK;
    }
    if (region.kind != TENON_MEMORY_DEVICE)
        return establish(region, -1, memory);

    status_t status = grow_heap(&region);
    if (status)
        return status;
    status = establish(region, region.pages->fd, memory);
    if (status)
        host_pages_release(region.pages);
    return status;
}

status_t host_allocate(tenon_memory_kind_t kind, size_t size, void **memory)
{
    return allocate((region_t){.size = size, .kind = kind, .origin = ALLOCATED}, memory);
}

status_t host_allocate_in_order(size_t size, tenon_stream_t *stream, void **memory)
{
    (void)stream; /* sooner than asked is in order too */
    return allocate(
        (region_t){.size = size, .kind = TENON_MEMORY_DEVICE, .origin = ALLOCATED_IN_ORDER},
        memory);
}

static void discard(void *data)
{
    const region_t *region = data;
    forget(region);
    munmap(region->base, region->size);
    if (!region->pages)
        return;
    if (region->pages->creator == getpid())
        fallocate(region->pages->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)region->offset, (off_t)whole_pages(region->size));
    host_pages_release(region->pages);
}

static bool is_allocation(const region_t *region, tenon_memory_kind_t kind, const void *memory)
{
    return region->base == memory && region->kind == kind &&
           (region->origin == ALLOCATED || region->origin == ALLOCATED_IN_ORDER);
}

/* As on a GPU, memory does not go while its device, or the current one, has work queued. */
static void drain_users(const region_t *region)
{
    host_drain(region->device);
    host_drain(host_current_device);
}

status_t host_release(tenon_memory_kind_t kind, void *memory)
{
    if (!memory)
        return TENON_DEVICE_OK;
    region_t region = look_up(memory);
    if (!is_allocation(&region, kind, memory))
        return TENON_DEVICE_INVALID;
    drain_users(&region);
    discard(&region);
    return TENON_DEVICE_OK;
}

status_t host_release_in_order(void *memory, tenon_stream_t *stream)
{
    if (!memory)
        return TENON_DEVICE_OK;
    region_t region = look_up(memory);
    if (!is_allocation(&region, TENON_MEMORY_DEVICE, memory))
        return TENON_DEVICE_INVALID;
    return host_enqueue(stream, discard, &region, sizeof region);
}

status_t host_pin(void *memory, size_t size)
{
    if (!memory || !size)
        return TENON_DEVICE_INVALID;
    return remember((region_t){
        .base = memory, .size = size, .kind = TENON_MEMORY_PINNED, .origin = PINNED_LATER});
}

status_t host_unpin(void *memory)
{
    region_t region = look_up(memory);
    if (region.base != memory || region.origin != PINNED_LATER)
        return TENON_DEVICE_INVALID;
    drain_users(&region);
    forget(&region);
    return TENON_DEVICE_OK;
}

status_t host_locate(const void *address, tenon_place_t *place)
{
    region_t region = look_up(address);
    *place = (tenon_place_t){region.kind, region.kind == TENON_MEMORY_DEVICE ? region.device : -1};
    return TENON_DEVICE_OK;
}

status_t host_bounds(const void *address, void **base, size_t *size)
{
    region_t region = look_up(address);
    if (region.kind == TENON_MEMORY_PAGEABLE)
        return TENON_DEVICE_INVALID;
    *base = region.base;
    *size = region.size;
    return TENON_DEVICE_OK;
}

bool host_fits(const void *address, size_t size)
{
    region_t region = look_up(address);
    if (region.kind == TENON_MEMORY_PAGEABLE)
        return address != NULL;
    size_t room = (size_t)(region.base + region.size - (const char *)address);
    if (size <= room)
        return true;
    /* Mappings that lie side by side make one range. */
    const char *next = region.base + region.size;
    return region.origin == MAPPED && look_up(next).origin == MAPPED &&
           host_fits(next, size - room);
}

status_t host_ipc_export(void *memory, tenon_ipc_handle_t *handle)
{
    region_t region = look_up(memory);
    if (region.kind != TENON_MEMORY_DEVICE || region.origin != ALLOCATED)
        return TENON_DEVICE_INVALID;
    handle_t fields = {.magic = HANDLE_MAGIC,
                       .file = name_for_peers(region.pages->fd),
                       .offset = region.offset,
                       .size = region.size,
                       .within = (uint64_t)((char *)memory - region.base)};
    *handle = (tenon_ipc_handle_t){0};
    memcpy(handle->bytes, &fields, sizeof fields);
    return TENON_DEVICE_OK;
}

status_t host_ipc_open(const tenon_ipc_handle_t *handle, void **memory)
{
    handle_t fields;
    memcpy(&fields, handle->bytes, sizeof fields);
    if (fields.magic != HANDLE_MAGIC || fields.within >= fields.size ||
        fields.offset > UINT64_MAX - fields.size)
        return TENON_DEVICE_INVALID;

    int fd = open_peer_file(fields.file, fields.offset + fields.size);
    if (fd < 0)
        return errno == ENOENT ? TENON_DEVICE_INVALID : system_failure("open a peer's memory");
    region_t region = {.size = fields.size,
                       .kind = TENON_MEMORY_DEVICE,
                       .origin = OPENED,
                       .offset = fields.offset};
    status_t status = establish(region, fd, memory);
    close(fd);
    if (!status)
        *memory = (char *)*memory + fields.within;
    return status;
}

status_t host_ipc_close(void *memory)
{
    region_t region = look_up(memory);
    if (region.origin != OPENED)
        return TENON_DEVICE_INVALID;
    discard(&region);
    return TENON_DEVICE_OK;
}

status_t host_granularity(size_t *size)
{
    *size = page_size();
    return TENON_DEVICE_OK;
}

static bool is_granular(size_t size)
{
    return size && size % page_size() == 0;
}

status_t host_pages_create(size_t size, tenon_pages_t **pages)
{
    if (!is_granular(size))
        return TENON_DEVICE_INVALID;
    return exceeds_memory(size) ? TENON_DEVICE_NO_MEMORY : create_file(size, pages);
}

status_t host_pages_retain(void *mapped, tenon_pages_t **pages)
{
    region_t region = look_up(mapped);
    if (region.origin != MAPPED)
        return TENON_DEVICE_INVALID;
    region.pages->references++;
    *pages = region.pages;
    return TENON_DEVICE_OK;
}

status_t host_pages_export(tenon_pages_t *pages, int *fd)
{
    int copy = fcntl(pages->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return system_failure("export device memory");
    *fd = copy;
    return TENON_DEVICE_OK;
}

status_t host_pages_import(int fd, tenon_pages_t **pages)
{
    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode) || !is_granular((size_t)file.st_size))
        return TENON_DEVICE_INVALID;
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return system_failure("import device memory");
    return adopt(copy, (size_t)file.st_size, pages);
}

static char *map_nothing(void *address, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    return mmap(address, size, PROT_NONE, flags, -1, 0);
}

status_t host_reserve(size_t size, size_t alignment, void **address)
{
    if (!is_granular(size) || (alignment & (alignment - 1)))
        return TENON_DEVICE_INVALID;
    size_t slack = alignment > page_size() ? alignment : 0;
    if (size > SIZE_MAX - slack)
        return TENON_DEVICE_NO_MEMORY;
    char *start = map_nothing(NULL, size + slack);
    if (start == MAP_FAILED)
        return system_failure("reserve addresses");
    size_t head = slack ? -(uintptr_t)start % alignment : 0;
    if (head)
        munmap(start, head);
    if (slack)
        munmap(start + head + size, slack - head);
    *address = start + head;
    return TENON_DEVICE_OK;
}

static bool is_vacant(const void *address, size_t size)
{
    pthread_mutex_lock(&lock);
    bool vacant = !find(address, size);
    pthread_mutex_unlock(&lock);
    return vacant && is_granular((uintptr_t)address) && is_granular(size);
}

status_t host_unreserve(void *address, size_t size)
{
    if (!is_vacant(address, size))
        return TENON_DEVICE_INVALID;
    return munmap(address, size) == 0 ? TENON_DEVICE_OK : system_failure("give up addresses");
}

status_t host_map(void *address, size_t size, tenon_pages_t *pages)
{
    if (!is_vacant(address, size) || size > pages->size)
        return TENON_DEVICE_INVALID;
    if (mmap(address, size, READ_WRITE, MAP_SHARED | MAP_FIXED, pages->fd, 0) == MAP_FAILED)
        return system_failure("map device memory");
    status_t status = remember((region_t){.base = address,
                                          .size = size,
                                          .kind = TENON_MEMORY_DEVICE,
                                          .origin = MAPPED,
                                          .pages = pages});
    if (status)
        map_nothing(address, size);
    else
        pages->references++;
    return status;
}

status_t host_unmap(void *address, size_t size)
{
    region_t region = look_up(address);
    if (region.base != address || region.origin != MAPPED || region.size != size)
        return TENON_DEVICE_INVALID;
    if (map_nothing(address, size) == MAP_FAILED)
        return system_failure("unmap device memory");
    forget(&region);
    return host_pages_release(region.pages);
}
