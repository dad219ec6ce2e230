/*
 * Tracks handles, requests and attempts, in a hash table that needs no lock to search or update.
 * An object never leaves its chain. Once closed it stays as evidence, until its place is claimed
 * for another.
 */
#include "objects.h"

#include <errno.h>

#include "capture.h"
#include "collectives.h"
#include "file.h"
#include "process.h"

/* A place's number is the top of its state, so that a state names one object for good. */
#define PLACE_BITS 18
#define MAX_OBJECTS (1u << PLACE_BITS)

/* How many closed objects a chain keeps. It keeps more ends of connections, which peers refer to.
 */
#define CLOSED_PER_CHAIN 2
#define CLOSED_ENDS_PER_CHAIN 4

static bool is_handle(const tenon_tracer_t *tracer, unsigned kind)
{
    return kind != TENON_ATTEMPT && !tenon_is_among(kind, tracer->request_kinds);
}

/* A block with room for one more object: in the file if possible, else in memory. */
static tenon_block_t *block_with_room(tenon_tracer_t *tracer)
{
    tenon_objects_t *objects = &tracer->objects;
    tenon_file_t *file = &tracer->file;
    tenon_block_t *block = objects->block;
    if (objects->count == MAX_OBJECTS)
        return NULL;
    if (block && sizeof *block + block->used + sizeof(tenon_object_t) <= file->block_size)
        return block;
    block = tenon_file_grow(file, TENON_BLOCK_OF_OBJECTS, file->block_size, TENON_LOST_OBJECTS);
    return objects->block = block ? block : tenon_private_block(file);
}

/* Puts a new place, already claimed, at the head of a chain. */
static COLD tenon_object_t *new_place(const tenon_call_t *call, tenon_object_t **bucket)
{
    tenon_tracer_t *tracer = call->tracer;
    tenon_objects_t *objects = &tracer->objects;
    if (PEEK(objects->is_incomplete))
        return NULL;
    int saved_errno = errno;
    tenon_lock_tracers();
    tenon_block_t *block = block_with_room(tracer);
    uint32_t used = block ? ACQUIRE(block->used) : 0;
    tenon_object_t *object = NULL;
    if (block && !PEEK(objects->is_incomplete)) {
        object = (void *)((char *)(block + 1) + used);
        object->state = (uint64_t)objects->count++ << (64 - PLACE_BITS) | TENON_CLAIMED;
        object->next = *bucket;
        object->keeper = *bucket ? 0 : call->thread->ring + 1;
        RELEASE(block->used, used + (uint32_t)sizeof *object);
        RELEASE(*bucket, object);
    } else if (!PEEK(objects->is_incomplete)) {
        POKE(objects->is_incomplete, true);
        tenon_file_note_loss(&tracer->file, TENON_LOST_OBJECTS);
        tenon_say("%s: no room to track more than %u handles and requests",
                  tracer->description->family, objects->count);
    }
    tenon_unlock_tracers();
    errno = saved_errno;
    return object;
}

/*
 * Marks the open objects that have this value and kind as shared, and gives the order of one more.
 * Which of their requests a poll ends is then a guess, so their handles' counts are not trusted.
 */
static uint32_t share_value(tenon_object_t *chain, uint64_t value, unsigned kind)
{
    uint32_t order = 0;
    for (tenon_object_t *it = chain; it; it = it->next) {
        if (tenon_state_of(tenon_current_state(it)) != TENON_OPEN || PEEK(it->value) != value ||
            PEEK(it->kind) != kind)
            continue;
        POKE(it->is_shared, true);
        order = PEEK(it->order) >= order ? PEEK(it->order) + 1 : order;
        tenon_object_t *owner = tenon_owner_of(it);
        if (owner)
            POKE(owner->is_excused, true);
    }
    return order;
}

/*
 * The place that can be spared best, or NULL. That is a free one, or the closed object that this
 * one succeeds. Failing those, it is a closed one beyond what a chain keeps as evidence.
 */
static tenon_object_t *spare_place(const tenon_call_t *call, tenon_object_t *chain, uint64_t value,
                                   unsigned kind, uint64_t *state)
{
    tenon_object_t *place = NULL;
    unsigned closed = 0;
    unsigned closed_ends = 0;
    for (tenon_object_t *it = chain; it; it = it->next) {
        uint64_t its_state = ACQUIRE(it->state);
        if (tenon_state_of(its_state) == TENON_OPEN || tenon_state_of(its_state) == TENON_CLAIMED ||
            (!it->next && it->keeper && it->keeper != call->thread->ring + 1))
            continue;
        unsigned its_kind = PEEK(it->kind);
        bool is_end = is_handle(call->tracer, its_kind) && PEEK(it->side);
        bool is_ideal = tenon_state_of(its_state) == TENON_FREE ||
                        (PEEK(it->value) == value && its_kind == kind && !is_end);
        if (is_ideal ||
            (is_end ? ++closed_ends > CLOSED_ENDS_PER_CHAIN : ++closed >= CLOSED_PER_CHAIN)) {
            place = it;
            *state = its_state;
        }
        if (is_ideal)
            break;
    }
    return place;
}

/*
 * Takes a place in the value's chain, which no search sees until it is published. Threads compete
 * for a spare place by swapping its state, and the loser looks again. Only a new place takes the
 * lock, so a job that has warmed up takes none.
 */
tenon_object_t *tenon_claim(const tenon_call_t *call, uint64_t value, unsigned kind)
{
    tenon_tracer_t *tracer = call->tracer;
    tenon_object_t **bucket = tenon_bucket_of(&tracer->objects, value);
    uint32_t order = share_value(ACQUIRE(*bucket), value, kind);
    tenon_object_t *place;
    uint64_t state = 0;
    do
        place = spare_place(call, ACQUIRE(*bucket), value, kind, &state);
    while (place &&
           !SWAP_IF(place->state, &state, tenon_with_state(state + TENON_NEXT_USE, TENON_CLAIMED)));

    place = place ? place : new_place(call, bucket);
    if (place) {
        POKE(place->value, value);
        POKE(place->kind, (uint16_t)kind);
        POKE(place->order, order);
        POKE(place->is_shared, order > 0);
        POKE(place->failed, 0);
        POKE(place->copies, 0);
        POKE(place->comm, NULL);
    }
    return place;
}

static uint64_t digest_of_name(const tenon_call_t *call, tenon_param_set_t param)
{
    unsigned index = tenon_first_param(param);
    if (!tenon_is_address(call->words[index]))
        return 0;
    return tenon_digest(tenon_as_address(call->words[index]), call->site->params[index].length);
}

static void set_link(tenon_object_t *object, tenon_side_t side, uint64_t link)
{
    POKE(object->side, (uint8_t)side);
    POKE(object->link, link);
}

/*
 * A plugin may give one value for all its registrations, and their chain must not grow with them.
 * So from the third on, such handles are only counted in the second. Its count needs the lock.
 */
static bool add_copy(tenon_call_t *call, uint64_t value, unsigned kind)
{
    uint64_t state;
    tenon_object_t *same = tenon_find_open(&call->tracer->objects, value, 1u << kind, &state);
    if (!same || !PEEK(same->order) || PEEK(same->side) || call->site->event_count)
        return false;
    tenon_lock_tracers();
    bool is_open = ACQUIRE(same->state) == state;
    if (is_open) {
        INCREMENT(same->copies);
        POKE(same->is_excused, true);
    }
    tenon_unlock_tracers();
    return is_open;
}

/* A handle has no owner: one that was made from another lives on when that is closed. */
void tenon_open_handle(tenon_call_t *call, uint64_t value, unsigned kind)
{
    tenon_object_t *handle = add_copy(call, value, kind) ? NULL : tenon_claim(call, value, kind);
    if (!handle)
        return;
    tenon_copy_call(handle, call, call->site);
    if (call->site->offers)
        set_link(handle, TENON_OFFERED, digest_of_name(call, call->site->offers));
    else if (call->site->joins)
        set_link(handle, TENON_JOINED, call->link);
    else if (call->subject && PEEK(call->subject->side) == TENON_OFFERED)
        set_link(handle, TENON_ACCEPTED, PEEK(call->subject->link));
    else
        set_link(handle, TENON_UNLINKED, 0);
    POKE(handle->owner, NULL);
    POKE(handle->owner_state, 0);
    POKE(handle->sends, 0);
    POKE(handle->receives, 0);
    POKE(handle->open_requests, 0);
    POKE(handle->is_excused, false);
    POKE(handle->comm, call->site->event_count ? tenon_open_comm(call) : NULL);
    tenon_publish_object(handle);
}

static bool end_object(tenon_object_t *object, uint64_t state, tenon_state_t next, unsigned site)
{
    POKE(object->closed_by, (uint16_t)site);
    return SWAP_IF(object->state, &state, tenon_with_state(state, next));
}

/*
 * Closing a handle abandons what waits on it, but does not search for that. Whoever meets such an
 * object next closes it here, unless it shares its value: then its owner is only a guess.
 */
uint64_t tenon_current_state(tenon_object_t *object)
{
    uint64_t state = ACQUIRE(object->state);
    tenon_object_t *owner = tenon_state_of(state) == TENON_OPEN ? PEEK(object->owner) : NULL;
    if (!owner || tenon_owner_of(object) || PEEK(object->is_shared))
        return state;
    end_object(object, state, TENON_CLOSED, PEEK(owner->closed_by));
    return ACQUIRE(object->state);
}

/*
 * The open object with this value and one of these kinds. Of several it takes the newest: a plugin
 * may hand an address out again before the thread that freed it has left the layer.
 */
tenon_object_t *tenon_search(tenon_object_t *chain, uint64_t value, uint32_t kinds, uint64_t *state)
{
    tenon_object_t *found = NULL;
    for (tenon_object_t *it = chain; it; it = it->next) {
        if (PEEK(it->value) != value)
            continue;
        /* The value again, in case the place was claimed for another before its state was read. */
        uint64_t its_state = tenon_current_state(it);
        if (tenon_state_of(its_state) != TENON_OPEN || PEEK(it->value) != value ||
            !tenon_is_among(PEEK(it->kind), kinds))
            continue;
        if (!found || PEEK(it->order) > PEEK(found->order)) {
            found = it;
            *state = its_state;
        }
        if (!PEEK(it->is_shared))
            break;
    }
    return found;
}

static uint64_t start_of(const tenon_call_t *call)
{
    return call->record ? call->record->start : 0;
}

static bool end_subject(const tenon_call_t *call, tenon_state_t next)
{
    tenon_object_t *it = call->subject;
    if (!PEEK(it->order) || !is_handle(call->tracer, PEEK(it->kind)))
        return end_object(it, call->subject_state, next, call->site->number);
    tenon_lock_tracers();
    bool has_copy = ACQUIRE(it->state) == call->subject_state && PEEK(it->copies);
    if (has_copy)
        POKE(it->copies, PEEK(it->copies) - 1);
    bool has_ended = has_copy || end_object(it, call->subject_state, next, call->site->number);
    tenon_unlock_tracers();
    return has_ended;
}

/* Where objects share a value, another thread may have ended the very one that this call found. */
void tenon_close_subject(tenon_call_t *call, tenon_state_t next)
{
    const tenon_site_t *site = call->site;
    unsigned index = tenon_first_param(site->closed);
    while (call->subject) {
        tenon_object_t *owner = tenon_owner_of(call->subject);
        if (owner)
            POKE(owner->is_excused, true);
        POKE(call->subject->closed, start_of(call));
        tenon_comm_t *comm = PEEK(call->subject->comm);
        if (end_subject(call, next)) {
            if (comm)
                RELEASE(comm->closed, start_of(call) | 1);
            return;
        }
        call->subject = tenon_find_open(&call->tracer->objects, call->words[index],
                                        site->params[index].kinds, &call->subject_state);
    }
}

/* Only the first: later calls fail because of it. */
static void note_failure(tenon_object_t *object, const tenon_call_t *call)
{
    if (PEEK(object->failed) || !call->record)
        return;
    POKE(object->failed_in, call->site->number);
    RELEASE(object->failed, call->record->last);
}

COLD void tenon_track_failure(tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    if (!call->subject)
        return;
    tenon_object_t *handle = site->polled ? tenon_owner_of(call->subject) : call->subject;
    if (handle)
        POKE(handle->is_excused, true);
    if (handle && PEEK(handle->side) && (site->polled || site->messages || site->can_retry))
        note_failure(handle, call);
    /* Nobody waits for a request that has failed, yet to poll it again is no offence. */
    if (site->polled && site->closed)
        tenon_close_subject(call, TENON_FREE);
}

static tenon_object_t *find_attempt(const tenon_call_t *call, uint64_t key, uint64_t *state)
{
    tenon_object_t *it = ACQUIRE(*tenon_bucket_of(&call->tracer->objects, key));
    for (; it; it = it->next) {
        *state = tenon_current_state(it);
        if (PEEK(it->kind) == TENON_ATTEMPT && tenon_state_of(*state) == TENON_OPEN &&
            PEEK(it->value) == key && PEEK(it->site) == call->site->number)
            break;
    }
    return it;
}

static tenon_object_t *open_attempt(tenon_call_t *call, uint64_t key)
{
    if (!PEEK(call->tracer->states[call->site->number].has_attempts))
        POKE(call->tracer->states[call->site->number].has_attempts, true);
    tenon_object_t *attempt = tenon_claim(call, key, TENON_ATTEMPT);
    if (!attempt)
        return NULL;
    tenon_copy_call(attempt, call, call->site);
    tenon_set_owner(attempt, call, call->site, false);
    if (call->site->joins)
        set_link(attempt, TENON_JOINED, call->link);
    tenon_publish_object(attempt);
    return attempt;
}

/*
 * Plugins keep their progress in the name's buffer, so only the first attempt sees it intact. That
 * one is tracked from its start, so that the peer is known even if it never returns.
 */
void tenon_track_joining(tenon_call_t *call)
{
    uint64_t state;
    uint64_t key = call->words[tenon_first_param(call->site->joins)];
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

/* A connect that fails leaves no handle, so its attempt stays to say who the peer was. */
bool tenon_end_attempt(tenon_call_t *call, uint64_t key, bool has_failed)
{
    uint64_t state;
    bool has_ended = false;
    bool stays = has_failed && call->site->joins;
    for (tenon_object_t *attempt; (attempt = find_attempt(call, key, &state));) {
        if (stays)
            note_failure(attempt, call);
        has_ended |=
            end_object(attempt, state, stays ? TENON_CLOSED : TENON_FREE, call->site->number);
    }
    return has_ended;
}
