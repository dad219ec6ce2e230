/* A v4 profiler that counts each event's children and states. A flaw that would corrupt it aborts.
 */
#include <stdatomic.h>
#include <unistd.h>

#include "nccl_profiler.h"
#include "tests/families/nccl_suites/flaw.h"

typedef struct {
    atomic_int children, states;
} event_t;

static const int wanted = ncclProfileColl | ncclProfileP2p | ncclProfileNetPlugin;
static event_t events[1024];
static atomic_uint started;
static atomic_int callers;
static bool has_been_finalized;

static ncclResult_t init(void **context, int *mask, const char *name, uint64_t hash, int nodes,
                         int ranks, int rank, ncclDebugLogger_t logger)
{
    if (flaw("needs-a-name") && !name)
        abort();
    *context = flaw("null-context") ? NULL : calloc(1, sizeof(event_t));
    *mask = wanted;
    return ncclSuccess;
}

static void break_down(const ncclProfilerEventDescr_v4_t *event)
{
    if (flaw("no-sends") && event->type == ncclProfileP2p)
        abort();
    if (flaw("trusts-the-mask") && event->type == ncclProfileProxyCtrl)
        abort();
    if (flaw("pool-runs-out") && started >= 1024)
        abort();
    if (flaw("one-communicator") && has_been_finalized)
        abort();
    if (flaw("no-lock") && (++callers > 1 || usleep(1000) != 0 || --callers > 0))
        abort();
}

static ncclResult_t start(void *context, void **handle, ncclProfilerEventDescr_v4_t *event)
{
    break_down(event);
    bool is_foreign = event->type == ncclProfileProxyOp && event->proxyOp.pid != getpid();
    if (event->parentObj && (!is_foreign || flaw("follows-any-parent")))
        ((event_t *)event->parentObj)->children++;
    if (flaw("follows-any-context"))
        ((event_t *)context)->children++;
    bool reuses = flaw("reuses-handles") && event->type == ncclProfileColl;
    *handle = &events[reuses ? 0 : started++ % 1024];
    return ncclSuccess;
}

static ncclResult_t stop(void *handle)
{
    return flaw("stop-fails") ? ncclInternalError : ncclSuccess;
}

static ncclResult_t record(void *handle, ncclProfilerEventState_v4_t state,
                           ncclProfilerEventStateArgs_v4_t *arguments)
{
    if (!handle && flaw("needs-a-handle"))
        abort();
    if (handle)
        ((event_t *)handle)->states++;
    return ncclSuccess;
}

static ncclResult_t finalize(void *context)
{
    has_been_finalized = true;
    free(context);
    return ncclSuccess;
}

TENON_VISIBLE const ncclProfiler_v4_t ncclProfiler_v4 = {"vendor", init,   start,
                                                         stop,     record, finalize};
