/* Figures, and records as JSON. */
#include <inttypes.h>

#include "cli/trace/view.h"

figure_t duration_figure(int64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = ns > 0 ? (double)ns : 0;
    size_t unit = 0;
    for (; value >= 999.5 && unit < 3; unit++)
        value /= 1000;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    figure_t figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value, units[unit]);
    return figure;
}

figure_t count_figure(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    figure_t figure = {""};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            figure.text[to++] = ',';
        figure.text[to++] = digits[from];
    }
    return figure;
}

figure_t lost_figure(const trace_set_t *set)
{
    figure_t figure;
    snprintf(figure.text, sizeof figure.text, "%zu %s empty or unreadable", set->lost_count,
             set->lost_count == 1 ? "file is" : "files are");
    return figure;
}

const char *slot_of(const trace_t *trace, const tenon_record_t *record)
{
    return record->site == TENON_NO_SITE ? "" : trace->description->sites[record->site].name;
}

bool is_bad(const trace_t *trace, const tenon_record_t *record)
{
    if (record->status != TENON_RETURNED)
        return is_note(record);
    tenon_args_t args = record_args(trace, record);
    return tenon_is_error(args.site, result_of(args));
}

static uint64_t unless_negative(uint64_t word)
{
    return (int64_t)word < 0 ? 0 : word;
}

uint64_t bytes_of(tenon_args_t args)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < args.site->param_count; i++) {
        const tenon_param_t *param = &args.site->params[i];
        if (!(param->roles & TENON_BYTES))
            continue;
        const tenon_type_t *type = param->target;
        const tenon_capture_t *capture = tenon_find_capture(args, i, param->roles & TENON_WRITTEN);
        if (!type)
            bytes += unless_negative(args.words[i]);
        for (size_t at = 0; type && capture && type->size && at + type->size <= capture->size;
             at += type->size)
            bytes += unless_negative(tenon_load_word(type, (const char *)capture->data + at));
    }
    return bytes;
}

const char *status_name(const tenon_record_t *record)
{
    static const char *const names[] = {
        [TENON_RUNNING] = "running",     [TENON_RETURNED] = "returned", [TENON_IDLE] = "idle",
        [TENON_VIOLATION] = "violation", [TENON_REFUSAL] = "refusal",
    };
    return names[record->status];
}

void append_note(tenon_text_t *text, const tenon_record_t *record)
{
    const char *note = (const char *)record->words;
    for (size_t i = 0; i < record->size - sizeof *record && note[i]; i++)
        tenon_print(text, "%c", note[i] >= ' ' && note[i] <= '~' ? note[i] : '?');
}

static json_t *param_json(tenon_args_t args, unsigned index, bool is_output)
{
    char buffer[LINE_SIZE];
    tenon_text_t text = {buffer, sizeof buffer, 0};
    buffer[0] = '\0';
    tenon_print_param(&text, args, index, is_output);
    if (text.length >= 2 && buffer[0] == '"' && buffer[text.length - 1] == '"' &&
        !strchr(buffer, '\\'))
        return json_stringn(buffer + 1, text.length - 2);
    /* Readers hold numbers as doubles, which are exact up to 15 digits. */
    char *end;
    long long number = strtoll(buffer, &end, 10);
    return text.length && text.length <= 15 && !*end ? json_integer(number) : json_string(buffer);
}

json_t *inputs_json(tenon_args_t args)
{
    json_t *inputs = json_object();
    for (unsigned i = 0; i + 1 < args.site->param_count; i++)
        if (tenon_is_input(&args.site->params[i]))
            json_object_set_new(inputs, args.site->params[i].name, param_json(args, i, false));
    return inputs;
}

static void add_outcome(json_t *json, tenon_args_t args)
{
    unsigned result = args.site->param_count - 1;
    if (args.site->params[result].type->form != TENON_VOID)
        json_object_set_new(json, "result", param_json(args, result, true));
    json_t *outputs = json_object();
    for (unsigned i = 0; i < result; i++)
        if (tenon_find_capture(args, i, true))
            json_object_set_new(outputs, args.site->params[i].name, param_json(args, i, true));
    json_object_set_new(json, "outputs", outputs);
}

json_t *record_json(const trace_t *trace, const tenon_record_t *record)
{
    json_t *json = json_pack("{s:s, s:s, s:s}", "family", trace->description->family, "slot",
                             slot_of(trace, record), "status", status_name(record));
    if (is_note(record)) {
        tenon_text_t note = TENON_TEXT(TENON_MAX_RECORD);
        append_note(&note, record);
        json_object_set_new(json, "text", json_string(note.start));
        return json;
    }
    tenon_args_t args = record_args(trace, record);
    json_object_set_new(json, "inputs", inputs_json(args));
    json_object_set_new(json, "calls", json_integer((json_int_t)record->count));
    if (record->status != TENON_RUNNING)
        add_outcome(json, args);
    if (record->is_injected)
        json_object_set_new(json, "injected", json_true());
    return json;
}

json_t *process_json(const trace_t *trace)
{
    const tenon_header_t *header = &trace->header;
    return json_pack("{s:o, s:s, s:I}", "rank",
                     header->rank < 0 ? json_null() : json_integer(header->rank), "host",
                     trace->host, "pid", (json_int_t)header->pid);
}

void print_json(FILE *out, json_t *json, size_t flags)
{
    /* In one piece: json_dumpf writes token by token, which takes twice as long. */
    char *text = json_dumps(json, flags);
    fputs(text ? text : "null", out);
    free(text);
    json_decref(json);
}
