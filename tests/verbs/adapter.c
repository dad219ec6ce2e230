/* What is particular to verbs, on the Soft-RoCE device of tools/rxe-vm. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "backends/transport/verbs/connection.h"
#include "tests/verbs/guest.h"

/* The number after `label` in a file of the kernel's. */
static long kernel_says(const char *path, const char *label)
{
    char text[4096] = "";
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_true(fread(text, 1, sizeof text - 1, file) > 0);
    fclose(file);
    assert_non_null(strstr(text, label));
    return strtol(strstr(text, label) + strlen(label), NULL, 10);
}

static long pinned_kib(void)
{
    return kernel_says("/proc/self/status", "VmPin:");
}

static long packets_received(void)
{
    return kernel_says("/sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts", "");
}

static transport_region_t *register_local(void *data, size_t size)
{
    return transport_register(
        0, &(transport_range_t){.data = data, .size = size, .memory = TRANSPORT_MEMORY_HOST});
}

static uint32_t gid_index(void)
{
    port_state_t now;
    assert_null(port_query(port_of(0), &now));
    return now.gid.gid_index;
}

static void properties_come_from_the_device(void **state)
{
    (void)state;
    const transport_device_t *device = transport_device(0);
    assert_int_equal(transport_device_count(), 1);
    assert_string_equal(device->name, "rxe0");
    assert_int_equal(device->port, 1);
    assert_int_equal(device->speed, 2500);
    assert_int_equal(device->memory, TRANSPORT_MEMORY_HOST);
    assert_null(device->pci_path);
    assert_int_equal(device->guid, ibv_get_device_guid(port_of(0)->adapter->context->device));
    assert_int_equal(gid_index(), strtol(getenv("RXE_GID_INDEX"), NULL, 10));

    static char page[4096];
    assert_null(transport_register(0, &(transport_range_t){.data = page,
                                                           .size = sizeof page,
                                                           .memory = TRANSPORT_MEMORY_DMABUF}));
    assert_true(witness_heard("dma-buf"));
}

static void variables_select_the_port(void **state)
{
    (void)state;
    restart_with("NCCL_IB_HCA", "=rxe0:1");
    assert_int_equal(transport_device_count(), 1);
    restart_with("NCCL_IB_HCA", "^rxe");
    assert_int_equal(transport_device_count(), 0);
    assert_true(witness_heard("no port is active and admitted"));
    restart_with("NCCL_IB_GID_INDEX", "0");
    assert_int_equal(gid_index(), 0);
    restart_with("NCCL_IB_GID_INDEX", "9");
    assert_int_equal(transport_device_count(), 0);
}

/* Of the accepting end, when the caller asks for traffic class 40. */
static struct ibv_qp_attr attributes_with(const char *name, const char *value)
{
    restart_with(name, value);
    transport_address_t address;
    transport_listener_t *listener = transport_listen(&ungrouped, &address);
    pair_t pair = pair_connect(listener, &(transport_options_t){.traffic_class = 40}, &address, 0);
    struct ibv_qp_attr attributes;
    struct ibv_qp_init_attr shape;
    assert_int_equal(ibv_query_qp(pair.far->paths->handle, &attributes,
                                  IBV_QP_AV | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT, &shape),
                     0);
    pair_close(pair);
    transport_close_listener(listener);
    return attributes;
}

static void variables_reach_the_queue_pair(void **state)
{
    (void)state;
    assert_int_equal(attributes_with("NCCL_IB_TC", "-1").ah_attr.grh.traffic_class, 40);
    assert_int_equal(attributes_with("NCCL_IB_TC", "106").ah_attr.grh.traffic_class, 106);
    assert_int_equal(attributes_with("NCCL_IB_TIMEOUT", "17").timeout, 17);
    assert_int_equal(attributes_with("NCCL_IB_RETRY_CNT", "3").retry_cnt, 3);
    assert_int_equal(attributes_with("NCCL_IB_RETRY_CNT", "15").retry_cnt, 7);
    assert_int_equal(attributes_with("NCCL_IB_TIMEOUT", "60").timeout, 0);
}

static void registrations_are_shared_and_counted(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    block_t from = block_new(1000, 1);
    uint8_t *memory = aligned_alloc(4096, MIB);
    long before = pinned_kib();

    transport_region_t *whole = register_local(memory, MIB);
    transport_region_t *part = register_local(memory + 5000, 1000);
    assert_int_equal(pinned_kib() - before, 1024);
    transport_deregister(whole);
    deliver(pair, block_part(from, 0, 1000, 0),
            (transport_buffer_t){.data = memory + 5000, .size = 1000, .region = part});
    transport_deregister(part);
    assert_int_equal(pinned_kib(), before);

    free(memory);
    block_free(from);
    pair_close(pair);
}

static void sends_from_read_only_memory(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    block_t to = block_new(4096, 2);
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fill_pattern(page, 4096, 1);
    mprotect(page, 4096, PROT_READ);
    transport_buffer_t from = {.data = page, .size = 4096, .region = register_local(page, 4096)};
    assert_non_null(from.region);
    deliver(pair, from, block_part(to, 0, 4096, 0));
    transport_deregister(from.region);
    munmap(page, 4096);
    block_free(to);
    pair_close(pair);
}

static void refuses_a_buffer_outside_its_region(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    block_t block = block_new(100, 1);
    transport_buffer_t buffer = block_part(block, 50, 51, 0);
    transport_op_t send = {.verb = TRANSPORT_SEND, .count = 1, .buffers = &buffer};
    assert_int_equal(transport_post(pair.near, &send), TRANSPORT_MISMATCH);
    assert_true(witness_heard("not in a region"));
    block_free(block);
    pair_close(pair);
}

static void splits_what_exceeds_the_largest_request(void **state)
{
    (void)state;
    size_t size = 2 * 65536 + 5;
    pair_t pair = pair_open(NULL);
    pair.near->local.attributes.max_msg_sz = 65536;
    block_t one = block_new(size, 1), two = block_new(size, 2);
    deliver(pair, block_part(one, 0, size, 0), block_part(two, 0, size, 0));

    for (transport_verb_t verb = TRANSPORT_PUT; verb <= TRANSPORT_GET; verb++) {
        job_t job;
        memset(verb == TRANSPORT_PUT ? two.bytes : one.bytes, 0, size);
        post_remote(pair.near, &job, verb, block_part(one, 0, size, 0), transport_key(two.region),
                    two.bytes);
        assert_int_equal(pair_finish(pair, &job), TRANSPORT_OK);
        assert_int_equal(memcmp(one.bytes, two.bytes, size), 0);
    }
    assert_true(has_pattern(one.bytes, size, 1));
    assert_int_equal(pair.near->paths->posted, 1 + 3 * 3 + 3); /* READY, parts, and notices */
    block_free(one);
    block_free(two);
    pair_close(pair);
}

static void works_without_inline_data(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    pair.near->paths->inline_bytes = pair.far->paths->inline_bytes = 0;
    block_t from = block_new(1000, 1), to = block_new(8, 2);
    for (size_t i = 0; i < 2 * PATH_DEPTH; i++)
        deliver(pair, block_part(from, i, 8, 0), block_part(to, 0, 8, 0));
    block_free(from);
    block_free(to);
    pair_close(pair);
}

static void a_flush_goes_through_the_adapter(void **state)
{
    (void)state;
    pair_t pair = pair_open(NULL);
    block_t block = block_new(100, 1);
    long before = packets_received();
    job_t flushes[2 * LOOPBACK_DEPTH];
    for (int i = 0; i < 2 * LOOPBACK_DEPTH; i++)
        post(pair.far, &flushes[i], TRANSPORT_FLUSH, block_part(block, 0, 100, 0));
    for (int i = 0; i < 2 * LOOPBACK_DEPTH; i++)
        assert_int_equal(pair_finish(pair, &flushes[i]), TRANSPORT_OK);
    UNTIL (packets_received() - before >= 4 * LOOPBACK_DEPTH) /* a request and an answer */
        continue;
    block_free(block);
    pair_close(pair);
}

static void what_arrived_before_the_peer_left_counts(void **state)
{
    (void)state;
    enum {
        MESSAGES = OFFER_WINDOW,
        BUFFERS = 4
    };
    static job_t receives[MESSAGES], sends[MESSAGES * BUFFERS];
    pair_t pair = pair_open(NULL);
    block_t block = block_new(16, 1);
    for (job_t *job = receives; job < receives + MESSAGES; job++) {
        job->op = (transport_op_t){TRANSPORT_RECEIVE, BUFFERS, .buffers = job->buffers};
        for (int i = 0; i < BUFFERS; i++)
            job->buffers[i] = block_part(block, 8, 8, 0);
        assert_int_equal(transport_post(pair.far, &job->op), TRANSPORT_OK);
    }
    transport_progress(pair.far);
    for (int i = 0; i < MESSAGES * BUFFERS; i++)
        post(pair.near, &sends[i], TRANSPORT_SEND, block_part(block, 0, 8, 0));
    pair_finish((pair_t){.near = pair.near}, &sends[MESSAGES * BUFFERS - 1]);
    transport_close(pair.near);
    pair.near = NULL;

    pair.far->group->next_watch = 0;
    assert_int_equal(pair_finish(pair, &receives[MESSAGES - 1]), TRANSPORT_OK);
    block_free(block);
    pair_close(pair);
}

typedef struct {
    transport_group_t *sending, *receiving;
    transport_listener_t *listener;
    transport_address_t address;
    uint32_t taken;
} groups_t;

static void take_in_order(void *context, transport_connection_t *connection, void *data,
                          size_t size)
{
    (void)connection;
    assert_int_equal(size, sizeof(uint32_t));
    assert_int_equal(*(uint32_t *)data, ((groups_t *)context)->taken++);
}

/* Sends `count` packets to a group that is not polled, of which `settled` have to get there. */
static pair_t flood(groups_t *groups, uint32_t count, uint32_t settled)
{
    static job_t packets[1000];
    static uint32_t numbers[1000];
    transport_options_t options = {.traffic_class = -1, .group = groups->sending};
    pair_t pair = pair_connect(groups->listener, &options, &groups->address, 0);
    for (uint32_t i = 0; i < count; i++) {
        numbers[i] = i;
        post(pair.near, &packets[i], TRANSPORT_PACKET,
             (transport_buffer_t){.data = &numbers[i], .size = sizeof *numbers});
    }
    assert_int_equal(pair_finish((pair_t){.near = pair.near}, &packets[settled - 1]), TRANSPORT_OK);
    return pair;
}

static void a_group_survives_floods_and_departures(void **state)
{
    (void)state;
    groups_t groups = {.sending = transport_open_group(0, NULL)};
    groups.receiving = transport_open_group(
        0, &(transport_handlers_t){.context = &groups, .packet = take_in_order});
    groups.listener =
        transport_listen(&(transport_options_t){.group = groups.receiving}, &groups.address);

    /* Inbox entries that a closed connection filled go back to the group, and reach no handler. */
    for (int i = 0; i < 3; i++)
        pair_close(flood(&groups, 200, 200));

    pair_t pair = flood(&groups, 1000, 200);
    assert_int_equal(groups.taken, 0);
    UNTIL (groups.taken == 1000)
        pair_progress(pair);
    pair_close(pair);
    transport_close_listener(groups.listener);
    transport_close_group(groups.sending);
    transport_close_group(groups.receiving);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        RIG_TEST(properties_come_from_the_device),
        RIG_TEST(variables_select_the_port),
        RIG_TEST(variables_reach_the_queue_pair),
        RIG_TEST(registrations_are_shared_and_counted),
        RIG_TEST(sends_from_read_only_memory),
        RIG_TEST(refuses_a_buffer_outside_its_region),
        RIG_TEST(splits_what_exceeds_the_largest_request),
        RIG_TEST(works_without_inline_data),
        RIG_TEST(a_flush_goes_through_the_adapter),
        RIG_TEST(what_arrived_before_the_peer_left_counts),
        RIG_TEST(a_group_survives_floods_and_departures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
