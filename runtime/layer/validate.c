/* TENON_VALIDATE: finds who broke the contract. When in doubt it says nothing. */
#include "validate.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "process.h"
#include "ring.h"

#define REPORTS_PER_RULE 10 /* on stderr, for each slot; the trace gets them all */

static tenon_report_sink_t *report_sink;

void tenon_report_to(tenon_report_sink_t *sink)
{
    RELEASE(report_sink, sink);
}

static void report(tenon_tracer_t *tracer, tenon_rule_t rule, tenon_args_t args, const char *fault)
{
    int saved_errno = errno;
    bool blames_callee = rule == TENON_OUTPUT_UNWRITTEN || rule == TENON_UNKNOWN_RESULT;
    bool host_is_callee = args.site->traits & TENON_CALLBACK;
    bool blames_plugin = blames_callee != host_is_callee;
    tenon_text_t text = TENON_TEXT(1536);
    tenon_print(&text, "the %s %s: ", blames_plugin ? "plugin" : "host", fault);
    tenon_print_call(&text, args);
    tenon_note(tracer, TENON_VIOLATION, args.site->number, text.start);

    uint32_t count = INCREMENT(tracer->states[args.site->number].reports[rule]);
    tenon_report_sink_t *sink = ACQUIRE(report_sink);
    if (sink) {
        sink(&(tenon_violation_t){rule, blames_plugin, args.site->name, text.start});
    } else if (count <= REPORTS_PER_RULE) {
        int rank_count;
        int rank = tenon_launcher_rank(&rank_count);
        tenon_say("%s %d: %s: %s%s", rank == TENON_NO_RANK ? "process" : "rank",
                  rank == TENON_NO_RANK ? getpid() : rank, tracer->description->family, text.start,
                  count == REPORTS_PER_RULE ? " (more of these will not be printed)" : "");
    }
    if (tracer->aborts)
        abort();
    errno = saved_errno;
}

static COLD __attribute__((format(printf, 3, 4))) void
report_call(const tenon_call_t *call, tenon_rule_t rule, const char *format, ...)
{
    char fault[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);

    uint64_t words[TENON_MAX_RECORD / 8];
    const tenon_site_t *site = call->site;
    memcpy(words, call->words, site->param_count * sizeof *words);
    char *end = (char *)&words[site->param_count];
    /* Once the call has returned, its inputs may have been freed. */
    if (rule != TENON_OUTPUT_UNWRITTEN && rule != TENON_UNKNOWN_RESULT)
        end = tenon_capture_inputs(call, end, (char *)words + sizeof words);
    report(call->tracer, rule, (tenon_args_t){site, words, (size_t)(end - (char *)words)}, fault);
}

static COLD void report_closed(const tenon_call_t *call, unsigned index, tenon_object_t *object)
{
    const tenon_description_t *description = call->tracer->description;
    unsigned kind_number = PEEK(object->kind);
    if (kind_number >= description->kind_count)
        return; /* another thread has just claimed its place */
    const tenon_kind_t *kind = &description->kinds[kind_number];
    const char *closer = description->sites[PEEK(object->closed_by)].name;
    uint64_t value = PEEK(object->value);
    if (kind->is_request)
        report_call(call, TENON_POLLED_AFTER_FINISH, "used %s 0x%" PRIx64 " after %s finished it",
                    kind->name, value, closer);
    else if (call->site->closed >> index & 1)
        report_call(call, TENON_CLOSED_TWICE, "closed %s 0x%" PRIx64 " twice", kind->name, value);
    else
        report_call(call, TENON_USED_AFTER_CLOSE, "used %s 0x%" PRIx64 " after %s closed it",
                    kind->name, value, closer);
}

/* A value that is not open as its parameter's kind. If it is wholly unknown, it may be fine. */
void tenon_explain_stranger(const tenon_call_t *call, unsigned index, uint64_t value)
{
    tenon_tracer_t *tracer = call->tracer;
    const tenon_kind_t *kinds = tracer->description->kinds;
    const tenon_param_t *param = &call->site->params[index];
    if (PEEK(tracer->objects.is_incomplete) || kinds[first_param(param->kinds)].is_loose)
        return;

    tenon_object_t *closed = NULL;
    const char *other_kind = NULL;
    for (tenon_object_t *it = ACQUIRE(*bucket_of(&tracer->objects, value)); it; it = it->next) {
        tenon_state_t state = state_of(ACQUIRE(it->state));
        unsigned kind = PEEK(it->kind);
        if (PEEK(it->value) != value || kind == TENON_ATTEMPT)
            continue;
        if (!is_among(kind, param->kinds))
            other_kind = state == TENON_OPEN ? kinds[kind].name : other_kind;
        else if (state != TENON_CLOSED || (PEEK(it->is_shared) && kinds[kind].is_request))
            return;
        else
            closed = it;
    }
    if (closed)
        report_closed(call, index, closed);
    else if (other_kind)
        report_call(call, TENON_WRONG_KIND, "passed %s 0x%" PRIx64 " as '%s', which takes a %s",
                    other_kind, value, param->name, kinds[first_param(param->kinds)].name);
}

/* After a failure, closing is the only way that a host has to get rid of its requests. */
COLD void tenon_check_in_flight(const tenon_call_t *call)
{
    tenon_tracer_t *tracer = call->tracer;
    const tenon_kind_t *kind = &tracer->description->kinds[PEEK(call->subject->kind)];
    if (kind->cancels || PEEK(call->subject->is_broken) || PEEK(call->subject->is_shared))
        return;
    unsigned count = 0;
    unsigned bucket = 0;
    for (tenon_object_t *it = NULL; (it = next_object(&tracer->objects, it, &bucket));)
        count += is_open_child(it, call) && is_among(PEEK(it->kind), tracer->request_kinds) &&
                 !PEEK(it->is_shared);
    if (count)
        report_call(call, TENON_CLOSED_IN_FLIGHT,
                    "closed %s 0x%" PRIx64 " with %u request%s in flight", kind->name,
                    PEEK(call->subject->value), count, count == 1 ? "" : "s");
}

/* Puts back what the callee did not overwrite, so the caller never sees the poison. */
COLD void tenon_take_back_poison(const tenon_call_t *call, unsigned index)
{
    const tenon_site_t *site = call->site;
    const tenon_bait_t *bait = &call->site->baits[index];
    char *output = as_address(call->words[bait->param]);
    bool is_untouched =
        !bait->struct_size || tenon_digest(output, bait->struct_size) == call->saved[index].digest;
    store_bait(output + bait->offset, call->saved[index].bytes, bait->size);

    uint64_t result = call->words[result_index(call->site)];
    if (is_untouched && !call->is_injected && !tenon_is_error(site, result) &&
        !tenon_is_busy(site, result))
        report_call(call, TENON_OUTPUT_UNWRITTEN, "succeeded without writing '%s'",
                    site->params[bait->param].name);
}

void tenon_check_failure(const tenon_call_t *call, uint64_t result)
{
    const tenon_type_t *type = call->site->params[result_index(call->site)].type;
    if (type->form == TENON_ENUM && !tenon_name_of(type, result))
        report_call(call, TENON_UNKNOWN_RESULT, "returned %" PRId64 ", which is not a known result",
                    (int64_t)result);
}

void tenon_check_leaks(tenon_tracer_t *tracer)
{
    const tenon_description_t *description = tracer->description;
    uint32_t closable = 0;
    for (unsigned i = 0; i < description->site_count; i++)
        if (description->sites[i].closed)
            closable |=
                description->sites[i].params[first_param(description->sites[i].closed)].kinds;

    unsigned bucket = 0;
    for (tenon_object_t *it = NULL; (it = next_object(&tracer->objects, it, &bucket));) {
        /* A copy, because at exit other threads may still be at work. */
        uint64_t words[TENON_MAX_PARAMS] = {0};
        uint64_t state = ACQUIRE(it->state);
        unsigned kind = PEEK(it->kind);
        if (state_of(state) != TENON_OPEN || !is_among(kind, closable) ||
            description->kinds[kind].is_lasting)
            continue;
        tenon_args_t args = {&description->sites[PEEK(it->site)], words, PEEK(it->size)};
        for (size_t i = 0; i < args.size / 8; i++)
            words[i] = PEEK(it->words[i]);
        tenon_text_t fault = TENON_TEXT(256);
        tenon_print(&fault, "never %s %s 0x%" PRIx64 ", which came from",
                    description->kinds[kind].is_request ? "finished" : "closed",
                    description->kinds[kind].name, PEEK(it->value));
        if (ACQUIRE(it->state) == state)
            report(tracer, TENON_LEFT_OPEN, args, fault.start);
    }
}
