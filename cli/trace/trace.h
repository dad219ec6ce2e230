/* Reads trace files. Nothing in a file is trusted: what is damaged is skipped, with a warning. */
#ifndef TENON_TOOLS_TRACE_H
#define TENON_TOOLS_TRACE_H

#include <sys/types.h>

#include "runtime/layer/values.h"

#define MILLISECOND INT64_C(1000000)

typedef struct {
    uint64_t offset;
    tenon_block_t header;
} block_t;

/* One file: the calls of one process into one plugin of one family. */
typedef struct {
    char *path;
    int descriptor;
    tenon_header_t header; /* with the rank and the clock put right, once the set is arranged */
    const tenon_description_t *description;
    bool is_live;
    bool is_frozen; /* live, but its process does not run */
    bool is_stale;  /* live on another machine, and the file does not show that */
    bool is_damaged;
    bool is_aligned; /* its machine's clock has been checked against another */
    dev_t device;
    ino_t inode;
    bool has_lost_records; /* to the rings' bound */
    block_t
        *blocks; /* records, by ring and then from the oldest; then objects; then communicators */
    size_t record_blocks;
    size_t first_comm;
    size_t block_count;
    size_t run;      /* counted from 1 */
    size_t process;  /* its place among the set's processes */
    char host[300];  /* escaped */
    char label[340]; /* "rank 3", or "node:1234" */
} trace_t;

/* In order of rank, host and process. */
typedef struct {
    trace_t *traces;
    size_t count;
    size_t process_count;
    int64_t *lost_files; /* when each was last written: it is empty, or cannot be read */
    size_t lost_count;
    size_t run_count; /* of all that were found */
    int64_t read_at;  /* the time of day before anything but headers was read */
} trace_set_t;

/* Adds a trace, or those in a directory. False if the path itself cannot be read. */
bool traces_add(trace_set_t *set, const char *path);
void traces_close(trace_set_t *set);

/* For runs.c. */
void trace_list_blocks(trace_t *trace);
void trace_close(trace_t *trace);

#define NEWEST_RUN 0
#define ALL_RUNS SIZE_MAX

/* runs.c: makes the set ready for a view, and keeps one run. False if there is no such run. */
bool traces_arrange(trace_set_t *set, size_t run);

/* clocks.c: shifts the traces whose wall clocks can be shown to be off. */
void traces_align(trace_set_t *set);
void traces_align_by_comms(trace_set_t *set); /* once their blocks are listed */
int64_t time_of_day(void);

/* Why the trace lacks something, as the end of a sentence; NULL if it is whole. */
const char *trace_flaw(const trace_t *trace);

static inline int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline int compare_times(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* qsort, also for an array that is NULL. */
void sort(void *array, size_t count, size_t size, int (*compare)(const void *, const void *));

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

/* Visits the objects that are open or closed, but none that was abandoned. */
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

/* Reads part of a block, from after its header. Gives how much there was. */
size_t trace_read(trace_t *trace, const block_t *block, void *to, size_t position, size_t size);

/* description.c: NULL if the text is no sound description. Equal texts share one, until
 * descriptions_free. */
const tenon_description_t *description_parse(const char *text, size_t size);
void descriptions_free(void);

/* Zeroed memory. These end the program if there is none. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);

/* Makes room for one more element after `count`, in an array that only this function has grown. */
__attribute__((returns_nonnull)) void *grown(void *array, size_t count, size_t size);

#endif
