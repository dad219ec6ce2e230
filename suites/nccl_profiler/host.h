/* NCCL, as its profiler sees it: the trees of events that operations give, in any version's terms.
 */
#ifndef TENON_SUITES_PROFILER_HOST_H
#define TENON_SUITES_PROFILER_HOST_H

#include "nccl_profiler_callers.h"
#include "suites/nccl_net/nccl.h"

typedef struct {
    void *context;
    bool sends_everything; /* as when an operator overrides the mask */
    uint64_t collectives;
} profiler_t;

/* `name` may be NULL. profiler_open skips the rule if init fails. */
int64_t profiler_init(profiler_t *profiler, const char *name);
profiler_t profiler_open(const char *name);
void profiler_close(const profiler_t *profiler);

/* Whether the plugin has asked for any of these types, or for an event below one. */
bool profiler_wants(const profiler_t *profiler, int types);

/* The events of the application's thread. Gives the stopped Coll or P2p, which may be NULL. */
void *profiler_enqueue(profiler_t *profiler, bool is_collective);

/* The events of the proxy thread for one operation, which process `pid` has enqueued. */
void profiler_move_data(const profiler_t *profiler, void *operation, int pid);
void profiler_run_kernel(const profiler_t *profiler, void *operation);
void profiler_idle(const profiler_t *profiler);

/* All of those, in order. */
void profiler_operate(profiler_t *profiler, bool is_collective);

#endif
