/* What the transport tests share. All of it works on any transport, on device 0. */
#ifndef TENON_TESTS_TRANSPORT_RIG_H
#define TENON_TESTS_TRANSPORT_RIG_H

#include <stddef.h>
#include <stdint.h>

#include "backends/transport/transport.h"
#include "tests/support/cmocka.h"
#include "tests/transport/witness.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    MIB = 1 << 20,
    SIZE_COUNT = 10,
};

/* On both sides of the sizes at which a transport changes its ways. */
extern const size_t telling_sizes[SIZE_COUNT];

/* Both ends of a connection, driven by one thread. */
typedef struct {
    transport_connection_t *near;
    transport_connection_t *far;
} pair_t;

/* Registered memory that peers may reach. */
typedef struct {
    uint8_t *bytes;
    size_t size;
    transport_region_t *region;
} block_t;

/* An operation with room for its buffers. */
typedef struct {
    transport_op_t op;
    transport_buffer_t buffers[TRANSPORT_MAX_BUFFERS];
} job_t;

/* It has as many paths as the environment asks for. */
extern const transport_options_t ungrouped;

/* cmocka fixtures: the transport runs, and its log goes to the witness. */
int rig_start(void **state);
int rig_stop(void **state);

/* Sets the variable, and has the transport read it. */
void rig_restart_with(const char *variable, const char *value);

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_start, rig_stop)

pair_t pair_open(transport_group_t *group);
pair_t pair_connect(transport_listener_t *listener, const transport_options_t *options,
                    const transport_address_t *address, uint64_t label);
void pair_progress(pair_t pair);
transport_status_t pair_finish(pair_t pair, const job_t *job);
void pair_close(pair_t pair);

/* Filled with the pattern of `seed`. */
block_t block_new(size_t size, uint64_t seed);
transport_buffer_t block_part(block_t block, size_t offset, size_t size, int tag);
void block_free(block_t block);

void post(transport_connection_t *connection, job_t *job, transport_verb_t verb,
          transport_buffer_t buffer);

/* A put, get or signal. A signal adds `local.size`. */
void post_remote(transport_connection_t *connection, job_t *job, transport_verb_t verb,
                 transport_buffer_t local, transport_key_t key, const void *address);

#endif
