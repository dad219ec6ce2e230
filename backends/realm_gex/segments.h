/* Endpoints, the memory that is bound to them, and where every other rank's is. */
#ifndef TENON_REALM_GEX_SEGMENTS_H
#define TENON_REALM_GEX_SEGMENTS_H

#include "backends/realm_gex/gpu.h"

#define MAX_ENDPOINTS 32

/* A segment as peers know it. An endpoint with no segment has an empty one. */
typedef struct {
    uint64_t base;
    uint64_t size;
    transport_key_t key;
} window_t;

typedef struct segment {
    struct segment *next;
    window_t window;
    transport_region_t *region;
    bool on_gpu;
} segment_t;

typedef struct {
    _Atomic(const segment_t *) segment;
} endpoint_t;

endpoint_t *endpoint_zero(void);

/* NULL once there are MAX_ENDPOINTS. */
endpoint_t *endpoint_create(uint16_t *index);

/* False if it has a segment already. */
bool endpoint_bind(endpoint_t *endpoint, const segment_t *segment);

/* Segments last as long as the process. `gpu` is NULL for host memory. */
segment_t *segment_create(void *data, size_t size, const gpu_t *gpu);

/* Collective: allocates endpoint 0's segment and publishes it. */
segment_t *segment_attach(size_t size, void **base);

/* Collective: afterwards every rank can reach every segment that is bound. */
void segments_publish(void);

/* This rank's segment that holds all of the range, or NULL. */
const segment_t *segment_holding(uint64_t address, size_t size);

/* The key to a range of a peer's memory. Ends the job unless that endpoint's segment holds it. */
transport_key_t segment_key(uint32_t rank, uint16_t endpoint, uint64_t address, size_t size);

#endif
