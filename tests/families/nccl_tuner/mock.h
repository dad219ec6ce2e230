/* A tuner and a host of each version. They meet the tests in structs that all versions share. */
#ifndef TESTS_FAMILIES_NCCL_TUNER_MOCK_H
#define TESTS_FAMILIES_NCCL_TUNER_MOCK_H

#include "nccl_tuner.h"

enum {
    NEWEST = 7,
    RCCL_EXTRA = 2 * 7 * 3, /* the doubles at the end of RCCL's constants */
};

typedef struct {
    int algo, proto, channels;
} choice_t;

/* What the plugin is to do, and what it has seen. */
typedef struct {
    choice_t choice; /* an algorithm of -1 leaves the host's alone */
    bool vetoes;     /* it writes -1 for the pair, in place of choosing it */
    bool is_rccl;    /* it writes to the whole of RCCL's constants */
    bool has_no_context;
    ncclResult_t init_result, result;
    int inits, finalizes;
    char contexts[4];
    void *context; /* of the last call */
    size_t ranks, nodes, bytes;
    uint64_t id;
    ncclFunc_t func;
    int pipe_ops, registered, domains, per_domain;
    bool has_collnet, has_nvls, has_pat;
    const double *bandwidths; /* llMaxBws, which it goes on reading */
    double newest_bandwidth;
} record_t;

extern record_t record;

/* A communicator, as a host has it. Its constants are of the host's own version. */
typedef struct {
    size_t nodes;
    void *context;
    double *constants, *bandwidths;
} communicator_t;

typedef struct {
    ncclFunc_t func;
    bool has_collnet, has_nvls;
    int rows; /* of the cost table */
    float costs[7][3];
} question_t;

typedef struct {
    const void *plugin;
    ncclResult_t (*init)(const void *table, communicator_t *comm);
    /* The pair is the one of cost 0, or -1 if there is none. */
    ncclResult_t (*ask)(const void *table, void *context, question_t *question, choice_t *choice);
    ncclResult_t (*finalize)(const void *table, communicator_t *comm);
} mock_t;

extern const mock_t mock_v1, mock_v2, mock_v3, mock_v4, mock_v5, mock_v6, mock_v7;

#endif
