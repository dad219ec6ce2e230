#include "backends/transport/tcp/regions.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/random.h>

#include "backends/log.h"
#include "backends/transport/tcp/devices.h"

enum {
    MAX_REGIONS = 65536
};

/* A key is a region's index and its secret, so a stale key opens no later region. */
struct transport_region {
    _Atomic uint64_t secret; /* 0 while the slot is free */
    atomic_uint pins;
    uint32_t next_free;
    char *data;
    size_t size;
};

/* Slots never move, so connections look them up without a lock. Unused ones cost no memory. */
static transport_region_t regions[MAX_REGIONS];

/* TCP needs to know nothing about memory that only this process uses. */
static transport_region_t *const local_region = &regions[0];

static pthread_mutex_t slots_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t first_free; /* 0 if none has been given back */
static uint32_t first_unused = 1;

static transport_region_t *take_slot(void)
{
    transport_region_t *region = NULL;
    pthread_mutex_lock(&slots_lock);
    if (first_free) {
        region = &regions[first_free];
        first_free = region->next_free;
    } else if (first_unused < MAX_REGIONS) {
        region = &regions[first_unused++];
    }
    pthread_mutex_unlock(&slots_lock);
    return region;
}

transport_region_t *transport_register(int device, const transport_range_t *range)
{
    if (!device_find(device))
        return NULL;
    if (range->memory != TRANSPORT_MEMORY_HOST) {
        TENON_WARN("cannot register GPU memory: TCP moves host memory only");
        return NULL;
    }
    if (!range->remote)
        return local_region;

    uint64_t secret;
    if (getrandom(&secret, sizeof secret, 0) != sizeof secret) {
        TENON_WARN("cannot make a key for a region: %m");
        return NULL;
    }
    transport_region_t *region = take_slot();
    if (!region) {
        TENON_WARN("cannot register more than %d regions for peers", MAX_REGIONS - 1);
        return NULL;
    }
    region->data = range->data;
    region->size = range->size;
    atomic_store(&region->secret, secret | 1);
    return region;
}

transport_key_t transport_key(const transport_region_t *region)
{
    return (transport_key_t){{(uint64_t)(region - regions), atomic_load(&region->secret)}};
}

void transport_deregister(transport_region_t *region)
{
    if (region == local_region)
        return;
    atomic_store(&region->secret, 0);
    while (atomic_load(&region->pins) > 0)
        sched_yield();

    pthread_mutex_lock(&slots_lock);
    region->next_free = first_free;
    first_free = (uint32_t)(region - regions);
    pthread_mutex_unlock(&slots_lock);
}

void *region_pin(transport_key_t key, uint64_t address, size_t size)
{
    if (key.words[0] >= MAX_REGIONS || key.words[1] == 0)
        return NULL;
    transport_region_t *region = &regions[key.words[0]];

    /* Pinning comes first: then either deregistering sees the pin, or this sees no secret. */
    atomic_fetch_add(&region->pins, 1);
    if (atomic_load(&region->secret) == key.words[1] && region->data) {
        uint64_t offset = address - (uintptr_t)region->data;
        if (offset <= region->size && size <= region->size - offset)
            return region->data + offset;
    }
    region_unpin(key);
    return NULL;
}

void region_unpin(transport_key_t key)
{
    atomic_fetch_sub(&regions[key.words[0]].pins, 1);
}
