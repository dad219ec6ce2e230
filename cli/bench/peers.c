/* Starts the two ranks, or joins a launcher's, and lets them talk without any plugin. */
#include <err.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "backends/ranks.h"
#include "cli/bench/bench.h"
#include "cli/child.h"

/* Larger transfers get more time: as much again for each of these. */
enum {
    BYTES_PER_TIMEOUT = 16 << 20
};

/* Shared with the children. */
static struct {
    uint32_t launched; /* ranks in the launcher's job */
    uint32_t launched_as;
    atomic_bool failed;
    char problem[2048];
} * job;

static const peers_work_t *work;
static int rank;
static bool has_own_processors;
static int channels[2] = {-1, -1}; /* between local ranks */

int peers_rank(void)
{
    return rank;
}

static void note_problem(int culprit, const char *message)
{
    snprintf(job->problem, sizeof job->problem, "rank %d: %.2000s", culprit, message);
    warnx("%s", job->problem);
}

void peers_fail(const char *format, ...)
{
    if (!atomic_exchange(&job->failed, true)) {
        char message[sizeof job->problem];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        note_problem(rank, message);
    }
    /* If a crash of the other rank is the cause, the parent should learn of that first. */
    usleep(100000);
    child_stop();
}

void peers_begin(const char *task, size_t size)
{
    child_await(task);
    child_extend(work->timeout * (1 + (double)size / BYTES_PER_TIMEOUT));
}

/* Ranks that may share a processor have to yield. For others that would only let noise in. */
void peers_idle(unsigned *polls)
{
    if (++*polls % (has_own_processors ? 1U << 16 : 1U << 8) == 0)
        sched_yield();
}

void peers_swap(const void *mine, void *theirs, size_t size)
{
    if (channels[rank] >= 0) {
        if (send(channels[rank], mine, size, 0) != (ssize_t)size ||
            recv(channels[rank], theirs, size, MSG_WAITALL) != (ssize_t)size)
            peers_fail("cannot reach the other rank: %m");
        return;
    }
    static unsigned swaps;
    char key[32];
    snprintf(key, sizeof key, "tenon.bench.%u", swaps++);
    if (!ranks_put(key, mine, size) || !ranks_fence() || !ranks_get(!rank, key, theirs, size))
        peers_fail("cannot reach the other rank through the launcher");
}

static void run_if_launched(int child, void *unused)
{
    (void)child, (void)unused;
    if (!ranks_join())
        peers_fail("cannot join the launcher's job");
    job->launched = ranks_count();
    job->launched_as = ranks_self();
    rank = (int)ranks_self();
    if (job->launched == 2)
        work->run(work->argument);
    ranks_leave();
}

/* Left alone, the scheduler often keeps two ranks that talk on one processor. */
static void take_alternate_processors(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
        return;
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ % 2 != rank)
            CPU_CLR(cpu, &allowed);
    has_own_processors = sched_setaffinity(0, sizeof allowed, &allowed) == 0;
}

static void run_locally(int child, void *unused)
{
    (void)unused;
    rank = child;
    take_alternate_processors();
    work->run(work->argument);
    child_exit();
}

static bool supervise(void (*run)(int child, void *unused), int children)
{
    child_result_t result = child_run(&(child_job_t){
        .run = run, .ranks = children, .seconds = work->timeout, .shows_output = true});
    if (result.end != CHILD_FINISHED)
        note_problem(children == 1 ? (int)job->launched_as : result.rank, result.reason);
    return result.end == CHILD_FINISHED && !job->failed;
}

static exit_status_t run_ranks(void)
{
    if (!supervise(run_if_launched, 1))
        return EXIT_FAULT;
    if (job->launched == 2)
        return EXIT_FINE;
    if (job->launched > 2) {
        warnx("it takes 2 ranks, and the launcher started %u", job->launched);
        return EXIT_USAGE;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channels) != 0)
        err(EXIT_FAULT, "cannot connect two ranks");
    return supervise(run_locally, 2) ? EXIT_FINE : EXIT_FAULT;
}

exit_status_t peers_run(const peers_work_t *what, char *problem, size_t problem_size)
{
    work = what;
    job = child_share(sizeof *job);
    exit_status_t status = run_ranks();
    snprintf(problem, problem_size, "%s", job->launched_as == 0 ? job->problem : "");
    child_unshare(job, sizeof *job);
    return status;
}
