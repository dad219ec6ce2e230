/* The objects behind the RMA table's handles. plugin.c makes them; operations.c uses them. */
#ifndef TENON_BACKENDS_NCCL_RMA_HANDLES_H
#define TENON_BACKENDS_NCCL_RMA_HANDLES_H

#include <stdatomic.h>

#include "backends/nccl/rma/team.h"
#include "nccl_rma.h"

typedef struct request request_t;

/* Both the listenComm and the collComm: later contexts are connected through the same listener. */
typedef struct {
    team_t team;
    atomic_int handles;
    request_t *requests; /* every one, so that closing frees those that were never tested */
    request_t *spare_requests;
} comm_t;

/* What is under way on one outgoing connection. */
typedef struct {
    unsigned operations;
    unsigned gets;
    bool aggregating; /* the last operation said that another follows */
} backlog_t;

typedef struct {
    comm_t *comm;
    mesh_t mesh; /* a lane for each of NCCL's contexts */
    backlog_t backlogs[];
} context_t;

typedef struct {
    uint64_t address;
    uint64_t size;
    transport_key_t key;
} extent_t;

/* Memory that every rank has registered. */
typedef struct {
    transport_region_t *region;
    extent_t extents[]; /* by rank */
} window_t;

ncclResult_t rma_put(void *rmaCtx, int context, uint64_t srcOff, void *srcMhandle, size_t size,
                     uint64_t dstOff, void *dstMhandle, uint32_t rank, uint32_t optFlags,
                     void **request);
ncclResult_t rma_put_signal(void *rmaCtx, int context, uint64_t srcOff, void *srcMhandle,
                            size_t size, uint64_t dstOff, void *dstMhandle, uint32_t rank,
                            uint64_t signalOff, void *signalMhandle, uint64_t signalValue,
                            uint32_t signalOp, bool isStrongSignal, uint32_t optFlags,
                            void **request);
ncclResult_t rma_get(void *rmaCtx, int context, uint64_t remoteOff, void *remoteMhandle,
                     size_t size, uint64_t localOff, void *localMhandle, uint32_t rank,
                     uint32_t optFlags, void **request);
ncclResult_t rma_flush(void *rmaCtx, int context, void *mhandle, uint32_t rank, void **request);
ncclResult_t rma_test(void *collComm, void *handle, int *done);

void rma_free_requests(comm_t *comm);

#endif
