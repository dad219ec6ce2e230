#include "tests/nvidia/rig/rank.h"

#include <cuda_runtime_api.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/nvidia/rig/kernel.h"
#include "tests/nvidia/rig/operation.h"
#include "tests/nvidia/rig/wait.h"

static comm_t comms[MOST_COMMS];

static comm_t *open_comm(const step_t *step)
{
    if (!comms[step->comm].handle)
        errx(2, "%s: this rank has no such communicator", step->text);
    return &comms[step->comm];
}

static comm_t *new_comm(const step_t *step, int number)
{
    if (comms[number].handle)
        errx(2, "%s: a communicator has that name already", step->text);
    return &comms[number];
}

static void finish_opening(const step_t *step, comm_t *comm)
{
    expect_success(step, nccl.CommCount(comm->handle, &comm->ranks));
    expect_success(step, nccl.CommUserRank(comm->handle, &comm->rank));
    if (cudaStreamCreateWithFlags((cudaStream_t *)&comm->stream, cudaStreamNonBlocking) != 0)
        errx(EXIT_FAILURE, "%s: cannot create a stream", step->text);
}

static void create(job_t *job, int position, int rank)
{
    const step_t *step = &job->script[position].step;
    comm_t *comm = new_comm(step, step->comm);
    int place = __builtin_popcountll(step->ranks & ((UINT64_C(1) << rank) - 1));
    if (place == 0) {
        expect_success(step, nccl.GetUniqueId(&job->script[position].id));
        job->script[position].has_id = true;
    }
    for (unsigned turns = 0; !job->script[position].has_id;)
        wait_a_little(&turns);
    expect_success(step, nccl.CommInitRank(&comm->handle, __builtin_popcountll(step->ranks),
                                           job->script[position].id, place));
    finish_opening(step, comm);
}

static void split(const step_t *step)
{
    const comm_t *parent = open_comm(step);
    comm_t *child = new_comm(step, step->child);
    expect_success(step, nccl.CommSplit(parent->handle, parent->rank % step->colors, parent->rank,
                                        &child->handle, NULL));
    finish_opening(step, child);
}

static void close_comm(const step_t *step, comm_t *comm)
{
    expect_success(step,
                   (step->action == DO_ABORT ? nccl.CommAbort : nccl.CommDestroy)(comm->handle));
    cudaStreamDestroy(comm->stream);
    *comm = (comm_t){0};
}

/* Until each of `ranks` has come as far, or has ended. */
static void barrier(const job_t *job, uint64_t ranks, int position)
{
    for (int rank = 0; rank < job->ranks; rank++) {
        for (unsigned turns = 0; ranks >> rank & 1 && job->positions[rank] < position;)
            wait_a_little(&turns);
    }
}

static void move_data(const step_t *step, int rank)
{
    char choices[64];
    kernel_describe(choices, sizeof choices); /* forgets those of steps that did not wait */
    for (int i = 0; i < step->times; i++)
        operation_run(step, open_comm(step));
    if (step->waits) {
        kernel_describe(choices, sizeof choices);
        printf("rank %d: %s: ok (%s)\n", rank, step->text, choices);
    }
}

static void take_step(job_t *job, int position, int rank)
{
    const step_t *step = &job->script[position].step;
    switch (step->action) {
    case DO_CREATE:
        create(job, position, rank);
        break;
    case DO_SPLIT:
        split(step);
        break;
    case DO_DESTROY:
    case DO_ABORT:
        close_comm(step, open_comm(step));
        break;
    case DO_SLEEP:
        nanosleep(
            &(struct timespec){(time_t)step->amount / 1000, (long)step->amount % 1000 * 1000000},
            NULL);
        break;
    case DO_BARRIER:
        barrier(job, step->ranks, position);
        break;
    case DO_EXIT:
        exit(EXIT_SUCCESS);
    case DO_KILL:
        raise(SIGKILL);
        break;
    default:
        move_data(step, rank);
    }
}

/* NCCL's threads are still running, so unloading would add crashes and reports of its own. */
static void leave_at_once_on_failure(int status, void *unused)
{
    (void)unused;
    if (status != EXIT_SUCCESS)
        _exit(status);
}

void rank_run(job_t *job, int rank)
{
    /* err() starts its messages with this. NCCL uses the network between different hosts. */
    static char name[16];
    snprintf(name, sizeof name, "rank %d", rank);
    program_invocation_short_name = name;
    setenv("NCCL_HOSTID", name, true);
    on_exit(leave_at_once_on_failure, NULL);

    for (int position = 0; position < job->steps; position++) {
        job->positions[rank] = position;
        if (job->script[position].step.ranks >> rank & 1)
            take_step(job, position, rank);
    }
    const step_t cleanup = {.text = "destroying what is left", .action = DO_DESTROY};
    job->positions[rank] = job->steps;
    barrier(job, UINT64_MAX, job->steps);
    for (int i = MOST_COMMS - 1; i >= 0; i--) {
        if (comms[i].handle)
            close_comm(&cleanup, &comms[i]);
    }
}
