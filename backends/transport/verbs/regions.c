/*
 * Registers memory. Regions for local use cover whole pages and are shared by all who ask for a
 * part of them, until the last lets go: nothing outlives its users, so nothing can go stale. A
 * remote region is exact and has its own key, because the adapter enforces those bounds on peers.
 */
#include "backends/transport/verbs/regions.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/log.h"

static uintptr_t page_mask(void)
{
    return (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
}

static void warn_unpinned(const adapter_t *adapter, size_t size)
{
    TENON_WARN("cannot register %zu bytes with %s: %m%s", size, adapter->context->device->name,
               errno == ENOMEM ? " (is `ulimit -l` high enough?)" : "");
}

static unsigned access_for(const port_t *port, bool remote)
{
    /* Peers write messages straight into a local region, and a flush reads from it. */
    unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    /* A message is announced by a completion, but puts have to land in order by themselves. */
    if (!remote && port->settings->relaxed_ordering)
        access |= IBV_ACCESS_RELAXED_ORDERING;
    if (remote && port->adapter->limits.atomic_cap != IBV_ATOMIC_NONE)
        access |= IBV_ACCESS_REMOTE_ATOMIC;
    return access;
}

static struct ibv_mr *pin(const transport_region_t *region, const transport_range_t *range,
                          unsigned access)
{
    struct ibv_pd *domain = region->adapter->domain;
    size_t size = region->end - region->start;
    if (range->memory != TRANSPORT_MEMORY_DMABUF)
        return ibv_reg_mr_iova2(domain, (void *)region->start, size, region->start, access);

    /* Hosts give the offset of the data or of its page. Verbs wants that of `start`. */
    uint64_t offset = (range->dmabuf_offset & ~page_mask()) | (region->start & page_mask());
    return ibv_reg_dmabuf_mr(domain, offset, size, region->start, range->dmabuf_fd, (int)access);
}

static transport_region_t *create_region(const port_t *port, const transport_range_t *range)
{
    transport_region_t *region = malloc(sizeof *region);
    if (!region) {
        TENON_WARN("no memory for a region");
        return NULL;
    }
    uintptr_t slack = range->remote ? 0 : page_mask();
    *region = (transport_region_t){
        .adapter = port->adapter,
        .memory = range->memory,
        .remote = range->remote,
        .start = (uintptr_t)range->data & ~slack,
        .end = ((uintptr_t)range->data + range->size + slack) & ~slack,
        .users = 1,
    };
    if (range->size == 0)
        return region;

    region->mr = pin(region, range, access_for(port, range->remote));
    region->shared = region->mr && !range->remote;
    /* Memory that cannot be written can still be sent. */
    if (!region->mr && errno == EFAULT && !range->remote)
        region->mr = pin(region, range, IBV_ACCESS_REMOTE_READ);
    if (!region->mr) {
        warn_unpinned(port->adapter, range->size);
        free(region);
        return NULL;
    }
    if (region->shared)
        LIST_INSERT_HEAD(&port->adapter->shared, region, in_adapter);
    return region;
}

static transport_region_t *find_shared(adapter_t *adapter, const transport_range_t *range)
{
    uintptr_t start = (uintptr_t)range->data;
    transport_region_t *region;
    LIST_FOREACH(region, &adapter->shared, in_adapter)
    {
        if (region->memory == range->memory && region->start <= start &&
            start + range->size <= region->end)
            return region;
    }
    return NULL;
}

transport_region_t *transport_register(int device, const transport_range_t *range)
{
    const port_t *port = port_of(device);
    if (!port)
        return NULL;
    if (!(port->device.memory & range->memory)) {
        TENON_WARN("%s cannot register GPU memory %s", port->device.name,
                   range->memory == TRANSPORT_MEMORY_DMABUF ? "through dma-buf"
                                                            : "without a peer memory module");
        return NULL;
    }
    if (range->size > UINTPTR_MAX - page_mask() - (uintptr_t)range->data) {
        TENON_WARN("%zu bytes at %p run past the end of memory", range->size, range->data);
        return NULL;
    }

    pthread_mutex_lock(&port->adapter->lock);
    transport_region_t *region = range->remote ? NULL : find_shared(port->adapter, range);
    if (region)
        region->users++;
    else
        region = create_region(port, range);
    pthread_mutex_unlock(&port->adapter->lock);
    return region;
}

transport_key_t transport_key(const transport_region_t *region)
{
    return (transport_key_t){{region->remote && region->mr ? region->mr->rkey : 0}};
}

void transport_deregister(transport_region_t *region)
{
    if (!region)
        return;
    pthread_mutex_lock(&region->adapter->lock);
    bool last = --region->users == 0;
    if (last && region->shared)
        LIST_REMOVE(region, in_adapter);
    pthread_mutex_unlock(&region->adapter->lock);
    if (!last)
        return;
    if (region->mr && (errno = ibv_dereg_mr(region->mr)))
        TENON_WARN("cannot deregister %zu bytes: %m", region->end - region->start);
    free(region);
}

struct ibv_mr *pinned_allocate(adapter_t *adapter, size_t size)
{
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
        TENON_WARN("cannot map %zu bytes: %m", size);
        return NULL;
    }
    struct ibv_mr *mr = ibv_reg_mr(adapter->domain, data, size, IBV_ACCESS_LOCAL_WRITE);
    if (!mr) {
        warn_unpinned(adapter, size);
        munmap(data, size);
    }
    return mr;
}

void pinned_free(struct ibv_mr *mr)
{
    if (!mr)
        return;
    void *data = mr->addr;
    size_t size = mr->length;
    ibv_dereg_mr(mr);
    munmap(data, size);
}
