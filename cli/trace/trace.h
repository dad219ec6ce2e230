/* Reads trace files. Nothing in a file is trusted: what is damaged is skipped, with a warning. */
#ifndef TENON_TOOLS_TRACE_H
#define TENON_TOOLS_TRACE_H

#include <sys/types.h>

#include "runtime/layer/values.h"

typedef struct {
    uint64_t offset;
    tenon_block_t header;
} block_t;

/* One file: the calls of one process into one plugin of one family. */
typedef struct {
    char *path;
    int descriptor;
    tenon_header_t header;
    const tenon_description_t *description;
    bool is_live;
    bool is_damaged;
    dev_t device;
    ino_t inode;
    bool has_lost_records; /* to the rings' bound */
    block_t *blocks;       /* records first, by ring and then from the oldest; then objects */
    size_t record_blocks;
    size_t block_count;
    size_t process;  /* its place among the set's processes */
    char host[300];  /* escaped */
    char label[340]; /* "rank 3", or "node:1234" */
} trace_t;

/* In order of rank, host and process. */
typedef struct {
    trace_t *traces;
    size_t count;
    size_t process_count;
} trace_set_t;

/* Adds a trace, or those in a directory. False if the path itself cannot be read. */
bool traces_add(trace_set_t *set, const char *path);
void traces_sort(trace_set_t *set);
void traces_close(trace_set_t *set);

void trace_warn_damaged(trace_t *trace, const char *how);

/* Nanoseconds of Unix time, from 0 to 2^62. */
int64_t trace_time(const trace_t *trace, uint64_t ticks);
int64_t trace_duration(const trace_t *trace, uint64_t from_ticks, uint64_t to_ticks);

/* When the first of the traces began. */
int64_t traces_origin(const trace_set_t *set);

/* Walks the records of some of a trace's blocks, through a small window. */
typedef struct {
    trace_t *trace;
    const block_t *block;
    const block_t *end;
    uint32_t position; /* of the window in the block */
    uint32_t at;       /* in the window */
    uint32_t filled;
    uint64_t window[2048];
} cursor_t;

void cursor_start(cursor_t *cursor, trace_t *trace, size_t first_block, size_t end_block);

/* The next record, which lasts until the one after; NULL at the end. */
const tenon_record_t *cursor_next(cursor_t *cursor);

/* When it last recorded anything. This reads all its records. */
int64_t trace_last_time(trace_t *trace);

static inline bool is_note(const tenon_record_t *record)
{
    return record->status >= TENON_VIOLATION;
}

static inline tenon_args_t record_args(const trace_t *trace, const tenon_record_t *record)
{
    return (tenon_args_t){&trace->description->sites[record->site], record->words,
                          record->size - sizeof *record};
}

static inline uint64_t result_of(tenon_args_t args)
{
    return args.words[args.site->param_count - 1];
}

typedef void object_visitor_t(trace_t *trace, const tenon_object_t *object, void *context);

/* Visits the objects that are open or closed. */
void trace_visit_objects(trace_t *trace, object_visitor_t *visit, void *context);

static inline bool is_open(const tenon_object_t *object)
{
    return (object->state & TENON_STATE_MASK) == TENON_OPEN;
}

static inline bool is_request(const trace_t *trace, const tenon_object_t *object)
{
    return object->kind != TENON_ATTEMPT && trace->description->kinds[object->kind].is_request;
}

static inline tenon_args_t object_args(const trace_t *trace, const tenon_object_t *object)
{
    return (tenon_args_t){&trace->description->sites[object->site], object->words, object->size};
}

/* description.c: NULL if the text is no sound description. Equal texts share one, until
 * descriptions_free. */
const tenon_description_t *description_parse(const char *text, size_t size);
void descriptions_free(void);

/* Zeroed memory. These end the program if there is none. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);

/* Makes room for one more element after `count`, in an array that only this function has grown. */
__attribute__((returns_nonnull)) void *grown(void *array, size_t count, size_t size);

#endif
