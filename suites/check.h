/*
 * What a conformance suite is written against.
 *
 * A suite is a list of rules for one family. `tenon check` runs each rule, at each version that the
 * plugin exports, in fresh child processes with a time limit. A rule that returns has passed. One
 * that crashes or runs out of time has failed, in the call that it last announced. The process ends
 * with the rule, so a rule need not release anything.
 */
#ifndef TENON_TOOLS_CHECK_H
#define TENON_TOOLS_CHECK_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/core/tenon.h"

#define CHECK_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

typedef struct {
    const tenon_family_t *family;
    int version;
    const void *table; /* the plugin's own table of `version`, with no step in between */
    void *library;     /* from dlopen */
    int device;        /* from --device */
    int rank;
    int ranks;
} check_t;

typedef struct {
    const char *name;    /* lower case, with hyphens; users pick rules by it */
    const char *summary; /* what has to hold, as a sentence */
    void (*run)(const check_t *check);
    int since;      /* the oldest version that it applies to; 0 for all */
    int until;      /* the newest; 0 for all */
    int ranks;      /* processes that run it together; 0 for one */
    int patience;   /* its time limit, in multiples of --timeout; 0 for one */
    bool advisory;  /* breaking it is only a warning */
    bool essential; /* unless it passes or warns, the rules after it are not tested */
    bool typical;   /* plain, correct use: the rule `contract` repeats it under validation */
} check_rule_t;

typedef struct {
    const char *family;
    const check_rule_t *rules;
    size_t rule_count;
    /*
     * For a plugin that starts once per job, with its ranks from a launcher such as mpirun: the
     * rules are steps, run in order in one process and under validation, so they can share state.
     * Each has its own time limit. After one that fails or is skipped, the rest are not tested.
     */
    bool one_process;
} check_suite_t;

extern const check_suite_t nccl_net_suite, nccl_gin_suite, nccl_rma_suite, flagcx_device_suite,
    realm_gex_suite, yaksa_gpudriver_suite;

/* The plugin as another version, through the steps: for a suite written against only one. */
const void *check_table_as(const check_t *check, int version);

/* Verdicts. Any thread of any rank may give one. */

/* Ends the rule, on every rank. The report names the call that this thread announced last. */
CHECK_PRINTF(1) _Noreturn void check_fail(const char *format, ...);
/* Ends the rule as not tested: no device, say, or an optional slot that is empty. */
CHECK_PRINTF(1) _Noreturn void check_skip(const char *format, ...);
/* The rule goes on, and ends as a warning unless it fails. The first warning is kept. */
CHECK_PRINTF(1) void check_warn(const char *format, ...);

#define CHECK(condition, ...) ((condition) ? (void)0 : check_fail(__VA_ARGS__))

/* Calls. Put check_enter and check_leave, or one of the macros, around each call of a slot. */

CHECK_PRINTF(1) void check_enter(const char *format, ...);
/* Fails the rule if a guard byte has changed. Gives `result` back. */
long check_leave(long result);
/* Fails the rule unless `result` is 0. */
void check_succeeded(long result);

/* CHECK_CALL(net, listen, ...) gives the integer result of net->listen(...). */
#define CHECK_CALL(table, slot, ...)                                                               \
    (check_enter("%s(%s)", #slot, #__VA_ARGS__), check_leave((long)(table)->slot(__VA_ARGS__)))
#define CHECK_OK(table, slot, ...)                                                                 \
    (check_enter("%s(%s)", #slot, #__VA_ARGS__),                                                   \
     check_succeeded(check_leave((long)(table)->slot(__VA_ARGS__))))
#define CHECK_VOID(table, slot, ...)                                                               \
    (check_enter("%s(%s)", #slot, #__VA_ARGS__), (table)->slot(__VA_ARGS__), (void)check_leave(0))

/* What the rule waits for from now on, such as "the signal": named if its time runs out. */
CHECK_PRINTF(1) void check_await(const char *format, ...);
/* Belongs in every polling loop, so that a peer on the same core gets to run. */
void check_yield(void);

/* Buffers. */

#define CHECK_POISON 0xa5

/* `size` bytes of CHECK_POISON, aligned to 64, between guard bytes. `name` is a constant. */
void *check_buffer(size_t size, const char *name);
void check_release(void *data);
/* Whether all the bytes are still CHECK_POISON. */
bool check_unwritten(const void *data, size_t size);
/* Writes a pattern that depends on `seed` and on the position; fails unless it is there. */
void check_fill(void *data, size_t size, unsigned seed);
void check_filled(const void *data, size_t size, unsigned seed, const char *name);

/* Ranks, for a rule that has several. Each has loaded the plugin by itself. */

#define CHECK_MAX_RANKS 8
#define CHECK_MAX_GATHER 1024

void check_barrier(void);
/* `all` receives `size` bytes from each rank, in rank order. */
void check_gather(const void *mine, void *all, size_t size);
/* This rank is killed on the spot, which is no fault. Later barriers do not wait for it. */
_Noreturn void check_die(void);

#endif
