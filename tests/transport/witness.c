#include "tests/transport/witness.h"

#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char heard[16384];

void keep_waiting(time_t started, const char *file, int line)
{
    if (time(NULL) - started > 60) {
        fprintf(stderr, "%s:%d: still waiting after a minute. The log:\n%s", file, line, heard);
        abort();
    }
    sched_yield();
}

void witness_hear(const char *message)
{
    pthread_mutex_lock(&log_lock);
    size_t used = strlen(heard);
    snprintf(heard + used, sizeof heard - used, "%s\n", message);
    pthread_mutex_unlock(&log_lock);
}

void witness_forget(void)
{
    heard[0] = '\0';
}

bool witness_heard(const char *words)
{
    return heard[0] && strstr(heard, words);
}

int count_descriptors(void)
{
    glob_t found;
    if (glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &found) != 0)
        abort();
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

void allow_all_descriptors(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 32;
}

void fill_pattern(void *data, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size; i += sizeof seed) {
        uint64_t word = next_random(&seed);
        memcpy((char *)data + i, &word, size - i < sizeof word ? size - i : sizeof word);
    }
}

bool has_pattern(const void *data, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size; i += sizeof seed) {
        uint64_t word = next_random(&seed);
        if (memcmp((const char *)data + i, &word,
                   size - i < sizeof word ? size - i : sizeof word) != 0)
            return false;
    }
    return true;
}
