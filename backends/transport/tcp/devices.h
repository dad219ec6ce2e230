/* A device of the TCP transport is an IP interface. */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_DEVICES_H
#define TENON_BACKENDS_TRANSPORT_TCP_DEVICES_H

#include "backends/transport/interfaces.h"
#include "backends/transport/transport.h"

/* NCCL's limits: its data sockets are the paths after the first. */
enum {
    MAX_PATHS = 1 + 64,
    MAX_THREADS = 16,
};

/* How a connection with several paths uses them. */
typedef struct {
    unsigned paths;
    unsigned helpers;     /* threads */
    size_t largest_whole; /* a message up to this size stays on the first path */
    size_t smallest_stripe;
} striping_t;

typedef struct {
    transport_device_t description;
    const interface_t *interface;
    striping_t striping;
} device_t;

/* NULL, with a warning, if there is no such device. */
const device_t *device_find(int index);

#endif
