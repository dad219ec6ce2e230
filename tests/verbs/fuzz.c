/* Feeds the decoder random completions, with no adapter. Sanitizers judge what it touches. */
#include <arpa/inet.h>
#include <string.h>

#include "backends/transport/verbs/incoming.h"
#include "tests/support/cmocka.h"
#include "tests/support/fuzz.h"
#include "tests/transport/witness.h"

#define ROOM 100

static uint64_t seed;
static unsigned packets, messages;

static uint32_t below(uint32_t limit)
{
    return (uint32_t)(next_random(&seed) % limit);
}

bool connection_fail(transport_connection_t *connection, transport_status_t status,
                     const char *format, ...)
{
    (void)format;
    connection->failure = status;
    return false;
}

static void take_packet(void *context, transport_connection_t *connection, void *data, size_t size)
{
    (void)context, (void)connection;
    assert_in_range(size, 0, TRANSPORT_MAX_PACKET);
    memset(data, 0, size);
    packets++;
}

/* Near enough to sense that a connection lives through several. */
static void feed(transport_connection_t *connection, uint32_t kind)
{
    uint32_t size = kind == SEND_OFFER    ? (1 + below(8)) * (uint32_t)sizeof(target_t)
                    : kind == SEND_NOTICE ? (uint32_t)sizeof(notice_t)
                                          : 16 * below(4);
    uint32_t immediate = kind == SEND_PACKET ? 64 : below(2);
    immediate =
        kind ? kind << SEND_VALUE_BITS | immediate : immediate << WRITE_SIZE_BITS | below(ROOM + 9);
    size += below(200) ? 0 : below(200);
    immediate ^= below(200) ? 0 : 1U << below(32);
    uint8_t *data = calloc(size ? size : 1, 1);
    if (size == sizeof(notice_t))
        *(notice_t *)data = (notice_t){ROOM + below(2), ROOM / (1 + below(3))};
    const struct ibv_wc completion = {.opcode = kind ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
                                      .wc_flags = IBV_WC_WITH_IMM,
                                      .imm_data = htonl(immediate),
                                      .byte_len = size};
    incoming_take(connection, &completion, data);
    free(data);
}

static void survives_what_a_peer_may_send(void **state)
{
    (void)state;
    transport_group_t group = {.handlers.packet = take_packet};
    seed = FUZZ_SEED;
    for (uint64_t rounds = FUZZ_ROUNDS(20000); rounds > 0; rounds--) {
        transport_buffer_t buffers[2] = {{.size = ROOM}, {.size = ROOM}};
        transport_op_t receive = {.count = 2, .buffers = buffers, .status = TRANSPORT_PENDING};
        transport_connection_t connection = {.group = &group, .receives_offered = 1};
        queue_push(&connection.offered, &receive);
        for (uint32_t usual = below(SEND_PACKET + 1); connection.failure == TRANSPORT_OK;)
            feed(&connection, below(16) ? usual : below(SEND_PACKET + 1));
        assert_in_range(connection.offers_seen, 0, OFFER_WINDOW);
        assert_true(buffers[0].received <= ROOM && buffers[1].received <= ROOM);
        messages += receive.status == TRANSPORT_OK;
        free(connection.offers);
        free(connection.packet);
    }
    assert_true(packets > 100 && messages > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(survives_what_a_peer_may_send)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
