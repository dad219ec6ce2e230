/* A GIN or RMA plugin and host of each version. RMA v13 is GIN v13, so it needs none of its own. */
#ifndef TESTS_ONE_SIDED_MOCK_H
#define TESTS_ONE_SIDED_MOCK_H

#include "nccl_rma.h"

/* The arguments of one call, in the widest form. */
typedef struct {
    void *comm, *context; /* a plugin records only the one that its version passes */
    int queue;            /* connectionId, or from v13 `context` */
    int queues, depth, signals, counters, traffic_class, backend_version, rank_stride;
    uint64_t numbers[7]; /* of a put and its signal, in order */
    int peers[4], peer_count;
    volatile uint32_t *abort_flag;
    uint32_t flags;
    bool strong;
    void *region, *gin_handle, *request;
    ncclNetDeviceHandle_v11_t **device_handle;
} call_t;

typedef struct {
    ncclNetDeviceType device_type;
    bool lacks_strong_signals, create_fails;
    void *failed_context;

    call_t connect, create, reg, put, test, progress, query, destroy, close;
    int creates, destroys, progresses, finalizes, puts;
} mock_t;

extern mock_t mock;
extern char coll_comm, contexts[4], region, gin_handle, put_request;
extern ncclNetDeviceHandle_v11_t device_handle;

typedef struct {
    ncclResult_t (*init)(const void *table);
    ncclResult_t (*properties)(const void *table, ncclNetProperties_v12_t *props);
    ncclResult_t (*connect)(const void *table, call_t *call);
    ncclResult_t (*create)(const void *table, call_t *call);
    ncclResult_t (*reg)(const void *table, call_t *call);
    ncclResult_t (*progress)(const void *table, call_t *call);
    ncclResult_t (*query)(const void *table, call_t *call);
    ncclResult_t (*destroy)(const void *table, call_t *call);
    ncclResult_t (*close)(const void *table, call_t *call);
    /* NULL from GIN v14, which has no transfers. */
    bool (*has_transfers)(const void *table);
    ncclResult_t (*put)(const void *table, call_t *call, bool with_signal);
    ncclResult_t (*test)(const void *table, call_t *call);
} host_t;

extern const ncclGin_v11_t gin_plugin_v11;
extern const ncclGin_v12_t gin_plugin_v12;
extern const ncclGin_v13_t gin_plugin_v13;
extern const ncclGin_v14_t gin_plugin_v14;
extern const ncclGin_v15_t gin_plugin_v15;
extern const ncclRma_v14_t rma_plugin_v14;
extern const ncclRma_v15_t rma_plugin_v15;
extern const ncclRma_v16_t rma_plugin_v16;
extern const ncclRma_v17_t rma_plugin_v17;
extern const host_t gin_host_v11, gin_host_v12, gin_host_v13, gin_host_v14, gin_host_v15;
extern const host_t rma_host_v14, rma_host_v15, rma_host_v16, rma_host_v17;

#endif
