/*
 * A trace file, as the runtime writes it and `tenon trace` reads it. Integers are little-endian.
 *
 *   header | description, as JSON | block | block | ...
 *
 * A block holds either records or objects. Each thread fills its own blocks of records, and reuses
 * the oldest when it has its share. Objects are updated in place, so they outlast the records.
 */
#ifndef TENON_TRACE_FORMAT_H
#define TENON_TRACE_FORMAT_H

#include <stdint.h>

#define TENON_TRACE_MAGIC "TENONTRC"
#define TENON_TRACE_FORMAT 1
#define TENON_TRACE_SUFFIX ".tenon"

#define TENON_NO_RANK (-1)

/* The writer holds a flock on the file for as long as it lives. */
typedef struct {
    char magic[8];
    uint32_t format;
    uint32_t description_size;
    uint32_t first_block; /* its offset */
    uint32_t block_size;
    uint32_t block_count;
    uint32_t pid;
    int32_t rank;
    int32_t rank_count;
    uint32_t version; /* of the newest table that the plugin has */
    uint32_t is_stopped;
    /* A stamp of t ticks was taken at origin_ns + (t - origin_ticks) * ns_per_tick, Unix time. */
    uint64_t origin_ticks;
    uint64_t origin_ns;
    double ns_per_tick;
    char host[72];
    char program[32];
} tenon_header_t;

#define TENON_BLOCK_OF_RECORDS 0x53434552u /* "RECS" */
#define TENON_BLOCK_OF_OBJECTS 0x534a424fu /* "OBJS" */

typedef struct tenon_block {
    uint32_t magic;
    uint32_t used;   /* bytes after this header; raised only once they are complete */
    uint64_t serial; /* rises with each block that a ring starts */
    uint32_t ring;
    uint32_t thread;
    uint32_t running; /* calls that will still write here */
    char thread_name[20];
    uint64_t unused[2];
} tenon_block_t;

#define TENON_RECORD_MARK 0x7e
#define TENON_MAX_RECORD 2048

typedef enum {
    TENON_RUNNING = 1,
    TENON_RETURNED,
    TENON_IDLE, /* it returned "not yet", `count` times so far */
    /* The last two are notes, with a string in place of words. */
    TENON_VIOLATION,
    TENON_REFUSAL,
} tenon_status_t;

#define TENON_NO_SITE 0xffff

/* A word for each parameter follows, and then captures. */
typedef struct tenon_record {
    uint8_t mark;
    uint8_t status;
    uint16_t size; /* of everything; a multiple of 8 */
    uint16_t site;
    uint8_t is_injected;
    uint8_t stamp_mask; /* an idle poll sets `last` when these bits of `count` are zero */
    uint64_t start;
    uint64_t end;   /* of the first call */
    uint64_t count; /* of calls folded into this record */
    uint64_t last;  /* when the latest of them returned */
    /* For a poll of a known request: when and by what that was posted. */
    uint64_t posted;
    uint32_t posted_by;
    uint32_t unused;
    uint64_t words[];
} tenon_record_t;

/* A copy of the memory behind one parameter. */
typedef struct tenon_capture {
    uint16_t room; /* bytes that follow; a multiple of 8 */
    uint16_t size; /* how many of them are filled */
    uint8_t param;
    uint8_t is_output;
    uint8_t is_filled;
    uint8_t is_cut;
    uint64_t data[];
} tenon_capture_t;

/* The low bits of an object's state. The others count the uses of its place. */
typedef enum {
    TENON_FREE,
    TENON_CLAIMED,
    TENON_OPEN,
    TENON_CLOSED,
    TENON_STATE_MASK = 3,
} tenon_state_t;

/* An object of this kind is a call that is being retried or, with no polls, a first connect. */
#define TENON_ATTEMPT 0xffff

typedef enum {
    TENON_UNLINKED,
    TENON_OFFERED,
    TENON_ACCEPTED, /* made from an offered handle */
    TENON_JOINED,
} tenon_side_t;

/* A handle, a request or an attempt. */
typedef struct tenon_object {
    uint64_t state;
    uint64_t value;
    struct tenon_object *next; /* the pointers mean nothing to a reader */
    uint16_t kind;
    uint16_t site;      /* that created it */
    uint16_t closed_by; /* likewise */
    uint16_t size;      /* of `words`, in bytes */
    uint32_t order;     /* among open objects of the same value; the newest is highest */
    uint8_t side;
    uint8_t is_shared; /* another open object has had the same value */
    uint8_t is_stalled;
    uint8_t is_broken; /* a call on it has failed */
    uint64_t polls;
    uint64_t polled; /* when */
    uint32_t messages;
    uint32_t is_owner;
    struct tenon_object *owner;
    uint64_t owner_state;
    uint64_t owner_value;
    uint64_t link; /* a digest of the connection's name, equal at both ends */
    uint64_t created;
    /* A handle counts the messages posted on it. A request has the count that it brought. */
    uint64_t sends;
    uint64_t receives;
    uint64_t words[33]; /* the creating call: its words, and the captures that fit */
} tenon_object_t;

_Static_assert(sizeof(tenon_header_t) == 176 && sizeof(tenon_block_t) == 64 &&
                   sizeof(tenon_record_t) == 56 && sizeof(tenon_capture_t) == 8 &&
                   sizeof(tenon_object_t) == 384,
               "a change of layout needs a new format number");

#endif
