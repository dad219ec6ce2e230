/* Handles, requests and attempts. The search lies on the path of every call, and so is inlined. */
#ifndef TENON_OBJECTS_H
#define TENON_OBJECTS_H

#include "state.h"

#pragma GCC visibility push(hidden)

void tenon_track_outcome(tenon_call_t *call, bool has_failed);
void tenon_track_attempt(tenon_call_t *call, uint64_t key);
void tenon_track_joining(tenon_call_t *call);
bool tenon_end_attempt(tenon_call_t *call, uint64_t key);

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

#pragma GCC visibility pop

#endif
