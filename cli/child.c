#include "cli/child.h"

#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/command.h"
#include "suites/check.h"

enum {
    MAX_THREADS = 16
};

typedef struct {
    char call[CHILD_CALL_SIZE];
    unsigned long calls;
    bool inside;
} thread_state_t;

typedef struct {
    thread_state_t threads[MAX_THREADS];
    atomic_int thread_count;
    char awaited[CHILD_CALL_SIZE];
    atomic_bool finished;
    atomic_bool exiting;
} rank_state_t;

/* Children keep this up to date, so that their parent knows where they were when they died. */
typedef struct {
    rank_state_t ranks[CHILD_MAX_RANKS];
    _Atomic double deadline;
    _Atomic double limit;
    atomic_bool stopped;
} job_state_t;

static job_state_t *state;
static rank_state_t *this_rank;
static _Thread_local thread_state_t *this_thread;

double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void *child_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(EXIT_FAULT, "cannot share memory with a child process");
    return memory;
}

void child_unshare(void *memory, size_t size)
{
    munmap(memory, size);
}

static thread_state_t *thread_state(void)
{
    static _Thread_local thread_state_t unwatched;
    if (!this_thread) {
        int index = atomic_fetch_add(&this_rank->thread_count, 1);
        this_thread = index < MAX_THREADS ? &this_rank->threads[index] : &unwatched;
    }
    return this_thread;
}

void child_enter(const char *call)
{
    thread_state_t *thread = thread_state();
    snprintf(thread->call, sizeof thread->call, "%s", call);
    thread->calls++;
    thread->inside = true;
}

void child_leave(void)
{
    thread_state()->inside = false;
}

const char *child_last_call(void)
{
    return thread_state()->call;
}

void child_await(const char *what)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    snprintf(this_rank->awaited, sizeof this_rank->awaited, "%s", what);
    pthread_mutex_unlock(&lock);
}

void child_extend(double seconds)
{
    state->limit = seconds;
    state->deadline = monotonic_seconds() + seconds;
}

void child_stop(void)
{
    fflush(stdout);
    state->stopped = true;
    _exit(0);
}

void child_exit(void)
{
    child_enter("exit()");
    this_rank->exiting = true;
    exit(0);
}

void child_vanish(void)
{
    this_rank->finished = true;
    raise(SIGKILL);
    abort();
}

bool child_has_finished(int rank)
{
    return state->ranks[rank].finished;
}

static pid_t start_rank(const child_job_t *job, int rank, int output, const sigset_t *mask)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        err(EXIT_FAULT, "cannot start a child process");
    if (child > 0)
        return child;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAULT);
    sigprocmask(SIG_SETMASK, mask, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);

    this_rank = &state->ranks[rank];
    job->run(rank, job->argument);
    fflush(stdout);
    this_rank->finished = true;
    _exit(0);
}

/* The thread that is inside a call, or else the first. */
static const thread_state_t *suspect(int rank)
{
    const thread_state_t *threads = state->ranks[rank].threads;
    for (int i = 0; i < MAX_THREADS; i++)
        if (threads[i].inside)
            return &threads[i];
    return &threads[0];
}

static void blame(child_result_t *result, child_end_t end, int rank)
{
    result->end = end;
    result->rank = rank;
    snprintf(result->call, sizeof result->call, "%.*s", CHILD_CALL_SIZE - 1, suspect(rank)->call);
}

static void report_crash(child_result_t *result, int rank, int status)
{
    blame(result, CHILD_CRASHED, rank);
    if (WIFSIGNALED(status))
        snprintf(result->reason, sizeof result->reason, "crashed (%s)",
                 strsignal(WTERMSIG(status)));
    else
        snprintf(result->reason, sizeof result->reason, "ended the process with status %d",
                 WEXITSTATUS(status));
}

/* A rank that polls is often inside a call too, so look twice: a blocked one has not moved. */
static bool is_blocked(int rank)
{
    const volatile thread_state_t *thread = suspect(rank);
    unsigned long calls = thread->calls;
    usleep(200000);
    return thread->inside && thread->calls == calls;
}

static void report_timeout(child_result_t *result, const pid_t *children, int ranks)
{
    int waiting = -1;
    for (int rank = 0; rank < ranks; rank++) {
        if (!children[rank])
            continue;
        if (is_blocked(rank)) {
            blame(result, CHILD_TIMED_OUT, rank);
            snprintf(result->reason, sizeof result->reason, "did not return within %g s",
                     state->limit);
            return;
        }
        if (waiting < 0 || !state->ranks[waiting].awaited[0])
            waiting = rank;
    }
    const char *awaited = state->ranks[waiting].awaited;
    blame(result, CHILD_TIMED_OUT, waiting);
    snprintf(result->reason, sizeof result->reason, "still waiting for %.*s after %g s",
             CHILD_CALL_SIZE - 1, awaited[0] ? awaited : "the end", state->limit);
}

/* Sets the entry of each child that it has reaped to 0. */
static void supervise(child_result_t *result, pid_t *children, int ranks, const sigset_t *sigchld)
{
    for (int running = ranks;;) {
        for (int rank = 0, status; rank < ranks; rank++) {
            if (!children[rank] || waitpid(children[rank], &status, WNOHANG) <= 0)
                continue;
            children[rank] = 0;
            if (state->stopped)
                return;
            if (!state->ranks[rank].finished && !(state->ranks[rank].exiting && status == 0)) {
                report_crash(result, rank, status);
                return;
            }
            if (--running == 0)
                return;
        }
        if (monotonic_seconds() > state->deadline) {
            report_timeout(result, children, ranks);
            return;
        }
        sigtimedwait(sigchld, NULL, &(struct timespec){.tv_nsec = 50000000});
    }
}

/* Whole lines only. */
static void read_tail(int fd, char *text, size_t size)
{
    off_t start = lseek(fd, 0, SEEK_END) - (off_t)(size - 1);
    ssize_t length = pread(fd, text, size - 1, start > 0 ? start : 0);
    text[length > 0 ? length : 0] = '\0';
    const char *newline = strchr(text, '\n');
    if (start > 0 && newline)
        memmove(text, newline + 1, strlen(newline));
}

child_result_t child_run(const child_job_t *job)
{
    int output = job->shows_output ? dup(STDERR_FILENO) : memfd_create("output", MFD_CLOEXEC);
    if (output < 0)
        err(EXIT_FAULT, "cannot collect the output of a child process");
    state = child_share(sizeof *state);
    child_extend(job->seconds);

    sigset_t sigchld;
    sigset_t mask;
    sigemptyset(&sigchld);
    sigaddset(&sigchld, SIGCHLD);
    signal(SIGCHLD, SIG_DFL); /* were it inherited as ignored, there would be no status to read */
    sigprocmask(SIG_BLOCK, &sigchld, &mask);
    fflush(NULL);

    int ranks = job->ranks > 0 ? job->ranks : 1;
    pid_t children[CHILD_MAX_RANKS] = {0};
    for (int rank = 0; rank < ranks; rank++)
        children[rank] = start_rank(job, rank, output, &mask);

    child_result_t result = {.end = CHILD_FINISHED};
    supervise(&result, children, ranks, &sigchld);
    for (int rank = 0; rank < ranks; rank++)
        if (children[rank] && kill(children[rank], SIGKILL) == 0)
            waitpid(children[rank], NULL, 0);

    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (!job->shows_output)
        read_tail(output, result.output, sizeof result.output);
    close(output);
    child_unshare(state, sizeof *state);
    return result;
}
