/* TENON_VALIDATE: finds who broke the contract. When in doubt it says nothing. */
#include "validate.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "identity.h"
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
        end = tenon_add_captures(call, site, false, end, (char *)words + sizeof words);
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
    if (PEEK(tracer->objects.is_incomplete) || kinds[tenon_first_param(param->kinds)].is_loose)
        return;

    tenon_object_t *closed = NULL;
    const char *other_kind = NULL;
    for (tenon_object_t *it = ACQUIRE(*tenon_bucket_of(&tracer->objects, value)); it;
         it = it->next) {
        tenon_state_t state = tenon_state_of(ACQUIRE(it->state));
        unsigned kind = PEEK(it->kind);
        if (PEEK(it->value) != value || kind == TENON_ATTEMPT)
            continue;
        if (!tenon_is_among(kind, param->kinds))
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
                    other_kind, value, param->name, kinds[tenon_first_param(param->kinds)].name);
}

/* After a failure, closing is the only way that a host has to get rid of its requests. */
COLD void tenon_check_in_flight(const tenon_call_t *call)
{
    const tenon_description_t *description = call->tracer->description;
    const tenon_object_t *handle = call->subject;
    unsigned kind = PEEK(handle->kind);
    unsigned count = PEEK(handle->open_requests);
    if (kind < description->kind_count && !description->kinds[kind].is_request &&
        !description->kinds[kind].cancels && !PEEK(handle->is_excused) && !PEEK(handle->is_shared))
        report_call(
            call, TENON_CLOSED_IN_FLIGHT, "closed %s 0x%" PRIx64 " with %u request%s in flight",
            description->kinds[kind].name, PEEK(handle->value), count, count == 1 ? "" : "s");
}

/* The host knows the size of what it sent, so only a receive has to give its sizes. */
void tenon_poison_sizes(tenon_call_t *call)
{
    const tenon_object_t *request = call->subject;
    unsigned index = tenon_first_param(call->site->sizes);
    uint32_t size = call->site->params[index].target->size;
    char *sizes = tenon_as_address(call->words[index]);
    if (!tenon_is_address(call->words[index]) || PEEK(request->is_shared) || size < 4 ||
        tenon_is_also_another_argument(call, call->site, index))
        return;
    uint32_t count = PEEK(request->messages);
    call->poisoned_sizes = count < TENON_MAX_BAITS ? count : TENON_MAX_BAITS;
    for (size_t i = 0; i < call->poisoned_sizes; i++) {
        call->saved_sizes[i] = tenon_load_bait(sizes + i * size, size);
        tenon_store_bait(sizes + i * size, TENON_POISON, size);
    }
}

void tenon_check_sizes(const tenon_call_t *call)
{
    const tenon_site_t *site = call->site;
    unsigned index = tenon_first_param(site->sizes);
    uint32_t size = site->params[index].target->size;
    char *sizes = tenon_as_address(call->words[index]);
    bool is_unwritten = false;
    for (size_t i = 0; i < call->poisoned_sizes; i++) {
        if (tenon_is_poison(sizes + i * size, size)) {
            tenon_store_bait(sizes + i * size, call->saved_sizes[i], size);
            is_unwritten = true;
        }
    }
    if (is_unwritten && !call->is_injected && !tenon_found_nothing(site, call->words) &&
        !tenon_is_error(site, call->words[tenon_result_index(site)]))
        report_call(call, TENON_OUTPUT_UNWRITTEN, "finished a receive without writing '%s'",
                    site->params[index].name);
}

/* Puts back what the callee did not overwrite, so the caller never sees the poison. */
COLD void tenon_take_back_poison(const tenon_call_t *call, unsigned index)
{
    const tenon_site_t *site = call->site;
    const tenon_bait_t *bait = &call->site->baits[index];
    char *output = tenon_as_address(call->words[bait->param]);
    bool is_untouched =
        !bait->struct_size || tenon_digest(output, bait->struct_size) == call->saved[index].digest;
    tenon_store_bait(output + bait->offset, call->saved[index].bytes, bait->size);

    uint64_t result = call->words[tenon_result_index(call->site)];
    if (is_untouched && !call->is_injected && !tenon_is_error(site, result) &&
        !tenon_is_busy(site, result))
        report_call(call, TENON_OUTPUT_UNWRITTEN, "succeeded without writing '%s'",
                    site->params[bait->param].name);
}

void tenon_check_failure(const tenon_call_t *call, uint64_t result)
{
    const tenon_type_t *type = call->site->params[tenon_result_index(call->site)].type;
    if (type->form == TENON_ENUM && !tenon_name_of(type, result))
        report_call(call, TENON_UNKNOWN_RESULT, "returned %" PRId64 ", which is not a known result",
                    (int64_t)result);
}

static void check_leak(tenon_tracer_t *tracer, tenon_object_t *object, uint32_t closable)
{
    const tenon_description_t *description = tracer->description;
    uint64_t state = tenon_current_state(object);
    unsigned kind = PEEK(object->kind);
    if (tenon_state_of(state) != TENON_OPEN || !tenon_is_among(kind, closable) ||
        description->kinds[kind].is_lasting)
        return;
    /* A copy, because at exit other threads may still be at work. */
    uint64_t words[TENON_MAX_PARAMS] = {0};
    tenon_args_t args = {&description->sites[PEEK(object->site)], words, PEEK(object->size)};
    for (size_t i = 0; i < args.size / 8; i++)
        words[i] = PEEK(object->words[i]);
    tenon_text_t fault = TENON_TEXT(256);
    tenon_print(&fault, "never %s %s 0x%" PRIx64 ", which came from",
                description->kinds[kind].is_request ? "finished" : "closed",
                description->kinds[kind].name, PEEK(object->value));
    if (ACQUIRE(object->state) == state)
        report(tracer, TENON_LEFT_OPEN, args, fault.start);
}

void tenon_check_leaks(tenon_tracer_t *tracer)
{
    const tenon_description_t *description = tracer->description;
    uint32_t closable = 0;
    for (unsigned i = 0; i < description->site_count; i++) {
        const tenon_site_t *site = &description->sites[i];
        if (site->closed)
            closable |= site->params[tenon_first_param(site->closed)].kinds;
    }
    for (size_t i = 0; i < 1u << TENON_BUCKET_BITS; i++)
        for (tenon_object_t *it = ACQUIRE(tracer->objects.buckets[i]); it; it = it->next)
            check_leak(tracer, it, closable);
}
