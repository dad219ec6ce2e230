/* Adapters and their ports. A transport device is one port. */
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
    SLIST_ENTRY(adapter) in_fabric;
} adapter_t;

typedef struct {
    transport_device_t device;
    adapter_t *adapter;
    uint8_t number; /* on the adapter; device.port counts over the whole card */
    const settings_t *settings;
    const interface_t *interface; /* where connections are set up */
} port_t;

/* What can change while a job runs: after a link flap, an address returns at another GID index. */
typedef struct {
    struct ibv_port_attr attributes;
    struct ibv_gid_entry gid;
} port_state_t;

/* Warns if there is no such device. */
const port_t *port_of(int device);

/* Asks the kernel. NULL, or why the port cannot be used now. */
const char *port_query(const port_t *port, port_state_t *state);

/* Logs what the adapter has reported outside completion queues. False once it is out of order. */
bool adapter_works(adapter_t *adapter);

#endif
