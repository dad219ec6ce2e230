/*
 * A simulated job, with a process for each rank. All take the same steps, but for those that begin
 * with a rank, or with "!" and a rank that is left out:
 *
 *   job PROFILER VERSION NET RANKS "open w" "AllReduce w 1000" "!5: AllReduce w 8" "5: ready"
 *
 * A letter names a communicator. As on a GPU, an operation ends only once its peers have started
 * the same. After its last step a rank idles, until this process is killed.
 */
#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/trace/profiled.h"

#define MOST_RANKS 512
#define MOST_COLORS 4
#define LETTERS 26
#define TIME_LIMIT_S 240
#define POLL_US 5000

static struct {
    atomic_uint arrivals[LETTERS][MOST_COLORS];
    operation_t started[LETTERS][2][MOST_RANKS];
    atomic_uint transfers[2][MOST_RANKS]
                         [MOST_RANKS]; /* sends and receives, by sender and receiver */
    atomic_uint meeting;
    atomic_uint listening[MOST_RANKS];
    char handles[MOST_RANKS][NCCL_NET_HANDLE_MAXSIZE];
} * shared;

typedef struct {
    profiled_comm_t profiled;
    int colors;
    unsigned count;
} comm_t;

static int rank, ranks;
static comm_t comms[LETTERS];
static bool runs_ahead, stays;
static char *words[6];

static int number(int word, int otherwise)
{
    return words[word] ? (int)strtol(words[word], NULL, 10) : otherwise;
}

static bool is(const char *verb)
{
    return strcmp(words[0], verb) == 0;
}

static _Noreturn void idle(void)
{
    for (;;)
        pause();
}

static void wake(atomic_uint *counter)
{
    syscall(SYS_futex, counter, FUTEX_WAKE, INT_MAX);
}

static void await(atomic_uint *counter, unsigned least)
{
    for (unsigned seen; (seen = *counter) < least;)
        syscall(SYS_futex, counter, FUTEX_WAIT, seen, NULL);
}

/* The network: a ring of connections through a net plugin. */

static const ncclNet_v8_t *net;
static void *to, *from, *out_region, *in_region;
static char out[64], in[64];

static void ignore(ncclDebugLogLevel level, unsigned long flags, const char *file, int line,
                   const char *format, ...)
{
    (void)level, (void)flags, (void)file, (void)line, (void)format;
}

static void must(ncclResult_t result)
{
    if (result != ncclSuccess && stays)
        idle();
    if (result != ncclSuccess)
        _exit(1);
}

static void connect_ring(const char *plugin)
{
    char text[16];
    snprintf(text, sizeof text, "%d", rank);
    setenv("RANK", text, 1);
    void *library = dlopen(plugin, RTLD_NOW), *listener;
    if (!library || !(net = dlsym(library, "ncclNetPlugin_v8")))
        errx(2, "%s", dlerror());
    must(net->init(ignore));
    must(net->listen(0, shared->handles[rank], &listener));
    shared->listening[rank]++;
    wake(&shared->listening[rank]);
    await(&shared->listening[(rank + 1) % ranks], 1);
    for (; !to || !from; usleep(POLL_US)) {
        must(to ? ncclSuccess : net->connect(0, shared->handles[(rank + 1) % ranks], &to, NULL));
        must(from ? ncclSuccess : net->accept(listener, &from, NULL));
    }
    must(net->regMr(to, out, sizeof out, NCCL_PTR_HOST, &out_region));
    must(net->regMr(from, in, sizeof in, NCCL_PTR_HOST, &in_region));
}

static void pass_message(void)
{
    void *requests[2] = {NULL, NULL};
    while (!requests[0])
        must(net->irecv(from, 1, (void *[]){in}, (int[]){sizeof in}, (int[]){0}, &in_region,
                        &requests[0]));
    while (!requests[1])
        must(net->isend(to, out, sizeof out, 0, out_region, &requests[1]));
    for (int done[2] = {0, 0}; !done[0] || !done[1]; usleep(POLL_US))
        for (int i = 0; i < 2; i++)
            must(done[i] ? ncclSuccess : net->test(requests[i], &done[i], NULL));
}

/* Collectives */

static comm_t *named_comm(void)
{
    return &comms[(words[1][0] - 'a') % LETTERS];
}

/* Once, as NCCL's ranks do before they have a communicator. */
static void meet(void)
{
    if (++shared->meeting == (unsigned)ranks)
        wake(&shared->meeting);
    await(&shared->meeting, (unsigned)ranks);
}

/* open COMM [COLORS]: ranks with the same remainder are together. */
static void open_comm(void)
{
    comm_t *comm = named_comm();
    int colors = number(2, 1), color = rank % colors;
    *comm = (comm_t){.colors = colors,
                     .profiled = {.id = 0x5200 + 16 * (uint64_t)(comm - comms) + (uint64_t)color,
                                  .rank = rank / colors,
                                  .size = (ranks - color + colors - 1) / colors}};
    profiled_open(&comm->profiled);
}

static void finish_collective(comm_t *comm, const operation_t *own)
{
    operation_t *started = shared->started[comm - comms][comm->count % 2];
    atomic_uint *arrivals = &shared->arrivals[comm - comms][rank % comm->colors];
    unsigned all = ++comm->count * (unsigned)comm->profiled.size;
    started[rank] = *own;
    if (++*arrivals == all)
        wake(arrivals);
    await(arrivals, all);
    for (int other = rank % comm->colors; other < ranks; other += comm->colors)
        if (started[other].function != own->function || started[other].count != own->count ||
            started[other].type != own->type || started[other].rank != own->rank)
            idle();
}

static void finish_transfer(const comm_t *comm, const operation_t *own)
{
    bool receives = own->function == RECV;
    int peer = own->rank * comm->colors + rank % comm->colors;
    int sender = receives ? peer : rank, receiver = receives ? rank : peer;
    unsigned count = ++shared->transfers[receives][sender][receiver];
    wake(&shared->transfers[receives][sender][receiver]);
    await(&shared->transfers[!receives][sender][receiver], count);
}

/* FUNCTION COMM COUNT [ROOT_OR_PEER] [int32|replayed|connecting|ahead] */
static void operate(function_t function)
{
    const char *how = words[4] ? words[4] : "";
    operation_t operation = {function,
                             (size_t)number(2, 0),
                             strcmp(how, "int32") == 0 ? INT32 : FLOAT32,
                             number(3, 0),
                             .is_replayed = strcmp(how, "replayed") == 0,
                             .hangs_early = strcmp(how, "connecting") == 0};
    profiled_start(&named_comm()->profiled, &operation);
    if (operation.hangs_early)
        idle();
    if (runs_ahead || strcmp(how, "ahead") == 0)
        return;
    if (function >= SEND)
        finish_transfer(named_comm(), &operation);
    else
        finish_collective(named_comm(), &operation);
}

static void take_step(const char *net_plugin)
{
    for (function_t function = 0; function < FUNCTIONS; function++) {
        if (is(function_names[function])) {
            operate(function);
            return;
        }
    }
    if (is("open"))
        open_comm();
    else if (is("meet"))
        meet();
    else if (is("close"))
        profiled_close(&named_comm()->profiled);
    else if (is("connect"))
        connect_ring(net_plugin);
    else if (is("pass"))
        pass_message();
    else if (is("run_ahead")) /* of the GPU, and so of the other ranks */
        runs_ahead = true;
    else if (is("stay")) /* after a call fails */
        stays = true;
    else if (is("sleep"))
        usleep((useconds_t)number(1, 0) * 1000);
    else if (is("ready"))
        dprintf(STDOUT_FILENO, "ready %d\n", getppid());
    else if (is("kill") || is("stop"))
        raise(is("kill") ? SIGKILL : SIGSTOP);
    else if (is("exit"))
        exit(0);
    else if (is("idle"))
        idle();
    else
        errx(2, "there is no step '%s'", words[0]);
}

/* "again STEPS TIMES" takes the steps before it that many more times. */
static _Noreturn void be_rank(const char *net_plugin, char **steps, int count)
{
    for (int i = 0, repeats = 0; i < count; i++) {
        char step[64];
        snprintf(step, sizeof step, "%s", steps[i]);
        char *colon = strchr(step, ':');
        if (colon && (strtol(step + (step[0] == '!'), NULL, 10) == rank) == (step[0] == '!'))
            continue;
        for (size_t word = 0; word < sizeof words / sizeof *words; word++)
            words[word] = strtok(word ? NULL : colon ? colon + 1 : step, " ");
        if (!is("again"))
            take_step(net_plugin);
        else if (repeats++ < number(2, INT_MAX))
            i -= number(1, 0) + 1;
        else
            repeats = 0;
    }
    idle();
}

int main(int argc, char **argv)
{
    alarm(TIME_LIMIT_S);
    ranks = argc > 4 ? (int)strtol(argv[4], NULL, 10) : 0;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ranks < 1 || ranks > MOST_RANKS || shared == MAP_FAILED)
        errx(2, "usage: job PROFILER VERSION NET RANKS STEP...");
    profiled_load(argv[1], (int)strtol(argv[2], NULL, 10));
    pid_t parent = getpid();
    for (rank = 0; rank < ranks; rank++) {
        if (fork() != 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(0);
        be_rank(argv[3], argv + 5, argc - 5);
    }
    while (wait(NULL) > 0)
        continue;
    idle();
}
