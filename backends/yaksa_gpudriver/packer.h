/* Runs plans on the devices of TENON_DEVICE, with the kernels in TENON_PACK_IMAGE. */
#ifndef TENON_BACKENDS_YAKSA_PACKER_H
#define TENON_BACKENDS_YAKSA_PACKER_H

#include "backends/device/device.h"
#include "kernels/job.h"

static const tenon_device_t *const runtime = &TENON_DEVICE;

/* A plan, and the copies of its tables that devices have been given so far. */
typedef struct {
    tenon_plan_t plan;
    tenon_leaf_t leaf;
    void *tables[TENON_MAX_DEVICES];
} layout_t;

/* Makes `device` current. If that works, `*previous` has to go to leave_device. */
tenon_device_status_t enter_device(int device, int *previous);
void leave_device(int device, int previous);

bool packer_supports(const layout_t *layout, tenon_op_t op);

/* Queues one launch or copy. The current device is `device`. */
tenon_device_status_t packer_move(layout_t *layout, const tenon_request_t *request, int device,
                                  tenon_stream_t *stream);

/* Waits for the devices that have its tables. */
void packer_release(layout_t *layout);

/* Waits for the devices that have the kernels, and unloads those. */
void packer_unload(void);

#endif
