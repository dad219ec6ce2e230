/* Who may touch which memory: peers, and the mappings of virtual memory. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/stand_in/core.h"

#define MAX_MAPPINGS 256

typedef struct {
    range_t range;    /* empty if the entry is free */
    unsigned readers; /* a bit for each device that was granted access */
} mapping_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static mapping_t mappings[MAX_MAPPINGS];
static atomic_bool peers[MAX_DEVICES][MAX_DEVICES];

tenon_place_t place_of(const void *address)
{
    tenon_place_t place;
    host->locate(address, &place);
    return place;
}

int enable_peer(int peer)
{
    if (!device_exists(peer) || peer == current_device())
        return INVALID_DEVICE;
    return atomic_exchange(&peers[current_device()][peer], true) ? PEER_ALREADY_ENABLED : SUCCESS;
}

static mapping_t mapping_at(const void *address)
{
    mapping_t found = {0};
    pthread_mutex_lock(&lock);
    for (const mapping_t *m = mappings; m < mappings + MAX_MAPPINGS; m++)
        if ((uintptr_t)address >= m->range.start && (uintptr_t)address < m->range.end)
            found = *m;
    pthread_mutex_unlock(&lock);
    return found;
}

bool is_mapped(const void *address)
{
    return mapping_at(address).range.end;
}

range_t reachable_range(int device, const void *address)
{
    const range_t none = {0};
    mapping_t mapping = mapping_at(address);
    if (mapping.range.end)
        return mapping.readers >> device & 1 ? mapping.range : none;

    void *base = NULL;
    size_t size = 0;
    int owner = place_of(address).device;
    if (host->bounds(address, &base, &size) ||
        (owner >= 0 && owner != device && !peers[device][owner]))
        return none;
    return (range_t){(uintptr_t)base, (uintptr_t)base + size};
}

static bool is_closed(const void *address)
{
    mapping_t mapping = mapping_at(address);
    return mapping.range.end && !mapping.readers;
}

int free_memory(void *memory)
{
    bool managed = place_of(memory).kind == TENON_MEMORY_MANAGED;
    return result_of(host->release(managed ? TENON_MEMORY_MANAGED : TENON_MEMORY_DEVICE, memory));
}

int copy_memory(void *to, const void *from, size_t size, void *stream)
{
    tenon_stream_t *queue = NULL;
    if (is_closed(to) || is_closed(from))
        return INVALID_VALUE;
    return open_queue(stream, &queue) ?: close_queue(stream, host->copy(to, from, size, queue));
}

int fill_memory(void *to, int byte, size_t size, void *stream)
{
    tenon_stream_t *queue = NULL;
    if (is_closed(to))
        return INVALID_VALUE;
    return open_queue(stream, &queue) ?: close_queue(stream, host->fill(to, byte, size, queue));
}

/* No NIC can use the descriptor. */
int export_dmabuf(void *fd, void *memory, size_t size)
{
    tenon_place_t place = place_of(memory);
    if (settings()->old)
        return NOT_SUPPORTED;
    if (((uintptr_t)memory | size) % (size_t)getpagesize() || place.device != current_device())
        return INVALID_VALUE;
    return give_int(fd, open("/dev/null", O_RDONLY | O_CLOEXEC));
}

/* Replaces the mapping that starts at `start`, which for a free entry is 0. */
static int replace_mapping(uintptr_t start, mapping_t mapping)
{
    int result = INVALID_VALUE;
    pthread_mutex_lock(&lock);
    for (mapping_t *m = mappings; result && m < mappings + MAX_MAPPINGS; m++) {
        if (m->range.start == start) {
            *m = mapping;
            result = SUCCESS;
        }
    }
    pthread_mutex_unlock(&lock);
    return result;
}

int map_pages(void *address, size_t size, tenon_pages_t *pages)
{
    const range_t range = {(uintptr_t)address, (uintptr_t)address + size};
    if ((range.start | size) % GRANULARITY)
        return INVALID_VALUE;
    return result_of(host->map(address, size, pages))
               ?: replace_mapping(0, (mapping_t){.range = range});
}

int unmap_pages(void *address, size_t size)
{
    return result_of(host->unmap(address, size))
               ?: replace_mapping((uintptr_t)address, (mapping_t){0});
}

int grant_access(void *address, size_t size, int device)
{
    mapping_t mapping = mapping_at(address);
    if (!device_exists(device))
        return INVALID_DEVICE;
    if (mapping.range.start != (uintptr_t)address || mapping.range.end != (uintptr_t)address + size)
        return INVALID_VALUE;
    mapping.readers |= 1U << device;
    return replace_mapping(mapping.range.start, mapping);
}
