/* Handles, requests and attempts. What lies on the path of every message is inlined. */
#ifndef TENON_OBJECTS_H
#define TENON_OBJECTS_H

#include "state.h"

#pragma GCC visibility push(hidden)

/* One more use of a place, in its state. */
#define TENON_NEXT_USE (TENON_STATE_MASK + 1)

tenon_object_t *tenon_claim(const tenon_call_t *call, uint64_t value, unsigned kind);
uint64_t tenon_current_state(tenon_object_t *object);
tenon_object_t *tenon_search(tenon_object_t *chain, uint64_t value, uint32_t kinds,
                             uint64_t *state);
void tenon_open_handle(tenon_call_t *call, uint64_t value, unsigned kind);
void tenon_close_subject(tenon_call_t *call, tenon_state_t next);
void tenon_track_failure(tenon_call_t *call);
void tenon_track_attempt(tenon_call_t *call, uint64_t key);
void tenon_track_joining(tenon_call_t *call);
bool tenon_end_attempt(tenon_call_t *call, uint64_t key, bool has_failed);

static inline tenon_object_t **tenon_bucket_of(tenon_objects_t *objects, uint64_t value)
{
    return &objects->buckets[tenon_hash_word(value) >> (64 - TENON_BUCKET_BITS)];
}

static inline tenon_state_t tenon_state_of(uint64_t state)
{
    return (tenon_state_t)(state & TENON_STATE_MASK);
}

static inline uint64_t tenon_with_state(uint64_t state, tenon_state_t next)
{
    return (state & ~(uint64_t)TENON_STATE_MASK) | next;
}

static inline bool tenon_is_among(unsigned kind, uint32_t kinds)
{
    return kind < TENON_MAX_KINDS && (kinds >> kind & 1);
}

/* The handle that a request or an attempt waits on, while that is open. */
static ALWAYS_INLINE tenon_object_t *tenon_owner_of(const tenon_object_t *object)
{
    tenon_object_t *owner = PEEK(object->owner);
    return owner && PEEK(owner->state) == PEEK(object->owner_state) ? owner : NULL;
}

/* tenon_search, with a short cut for the head of the chain. */
static ALWAYS_INLINE tenon_object_t *tenon_find_open(tenon_objects_t *objects, uint64_t value,
                                                     uint32_t kinds, uint64_t *state)
{
    tenon_object_t *head = ACQUIRE(*tenon_bucket_of(objects, value));
    if (UNLIKELY(!head))
        return NULL;
    *state = ACQUIRE(head->state);
    const tenon_object_t *owner = PEEK(head->owner);
    uint64_t owner_state = PEEK(*(owner ? &owner->state : &head->owner_state));
    if (LIKELY(tenon_state_of(*state) == TENON_OPEN) && LIKELY(PEEK(head->value) == value) &&
        LIKELY(tenon_is_among(PEEK(head->kind), kinds)) && LIKELY(!PEEK(head->is_shared)) &&
        LIKELY(owner_state == PEEK(head->owner_state)))
        return head;
    return tenon_search(head, value, kinds, state);
}

/*
 * tenon_claim, with a short cut for a plugin that hands out the same requests again and again. The
 * first place of a chain is for the ring that made it alone, so that one needs no atomic swap.
 */
static ALWAYS_INLINE tenon_object_t *tenon_claim_again(const tenon_call_t *call, uint64_t value,
                                                       unsigned kind)
{
    tenon_object_t *only = ACQUIRE(*tenon_bucket_of(&call->tracer->objects, value));
    if (LIKELY(only && !only->next && only->keeper && only->keeper == call->thread->ring + 1)) {
        uint64_t state = ACQUIRE(only->state);
        if (LIKELY(tenon_state_of(state) == TENON_CLOSED && PEEK(only->value) == value &&
                   PEEK(only->kind) == kind && !PEEK(only->is_shared))) {
            POKE(only->state, tenon_with_state(state + TENON_NEXT_USE, TENON_CLAIMED));
            return only;
        }
    }
    return tenon_claim(call, value, kind);
}

/* The creating call stays with its object, since the ring will overwrite the record. */
static ALWAYS_INLINE void tenon_copy_call(tenon_object_t *object, const tenon_call_t *call,
                                          const tenon_site_t *site)
{
    const size_t room = sizeof object->words / 8;
    const tenon_record_t *record = call->record;
    size_t count = site->param_count < room ? site->param_count : room;
    UNROLLED
    for (size_t i = 0; i < count; i++)
        POKE(object->words[i], call->words[i]);
    size_t total =
        record && site->read ? (size_t)((uint64_t *)call->outputs - record->words) : count;
    for (; count < total && count < room; count++)
        POKE(object->words[count], record->words[count]);
    POKE(object->size, (uint16_t)(count * 8));
    POKE(object->site, site->number);
    POKE(object->created, LIKELY(record) ? record->start : 0);
    POKE(object->is_stalled, call->stalls);
    POKE(object->polls, 0);
    POKE(object->polled, 0);
}

/*
 * Ties a request or an attempt to the call's subject, and numbers its messages on that connection.
 * An attempt gets the numbers that its messages will have, but does not use them up.
 */
static ALWAYS_INLINE void tenon_set_owner(tenon_object_t *object, const tenon_call_t *call,
                                          const tenon_site_t *site, bool is_posted)
{
    tenon_object_t *owner = call->subject;
    uint64_t sends = 0;
    uint64_t receives = 0;
    uint32_t messages = 0;
    if (site->messages) {
        const tenon_param_t *param = &site->params[tenon_first_param(site->messages)];
        messages = (uint32_t)tenon_length_of(param, call->words);
        if (LIKELY(owner)) {
            bool is_send = param->roles & TENON_SENDS;
            uint64_t *count = is_send ? &owner->sends : &owner->receives;
            uint64_t number = PEEK(*count) + messages;
            *(is_send ? &sends : &receives) = number;
            if (is_posted)
                POKE(*count, number);
        }
    }
    POKE(object->messages, messages);
    POKE(object->sends, sends);
    POKE(object->receives, receives);
    POKE(object->owner, owner);
    POKE(object->owner_state, LIKELY(owner) ? call->subject_state : 0);
    POKE(object->owner_value, LIKELY(owner) ? PEEK(owner->value) : 0);
    POKE(object->side, LIKELY(owner) ? PEEK(owner->side) : TENON_UNLINKED);
    POKE(object->link, LIKELY(owner) ? PEEK(owner->link) : 0);
}

static ALWAYS_INLINE void tenon_publish_object(tenon_object_t *object)
{
    RELEASE(object->state, tenon_with_state(PEEK(object->state), TENON_OPEN));
}

static ALWAYS_INLINE void tenon_open_request(tenon_call_t *call, const tenon_site_t *site,
                                             uint64_t value, unsigned kind)
{
    tenon_object_t *request = tenon_claim_again(call, value, kind);
    if (UNLIKELY(!request))
        return;
    tenon_copy_call(request, call, site);
    tenon_set_owner(request, call, site, true);
    if (UNLIKELY(call->tracer->validates) && call->subject) {
        INCREMENT(call->subject->open_requests);
        if (PEEK(request->is_shared))
            POKE(call->subject->is_excused, true);
    }
    tenon_publish_object(request);
}

/* No other thread can be ending a request whose value is its alone. */
static ALWAYS_INLINE void tenon_finish_request(tenon_call_t *call, const tenon_site_t *site)
{
    tenon_object_t *request = call->subject;
    if (UNLIKELY(PEEK(request->is_shared) || PEEK(request->state) != call->subject_state)) {
        tenon_close_subject(call, TENON_CLOSED);
        return;
    }
    tenon_object_t *owner = UNLIKELY(call->tracer->validates) ? tenon_owner_of(request) : NULL;
    if (owner)
        __atomic_sub_fetch(&owner->open_requests, 1, __ATOMIC_RELAXED);
    POKE(request->closed_by, site->number);
    RELEASE(request->state, tenon_with_state(call->subject_state, TENON_CLOSED));
}

/* After a call that worked. */
static ALWAYS_INLINE void tenon_track_success(tenon_call_t *call, const tenon_site_t *site)
{
    if (site->closed && site->polled && LIKELY(call->subject))
        tenon_finish_request(call, site);
    else if (site->closed && call->subject)
        tenon_close_subject(call, TENON_CLOSED);
    UNROLLED
    for (tenon_param_set_t set = site->created; set; set &= set - 1) {
        unsigned index = tenon_first_param(set);
        uint32_t kinds = site->params[index].kinds;
        uint64_t value = tenon_value_of(site, call->words, index);
        if (LIKELY(value) && (site->requests >> index & 1))
            tenon_open_request(call, site, value, tenon_first_param(kinds));
        else if (value)
            tenon_open_handle(call, value, tenon_first_param(kinds));
    }
}

#pragma GCC visibility pop

#endif
