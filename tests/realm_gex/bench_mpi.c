/* `bench_mpi LIBRARY`, on two ranks: the library beside MPI, in alternating rounds. */
#include <mpi.h>
#include <string.h>

#include "tests/realm_gex/job.h"
#include "tests/support/median.h"

enum {
    ROUNDS = 41,
    TRIPS = 2000,
    MIB = 1 << 20,
    WINDOW = 16,
    WINDOWS = 4
};

static char *bases[2];

/* Neither side yields: each rank has a core. */
static void spin_until(const atomic_ulong *counter, unsigned long count)
{
    while (*counter < count)
        job.gex.gex_am_poll();
}

static void round_trips(void)
{
    static unsigned long made;
    for (int i = 0; i < TRIPS; i++) {
        if (job.rank == 0)
            job_send(1, 1);
        spin_until(job.rank == 0 ? &job.replies : &job.requests, ++made);
    }
}

static void mpi_round_trips(void)
{
    char bytes[8] = {0};
    int peer = (int)(1 - job.rank);
    for (int i = 0; i < TRIPS; i++) {
        if (job.rank == 0)
            MPI_Send(bytes, sizeof bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
        MPI_Recv(bytes, sizeof bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (job.rank == 1)
            MPI_Send(bytes, sizeof bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    }
}

/* Both streams use one buffer at each end, and wait for the receiver after each window. */
static void puts_of_a_mib(void)
{
    static unsigned long streams;
    if (job.rank == 1) {
        spin_until(&job.replies, ++streams);
        return;
    }
    for (int window = 0; window < WINDOWS; window++) {
        gex_event_opaque_t events[WINDOW];
        for (int i = 0; i < WINDOW; i++)
            events[i] = job.gex.gex_rma_iput(job.endpoint, 0, 1, bases[1], bases[0], MIB,
                                             GEX_WRAPPER_EVENT_DEFER, 0);
        for (int i = 0; i < WINDOW; i++) {
            while (job.gex.gex_event_test(events[i]) != GEX_WRAPPER_OK)
                job.gex.gex_am_poll();
        }
    }
    const gex_am_arg_t done = 1;
    job.gex.send_completion_reply(job.endpoint, 1, 0, &done, 1, 0);
}

static void mpi_sends_of_a_mib(void)
{
    for (int window = 0; window < WINDOWS; window++) {
        MPI_Request requests[WINDOW];
        for (int i = 0; i < WINDOW; i++) {
            if (job.rank == 0)
                MPI_Isend(bases[0], MIB, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
            else
                MPI_Irecv(bases[1], MIB, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
        }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        if (job.rank == 0)
            MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    }
}

static double seconds_of(void (*run)(void))
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    run();
    return MPI_Wtime() - start;
}

typedef struct {
    double ours;
    double theirs;
    double ratio;
} times_t;

static times_t compare(void (*ours)(void), void (*theirs)(void))
{
    double our_times[ROUNDS];
    double their_times[ROUNDS];
    double ratios[ROUNDS];
    seconds_of(ours);
    seconds_of(theirs);
    for (int i = 0; i < ROUNDS; i++) {
        our_times[i] = seconds_of(ours);
        their_times[i] = seconds_of(theirs);
        ratios[i] = our_times[i] / their_times[i];
    }
    return (times_t){median(our_times, ROUNDS), median(their_times, ROUNDS),
                     median(ratios, ROUNDS)};
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    REQUIRE(argc == 2 && job_start(argv[1]) == GEX_WRAPPER_OK && job.ranks == 2);
    job_attach(MIB, bases);
    memset(bases[job.rank], 1 + (int)job.rank, MIB);

    times_t trip = compare(round_trips, mpi_round_trips);
    seconds_of(puts_of_a_mib);
    REQUIRE(bases[job.rank][0] == 1 && bases[job.rank][MIB - 1] == 1);
    times_t stream = compare(puts_of_a_mib, mpi_sends_of_a_mib);
    if (job.rank == 0) {
        const double gigabytes = 1e-9 * WINDOWS * WINDOW * MIB;
        printf("round trip of 8 bytes: %.2f us, MPI %.2f us, ratio %.2f (target: at most 1)\n",
               1e6 * trip.ours / TRIPS, 1e6 * trip.theirs / TRIPS, trip.ratio);
        printf("puts of 1 MiB: %.2f GB/s, MPI %.2f GB/s, ratio %.2f (target: at least 1)\n",
               gigabytes / stream.ours, gigabytes / stream.theirs, 1 / stream.ratio);
    }
    MPI_Finalize();
    return 0;
}
