/*
 * Tracks handles, requests and attempts, in a hash table that needs no lock to search or update.
 * An object never leaves its chain. Once closed it stays as evidence, until its place is claimed
 * for another.
 */
#include "objects.h"

#include <errno.h>

#include "capture.h"
#include "file.h"
#include "process.h"

#define MAX_OBJECTS (1u << 18)

/* How many closed objects a chain keeps. The end of a connection matters most: peers refer to it.
 */
#define CLOSED_PER_CHAIN 2
#define CLOSED_ENDS_PER_CHAIN 4

static uint64_t with_state(uint64_t state, tenon_state_t next)
{
    return (state & ~(uint64_t)TENON_STATE_MASK) | next;
}

static bool is_transient(const tenon_tracer_t *tracer, unsigned kind)
{
    return kind == TENON_ATTEMPT || is_among(kind, tracer->request_kinds);
}

static COLD tenon_object_t *new_place(tenon_tracer_t *tracer, tenon_object_t **bucket)
{
    tenon_objects_t *objects = &tracer->objects;
    if (PEEK(objects->is_incomplete))
        return NULL;
    int saved_errno = errno;
    tenon_lock_tracers();
    tenon_block_t *block = objects->block;
    if (objects->count == MAX_OBJECTS) {
        block = NULL;
    } else if (!block ||
               sizeof *block + block->used + sizeof(tenon_object_t) > tracer->file.block_size) {
        block = tenon_file_grow(&tracer->file, TENON_BLOCK_OF_OBJECTS);
        objects->block = block = block ? block : tenon_private_block(&tracer->file);
    }

    tenon_object_t *object = NULL;
    if (block) {
        object = (void *)((char *)(block + 1) + block->used);
        object->state = TENON_CLAIMED;
        object->next = *bucket;
        objects->count++;
        RELEASE(block->used, block->used + (uint32_t)sizeof *object);
        RELEASE(*bucket, object);
    } else if (!objects->is_incomplete) {
        POKE(objects->is_incomplete, true);
        tenon_say("%s: no room to track more than %u handles and requests",
                  tracer->description->family, objects->count);
    }
    tenon_unlock_tracers();
    errno = saved_errno;
    return object;
}

/* Takes a place in the value's chain. Until it is opened, no search sees it. */
static ALWAYS_INLINE tenon_object_t *claim(tenon_tracer_t *tracer, uint64_t value, unsigned kind)
{
    tenon_object_t **bucket = bucket_of(&tracer->objects, value);
    tenon_object_t *place;
    uint32_t order;
    uint64_t state;
    do {
        unsigned closed = 0;
        unsigned closed_ends = 0;
        bool is_ideal = false;
        place = NULL;
        order = 0;
        state = 0;
        for (tenon_object_t *it = ACQUIRE(*bucket); it; it = it->next) {
            uint64_t its_state = ACQUIRE(it->state);
            unsigned its_kind = PEEK(it->kind);
            bool is_same = PEEK(it->value) == value && its_kind == kind;
            if (state_of(its_state) == TENON_OPEN && is_same) {
                POKE(it->is_shared, true);
                order = PEEK(it->order) >= order ? PEEK(it->order) + 1 : order;
            }
            if (is_ideal || state_of(its_state) == TENON_OPEN ||
                state_of(its_state) == TENON_CLAIMED)
                continue;
            bool is_end = !is_transient(tracer, its_kind) && PEEK(it->side);
            is_ideal = state_of(its_state) == TENON_FREE || (is_same && !is_end);
            if (is_ideal ||
                (is_end ? ++closed_ends > CLOSED_ENDS_PER_CHAIN : ++closed >= CLOSED_PER_CHAIN)) {
                place = it;
                state = its_state;
            }
        }
    } while (place && !SWAP_IF(place->state, &state,
                               with_state(state + TENON_STATE_MASK + 1, TENON_CLAIMED)));

    place = place ? place : new_place(tracer, bucket);
    if (place) {
        POKE(place->value, value);
        POKE(place->kind, (uint16_t)kind);
        POKE(place->order, order);
        POKE(place->is_shared, order > 0);
    }
    return place;
}

static ALWAYS_INLINE void copy_call(tenon_object_t *object, const tenon_call_t *call)
{
    const tenon_record_t *record = call->record;
    const uint64_t *words = record ? record->words : call->words;
    size_t count = record ? (record->size - sizeof *record) / 8 : call->site->param_count;
    if (count > sizeof object->words / 8)
        count = sizeof object->words / 8;
    for (size_t i = 0; i < count; i++)
        POKE(object->words[i], PEEK(words[i]));
    POKE(object->size, (uint16_t)(count * 8));
    POKE(object->site, call->site->number);
    POKE(object->created, record ? record->start : 0);
}

static uint64_t digest_of_name(const tenon_call_t *call, tenon_param_set_t param)
{
    unsigned index = first_param(param);
    if (!is_address(call->words[index]))
        return 0;
    return tenon_digest(as_address(call->words[index]), call->site->params[index].length);
}

/* Says which end of which connection the object belongs to. */
static ALWAYS_INLINE void set_link(tenon_object_t *object, const tenon_call_t *call,
                                   bool is_transient)
{
    tenon_object_t *owner = call->subject;
    tenon_side_t side = TENON_UNLINKED;
    uint64_t link = 0;
    if (call->site->offers) {
        side = TENON_OFFERED;
        link = digest_of_name(call, call->site->offers);
    } else if (call->site->joins) {
        side = TENON_JOINED;
        link = call->link;
    } else if (owner && (is_transient || PEEK(owner->side) == TENON_OFFERED)) {
        side = is_transient ? PEEK(owner->side) : TENON_ACCEPTED;
        link = PEEK(owner->link);
    }
    POKE(object->side, (uint8_t)side);
    POKE(object->link, link);
}

/* An attempt gets the numbers that its messages will have, but does not use them up. */
static ALWAYS_INLINE void number_messages(tenon_object_t *object, const tenon_call_t *call,
                                          bool is_posted)
{
    uint64_t sends = 0;
    uint64_t receives = 0;
    uint32_t messages = 0;
    if (call->site->messages) {
        const tenon_param_t *param = &call->site->params[first_param(call->site->messages)];
        messages = (uint32_t)length_of(param, call->words);
        tenon_object_t *owner = call->subject;
        if (owner) {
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
}

static ALWAYS_INLINE tenon_object_t *open_object(tenon_call_t *call, uint64_t value, unsigned kind)
{
    tenon_object_t *object = claim(call->tracer, value, kind);
    if (!object)
        return NULL;
    bool transient = is_transient(call->tracer, kind);
    tenon_object_t *owner = call->subject;
    copy_call(object, call);
    set_link(object, call, transient);
    number_messages(object, call, kind != TENON_ATTEMPT);
    POKE(object->is_stalled, call->stalls);
    POKE(object->is_broken, false);
    POKE(object->is_owner, false);
    POKE(object->polls, 0);
    POKE(object->polled, 0);
    POKE(object->owner, owner);
    POKE(object->owner_state, owner ? call->subject_state : 0);
    POKE(object->owner_value, owner ? PEEK(owner->value) : 0);
    if (owner && transient && !PEEK(owner->is_owner))
        POKE(owner->is_owner, true);
    RELEASE(object->state, with_state(PEEK(object->state), TENON_OPEN));
    return object;
}

static inline bool end_object(tenon_object_t *object, uint64_t state, tenon_state_t next,
                              const tenon_call_t *call)
{
    POKE(object->closed_by, call->site->number);
    return SWAP_IF(object->state, &state, with_state(state, next));
}

/* Closing a handle abandons what was waiting on it. Other handles made from it live on. */
static COLD void abandon_children(const tenon_call_t *call)
{
    tenon_objects_t *objects = &call->tracer->objects;
    unsigned bucket = 0;
    for (tenon_object_t *it = NULL; (it = next_object(objects, it, &bucket));) {
        uint64_t state = ACQUIRE(it->state);
        if (is_open_child(it, call) && is_transient(call->tracer, PEEK(it->kind)) &&
            !PEEK(it->is_shared))
            end_object(it, state, TENON_CLOSED, call);
    }
}

static inline void end_subject(tenon_call_t *call, tenon_state_t next)
{
    unsigned index = first_param(call->site->closed);
    if (PEEK(call->subject->is_owner))
        abandon_children(call);
    /* Where objects share a value, another thread may have ended the very one that we picked. */
    while (call->subject && !end_object(call->subject, call->subject_state, next, call))
        call->subject = find_open(&call->tracer->objects, call->words[index],
                                  call->site->params[index].kinds, &call->subject_state);
}

static COLD void track_failure(tenon_call_t *call)
{
    tenon_object_t *subject = call->subject;
    if (!subject)
        return;
    POKE(subject->is_broken, true);
    if (!call->site->polled || !call->site->closed)
        return;
    tenon_object_t *owner = PEEK(subject->owner);
    if (owner && PEEK(owner->state) == PEEK(subject->owner_state))
        POKE(owner->is_broken, true);
    /* Nobody waits for a request that has failed, yet to poll it again is no offence. */
    end_subject(call, TENON_FREE);
}

void tenon_track_outcome(tenon_call_t *call, bool has_failed)
{
    const tenon_site_t *site = call->site;
    if (UNLIKELY(has_failed)) {
        track_failure(call);
        return;
    }
    if (site->closed && call->subject)
        end_subject(call, TENON_CLOSED);
    for (tenon_param_set_t set = site->created; set; set = other_params(set)) {
        unsigned index = first_param(set);
        uint64_t value = value_of(call, index);
        if (value)
            open_object(call, value, first_param(site->params[index].kinds));
    }
}

static inline tenon_object_t *find_attempt(const tenon_call_t *call, uint64_t key, uint64_t *state)
{
    tenon_object_t *it = ACQUIRE(*bucket_of(&call->tracer->objects, key));
    for (; it; it = it->next) {
        *state = ACQUIRE(it->state);
        if (PEEK(it->kind) == TENON_ATTEMPT && state_of(*state) == TENON_OPEN &&
            PEEK(it->value) == key && PEEK(it->site) == call->site->number)
            break;
    }
    return it;
}

static tenon_object_t *open_attempt(tenon_call_t *call, uint64_t key)
{
    if (!PEEK(call->state->has_attempts))
        POKE(call->state->has_attempts, true);
    return open_object(call, key, TENON_ATTEMPT);
}

/*
 * Plugins keep their progress in the name's buffer, so only the first attempt sees it intact. That
 * one is tracked from its start, so that the peer is known even if it never returns.
 */
void tenon_track_joining(tenon_call_t *call)
{
    uint64_t state;
    uint64_t key = call->words[first_param(call->site->joins)];
    tenon_object_t *attempt = find_attempt(call, key, &state);
    call->link = attempt ? PEEK(attempt->link) : digest_of_name(call, call->site->joins);
    if (!attempt)
        open_attempt(call, key);
}

void tenon_track_attempt(tenon_call_t *call, uint64_t key)
{
    uint64_t state;
    tenon_object_t *attempt = find_attempt(call, key, &state);
    attempt = attempt ? attempt : open_attempt(call, key);
    if (!attempt)
        return;
    POKE(attempt->polls, PEEK(attempt->polls) + 1);
    POKE(attempt->polled, call->record ? call->record->last : 0);
}

bool tenon_end_attempt(tenon_call_t *call, uint64_t key)
{
    uint64_t state;
    bool has_ended = false;
    for (tenon_object_t *attempt; (attempt = find_attempt(call, key, &state));)
        has_ended |= end_object(attempt, state, TENON_FREE, call);
    return has_ended;
}
