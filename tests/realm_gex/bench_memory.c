/* `bench_memory LIBRARY`, on any number of ranks: rank 0 prints the heap that it holds. */
#include <malloc.h>

#include "tests/realm_gex/job.h"

static size_t heap(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

int main(int argc, char **argv)
{
    static char *bases[1024];
    REQUIRE(argc == 2 && job_start(argv[1]) == GEX_WRAPPER_OK && job.ranks <= 1024);
    job_attach(4096, bases);
    job.gex.gex_coll_barrier(job.team, 0);
    size_t started = heap();
    job.gex.gex_coll_barrier(job.team, 0);

    /* All at once, which is the worst case: both ends of a pair connect. */
    for (gex_rank_t i = 1; i < job.ranks; i++)
        job_send((job.rank + i) % job.ranks, 1);
    job_await_count(&job.replies, job.ranks - 1);
    for (int i = 0; i < 3; i++) /* long enough for spare connections to close */
        job.gex.gex_coll_barrier(job.team, 0);
    if (job.rank == 0)
        printf("%zu %zu\n", started, heap());
    return 0;
}
