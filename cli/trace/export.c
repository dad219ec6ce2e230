/*
 * `tenon trace export`: the Chrome trace format. A call is a slice on its thread's track. What
 * overlaps freely, which is requests and runs of polls, goes on the process's async tracks.
 */
#include <inttypes.h>

#include "cli/trace/comms.h"

typedef struct {
    const options_t *options;
    int64_t origin;
    int64_t end; /* of the latest record */
    uint64_t span_count;
    const char *separator;
} exporter_t;

typedef struct {
    const trace_t *trace;
    uint32_t thread;
    const char *category;
    const char *name;
} track_t;

/* Process numbers are not unique across hosts, so the set's own numbering stands in for them. */
static void begin_event(exporter_t *exporter, const track_t *track, char phase)
{
    fprintf(exporter->options->out,
            "%s{\"ph\":\"%c\",\"pid\":%zu,\"tid\":%u,\"cat\":\"%s\",\"name\":\"%s\"",
            exporter->separator, phase, track->trace->process + 1, track->thread, track->category,
            track->name);
    exporter->separator = ",\n";
}

static void add_microseconds(const exporter_t *exporter, const char *key, int64_t ns)
{
    ns = ns > 0 ? ns : 0;
    fprintf(exporter->options->out, ",\"%s\":%" PRId64 ".%03" PRId64, key, ns / 1000, ns % 1000);
}

static void end_event(const exporter_t *exporter, json_t *args)
{
    if (args) {
        fputs(",\"args\":", exporter->options->out);
        print_json(exporter->options->out, args, JSON_COMPACT);
    }
    fputc('}', exporter->options->out);
}

static void write_slice(exporter_t *exporter, const track_t *track, int64_t from, int64_t to,
                        json_t *args)
{
    begin_event(exporter, track, 'X');
    add_microseconds(exporter, "ts", from - exporter->origin);
    add_microseconds(exporter, "dur", to - from);
    end_event(exporter, args);
}

static void write_span(exporter_t *exporter, const track_t *track, int64_t from, int64_t to,
                       json_t *args)
{
    exporter->span_count++;
    for (int is_end = 0; is_end <= 1; is_end++) {
        begin_event(exporter, track, is_end ? 'e' : 'b');
        fprintf(exporter->options->out, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}",
                exporter->span_count);
        add_microseconds(exporter, "ts", (is_end && to > from ? to : from) - exporter->origin);
        end_event(exporter, is_end ? NULL : args);
    }
}

static void write_metadata(exporter_t *exporter, const trace_t *trace, uint32_t thread,
                           const char *name, json_t *args)
{
    begin_event(exporter, &(track_t){trace, thread, "__metadata", name}, 'M');
    end_event(exporter, args);
}

static void name_process(exporter_t *exporter, const trace_t *trace)
{
    tenon_text_t name = TENON_TEXT(1024);
    tenon_print(&name, "%s (", trace->label);
    tenon_print_escaped(&name, trace->header.program, sizeof trace->header.program);
    if (trace->header.rank >= 0)
        tenon_print(&name, " on %s, pid %u", trace->host, trace->header.pid);
    tenon_print(&name, ")");
    write_metadata(exporter, trace, 0, "process_name", json_pack("{s:s}", "name", name.start));
    write_metadata(exporter, trace, 0, "process_sort_index",
                   json_pack("{s:I}", "sort_index", (json_int_t)trace->process));
}

static void name_thread(exporter_t *exporter, const trace_t *trace, const tenon_block_t *block)
{
    tenon_text_t name = TENON_TEXT(128);
    tenon_print_escaped(&name, block->thread_name, sizeof block->thread_name);
    write_metadata(exporter, trace, block->thread, "thread_name",
                   json_pack("{s:s}", "name", name.start));
}

static void write_request(exporter_t *exporter, track_t track, const tenon_record_t *poll)
{
    const trace_t *trace = track.trace;
    track.category = "request";
    track.name = trace->description->sites[poll->posted_by].name;
    json_t *args = record_json(trace, poll);
    json_object_set_new(args, "bytes",
                        json_integer((json_int_t)bytes_of(record_args(trace, poll))));
    write_span(exporter, &track, trace_time(trace, poll->posted), trace_time(trace, poll->last),
               args);
}

static bool finishes_request(const trace_t *trace, const tenon_record_t *record)
{
    const tenon_site_t *site = &trace->description->sites[record->site];
    for (unsigned i = 0; i < site->param_count; i++)
        if (site->params[i].roles & TENON_CLOSES)
            return record->posted && record->status == TENON_RETURNED;
    return false;
}

static void write_record(exporter_t *exporter, const trace_t *trace, uint32_t thread,
                         const tenon_record_t *record)
{
    track_t track = {trace, thread, trace->description->family, slot_of(trace, record)};
    int64_t start = trace_time(trace, record->start);
    if (is_note(record)) {
        track.name = status_name(record);
        begin_event(exporter, &track, 'i');
        add_microseconds(exporter, "ts", start - exporter->origin);
        end_event(exporter, record_json(trace, record));
        return;
    }
    write_slice(exporter, &track, start,
                record->end ? trace_time(trace, record->end) : exporter->end,
                record_json(trace, record));
    if (finishes_request(trace, record)) {
        write_request(exporter, track, record);
    } else if (record->count > 1 && !record->posted) {
        tenon_text_t name = TENON_TEXT(256);
        tenon_print(&name, "%s repeated", track.name);
        track.name = name.start;
        track.category = "repeated";
        write_span(exporter, &track, start, trace_time(trace, record->last),
                   record_json(trace, record));
    }
}

static void write_unfinished(trace_t *trace, const tenon_object_t *object, void *context)
{
    exporter_t *exporter = context;
    tenon_args_t args = object_args(trace, object);
    if (!is_open(object) || !is_request(trace, object) || exporter->options->only_errors ||
        !wants_call(exporter->options, args))
        return;
    tenon_text_t name = TENON_TEXT(256);
    tenon_print(&name, "%s unfinished", args.site->name);
    write_span(exporter, &(track_t){trace, 0, "request", name.start},
               trace_time(trace, object->created), exporter->end,
               json_pack("{s:o, s:I, s:I}", "inputs", inputs_json(args), "bytes",
                         (json_int_t)bytes_of(args), "calls", (json_int_t)object->polls));
}

static void write_trace(exporter_t *exporter, trace_t *trace)
{
    name_process(exporter, trace);
    for (size_t i = 0; i < trace->record_blocks; i++)
        if (i == 0 || trace->blocks[i].header.thread != trace->blocks[i - 1].header.thread)
            name_thread(exporter, trace, &trace->blocks[i].header);

    cursor_t cursor;
    cursor_start(&cursor, trace, 0, trace->record_blocks);
    for (const tenon_record_t *record; (record = cursor_next(&cursor));)
        if (wants_record(exporter->options, trace, record))
            write_record(exporter, trace, cursor.block->header.thread, record);
    trace_visit_objects(trace, write_unfinished, exporter);
}

/* Each lasts until the last rank has started it, since it cannot end before that. */
static void write_collectives(exporter_t *exporter, const comm_t *comm)
{
    tenon_text_t id = TENON_TEXT(32);
    tenon_print(&id, "0x%" PRIx64, comm->id);
    const member_t *lasts[TENON_HISTORY];
    uint64_t common = common_count(comm);
    for (uint64_t back = 1; back <= TENON_HISTORY; back++)
        lasts[back - 1] = back <= common ? last_to_start(comm, common - back) : NULL;
    EACH_MEMBER (it, comm) {
        if (!wants_trace(exporter->options, it->trace))
            continue;
        for (uint64_t n = it->oldest; n < it->log->collectives; n++) {
            const tenon_operation_t *collective = collective_at(it, n);
            const member_t *last =
                n < common && common - n <= TENON_HISTORY ? lasts[common - n - 1] : NULL;
            int64_t start = started_at(it, collective);
            int64_t end = last         ? started_at(last, collective_at(last, n))
                          : n < common ? start
                                       : exporter->end;
            tenon_text_t name = TENON_TEXT(128);
            append_name(&name, it, collective);
            json_t *args =
                json_pack("{s:s, s:i, s:I, s:s, s:i, s:o}", "communicator", id.start, "rank",
                          it->log->rank, "count", (json_int_t)collective->count, "type",
                          type_name(it, collective).text, "root", collective->rank, "last_rank",
                          last ? json_integer(last->log->rank) : json_null());
            write_span(exporter, &(track_t){it->trace, 0, "collective", name.start}, start, end,
                       args);
        }
    }
}

void export_view(trace_set_t *set, const options_t *options)
{
    exporter_t exporter = {.options = options, .origin = traces_origin(set), .separator = ""};
    for (size_t i = 0; i < set->count; i++) {
        int64_t end = trace_last_time(&set->traces[i]);
        int64_t beat = trace_time(&set->traces[i], set->traces[i].header.heartbeat);
        end = beat > end ? beat : end;
        exporter.end = end > exporter.end ? end : exporter.end;
    }
    fprintf(options->out,
            "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"origin_unix_ns\":\"%" PRId64
            "\"},\"traceEvents\":[\n",
            exporter.origin);
    for (size_t i = 0; i < set->count; i++)
        if (wants_trace(options, &set->traces[i]))
            write_trace(&exporter, &set->traces[i]);
    comm_set_t comms = comms_read(set);
    for (size_t i = 0; i < comms.count && !is_filtered(options); i++)
        write_collectives(&exporter, &comms.comms[i]);
    comms_free(&comms);
    fputs("\n]}\n", options->out);
}
