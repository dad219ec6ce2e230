/* Calls a profiler plugin as the NCCL that loads one version of it does. */
#ifndef TENON_TESTS_TRACE_PROFILED_H
#define TENON_TESTS_TRACE_PROFILED_H

#include "nccl_profiler.h"

/* NCCL's own numbers. */
typedef enum {
    BROADCAST,
    REDUCE,
    ALL_GATHER,
    REDUCE_SCATTER,
    ALL_REDUCE,
    SEND = 6,
    RECV,
    FUNCTIONS,
} function_t;

enum {
    INT32 = 2,
    FLOAT32 = 7,
};

extern const char *const function_names[FUNCTIONS];

typedef struct {
    void *context;
    uint64_t id;
    int rank;
    int size;
    uint64_t numbers[FUNCTIONS];
} profiled_comm_t;

typedef struct {
    function_t function;
    size_t count;
    int type;
    int rank;         /* the root, or the peer */
    bool is_replayed; /* from a graph */
    bool hangs_early; /* while it connects, after its API event */
} operation_t;

void profiled_load(const char *plugin, int wanted);
void profiled_open(profiled_comm_t *comm);
void profiled_start(profiled_comm_t *comm, const operation_t *operation);
void profiled_close(profiled_comm_t *comm);

#endif
