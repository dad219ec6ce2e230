/* `tenon trace show`: every record, in order of time across all threads and processes. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/trace/view.h"

/* One ring, and the record at its front. */
typedef struct {
    cursor_t *cursor;
    const tenon_record_t *record;
    int64_t time;
} stream_t;

static bool advance(stream_t *stream, const options_t *options)
{
    const trace_t *trace = stream->cursor->trace;
    do
        stream->record = cursor_next(stream->cursor);
    while (stream->record && !wants_record(options, trace, stream->record));
    if (stream->record)
        stream->time = trace_time(trace, stream->record->start);
    else
        free(stream->cursor);
    return stream->record != NULL;
}

static void sift_down(stream_t *heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].time < heap[child].time;
        if (heap[at].time <= heap[child].time)
            break;
        stream_t moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

static void describe_call(tenon_text_t *line, const trace_t *trace, const tenon_record_t *record)
{
    tenon_args_t args = record_args(trace, record);
    if (args.site->traits & TENON_CALLBACK)
        tenon_print(line, "callback ");
    tenon_print_call(line, args);
    if (record->status != TENON_RUNNING)
        tenon_print_outcome(line, args);

    tenon_print(line, "  [");
    if (record->count > 1)
        tenon_print(line, "%s calls in %s", count_figure(record->count).text,
                    duration_figure(trace_duration(trace, record->start, record->last)).text);
    else if (record->status != TENON_RUNNING)
        tenon_print(line, "%s",
                    duration_figure(trace_duration(trace, record->start, record->end)).text);
    if (record->status == TENON_RUNNING)
        tenon_print(line, record->count > 1 ? ", the last did not return" : "did not return");
    tenon_print(line, record->is_injected ? ", injected]" : "]");
}

static void print_line(const stream_t *stream, int64_t origin, bool names_family, FILE *out)
{
    const trace_t *trace = stream->cursor->trace;
    char buffer[LINE_SIZE];
    tenon_text_t line = {buffer, sizeof buffer, 0};
    int64_t ns = stream->time - origin;
    tenon_print(&line, "%4" PRId64 ".%06" PRId64 "  %s  thread %u  ", ns / 1000000000,
                ns % 1000000000 / 1000, trace->label, stream->cursor->block->header.thread);
    if (names_family)
        tenon_print(&line, "%s: ", trace->description->family);
    if (is_note(stream->record)) {
        tenon_print(&line, "%s: ", status_name(stream->record));
        append_note(&line, stream->record);
    } else {
        describe_call(&line, trace, stream->record);
    }
    fprintf(out, "%s\n", buffer);
}

static void print_json_line(const stream_t *stream, int64_t origin, FILE *out)
{
    const trace_t *trace = stream->cursor->trace;
    const tenon_record_t *record = stream->record;
    json_t *json = process_json(trace);
    json_object_set_new(json, "thread", json_integer(stream->cursor->block->header.thread));
    json_object_set_new(json, "time_ns", json_integer(stream->time - origin));
    if (record->end)
        json_object_set_new(json, "duration_ns",
                            json_integer(trace_duration(trace, record->start, record->last)));
    json_object_update_new(json, record_json(trace, record));
    print_json(out, json, JSON_COMPACT);
    fputc('\n', out);
}

static stream_t *open_streams(trace_set_t *set, const options_t *options, size_t *count)
{
    stream_t *streams = NULL;
    for (trace_t *trace = set->traces; trace < set->traces + set->count; trace++) {
        for (size_t first = 0, end = 0; first < trace->record_blocks && wants_trace(options, trace);
             first = end) {
            while (end < trace->record_blocks &&
                   trace->blocks[end].header.ring == trace->blocks[first].header.ring)
                end++;
            stream_t stream = {.cursor = allocate(1, sizeof(cursor_t))};
            cursor_start(stream.cursor, trace, first, end);
            if (advance(&stream, options)) {
                streams = grown(streams, *count, sizeof stream);
                streams[(*count)++] = stream;
            }
        }
    }
    return streams;
}

void show_view(trace_set_t *set, const options_t *options)
{
    bool names_family = false;
    for (size_t i = 1; i < set->count; i++)
        names_family |=
            strcmp(set->traces[i].description->family, set->traces[0].description->family) != 0;

    size_t count = 0;
    stream_t *heap = open_streams(set, options, &count);
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);

    int64_t origin = traces_origin(set);
    while (count) {
        if (options->as_json)
            print_json_line(&heap[0], origin, options->out);
        else
            print_line(&heap[0], origin, names_family, options->out);
        if (!advance(&heap[0], options))
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    free(heap);
}
