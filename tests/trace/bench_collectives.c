/* What the profiler plugin takes of the calling thread for a collective, with all of NCCL's events.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/median.h"
#include "tests/trace/profiled.h"
#include "tests/trace/timing.h"

#define ROUNDS 51

static void collectives(const void *comm)
{
    static const operation_t mix[] = {{ALL_REDUCE, 1000, FLOAT32, .rank = 0},
                                      {REDUCE_SCATTER, 1 << 20, FLOAT32, .rank = 0},
                                      {ALL_GATHER, 1 << 20, INT32, .rank = 0},
                                      {ALL_REDUCE, 1, INT32, .rank = 0}};
    for (int i = 0; i < CALLS; i++)
        profiled_start((profiled_comm_t *)comm, &mix[i % 4]);
}

int main(int argc, char **argv)
{
    char folder[] = "/tmp/tenon-bench-XXXXXX";
    if (argc != 2 || !mkdtemp(folder))
        return 2;
    setenv("TENON_TRACE", folder, 1);
    printf("%-8s %12s %15s   target\n", "version", "a collective", "2 clock reads");
    for (int version = 1; version <= 8; version++) {
        profiled_load(argv[1], version);
        profiled_comm_t comm = {.id = 1, .size = 512};
        profiled_open(&comm);
        double costs[ROUNDS];
        double limits[ROUNDS];
        for (int i = 0; i < ROUNDS; i++) {
            costs[i] = time_per_call(collectives, &comm);
            limits[i] = time_per_call(clock_reads, NULL);
        }
        profiled_close(&comm);
        printf("v%-7d %9.1f ns %12.1f ns   300 ns\n", version, median(costs, ROUNDS),
               median(limits, ROUNDS));
    }
    fflush(stdout);
    execlp("rm", "rm", "-r", folder, (char *)NULL);
    return 1;
}
