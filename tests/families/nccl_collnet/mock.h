/* A CollNet plugin and host of each version. */
#ifndef TESTS_COLLNET_MOCK_H
#define TESTS_COLLNET_MOCK_H

#include "nccl_collnet.h"

/* What the plugin is to do, and what it was given. */
typedef struct {
    size_t handle_bytes;
    int fused_devices;
    bool lacks_optional_slots;

    int inits, finalizes, closed_listeners, closed_comms, flushes, tests;
    uint64_t comm_id;
    void *listen_context;
    unsigned char handles[3][NCCL_NET_HANDLE_MAXSIZE];
    size_t size;       /* of the last registration, or count of the last all-reduce */
    size_t numbers[5]; /* the last call's other numbers, in order */
    void *pointers[4];
    size_t part_sizes[2];
} mock_t;

extern mock_t mock;
extern char context, listener, comm, region, request;

/* Slots that the host's version lacks, or that are NULL, give this. */
#define NO_SLOT ncclInvalidUsage

typedef struct {
    const void *(*make_plugin)(void); /* a table that has only its name and init, until init */
    ncclResult_t (*init)(const void *table, void **ctx);
    ncclResult_t (*properties)(const void *table, ncclNetProperties_v12_t *props);
    ncclResult_t (*join)(const void *table, void *ctx);
    ncclResult_t (*reg)(const void *table, size_t size);
    ncclResult_t (*all_reduce)(const void *table, size_t count);
    ncclResult_t (*all_gather)(const void *table, size_t part_size);
    ncclResult_t (*reduce_scatter)(const void *table, size_t part_size);
    ncclResult_t (*flush)(const void *table);
    ncclResult_t (*fuse)(const void *table, int devices);
    ncclResult_t (*finalize)(const void *table, void *ctx);
} version_t;

extern const version_t version_v3, version_v4, version_v5, version_v6, version_v7, version_v8,
    version_v9, version_v10, version_v11, version_v12;

#endif
