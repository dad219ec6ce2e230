/* `tenon trace summary`: counts and times for each slot, in one pass and fixed memory. */
#include <stdlib.h>

#include "cli/trace/comms.h"

/* Each power of two is cut into 64 buckets, so a percentile is within 1% of the truth. */
#define FINE_BITS 6
#define FINE (1u << FINE_BITS)
#define BUCKETS ((64 - FINE_BITS) * FINE)

/* The bars of a histogram double in width: the first ends at 32 ns, the last starts at 1 s. */
#define FIRST_BAR 4
#define BARS 27
#define BAR_LENGTH 50

typedef struct {
    const char *family;
    const char *slot;
    uint64_t calls;
    uint64_t errors;
    uint64_t bytes;
    uint64_t timed; /* of folded calls, only the first is */
    int64_t longest;
    uint64_t buckets[BUCKETS];
} row_t;

typedef struct {
    row_t **rows;
    size_t row_count;
    uint64_t records;
    uint64_t violations;
    uint64_t refusals;
    bool has_lost_records;
    comm_set_t comms;
} summary_t;

static unsigned bucket_of(uint64_t ns)
{
    if (ns < FINE)
        return (unsigned)ns;
    unsigned shift = 63 - (unsigned)__builtin_clzll(ns) - FINE_BITS;
    return shift * FINE + (unsigned)(ns >> shift);
}

static int64_t middle_of(unsigned bucket)
{
    if (bucket < FINE)
        return bucket;
    unsigned shift = bucket / FINE - 1;
    return (int64_t)(((uint64_t)(bucket % FINE + FINE) << shift) + ((1ull << shift) >> 1));
}

static int64_t percentile(const row_t *row, unsigned percent)
{
    uint64_t wanted = (row->timed * percent + 99) / 100;
    uint64_t seen = 0;
    unsigned bucket = 0;
    while ((seen += row->buckets[bucket]) < wanted)
        bucket++;
    return middle_of(bucket) < row->longest ? middle_of(bucket) : row->longest;
}

/* Gives the tallest. */
static uint64_t fill_bars(const row_t *row, uint64_t bars[BARS])
{
    uint64_t tallest = 0;
    memset(bars, 0, BARS * sizeof *bars);
    for (unsigned bucket = 0; bucket < BUCKETS; bucket++) {
        int bar = 63 - __builtin_clzll((uint64_t)middle_of(bucket) | 1) - FIRST_BAR;
        bar = bar < 0 ? 0 : bar < BARS ? bar : BARS - 1;
        bars[bar] += row->buckets[bucket];
        tallest = bars[bar] > tallest ? bars[bar] : tallest;
    }
    return tallest;
}

static int64_t bar_start(int bar)
{
    return bar ? INT64_C(1) << (bar + FIRST_BAR) : 0;
}

static row_t *row_for(summary_t *summary, const char *family, const char *slot)
{
    for (size_t i = 0; i < summary->row_count; i++)
        if (!strcmp(summary->rows[i]->slot, slot) && !strcmp(summary->rows[i]->family, family))
            return summary->rows[i];
    row_t *row = allocate(1, sizeof *row);
    row->family = family;
    row->slot = slot;
    summary->rows = grown((void *)summary->rows, summary->row_count, sizeof(row_t *));
    return summary->rows[summary->row_count++] = row;
}

static void add_call(row_t *row, const trace_t *trace, const tenon_record_t *record)
{
    row->calls += record->count;
    if (is_bad(trace, record))
        row->errors++;
    else if (record->status == TENON_RETURNED)
        row->bytes += bytes_of(record_args(trace, record));
    if (!record->end)
        return;
    int64_t ns = trace_duration(trace, record->start, record->end);
    row->timed++;
    row->buckets[bucket_of((uint64_t)ns)]++;
    row->longest = ns > row->longest ? ns : row->longest;
}

static void add_trace(summary_t *summary, trace_t *trace, const options_t *options)
{
    row_t **rows = allocate(trace->description->site_count, sizeof(row_t *));
    cursor_t cursor;
    cursor_start(&cursor, trace, 0, trace->record_blocks);
    for (const tenon_record_t *record; (record = cursor_next(&cursor));) {
        if (!wants_record(options, trace, record))
            continue;
        summary->records++;
        summary->violations += record->status == TENON_VIOLATION;
        summary->refusals += record->status == TENON_REFUSAL;
        if (is_note(record))
            continue;
        if (!rows[record->site])
            rows[record->site] =
                row_for(summary, trace->description->family, slot_of(trace, record));
        add_call(rows[record->site], trace, record);
    }
    summary->has_lost_records |= trace->has_lost_records;
    free((void *)rows);
}

static int compare_rows(const void *left, const void *right)
{
    const row_t *a = *(row_t *const *)left;
    const row_t *b = *(row_t *const *)right;
    int order = strcmp(a->family, b->family);
    order = order ? order : (a->calls < b->calls) - (a->calls > b->calls);
    return order ? order : strcmp(a->slot, b->slot);
}

static void print_row(FILE *out, const row_t *row, int width)
{
    static const char *const heights[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    fprintf(out, "%-*s %13s %7s %17s", width, row->slot, count_figure(row->calls).text,
            count_figure(row->errors).text, row->bytes ? count_figure(row->bytes).text : "-");
    if (row->timed) {
        fprintf(out, " %8s %8s %8s  ", duration_figure(percentile(row, 50)).text,
                duration_figure(percentile(row, 99)).text, duration_figure(row->longest).text);
        uint64_t bars[BARS];
        uint64_t tallest = fill_bars(row, bars);
        for (uint64_t bar = 0, seen = 0; seen < row->timed; seen += bars[bar++])
            fputs(heights[(bars[bar] * 8 + tallest - 1) / tallest], out);
    }
    fputc('\n', out);
}

static void print_histogram(FILE *out, const row_t *row)
{
    uint64_t bars[BARS];
    uint64_t tallest = fill_bars(row, bars);
    uint64_t seen = 0;
    fputc('\n', out);
    for (int bar = 0; seen < row->timed; bar++) {
        if (!(seen += bars[bar]))
            continue;
        fprintf(out, "from %8s %13s ", duration_figure(bar_start(bar)).text,
                count_figure(bars[bar]).text);
        for (uint64_t i = 0; i < (bars[bar] * BAR_LENGTH + tallest - 1) / tallest; i++)
            fputs("█", out);
        fputc('\n', out);
    }
}

static void print_table(const summary_t *summary, const options_t *options)
{
    FILE *out = options->out;
    size_t width = 0;
    for (size_t i = 0; i < summary->row_count; i++) {
        size_t slot = strlen(summary->rows[i]->slot);
        size_t family = strlen(summary->rows[i]->family);
        width = slot > width ? slot : width;
        width = family > width ? family : width;
    }
    for (size_t i = 0; i < summary->row_count; i++) {
        const row_t *row = summary->rows[i];
        if (i == 0 || strcmp(row->family, summary->rows[i - 1]->family) != 0)
            fprintf(out, "%s%-*s %13s %7s %17s %8s %8s %8s  16ns  1us       1ms       1s\n",
                    i ? "\n" : "", (int)width, row->family, "calls", "errors", "bytes", "p50",
                    "p99", "max");
        print_row(out, row, (int)width);
        if (options->slot)
            print_histogram(out, row);
    }
    print_arrivals(out, &summary->comms);
    fprintf(out, "\n%s record%s", count_figure(summary->records).text, plural(summary->records));
    if (summary->violations)
        fprintf(out, ", %s violation%s", count_figure(summary->violations).text,
                plural(summary->violations));
    if (summary->refusals)
        fprintf(out, ", %s refusal%s", count_figure(summary->refusals).text,
                plural(summary->refusals));
    fputs(summary->has_lost_records
              ? ". Older ones were overwritten: TENON_TRACE_SIZE sets how many are kept.\n"
              : ".\n",
          out);
}

static json_t *row_json(const row_t *row)
{
    uint64_t bars[BARS];
    fill_bars(row, bars);
    json_t *histogram = json_array();
    for (int bar = 0; bar < BARS; bar++)
        if (bars[bar])
            json_array_append_new(histogram,
                                  json_pack("{s:I, s:I}", "from_ns", (json_int_t)bar_start(bar),
                                            "count", (json_int_t)bars[bar]));
    return json_pack("{s:s, s:s, s:I, s:I, s:I, s:I, s:I, s:I, s:o}", "family", row->family, "slot",
                     row->slot, "calls", (json_int_t)row->calls, "errors", (json_int_t)row->errors,
                     "bytes", (json_int_t)row->bytes, "p50_ns", (json_int_t)percentile(row, 50),
                     "p99_ns", (json_int_t)percentile(row, 99), "max_ns", (json_int_t)row->longest,
                     "histogram", histogram);
}

static void print_document(const summary_t *summary, FILE *out)
{
    json_t *slots = json_array();
    for (size_t i = 0; i < summary->row_count; i++)
        json_array_append_new(slots, row_json(summary->rows[i]));
    print_json(out,
               json_pack("{s:I, s:I, s:I, s:b, s:o, s:o}", "records", (json_int_t)summary->records,
                         "violations", (json_int_t)summary->violations, "refusals",
                         (json_int_t)summary->refusals, "overwritten", summary->has_lost_records,
                         "slots", slots, "communicators", arrivals_json(&summary->comms)),
               JSON_INDENT(2));
    fputc('\n', out);
}

void summary_view(trace_set_t *set, const options_t *options)
{
    summary_t summary = {0};
    for (size_t i = 0; i < set->count; i++)
        if (wants_trace(options, &set->traces[i]))
            add_trace(&summary, &set->traces[i], options);
    if (summary.rows)
        qsort((void *)summary.rows, summary.row_count, sizeof(row_t *), compare_rows);
    if (!is_filtered(options))
        summary.comms = comms_read(set);

    if (options->as_json)
        print_document(&summary, options->out);
    else
        print_table(&summary, options);
    for (size_t i = 0; i < summary.row_count; i++)
        free(summary.rows[i]);
    free((void *)summary.rows);
    comms_free(&summary.comms);
}
