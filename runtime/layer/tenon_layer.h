/*
 * The runtime as <family>_layers.c sees it. A layer holds its family's description, and
 * brackets each call with tenon_enter and tenon_leave. Everything else happens behind those two.
 */
#ifndef TENON_LAYER_H
#define TENON_LAYER_H

#include <stddef.h>
#include <string.h>

#include "description.h"

#pragma GCC visibility push(hidden)

/* The layer of one ladder. */
typedef struct tenon_tracer tenon_tracer_t;

/* A call in progress. It lives on the wrapper's stack and belongs to the runtime. */
typedef struct {
    tenon_tracer_t *tracer;
    const tenon_site_t *site; /* NULL if the layer leaves this call out */
    uint64_t *words;
    struct tenon_thread *thread;
    struct tenon_block *block;
    struct tenon_record *record;
    struct tenon_capture *outputs;
    struct tenon_object *subject; /* what it polls or closes, else the first handle that it uses */
    uint64_t subject_state;
    uint64_t link;
    bool is_folded;
    bool is_injected;
    bool stalls;
    unsigned poisoned;
    struct {
        uint64_t bytes, digest;
    } saved[TENON_MAX_BAITS];
    unsigned poisoned_sizes;
    uint64_t saved_sizes[TENON_MAX_BAITS];
} tenon_call_t;

/* Makes a family known before any layer starts, so that TENON_FAULT can be checked against all. */
void tenon_declare_family(const tenon_description_t *description);

/*
 * For a plugin that exists to be recorded, before its layer starts. That then leaves out calls that
 * start no collective or transfer and touch no handle's life, and it neither validates nor faults.
 */
void tenon_record_only_collectives(void);

/* Reads the environment. Gives NULL if it asks for nothing, or is wrong: then `error` says how. */
tenon_tracer_t *tenon_tracer_start(const tenon_description_t *description, char *error,
                                   size_t error_size);
void tenon_tracer_wrapped(tenon_tracer_t *tracer, int version);
void tenon_tracer_refused(tenon_tracer_t *tracer, int version, const char *slot,
                          const char *reason);
void tenon_tracer_stop(tenon_tracer_t *tracer); /* at exit it stays usable, for other threads */

/* False means that the call is not to be made: the last word holds an injected result. */
bool tenon_enter(tenon_call_t *call, tenon_tracer_t *tracer, const tenon_site_t *site,
                 uint64_t *words);
void tenon_leave(tenon_call_t *call);

static inline uint64_t tenon_float_word(double value)
{
    uint64_t word;
    memcpy(&word, &value, sizeof word);
    return word;
}

/* For a type from another header, of which the spec knows only that it has eight bytes. */
static inline uint64_t tenon_word_at(const void *address)
{
    uint64_t word;
    memcpy(&word, address, sizeof word);
    return word;
}

/*
 * What to give the plugin for the host's table of callbacks: `wrapped`, after the first table seen
 * has been copied to `original` and, but for its callbacks, to `wrapped`. A table that differs from
 * the first passes untouched. `wrap` puts a ladder's wrappers in a table.
 */
void *tenon_stand_in(const void *table, void *original, void *wrapped, size_t size,
                     void (*wrap)(int ladder), int ladder);

/* For a host that has the runtime linked in, and wants the reports of TENON_VALIDATE itself. */

typedef enum {
    TENON_USED_AFTER_CLOSE,
    TENON_CLOSED_TWICE,
    TENON_WRONG_KIND,
    TENON_POLLED_AFTER_FINISH,
    TENON_CLOSED_IN_FLIGHT,
    TENON_LEFT_OPEN,
    TENON_OUTPUT_UNWRITTEN,
    TENON_UNKNOWN_RESULT,
    TENON_RULE_COUNT,
} tenon_rule_t;

typedef struct {
    tenon_rule_t rule;
    bool blames_plugin; /* and not the host */
    const char *slot;
    const char *text; /* all of it as a sentence, with the call's arguments */
} tenon_violation_t;

typedef void tenon_report_sink_t(const tenon_violation_t *violation);

/* Takes the place of stderr, or with NULL gives it back. Any calling thread may run the sink. */
void tenon_report_to(tenon_report_sink_t *sink);

#pragma GCC visibility pop

#endif
