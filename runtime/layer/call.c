/* The path of a call through the layer. */
#include "clock.h"
#include "fault.h"
#include "ring.h"
#include "validate.h"

/* An idle poll costs less than reading the clock, so of rapid ones only some are stamped. */
#define POLLS_PER_STAMP 32
#define RAPID_POLL_TICKS 20000

static inline uint64_t word_of(const tenon_call_t *call, tenon_param_set_t param)
{
    return param ? call->words[first_param(param)] : 0;
}

/* What tells one run of idle calls from another of the same slot. */
static inline uint64_t fold_key(const tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    return word_of(call, site->joins ? site->joins : site->subject);
}

static inline bool says_done(const tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    uint64_t word = word_of(call, site->done);
    if (LIKELY(site->done_size == sizeof(int) && is_address(word)))
        return *(const int *)as_address(word) != 0;
    return site->done && value_of(call, first_param(site->done)) != 0;
}

static ALWAYS_INLINE bool is_idle_poll(const tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    uint64_t result = call->words[result_index(site)];
    if (site->traits & TENON_HAS_BUSY)
        return (int64_t)result == site->busy;
    if ((site->traits & TENON_HAS_OK) && (int64_t)result != site->ok)
        return false;
    return !says_done(call);
}

static inline bool will_be_retried(const tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    return tenon_is_busy(site, call->words[result_index(site)]) ||
           (site->retry && value_of(call, first_param(site->retry)) == 0);
}

static ALWAYS_INLINE void fill_short(tenon_capture_t *capture, uint64_t header,
                                     const uint64_t *words)
{
    tenon_capture_t about;
    memcpy(&about, &header, sizeof about);
    uint64_t word = words[about.param];
    if (UNLIKELY(!is_address(word)))
        return;
    if (about.size == 8)
        memcpy(capture->data, as_address(word), 8);
    else
        memcpy(capture->data, as_address(word), 4);
    capture->is_filled = true;
}

static ALWAYS_INLINE bool can_be_short(const tenon_call_t *call)
{
    const tenon_short_record_t *layout = &call->site->short_record;
    return layout->exists && (!layout->length_in || call->words[layout->length_in - 1] == 1) &&
           (!layout->is_per_message || !call->subject || PEEK(call->subject->messages) == 1);
}

/* Each gives the size of the record, whose captures start at `at`. */
static ALWAYS_INLINE uint16_t add_short_captures(tenon_call_t *call, uint64_t *at)
{
    const tenon_short_record_t *layout = &call->site->short_record;
    for (size_t i = 0, count = layout->count; i < count; i++)
        at[2 * i] = layout->captures[i];
    for (size_t i = 0; i < layout->input_count; i++)
        fill_short((void *)&at[2 * i], layout->captures[i], call->words);
    call->outputs = (void *)&at[2 * (size_t)layout->input_count];
    return (uint16_t)((char *)&at[2 * (size_t)layout->count] - (char *)call->record);
}

static uint16_t add_captures(tenon_call_t *call, char *at)
{
    const char *limit = (char *)call->record + TENON_MAX_RECORD;
    at = tenon_capture_inputs(call, at, limit);
    call->outputs = (tenon_capture_t *)at;
    return (uint16_t)(tenon_reserve_outputs(call, at, limit) - (char *)call->record);
}

static ALWAYS_INLINE void open_record(tenon_call_t *call, const tenon_site_t *site,
                                      tenon_thread_t *thread, bool is_short)
{
    tenon_block_t *block = thread->block;
    uint32_t used = block->used;
    tenon_record_t *record = (void *)((char *)(block + 1) + used);
    /* The clock is slow to answer, so it is asked first and the rest is done meanwhile. */
    uint64_t now = read_ticks(&call->tracer->clock);
    call->block = block;
    call->record = record;
    call->is_short = is_short;

    /* Word by word: a wider load of what the wrapper has only just stored would stall. */
    const uint64_t *words = call->words;
    size_t count = site->param_count;
    for (size_t i = 0; i < count; i++)
        record->words[i] = PEEK(words[i]);
    uint16_t size = is_short ? add_short_captures(call, &record->words[count])
                             : add_captures(call, (char *)&record->words[count]);
    *record = (tenon_record_t){.mark = TENON_RECORD_MARK,
                               .status = TENON_RUNNING,
                               .size = size,
                               .site = site->number,
                               .start = is_short ? now : read_ticks(&call->tracer->clock),
                               .count = 1};
    block->running++;
    RELEASE(block->used, used + size);
    keep_clock_true(call->tracer, now);
}

static inline bool has_room(const tenon_thread_t *thread)
{
    return thread->block && thread->block->used + TENON_MAX_RECORD <= thread->room;
}

static inline void resume_fold(tenon_call_t *call, const tenon_fold_t *fold)
{
    call->is_folded = true;
    call->block = fold->block;
    call->record = fold->record;
    call->outputs = fold->outputs;
    fold->block->running++;
    fold->record->count++;
    RELEASE(fold->record->status, TENON_RUNNING);
}

static inline void count_poll(tenon_object_t *request)
{
    if (request)
        POKE(request->polls, PEEK(request->polls) + 1);
}

static inline void stamp_poll(const tenon_call_t *call, uint64_t now)
{
    call->record->last = now;
    if (call->subject)
        POKE(call->subject->polled, now);
}

static inline void close_record(tenon_call_t *call, tenon_status_t status)
{
    RELEASE(call->record->status, (uint8_t)status);
    call->block->running--;
}

static inline void begin(tenon_call_t *call, tenon_tracer_t *tracer, const tenon_site_t *site,
                         uint64_t *words, tenon_thread_t *thread)
{
    call->tracer = tracer;
    call->site = site;
    call->state = &tracer->states[site->number];
    call->words = words;
    call->thread = thread;
    call->subject = NULL;
    call->is_folded = call->is_injected = call->stalls = call->is_short = false;
}

static __attribute__((noinline)) bool enter_fully(tenon_call_t *call)
{
    tenon_tracer_t *tracer = call->tracer;
    tenon_thread_t *thread = call->thread;
    const tenon_site_t *site = call->site;
    call->record = NULL;
    if (site->subject) {
        unsigned index = first_param(site->subject);
        call->subject = find_open(&tracer->objects, call->words[index], site->params[index].kinds,
                                  &call->subject_state);
    }
    if (tracer->validates)
        check_entry(call);

    if (site->traits & TENON_POLL) {
        count_poll(call->subject);
        tenon_fold_t *fold = thread->fold_count ? fold_place(thread, site, fold_key(call)) : NULL;
        if (fold && is_current(fold))
            resume_fold(call, fold);
    }
    if (thread->block && !call->is_folded &&
        (LIKELY(has_room(thread)) || tenon_next_block(tracer, thread))) {
        open_record(call, site, thread, can_be_short(call));
        if (site->polled && call->subject) {
            call->record->posted = PEEK(call->subject->created);
            call->record->posted_by = PEEK(call->subject->site);
        }
    }
    if (UNLIKELY(site->joins))
        tenon_track_joining(call);
    if (UNLIKELY(call->state->has_faults))
        tenon_faults_apply(call);
    return !call->is_injected;
}

bool tenon_enter(tenon_call_t *call, tenon_tracer_t *tracer, const tenon_site_t *site,
                 uint64_t *words)
{
    tenon_thread_t *thread = this_thread(tracer);
    begin(call, tracer, site, words, thread);
    if (!call->state->is_plain || !has_room(thread) || !can_be_short(call))
        return enter_fully(call);
    open_record(call, site, thread, true);
    return true;
}

static ALWAYS_INLINE void fill_outputs(const tenon_call_t *call)
{
    const tenon_short_record_t *layout = &call->site->short_record;
    const uint64_t *words = call->words;
    uint64_t *capture = (void *)call->outputs;
    for (size_t i = layout->input_count, count = layout->count; i < count; i++, capture += 2)
        fill_short((void *)capture, layout->captures[i], words);
}

static ALWAYS_INLINE void record_return(tenon_call_t *call, uint64_t now)
{
    tenon_record_t *record = call->record;
    if (!call->is_folded)
        record->end = now;
    record->last = now;
    record->words[result_index(call->site)] = call->words[result_index(call->site)];
    if (UNLIKELY(call->is_injected))
        record->is_injected = true;
}

static void end_fold(tenon_call_t *call)
{
    tenon_fold_t *fold = fold_place(call->thread, call->site, fold_key(call));
    if (fold->site)
        tenon_drop_fold(call->thread, fold);
}

static __attribute__((noinline)) void stamp_folded_poll(const tenon_call_t *call)
{
    tenon_record_t *record = call->record;
    uint64_t now = stamp(call->tracer);
    bool is_rapid = now - record->last < (record->stamp_mask + 1u) * RAPID_POLL_TICKS;
    record->stamp_mask = is_rapid ? POLLS_PER_STAMP - 1 : 0;
    stamp_poll(call, now);
}

static inline void leave_folded_poll(tenon_call_t *call)
{
    if (UNLIKELY((call->record->count & call->record->stamp_mask) == 0))
        stamp_folded_poll(call);
    close_record(call, TENON_IDLE);
}

static void leave_idle_poll(tenon_call_t *call)
{
    if (call->is_folded) {
        leave_folded_poll(call);
    } else if (call->record) {
        uint64_t now = stamp(call->tracer);
        record_return(call, now);
        tenon_capture_outputs(call);
        stamp_poll(call, now);
        tenon_add_fold(call, fold_key(call));
        close_record(call, TENON_IDLE);
    }
}

/* Each attempt gets a record, since it may be the one that works. A repeat gives it back. */
static void leave_attempt(tenon_call_t *call)
{
    uint64_t key = fold_key(call);
    if (!call->record) {
        tenon_track_attempt(call, key);
        return;
    }
    uint64_t now = stamp(call->tracer);
    record_return(call, now);
    tenon_capture_outputs(call);
    tenon_track_attempt(call, key);
    close_record(call, TENON_IDLE);

    uint32_t offset = (uint32_t)((char *)call->record - (char *)(call->block + 1));
    tenon_fold_t *fold = fold_place(call->thread, call->site, key);
    if (is_current(fold) && offset + call->record->size == call->block->used) {
        RELEASE(call->block->used, offset);
        fold->record->count++;
        fold->record->last = now;
    } else {
        tenon_add_fold(call, key);
    }
}

static ALWAYS_INLINE void finish_record(tenon_call_t *call, bool has_outputs)
{
    uint64_t now = read_ticks(&call->tracer->clock);
    if (has_outputs && LIKELY(call->is_short))
        fill_outputs(call);
    else if (has_outputs)
        tenon_capture_outputs(call);
    record_return(call, now);
    close_record(call, TENON_RETURNED);
    keep_clock_true(call->tracer, now);
}

static inline void leave_finished(tenon_call_t *call, bool has_failed)
{
    const tenon_site_t *site = call->site;
    if (call->record)
        finish_record(call, !has_failed);
    if (call->is_folded)
        end_fold(call);
    if (PEEK(call->state->has_attempts) && tenon_end_attempt(call, fold_key(call)) &&
        call->thread->fold_count)
        end_fold(call);
    if (site->created || site->closed || has_failed)
        tenon_track_outcome(call, has_failed);
}

static __attribute__((noinline)) void leave_fully(tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    if (call->tracer->validates)
        check_return(call);
    if (UNLIKELY(call->thread->is_inherited))
        return;

    bool has_failed = tenon_is_error(site, call->words[result_index(site)]);
    if ((site->traits & TENON_POLL) && is_idle_poll(call))
        leave_idle_poll(call);
    else if (site->can_retry && !has_failed && will_be_retried(call))
        leave_attempt(call);
    else
        leave_finished(call, has_failed || call->is_injected);
    RELEASE(call->thread->handover, true);
}

void tenon_leave(tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    if (!call->state->is_plain || !call->is_short) {
        leave_fully(call);
        return;
    }
    finish_record(call, !tenon_is_error(site, call->words[result_index(site)]));
    RELEASE(call->thread->handover, true);
}

bool tenon_enter_poll(tenon_call_t *call, tenon_tracer_t *tracer, const tenon_site_t *site,
                      uint64_t *words, uint64_t subject)
{
    tenon_thread_t *thread = this_thread(tracer);
    begin(call, tracer, site, words, thread);
    if (!call->state->is_only_traced || !thread->fold_count)
        return enter_fully(call);

    const tenon_fold_t *fold = fold_place(thread, site, subject);
    if (UNLIKELY(!is_current(fold)))
        return enter_fully(call);
    call->subject = fold->object;
    call->subject_state = fold->object_state;
    count_poll(fold->object);
    resume_fold(call, fold);
    return true;
}

void tenon_leave_poll(tenon_call_t *call, bool is_idle)
{
    if (!is_idle || !call->is_folded || call->tracer->validates) {
        leave_fully(call);
        return;
    }
    leave_folded_poll(call);
    RELEASE(call->thread->handover, true);
}
