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
#define UNROLLED _Pragma("GCC unroll 12")
#define COLD __attribute__((cold, noinline))

static inline unsigned tenon_first_param(tenon_param_set_t set)
{
    return (unsigned)__builtin_ctzll(set);
}

/* What one layer knows of a site, beyond its description. */
typedef struct tenon_site_state {
    bool has_faults;
    bool is_watched;   /* for faults, or by validation */
    bool has_attempts; /* ever, so that there may be one to end */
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

#define TENON_FOLD_BITS 12
#define TENON_FOLD_PLACES (1u << TENON_FOLD_BITS)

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
    bool is_lost;           /* somebody has cut it short, and its mappings are plain memory now */
    tenon_header_t *header; /* NULL until the first call, and if the file cannot be made */
    uint32_t block_size;
    uint32_t blocks_per_ring;
    uint64_t size;
    tenon_mapping_t *mappings;
} tenon_file_t;

typedef struct {
    bool uses_tsc;
    uint64_t origin_ticks;
    uint64_t origin_monotonic;
    pthread_t heart;
    uint32_t pulse; /* a futex, with the state of that thread */
} tenon_clock_t;

#define TENON_BUCKET_BITS 16

typedef struct {
    tenon_object_t *buckets[1 << TENON_BUCKET_BITS];
    tenon_block_t *block; /* where new objects come from */
    uint32_t count;
    bool is_incomplete; /* some object went untracked */
} tenon_objects_t;

#define TENON_MAX_COMMS 4096

typedef struct {
    uint32_t count;
    tenon_block_t *blocks[TENON_MAX_COMMS];
} tenon_comms_t;

typedef struct tenon_fault tenon_fault_t;

struct tenon_tracer {
    pthread_key_t thread_key;
    bool validates;
    bool aborts;
    bool is_brief; /* see tenon_record_only_collectives */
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
    tenon_comms_t comms;
    tenon_site_state_t states[];
};

static inline uint64_t tenon_hash_word(uint64_t word)
{
    return word * 0x9e3779b97f4a7c15u;
}

/* Some interfaces pass small numbers in place of a pointer. */
static inline bool tenon_is_address(uint64_t word)
{
    return word >= 4096;
}

static inline void *tenon_as_address(uint64_t word)
{
    return (void *)(uintptr_t)word;
}

static inline unsigned tenon_result_index(const tenon_site_t *site)
{
    return site->param_count - 1;
}

/* The value that a parameter holds or, if it has a target, points to. */
static ALWAYS_INLINE uint64_t tenon_value_of(const tenon_site_t *site, const uint64_t *words,
                                             unsigned index)
{
    const tenon_type_t *target = site->params[index].target;
    uint64_t word = words[index];
    if (!target)
        return word;
    return LIKELY(tenon_is_address(word)) ? tenon_load_word(target, tenon_as_address(word)) : 0;
}

/* For a poll. */
static ALWAYS_INLINE bool tenon_found_nothing(const tenon_site_t *site, const uint64_t *words)
{
    uint64_t result = words[tenon_result_index(site)];
    if (site->traits & TENON_HAS_BUSY)
        return (int64_t)result == site->busy;
    return LIKELY(!tenon_is_error(site, result)) &&
           !(site->done && tenon_value_of(site, words, tenon_first_param(site->done)));
}

/* How many elements a parameter points to. */
static inline uint64_t tenon_length_of(const tenon_param_t *param, const uint64_t *words)
{
    if (!param->length_in)
        return param->length ? param->length : 1;
    int64_t length = (int64_t)words[param->length_in - 1];
    return length > 0 ? (uint64_t)length : 0;
}

#pragma GCC visibility pop

#endif
