/* Keeps what this rank has started on each communicator. The contract says where to look. */
#ifndef TENON_COLLECTIVES_H
#define TENON_COLLECTIVES_H

#include "clock.h"
#include "objects.h"

#pragma GCC visibility push(hidden)

static ALWAYS_INLINE uint64_t tenon_read_place(const tenon_place_t *place, const uint64_t *words)
{
    if (!place->type)
        return 0;
    uint64_t word = words[place->param];
    if (!place->is_behind)
        return word;
    return LIKELY(tenon_is_address(word))
               ? tenon_load_word(place->type, tenon_as_address(word + place->offset))
               : 0;
}

static ALWAYS_INLINE bool tenon_is_event(const tenon_event_t *event, const uint64_t *words)
{
    return !event->tag.type || (int64_t)tenon_read_place(&event->tag, words) == event->when;
}

/* NULL if the call opens no communicator, or there is no room for one. */
tenon_comm_t *tenon_open_comm(const tenon_call_t *call);

/* The place in `names` of a string, or of the name of a number, less its prefix. */
uint8_t tenon_find_name(tenon_comm_t *comm, const tenon_type_t *type, uint64_t word,
                        const char *prefix);
void tenon_log_operation(tenon_comm_t *comm, const tenon_event_t *event,
                         tenon_operation_t *operation);

static ALWAYS_INLINE uint8_t tenon_read_name(tenon_comm_t *comm, const tenon_place_t *place,
                                             const uint64_t *words, const char *prefix)
{
    return place->type ? tenon_find_name(comm, place->type, tenon_read_place(place, words), prefix)
                       : TENON_UNKNOWN_NAME;
}

static ALWAYS_INLINE void tenon_log_event(tenon_tracer_t *tracer, const tenon_site_t *site,
                                          const tenon_event_t *event, const uint64_t *words)
{
    if (event->kind == TENON_COMMUNICATOR || !site->subject)
        return;
    uint64_t state;
    unsigned index = tenon_first_param(site->subject);
    tenon_object_t *handle =
        tenon_find_open(&tracer->objects, words[index], site->params[index].kinds, &state);
    tenon_comm_t *comm = handle ? PEEK(handle->comm) : NULL;
    if (UNLIKELY(!comm))
        return;
    if (event->id.type)
        POKE(comm->id, tenon_read_place(&event->id, words));
    if (event->rank.type)
        POKE(comm->rank, (int32_t)tenon_read_place(&event->rank, words));
    if (tenon_read_place(&event->replayed, words))
        POKE(comm->is_replayed, true);
    uint32_t announcements = PEEK(comm->announcements);
    if (event->is_early && announcements) {
        POKE(comm->announcements, announcements < UINT32_MAX ? announcements + 1 : announcements);
        return;
    }
    const tenon_place_t *rank = event->kind == TENON_TRANSFER ? &event->peer : &event->root;
    tenon_operation_t operation = {
        .started = tenon_read_ticks(&tracer->clock),
        .count = tenon_read_place(&event->count, words),
        .number = tenon_read_place(&event->number, words),
        .rank = (int32_t)tenon_read_place(rank, words),
        .operation = tenon_read_name(comm, &event->operation, words, NULL),
        .type = tenon_read_name(comm, &event->type, words, event->type_prefix),
    };
    tenon_log_operation(comm, event, &operation);
}

/* Gives whether the call is an event that is not merely announced. */
static ALWAYS_INLINE bool tenon_log_events(tenon_tracer_t *tracer, const tenon_site_t *site,
                                           const uint64_t *words)
{
    bool has_matched = false;
    bool has_started = false;
    UNROLLED
    for (uint32_t i = 0; i < site->event_count; i++) {
        if (has_matched || !tenon_is_event(&site->events[i], words))
            continue;
        tenon_log_event(tracer, site, &site->events[i], words);
        has_matched = true;
        has_started = !site->events[i].is_early;
    }
    return has_started;
}

#pragma GCC visibility pop

#endif
