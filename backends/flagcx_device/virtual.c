/* The slots that rest on virtual memory: memory for NICs, symmetric windows and multicast. */
#include <stdlib.h>
#include <string.h>

#include "backends/flagcx_device/adaptor.h"

typedef tenon_device_status_t status_t;

static status_t round_up(size_t *size, size_t granularity)
{
    if (*size > SIZE_MAX - granularity)
        return TENON_DEVICE_NO_MEMORY;
    *size = (*size + granularity - 1) / granularity * granularity;
    return TENON_DEVICE_OK;
}

static status_t map_anywhere(tenon_pages_t *pages, size_t size, size_t alignment, void **base)
{
    void *address = NULL;
    status_t status = runtime->reserve(size, alignment, &address);
    if (status)
        return status;
    status = runtime->map(address, size, pages);
    if (status)
        runtime->unreserve(address, size);
    else
        *base = address;
    return status;
}

/* Undoes a reservation of `slots` equal parts, of which the first `mapped` are in use. */
static status_t unmap_all(char *base, size_t size, int mapped, int slots)
{
    status_t status = TENON_DEVICE_OK;
    for (int i = 0; i < mapped && !status; i++)
        status = runtime->unmap(base + (size_t)i * size, size);
    return status ? status : runtime->unreserve(base, size * (size_t)slots);
}

/*
 * Only on request, though FlagCX's own adaptor does it by default. Virtual memory has no IPC
 * handle, without which FlagCX crashes at a send within a machine.
 */
static bool wants_virtual_memory(void)
{
    const char *setting = getenv("FLAGCX_VMM_ENABLE");
    return setting && strtol(setting, NULL, 0) != 0;
}

flagcxResult_t gdr_alloc(void **memory, size_t size, void *context)
{
    (void)context;
    if (!memory)
        return flagcxInvalidArgument;
    size_t granularity = 0;
    status_t status = size && wants_virtual_memory() ? runtime->granularity(&granularity)
                                                     : TENON_DEVICE_UNSUPPORTED;
    if (status == TENON_DEVICE_UNSUPPORTED)
        return result_of(allocate_shareable(size, memory));

    tenon_pages_t *pages = NULL;
    if (!status)
        status = round_up(&size, granularity);
    if (!status)
        status = runtime->pages_create(size, &pages);
    if (status)
        return result_of(status);
    status = map_anywhere(pages, size, granularity, memory);
    runtime->pages_release(pages); /* the mapping keeps them */
    return result_of(status);
}

flagcxResult_t gdr_free(void *memory, void *context)
{
    (void)context;
    tenon_pages_t *pages = NULL;
    if (!memory || runtime->pages_retain(memory, &pages) != TENON_DEVICE_OK)
        return result_of(runtime->release(TENON_MEMORY_DEVICE, allocation_of(memory)));

    void *base = NULL;
    size_t size = 0;
    status_t status = runtime->bounds(memory, &base, &size);
    if (!status)
        status = base == memory ? unmap_all(base, size, 1, 1) : TENON_DEVICE_INVALID;
    runtime->pages_release(pages);
    return result_of(status);
}

flagcxResult_t phys_alloc(void *memory, size_t size, void **pages, void *shareable,
                          size_t *shareable_size, size_t *mapped_size)
{
    int fd = -1;
    if (!memory || !pages || !shareable || !shareable_size || *shareable_size < sizeof fd ||
        !mapped_size)
        return flagcxInvalidArgument;
    void *base = NULL;
    size_t whole = 0;
    tenon_pages_t *retained = NULL;
    status_t status = runtime->bounds(memory, &base, &whole);
    if (!status)
        status = size <= whole ? runtime->pages_retain(memory, &retained) : TENON_DEVICE_INVALID;
    if (status)
        return result_of(status);
    status = runtime->pages_export(retained, &fd);
    if (status) {
        runtime->pages_release(retained);
        return result_of(status);
    }
    memcpy(shareable, &fd, sizeof fd);
    *shareable_size = sizeof fd;
    *mapped_size = whole;
    *pages = retained;
    return flagcxSuccess;
}

flagcxResult_t phys_free(void *pages)
{
    return pages ? result_of(runtime->pages_release(pages)) : flagcxSuccess;
}

static status_t map_peer(void *address, size_t size, const int *fd)
{
    tenon_pages_t *pages = NULL;
    status_t status = fd ? runtime->pages_import(*fd, &pages) : TENON_DEVICE_INVALID;
    if (status)
        return status;
    status = runtime->map(address, size, pages);
    runtime->pages_release(pages);
    return status;
}

flagcxResult_t flat_map(void *peers[], int count, int self, void *own_pages, size_t size,
                        void **base)
{
    if (!peers || self < 0 || self >= count || !own_pages || !size || !base ||
        size > SIZE_MAX / (size_t)count)
        return flagcxInvalidArgument;
    void *window = NULL;
    status_t status = runtime->reserve(size * (size_t)count, 0, &window);
    if (status)
        return result_of(status);
    for (int i = 0; i < count; i++) {
        char *slot = (char *)window + (size_t)i * size;
        status = i == self ? runtime->map(slot, size, own_pages) : map_peer(slot, size, peers[i]);
        if (status) {
            unmap_all(window, size, i, count);
            return result_of(status);
        }
    }
    *base = window;
    return flagcxSuccess;
}

flagcxResult_t flat_unmap(void *base, size_t size, int count)
{
    if (!base)
        return flagcxSuccess;
    return count > 0 ? result_of(unmap_all(base, size, count, count)) : flagcxInvalidArgument;
}

flagcxResult_t multicast_supported(int *supported)
{
    if (!supported)
        return flagcxInvalidArgument;
    tenon_device_properties_t properties;
    status_t status = describe_current(&properties);
    *supported = !status && properties.has_multicast;
    return result_of(status);
}

flagcxResult_t multicast_create(size_t size, int members, const int *devices, void **group, int *fd)
{
    if (members <= 0 || !devices || !group || !fd)
        return flagcxInvalidArgument;
    size_t granularity = 0;
    tenon_pages_t *created = NULL;
    status_t status = runtime->multicast_granularity(size, members, &granularity);
    if (!status)
        status = round_up(&size, granularity);
    if (!status)
        status = runtime->multicast_create(size, members, devices, &created);
    if (status)
        return result_of(status);
    status = runtime->pages_export(created, fd);
    if (status)
        runtime->pages_release(created);
    else
        *group = created;
    return result_of(status);
}

flagcxResult_t multicast_bind(void *group, int fd, void *pages, size_t size, int rank, int members,
                              void **base, size_t *mapped_size)
{
    (void)rank;
    if ((!group && fd < 0) || !pages || members <= 0 || !base || !mapped_size)
        return flagcxInvalidArgument;
    size_t granularity = 0, whole = size;
    tenon_pages_t *joined = group;
    status_t status = runtime->multicast_granularity(size, members, &granularity);
    if (!status)
        status = round_up(&whole, granularity);
    if (!status && !group)
        status = runtime->pages_import(fd, &joined);
    if (status)
        return result_of(status);

    status = runtime->multicast_bind(joined, pages, size);
    if (!status)
        status = map_anywhere(joined, whole, granularity, base);
    if (!status)
        *mapped_size = whole;
    if (!group)
        runtime->pages_release(joined); /* the mapping keeps it */
    return result_of(status);
}

flagcxResult_t multicast_teardown(void *base, size_t size)
{
    return flat_unmap(base, size, 1);
}
