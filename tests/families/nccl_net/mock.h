/* A plugin and a host of each version, both written against that version alone. */
#ifndef TESTS_NCCL_NET_MOCK_H
#define TESTS_NCCL_NET_MOCK_H

#include <stdatomic.h>

#include "nccl_net.h"

enum {
    OLDEST = 2,
    NEWEST = 12,
    ABSENT = -77, /* stands for a value that the version does not have */
    MOST_RECEIVES = 8,
};

/* The arguments of one call, in the widest form. */
typedef struct {
    void *ctx, *comm, *request;
    int dev, type, n;
    long long sizes[MOST_RECEIVES];
    int tags[MOST_RECEIVES];
    void *data[MOST_RECEIVES], *mhandles[MOST_RECEIVES], *phandles[MOST_RECEIVES];
    int traffic_class;
    ncclNetDeviceHandle_v7_t **device_handle;
    ncclDebugLogger_t logger;
    ncclProfilerCallback_t profiler;
} call_t;

typedef struct {
    /* How the plugin behaves. */
    int handle_bytes;
    int connect_attempts;
    bool connect_needs_accept, accept_needs_connect;
    bool init_fails, writes_no_properties, has_no_path, flush_is_done_at_once, irecv_declines;
    int polls_until_done;
    ncclNetDeviceType device_type;
    int fused_devices;

    /* What it has seen. */
    call_t init, listen, connect, accept, regMr, isend, irecv, flush, test, consumed, fuse;
    int inits, finalizes, irecvs, tests, consumes, flushes;
    int sends_closed, receives_closed, listeners_closed;
    bool device_handle_was_null;
    atomic_bool connect_called, accept_called;
    int class_of_context[16];
} mock_t;

extern mock_t mock;

/* The plugin's objects. Only their addresses matter. */
extern char listen_comm, send_comm, recv_comm, region, send_request, recv_request, flush_request;

/* Calls a table natively. A member of call_t that the version lacks is ignored. */
typedef struct {
    ncclResult_t (*init)(const void *table, call_t *call);
    ncclResult_t (*finalize)(const void *table, void *ctx);
    ncclResult_t (*devices)(const void *table, int *count);
    ncclResult_t (*properties)(const void *table, int dev, ncclNetProperties_v12_t *props);
    ncclResult_t (*listen)(const void *table, call_t *call, void *handle);
    ncclResult_t (*connect)(const void *table, call_t *call, void *handle);
    ncclResult_t (*accept)(const void *table, call_t *call, void *listenComm);
    ncclResult_t (*regMr)(const void *table, call_t *call);
    ncclResult_t (*isend)(const void *table, call_t *call);
    ncclResult_t (*irecv)(const void *table, call_t *call);
    ncclResult_t (*flush)(const void *table, call_t *call);
    ncclResult_t (*test)(const void *table, void *request, int *done, int *sizes);
    ncclResult_t (*fuse)(const void *table, int count, int *dev);
    ncclResult_t (*closeRecv)(const void *table, void *comm);
    ncclResult_t (*closeListen)(const void *table, void *comm);
} host_t;

#define EACH_VERSION(X) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#define DECLARE_VERSION(n)                                                                         \
    extern const ncclNet_v##n##_t plugin_v##n;                                                     \
    extern const host_t host_v##n;
EACH_VERSION(DECLARE_VERSION)

#endif
