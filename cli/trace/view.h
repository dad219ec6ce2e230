/* The views of `tenon trace`, and what they share. */
#ifndef TENON_TOOLS_TRACE_VIEW_H
#define TENON_TOOLS_TRACE_VIEW_H

#include <jansson.h>
#include <stdio.h>

#include "cli/trace/trace.h"

typedef struct {
    const char *slot;
    int rank; /* or TENON_NO_RANK */
    uint64_t handle;
    bool only_errors;
    bool as_json;
    bool lists_all;
    FILE *out;
} options_t;

typedef void view_t(trace_set_t *set, const options_t *options);

view_t show_view, summary_view, pending_view, export_view;

/* filter.c */
bool wants_trace(const options_t *options, const trace_t *trace);
bool wants_call(const options_t *options, tenon_args_t args);
bool wants_record(const options_t *options, const trace_t *trace, const tenon_record_t *record);

/* Whether only some calls are wanted. */
static inline bool is_filtered(const options_t *options)
{
    return options->slot || options->handle || options->only_errors;
}

/* describe.c */
#define LINE_SIZE 8192

typedef struct {
    char text[64];
} figure_t;

figure_t duration_figure(int64_t ns);         /* 1.25 ms */
figure_t count_figure(uint64_t count);        /* 4,096 */
figure_t lost_figure(const trace_set_t *set); /* 3 files are empty or unreadable */

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* The record's slot; for a note about none, "". */
const char *slot_of(const trace_t *trace, const tenon_record_t *record);

/* A call that failed, a violation or a refusal. */
bool is_bad(const trace_t *trace, const tenon_record_t *record);

/* The bytes that a call says it moves. */
uint64_t bytes_of(tenon_args_t args);

const char *status_name(const tenon_record_t *record);
void append_note(tenon_text_t *text, const tenon_record_t *record);

/* Integers become numbers, and everything else the text that `show` prints. */
json_t *inputs_json(tenon_args_t args);

/* All that a record says, but for who made it and when. */
json_t *record_json(const trace_t *trace, const tenon_record_t *record);

json_t *process_json(const trace_t *trace);

/* Prints it, and drops the reference. */
void print_json(FILE *out, json_t *json, size_t flags);

#endif
