/*
 * A host that makes the calls its arguments spell out, to the mock, through the layer:
 *
 *   player "connect c peer" "isend q c 4096 3" "test q 4" "closeSend c"
 *
 * A letter names a handle or request. It prints what a test could not learn from the trace.
 */
#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/trace/mock.h"

#define TIME_LIMIT_S 120

static tenon_ladder_t *ladder;
static const ncclNet_v12_t *net;
static void *objects[128];
static char *words[6];

static void **object(int word)
{
    return &objects[words[word][0] & 127];
}

static int number(int word)
{
    return words[word] ? (int)strtol(words[word], NULL, 10) : 0;
}

static void *listen_as(const char *name)
{
    char handle[NCCL_NET_HANDLE_MAXSIZE];
    void *comm = NULL;
    mock_name = name;
    net->listen(NULL, 0, handle, &comm);
    return comm;
}

static void *connect_to(const char *name)
{
    char handle[NCCL_NET_HANDLE_MAXSIZE] = "";
    snprintf(handle, 32, "%s", name);
    void *comm = NULL;
    for (int i = 0; !comm && i < 1000; i++)
        net->connect(NULL, 0, handle, &comm, NULL);
    return comm;
}

static void *accept_from(void *listener)
{
    void *comm = NULL;
    for (int i = 0; !comm && i < 1000; i++)
        net->accept(listener, &comm, NULL);
    return comm;
}

static void *post_send(void *comm, int size, int polls)
{
    void *request = NULL;
    ncclResult_t result = ncclSuccess;
    for (int i = 0; !request && !result && i < 1000; i++)
        result = net->isend(comm, NULL, (size_t)size, polls, objects['m'], NULL, &request);
    return request;
}

static void *post_receive(void *comm, int size, int polls, int count)
{
    void *data[8] = {0};
    void *handles[8] = {objects['m']};
    size_t sizes[8];
    int tags[8] = {polls};
    for (int i = 0; i < 8; i++)
        sizes[i] = (size_t)size;
    void *request = NULL;
    net->irecv(comm, count, data, sizes, tags, handles, data, &request);
    return request;
}

static bool poll_request(void *request, int times)
{
    int done = 0;
    int sizes[8];
    for (int i = 0; i < times && !done; i++)
        net->test(request, &done, sizes);
    return done;
}

static void exchange(void *comm, bool sends, int count, int polls)
{
    for (int i = 0; i < count; i++) {
        void *request = sends ? post_send(comm, 4096, polls) : post_receive(comm, 4096, polls, 1);
        if (request)
            poll_request(request, polls + 1);
    }
}

static void say_ready(void)
{
    printf("ready %d\n", getpid());
    fflush(stdout);
}

static _Noreturn void linger(void *request)
{
    for (;; usleep(10000))
        if (request)
            poll_request(request, 1);
}

static void *talk(void *unused)
{
    void *comm = connect_to("anyone");
    exchange(comm, true, number(2), 2);
    net->closeSend(comm);
    return unused;
}

/* threads COUNT MESSAGES ROUNDS */
static void run_threads(void)
{
    pthread_t threads[64];
    for (int round = 0; round < number(3); round++) {
        for (int i = 0; i < number(1); i++)
            pthread_create(&threads[i], NULL, talk, NULL);
        for (int i = 0; i < number(1); i++)
            pthread_join(threads[i], NULL);
    }
}

static void *finish_elsewhere(void *request)
{
    poll_request(request, 1000);
    return NULL;
}

/* interleave COMM COUNT POLLS: polls that many requests in turn. */
static void interleave(void)
{
    void *requests[2048];
    int count = number(2);
    for (int i = 0; i < count; i++)
        requests[i] = post_send(*object(1), i, number(3));
    for (int round = 0; round <= number(3); round++)
        for (int i = 0; i < count; i++)
            poll_request(requests[i], 1);
}

/* Each rank has passed 17 messages on, and waits for an 18th. The odd one does as `how` says. */
static _Noreturn void be_rank(int rank, int ranks, const char *how, int ready)
{
    char name[16];
    snprintf(name, sizeof name, "%d", rank);
    setenv("TENON_RANK", name, 1);
    void *request = NULL;
    if (strcmp(how, "untraced") != 0) {
        void *from = accept_from(listen_as(name));
        snprintf(name, sizeof name, "%d", (rank + 1) % ranks);
        void *to = connect_to(name);
        exchange(to, true, 17, 0);
        exchange(from, false, 17, 0);
        request = strcmp(how, "waits") == 0 ? post_receive(from, 4096, MOCK_NEVER, 1) : NULL;
    }
    if (strcmp(how, "dies") == 0)
        raise(SIGKILL);
    close(ready);
    mock_quirk = MOCK_BLOCKS;
    if (strcmp(how, "blocks") == 0)
        net->regMr(NULL, NULL, 0, 0, object(0));
    linger(request);
}

/* ring RANKS ODD_RANK HOW OTHERS_HOW. The ranks die with this process. */
static void run_ring(void)
{
    int ready[2];
    if (pipe(ready) != 0)
        abort();
    setenv("TENON_SIZE", words[1], 1);
    for (int rank = 0; rank < number(1); rank++) {
        if (fork() != 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(TIME_LIMIT_S);
        be_rank(rank, number(1), words[rank == number(2) ? 3 : 4], ready[1]);
    }
    close(ready[1]);
    char byte;
    if (read(ready[0], &byte, 1) == 0)
        say_ready();
    linger(NULL);
}

/* devices COUNT: prints the calls that fail, and anything wrong with errno or the output. */
static void count_devices(void)
{
    for (int i = 1; i <= number(1); i++) {
        int count = 7;
        errno = EDOM;
        ncclResult_t result = net->devices(&count);
        if (errno != EDOM)
            printf("errno=%d\n", errno);
        if (result != ncclSuccess || count != 1)
            printf("%d:%d,%d\n", i, result, count);
    }
}

static void empty_traces(void)
{
    char pattern[4096];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/*", getenv("TENON_TRACE"));
    if (glob(pattern, 0, NULL, &found) != 0)
        abort();
    const char *path = found.gl_pathv[0];
    struct stat before;
    if (stat(path, &before) || chmod(path, S_IWUSR) || truncate(path, 0) ||
        chmod(path, before.st_mode))
        abort();
    globfree(&found);
}

static bool is(const char *command)
{
    return strcmp(words[0], command) == 0;
}

static bool play_slot(void)
{
    if (is("init"))
        net->init(object(1), 77, &(ncclNetCommConfig_v12_t){-1}, NULL, NULL);
    else if (is("finalize"))
        net->finalize(*object(1));
    else if (is("devices"))
        count_devices();
    else if (is("getProperties"))
        net->getProperties(number(1), &(ncclNetProperties_v12_t){0});
    else if (is("listen"))
        *object(1) = listen_as(words[2]);
    else if (is("connect"))
        *object(1) = connect_to(words[2]);
    else if (is("accept"))
        *object(1) = accept_from(*object(2));
    else if (is("regMr"))
        net->regMr(*object(2), NULL, 64, NCCL_PTR_HOST, object(1));
    else if (is("deregMr"))
        net->deregMr(*object(2), *object(1));
    else if (is("isend"))
        *object(1) = post_send(*object(2), number(3), number(4));
    else if (is("irecv"))
        *object(1) = post_receive(*object(2), number(3), number(4), words[5] ? number(5) : 1);
    else if (is("test"))
        puts(poll_request(*object(1), number(2)) ? "done" : "not done");
    else if (is("irecvConsumed"))
        net->irecvConsumed(*object(2), 1, *object(1));
    else if (is("closeSend"))
        net->closeSend(*object(1));
    else if (is("closeRecv"))
        net->closeRecv(*object(1));
    else if (is("closeListen"))
        net->closeListen(*object(1));
    else
        return false;
    return true;
}

static void set_quirk(void)
{
    static const char *const names[] = {"behaves", "forgets", "invents", "fails",      "shares",
                                        "crashes", "blocks",  "forks",   "omits_sizes"};
    for (mock_quirk = 0; strcmp(names[mock_quirk], words[1]) != 0;)
        mock_quirk++;
}

static void play_other(void)
{
    pthread_t thread;
    if (is("mock"))
        set_quirk();
    else if (is("refusals"))
        mock_refusals = number(1);
    else if (is("sends") || is("receives"))
        exchange(*object(1), is("sends"), number(2), number(3));
    else if (is("interleave"))
        interleave();
    else if (is("threads"))
        run_threads();
    else if (is("finish_elsewhere") && !pthread_create(&thread, NULL, finish_elsewhere, *object(1)))
        pthread_join(thread, NULL);
    else if (is("ring"))
        run_ring();
    else if (is("negative_size"))
        TENON_TABLE(nccl_net, 7, ladder, NULL)->regMr(NULL, NULL, -1, 0, object(1));
    else if (is("is_wrapped"))
        puts(net->isend == mock_net.isend ? "direct" : "wrapped");
    else if (is("print"))
        printf("%p\n", *object(1));
    else if (is("fork"))
        (void)!fork();
    else if (is("wait"))
        wait(NULL);
    else if (is("file_limit"))
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)number(1), (rlim_t)number(1)});
    else if (is("empty_traces"))
        empty_traces();
    else if (is("bus_error"))
        raise(SIGBUS);
    else if (is("sleep"))
        usleep((useconds_t)number(1) * 1000);
    else if (is("ready"))
        say_ready();
    else if (is("linger"))
        linger(words[1] ? *object(1) : NULL);
    else if (is("exit"))
        exit(0);
    else if (is("_exit"))
        _exit(0);
    else if (is("kill"))
        raise(SIGKILL);
    else
        abort();
}

int main(int argc, char **argv)
{
    alarm(TIME_LIMIT_S);
    setvbuf(stdout, NULL, _IOLBF, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    tenon_error_t error;
    ladder = tenon_open(TENON_FAMILY(nccl_net), 12, &mock_net, &error);
    if (!ladder) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    net = TENON_TABLE(nccl_net, 12, ladder, NULL);
    for (int i = 1; i < argc; i++) {
        for (size_t word = 0; word < sizeof words / sizeof *words; word++)
            words[word] = strtok(word ? NULL : argv[i], " ");
        if (!play_slot())
            play_other();
    }
    tenon_close(ladder);
    return 0;
}
