/* Damages real packets on their way from the slots to the callbacks, with no network between. */
#include <string.h>

#include "backends/ranks.h"
#include "backends/realm_gex/messages.h"
#include "backends/realm_gex/transfers.h"
#include "tests/support/cmocka.h"
#include "tests/support/fuzz.h"
#include "tests/transport/witness.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define SEGMENT 256

static uint64_t seed;
static jmp_buf job_ended;
static outgoing_t *sent;
static char *memory, *packet;
static size_t packet_size;
static unsigned calls;

/* What messages.c needs of its neighbours. */

void ranks_abort(const char *format, ...)
{
    longjmp(job_ended, 1);
}

outgoing_t *network_prepare(uint32_t rank, transport_verb_t verb, size_t size, event_t *event)
{
    return calloc(1, sizeof(outgoing_t) + size);
}

void network_queue(outgoing_t *outgoing)
{
    free(sent);
    sent = outgoing;
}

void network_flush(void) {}

bool may_send(gex_rank_t rank, gex_flags_t flags)
{
    return true;
}

static bool is_inside(uint64_t address, size_t size, const char *base, size_t room)
{
    return size <= room && address - (uintptr_t)base <= room - size;
}

const segment_t *segment_holding(uint64_t address, size_t size)
{
    static const segment_t segment;
    return is_inside(address, size, memory, SEGMENT) ? &segment : NULL;
}

transport_key_t segment_key(uint32_t rank, uint16_t endpoint, uint64_t address, size_t size)
{
    return (transport_key_t){0};
}

void transfer_make_visible(gex_rank_t rank, const segment_t *segment, void *data, size_t size) {}

void transfer_long(outgoing_t *notice, gex_ep_index_t endpoint, uintptr_t to, const void *from,
                   size_t size, gex_event_opaque_t *lc_opt)
{
    network_queue(notice);
}

/* Whatever a callback is shown lies in the packet, or in the segment. */

static void expect_in_packet(const void *data, size_t size)
{
    assert_true(is_inside((uintptr_t)data, size, packet, packet_size));
    calls++;
}

static gex_am_arg_t on_short(void *host, gex_rank_t rank, gex_am_arg_t arg0, const void *header,
                             size_t header_size)
{
    expect_in_packet(header, header_size);
    return arg0;
}

static gex_am_arg_t on_medium(void *host, gex_rank_t rank, gex_am_arg_t arg0, const void *header,
                              size_t header_size, const void *data, size_t size)
{
    expect_in_packet(data, size);
    return on_short(host, rank, arg0, header, header_size);
}

static gex_am_arg_t on_long(void *host, gex_rank_t rank, gex_am_arg_t arg0, const void *header,
                            size_t header_size, const void *data, size_t size)
{
    assert_true(size == 0 || segment_holding((uintptr_t)data, size));
    return on_short(host, rank, arg0, header, header_size);
}

static void on_reverse_get(void *host, gex_rank_t rank, gex_ep_index_t from_endpoint,
                           gex_ep_index_t to_endpoint, gex_am_arg_t arg0, const void *header,
                           size_t header_size, uintptr_t from, uintptr_t to, size_t size)
{
    expect_in_packet(header, header_size);
}

static size_t on_batch(void *host, gex_rank_t rank, gex_am_arg_t arg0, gex_am_arg_t checksum,
                       const void *data, size_t size, gex_am_arg_t *words)
{
    expect_in_packet(data, size);
    words[0] = arg0;
    return 1;
}

static void on_reply(void *host, gex_rank_t rank, const gex_am_arg_t *words, size_t count)
{
    expect_in_packet(words, count * sizeof *words);
}

static size_t below(size_t limit)
{
    return next_random(&seed) % limit;
}

static void send_any(void)
{
    static const gex_am_arg_t zeros[64];
    const size_t header = below(40), size = below(64);
    const uintptr_t to = (uintptr_t)memory + below(SEGMENT - size + 1);
    switch (below(6)) {
    case 0:
        send_reply(NULL, 1, 0, zeros, size / 4, 0);
        break;
    case 1:
        send_short(NULL, 1, 0, 1, zeros, header, 0);
        break;
    case 2:
        send_medium(NULL, 1, 0, 1, zeros, header, zeros, size, NULL, 0);
        break;
    case 3:
        send_long(NULL, 1, (gex_ep_index_t)below(2), 1, zeros, header, zeros, size, NULL, 0, to);
        break;
    case 4:
        send_reverse_get(NULL, 1, 0, 1, zeros, header, 0, zeros, size, NULL, 0, to);
        break;
    default:
        commit_batch(prepare_batch(NULL, 1, 0, zeros, size, size, NULL, 0), 1, 0, size);
    }
}

static bool is_delivered(void)
{
    static const gex_callback_handle_t host = {NULL,           on_short, on_medium, on_long,
                                               on_reverse_get, on_batch, on_reply};
    unsigned before = calls;
    if (setjmp(job_ended))
        return false;
    messages_deliver(&host, 0, packet, packet_size);
    assert_true(calls > before);
    return true;
}

static void a_damaged_packet_is_refused_or_harmless(void **state)
{
    const uint64_t rounds = FUZZ_ROUNDS(200000);
    uint64_t refused = 0;
    memory = malloc(SEGMENT);
    seed = FUZZ_SEED;
    for (uint64_t round = 0; round < rounds; round++) {
        const size_t flips = round % 4;
        send_any();
        packet_size = flips && !below(8) ? below(sent->buffer.size) + 1 : sent->buffer.size;
        packet = memcpy(malloc(packet_size), sent->packet, packet_size);
        for (size_t i = 0; i < flips; i++)
            ((uint8_t *)packet)[below(packet_size < 32 ? packet_size : 32)] ^= 1U << below(8);
        bool delivered = is_delivered();
        assert_true(delivered || flips);
        refused += !delivered;
        free(packet);
    }
    assert_in_range(refused, rounds / 8, rounds / 4 * 3);
    free(sent);
    free(memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_damaged_packet_is_refused_or_harmless)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
