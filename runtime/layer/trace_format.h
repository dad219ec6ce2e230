/*
 * A trace file, as the runtime writes it and `tenon trace` reads it. Integers are little-endian.
 *
 *   header | description, as JSON | block | block | ...
 *
 * A block holds records, objects or one communicator. Each thread fills its own blocks of records,
 * and reuses the oldest when it has its share. The others are updated in place, so they outlast the
 * records.
 *
 * Format 2 only added to format 1: fields at the end of the header and of an object, a size for
 * each block, and communicators. To read format 1, take zero for what it lacks.
 */
#ifndef TENON_TRACE_FORMAT_H
#define TENON_TRACE_FORMAT_H

#include <stdint.h>

#define TENON_TRACE_MAGIC "TENONTRC"
#define TENON_TRACE_FORMAT 2
#define TENON_TRACE_SUFFIX ".tenon"

#define TENON_NO_RANK (-1)

/* What a trace lacks, because its disk was full or a table was. */
typedef enum {
    TENON_SHORT_RING = 1 << 0,   /* a thread keeps fewer of its records than it should */
    TENON_LOST_CALLS = 1 << 1,   /* a thread keeps none */
    TENON_LOST_OBJECTS = 1 << 2, /* handles, requests or communicators are missing */
} tenon_loss_t;

#define TENON_HEARTBEAT_NS 100000000

/*
 * The writer holds a flock on the file for as long as it lives. A writer that has no room even for
 * this header leaves the file empty.
 */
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
    /* Digests, each zero if unknown. */
    uint64_t process; /* differs even where host name and pid are equal, as in containers */
    uint64_t machine; /* equal where CLOCK_MONOTONIC is the same clock */
    uint64_t launch;  /* of the launcher's name for the job, and its count of restarts */
    uint64_t origin_monotonic;
    uint64_t heartbeat; /* the latest stamp at which the process was running */
    uint32_t losses;
    uint32_t parent; /* its pid, or zero if unknown */
} tenon_header_t;

#define TENON_HEADER_SIZE_IN_1 176

#define TENON_BLOCK_OF_RECORDS 0x53434552u /* "RECS" */
#define TENON_BLOCK_OF_OBJECTS 0x534a424fu /* "OBJS" */
#define TENON_BLOCK_OF_COMM 0x4d4d4f43u    /* "COMM" */
#define TENON_BLOCK_UNIT 4096u

typedef struct tenon_block {
    uint32_t magic;
    uint32_t used;   /* bytes after this header; raised only once they are complete */
    uint64_t serial; /* rises with each block that a ring starts */
    uint32_t ring;
    uint32_t thread;
    uint32_t running; /* calls that will still write here */
    char thread_name[20];
    uint32_t size; /* a multiple of TENON_BLOCK_UNIT; zero stands for the header's block_size */
    uint32_t unused[3];
} tenon_block_t;

#define TENON_RECORD_MARK 0x7e
#define TENON_MAX_RECORD 2048
#define TENON_MAX_STRING 128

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

/*
 * A copy of the memory behind one parameter. The strings that a struct points to follow it, and
 * the copy has their offsets in `data` in place of their addresses.
 */
typedef struct tenon_capture {
    uint16_t room; /* bytes that follow; a multiple of 8 */
    uint16_t size; /* how many of them are filled */
    uint8_t param;
    uint8_t is_output;
    uint8_t is_filled;
    uint8_t is_cut;
    uint64_t data[];
} tenon_capture_t;

/* The low bits of an object's state. The others number its place, and the uses of that. */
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

/*
 * A handle, a request or an attempt. The last two are abandoned, whatever their own state says,
 * once no object has their `owner_state` any more.
 */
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
    uint8_t is_excused; /* it may be closed with requests in flight */
    uint64_t polls;
    uint64_t polled; /* when */
    uint32_t messages;
    uint32_t open_requests; /* counted only for validation */
    struct tenon_object *owner;
    uint64_t owner_state;
    uint64_t owner_value;
    uint64_t link; /* a digest of the connection's name, equal at both ends */
    uint64_t created;
    /* A handle counts the messages posted on it. A request has the count that it brought. */
    uint64_t sends;
    uint64_t receives;
    uint64_t words[33]; /* the creating call: its words, and the captures that fit */
    uint64_t closed;    /* when, for a handle */
    uint64_t failed;    /* when a call first failed to move messages on it, or to connect */
    uint16_t failed_in;
    uint16_t unused[15];
    uint32_t copies; /* further open handles of this value, which have no place of their own */
    uint32_t keeper; /* the only ring, counted from 1, that may claim this place; zero for any */
    struct tenon_comm *comm;
} tenon_object_t;

#define TENON_OBJECT_SIZE_IN_1 384

#define TENON_HISTORY 1024
#define TENON_COMM_NAMES 48
#define TENON_UNKNOWN_NAME 0

/* A collective, a send or a receive that a rank has started. */
typedef struct {
    uint64_t started;
    uint64_t count; /* of elements */
    /* The host's number for a collective. For the others, how many there were with this peer. */
    uint64_t number;
    int32_t rank;      /* the root, or the peer */
    uint8_t operation; /* both are places in the communicator's `names` */
    uint8_t type;
    uint16_t digest; /* of this collective and all before it */
} tenon_operation_t;

/* The latest of each. A place is free while both numbers are zero. */
typedef struct {
    tenon_operation_t send;
    tenon_operation_t receive;
} tenon_peer_t;

typedef struct {
    char text[24];
    uint64_t digest;
    uint64_t next_number; /* of the collectives of this name */
} tenon_name_t;

/* One rank's part in a communicator. */
typedef struct tenon_comm {
    uint64_t id;
    int32_t rank;
    int32_t size; /* zero if the host does not say */
    uint64_t opened;
    uint64_t closed;
    uint64_t collectives; /* started so far; the nth is at history[n % TENON_HISTORY] */
    /* Calls that the host has announced since it last started anything, and the first of them. */
    tenon_operation_t announced;
    uint32_t announcements;
    uint8_t announced_transfer;
    uint8_t is_replayed; /* from a graph, which the host reports on some ranks only */
    uint8_t has_lost_peers;
    uint8_t name_count;
    uint32_t peer_count;
    uint32_t unused;
    tenon_name_t names[TENON_COMM_NAMES];
    tenon_operation_t history[TENON_HISTORY];
    tenon_peer_t peers[];
} tenon_comm_t;

_Static_assert(sizeof(tenon_header_t) == 224 && sizeof(tenon_block_t) == 64 &&
                   sizeof(tenon_record_t) == 56 && sizeof(tenon_capture_t) == 8 &&
                   sizeof(tenon_object_t) == 448 && sizeof(tenon_comm_t) == 34776,
               "a change of layout needs a new format number");

#endif
