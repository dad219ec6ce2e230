/* What NCCL does with a net plugin: starting it, connecting, and moving messages. */
#ifndef TENON_SUITES_NET_HOST_H
#define TENON_SUITES_NET_HOST_H

#include <pthread.h>

#ifdef SUITE_IS_FLAGCX
#include "flagcx_net_callers.h"
#include "suites/check.h"
#define ncclSuccess flagcxSuccess
#define NCCL_PTR_HOST FLAGCX_PTR_HOST
#define NCCL_PTR_CUDA FLAGCX_PTR_CUDA
#else
#include "nccl_net_callers.h"
#include "suites/nccl_net/nccl.h"
#endif

enum {
    NET_MAX_GROUP = 8 /* the most buffers that NCCL puts in one receive */
};

/* One communicator's use of the plugin. */
typedef struct {
    void *context;
    bool omits_device_handle; /* connect and accept get NULL, not the address of a pointer */
    bool unpacks;             /* the device is of type UNPACK */
} net_t;

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) != 0)
        check_skip("a thread could not be started");
    return thread;
}

int64_t net_init(net_t *net);
void net_finalize(const net_t *net);
/* Gives the number of devices. Where there is none to use, the rule is not tested. */
int net_start_only(net_t *net);
/* The same, and reads what later calls depend on. */
net_t net_start(void);

check_value_t net_blank_properties(void);
/* Fields that the plugin leaves unwritten are 0. Without getProperties there is no struct. */
check_value_t net_properties(int device);
int net_pointer_support(int device);
/* How many buffers the host would put in one receive. */
int net_largest_group(void);

/* One call each, which gives a comm or NULL. */
void *net_listen(const net_t *net, void *handle);
void *net_connect(const net_t *net, void *handle);
void *net_connect_on(const net_t *net, int device, void *handle);
void *net_accept(const net_t *net, void *listener);

/* One way. A process that has only one end leaves the other NULL. */
typedef struct {
    void *send;
    void *receive;
} link_t;

typedef struct {
    void *comm;
    void *handle; /* a copy, as the sender has it: the one that `listen` wrote is gone */
} listener_t;

/* The room that a handle gets. */
size_t net_handle_size(void);
listener_t listener_open(const net_t *net);
/* Finishes the connection, whose `send` may have been made already, and closes the listener. */
link_t link_accept(const net_t *net, listener_t listener, void *send);
link_t link_open(const net_t *net);
void link_close(const link_t *link);

/* Messages, which go over a link in order. */
typedef struct {
    int count;
    const size_t *sizes; /* used in turn, round and round */
    int size_count;
    size_t
        slack; /* each receive is at least this much larger than its message; if 0, it is exact */
    int group; /* buffers in each receive; 0 for one. Sends take the tags in reverse order */
    bool sends_first;
    bool all_at_once; /* posts every request before it tests one, instead of eight at a time */
    bool null_sizes;
    bool ignores_sizes; /* what `test` reports is left to another rule */
    bool skewed;        /* each buffer starts at another odd offset in its registered region */
} traffic_t;

#define TRAFFIC_SIZES(...)                                                                         \
    .sizes = (const size_t[]){__VA_ARGS__},                                                        \
    .size_count = sizeof((const size_t[]){__VA_ARGS__}) / sizeof(size_t)

/* Fails the rule unless every message arrives whole, in its place, with its size reported. */
void link_carry(const link_t *link, const traffic_t *traffic);
/* One short message. */
void link_try(const link_t *link);

typedef struct {
    void *data;
    size_t size;
    int tag;
    void *memory; /* from regMr */
    size_t skew;  /* how far into the registered region `data` is */
} net_buffer_t;

/* A registered buffer of poison. */
net_buffer_t buffer_open(void *comm, size_t size, const char *name);
net_buffer_t buffer_open_skewed(void *comm, size_t size, size_t skew, const char *name);
void buffer_close(void *comm, const net_buffer_t *buffer);

/* One call each. `*request` is passed in as well as out. */
int64_t net_send(void *comm, const net_buffer_t *buffer, void **request);
int64_t net_receive(void *comm, int count, const net_buffer_t *buffers, void **request);
/* `sizes` is NULL, or has `count` entries. One that the plugin does not write holds poison. */
int64_t net_test(void *request, bool *is_done, int count, int *sizes);
void net_consumed(void *comm, int count, void *request);

/* One end of a message, for rules that drive it call by call. */
typedef struct {
    void *comm;
    bool sends;
    net_buffer_t buffers[2]; /* a send has one */
    int count;
    void *request;
    bool done;
    int sizes[2];
} transfer_t;

/* A send's buffer holds the pattern of `seed`. */
transfer_t send_open(const link_t *link, size_t size, unsigned seed);
transfer_t receive_open(const link_t *link, size_t room);
/* Makes one call: posts it, or tests it, if anything is left to do. */
int64_t transfer_advance(transfer_t *transfer);
/* Advances a send and a receive until both are done. Either may be NULL. */
void transfer_complete(transfer_t *send, transfer_t *receive);

#endif
