#include "tests/transport/rig.h"

#include <stdlib.h>

#include "backends/log.h"

const transport_options_t ungrouped = {.traffic_class = -1, .several_paths = true};

const size_t telling_sizes[] = {0, 1, 7, 64, 511, 513, 4096, 16385, 65536 + 300, MIB + 3};

static int descriptors_before;

static void keep_warnings(tenon_log_level_t level, const char *file, int line, const char *message)
{
    (void)file, (void)line;
    if (level == TENON_LOG_WARNING)
        witness_hear(message);
}

int rig_start(void **state)
{
    (void)state;
    descriptors_before = count_descriptors();
    tenon_log_to(NULL);
    assert_int_equal(transport_start(), TRANSPORT_OK);
    assert_true(transport_device_count() > 0);
    tenon_log_to(keep_warnings);
    witness_forget();
    return 0;
}

int rig_stop(void **state)
{
    (void)state;
    transport_stop();
    assert_int_equal(count_descriptors(), descriptors_before);
    return 0;
}

void rig_restart_with(const char *variable, const char *value)
{
    transport_stop();
    setenv(variable, value, 1);
    assert_int_equal(transport_start(), TRANSPORT_OK);
}

pair_t pair_connect(transport_listener_t *listener, const transport_options_t *options,
                    const transport_address_t *address, uint64_t label)
{
    pair_t pair = {.near = transport_connect(options, address, label)};
    assert_non_null(pair.near);
    UNTIL (transport_progress(pair.near) == TRANSPORT_OK && pair.far &&
           transport_progress(pair.far) == TRANSPORT_OK)
        if (pair.far)
            transport_progress(pair.far);
        else
            assert_in_range(transport_accept(listener, &pair.far), TRANSPORT_OK, TRANSPORT_PENDING);
    return pair;
}

pair_t pair_open(transport_group_t *group)
{
    transport_options_t options = {.traffic_class = -1, .group = group, .several_paths = !group};
    transport_address_t address;
    transport_listener_t *listener = transport_listen(&options, &address);
    assert_non_null(listener);
    pair_t pair = pair_connect(listener, &options, &address, 0);
    transport_close_listener(listener);
    return pair;
}

void pair_progress(pair_t pair)
{
    if (pair.near)
        transport_progress(pair.near);
    if (pair.far)
        transport_progress(pair.far);
}

transport_status_t pair_finish(pair_t pair, const job_t *job)
{
    UNTIL (job->op.status != TRANSPORT_PENDING)
        pair_progress(pair);
    return job->op.status;
}

void pair_close(pair_t pair)
{
    if (pair.near)
        transport_close(pair.near);
    if (pair.far)
        transport_close(pair.far);
}

block_t block_new(size_t size, uint64_t seed)
{
    block_t block = {.bytes = malloc(size), .size = size};
    assert_non_null(block.bytes);
    fill_pattern(block.bytes, size, seed);
    const transport_range_t range = {
        .data = block.bytes, .size = size, .memory = TRANSPORT_MEMORY_HOST, .remote = true};
    block.region = transport_register(0, &range);
    assert_non_null(block.region);
    return block;
}

transport_buffer_t block_part(block_t block, size_t offset, size_t size, int tag)
{
    return (transport_buffer_t){
        .data = block.bytes + offset, .size = size, .region = block.region, .tag = tag};
}

void block_free(block_t block)
{
    if (block.region)
        transport_deregister(block.region);
    free(block.bytes);
}

void post(transport_connection_t *connection, job_t *job, transport_verb_t verb,
          transport_buffer_t buffer)
{
    post_remote(connection, job, verb, buffer, (transport_key_t){0}, NULL);
}

void post_remote(transport_connection_t *connection, job_t *job, transport_verb_t verb,
                 transport_buffer_t local, transport_key_t key, const void *address)
{
    job->buffers[0] = local;
    job->op = (transport_op_t){.verb = verb, .key = key, .address = (uintptr_t)address};
    if (verb == TRANSPORT_SIGNAL) {
        job->op.addend = local.size;
    } else {
        job->op.count = 1;
        job->op.buffers = job->buffers;
    }
    assert_int_equal(transport_post(connection, &job->op), TRANSPORT_OK);
}
