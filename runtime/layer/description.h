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
    bool is_followed;         /* a trace has the string that it points to */
    /* An arm of a tagged union is in use only while the tag has one of these values. */
    bool is_arm;
    const int64_t *when;
    uint32_t when_count;
    /* The field, counted from 1, that is the tag of this arm or of those in it; else it is outside.
     */
    uint32_t tag_in;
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
    uint32_t tag_in;    /* likewise, the one that chooses among the target's arms */
} tenon_param_t;

#define TENON_MAX_PARAMS 64

/* Bit i stands for parameter i. */
typedef uint64_t tenon_param_set_t;

/* The part of an output that validation poisons. */
typedef struct {
    uint8_t param;
    uint8_t size;
    bool is_pointer;
    uint32_t offset;
    uint32_t struct_size; /* 0 for a scalar */
} tenon_bait_t;

#define TENON_MAX_BAITS 8

/* An argument, or a field of the struct that it points to. */
typedef struct {
    const tenon_type_t *type; /* NULL if this version has no such thing */
    uint8_t param;
    bool is_behind;
    uint32_t offset;
} tenon_place_t;

typedef enum {
    TENON_COMMUNICATOR, /* the handle that the call creates is one */
    TENON_COLLECTIVE,
    TENON_TRANSFER,
} tenon_event_kind_t;

/* What a call may mean for a communicator. docs/contracts.md explains each place. */
typedef struct {
    tenon_event_kind_t kind;
    bool is_early;
    tenon_place_t tag; /* it has to hold `when` */
    int64_t when;
    tenon_place_t id, rank, size, operation, number, count, type, root, peer, replayed;
    const char *send;
    const char *type_prefix;
} tenon_event_t;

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
    tenon_param_set_t read, written, used, created;
    tenon_param_set_t requests; /* those of `created` that are no handles */
    tenon_param_set_t aliases;  /* pointers through which the callee could read an output */
    /* These hold one parameter at most. The subject is what a call polls, closes or first uses. */
    tenon_param_set_t subject, closed, polled, done, retry, messages, offers, joins;
    tenon_param_set_t sizes; /* where a poll puts the size of each message */
    const tenon_event_t *events;
    uint32_t event_count;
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
