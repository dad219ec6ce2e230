// An all-reduce by real FlagCX on four ranks, on Tenon's host device. docs/flagcx.md builds it.
#include <cstdio>
#include <cstdlib>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

#include "adaptor.h"
#include "flagcx.h"
#include "flagcx_kernel.h"

constexpr int ranks = 4;
constexpr size_t count = 1 << 20;

#define CHECK(call) ((call) == flagcxSuccess ? (void)0 : fail(#call))

[[noreturn]] static void fail(const char *what)
{
    fprintf(stderr, "%s failed\n", what);
    _exit(EXIT_FAILURE);
}

// FlagCX leaves the arithmetic to a kernel that each vendor writes, and feeds it through a queue.
// On the host device a kernel is a function. This one adds floats.
static void serve_reductions(void *buffer)
{
    auto *queue = static_cast<uint64_t *>(buffer);
    auto *tasks = reinterpret_cast<flagcxReduceTrigger *>(queue + flagcxFifoIdxData);
    auto load = [&](int index) { return __atomic_load_n(&queue[index], __ATOMIC_ACQUIRE); };
    for (uint64_t done = 0; !load(flagcxFifoIdxTerminate); sched_yield()) {
        if (done == load(flagcxFifoIdxProduced))
            continue;
        uint64_t *task = tasks[done % load(flagcxFifoIdxCapacity)].value;
        auto *a = reinterpret_cast<float *>(task[0]), *b = reinterpret_cast<float *>(task[1]);
        auto *sums = reinterpret_cast<float *>(task[2]);
        size_t size = task[3] >> flagcxReduceTriggerOffCount &
                      flagcxTriggerMask(flagcxReduceTriggerBitsCount);
        for (size_t i = 0; i < size; i++)
            sums[i] = a[i] + b[i];
        __atomic_store_n(&queue[flagcxFifoIdxConsumed], ++done, __ATOMIC_RELEASE);
        __atomic_fetch_or(&task[3],
                          uint64_t{flagcxReduceTriggerComplete} << flagcxReduceTriggerOffState,
                          __ATOMIC_RELEASE);
    }
}

void flagcxLaunchCollectiveKernel(void *queue, size_t, size_t, flagcxStream_t stream)
{
    CHECK(deviceAdaptor->launchHostFunc(stream, serve_reductions, queue));
}

static flagcxComm_t join(int rank, const int id_pipe[2])
{
    flagcxUniqueId id;
    if (rank == 0)
        CHECK(flagcxGetUniqueId(&id));
    for (int peer = 1; rank == 0 && peer < ranks; peer++)
        if (write(id_pipe[1], &id, sizeof id) != sizeof id)
            fail("sending the id");
    if (rank > 0 && read(id_pipe[0], &id, sizeof id) != sizeof id)
        fail("receiving the id");

    flagcxComm_t comm;
    CHECK(flagcxCommInitRank(&comm, ranks, &id, rank));
    return comm;
}

static void run_rank(int rank, const int id_pipe[2])
{
    flagcxDeviceHandle_t device;
    flagcxStream_t stream;
    CHECK(flagcxDeviceHandleInit(&device));
    CHECK(device->setDevice(rank));
    CHECK(device->streamCreate(&stream));
    flagcxComm_t comm = join(rank, id_pipe);

    const size_t bytes = count * sizeof(float);
    void *given, *summed;
    std::vector<float> numbers(count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = float(i % 1000 * (rank + 1));
    CHECK(flagcxMemAlloc(&given, bytes));
    CHECK(flagcxMemAlloc(&summed, bytes));
    CHECK(device->deviceMemcpy(given, numbers.data(), bytes, flagcxMemcpyHostToDevice, nullptr));
    CHECK(flagcxAllReduce(given, summed, count, flagcxFloat, flagcxSum, comm, stream));
    CHECK(device->streamSynchronize(stream));
    CHECK(device->deviceMemcpy(numbers.data(), summed, bytes, flagcxMemcpyDeviceToHost, nullptr));
    for (size_t i = 0; i < count; i++)
        if (numbers[i] != float(i % 1000 * ranks * (ranks + 1) / 2))
            fail("checking the sums");

    CHECK(flagcxMemFree(given));
    CHECK(flagcxMemFree(summed));
    CHECK(device->streamDestroy(stream));
    unsetenv("FLAGCX_USE_HOST_COMM"); // or FlagCX crashes as it frees what that made
    CHECK(flagcxCommDestroy(comm));
    CHECK(flagcxDeviceHandleFree(device));
}

int main()
{
    int id_pipe[2];
    if (pipe(id_pipe) != 0)
        fail("pipe");
    for (int rank = 0; rank < ranks; rank++) {
        if (fork() == 0) {
            alarm(120); // FlagCX waits for ever for a rank that has failed
            run_rank(rank, id_pipe);
            return 0;
        }
    }
    for (int rank = 0, status; rank < ranks; rank++)
        if (wait(&status) < 0 || status != 0)
            fail("a rank");
    printf("%d ranks have the right sums of %zu floats\n", ranks, count);
}
