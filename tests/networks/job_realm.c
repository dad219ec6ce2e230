#include "tests/networks/job.h"
#include "tests/realm_gex/job.h"

static char *bases[2];

uint8_t *job_open(const char *plugin)
{
    REQUIRE(job_start(plugin) == GEX_WRAPPER_OK);
    job_attach(JOB_BYTES, bases);
    return (uint8_t *)bases[job.rank];
}

void job_move(void)
{
    static unsigned long moves;
    if (job.rank == 0) {
        job_await(job.gex.gex_rma_iput(job.endpoint, 0, 1, bases[1], bases[0], JOB_BYTES,
                                       GEX_WRAPPER_EVENT_DEFER, 0));
        job_send(1, 1);
    }
    job_await_count(job.rank == 0 ? &job.replies : &job.requests, ++moves);
}
