/* Counts the unfinished parts of an operation. Any thread may do anything to an event. */
#ifndef TENON_REALM_GEX_EVENT_H
#define TENON_REALM_GEX_EVENT_H

#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    atomic_uint unfinished;
} event_t;

static inline void event_add_part(event_t *event)
{
    atomic_fetch_add_explicit(&event->unfinished, 1, memory_order_relaxed);
}

/* Its owner may free the event as soon as this has ended the last part. */
static inline void event_end_part(event_t *event)
{
    atomic_fetch_sub_explicit(&event->unfinished, 1, memory_order_release);
}

static inline bool event_is_done(event_t *event)
{
    return atomic_load_explicit(&event->unfinished, memory_order_acquire) == 0;
}

#endif
