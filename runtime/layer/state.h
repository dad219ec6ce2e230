/* The state of a layer, which the files of the runtime share. It comes before any other header. */
#ifndef TENON_STATE_H
#define TENON_STATE_H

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

static inline unsigned first_param(tenon_param_set_t set)
{
    return (unsigned)__builtin_ctzll(set);
}

static inline tenon_param_set_t other_params(tenon_param_set_t set)
{
    return set & (set - 1);
}

/* What one layer knows of a site, beyond its description. */
typedef struct tenon_site_state {
    bool has_faults;
    bool has_attempts;   /* ever, so that there may be one to end */
    bool is_only_traced; /* neither validated nor faulted */
    bool is_plain;       /* and nothing is tracked or folded either */
    uint32_t reports[TENON_RULE_COUNT];
} tenon_site_state_t;

/* The record that further idle calls with this site and key are counted in. */
typedef struct {
    const tenon_site_t *site; /* NULL in an empty place */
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
    const tenon_description_t *description;
    uint32_t request_kinds;
    int newest_version;
    tenon_fault_t *faults;
    tenon_thread_t *threads;
    uint32_t ring_count;
    tenon_tracer_t *next;
    tenon_file_t file;
    tenon_objects_t objects;
    tenon_site_state_t states[];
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

static inline unsigned result_index(const tenon_site_t *site)
{
    return site->param_count - 1;
}

/* The value that a parameter holds or, if it has a target, points to. */
static inline uint64_t value_of(const tenon_call_t *call, unsigned index)
{
    const tenon_type_t *target = call->site->params[index].target;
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

#pragma GCC visibility pop

#endif
