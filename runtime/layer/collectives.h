/* Keeps, for each communicator, what this rank has started. The family's contract says where to
 * look. */
#ifndef TENON_COLLECTIVES_H
#define TENON_COLLECTIVES_H

#include "state.h"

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

/* Which of its site's events a call is, or NULL. */
static ALWAYS_INLINE const tenon_event_t *tenon_event_of(const tenon_site_t *site,
                                                         const uint64_t *words)
{
    UNROLLED
    for (uint32_t i = 0; i < site->event_count; i++) {
        const tenon_event_t *event = &site->events[i];
        if (!event->tag.type || (int64_t)tenon_read_place(&event->tag, words) == event->when)
            return event;
    }
    return NULL;
}

/* NULL if the call opens no communicator, or there is no room for one. */
tenon_comm_t *tenon_open_comm(const tenon_call_t *call);
void tenon_log_event(tenon_tracer_t *tracer, const tenon_site_t *site, const tenon_event_t *event,
                     const uint64_t *words);

#pragma GCC visibility pop

#endif
