/*
 * The runtime as <family>_layers.c sees it. A layer describes its slots in constant tables, and
 * brackets each call with tenon_enter and tenon_leave. Everything else happens behind those two.
 */
#ifndef TENON_LAYER_H
#define TENON_LAYER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#pragma GCC visibility push(hidden)

/* Traces store the numbers of the next three enums: append to them, never renumber. */

typedef enum {
    TENON_VOID,
    TENON_SIGNED,
    TENON_UNSIGNED,
    TENON_BOOL,
    TENON_CHAR,
    TENON_FLOAT,
    TENON_POINTER,
    TENON_ENUM,   /* its members are all the values it may have */
    TENON_STRUCT, /* its members are fields; with none, it is shown as bytes */
} tenon_form_t;

typedef enum {
    /* Which memory behind a pointer is recorded, and how. */
    TENON_READ = 1 << 0,    /* before the call */
    TENON_WRITTEN = 1 << 1, /* after it, if it succeeded */
    TENON_GUESSED = 1 << 2, /* the spec does not promise that it can be read */
    TENON_CHECKED = 1 << 3, /* a call that succeeds has to write it */
    /* What the call does to the handle or request. */
    TENON_USES = 1 << 4,
    TENON_CREATES = 1 << 5,
    TENON_CLOSES = 1 << 6,
    TENON_POLLED = 1 << 7,
    /* What the value says about the call. */
    TENON_DONE = 1 << 8,  /* not zero: the poll found its work finished */
    TENON_RETRY = 1 << 9, /* zero: nothing happened, and the caller will try again */
    TENON_BYTES = 1 << 10,
    TENON_SENDS = 1 << 11,    /* with TENON_BYTES: each element is a message to the peer */
    TENON_RECEIVES = 1 << 12, /* likewise, from the peer */
    TENON_OFFERS = 1 << 13,   /* the call fills this buffer with the name of a connection */
    TENON_JOINS = 1 << 14,    /* the call finds that name here */
} tenon_role_t;

typedef enum {
    TENON_HAS_OK = 1 << 0,
    TENON_HAS_BUSY = 1 << 1,
    TENON_POLL = 1 << 2,
    TENON_CALLBACK = 1 << 3, /* the plugin calls the host */
} tenon_trait_t;

typedef struct tenon_type tenon_type_t;

/* A field of a struct, or a named value of an integer type. */
typedef struct {
    const char *name;
    int64_t value;            /* for a field, its offset */
    const tenon_type_t *type; /* of a field, or of its elements */
    uint32_t size;            /* of the whole field */
} tenon_item_t;

struct tenon_type {
    tenon_form_t form;
    uint32_t size;
    const tenon_item_t *items;
    uint32_t item_count;
};

/* Each argument travels as one 64-bit word. That of a struct is its address. */
typedef struct {
    const char *name;
    const tenon_type_t *type;
    const tenon_type_t *target; /* what it points to, if that is recorded */
    uint32_t roles;
    uint32_t kinds;     /* bit k: it may be an object of the family's kind k */
    uint32_t length;    /* of the target in elements, if constant */
    uint32_t length_in; /* or else the parameter that gives it, counted from 1 */
} tenon_param_t;

#define TENON_MAX_PARAMS 64

/* One signature of one slot. Its result is the last of its parameters. */
typedef struct {
    const char *name;
    const tenon_param_t *params;
    uint32_t param_count;
    uint32_t traits;
    int64_t ok;   /* the result that means success */
    int64_t busy; /* the result that means "not yet" */
} tenon_site_t;

#define TENON_MAX_KINDS 32

typedef struct {
    const char *name;
    bool is_request;
    bool is_loose;   /* some come from elsewhere, so a finished one may turn up again */
    bool is_lasting; /* one may stay open to the end */
} tenon_kind_t;

typedef struct tenon_schema {
    const char *family;
    const tenon_site_t *sites;
    uint32_t site_count;
    const tenon_kind_t *kinds;
    uint32_t kind_count;
    struct tenon_schema *next; /* the library's other families */
} tenon_schema_t;

/* The layer of one ladder. */
typedef struct tenon_tracer tenon_tracer_t;

#define TENON_MAX_CHECKED 8

/* A call in progress. It lives on the wrapper's stack and belongs to the runtime. */
typedef struct {
    tenon_tracer_t *tracer;
    const struct tenon_plan *plan;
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
    bool has_cells;
    unsigned poisoned;
    struct {
        uint64_t bytes, digest;
    } saved[TENON_MAX_CHECKED];
} tenon_call_t;

/* Makes a family known before any layer starts, so that TENON_FAULT can be checked against all. */
void tenon_declare(tenon_schema_t *schema);

/* Reads the environment. Gives NULL if it asks for nothing, or is wrong: then `error` says how. */
tenon_tracer_t *tenon_tracer_start(const tenon_schema_t *schema, char *error, size_t error_size);
void tenon_tracer_wrapped(tenon_tracer_t *tracer, int version);
void tenon_tracer_refused(tenon_tracer_t *tracer, int version, const char *slot,
                          const char *reason);
void tenon_tracer_stop(tenon_tracer_t *tracer); /* at exit it stays usable, for other threads */

/* False means that the call is not to be made: the last word holds an injected result. */
bool tenon_enter(tenon_call_t *call, tenon_tracer_t *tracer, unsigned site, uint64_t *words);
void tenon_leave(tenon_call_t *call);

/*
 * The same for a site with TENON_POLL, with a short cut for one more poll that finds nothing. The
 * wrapper knows its own types, so it supplies the word of the call's subject (or 0), and says if
 * the poll surely found nothing.
 */
bool tenon_enter_poll(tenon_call_t *call, tenon_tracer_t *tracer, unsigned site, uint64_t *words,
                      uint64_t subject);
void tenon_leave_poll(tenon_call_t *call, bool is_idle);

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

typedef void tenon_report_sink_t(tenon_rule_t rule, const char *slot, const char *report);

/* Takes the place of stderr, or with NULL gives it back. Any calling thread may run the sink. */
void tenon_report_to(tenon_report_sink_t *sink);

#pragma GCC visibility pop

#endif
