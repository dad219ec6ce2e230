/*
 * What a spec says of a family's slots, types and contract. tenon-gen writes it as these constant
 * tables, for the layer and the `tenon` command, and as the text that a trace carries for them.
 */
#ifndef TENON_DESCRIPTION_H
#define TENON_DESCRIPTION_H

#include <stdbool.h>
#include <stdint.h>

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
    bool is_hidden;           /* it may hold a message or a secret, so a trace has zeros for it */
    /* The rest is for suites, and is not in the text. */
    bool is_string;     /* a pointer to char */
    uint32_t length_in; /* the field, counted from 1, that says how many elements are in use */
    int64_t initial;    /* the spec's default */
    const char *was;    /* the name that it had first, if that is another */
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

/* Bit i stands for parameter i. */
typedef uint64_t tenon_param_set_t;

/*
 * Most calls capture nothing but single integers and pointers. Their records are laid out ahead of
 * time, with two words for each capture: its tenon_capture_t, and the value.
 */
typedef struct {
    bool exists;
    uint8_t input_count;
    uint8_t count;
    uint8_t length_in;   /* it holds only while this parameter, counted from 1, is 1 */
    bool is_per_message; /* likewise, while the polled request has one message */
    uint64_t captures[8];
} tenon_short_record_t;

#define TENON_SHORT_INPUT(param, size) (8 | (uint64_t)(size) << 16 | (uint64_t)(param) << 32)
#define TENON_SHORT_OUTPUT(param, size) (TENON_SHORT_INPUT(param, size) | (uint64_t)1 << 40)

/* The part of an output that validation poisons. */
typedef struct {
    uint8_t param;
    uint8_t size;
    bool is_pointer;
    uint32_t offset;
    uint32_t struct_size; /* 0 for a scalar */
} tenon_bait_t;

#define TENON_MAX_BAITS 8

/* One signature of one slot. Its result is the last of its parameters. */
typedef struct {
    const char *name;
    const tenon_param_t *params;
    uint32_t param_count;
    uint32_t traits;
    int64_t ok;   /* the result that means success */
    int64_t busy; /* the result that means "not yet" */

    /* The rest spares a call from searching its parameters, and is not in the text. */
    uint16_t number;
    bool can_retry;
    bool is_plain;     /* nothing is tracked or folded */
    uint8_t done_size; /* of what `done` points to, or 0 if it is no pointer */
    tenon_param_set_t read, written, used, created;
    tenon_param_set_t aliases; /* pointers through which the callee could read an output */
    /* These hold one parameter at most. The subject is what a call polls, closes or first uses. */
    tenon_param_set_t subject, closed, polled, done, retry, messages, offers, joins;
    tenon_short_record_t short_record;
    uint32_t bait_count;
    tenon_bait_t baits[TENON_MAX_BAITS];
} tenon_site_t;

#define TENON_MAX_KINDS 32

typedef struct {
    const char *name;
    bool is_request;
    bool is_loose;   /* some come from elsewhere, so a finished one may turn up again */
    bool is_lasting; /* one may stay open to the end */
    bool cancels;    /* one may be closed while it has open requests */
} tenon_kind_t;

typedef struct {
    const char *family;
    const tenon_type_t *types;
    uint32_t type_count;
    const tenon_site_t *sites;
    uint32_t site_count;
    const tenon_kind_t *kinds;
    uint32_t kind_count;
    const tenon_type_t *result; /* the family's; NULL if it has none that is an integer */
    int64_t ok;
    /* JSON. It is a format that takes `ok` as a long long, which only a compiler may know. */
    const char *text;
} tenon_description_t;

#endif
