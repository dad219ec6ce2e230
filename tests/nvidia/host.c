/*
 * nccl-host LIBNCCL [all-reduce]
 *
 * Two processes create a communicator with a real NCCL, and destroy it. Each claims to be on a
 * machine of its own, so that NCCL has to use the network. `all-reduce` needs a GPU, which the two
 * share. Everything is loaded at run time: building this needs neither NCCL nor CUDA.
 */
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RANKS = 2,
    SKIP = 77,
    TIME_LIMIT_S = 120,
    NCCL_INT32 = 2,
    NCCL_SUM = 0
};

typedef struct {
    char bytes[128];
} unique_id_t;

static void *nccl;
static void *cuda;

static void *need(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        errx(EXIT_FAILURE, "%s", dlerror());
    return function;
}

static void succeed(const char *name, int result)
{
    if (result != 0)
        errx(EXIT_FAILURE, "%s returned %d", name, result);
}

/* `types` is the function's parameter list. */
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CALL(library, name, types, ...)                                                            \
    succeed(#name, ((int(*) types)need(library, #name))(__VA_ARGS__))

static void use_gpu(void)
{
    cuda = dlopen("libcuda.so.1", RTLD_NOW);
    if (!cuda || ((int (*)(unsigned))need(cuda, "cuInit"))(0) != 0)
        errx(SKIP, "skipped: this machine has no NVIDIA GPU");
    int device = 0;
    void *context = NULL;
    CALL(cuda, cuDeviceGet, (int *, int), &device, 0);
    CALL(cuda, cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CALL(cuda, cuCtxSetCurrent, (void *), context);
}

static int32_t term(int rank, size_t index)
{
    return (int32_t)(index * 7 + 1) * (rank + 2);
}

static void all_reduce(void *comm, int rank, size_t count)
{
    size_t size = count * sizeof(int32_t);
    int32_t *values = malloc(size);
    if (!values)
        err(EXIT_FAILURE, "malloc");
    for (size_t i = 0; i < count; i++)
        values[i] = term(rank, i);

    void *on_gpu = NULL;
    CALL(cuda, cuMemAlloc_v2, (void **, size_t), &on_gpu, size);
    CALL(cuda, cuMemcpyHtoD_v2, (void *, const void *, size_t), on_gpu, values, size);
    CALL(nccl, ncclAllReduce, (const void *, void *, size_t, int, int, void *, void *), on_gpu,
         on_gpu, count, NCCL_INT32, NCCL_SUM, comm, NULL);
    CALL(cuda, cuStreamSynchronize, (void *), NULL);
    CALL(cuda, cuMemcpyDtoH_v2, (void *, const void *, size_t), values, on_gpu, size);
    CALL(cuda, cuMemFree_v2, (void *), on_gpu);

    for (size_t i = 0; i < count; i++)
        if (values[i] != term(0, i) + term(1, i))
            errx(EXIT_FAILURE, "rank %d: sum %zu of %zu is %d", rank, i, count, values[i]);
    printf("rank %d: %zu sums are right\n", rank, count);
    free(values);
}

static void run_rank(int rank, const char *library, bool on_gpu, const int id_pipe[2])
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(TIME_LIMIT_S);
    setenv("NCCL_HOSTID", rank == 0 ? "first" : "second", 1);
    if (on_gpu)
        use_gpu();
    nccl = dlopen(library, RTLD_NOW);
    if (!nccl)
        errx(on_gpu ? SKIP : EXIT_FAILURE, "%s%s", on_gpu ? "skipped: " : "", dlerror());

    unique_id_t id;
    if (rank == 0)
        CALL(nccl, ncclGetUniqueId, (unique_id_t *), &id);
    if ((rank == 0 ? write(id_pipe[1], &id, sizeof id) : read(id_pipe[0], &id, sizeof id)) < 0)
        err(EXIT_FAILURE, "passing the id");

    void *comm = NULL;
    CALL(nccl, ncclCommInitRank, (void **, int, unique_id_t, int), &comm, RANKS, id, rank);
    /* NCCL picks another protocol for each of these sizes. */
    for (size_t count = 1; on_gpu && count < 5000000; count = count * 160 + 1)
        all_reduce(comm, rank, count);
    CALL(nccl, ncclCommDestroy, (void *), comm);
    printf("rank %d: communicator created and destroyed\n", rank);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: nccl-host LIBNCCL [all-reduce]");
    setvbuf(stdout, NULL, _IOLBF, 0);
    setenv("NCCL_SOCKET_IFNAME", "=lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);

    int id_pipe[2];
    if (pipe(id_pipe) != 0)
        err(EXIT_FAILURE, "pipe");
    for (int rank = 0; rank < RANKS; rank++) {
        pid_t child = fork();
        if (child < 0)
            err(EXIT_FAILURE, "fork");
        if (child == 0) {
            run_rank(rank, argv[1], argc > 2, id_pipe);
            return EXIT_SUCCESS;
        }
    }
    for (int status; wait(&status) > 0;) {
        if (WIFSIGNALED(status))
            errx(EXIT_FAILURE, "a rank was ended by signal %d", WTERMSIG(status));
        if (WEXITSTATUS(status) != 0)
            return WEXITSTATUS(status);
    }
    return EXIT_SUCCESS;
}
