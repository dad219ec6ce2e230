/*
 * One rank of NCCL, as a GIN or RMA plugin sees it. Calls go to the plugin's own table, with the
 * arguments of its version. Unless a function gives the result back, a failure fails the rule.
 */
#ifndef TENON_SUITES_RMA_HOST_H
#define TENON_SUITES_RMA_HOST_H

#ifdef SUITE_IS_GIN
#include "nccl_gin_callers.h"
#else
#include "nccl_rma_callers.h"
#endif
#include "suites/nccl_net/nccl.h"

enum {
    RMA_QUEUE_DEPTH = 32, /* for each peer and context, times maxRecvs */
    RMA_MOST_RECVS = 8,
    RMA_MOST_PENDING = CHECK_MAX_RANKS * RMA_QUEUE_DEPTH * RMA_MOST_RECVS,
};

typedef struct {
    int rank;
    int ranks;

    int device_type;
    int pointer_support;
    int max_recvs;

    void *listener;
    char handles[CHECK_MAX_RANKS][NCCL_GIN_HANDLE_MAXSIZE];
    void *comm;
    void *context; /* NULL before v13 */
    int contexts;
    int stride; /* the next context reaches every rank at a multiple of this distance */
    volatile uint32_t abort_flag;

    void *pending[RMA_MOST_PENDING];
    int pending_count;
} rma_host_t;

typedef struct {
    void *data;
    size_t size;
    void *handle;
} rma_window_t;

typedef struct {
    const rma_window_t *window; /* NULL for none */
    uint64_t offset;
} rma_place_t;

/* A put, a signal or both; or a get. */
typedef struct {
    int context;
    int rank;
    size_t size;
    rma_place_t local;
    rma_place_t remote;

    rma_place_t signal;
    uint32_t signal_op;
    uint64_t signal_value;
    bool weak;      /* heeded from RMA v14 */
    bool aggregate; /* another operation to this context and rank follows; heeded from RMA v15 */
} rma_move_t;

/* For `tenon inspect`, and the first steps of rma_start. */
int64_t rma_init(void);
int rma_count_devices(void);
check_value_t rma_properties(int device);

/* Calls init and reads the device's properties. Skips the rule if there is no such device. */
rma_host_t *rma_start(void);
void rma_finalize(void);

/* Collective. Skips the rule unless the CPU drives the plugin, and it takes host memory. */
void rma_listen(rma_host_t *host);
int64_t rma_try_connect(rma_host_t *host, int contexts);
/* Both of those, and a context. */
void rma_connect(rma_host_t *host, int contexts);
void rma_disconnect(rma_host_t *host);

/* rma_start and rma_connect. */
rma_host_t *rma_join(int contexts);

/* Collective, and a barrier: all may use the window at once. Signals start at 0, data as poison. */
rma_window_t rma_data_window(rma_host_t *host, size_t size);
rma_window_t rma_signal_window(rma_host_t *host, size_t count);
/* Registers the first `size` bytes of `room`. */
rma_window_t rma_partial_window(rma_host_t *host, size_t size, size_t room);
void rma_release(rma_host_t *host, rma_window_t window);

int64_t rma_try_put(rma_host_t *host, const rma_move_t *move, void **request);
int64_t rma_try_test(rma_host_t *host, void *request, bool *done);
int64_t rma_try_progress(rma_host_t *host);
bool rma_has_error(rma_host_t *host);

/* These add a pending request. */
void rma_put(rma_host_t *host, rma_move_t move);
void rma_get(rma_host_t *host, rma_move_t move);
void rma_flush(rma_host_t *host, int rank, const rma_window_t *window);

/* One turn of NCCL's proxy thread: progress, and a test of each pending request. */
void rma_turn(rma_host_t *host);
void rma_drain(rma_host_t *host, int most_pending);

/* Finishes this rank's requests, and serves the other ranks until they have finished theirs. */
void rma_settle(rma_host_t *host);

/* job_rules.c */
void rule_gpu_memory(void);
void rule_survivors(void);
void rule_extra_finalize(void);
void rule_foreign_context(void);

#endif
