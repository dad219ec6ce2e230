#include "tests/nvidia/rig/operation.h"

#include <cuda_runtime_api.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tests/nvidia/rig/wait.h"

typedef struct {
    const step_t *step;
    const comm_t *comm;
    uint64_t seed;
    size_t inputs, outputs; /* elements */
    char *input, *output;   /* on the stand-in's GPU, which the processor can reach */
} operation_t;

void expect_success(const step_t *step, int result)
{
    if (result != 0)
        errx(EXIT_FAILURE, "%s: %s", step->text, nccl.GetErrorString(result));
}

/* Data */

/* An element of a rank's input. It is small enough for the sum over 64 ranks to be exact. */
static uint64_t term(const operation_t *operation, int rank, size_t index)
{
    static const int bits[] = {
        [TYPE_UINT8] = 8,    [TYPE_INT32] = 25,   [TYPE_INT64] = 57,
        [TYPE_FLOAT32] = 18, [TYPE_FLOAT64] = 47,
    };
    uint64_t mixed = (operation->seed << 46 ^ (uint64_t)rank << 40 ^ index) + 1;
    for (int round = 0; round < 2; round++)
        mixed = (mixed ^ mixed >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return mixed >> (64 - bits[operation->step->type]);
}

static uint64_t reduction(const operation_t *operation, size_t index)
{
    uint64_t result = term(operation, 0, index);
    for (int rank = 1; rank < operation->comm->ranks; rank++) {
        uint64_t value = term(operation, rank, index);
        if (operation->step->op == OPERATOR_SUM)
            result += value;
        else if ((value > result) == (operation->step->op == OPERATOR_MAX))
            result = value;
    }
    return result;
}

static uint64_t expected(const operation_t *operation, size_t index)
{
    const step_t *step = operation->step;
    size_t own_part = (size_t)operation->comm->rank * step->amount;
    switch (step->action) {
    case DO_RECV:
        return term(operation, step->peer, index);
    case DO_BROADCAST:
        return term(operation, step->root, index);
    case DO_ALL_GATHER:
        return term(operation, (int)(index / step->amount), index % step->amount);
    case DO_ALL_TO_ALL:
        return term(operation, (int)(index / step->amount), own_part + index % step->amount);
    case DO_REDUCE_SCATTER:
        return reduction(operation, own_part + index);
    default:
        return reduction(operation, index);
    }
}

static void store(type_t type, char *element, uint64_t value)
{
    if (type == TYPE_FLOAT32)
        memcpy(element, &(float){(float)value}, sizeof(float));
    else if (type == TYPE_FLOAT64)
        memcpy(element, &(double){(double)value}, sizeof(double));
    else
        memcpy(element, &value, type_size(type));
}

static void verify(const operation_t *operation)
{
    type_t type = operation->step->type;
    for (size_t i = 0; i < operation->outputs; i++) {
        unsigned long long right = 0, found = 0;
        store(type, (char *)&right, expected(operation, i));
        memcpy(&found, operation->output + i * type_size(type), type_size(type));
        if (found != right)
            errx(EXIT_FAILURE, "%s: element %zu is %#llx, and should be %#llx",
                 operation->step->text, i, found, right);
    }
}

static char *allocate(size_t size)
{
    void *memory = NULL;
    if (cudaMalloc(&memory, size ? size : 1) != cudaSuccess)
        errx(EXIT_FAILURE, "no memory for %zu bytes", size);
    memset(memory, 0xff, size);
    return memory;
}

static operation_t prepare(const step_t *step, comm_t *comm)
{
    action_t action = step->action;
    size_t one = step->amount, all = one * (size_t)comm->ranks, element = type_size(step->type);
    operation_t operation = {
        .step = step,
        .comm = comm,
        .seed = action == DO_SEND   ? comm->sends[step->peer]++
                : action == DO_RECV ? comm->receives[step->peer]++
                                    : comm->collectives++,
        .inputs = action == DO_ALL_TO_ALL || action == DO_REDUCE_SCATTER ? all : one,
        .outputs = action == DO_ALL_TO_ALL || action == DO_ALL_GATHER ? all : one,
    };
    if (action == DO_SEND || (action == DO_REDUCE && comm->rank != step->root))
        operation.outputs = 0;
    operation.input = allocate(operation.inputs * element);
    operation.output = allocate(operation.outputs * element);
    for (size_t i = 0; i < operation.inputs; i++)
        store(step->type, operation.input + i * element, term(&operation, comm->rank, i));
    return operation;
}

/* Calls */

static int enqueue_all_to_all(const operation_t *operation)
{
    const step_t *step = operation->step;
    const comm_t *comm = operation->comm;
    expect_success(step, nccl.GroupStart());
    for (int peer = 0; peer < comm->ranks; peer++) {
        size_t offset = (size_t)peer * step->amount * type_size(step->type);
        expect_success(step, nccl.Send(operation->input + offset, step->amount, step->type, peer,
                                       comm->handle, comm->stream));
        expect_success(step, nccl.Recv(operation->output + offset, step->amount, step->type, peer,
                                       comm->handle, comm->stream));
    }
    return nccl.GroupEnd();
}

static int enqueue(const operation_t *operation)
{
    const step_t *step = operation->step;
    char *in = operation->input, *out = operation->output;
    void *comm = operation->comm->handle, *stream = operation->comm->stream;
    switch (step->action) {
    case DO_SEND:
        return nccl.Send(in, step->amount, step->type, step->peer, comm, stream);
    case DO_RECV:
        return nccl.Recv(out, step->amount, step->type, step->peer, comm, stream);
    case DO_ALL_TO_ALL:
        return enqueue_all_to_all(operation);
    case DO_ALL_REDUCE:
        return nccl.AllReduce(in, out, step->amount, step->type, step->op, comm, stream);
    case DO_REDUCE_SCATTER:
        return nccl.ReduceScatter(in, out, step->amount, step->type, step->op, comm, stream);
    case DO_REDUCE:
        return nccl.Reduce(in, out, step->amount, step->type, step->op, step->root, comm, stream);
    case DO_ALL_GATHER:
        return nccl.AllGather(in, out, step->amount, step->type, comm, stream);
    default:
        return nccl.Broadcast(in, out, step->amount, step->type, step->root, comm, stream);
    }
}

/* An error on the network leaves the kernel waiting, until the application aborts. */
static void await(const step_t *step, const comm_t *comm)
{
    for (unsigned turns = 0; cudaStreamQuery(comm->stream) == cudaErrorNotReady;) {
        int result;
        expect_success(step, nccl.CommGetAsyncError(comm->handle, &result));
        if (result != 0)
            nccl.CommAbort(comm->handle);
        expect_success(step, result);
        wait_a_little(&turns);
    }
}

void operation_run(const step_t *step, comm_t *comm)
{
    operation_t operation = prepare(step, comm);
    expect_success(step, enqueue(&operation));
    if (!step->waits)
        return; /* the kernel may use the buffers for as long as the process lives */
    await(step, comm);
    verify(&operation);
    cudaFree(operation.input);
    cudaFree(operation.output);
}
