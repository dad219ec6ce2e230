/* A profiler shows nothing to its host, so most of these rules ask only that it survives. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "suites/nccl_profiler/host.h"

static void run_job(profiler_t profiler, int operations)
{
    for (int i = 0; i < operations; i++)
        profiler_operate(&profiler, i % 2 == 0);
    profiler_close(&profiler);
}

static void rule_events(void)
{
    run_job(profiler_open("world"), 4);
}

static void rule_context(void)
{
    CHECK(profiler_open("world").context,
          "gave a NULL context, for which NCCL from 2.28.3 skips finalize");
}

static void rule_no_name(void)
{
    run_job(profiler_open(NULL), 2);
}

static void rule_unasked_events(void)
{
    profiler_t profiler = profiler_open("world");
    profiler.sends_everything = true;
    run_job(profiler, 2);
}

static void rule_many_events(void)
{
    run_job(profiler_open("world"), 1100);
}

static void rule_late_children(void)
{
    profiler_t profiler = profiler_open("world");
    if (!profiler_wants(&profiler, ncclProfileProxyOp | ncclProfileKernelCh))
        check_skip("the plugin asks for no event below a collective");
    void *operations[4];
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        operations[i] = profiler_enqueue(&profiler, true);
        if (i > 0 && operations[i] && operations[i] == operations[i - 1])
            check_warn("gave two collectives one handle, before the first one's children came");
    }
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        profiler_move_data(&profiler, operations[i], getpid());
        profiler_run_kernel(&profiler, operations[i]);
    }
    profiler_close(&profiler);
}

/* With PXN, the proxy thread of one process moves the data of another. */
static void serve_other_process(bool has_foreign_context)
{
    profiler_t own = profiler_open("world");
    if (!profiler_wants(&own, ncclProfileProxyOp))
        check_skip("the plugin asks for no proxy events");
    char *foreign = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(foreign != MAP_FAILED, "cannot map memory");
    profiler_t theirs = {.context = has_foreign_context ? foreign : own.context};
    profiler_move_data(&theirs, foreign + 4096, getppid());
    profiler_close(&own);
}

static void rule_foreign_parent(void)
{
    serve_other_process(false);
}

static void rule_foreign_context(void)
{
    serve_other_process(true);
}

static void rule_null_handle(void)
{
    profiler_t profiler = profiler_open("world");
    if (!profiler_wants(&profiler, ncclProfileNetPlugin))
        check_skip("the plugin asks for no events from net plugins");
    check_value_t arguments = STRUCT(recordEventState, eStateArgs);
    if (check_field(arguments, "netPlugin").data)
        CALL(recordEventState, .eHandle = NULL, .eState = ncclProfilerNetPluginUpdate,
             .eStateArgs = arguments.data);
    else
        CALL(stopEvent, .eHandle = NULL);
}

static void rule_two_communicators(void)
{
    profiler_t first = profiler_open("first"), second = profiler_open("second");
    profiler_operate(&second, true);
    run_job(first, 2);
    run_job(second, 2);
}

static void *operate_repeatedly(void *profiler)
{
    for (int i = 0; i < 50; i++)
        profiler_operate(profiler, true);
    return NULL;
}

static void rule_threads(void)
{
    profiler_t profilers[] = {profiler_open("first"), profiler_open("second")};
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, operate_repeatedly, &profilers[0]) == 0,
          "cannot start a thread");
    operate_repeatedly(&profilers[1]);
    pthread_join(thread, NULL);
    for (size_t i = 0; i < COUNT_OF(profilers); i++)
        profiler_close(&profilers[i]);
}

static const check_rule_t rules[] = {
    {"events", "The plugin takes the events that it asks for, of collectives and of sends.",
     .run = rule_events, .essential = true, .typical = true},
    {"context", "init gives a context that is not NULL.", .run = rule_context, .advisory = true},
    {"no-name", "A communicator need not have a name.", .run = rule_no_name, .since = 4},
    {"unasked-events", "The plugin survives events that it did not ask for.",
     .run = rule_unasked_events},
    {"many-events", "The plugin survives over a thousand operations.", .run = rule_many_events},
    {"late-children",
     "A collective's handle serves as a parent after later collectives have stopped.",
     .run = rule_late_children},
    {"foreign-parent", "The parent of another process's proxy event, as with PXN, is not followed.",
     .run = rule_foreign_parent},
    /* NVIDIA's example follows it. */
    {"foreign-context", "The context of such an event is not followed either.",
     .run = rule_foreign_context, .advisory = true},
    {"null-handle", "A net plugin's event can be stopped or updated with a NULL handle.",
     .run = rule_null_handle, .since = 3},
    {"two-communicators", "A communicator is still profiled after another has been finalized.",
     .run = rule_two_communicators, .typical = true},
    {"threads", "Two threads can report events at once.", .run = rule_threads},
};

static int64_t start(void)
{
    return HAS(init) ? profiler_init(&(profiler_t){0}, "world") : ncclSuccess;
}

const check_suite_t tenon_suite = {CHECK_RULES(rules), .start = start};
