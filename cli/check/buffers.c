/* Buffers between guard bytes, and the patterns that rules send. */
#include <pthread.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "cli/check/runner.h"

enum {
    GUARD_SIZE = 256,
    GUARD_BYTE = 0x5c,
    ALIGNMENT = 64
};

/* The second guard follows the last byte of the data directly. */
typedef struct buffer {
    LIST_ENTRY(buffer) link;
    const char *name;
    size_t size;
    alignas(ALIGNMENT) unsigned char guard[GUARD_SIZE];
    unsigned char data[];
} buffer_t;

static LIST_HEAD(, buffer) buffers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool all_are(const unsigned char *bytes, size_t size, unsigned char value)
{
    return size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void check_guards_of(const buffer_t *buffer)
{
    CHECK(all_are(buffer->guard, GUARD_SIZE, GUARD_BYTE), "wrote before the start of %s",
          buffer->name);
    const unsigned char *guard = buffer->data + buffer->size;
    if (all_are(guard, GUARD_SIZE, GUARD_BYTE))
        return;
    size_t overrun = GUARD_SIZE;
    while (guard[overrun - 1] == GUARD_BYTE)
        overrun--;
    check_fail("wrote past the end of %s: %s%zu bytes, where there is room for %zu", buffer->name,
               overrun == GUARD_SIZE ? "at least " : "", buffer->size + overrun, buffer->size);
}

void check_guards(void)
{
    pthread_mutex_lock(&lock);
    for (const buffer_t *buffer = LIST_FIRST(&buffers); buffer; buffer = LIST_NEXT(buffer, link))
        check_guards_of(buffer);
    pthread_mutex_unlock(&lock);
}

void *check_buffer(size_t size, const char *name)
{
    buffer_t *buffer;
    if (posix_memalign((void **)&buffer, ALIGNMENT, sizeof *buffer + size + GUARD_SIZE) != 0)
        check_skip("there is no memory for %s", name);
    buffer->name = name;
    buffer->size = size;
    memset(buffer->guard, GUARD_BYTE, GUARD_SIZE);
    memset(buffer->data, CHECK_POISON, size);
    memset(buffer->data + size, GUARD_BYTE, GUARD_SIZE);

    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&buffers, buffer, link);
    pthread_mutex_unlock(&lock);
    return buffer->data;
}

void check_release(void *data)
{
    if (!data)
        return;
    buffer_t *buffer = (buffer_t *)((char *)data - offsetof(buffer_t, data));
    check_guards_of(buffer);
    pthread_mutex_lock(&lock);
    LIST_REMOVE(buffer, link);
    pthread_mutex_unlock(&lock);
    /* A plugin that kept a pointer to it must not get away with that. */
    explicit_bzero(data, buffer->size);
    free(buffer);
}

bool check_unwritten(const void *data, size_t size)
{
    return all_are(data, size, CHECK_POISON);
}

/* The high byte of a multiplicative hash, which has no period that a misplaced block could hide in.
 */
static unsigned char pattern(size_t position, unsigned seed)
{
    uint32_t mixed = ((uint32_t)position + seed * 0x01000193U) * 0x9e3779b1U;
    return (unsigned char)(((mixed ^ (mixed >> 15)) * 0x85ebca6bU) >> 24);
}

void check_fill(void *data, size_t size, unsigned seed)
{
    unsigned char *bytes = data;
    for (size_t i = 0; i < size; i++)
        bytes[i] = pattern(i, seed);
}

void check_filled(const void *data, size_t size, unsigned seed, const char *name)
{
    const unsigned char *bytes = data;
    for (size_t i = 0; i < size; i++)
        CHECK(bytes[i] == pattern(i, seed), "byte %zu of %zu in %s is 0x%02x, and should be 0x%02x",
              i, size, name, bytes[i], pattern(i, seed));
}
