/* The multicast slots of a runtime that has none. */
#ifndef TENON_BACKENDS_DEVICE_NO_MULTICAST_H
#define TENON_BACKENDS_DEVICE_NO_MULTICAST_H

#include "backends/device/device.h"

// NOLINTNEXTLINE(readability-non-const-parameter): the slot's type
static tenon_device_status_t multicast_granularity(size_t size, int members, size_t *granularity)
{
    (void)size, (void)members, (void)granularity;
    return TENON_DEVICE_UNSUPPORTED;
}

static tenon_device_status_t multicast_create(size_t size, int members, const int *devices,
                                              tenon_pages_t **group)
{
    (void)size, (void)members, (void)devices, (void)group;
    return TENON_DEVICE_UNSUPPORTED;
}

static tenon_device_status_t multicast_bind(tenon_pages_t *group, tenon_pages_t *pages, size_t size)
{
    (void)group, (void)pages, (void)size;
    return TENON_DEVICE_UNSUPPORTED;
}

#endif
