#include "backends/yaksa_gpudriver/notes.h"

#include <pthread.h>
#include <search.h>
#include <stdint.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *notes;

static int compare_notes(const void *left, const void *right)
{
    uintptr_t a = 0, b = 0;
    memcpy(&a, left, sizeof a);
    memcpy(&b, right, sizeof b);
    return (a > b) - (a < b);
}

void *find_note(const void *address)
{
    pthread_mutex_lock(&lock);
    void **node = tfind(&address, &notes, compare_notes);
    void *note = node ? *node : NULL;
    pthread_mutex_unlock(&lock);
    return note;
}

void *add_note(void *note)
{
    pthread_mutex_lock(&lock);
    void **node = tsearch(note, &notes, compare_notes);
    void *kept = node ? *node : NULL;
    pthread_mutex_unlock(&lock);
    return kept;
}

void *take_note(const void *address)
{
    void *note = find_note(address);
    pthread_mutex_lock(&lock);
    tdelete(&address, &notes, compare_notes);
    pthread_mutex_unlock(&lock);
    return note;
}
