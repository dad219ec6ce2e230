/* What the steps add to isend, against a direct call in the same run. */
#include <stdio.h>
#include <time.h>

#include "nccl_net.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
    CALLS = 2000000,
    ROUNDS = 31,
};

static ncclResult_t isend_v2(void *comm, void *data, int size, void *mhandle, void **request)
{
    *request = data;
    return ncclSuccess;
}

static ncclResult_t isend_v12(void *comm, void *data, size_t size, int tag, void *mhandle,
                              void *phandle, void **request)
{
    *request = data;
    return ncclSuccess;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* The best round, in nanoseconds a call. Exactly one of the tables is given. */
static double measure(const volatile ncclNet_v2_t *v2, const volatile ncclNet_v12_t *v12)
{
    double best = 1e9;
    void *request;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (int i = 0; v2 && i < CALLS; i++)
            v2->isend(NULL, &request, i, NULL, &request);
        for (int i = 0; v12 && i < CALLS; i++)
            v12->isend(NULL, &request, (size_t)i, 0, NULL, NULL, &request);
        double each = (now() - start) / CALLS;
        best = each < best ? each : best;
    }
    return best;
}

static void report(const char *name, double shimmed, double direct)
{
    printf("%-22s %5.2f ns, direct %5.2f ns: %+.2f ns, %.1fx\n", name, shimmed, direct,
           shimmed - direct, shimmed / direct);
}

int main(void)
{
    static const ncclNet_v2_t v2 = {.isend = isend_v2};
    static const ncclNet_v12_t v12 = {.isend = isend_v12};

    tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(nccl_net), 12, &v12, NULL);
    report("v2 host, v12 plugin", measure(TENON_TABLE(nccl_net, 2, ladder, NULL), NULL),
           measure(NULL, &v12));
    report("v10 host, v12 plugin",
           measure(NULL, &(ncclNet_v12_t){.isend = TENON_TABLE(nccl_net, 10, ladder, NULL)->isend}),
           measure(NULL, &v12));
    tenon_close(ladder);

    ladder = tenon_open(TENON_FAMILY(nccl_net), 2, &v2, NULL);
    report("v12 host, v2 plugin", measure(NULL, TENON_TABLE(nccl_net, 12, ladder, NULL)),
           measure(&v2, NULL));
    tenon_close(ladder);
    return 0;
}
