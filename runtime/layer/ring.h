/* A thread's ring of blocks, and its table of records that idle calls fold into. */
#ifndef TENON_RING_H
#define TENON_RING_H

#include "state.h"

#pragma GCC visibility push(hidden)

tenon_thread_t *tenon_attach(tenon_tracer_t *tracer);

static inline tenon_thread_t *tenon_this_thread(tenon_tracer_t *tracer)
{
    tenon_thread_t *thread = pthread_getspecific(tracer->thread_key);
    return LIKELY(thread) ? thread : tenon_attach(tracer);
}

bool tenon_next_block(tenon_tracer_t *tracer, tenon_thread_t *thread);
void tenon_note(tenon_tracer_t *tracer, tenon_status_t status, unsigned site, const char *text);
void tenon_add_fold(const tenon_call_t *call, uint64_t key);
void tenon_drop_fold(tenon_thread_t *thread, tenon_fold_t *fold);

static inline unsigned tenon_fold_home(const tenon_site_t *site, uint64_t key)
{
    return (unsigned)(tenon_hash_word(key + (uintptr_t)site) >> (64 - TENON_FOLD_BITS));
}

/* The place that holds this fold, or the empty one where it would go. */
static inline tenon_fold_t *tenon_fold_place(tenon_thread_t *thread, const tenon_site_t *site,
                                             uint64_t key)
{
    unsigned i = tenon_fold_home(site, key);
    while (UNLIKELY(thread->folds[i].site != site || thread->folds[i].key != key) &&
           thread->folds[i].site)
        i = (i + 1) % TENON_FOLD_PLACES;
    return &thread->folds[i];
}

/* False if the ring has overwritten the record, or another thread has finished the request. */
static inline bool tenon_is_current(const tenon_fold_t *fold)
{
    return fold->site && fold->block->serial == fold->block_serial &&
           (UNLIKELY(!fold->object) || PEEK(fold->object->state) == fold->object_state);
}

#pragma GCC visibility pop

#endif
