#include "tests/nvidia/rig/kernel.h"

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "tests/nvidia/rig/collectives.h"
#include "tests/nvidia/rig/fifo.h"

enum {
    MOST_WORKS = 256, /* in a batch and those that continue it */
    SEND = 0,
    RECEIVE = 1,
};

/* Functions */

enum {
    OPERATORS = 5,
    SELECTION = 2,
    ALL_REDUCE_ALGORITHMS = 6,
    REDUCTIONS = OPERATORS * TYPES,

    /* Where each collective starts in NCCL's table of function ids, after send and receive. */
    ALL_GATHER_ROW = 1,
    BROADCAST_ROW = ALL_GATHER_ROW + 4 * PROTOCOLS,
    ALL_REDUCE_ROW = BROADCAST_ROW + 2 * PROTOCOLS,
    REDUCE_ROW = ALL_REDUCE_ROW + REDUCTIONS * ALL_REDUCE_ALGORITHMS * PROTOCOLS,
    REDUCE_SCATTER_ROW = REDUCE_ROW + REDUCTIONS * PROTOCOLS,
    ROWS = REDUCE_SCATTER_ROW + REDUCTIONS * 4 * PROTOCOLS + 1, /* it ends with -1 */
};

static struct {
    bool is_known;
    function_t function;
} functions[1 << 11];

static void learn(const int *row, function_t function)
{
    const protocol_t protocols[] = {PROTOCOL_LL, PROTOCOL_SIMPLE};
    for (size_t i = 0; i < sizeof protocols / sizeof *protocols; i++) {
        function.protocol = protocols[i];
        functions[row[function.protocol]].is_known = true;
        functions[row[function.protocol]].function = function;
    }
}

static void learn_reduction(const int *ids, type_t type, bool selects)
{
    ptrdiff_t variant = (ptrdiff_t)((selects ? SELECTION : 0) * TYPES + type) * PROTOCOLS;
    const int *all_reduce = ids + ALL_REDUCE_ROW + variant * ALL_REDUCE_ALGORITHMS;
    learn(all_reduce, (function_t){ALL_REDUCE, true, .type = type, selects});
    learn(all_reduce + PROTOCOLS, (function_t){ALL_REDUCE, .type = type, selects});
    learn(ids + REDUCE_ROW + variant, (function_t){REDUCE, .type = type, selects});
    learn(ids + REDUCE_SCATTER_ROW + variant * 4,
          (function_t){REDUCE_SCATTER, .type = type, selects});
}

bool kernel_knows(int release)
{
    return release == RELEASE_2_29_3 || release == RELEASE_2_32_3;
}

void kernel_prepare(int release, const int *function_ids, size_t rows)
{
    if (rows != ROWS)
        errx(EXIT_FAILURE, "this NCCL has %zu rows of kernel functions, not %d", rows, ROWS);
    fifo_set_release(release);
    learn(function_ids + ALL_GATHER_ROW, (function_t){ALL_GATHER, .type = TYPE_UINT8});
    learn(function_ids + BROADCAST_ROW, (function_t){BROADCAST, .type = TYPE_UINT8});
    const type_t types[] = {TYPE_UINT8, TYPE_UINT32, TYPE_UINT64, TYPE_FLOAT32, TYPE_FLOAT64};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        learn_reduction(function_ids, types[i], false);
        learn_reduction(function_ids, types[i], true);
    }
}

/* What NCCL chose */

typedef enum {
    CHOSE_RING,
    CHOSE_TREE,
    CHOSE_LL,
    CHOSE_SIMPLE,
    CHOICES
} choice_t;

static atomic_bool choices[CHOICES];
static _Atomic uint64_t busy_channels;

static void note_use(int channel, protocol_t protocol)
{
    busy_channels |= UINT64_C(1) << channel;
    choices[protocol == PROTOCOL_LL ? CHOSE_LL : CHOSE_SIMPLE] = true;
}

void kernel_describe(char *text, size_t size)
{
    static const char *const names[CHOICES] = {"ring", "tree", "LL", "Simple"};
    size_t used = 0;
    for (choice_t choice = 0; choice < CHOICES; choice++) {
        if (atomic_exchange(&choices[choice], false) && used < size)
            used += (size_t)snprintf(text + used, size - used, "%s, ", names[choice]);
    }
    int channels = __builtin_popcountll(atomic_exchange(&busy_channels, 0));
    if (used < size)
        snprintf(text + used, size - used, "%d channel%s", channels, channels == 1 ? "" : "s");
}

static pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0)
        errx(EXIT_FAILURE, "cannot start a thread for NCCL's kernel");
    return thread;
}

/* Sends and receives */

typedef struct {
    const device_comm_t *comm;
    int channel;
    const exchange_work_t *work;
    int direction;
    size_t begin, end; /* this channel's part */
    pthread_t thread;
} transfer_t;

static size_t chunk_bytes(uint8_t code)
{
    size_t exponent = code >> 3, mantissa = code & 7;
    return exponent ? (8 + mantissa) << (exponent - 1) : mantissa;
}

static void *run_transfer(void *argument)
{
    const transfer_t *transfer = argument;
    const exchange_work_t *work = transfer->work;
    int direction = transfer->direction;
    char *data = work->addresses[direction];
    size_t at = transfer->begin;
    if (work->peers[direction] == transfer->comm->rank) {
        if (direction == SEND)
            memcpy(work->addresses[RECEIVE] + at, data + at, transfer->end - at);
        return NULL;
    }

    bool uses_ll = work->uses_ll >> direction & 1;
    const fifo_t fifo = {transfer->comm, uses_ll ? PROTOCOL_LL : PROTOCOL_SIMPLE, 1, 1};
    peer_t *peer = transfer->comm->channels[transfer->channel].peers[work->peers[direction]];
    note_use(transfer->channel, fifo.protocol);
    do {
        size_t size = MIN(chunk_bytes(work->chunk_bytes[direction]), transfer->end - at);
        if (direction == SEND)
            fifo_send(&fifo, &peer->send[FOR_SEND_RECV], data + at, size);
        else
            fifo_receive(&fifo, &peer->receive[FOR_SEND_RECV], data + at, size);
        at += size;
    } while (at < transfer->end);
    return NULL;
}

/* They may depend on each other, so all run at once. */
static void run_exchanges(const device_comm_t *comm, int channel, const void **works, int count)
{
    transfer_t transfers[2 * MOST_WORKS], *next = transfers;
    for (int i = 0; i < 2 * count; i++) {
        const exchange_work_t *work = works[i / 2];
        int direction = i % 2;
        size_t part = (size_t)(channel - work->first_channel) & (work->all_channels - 1U);
        size_t parts = work->channels[direction], bytes = work->bytes[direction];
        if (part >= parts)
            continue;
        size_t share = roundup(howmany(bytes, parts), 4096);
        *next = (transfer_t){comm,
                             channel,
                             work,
                             direction,
                             .begin = MIN(part * share, bytes),
                             .end = MIN((part + 1) * share, bytes)};
        next->thread = start_thread(run_transfer, next);
        next++;
    }
    while (next > transfers)
        pthread_join((--next)->thread, NULL);
}

/* Channels */

typedef struct {
    const launch_t *launch;
    const batch_t *batch;
    int channel;
    pthread_t thread;
} block_t;

/* Gives the last of the batches that belong together. */
static const batch_t *gather_works(const launch_t *launch, const batch_t *batch, const void **works,
                                   int *count)
{
    if (batch->work_type > WORK_COLLECTIVE)
        errx(EXIT_FAILURE, "nothing stands in for NCCL's work of type %d", batch->work_type);
    size_t size =
        batch->work_type == WORK_EXCHANGE ? sizeof(exchange_work_t) : sizeof(collective_work_t);
    for (*count = 0;; batch += batch->to_next) {
        for (uint64_t rest = batch->works; rest; rest &= rest - 1) {
            if (*count == MOST_WORKS)
                errx(EXIT_FAILURE, "a batch has more than %d works", MOST_WORKS);
            size_t offset = batch->offset + (size_t)__builtin_ctzll(rest) * size;
            works[(*count)++] = launch->has_work_buffer
                                    ? launch->work_buffer + (offset & launch->work_mask)
                                    : (const char *)launch + offset;
        }
        if (!batch->continues)
            return batch;
    }
}

/* For a profiler's kernel events. */
static void stamp(const block_t *block, stamps_t *stamps, const void **works, int count)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t number = block->launch->comm->channels[block->channel].works_done;
    for (int i = 0; i < count; i++) {
        size_t event = ++number % PROFILER_EVENTS;
        if (block->batch->work_type == WORK_EXCHANGE ? ((exchange_work_t *)works[i])->profiled
                                                     : ((collective_work_t *)works[i])->profiled) {
            stamps[block->channel].events[event].nanoseconds =
                (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
            stamps[block->channel].events[event].work = number;
        }
    }
}

static void run_collectives(const block_t *block, const void **works, int count)
{
    if (!functions[block->batch->function].is_known)
        errx(EXIT_FAILURE, "NCCL chose an algorithm or protocol that nothing stands in for: "
                           "there are Ring and Tree, with Simple and LL");
    function_t function = functions[block->batch->function].function;
    note_use(block->channel, function.protocol);
    choices[function.is_tree ? CHOSE_TREE : CHOSE_RING] = true;
    for (int i = 0; i < count; i++)
        collective_run(block->launch->comm, block->channel, function, works[i]);
}

static void *run_block(void *argument)
{
    block_t *block = argument;
    const device_comm_t *comm = block->launch->comm;
    while (block->batch && !*comm->aborted) {
        const void *works[MOST_WORKS];
        int count;
        const batch_t *last = gather_works(block->launch, block->batch, works, &count);
        stamp(block, comm->started, works, count);
        if (block->batch->work_type == WORK_EXCHANGE)
            run_exchanges(comm, block->channel, works, count);
        else
            run_collectives(block, works, count);
        stamp(block, comm->completed, works, count);
        comm->channels[block->channel].works_done += (uint64_t)count;
        block->batch = last->to_next ? last + last->to_next : NULL;
    }
    return NULL;
}

void kernel_run(void *arguments)
{
    const launch_t *launch = arguments;
    block_t blocks[MOST_CHANNELS];
    int count = 0;
    for (uint64_t rest = launch->channels; rest; rest &= rest - 1, count++) {
        blocks[count] =
            (block_t){launch, &launch->batches[count], .channel = __builtin_ctzll(rest)};
        blocks[count].thread = start_thread(run_block, &blocks[count]);
    }
    for (int i = 0; i < count; i++)
        pthread_join(blocks[i].thread, NULL);
}
