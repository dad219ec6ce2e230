#include "tests/nvidia/rig/fifo.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "tests/nvidia/rig/wait.h"

/* LL has no tail: each 4 bytes of data are followed by the number of their step, plus one. */
typedef _Atomic uint64_t ll_word_t;

enum {
    LL_WORD_DATA = 4,
    LL_LINE_WORDS = 2
};

static bool has_old_slots;

void fifo_set_release(int release)
{
    has_old_slots = release == RELEASE_2_29_3;
}

static _Atomic int64_t *slot_size(const connection_t *connection)
{
    size_t index = connection->step % FIFO_STEPS;
    return has_old_slots ? &((slot_2_29_t *)connection->slots)[index].size
                         : &((slot_t *)connection->slots)[index].size;
}

static char *simple_buffer(const connection_t *connection)
{
    size_t index = connection->step % FIFO_STEPS;
    const slot_2_29_t *old = (slot_2_29_t *)connection->slots + index;
    const slot_t *new = (slot_t *)connection->slots + index;
    char *buffer = connection->buffers[PROTOCOL_SIMPLE];
    if (has_old_slots ? old->has_offset : new->has_offset)
        return buffer + (has_old_slots ? old->offset : new->offset);
    return buffer + index * (size_t)connection->step_bytes;
}

static ll_word_t *ll_buffer(const fifo_t *fifo, const connection_t *connection)
{
    size_t step_bytes = (size_t)fifo->comm->buffer_bytes[PROTOCOL_LL] / FIFO_STEPS;
    return (ll_word_t *)(connection->buffers[PROTOCOL_LL] +
                         connection->step % FIFO_STEPS * step_bytes);
}

static size_t ll_words(size_t size)
{
    return roundup(howmany(size, LL_WORD_DATA), LL_LINE_WORDS);
}

/* False if the communicator was aborted instead. */
static bool keep_waiting(const fifo_t *fifo, unsigned *turns)
{
    wait_a_little(turns);
    return !*fifo->comm->aborted;
}

void fifo_start_sending(const fifo_t *fifo, connection_t *connection)
{
    connection->step = roundup(connection->step, (uint64_t)fifo->chunk_steps);
}

void fifo_start_receiving(const fifo_t *fifo, connection_t *connection)
{
    fifo_start_sending(fifo, connection);
    *connection->head = connection->step;
}

static void write_ll(const fifo_t *fifo, const connection_t *connection, const char *data,
                     size_t size)
{
    ll_word_t *words = ll_buffer(fifo, connection);
    *slot_size(connection) = (int64_t)(ll_words(size) * sizeof *words);
    for (size_t i = 0, at = 0; i < ll_words(size); i++, at += LL_WORD_DATA) {
        uint64_t word = (connection->step + 1) << 32;
        if (at < size)
            memcpy(&word, data + at, MIN(LL_WORD_DATA, size - at));
        atomic_store_explicit(&words[i], word, memory_order_release);
    }
}

void fifo_send(const fifo_t *fifo, connection_t *connection, const char *data, size_t size)
{
    uint64_t end = connection->step + (uint64_t)fifo->slice_steps;
    for (unsigned turns = 0; *connection->head + FIFO_STEPS < end;) {
        if (!keep_waiting(fifo, &turns))
            return;
    }
    if (fifo->protocol == PROTOCOL_LL) {
        write_ll(fifo, connection, data, size);
    } else {
        memcpy(simple_buffer(connection), data, size);
        *slot_size(connection) = (int64_t)size;
        *connection->tail = end;
    }
    connection->step = end;
}

static bool read_ll(const fifo_t *fifo, const connection_t *connection, char *data, size_t size)
{
    const ll_word_t *words = ll_buffer(fifo, connection);
    for (size_t i = 0, at = 0; i < ll_words(size); i++, at += LL_WORD_DATA) {
        uint64_t word;
        for (unsigned turns = 0; (word = words[i]) >> 32 != (uint32_t)(connection->step + 1);) {
            if (!keep_waiting(fifo, &turns))
                return false;
        }
        if (at < size)
            memcpy(data + at, &word, MIN(LL_WORD_DATA, size - at));
    }
    return true;
}

static bool read_simple(const fifo_t *fifo, const connection_t *connection, char *data, size_t size)
{
    for (unsigned turns = 0; *connection->tail < connection->step + (uint64_t)fifo->slice_steps;) {
        if (!keep_waiting(fifo, &turns))
            return false;
    }
    memcpy(data, simple_buffer(connection), size);
    return true;
}

void fifo_receive(const fifo_t *fifo, connection_t *connection, char *data, size_t size)
{
    if (!(fifo->protocol == PROTOCOL_LL ? read_ll : read_simple)(fifo, connection, data, size))
        return;
    connection->step += (uint64_t)fifo->slice_steps;
    *connection->head = connection->step;
}
