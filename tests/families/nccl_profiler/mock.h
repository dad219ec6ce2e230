/* A profiler and a host of each version. They meet the tests in structs that all versions share. */
#ifndef TESTS_FAMILIES_NCCL_PROFILER_MOCK_H
#define TESTS_FAMILIES_NCCL_PROFILER_MOCK_H

#include "nccl_profiler.h"

enum {
    NEWEST = 8,
    MOST_EVENTS = 64,
};

/* An event's handle points to its record. v1's numbers go by the position of each name. */
typedef struct event {
    uint64_t type;
    void *context;
    struct event *parent, *group;
    int rank;
    const char *name, *func, *datatype, *algo, *proto;
    uint64_t hash, sequence, tag;
    size_t count;
    int peer; /* or the root, or the step */
    int channels;
    bool has_dirty_padding;
    int stops, state_count, state;
    size_t state_argument;
} event_t;

typedef struct {
    const char *name;
    uint64_t hash;
    int rank;
} communicator_t;

typedef struct {
    int wanted;          /* the mask that the plugin sets */
    bool ignores_groups; /* it gives them no handle */
    bool has_no_context;
    ncclResult_t init_result;
    int *mask;
    int inits, finalizes, null_stops, count;
    communicator_t communicators[4]; /* a context points to one */
    void *finalized;
    event_t events[MOST_EVENTS];
} record_t;

extern record_t record;

typedef struct {
    const void *plugin;
    int events, states; /* as masks, those that this version has */
    ncclResult_t (*init)(const void *table, void **context, int *mask, communicator_t comm);
    void *(*start)(const void *table, void *context, const event_t *event);
    void (*change)(const void *table, void *handle, int state, size_t argument);
    void (*stop)(const void *table, void *handle);
    void (*finalize)(const void *table, void *context);
} mock_t;

extern const mock_t mock_v1, mock_v2, mock_v3, mock_v4, mock_v5, mock_v6, mock_v7, mock_v8;

#endif
