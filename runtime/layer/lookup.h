/* The two searches that lie on the path of every call, and so are inlined. */
#ifndef TENON_LOOKUP_H
#define TENON_LOOKUP_H

#include "tracer.h"

static inline tenon_object_t **bucket_of(tenon_objects_t *objects, uint64_t value)
{
    return &objects->buckets[hash_word(value) >> (64 - BUCKET_BITS)];
}

static inline tenon_state_t state_of(uint64_t state)
{
    return (tenon_state_t)(state & TENON_STATE_MASK);
}

static inline bool is_among(unsigned kind, uint32_t kinds)
{
    return kind < TENON_MAX_KINDS && (kinds >> kind & 1);
}

/*
 * The open object with this value and one of these kinds. Of several it takes the newest: a plugin
 * may hand an address out again before the thread that freed it has left the layer.
 */
static inline tenon_object_t *find_open(tenon_objects_t *objects, uint64_t value, uint32_t kinds,
                                        uint64_t *found_state)
{
    tenon_object_t *found = NULL;
    for (tenon_object_t *it = ACQUIRE(*bucket_of(objects, value)); it; it = it->next) {
        uint64_t state = ACQUIRE(it->state);
        if (PEEK(it->value) != value || state_of(state) != TENON_OPEN ||
            !is_among(PEEK(it->kind), kinds))
            continue;
        if (!found || PEEK(it->order) > PEEK(found->order)) {
            found = it;
            *found_state = state;
        }
    }
    return found;
}

/* Every object in turn: start with NULL and a `bucket` of 0. */
static inline tenon_object_t *next_object(tenon_objects_t *objects, tenon_object_t *object,
                                          unsigned *bucket)
{
    object = object ? object->next : NULL;
    while (!object && *bucket < 1u << BUCKET_BITS)
        object = ACQUIRE(objects->buckets[(*bucket)++]);
    return object;
}

static inline bool is_open_child(tenon_object_t *object, const tenon_call_t *of)
{
    return state_of(ACQUIRE(object->state)) == TENON_OPEN && PEEK(object->owner) == of->subject &&
           PEEK(object->owner_state) == of->subject_state;
}

static inline unsigned fold_home(const tenon_plan_t *plan, uint64_t key)
{
    return (unsigned)(hash_word(key + (uintptr_t)plan) >> (64 - FOLD_BITS));
}

/* The place that holds this fold, or the empty one where it would go. */
static inline tenon_fold_t *fold_place(tenon_thread_t *thread, const tenon_plan_t *plan,
                                       uint64_t key)
{
    for (unsigned i = fold_home(plan, key);; i = (i + 1) % FOLD_PLACES) {
        tenon_fold_t *fold = &thread->folds[i];
        if (LIKELY(fold->plan == plan && fold->key == key) || !fold->plan)
            return fold;
    }
}

/* False if the ring has overwritten the record, or another thread has finished the request. */
static inline bool is_current(const tenon_fold_t *fold)
{
    return fold->plan && fold->block->serial == fold->block_serial &&
           (!fold->object || PEEK(fold->object->state) == fold->object_state);
}

#endif
