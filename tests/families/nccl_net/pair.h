/* One pair of plugin and host version, for a test that runs on all 121. */
#ifndef TESTS_NCCL_NET_PAIR_H
#define TESTS_NCCL_NET_PAIR_H

#include "tests/families/nccl_net/mock.h"
#include "tests/support/cmocka.h"

typedef struct {
    int plugin_version, host_version;
    int both; /* the older of the two: what survives the trip */
    union {
        ncclNet_v12_t largest;
        char bytes[sizeof(ncclNet_v12_t)];
    } plugin; /* a copy, which a test may change before it refreshes the ladder */
    tenon_ladder_t *ladder;
    const host_t *host;
    const void *table;
    void *ctx;
    int handle_size;
} pair_t;

typedef void pair_test_t(pair_t *pair);

/* The state of a cmocka test is its pair_test_t. */
void run_on_every_pair(void **state);
#define PAIR_TEST(test)                                                                            \
    {                                                                                              \
#test, run_on_every_pair, NULL, NULL, (void *)(test)                                       \
    }

void init_plugin(pair_t *pair);
/* A slot's address in a table, or NULL if that version has no such slot. */
void **slot_in(const void *table, int version, const char *name);

#endif
