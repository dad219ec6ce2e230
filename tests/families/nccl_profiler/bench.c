/* What one step adds to a profiler event, against a direct call in the same run. */
#include <stdio.h>
#include <time.h>

#include "nccl_profiler.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
    EVENTS = 200000,
    ROUNDS = 15,
    LIMIT_NS = 15,
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_VERSION(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Only the first parameters matter here, so one function serves each slot in every version. */
static ncclResult_t start(void *context, void **handle)
{
    *handle = handle;
    return ncclSuccess;
}

static ncclResult_t succeed(void)
{
    return ncclSuccess;
}

typedef void (*slot_t)(void);
static const slot_t plugin[] = {
    NULL, (slot_t)succeed, (slot_t)start, (slot_t)succeed, (slot_t)succeed, (slot_t)succeed};

#define NAME(field, number, text) field = _Generic(field, uint8_t : number, default : text)
#define STOP(table, handle)                                                                        \
    ((ncclResult_t(*)(void *, void *))(slot_t)table->stopEvent)(handle, NULL)

/* The best round, in nanoseconds for the start and the stop of an event, and a step's one state. */
#define MEASURE(V)                                                                                 \
    static double measure_v##V(const void *any, void *context, int type)                           \
    {                                                                                              \
        const volatile ncclProfiler_v##V##_t *table = any;                                         \
        ncclProfilerEventDescr_v##V##_t event = {.type = (uint8_t)type};                           \
        ncclProfilerEventStateArgs_v##V##_t arguments = {0};                                       \
        NAME(event.coll.func, 4, "AllReduce"), NAME(event.coll.datatype, 7, "ncclFloat32");        \
        NAME(event.coll.algo, 1, "RING"), NAME(event.coll.proto, 2, "SIMPLE");                     \
        double best = 1e9;                                                                         \
        for (int round = 0; round < ROUNDS; round++) {                                             \
            double begun = now();                                                                  \
            for (int i = 0; i < EVENTS; i++) {                                                     \
                void *handle;                                                                      \
                table->startEvent(context, &handle, &event);                                       \
                if (type == ncclProfileProxyStep)                                                  \
                    table->recordEventState(handle, ncclProfilerProxyStepSendWait, &arguments);    \
                STOP(table, handle);                                                               \
            }                                                                                      \
            double each = (now() - begun) / EVENTS;                                                \
            best = each < best ? each : best;                                                      \
        }                                                                                          \
        return best;                                                                               \
    }
EACH_VERSION(MEASURE)
#define LIST(V) measure_v##V,
static double (*const measure[])(const void *, void *, int) = {NULL, EACH_VERSION(LIST)};
/* NOLINTEND(bugprone-macro-parentheses) */

static void report(int host, int version)
{
    tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(nccl_profiler), version, plugin, NULL);
    const void *table = tenon_table(ladder, host, NULL);
    void *context = NULL;
    if (host == 4)
        ((const ncclProfiler_v4_t *)table)->init(&context, &(int){0}, "name", 1, 1, 1, 0, NULL);
    printf("v%d host, v%d plugin:", host, version);
    const int types[] = {ncclProfileColl, ncclProfileProxyStep};
    for (int i = 0; i < 2; i++) {
        double direct = measure[host](plugin, NULL, types[i]);
        double added = measure[host](table, context, types[i]) - direct;
        printf("  %s %+5.1f ns on %.1f direct, %.2f of the limit", i ? "ProxyStep" : "Coll", added,
               direct, added / LIMIT_NS);
    }
    printf("\n");
    tenon_close(ladder);
}

int main(void)
{
    for (int newer = 2; newer <= 8; newer++) {
        report(newer, newer - 1);
        report(newer - 1, newer);
    }
    return 0;
}
