/*
 * The path of a call through the layer. It is written once, for any site. A wrapper on a family's
 * data path inlines it with a constant site, and call.c has a copy for all the others.
 */
#ifndef TENON_CALL_H
#define TENON_CALL_H

#include "capture.h"
#include "clock.h"
#include "collectives.h"
#include "fault.h"
#include "objects.h"
#include "ring.h"
#include "validate.h"

#pragma GCC visibility push(hidden)

#define TENON_PREFETCH_AHEAD 2048 /* in bytes of the ring, which is larger than the cache */

/* What is rare, or slow anyway. */
void tenon_stamp_folded_poll(const tenon_call_t *call);
void tenon_start_fold(tenon_call_t *call);
void tenon_end_fold(tenon_call_t *call);
void tenon_leave_attempt(tenon_call_t *call);
void tenon_leave_failed(tenon_call_t *call);

/* What tells one run of idle calls from another of the same slot. */
static ALWAYS_INLINE uint64_t tenon_fold_key(const tenon_call_t *call, const tenon_site_t *site)
{
    tenon_param_set_t key = site->joins ? site->joins : site->subject;
    return key ? call->words[tenon_first_param(key)] : 0;
}

static ALWAYS_INLINE void tenon_open_record(tenon_call_t *call, const tenon_site_t *site,
                                            const uint64_t *words)
{
    tenon_block_t *block = call->thread->block;
    uint32_t used = block->used;
    tenon_record_t *record = (void *)((char *)(block + 1) + used);
    __builtin_prefetch((char *)record + TENON_PREFETCH_AHEAD, 1);
    __builtin_prefetch((char *)record + TENON_PREFETCH_AHEAD + 64, 1);
    UNROLLED
    for (size_t i = 0; i < site->param_count; i++)
        record->words[i] = PEEK(words[i]); /* a wider load of what was only just stored stalls */

    const char *limit = (char *)record + TENON_MAX_RECORD;
    char *outputs =
        tenon_add_captures(call, site, false, (char *)&record->words[site->param_count], limit);
    uint16_t size =
        (uint16_t)(tenon_add_captures(call, site, true, outputs, limit) - (char *)record);
    const tenon_object_t *request = site->polled ? call->subject : NULL;
    *record = (tenon_record_t){.mark = TENON_RECORD_MARK,
                               .status = TENON_RUNNING,
                               .size = size,
                               .site = site->number,
                               .start = tenon_read_ticks(&call->tracer->clock),
                               .count = 1,
                               .posted = LIKELY(request) ? PEEK(request->created) : 0,
                               .posted_by = LIKELY(request) ? PEEK(request->site) : 0};
    call->block = block;
    call->record = record;
    call->outputs = (void *)outputs;
    block->running++;
    RELEASE(block->used, used + size);
}

static ALWAYS_INLINE void tenon_count_poll(tenon_object_t *subject)
{
    if (LIKELY(subject))
        POKE(subject->polls, PEEK(subject->polls) + 1);
}

static ALWAYS_INLINE void tenon_find_subject(tenon_call_t *call, const tenon_site_t *site,
                                             const uint64_t *words)
{
    unsigned index = tenon_first_param(site->subject);
    call->subject = tenon_find_open(&call->tracer->objects, words[index], site->params[index].kinds,
                                    &call->subject_state);
    if (site->traits & TENON_POLL)
        tenon_count_poll(call->subject);
}

/* Counts a poll in the record of the one before, if that found nothing. */
static ALWAYS_INLINE bool tenon_resume_fold(tenon_call_t *call, const tenon_site_t *site)
{
    if (!call->thread->fold_count)
        return false;
    const tenon_fold_t *fold = tenon_fold_place(call->thread, site, tenon_fold_key(call, site));
    if (UNLIKELY(!tenon_is_current(fold)))
        return false;
    call->subject = fold->object;
    call->subject_state = fold->object_state;
    call->block = fold->block;
    call->record = fold->record;
    call->outputs = fold->outputs;
    tenon_count_poll(fold->object);
    fold->block->running++;
    fold->record->count++;
    RELEASE(fold->record->status, TENON_RUNNING);
    return true;
}

static ALWAYS_INLINE bool tenon_enter_inline(tenon_call_t *call, tenon_tracer_t *tracer,
                                             const tenon_site_t *site, uint64_t *words)
{
    if (site->event_count && !tenon_log_events(tracer, site, words) && tracer->is_brief) {
        call->site = NULL;
        return true;
    }

    tenon_thread_t *thread = tenon_this_thread(tracer);
    call->tracer = tracer;
    call->site = site;
    call->words = words;
    call->thread = thread;
    call->is_injected = call->stalls = false;

    bool is_poll = site->traits & TENON_POLL;
    bool is_watched = tracer->states[site->number].is_watched;
    bool is_folded = call->is_folded = is_poll && tenon_resume_fold(call, site);
    if (is_folded && LIKELY(!is_watched))
        return true;
    if (!is_folded) {
        call->record = NULL;
        call->subject = NULL;
        bool is_tracked =
            is_poll || site->created || site->closed || site->can_retry || site->messages;
        if (site->subject && (is_tracked || UNLIKELY(is_watched)))
            tenon_find_subject(call, site, words);
    }
    if (UNLIKELY(is_watched) && tracer->validates)
        tenon_check_entry(call, site);
    if (!is_folded && LIKELY(thread->block) &&
        (LIKELY(thread->block->used + TENON_MAX_RECORD <= thread->room) ||
         tenon_next_block(tracer, thread)))
        tenon_open_record(call, site, words);
    if (site->joins)
        tenon_track_joining(call);
    if (LIKELY(!is_watched) || !tracer->states[site->number].has_faults)
        return true;
    tenon_faults_apply(call);
    return !call->is_injected;
}

/* Completes the record, but for its status. */
static ALWAYS_INLINE void tenon_record_return(tenon_call_t *call, const tenon_site_t *site,
                                              tenon_param_set_t outputs)
{
    tenon_record_t *record = call->record;
    uint64_t now = tenon_read_ticks(&call->tracer->clock);
    tenon_fill_outputs(call, site, outputs);
    if (!(site->traits & TENON_POLL) || !call->is_folded)
        record->end = now;
    record->last = now;
    record->words[tenon_result_index(site)] = call->words[tenon_result_index(site)];
}

static ALWAYS_INLINE void tenon_close_record(tenon_call_t *call, tenon_status_t status)
{
    RELEASE(call->record->status, (uint8_t)status);
    call->block->running--;
}

static ALWAYS_INLINE void tenon_leave_idle_poll(tenon_call_t *call)
{
    if (LIKELY(call->is_folded)) {
        if (UNLIKELY((call->record->count & call->record->stamp_mask) == 0))
            tenon_stamp_folded_poll(call);
        tenon_close_record(call, TENON_IDLE);
    } else if (call->record) {
        tenon_start_fold(call);
    }
}

static ALWAYS_INLINE void tenon_leave_finished(tenon_call_t *call, const tenon_site_t *site)
{
    if (LIKELY(call->record)) {
        tenon_record_return(call, site, site->written);
        tenon_close_record(call, TENON_RETURNED);
    }
    if (((site->traits & TENON_POLL) && call->is_folded) ||
        ((site->can_retry || site->joins) &&
         UNLIKELY(PEEK(call->tracer->states[site->number].has_attempts)) &&
         tenon_end_attempt(call, tenon_fold_key(call, site), false)))
        tenon_end_fold(call);
    tenon_track_success(call, site);
}

static ALWAYS_INLINE void tenon_leave_inline(tenon_call_t *call, const tenon_site_t *site,
                                             uint64_t *words)
{
    if (site->event_count && !call->site)
        return;
    if (call->words != words)
        __builtin_unreachable(); /* tells the compiler where the arguments are */
    if (UNLIKELY(call->tracer->validates))
        tenon_check_return(call, site);
    if (UNLIKELY(call->thread->is_inherited))
        return;

    uint64_t result = call->words[tenon_result_index(site)];
    bool has_failed = tenon_is_error(site, result);
    if ((site->traits & TENON_POLL) && tenon_found_nothing(site, call->words))
        tenon_leave_idle_poll(call);
    else if (site->can_retry && !has_failed &&
             UNLIKELY(tenon_is_busy(site, result) ||
                      (site->retry &&
                       !tenon_value_of(site, call->words, tenon_first_param(site->retry)))))
        tenon_leave_attempt(call);
    else if (UNLIKELY(has_failed || call->is_injected))
        tenon_leave_failed(call);
    else
        tenon_leave_finished(call, site);
    RELEASE(call->thread->handover, true);
}

#pragma GCC visibility pop

#endif
