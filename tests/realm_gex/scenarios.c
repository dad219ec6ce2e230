/* `scenarios LIBRARY NAME`: one rank of a job that does what the conformance suite may not. */
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/realm_gex/job.h"
#include "tests/stand_in/stand_in.h"

enum {
    SEGMENT = 1 << 20,
    MOST_RANKS = 64
};

static const gex_wrapper_handle_t *const gex = &job.gex;
static const uint32_t header[64];
static char *bases[MOST_RANKS];
static char *mine;
static char *theirs;
static gex_rank_t peer;

static void barrier(void)
{
    gex->gex_coll_barrier(job.team, 0);
}

static void poll_and_rest(void)
{
    gex->gex_am_poll();
    usleep(1000);
}

static _Noreturn void poll_for_ever(void)
{
    for (;;)
        poll_and_rest();
}

/* Calls that end the job */

static void put_past_the_end(void)
{
    gex->gex_rma_iput(job.endpoint, 0, peer, theirs + SEGMENT - 7, mine, 8, GEX_WRAPPER_EVENT_NOW,
                      0);
}

static void get_before_the_start(void)
{
    gex->gex_rma_iget(job.endpoint, 0, mine, peer, theirs - 1, 8, 0);
}

static void get_that_wraps(void)
{
    gex->gex_rma_iget(job.endpoint, 0, mine, peer, theirs + 8, SIZE_MAX, 0);
}

static void long_past_the_end(void)
{
    gex->send_request_long(job.endpoint, peer, 0, 0, header, 4, mine, 8, GEX_WRAPPER_EVENT_NOW, 0,
                           (uintptr_t)theirs + SEGMENT);
}

static void header_past_the_end(void)
{
    gex->send_request_put_header(job.endpoint, peer, 0, 0, header, 4, (uintptr_t)theirs + SEGMENT,
                                 8, GEX_WRAPPER_EVENT_NOW, 0);
    poll_for_ever();
}

static void unknown_endpoint(void)
{
    gex->gex_rma_iget(job.endpoint, 1, mine, peer, theirs, 8, 0);
}

static void unknown_rank(void)
{
    job_send(job.ranks, 0);
}

static void oversized_medium(void)
{
    gex->send_request_medium(job.endpoint, peer, 0, 0, header, 4, mine,
                             gex->AM_LUBRequestMedium + 1, GEX_WRAPPER_EVENT_NOW, 0);
}

static void oversized_header(void)
{
    gex->send_request_short(job.endpoint, peer, 0, 0, header, sizeof header, 0);
}

static void different_collectives(void)
{
    if (job.rank == 0)
        barrier();
    else
        gex->gex_coll_allgather(job.team, header, mine, 4, 0);
}

/* Only the layer can catch this one. */
static void commits_twice(void)
{
    gex_am_src_desc_opaque_t prepared =
        gex->prepare_request_medium(job.endpoint, peer, 0, 4, NULL, 0, 0, NULL, 0);
    gex->commit_request_medium(prepared, 0, header, 4, 0);
    gex->commit_request_medium(prepared, 0, header, 4, 0);
}

/* Ranks that go */

static void die(gex_rank_t rank)
{
    (void)rank;
    raise(SIGKILL);
}

static void dies_in_a_callback(void)
{
    job.on_request = die;
    gex->gex_rma_iget(job.endpoint, 0, mine, peer, theirs + 8, 8, 0);
    job_send(peer, 0);
    poll_for_ever();
}

static void killed(void)
{
    if (job.rank == 1)
        raise(SIGKILL);
    poll_for_ever();
}

static void exits_before_a_barrier(void)
{
    if (job.rank != 1)
        barrier();
}

static void exits_while_awaited(void)
{
    if (job.rank != 1)
        poll_for_ever();
}

static void exits_early(void)
{
    if (job.rank != 1)
        sleep(3); /* longer than the patience of the mock, but not polling */
}

static void child_exits(void)
{
    pid_t child = fork();
    if (child == 0)
        exit(0);
    REQUIRE(waitpid(child, NULL, 0) == child);
    barrier();
}

/* Jobs that end well */

static int descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int descriptors_at_start;

/* Prints how many connections rank 0 has after every kind of collective. */
static void connections(void)
{
    const uint64_t one = 1;
    uint64_t total = 0;
    gex->gex_coll_bcast(job.team, 0, mine, header, 4, 0);
    gex->gex_coll_gather(job.team, 0, header, mine, 4, 0);
    job_await(gex->gex_coll_ireduce(job.team, &total, &one, GEX_WRAPPER_DT_U64, sizeof one, 1,
                                    GEX_WRAPPER_OP_ADD, 0));
    REQUIRE(total == job.ranks);
    barrier();
    if (job.rank == 0)
        printf("%d\n", descriptors() - descriptors_at_start);
}

/* Every rank calls every other at once, with a get under way. One connection a pair remains. */
static void crossed_calls(void)
{
    gex_event_opaque_t gets[MOST_RANKS] = {0};
    for (gex_rank_t rank = 0; rank < job.ranks; rank++) {
        if (rank == job.rank)
            continue;
        gets[rank] = gex->gex_rma_iget(job.endpoint, 0, mine, rank, bases[rank] + SEGMENT / 2,
                                       SEGMENT / 2, 0);
        job_send(rank, 1);
    }
    for (gex_rank_t rank = 0; rank < job.ranks; rank++)
        job_await(gets[rank]);
    job_await_count(&job.replies, job.ranks - 1);
    barrier();
    REQUIRE(job.requests == job.ranks - 1);
    while (descriptors() - descriptors_at_start != (int)job.ranks - 1)
        poll_and_rest();
    barrier();
}

/* A rank that sends itself messages without polling is declined, and loses none. */
static void declines(void)
{
    const gex_flags_t now = GEX_WRAPPER_FLAG_IMMEDIATE;
    unsigned long sent = 0;
    while (gex->send_request_medium(job.endpoint, 0, 0, 1, header, 4, mine, 60000,
                                    GEX_WRAPPER_EVENT_NOW, now) == GEX_WRAPPER_OK)
        REQUIRE(++sent < 2000);
    REQUIRE(gex->gex_rma_iput(job.endpoint, 0, 0, mine + 8, mine, 8, GEX_WRAPPER_EVENT_DEFER,
                              now) == GEX_WRAPPER_EVENT_NO_OP);
    REQUIRE(!gex->prepare_request_medium(job.endpoint, 0, 0, 4, NULL, 8, 8, NULL, now));
    job_send(0, 1);
    job_await_count(&job.replies, sent + 1);
    REQUIRE(job.requests == sent + 1);
}

static void answer_once(gex_rank_t rank)
{
    job.on_request = NULL;
    job_send(rank, 0);
}

static void sends_from_a_callback(void)
{
    job.on_request = answer_once;
    job_send(peer, 0);
    job_await_count(&job.requests, 2);
}

static void transfers_outside_segments(void)
{
    char out[] = "from the stack";
    char back[sizeof out] = "";
    job_await(gex->gex_rma_iput(job.endpoint, 0, peer, theirs + SEGMENT - sizeof out, out,
                                sizeof out, GEX_WRAPPER_EVENT_DEFER, 0));
    job_await(gex->gex_rma_iget(job.endpoint, 0, back, peer, theirs + SEGMENT - sizeof out,
                                sizeof out, 0));
    REQUIRE(strcmp(out, back) == 0);
}

static void runs_out_of_endpoints(void)
{
    gex_ep_opaque_t endpoint;
    gex_ep_index_t index = 0;
    while (gex->gex_ep_create(&endpoint, &index, job.client, 1, 0, NULL) == GEX_WRAPPER_OK)
        REQUIRE(index < gex->max_eps);
    REQUIRE(index == gex->max_eps - 1);
}

static bool on_hip(void)
{
    const char *runtime = getenv("GPU_RUNTIME");
    return runtime && strcmp(runtime, "hip") == 0;
}

static void *from_stand_in(const char *name)
{
    void *function = dlsym(dlopen(getenv("GPU_LIBRARY"), RTLD_NOW), name);
    REQUIRE(function);
    return function;
}

static void *allocate_on_second_gpu(void *memory)
{
    int (*select)(int) = from_stand_in(on_hip() ? "hipSetDevice" : "cudaSetDevice");
    int (*allocate)(void **, size_t) = from_stand_in(on_hip() ? "hipMalloc" : "cudaMalloc");
    REQUIRE(select(1) == 0 && allocate(memory, 8192) == 0);
    return NULL;
}

/* On the mock and a stand-in, whose GPU memory the processor can read. */
static void gpu_memory(void)
{
    __typeof__(gex->gex_mk_create_cuda) create_kind =
        on_hip() ? gex->gex_mk_create_hip : gex->gex_mk_create_cuda;
    gex_mk_opaque_t kind;
    REQUIRE(create_kind(&kind, job.client, 2, 0) != GEX_WRAPPER_OK);
    bool made = create_kind(&kind, job.client, 1, 0) == GEX_WRAPPER_OK;
    REQUIRE(made == (on_hip() ? gex->GEX_HAVE_MK_CLASS_HIP : gex->GEX_HAVE_MK_CLASS_CUDA_UVA));
    if (!made) {
        printf("not advertised\n");
        return;
    }

    /* In another thread, so that this one has chosen no GPU. */
    char *memory = NULL;
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, allocate_on_second_gpu, &memory));
    REQUIRE(!pthread_join(thread, NULL));
    char *gpu = memory + 100;
    gex_segment_opaque_t segment;
    gex_ep_opaque_t endpoints[2] = {job.endpoint};
    gex_ep_index_t index;
    REQUIRE(gex->gex_segment_create(&segment, job.client, gpu, 5000, kind, 0) == GEX_WRAPPER_OK);
    REQUIRE(gex->gex_ep_create(&endpoints[1], &index, job.client, 1, 0, NULL) == GEX_WRAPPER_OK);
    gex->gex_ep_bind_segment(endpoints[1], segment, 0);
    gex->gex_ep_publish_bound_segment(job.team, endpoints, 2, 0);

    memset(mine, 7, 30);
    job_await(gex->gex_rma_iput(job.endpoint, index, 0, gpu, mine, 10, GEX_WRAPPER_EVENT_DEFER, 0));
    gex->send_request_put_header(job.endpoint, 0, 0, 0, header, 4, (uintptr_t)gpu, 10,
                                 GEX_WRAPPER_EVENT_NOW, 0);
    job_await_count(&job.requests, 1);
    printf("put delivered\n");
    job_await(gex->gex_rma_iget(endpoints[1], 0, gpu + 10, 0, mine, 20, 0));
    printf("get done\n");
    REQUIRE(memcmp(gpu, mine, 30) == 0);
    __typeof__(stand_in_counts) *counts = from_stand_in("stand_in_counts");
    REQUIRE(counts()->contexts == 1 << 1);
}

static void describe(void)
{
    gex_rank_t count;
    gex_rank_t *ranks;
    gex->gex_query_shared_peers(&count, &ranks);
    printf("rank %u of %u, %u here\n", job.rank, job.ranks, count);
    free(ranks);
}

#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, function                                                                        \
    }

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    SCENARIO(put_past_the_end),
    SCENARIO(get_before_the_start),
    SCENARIO(get_that_wraps),
    SCENARIO(long_past_the_end),
    SCENARIO(header_past_the_end),
    SCENARIO(unknown_endpoint),
    SCENARIO(unknown_rank),
    SCENARIO(oversized_medium),
    SCENARIO(oversized_header),
    SCENARIO(different_collectives),
    SCENARIO(commits_twice),
    SCENARIO(dies_in_a_callback),
    SCENARIO(killed),
    SCENARIO(exits_before_a_barrier),
    SCENARIO(exits_while_awaited),
    SCENARIO(exits_early),
    SCENARIO(child_exits),
    SCENARIO(connections),
    SCENARIO(crossed_calls),
    SCENARIO(declines),
    SCENARIO(sends_from_a_callback),
    SCENARIO(transfers_outside_segments),
    SCENARIO(runs_out_of_endpoints),
    SCENARIO(gpu_memory),
    SCENARIO(describe),
};

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    if (job_start(argv[1]) != GEX_WRAPPER_OK) {
        printf("gex_client_init failed\n");
        return 0;
    }
    REQUIRE(job.ranks <= MOST_RANKS);
    descriptors_at_start = descriptors();
    job_attach(SEGMENT, bases);
    peer = (job.rank + 1) % job.ranks;
    mine = bases[job.rank];
    theirs = bases[peer];

    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(scenarios[i].name, argv[2]) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
