#include "tests/realm_gex/job.h"

#include <dlfcn.h>
#include <sched.h>

job_t job;

static gex_am_arg_t on_short(void *context, gex_rank_t rank, gex_am_arg_t arg0, const void *header,
                             size_t header_size)
{
    (void)context, (void)header, (void)header_size;
    if (job.on_request)
        job.on_request(rank);
    job.requests++;
    return arg0;
}

static gex_am_arg_t on_payload(void *context, gex_rank_t rank, gex_am_arg_t arg0,
                               const void *header, size_t header_size, const void *data,
                               size_t size)
{
    (void)data, (void)size;
    return on_short(context, rank, arg0, header, header_size);
}

static void on_reply(void *context, gex_rank_t rank, const gex_am_arg_t *words, size_t count)
{
    (void)context, (void)rank, (void)words, (void)count;
    job.replies++;
}

int job_start(const char *library)
{
    static const gex_callback_handle_t callbacks = {
        .handle_short = on_short,
        .handle_medium = on_payload,
        .handle_long = on_payload,
        .handle_completion_reply = on_reply,
    };
    void *handle = dlopen(library, RTLD_NOW);
    REQUIRE(handle);
    gex_wrapper_init_pfn entry = (gex_wrapper_init_pfn)dlsym(handle, "realm_gex_wrapper_init");
    job.gex.handle_size = sizeof job.gex;
    REQUIRE(entry && entry(&job.gex) == 0);
    return job.gex.gex_client_init(&job.client, &job.endpoint, &job.team, &job.rank, &job.ranks,
                                   "realm-gex", NULL, NULL, 0, &callbacks);
}

void job_attach(size_t size, char **bases)
{
    gex_segment_opaque_t segment;
    char *base = job.gex.gex_segment_attach_query_addr(&segment, job.team, size);
    job.gex.gex_coll_allgather(job.team, &base, bases, sizeof base, 0);
}

void job_send(gex_rank_t rank, gex_am_arg_t arg0)
{
    const uint64_t header = 0;
    REQUIRE(job.gex.send_request_short(job.endpoint, rank, 0, arg0, &header, sizeof header, 0) ==
            0);
}

void job_await(gex_event_opaque_t event)
{
    while (job.gex.gex_event_test(event) != GEX_WRAPPER_OK) {
        job.gex.gex_am_poll();
        sched_yield();
    }
}

void job_await_count(const atomic_ulong *counter, unsigned long count)
{
    while (*counter < count) {
        job.gex.gex_am_poll();
        sched_yield();
    }
}
