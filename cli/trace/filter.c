/* --rank, --slot, --handle and --errors. */
#include "cli/trace/view.h"

bool wants_trace(const options_t *options, const trace_t *trace)
{
    return options->rank == TENON_NO_RANK || options->rank == trace->header.rank;
}

static bool holds(const tenon_capture_t *capture, const tenon_type_t *type, uint64_t value)
{
    for (size_t at = 0; capture && type->size && at + type->size <= capture->size; at += type->size)
        if (tenon_load_word(type, (const char *)capture->data + at) == value)
            return true;
    return false;
}

static bool mentions(tenon_args_t args, uint64_t handle)
{
    for (unsigned i = 0; i < args.site->param_count; i++) {
        const tenon_param_t *param = &args.site->params[i];
        const tenon_type_t *type = param->target ? param->target : param->type;
        if (!param->kinds && type->form != TENON_POINTER)
            continue;
        if (args.words[i] == handle || holds(tenon_find_capture(args, i, false), type, handle) ||
            holds(tenon_find_capture(args, i, true), type, handle))
            return true;
    }
    return false;
}

bool wants_call(const options_t *options, tenon_args_t args)
{
    return (!options->slot || strcmp(options->slot, args.site->name) == 0) &&
           (!options->handle || mentions(args, options->handle));
}

static bool note_mentions(const tenon_record_t *record, uint64_t handle)
{
    tenon_text_t note = TENON_TEXT(LINE_SIZE);
    append_note(&note, record);
    for (char *at = note.start; (at = strstr(at, "0x"));)
        if (strtoull(at, &at, 16) == handle)
            return true;
    return false;
}

bool wants_record(const options_t *options, const trace_t *trace, const tenon_record_t *record)
{
    if (options->only_errors && !is_bad(trace, record))
        return false;
    if (!is_note(record))
        return wants_call(options, record_args(trace, record));
    return (!options->slot || strcmp(options->slot, slot_of(trace, record)) == 0) &&
           (!options->handle || note_mentions(record, options->handle));
}
