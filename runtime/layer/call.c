#include "call.h"

/* An idle poll costs less than reading the clock, so of rapid ones only some are stamped. */
#define POLLS_PER_STAMP 32
#define RAPID_POLL_TICKS 20000

static __attribute__((noinline)) bool enter(tenon_call_t *call, tenon_tracer_t *tracer,
                                            const tenon_site_t *site, uint64_t *words)
{
    return tenon_enter_inline(call, tracer, site, words);
}

static __attribute__((noinline)) void leave(tenon_call_t *call)
{
    tenon_leave_inline(call, call->site, call->words);
}

bool tenon_enter(tenon_call_t *call, tenon_tracer_t *tracer, const tenon_site_t *site,
                 uint64_t *words)
{
    call->site = NULL;
    bool is_left_out = tracer->is_brief && !site->event_count && !site->created && !site->closed;
    return is_left_out || enter(call, tracer, site, words);
}

void tenon_leave(tenon_call_t *call)
{
    if (call->site)
        leave(call);
}

static void record_return(tenon_call_t *call, tenon_param_set_t outputs)
{
    if (tenon_is_busy(call->site, call->words[tenon_result_index(call->site)]))
        outputs = 0;
    tenon_record_return(call, call->site, outputs);
    call->record->is_injected |= call->is_injected;
}

static void stamp_poll(const tenon_call_t *call, uint64_t now)
{
    call->record->last = now;
    if (call->subject)
        POKE(call->subject->polled, now);
}

void tenon_stamp_folded_poll(const tenon_call_t *call)
{
    tenon_record_t *record = call->record;
    uint64_t now = tenon_read_ticks(&call->tracer->clock);
    bool is_rapid = now - record->last < (record->stamp_mask + 1u) * RAPID_POLL_TICKS;
    record->stamp_mask = is_rapid ? POLLS_PER_STAMP - 1 : 0;
    stamp_poll(call, now);
}

/* After the first poll that finds nothing. Its other outputs mean nothing until it is done. */
void tenon_start_fold(tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    record_return(call, site->done ? site->done : site->written);
    stamp_poll(call, call->record->last);
    tenon_add_fold(call, tenon_fold_key(call, site));
    tenon_close_record(call, TENON_IDLE);
}

void tenon_end_fold(tenon_call_t *call)
{
    if (!call->thread->fold_count)
        return;
    tenon_fold_t *fold =
        tenon_fold_place(call->thread, call->site, tenon_fold_key(call, call->site));
    if (fold->site)
        tenon_drop_fold(call->thread, fold);
}

/* Each attempt gets a record, since it may be the one that works. A repeat gives it back. */
void tenon_leave_attempt(tenon_call_t *call)
{
    uint64_t key = tenon_fold_key(call, call->site);
    if (!call->record) {
        tenon_track_attempt(call, key);
        return;
    }
    record_return(call, call->site->written);
    tenon_track_attempt(call, key);
    tenon_close_record(call, TENON_IDLE);

    uint32_t offset = (uint32_t)((char *)call->record - (char *)(call->block + 1));
    tenon_fold_t *fold = tenon_fold_place(call->thread, call->site, key);
    if (tenon_is_current(fold) && offset + call->record->size == call->block->used) {
        RELEASE(call->block->used, offset);
        fold->record->count++;
        fold->record->last = call->record->last;
    } else {
        tenon_add_fold(call, key);
    }
}

/* Also after an injected result, since the plugin then did nothing. */
COLD void tenon_leave_failed(tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    if (call->record) {
        record_return(call, 0);
        tenon_close_record(call, TENON_RETURNED);
    }
    if (PEEK(call->tracer->states[call->site->number].has_attempts))
        tenon_end_attempt(call, tenon_fold_key(call, site), true);
    tenon_end_fold(call);
    tenon_track_failure(call);
}
