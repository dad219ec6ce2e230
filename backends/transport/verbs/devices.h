/* Adapters, their ports, and the memory registered with them. A transport device is one port. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_DEVICES_H
#define TENON_BACKENDS_TRANSPORT_VERBS_DEVICES_H

#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "backends/transport/interfaces.h"
#include "backends/transport/transport.h"
#include "backends/transport/verbs/settings.h"

typedef struct adapter {
    struct ibv_context *context;
    struct ibv_pd *domain;
    struct ibv_device_attr limits;
    char *pci_path;
    unsigned memory;
    atomic_bool broken;

    pthread_mutex_t lock; /* of `shared` and the counts in it */
    LIST_HEAD(, transport_region) shared;
    SLIST_ENTRY(adapter) link;
} adapter_t;

typedef struct {
    transport_device_t device;
    adapter_t *adapter;
    struct ibv_port_attr link;
    struct ibv_gid_entry gid;
    const settings_t *settings;
    const interface_t *interface; /* where connections are set up */
} port_t;

struct transport_region {
    adapter_t *adapter;
    struct ibv_mr *mr; /* NULL if the region is empty */
    transport_memory_t memory;
    bool remote;
    bool shared;
    uintptr_t start, end;
    unsigned users;
    LIST_ENTRY(transport_region) link;
};

/* Warns if there is no such device. */
const port_t *port_of(int device);

/* Logs what the adapter has reported outside completion queues. False once it is out of order. */
bool adapter_works(adapter_t *adapter);

/* Host memory of the transport's own, zeroed and registered. */
struct ibv_mr *pinned_allocate(adapter_t *adapter, size_t size);
void pinned_free(struct ibv_mr *mr);

#endif
