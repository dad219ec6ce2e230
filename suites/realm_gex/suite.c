#include "suites/realm_gex/steps.h"

#define STEP(name_, run_, summary_)                                                                \
    {                                                                                              \
        .name = (name_), .summary = (summary_), .run = (run_), .patience = 3                       \
    }

/* One that sets up what later steps use. */
#define SETUP(name_, run_, summary_)                                                               \
    {                                                                                              \
        .name = (name_), .summary = (summary_), .run = (run_), .patience = 3, .essential = true    \
    }

static const check_rule_t steps[] = {
    STEP("entry-point", realm_entry_point,
         "A table that is too small is refused untouched, and a larger one keeps its tail."),
    SETUP("init", realm_init,
          "gex_client_init gives handles, a rank, and limits that Realm can use."),
    SETUP(
        "segments", realm_segments,
        "Segments of different sizes attach, and extra ones bind to endpoints numbered in order."),
    STEP("shared-peers", realm_shared_peers, "The ranks on this machine include this one."),
    STEP("broadcast", realm_broadcast,
         "A broadcast from any root reaches every rank, the root too."),
    STEP("gather", realm_gather, "A gather is in rank order, and writes only at the root."),
    STEP("allgather", realm_allgather, "All-gathers follow the sizes and offsets that are given."),
    SETUP("reduce", realm_reduce, "A sum of 64-bit words ends through another thread's polling."),
    STEP("short", realm_short, "Short messages arrive once and whole, and non-zero words return."),
    STEP("barrier", realm_barrier, "No rank leaves a barrier before all have entered it."),
    STEP("medium", realm_medium,
         "Medium payloads up to the limit arrive whole, and local completion frees the source."),
    STEP("prepare", realm_prepare,
         "A prepared send grants what was asked, and another send may come before its commit."),
    STEP("long", realm_long, "A long payload is in place before its callback runs."),
    STEP("batch", realm_batch, "A batch arrives unchanged, and its words return as one reply."),
    STEP("reply", realm_reply, "send_completion_reply carries 1 to 16 words."),
    STEP("put", realm_put,
         "A put is visible at the target once its event is done, and its header follows."),
    STEP("get", realm_get, "A get writes the bytes asked for, and no others."),
    STEP("reverse-get", realm_reverse_get, "A reverse get tells the target what to fetch."),
    STEP("back-pressure", realm_back_pressure,
         "Full queues in both directions do not deadlock, and a declined send has no effect."),
    STEP("threads", realm_threads, "Many threads may send and poll at once."),
    STEP("shutdown", realm_shutdown, "The job becomes quiet, with all that was sent received."),
};

const check_suite_t tenon_suite = {CHECK_RULES(steps), .one_process = true};
