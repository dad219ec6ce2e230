/* Memory that is registered with an adapter. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_REGIONS_H
#define TENON_BACKENDS_TRANSPORT_VERBS_REGIONS_H

#include "backends/transport/verbs/devices.h"

struct transport_region {
    adapter_t *adapter;
    struct ibv_mr *mr; /* NULL if the region is empty */
    transport_memory_t memory;
    bool remote;
    bool shared;
    uintptr_t start, end;
    unsigned users;
    LIST_ENTRY(transport_region) in_adapter;
};

/* Host memory of the transport's own, zeroed and registered. */
struct ibv_mr *pinned_allocate(adapter_t *adapter, size_t size);
void pinned_free(struct ibv_mr *mr);

#endif
