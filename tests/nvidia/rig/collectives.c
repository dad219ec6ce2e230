#include "tests/nvidia/rig/collectives.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/nvidia/rig/fifo.h"

/* Sizes and offsets are in bytes. */
typedef struct {
    fifo_t fifo;
    function_t function;
    const collective_work_t *work;
    const channel_t *channel;
    size_t total;      /* of all channels */
    size_t begin, end; /* this channel's part */
    size_t chunk;
    char *result, *arrived; /* room for a chunk each */
} job_t;

typedef struct {
    int count;
    connection_t *connections[MOST_CHILDREN];
} fan_t;

static const fan_t nobody;

/* Reductions */

/* The argument turns a maximum, or signed integers, into the least of unsigned ones. */
#define INTEGER_IS_FIRST(type, a, b) ((type)((a) ^ argument) < (type)((b) ^ argument))
#define FLOAT_IS_FIRST(type, a, b) (argument & 1 ? (a) > (b) : (a) < (b))

// NOLINTBEGIN(bugprone-macro-parentheses)
#define REDUCE_AS(type, is_first)                                                                  \
    for (size_t i = 0; i < size / sizeof(type); i++) {                                             \
        type a = ((type *)job->result)[i], b = ((type *)job->arrived)[i];                          \
        ((type *)job->result)[i] = !job->function.selects ? a + b : is_first(type, a, b) ? a : b;  \
    }
// NOLINTEND(bugprone-macro-parentheses)

static void reduce_integers(const job_t *job, size_t size, uint64_t argument)
{
    if (job->function.type == TYPE_UINT8) {
        REDUCE_AS(uint8_t, INTEGER_IS_FIRST)
    } else if (job->function.type == TYPE_UINT32) {
        REDUCE_AS(uint32_t, INTEGER_IS_FIRST)
    } else {
        REDUCE_AS(uint64_t, INTEGER_IS_FIRST)
    }
}

static void reduce_floats(const job_t *job, size_t size, uint64_t argument)
{
    if (job->function.type == TYPE_FLOAT32) {
        REDUCE_AS(float, FLOAT_IS_FIRST)
    } else {
        REDUCE_AS(double, FLOAT_IS_FIRST)
    }
}

/* Chunks */

static size_t slice_bytes(const job_t *job, size_t chunk)
{
    const fifo_t *fifo = &job->fifo;
    size_t slices = (size_t)(fifo->chunk_steps / fifo->slice_steps);
    size_t room = (size_t)fifo->comm->buffer_bytes[fifo->protocol] / FIFO_STEPS * fifo->slice_steps;
    return MAX(roundup(howmany(chunk, slices), 16 * type_size(job->function.type)), room / 32);
}

/* Reduces what `from` sends with `input`, for `output` and `to`. The buffers may be NULL. */
static void pass(const job_t *job, const fan_t *from, const char *input, char *output,
                 const fan_t *to, size_t chunk)
{
    size_t done = 0;
    for (int step = 0; step < job->fifo.chunk_steps; step += job->fifo.slice_steps) {
        size_t size = MIN(slice_bytes(job, chunk), chunk - done);
        if (input)
            memcpy(job->result, input + done, size);
        else
            fifo_receive(&job->fifo, from->connections[0], job->result, size);
        for (int i = !input; i < from->count; i++) {
            fifo_receive(&job->fifo, from->connections[i], job->arrived, size);
            (job->function.type < TYPE_FLOAT32 ? reduce_integers : reduce_floats)(
                job, size, job->work->operator_argument);
        }
        if (output)
            memcpy(output + done, job->result, size);
        for (int i = 0; i < to->count; i++)
            fifo_send(&job->fifo, to->connections[i], job->result, size);
        done += size;
    }
}

static size_t chunk_at(const job_t *job, size_t offset, size_t chunk)
{
    return offset < job->end ? MIN(chunk, job->end - offset) : 0;
}

/* `ranks` ends early with -1. */
static fan_t open_fan(const job_t *job, const int *ranks, int most, bool sends)
{
    fan_t fan = {0};
    for (; fan.count < most && ranks[fan.count] >= 0; fan.count++) {
        peer_t *peer = job->channel->peers[ranks[fan.count]];
        connection_t *connection = &(sends ? peer->send : peer->receive)[FOR_COLLECTIVES];
        (sends ? fifo_start_sending : fifo_start_receiving)(&job->fifo, connection);
        fan.connections[fan.count] = connection;
    }
    return fan;
}

/* Rings */

typedef struct {
    fan_t previous, next;
    int size;
    const int *ranks;
} ring_t;

/* Each chunk goes round twice: to be reduced, and then to be handed out. */
static void ring_all_reduce(const job_t *job, const ring_t *ring)
{
    size_t ranks = (size_t)ring->size, index = (size_t)job->channel->ring.index;
    for (size_t at = job->begin; at < job->end; at += ranks * job->chunk) {
        size_t chunk = MIN(job->chunk, roundup(howmany(job->end - at, ranks), 16));
        for (size_t hop = 1; hop < 2 * ranks; hop++) {
            size_t offset = at + (index + 2 * ranks - hop) % ranks * chunk;
            pass(job, hop > 1 ? &ring->previous : &nobody,
                 hop <= ranks ? job->work->input + offset : NULL,
                 hop >= ranks ? job->work->output + offset : NULL,
                 hop < 2 * ranks - 1 ? &ring->next : &nobody, chunk_at(job, offset, chunk));
        }
    }
}

static void ring_all_gather(const job_t *job, const ring_t *ring, size_t at, size_t chunk)
{
    for (int hop = 0; hop < ring->size; hop++) {
        size_t owner = (size_t)ring->ranks[(ring->size - hop) % ring->size];
        pass(job, hop > 0 ? &ring->previous : &nobody, hop == 0 ? job->work->input + at : NULL,
             job->work->output + owner * job->total + at,
             hop < ring->size - 1 ? &ring->next : &nobody, chunk);
    }
}

static void ring_reduce_scatter(const job_t *job, const ring_t *ring, size_t at, size_t chunk)
{
    for (int hop = 0; hop < ring->size; hop++) {
        size_t owner = (size_t)ring->ranks[ring->size - 1 - hop];
        bool is_last = hop == ring->size - 1;
        pass(job, hop > 0 ? &ring->previous : &nobody, job->work->input + owner * job->total + at,
             is_last ? job->work->output + at : NULL, is_last ? &nobody : &ring->next, chunk);
    }
}

static void ring_broadcast(const job_t *job, const ring_t *ring, size_t at, size_t chunk)
{
    bool is_first = ring->ranks[0] == job->work->root, is_last = ring->ranks[1] == job->work->root;
    pass(job, is_first ? &nobody : &ring->previous, is_first ? job->work->input + at : NULL,
         job->work->output + at, is_last ? &nobody : &ring->next, chunk);
}

static void ring_reduce(const job_t *job, const ring_t *ring, size_t at, size_t chunk)
{
    bool is_first = ring->ranks[ring->size - 1] == job->work->root;
    bool is_last = ring->ranks[0] == job->work->root;
    pass(job, is_first ? &nobody : &ring->previous, job->work->input + at,
         is_last ? job->work->output + at : NULL, is_last ? &nobody : &ring->next, chunk);
}

static void run_ring(const job_t *job)
{
    static void (*const by_chunk[])(const job_t *, const ring_t *, size_t, size_t) = {
        [ALL_GATHER] = ring_all_gather,
        [BROADCAST] = ring_broadcast,
        [REDUCE] = ring_reduce,
        [REDUCE_SCATTER] = ring_reduce_scatter,
    };
    const ring_t ring = {
        .previous = open_fan(job, &job->channel->ring.previous, 1, false),
        .next = open_fan(job, &job->channel->ring.next, 1, true),
        .size = job->fifo.comm->ranks,
        .ranks = job->channel->ring.ranks,
    };
    if (job->function.collective == ALL_REDUCE) {
        ring_all_reduce(job, &ring);
        return;
    }
    for (size_t at = job->begin; at < job->end; at += job->chunk)
        by_chunk[job->function.collective](job, &ring, at, chunk_at(job, at, job->chunk));
}

/* All chunks go up the tree, and then all come down. */
static void tree_all_reduce(const job_t *job)
{
    const int *parent = &job->channel->tree.parent, *children = job->channel->tree.children;
    fan_t from = open_fan(job, children, MOST_CHILDREN, false), to = open_fan(job, parent, 1, true);
    for (size_t at = job->begin; at < job->end; at += job->chunk)
        pass(job, &from, job->work->input + at, job->work->output + at, &to,
             chunk_at(job, at, job->chunk));

    from = open_fan(job, parent, 1, false);
    to = open_fan(job, children, MOST_CHILDREN, true);
    for (size_t at = job->begin; at < job->end; at += job->chunk)
        pass(job, &from, from.count ? NULL : job->work->output + at, job->work->output + at, &to,
             chunk_at(job, at, job->chunk));
}

static void take_part(job_t *job, int channel)
{
    const collective_work_t *work = job->work;
    size_t element = type_size(job->function.type);
    size_t first = work->first_count * element, middle = work->middle_count * element;
    size_t last = work->last_count * element;
    size_t grain = job->function.protocol == PROTOCOL_LL ? 16 : 512;
    int position = channel - work->first_channel, final = work->last_channel - work->first_channel;

    job->total = first + middle * (size_t)MAX(final - 1, 0) + last;
    job->begin = position == 0 ? 0 : first + middle * (size_t)(position - 1);
    job->end = job->begin + (position == 0 ? first : position == final ? last : middle);
    job->chunk = grain * (position == 0       ? work->first_grains
                          : position == final ? work->last_grains
                                              : work->middle_grains);
}

void collective_run(const device_comm_t *comm, int channel, function_t function,
                    const collective_work_t *work)
{
    bool is_sliced = function.protocol == PROTOCOL_SIMPLE && !function.is_tree &&
                     function.collective != BROADCAST && function.collective != REDUCE;
    job_t job = {
        .fifo = {comm, function.protocol, is_sliced ? 4 : 1, is_sliced ? 2 : 1},
        .function = function,
        .work = work,
        .channel = &comm->channels[channel],
    };
    take_part(&job, channel);
    job.result = calloc(2, job.chunk);
    if (!job.result)
        err(EXIT_FAILURE, "calloc");
    job.arrived = job.result + job.chunk;
    (function.is_tree ? tree_all_reduce : run_ring)(&job);
    free(job.result);
}
