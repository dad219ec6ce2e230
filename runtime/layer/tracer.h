/* What the files of the runtime share. Each includes this first. */
#ifndef TENON_TRACER_H
#define TENON_TRACER_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "values.h"

#pragma GCC visibility push(hidden)

/* The structs of a trace are plain C, so atomicity belongs to the access. */
#define PEEK(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define POKE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define RELEASE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define INCREMENT(place) __atomic_add_fetch(&(place), 1, __ATOMIC_RELAXED)
#define SWAP_IF(place, expected, value)                                                            \
    __atomic_compare_exchange_n(&(place), expected, value, false, __ATOMIC_ACQ_REL,                \
                                __ATOMIC_ACQUIRE)

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))

/* Bit i stands for parameter i. */
typedef uint64_t param_set_t;

static inline unsigned first_param(param_set_t set)
{
    return (unsigned)__builtin_ctzll(set);
}

static inline param_set_t other_params(param_set_t set)
{
    return set & (set - 1);
}

#define MAX_CELLS 8

/*
 * Most calls capture nothing but single integers and pointers. Their records are laid out ahead of
 * time: each capture is a cell of two words.
 */
typedef struct {
    bool exists;
    uint8_t input_count;
    uint8_t count;
    uint8_t length_in;   /* it holds only while this parameter, counted from 1, is 1 */
    bool is_per_message; /* likewise, while the polled request has one message */
    uint16_t size;
    uint64_t cells[MAX_CELLS]; /* each a tenon_capture_t */
} tenon_layout_t;

/* The part of an output that validation poisons. */
typedef struct {
    uint8_t param;
    uint8_t size;
    bool is_pointer;
    uint32_t offset;
    uint32_t struct_size; /* 0 for a scalar */
} tenon_bait_t;

/* A site, digested once so that a call need not search its parameters. */
typedef struct tenon_plan {
    tenon_site_t site;
    uint16_t number;
    uint8_t result;
    bool has_faults;
    bool can_retry;
    bool has_attempts;   /* ever, so that there may be one to end */
    bool is_only_traced; /* neither validated nor faulted */
    bool is_plain;       /* and nothing is tracked or folded either */
    uint8_t done_size;   /* of what `done` points to, or 0 if it is no pointer */
    param_set_t read, written, used, created;
    param_set_t aliases; /* pointers through which the callee could read an output */
    /* These hold one parameter at most. */
    param_set_t subject, closed, polled, done, retry, messages, offers, joins;
    tenon_layout_t layout;
    uint32_t bait_count;
    tenon_bait_t baits[TENON_MAX_CHECKED];
    uint32_t reports[TENON_RULE_COUNT];
} tenon_plan_t;

/* The record that further idle calls with this site and key are counted in. */
typedef struct {
    const tenon_plan_t *plan; /* NULL in an empty place */
    uint64_t key;
    tenon_record_t *record;
    tenon_capture_t *outputs;
    tenon_block_t *block;
    uint64_t block_serial;
    tenon_object_t *object;
    uint64_t object_state;
} tenon_fold_t;

#define FOLD_BITS 12
#define FOLD_PLACES (1u << FOLD_BITS)

/* A ring of records and the one thread that writes it. When that ends, another takes it over. */
typedef struct tenon_thread {
    tenon_block_t *block; /* the one being filled; NULL if nothing is recorded */
    uint32_t room;        /* for records in a block */
    uint32_t fold_count;
    tenon_fold_t *folds;
    bool is_inherited; /* this is a child of fork, and the ring is its parent's */
    bool handover;     /* released after each call, acquired by the next owner */
    bool cannot_grow;
    uint32_t id;
    uint32_t ring;
    uint64_t serial;
    struct tenon_thread *next;
    uint32_t block_count;
    tenon_block_t *blocks[];
} tenon_thread_t;

typedef struct tenon_mapping {
    void *address;
    size_t size;
    struct tenon_mapping *next;
} tenon_mapping_t;

typedef struct {
    char *directory; /* NULL if there is to be no trace */
    char path[PATH_MAX];
    bool was_tried;
    tenon_header_t *header; /* NULL until the first call, and if the file cannot be made */
    uint32_t block_size;
    uint32_t blocks_per_ring;
    uint32_t next_block;
    tenon_mapping_t *mappings;
} tenon_file_t;

typedef struct {
    bool uses_tsc;
    uint64_t due; /* when to measure the rate again */
    uint64_t origin_ticks;
    uint64_t origin_monotonic;
} tenon_clock_t;

#define BUCKET_BITS 12

typedef struct {
    tenon_object_t *buckets[1 << BUCKET_BITS];
    tenon_block_t *block; /* where new objects come from */
    uint32_t count;
    bool is_incomplete; /* some object went untracked */
} tenon_objects_t;

typedef struct tenon_fault tenon_fault_t;

struct tenon_tracer {
    pthread_key_t thread_key;
    bool validates;
    bool aborts;
    bool is_finished;
    tenon_clock_t clock;
    const tenon_schema_t *schema;
    uint32_t request_kinds;
    int newest_version;
    tenon_fault_t *faults;
    tenon_thread_t *threads;
    uint32_t ring_count;
    tenon_tracer_t *next;
    tenon_file_t file;
    tenon_objects_t objects;
    tenon_plan_t plans[];
};

static inline uint64_t hash_word(uint64_t word)
{
    return word * 0x9e3779b97f4a7c15u;
}

/* Some interfaces pass small numbers in place of a pointer. */
static inline bool is_address(uint64_t word)
{
    return word >= 4096;
}

static inline void *as_address(uint64_t word)
{
    return (void *)(uintptr_t)word;
}

/* The value that a parameter holds or, if it has a target, points to. */
static inline uint64_t value_of(const tenon_call_t *call, unsigned index)
{
    const tenon_type_t *target = call->plan->site.params[index].target;
    uint64_t word = call->words[index];
    if (!target)
        return word;
    return is_address(word) ? tenon_load_word(target, as_address(word)) : 0;
}

/* How many elements a parameter points to. */
static inline uint64_t length_of(const tenon_param_t *param, const uint64_t *words)
{
    if (!param->length_in)
        return param->length ? param->length : 1;
    int64_t length = (int64_t)words[param->length_in - 1];
    return length > 0 ? (uint64_t)length : 0;
}

/* tracer.c. The lock covers what is rare: a new thread, a new place for an object, fork. */
void tenon_lock_tracers(void);
void tenon_unlock_tracers(void);
tenon_thread_t *tenon_attach(tenon_tracer_t *tracer);
const tenon_schema_t *tenon_declared(void);
int tenon_launcher_rank(int *rank_count);
__attribute__((format(printf, 1, 2))) void tenon_say(const char *format, ...);

static inline tenon_thread_t *this_thread(tenon_tracer_t *tracer)
{
    tenon_thread_t *thread = pthread_getspecific(tracer->thread_key);
    return LIKELY(thread) ? thread : tenon_attach(tracer);
}

/* clock.c */
void tenon_clock_start(tenon_tracer_t *tracer);
void tenon_clock_measure(tenon_tracer_t *tracer);
uint64_t tenon_clock_ns(clockid_t clock);

static inline uint64_t read_ticks(const tenon_clock_t *clock)
{
#ifdef __x86_64__
    if (LIKELY(clock->uses_tsc))
        return __builtin_ia32_rdtsc();
#endif
    (void)clock;
    return tenon_clock_ns(CLOCK_MONOTONIC);
}

static inline void keep_clock_true(tenon_tracer_t *tracer, uint64_t now)
{
    if (UNLIKELY(now > PEEK(tracer->clock.due)))
        tenon_clock_measure(tracer);
}

static inline uint64_t stamp(tenon_tracer_t *tracer)
{
    uint64_t now = read_ticks(&tracer->clock);
    keep_clock_true(tracer, now);
    return now;
}

/* file.c */
bool tenon_file_configure(tenon_file_t *file, tenon_text_t *error);
void tenon_file_create(tenon_tracer_t *tracer);
tenon_block_t *tenon_file_grow(tenon_file_t *file, uint32_t magic);
tenon_block_t *tenon_private_block(tenon_file_t *file);
void tenon_file_disown(tenon_file_t *file);
void tenon_file_release(tenon_file_t *file);

/* plan.c */
tenon_plan_t tenon_make_plan(const tenon_site_t *site, unsigned number);

/* schema.c */
bool tenon_write_schema(FILE *out, const tenon_schema_t *schema);

/* ring.c */
bool tenon_next_block(tenon_tracer_t *tracer, tenon_thread_t *thread);
void tenon_note(tenon_tracer_t *tracer, tenon_status_t status, unsigned site, const char *text);
void tenon_add_fold(const tenon_call_t *call, uint64_t key);
void tenon_drop_fold(tenon_thread_t *thread, tenon_fold_t *fold);

/* capture.c: both give the end of what they wrote, which is never past `limit`. */
char *tenon_capture_inputs(const tenon_call_t *call, char *at, const char *limit);
char *tenon_reserve_outputs(const tenon_call_t *call, char *at, const char *limit);
void tenon_capture_outputs(const tenon_call_t *call);
uint64_t tenon_digest(const void *bytes, size_t size);

/* objects.c */
void tenon_track_outcome(tenon_call_t *call, bool has_failed);
void tenon_track_attempt(tenon_call_t *call, uint64_t key);
void tenon_track_joining(tenon_call_t *call);
bool tenon_end_attempt(tenon_call_t *call, uint64_t key);

/* validate.c */
void tenon_explain_stranger(const tenon_call_t *call, unsigned index, uint64_t value);
void tenon_check_in_flight(const tenon_call_t *call);
void tenon_take_back_poison(const tenon_call_t *call, unsigned index);
void tenon_check_failure(const tenon_call_t *call, uint64_t result);
void tenon_check_leaks(tenon_tracer_t *tracer);

/* fault.c */
bool tenon_faults_configure(tenon_tracer_t *tracer, tenon_text_t *error);
void tenon_faults_apply(tenon_call_t *call);
void tenon_faults_release(tenon_tracer_t *tracer);

#pragma GCC visibility pop

#endif
