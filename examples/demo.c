/*
 * An example host. It is written against NCCL net v12 alone, and uses a plugin of any version: for
 * each version, two processes take that one symbol from the library and move data between them.
 */
#include <argp.h>
#include <dlfcn.h>
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "nccl_net.h"

enum {
    DEVICE = 0,
    TAG = 0,
    CAPACITY = 1 << 20,
    TIME_LIMIT_S = 60,
};

static const size_t message_sizes[] = {0, 4099, CAPACITY};
#define MESSAGE_COUNT (sizeof message_sizes / sizeof *message_sizes)

/* One of the two processes. */
typedef struct {
    const ncclNet_v12_t *net;
    void *context;
    int peer; /* a socket to the other one, which stands in for NCCL's bootstrap network */
    unsigned char *buffer;
} rank_t;

#define CALL(rank, slot, ...) require_success((rank)->net->slot(__VA_ARGS__), #slot)

static void require_success(ncclResult_t result, const char *slot)
{
    if (result != ncclSuccess)
        errx(EXIT_FAILURE, "%s failed with result %d", slot, (int)result);
}

static void log_warnings(ncclDebugLogLevel level, unsigned long flags, const char *file, int line,
                         const char *format, ...)
{
    (void)flags, (void)file, (void)line;
    if (level != NCCL_LOG_WARN)
        return;
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
}

/* The period is prime, so a block that lands in the wrong place does not match. */
static unsigned char pattern(size_t message, size_t offset)
{
    return (unsigned char)(1 + (message + offset) % 251);
}

/* Gives the number of bytes moved. */
static size_t wait_for(const rank_t *rank, void *request)
{
    int done = 0;
    int size = 0;
    for (; !done; sched_yield())
        CALL(rank, test, request, &done, &size);
    return (size_t)size;
}

static void send_messages(const rank_t *rank)
{
    char handle[NCCL_NET_HANDLE_MAXSIZE];
    if (recv(rank->peer, handle, sizeof handle, MSG_WAITALL) != sizeof handle)
        exit(EXIT_FAILURE); /* the receiver has said why */

    /* Nothing blocks: success with a NULL comm or request means "call again". */
    void *comm = NULL;
    ncclNetDeviceHandle_v12_t *offload = NULL;
    for (; !comm; sched_yield())
        CALL(rank, connect, rank->context, DEVICE, handle, &comm, &offload);

    void *region = NULL;
    CALL(rank, regMr, comm, rank->buffer, CAPACITY, NCCL_PTR_HOST, &region);
    for (size_t message = 0; message < MESSAGE_COUNT; message++) {
        size_t size = message_sizes[message];
        for (size_t i = 0; i < size; i++)
            rank->buffer[i] = pattern(message, i);

        void *request = NULL;
        for (; !request; sched_yield())
            CALL(rank, isend, comm, rank->buffer, size, TAG, region, NULL, &request);
        wait_for(rank, request);
    }

    /* A finished send may still be on its way, so the receiver hangs up first. */
    (void)recv(rank->peer, handle, 1, 0);
    CALL(rank, deregMr, comm, region);
    CALL(rank, closeSend, comm);
}

static void verify(const rank_t *rank, size_t message, size_t size)
{
    if (size != message_sizes[message])
        errx(EXIT_FAILURE, "%zu bytes were sent and %zu arrived", message_sizes[message], size);
    for (size_t i = 0; i < size; i++)
        if (rank->buffer[i] != pattern(message, i))
            errx(EXIT_FAILURE, "byte %zu of %zu arrived changed", i, size);
}

static void receive_messages(const rank_t *rank)
{
    char handle[NCCL_NET_HANDLE_MAXSIZE] = {0};
    void *listener = NULL;
    CALL(rank, listen, rank->context, DEVICE, handle, &listener);
    if (send(rank->peer, handle, sizeof handle, MSG_NOSIGNAL) != sizeof handle)
        exit(EXIT_FAILURE); /* the sender has said why */

    void *comm = NULL;
    ncclNetDeviceHandle_v12_t *offload = NULL;
    for (; !comm; sched_yield())
        CALL(rank, accept, listener, &comm, &offload);
    CALL(rank, closeListen, listener);

    void *region = NULL;
    CALL(rank, regMr, comm, rank->buffer, CAPACITY, NCCL_PTR_HOST, &region);
    for (size_t message = 0; message < MESSAGE_COUNT; message++) {
        void *request = NULL;
        for (; !request; sched_yield())
            CALL(rank, irecv, comm, 1, (void *[]){rank->buffer}, (size_t[]){CAPACITY}, (int[]){TAG},
                 &region, (void *[]){NULL}, &request);
        verify(rank, message, wait_for(rank, request));
        if (rank->net->irecvConsumed)
            CALL(rank, irecvConsumed, comm, 1, request);
    }
    CALL(rank, deregMr, comm, region);
    CALL(rank, closeRecv, comm);
}

typedef void role_t(const rank_t *rank);

static void run_rank(role_t *role, const char *plugin, int version, int peer)
{
    void *library = dlopen(plugin, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        errx(EXIT_FAILURE, "%s", dlerror());

    /* This is all that Tenon asks of a host: find a table, and name the version that it wants. */
    tenon_error_t error;
    tenon_ladder_t *ladder = tenon_find(TENON_FAMILY(nccl_net), library, version, &error);
    const ncclNet_v12_t *net = ladder ? TENON_TABLE(nccl_net, 12, ladder, &error) : NULL;
    if (!net)
        errx(EXIT_FAILURE, "%s", error.text);

    static unsigned char buffer[CAPACITY];
    rank_t rank = {.net = net, .peer = peer, .buffer = buffer};
    ncclNetCommConfig_v12_t config = {.trafficClass = NCCL_NET_TRAFFIC_CLASS_UNDEF};
    int devices = 0;
    CALL(&rank, init, &rank.context, 1, &config, log_warnings, NULL);
    CALL(&rank, devices, &devices);
    if (devices == 0)
        errx(EXIT_FAILURE, "%s has no devices", plugin);
    role(&rank);
    CALL(&rank, finalize, rank.context);

    tenon_close(ladder);
    dlclose(library);
}

/* A failure in one rank ends the other, which might wait for it for ever. */
static bool wait_for_ranks(const pid_t ranks[2])
{
    bool fine = true;
    for (int left = 2; left > 0; left--) {
        int status = 0;
        pid_t ended = wait(&status);
        if (ended < 0)
            err(EXIT_FAILURE, "wait");
        if (WIFSIGNALED(status) && (fine || WTERMSIG(status) != SIGTERM))
            warnx("%s", WTERMSIG(status) == SIGALRM ? "out of time" : strsignal(WTERMSIG(status)));
        if (status != 0 && left == 2)
            kill(ranks[ended == ranks[0]], SIGTERM);
        fine &= status == 0;
    }
    return fine;
}

static bool try_version(const char *plugin, const tenon_version_t *version)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0)
        err(EXIT_FAILURE, "socketpair");

    pid_t ranks[2];
    for (int i = 0; i < 2; i++) {
        ranks[i] = fork();
        if (ranks[i] < 0)
            err(EXIT_FAILURE, "fork");
        if (ranks[i] == 0) {
            alarm(TIME_LIMIT_S);
            close(sockets[1 - i]);
            run_rank(i == 0 ? receive_messages : send_messages, plugin, version->number,
                     sockets[i]);
            exit(EXIT_SUCCESS);
        }
    }
    close(sockets[0]);
    close(sockets[1]);

    size_t total = 0;
    for (size_t message = 0; message < MESSAGE_COUNT; message++)
        total += message_sizes[message];
    bool moved = wait_for_ranks(ranks);
    if (moved)
        printf("%-17s  %zu messages, %zu bytes, verified\n", version->symbol, MESSAGE_COUNT, total);
    else
        printf("%-17s  FAILED\n", version->symbol);
    fflush(stdout); /* or the next ranks would inherit the line */
    return moved;
}

static const tenon_version_t *parse_version(const tenon_family_t *family, const char *text)
{
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (*end || number < family->oldest || number > family->newest)
        errx(argp_err_exit_status, "'%s' is not a version from %d to %d", text, family->oldest,
             family->newest);
    return &family->versions[number - family->oldest];
}

int main(int argc, char **argv)
{
    const struct argp parser = {
        .args_doc = "PLUGIN [VERSION...]",
        .doc = "Move and verify data between two processes through an NCCL net plugin, at each "
               "VERSION (default: all). They use loopback unless NCCL_SOCKET_IFNAME is set.",
    };
    int first = 0;
    argp_program_version = "tenon-demo " TENON_VERSION;
    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, &first, NULL);
    if (first == argc)
        errx(argp_err_exit_status, "name a plugin; --help says more");
    const char *plugin = argv[first++];
    setenv("NCCL_SOCKET_IFNAME", "=lo", 0);

    const tenon_family_t *family = TENON_FAMILY(nccl_net);
    bool all_moved = true;
    for (int i = first; i < argc; i++)
        all_moved &= try_version(plugin, parse_version(family, argv[i]));
    if (first == argc)
        for (int i = 0; i <= family->newest - family->oldest; i++)
            all_moved &= try_version(plugin, &family->versions[i]);
    return all_moved ? EXIT_SUCCESS : EXIT_FAILURE;
}
