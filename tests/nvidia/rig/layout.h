/*
 * What NCCL's host code hands to its kernel. These layouts are private and change between releases.
 * They hold for 2.29.3 and 2.32.3, whose debug information shows them: `ptype/o struct NAME` in
 * gdb.
 */
#ifndef TENON_TESTS_RIG_LAYOUT_H
#define TENON_TESTS_RIG_LAYOUT_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
    RELEASE_2_29_3 = 22903,
    RELEASE_2_32_3 = 23203,
    FIFO_STEPS = 8,
    MOST_CHANNELS = 64,
    MOST_CHILDREN = 3,
    PROFILER_EVENTS = 64,
};

typedef enum {
    PROTOCOL_LL,
    PROTOCOL_LL128,
    PROTOCOL_SIMPLE,
    PROTOCOLS
} protocol_t;

/* ncclConnInfo: one direction between the kernel and the proxy thread. */
typedef struct {
    char *buffers[PROTOCOLS];
    void *registrations[PROTOCOLS];
    _Atomic uint64_t *tail; /* steps that the writer has filled */
    _Atomic uint64_t *head; /* steps that the reader has emptied */
    int flags;
    int shared;
    int step_bytes;
    void *unused_pointers[2];
    void *slots; /* FIFO_STEPS of slot_t or slot_2_29_t */
    uint64_t step;
    char unused[40];
} connection_t;

/* ncclConnFifo */
typedef struct {
    int has_offset; /* into a buffer that connections share */
    int64_t offset;
    _Atomic int64_t size;
    void *unused;
} slot_t;

typedef struct {
    int has_offset;
    int offset;
    _Atomic int64_t size;
    void *unused;
} slot_2_29_t;

enum {
    FOR_COLLECTIVES,
    FOR_SEND_RECV
};

/* ncclDevChannelPeer */
typedef struct {
    connection_t send[2];
    connection_t receive[2];
} peer_t;

/* ncclDevChannel */
typedef struct {
    peer_t **peers;
    struct {
        int previous;
        int next;
        const int *ranks; /* starting with this one */
        const int *unused;
        int index;
    } ring;
    struct {
        int depth;
        int parent; /* -1 for none, as for a child */
        int children[MOST_CHILDREN];
    } tree;
    char unused[300];
    uint64_t works_done;
} channel_t;

/* ncclDevProfiler: where the proxy thread learns of the kernel's events. */
typedef struct {
    struct {
        _Atomic uint64_t work;
        uint64_t nanoseconds;
    } events[PROFILER_EVENTS];
} stamps_t;

/* The start of ncclKernelComm. */
typedef struct {
    int rank;
    int ranks;
    int node;
    int nodes;
    int buffer_bytes[PROTOCOLS];
    char unused[20];
    const _Atomic uint32_t *aborted;
    channel_t *channels;
    const int *local_ranks;
    stamps_t *started; /* by channel */
    stamps_t *completed;
} device_comm_t;

/* ncclDevWorkP2p */
typedef struct {
    char *addresses[2]; /* of the send and of the receive, like the other pairs */
    size_t bytes[2];
    int peers[2];
    uint8_t all_channels;
    uint8_t first_channel;
    uint8_t channels[2];
    uint8_t chunk_bytes[2]; /* 5 bits of exponent and 3 of mantissa */
    uint8_t uses_ll : 2;
    uint8_t registered : 4;
    uint8_t profiled : 1;
} exchange_work_t;

/* ncclDevWorkColl. The channels from the first to the last each take one part of the elements. */
typedef struct {
    uint32_t first_channel : 8;
    uint32_t last_channel : 8;
    uint32_t unused_bits : 15;
    uint32_t profiled : 1;
    int root;
    char *output;
    const char *input;
    char unused[32];
    size_t first_count;
    size_t middle_count;
    size_t last_count;
    uint64_t first_grains : 21; /* in one chunk */
    uint64_t middle_grains : 21;
    uint64_t last_grains : 21;
    uint64_t operator_argument;
} collective_work_t;

enum {
    WORK_EXCHANGE,
    WORK_COLLECTIVE
};

/* ncclDevWorkBatch: works of one function for one channel. */
typedef struct {
    uint32_t to_next : 14; /* batches to skip; 0 after the channel's last */
    uint32_t continues : 1;
    uint32_t work_type : 2;
    uint32_t function : 11;
    uint32_t offset;
    uint64_t works; /* a bit for each one after `offset` that belongs to the batch */
} batch_t;

/* ncclDevKernelArgs */
typedef struct {
    const device_comm_t *comm;
    uint64_t channels;       /* a bit for each */
    uint8_t has_work_buffer; /* or else the works follow the batches */
    uint32_t work_mask;
    const char *work_buffer;
    batch_t batches[]; /* starting with the first of each channel */
} launch_t;

_Static_assert(sizeof(connection_t) == 152 && offsetof(connection_t, slots) == 96, "ncclConnInfo");
_Static_assert(sizeof(channel_t) == 368 && offsetof(channel_t, tree) == 40, "ncclDevChannel");
_Static_assert(offsetof(device_comm_t, aborted) == 48, "ncclKernelComm");
_Static_assert(sizeof(exchange_work_t) == 48 && sizeof(collective_work_t) == 96, "works");
_Static_assert(sizeof(batch_t) == 16 && sizeof(launch_t) == 32, "ncclDevKernelArgs");

#endif
