/* Reads records and objects. It copies them, since a mapping could change or shrink meanwhile. */
#include "cli/trace/trace.h"

#include <stdlib.h>
#include <unistd.h>

size_t trace_read(trace_t *trace, const block_t *block, void *to, size_t position, size_t size)
{
    off_t offset = (off_t)(block->offset + sizeof block->header + position);
    ssize_t got = pread(trace->descriptor, to, size, offset);
    if (got < (ssize_t)size)
        trace_warn_damaged(trace, "cut short");
    return got > 0 ? (size_t)got : 0;
}

static bool was_reused(const trace_t *trace, const block_t *block)
{
    tenon_block_t now;
    return pread(trace->descriptor, &now, sizeof now, (off_t)block->offset) != sizeof now ||
           now.serial != block->header.serial;
}

void cursor_start(cursor_t *cursor, trace_t *trace, size_t first_block, size_t end_block)
{
    cursor->trace = trace;
    cursor->block = trace->blocks ? trace->blocks + first_block : NULL;
    cursor->end = trace->blocks ? trace->blocks + end_block : NULL;
    cursor->position = cursor->at = cursor->filled = 0;
}

/* Slides the window on, so that it starts at the next record. */
static void slide(cursor_t *cursor)
{
    cursor->position += cursor->at;
    cursor->at = 0;
    size_t left = cursor->block->header.used - cursor->position;
    cursor->filled =
        (uint32_t)trace_read(cursor->trace, cursor->block, cursor->window, cursor->position,
                             left < sizeof cursor->window ? left : sizeof cursor->window);
    if (cursor->trace->is_live && was_reused(cursor->trace, cursor->block))
        cursor->filled = 0;
}

static bool is_sound(const tenon_description_t *description, const tenon_record_t *record,
                     size_t room)
{
    if (record->mark != TENON_RECORD_MARK || record->size % 8 || record->size > room ||
        record->size > TENON_MAX_RECORD || record->size <= sizeof *record ||
        record->status < TENON_RUNNING || record->status > TENON_REFUSAL)
        return false;
    if (record->site >= description->site_count)
        return is_note(record) && record->site == TENON_NO_SITE;
    size_t words = is_note(record) ? 1 : description->sites[record->site].param_count;
    return record->size >= sizeof *record + words * 8 &&
           record->posted_by < description->site_count;
}

const tenon_record_t *cursor_next(cursor_t *cursor)
{
    while (cursor->block != cursor->end) {
        bool has_more = cursor->position + cursor->filled < cursor->block->header.used;
        if (cursor->filled - cursor->at < TENON_MAX_RECORD && has_more &&
            (cursor->filled == 0 || cursor->filled == sizeof cursor->window))
            slide(cursor);

        size_t room = cursor->filled - cursor->at;
        if (room < sizeof(tenon_record_t)) {
            if (room)
                trace_warn_damaged(cursor->trace, "damaged");
            cursor->block++;
            cursor->position = cursor->at = cursor->filled = 0;
            continue;
        }
        const tenon_record_t *record = (const void *)((const char *)cursor->window + cursor->at);
        if (is_sound(cursor->trace->description, record, room)) {
            cursor->at += record->size;
            return record;
        }
        trace_warn_damaged(cursor->trace, "damaged");
        cursor->at += 8; /* to look for the next sound one */
    }
    return NULL;
}

static bool is_sound_object(const tenon_description_t *description, const tenon_object_t *object)
{
    return (object->kind < description->kind_count || object->kind == TENON_ATTEMPT) &&
           object->site < description->site_count && object->size <= sizeof object->words &&
           object->side <= TENON_JOINED && object->failed_in < description->site_count;
}

static void visit_all(trace_t *trace, object_visitor_t *visit, void *context)
{
    size_t stride = trace->header.format == 1 ? TENON_OBJECT_SIZE_IN_1 : sizeof(tenon_object_t);
    /* An object keeps no more of a call than fits, so the words of a long one are padded. */
    tenon_object_t *copy = allocate(1, sizeof *copy + TENON_MAX_PARAMS * sizeof(uint64_t));
    for (size_t i = trace->record_blocks; i < trace->first_comm; i++) {
        const block_t *block = &trace->blocks[i];
        char *objects = allocate(block->header.used, 1);
        size_t size = trace_read(trace, block, objects, 0, block->header.used);
        for (size_t at = 0; at + stride <= size; at += stride) {
            memcpy(copy, objects + at, stride);
            if ((copy->state & TENON_STATE_MASK) < TENON_OPEN)
                continue;
            if (is_sound_object(trace->description, copy))
                visit(trace, copy, context);
            else
                trace_warn_damaged(trace, "damaged");
        }
        free(objects);
    }
    free(copy);
}

typedef struct {
    uint64_t *open_states;
    size_t count;
    object_visitor_t *visit;
    void *context;
} sieve_t;

static int compare_states(const void *a, const void *b)
{
    return compare_numbers(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void note_state(trace_t *trace, const tenon_object_t *object, void *context)
{
    (void)trace;
    sieve_t *sieve = context;
    if (is_open(object)) {
        sieve->open_states = grown(sieve->open_states, sieve->count, sizeof(uint64_t));
        sieve->open_states[sieve->count++] = object->state;
    }
}

static void visit_unless_abandoned(trace_t *trace, const tenon_object_t *object, void *context)
{
    const sieve_t *sieve = context;
    bool can_be = is_open(object) && object->owner_state && !object->is_shared && sieve->count &&
                  (object->kind == TENON_ATTEMPT || is_request(trace, object));
    if (!can_be || bsearch(&object->owner_state, sieve->open_states, sieve->count, sizeof(uint64_t),
                           compare_states))
        sieve->visit(trace, object, sieve->context);
}

void trace_visit_objects(trace_t *trace, object_visitor_t *visit, void *context)
{
    sieve_t sieve = {.visit = visit, .context = context};
    visit_all(trace, note_state, &sieve);
    sort(sieve.open_states, sieve.count, sizeof(uint64_t), compare_states);
    visit_all(trace, visit_unless_abandoned, &sieve);
    free(sieve.open_states);
}

int64_t trace_last_time(trace_t *trace)
{
    uint64_t latest = 0;
    cursor_t cursor;
    cursor_start(&cursor, trace, 0, trace->record_blocks);
    for (const tenon_record_t *record; (record = cursor_next(&cursor));) {
        latest = record->start > latest ? record->start : latest;
        latest = record->last > latest ? record->last : latest;
    }
    return trace_time(trace, latest);
}
