/* What NCCL does with several calls: starting a plugin, connecting, and moving messages. */
#ifndef TENON_TOOLS_CHECK_NET_HOST_H
#define TENON_TOOLS_CHECK_NET_HOST_H

#include "suites/nccl_net/calls.h"

/* Gives the number of devices. Where there is none to use, the rule is not tested. */
int net_start_only(net_t *net);
/* Attaches, starts, and reads what later calls depend on. */
net_t net_start(const check_t *check);

/* In the newest form; fields that the version lacks, or leaves unwritten, are 0. */
ncclNetProperties_v12_t net_properties(const net_t *net, int device);

/* One way. A process that has only one end leaves the other NULL. */
typedef struct {
    const net_t *net;
    void *send;
    void *receive;
} link_t;

typedef struct {
    void *comm;
    void *handle; /* a copy, as the sender has it: the one that `listen` wrote is gone */
} listener_t;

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
    size_t slack; /* each receive is this much larger than the largest size; if 0, it is exact */
    int group;    /* buffers in each receive; 0 for one. Sends take the tags in reverse order */
    bool sends_first;
    bool all_at_once; /* posts every request before it tests one, instead of eight at a time */
    bool null_sizes;
} traffic_t;

#define TRAFFIC_SIZES(...)                                                                         \
    .sizes = (const size_t[]){__VA_ARGS__},                                                        \
    .size_count = sizeof((const size_t[]){__VA_ARGS__}) / sizeof(size_t)

/* Fails the rule unless every message arrives whole, in its place, with its size reported. */
void link_carry(const link_t *link, const traffic_t *traffic);
/* One short message. */
void link_try(const link_t *link);

/* A registered buffer of poison. */
net_buffer_t buffer_open(const net_t *net, void *comm, size_t size, const char *name);
void buffer_close(const net_t *net, void *comm, const net_buffer_t *buffer);

#endif
