/* Runs dataloops on the devices of TENON_DEVICE, with the kernels in TENON_PACK_IMAGE. */
#ifndef TENON_BACKENDS_YAKSA_PACKER_H
#define TENON_BACKENDS_YAKSA_PACKER_H

#include "backends/yaksa_gpudriver/reach.h"

static const tenon_device_t *const runtime = &TENON_DEVICE;

typedef struct {
    void *memory;
    tenon_event_t *uploaded; /* NULL once that is known to have happened */
} device_tables_t;

/* A dataloop, and the copies of its tables that devices have been given so far. */
typedef struct {
    tenon_dataloop_t dataloop;
    tenon_leaf_t leaf;
    device_tables_t tables[TENON_MAX_DEVICES];
} layout_t;

/* The driver's own stream on the current device, which is `device`. The first call makes it. */
tenon_device_status_t packer_queue(int device, tenon_stream_t **queue);

/* Loads them, the first time. False if they were not built for this device's architecture. */
bool packer_has_kernels(int device);

bool packer_supports(const layout_t *layout, tenon_op_t op);

/* Queues one launch or copy. The current device is `device`. */
tenon_device_status_t packer_move(layout_t *layout, const tenon_request_t *request,
                                  knowledge_t knowledge, int device, tenon_stream_t *stream);

/* Waits for the devices that have its tables. */
void packer_release(layout_t *layout);

/* Waits for the devices that were used, and gives up their streams and kernels. */
tenon_device_status_t packer_stop(void);

#endif
