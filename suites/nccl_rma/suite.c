/* The rules of GIN and RMA. One list serves both, since their tables do the same work. */
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "suites/nccl_rma/host.h"

enum {
    RANKS = 4,
};

static uint8_t *bytes_at(const rma_window_t *window, size_t offset)
{
    return (uint8_t *)window->data + offset;
}

static uint64_t signal_value(const rma_window_t *signals, size_t index)
{
    return __atomic_load_n((const uint64_t *)signals->data + index, __ATOMIC_ACQUIRE);
}

static rma_place_t signal_at(const rma_window_t *signals, size_t index)
{
    return (rma_place_t){signals, index * sizeof(uint64_t)};
}

static void expect_signal(const rma_window_t *signals, size_t index, uint64_t expected,
                          const char *after)
{
    uint64_t value = signal_value(signals, index);
    CHECK(value == expected, "after %s the signal is %#" PRIx64 ", not %#" PRIx64, after, value,
          expected);
}

static int next_rank(const rma_host_t *host)
{
    return (host->rank + 1) % host->ranks;
}

static int previous_rank(const rma_host_t *host)
{
    return (host->rank + host->ranks - 1) % host->ranks;
}

/* Setting up */

static void rule_properties(void)
{
    rma_host_t *host = rma_start();
    check_suffices();
#ifndef SUITE_IS_GIN
    CHECK(host->device_type == NCCL_NET_DEVICE_GIN_PROXY,
          "netDeviceType is %d, not NCCL_NET_DEVICE_GIN_PROXY", host->device_type);
#endif
    CHECK(host->device_type >= NCCL_NET_DEVICE_GIN_PROXY, "netDeviceType is %d, which is not GIN's",
          host->device_type);
    CHECK(host->device_type != NCCL_NET_DEVICE_GIN_PROXY || host->max_recvs > 0,
          "maxRecvs is %d, so NCCL's queues would hold nothing", host->max_recvs);
    rma_finalize();
}

static void rule_connect(void)
{
    rma_host_t *host = rma_start();
    for (int round = 0; round < 2; round++) {
        rma_connect(host, 1);
        rma_window_t data = rma_data_window(host, 4096), signals = rma_signal_window(host, 1);
        check_suffices();
        CHECK(!rma_has_error(host), "reports an error, though nothing has failed");
        check_barrier();
        rma_release(host, data);
        rma_release(host, signals);
        rma_disconnect(host);
    }
    rma_finalize();
}

/* Data */

static const size_t sizes[] = {1, 8, 1000, 4097, 70001};

enum {
    GAP = 3, /* before each block: it has to stay untouched, and makes addresses odd */
    SLICE = 1 + 8 + 1000 + 4097 + 70001 + COUNT_OF(sizes) * GAP,
};

/* Where block `index` of the slice for `rank` starts. */
static size_t block_offset(int rank, size_t index)
{
    size_t offset = (size_t)rank * SLICE + GAP;
    for (size_t i = 0; i < index; i++)
        offset += sizes[i] + GAP;
    return offset;
}

static unsigned block_seed(int from, int to, size_t index)
{
    return (unsigned)(from * CHECK_MAX_RANKS + to) * COUNT_OF(sizes) + index;
}

typedef struct {
    rma_window_t from, to, arrivals;
} blocks_t;

/* Each rank has blocks for each rank, itself included. */
static blocks_t make_blocks(rma_host_t *host)
{
    blocks_t blocks;
    blocks.from = rma_data_window(host, (size_t)host->ranks * SLICE);
    blocks.to = rma_data_window(host, blocks.from.size);
    memset(blocks.from.data, 0, blocks.from.size);
    for (int rank = 0; rank < host->ranks; rank++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            check_fill(bytes_at(&blocks.from, block_offset(rank, i)), sizes[i],
                       block_seed(host->rank, rank, i));
    }
    blocks.arrivals = rma_signal_window(host, 1);
    return blocks;
}

static void move_blocks(rma_host_t *host, void post(rma_host_t *, rma_move_t),
                        const rma_window_t *local, const rma_window_t *remote)
{
    for (int rank = 0; rank < host->ranks; rank++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            post(host, (rma_move_t){.context = (int)i % host->contexts,
                                    .rank = rank,
                                    .size = sizes[i],
                                    .local = {local, block_offset(rank, i)},
                                    .remote = {remote, block_offset(host->rank, i)}});
    }
    rma_drain(host, 0);
}

static void expect_blocks(rma_host_t *host, const blocks_t *blocks)
{
    for (int rank = 0; rank < host->ranks; rank++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            const uint8_t *block = bytes_at(&blocks->to, block_offset(rank, i));
            check_filled(block, sizes[i], block_seed(rank, host->rank, i),
                         rank == host->rank ? "the data from the rank itself"
                                            : "the data from another rank");
            CHECK(check_unwritten(block - GAP, GAP), "bytes beside the data have changed");
        }
    }
    rma_settle(host);
}

/* A finished request need not have landed, so each rank follows up with a signal. */
static void await_everyone(rma_host_t *host, rma_place_t arrivals)
{
    for (int rank = 0; rank < host->ranks; rank++) {
        for (int context = 0; context < host->contexts; context++)
            rma_put(host, (rma_move_t){.context = context,
                                       .rank = rank,
                                       .signal = arrivals,
                                       .signal_op = NCCL_NET_SIGNAL_OP_INC});
    }
    check_await("each rank's last signal");
    while (signal_value(arrivals.window, arrivals.offset / sizeof(uint64_t)) <
           (uint64_t)host->ranks * host->contexts)
        rma_turn(host);
}

static void put_blocks(rma_host_t *host)
{
    blocks_t blocks = make_blocks(host);
    move_blocks(host, rma_put, &blocks.from, &blocks.to);
    await_everyone(host, signal_at(&blocks.arrivals, 0));
    expect_blocks(host, &blocks);
}

static void rule_put(void)
{
    put_blocks(rma_join(1));
}

static void rule_get(void)
{
    rma_host_t *host = rma_join(1);
    if (!HAS(iget) || !HAS(iflush))
        check_skip("iget or iflush is NULL");
    blocks_t blocks = make_blocks(host);
    move_blocks(host, rma_get, &blocks.to, &blocks.from);
    for (int rank = 0; rank < host->ranks; rank++)
        rma_flush(host, rank, &blocks.to);
    rma_drain(host, 0);
    expect_blocks(host, &blocks);
}

static void rule_contexts(void)
{
    put_blocks(rma_join(3));
}

/* Signals */

/* A finished request does not prove that the target sees its signal, so wait for a change. */
static void pass_signal(rma_host_t *host, const rma_window_t *signals, rma_move_t move)
{
    uint64_t before = signal_value(signals, 1);
    check_barrier();
    move.rank = next_rank(host);
    move.signal = signal_at(signals, 1);
    rma_put(host, move);
    check_await("the signal");
    while (signal_value(signals, 1) == before)
        rma_turn(host);
    rma_settle(host);
}

static void rule_signal(void)
{
    rma_host_t *host = rma_join(1);
    rma_window_t signals = rma_signal_window(host, 3);
    pass_signal(host, &signals,
                (rma_move_t){.signal_op = NCCL_NET_SIGNAL_OP_INC, .signal_value = 77});
    expect_signal(&signals, 1, 1, "an increment, whose value is to be ignored,");
    pass_signal(host, &signals,
                (rma_move_t){.signal_op = NCCL_NET_SIGNAL_OP_ADD, .signal_value = 0x2ffffffff});
    expect_signal(&signals, 1, 0x300000000, "an addition that needs 64 bits");
    pass_signal(host, &signals,
                (rma_move_t){.signal_op = NCCL_NET_SIGNAL_OP_ADD, .signal_value = UINT64_MAX});
    expect_signal(&signals, 1, 0x2ffffffff, "an addition that wraps round");
    CHECK(signal_value(&signals, 0) == 0 && signal_value(&signals, 2) == 0,
          "a neighbouring signal has changed");
}

static void sum_signals(rma_host_t *host, int rounds, int most_pending)
{
    rma_window_t signals = rma_signal_window(host, 2);
    for (int round = 1; round <= rounds; round++) {
        for (int rank = 0; rank < host->ranks; rank++) {
            rma_drain(host, most_pending - 1);
            rma_put(host, (rma_move_t){.rank = rank,
                                       .signal = signal_at(&signals, 0),
                                       .signal_op = NCCL_NET_SIGNAL_OP_ADD,
                                       .signal_value = (uint64_t)round});
        }
    }
    rma_drain(host, 0);
    await_everyone(host, signal_at(&signals, 1));
    expect_signal(&signals, 0, (uint64_t)host->ranks * rounds * (rounds + 1) / 2,
                  "every rank's additions");
    rma_settle(host);
}

static void rule_signal_sum(void)
{
    sum_signals(rma_join(1), 100, RMA_QUEUE_DEPTH);
}

static void rule_queue_depth(void)
{
    rma_host_t *host = rma_join(1);
    int recvs = host->max_recvs < RMA_MOST_RECVS ? host->max_recvs : RMA_MOST_RECVS;
    sum_signals(host, RMA_QUEUE_DEPTH * recvs, RMA_MOST_PENDING);
}

enum {
    ORDER_ROUNDS = 16,
    EARLIER_BYTES = 40000,
    OWN_BYTES = 20000,
    ROUND_BYTES = EARLIER_BYTES + OWN_BYTES,
};

/* Rounds of a plain put and a put with a signal. The reader looks as soon as a signal shows. */
static void race_signals(bool weak)
{
    rma_host_t *host = rma_join(1);
    rma_window_t from = rma_data_window(host, (size_t)ORDER_ROUNDS * ROUND_BYTES);
    rma_window_t to = rma_data_window(host, from.size);
    rma_window_t signals = rma_signal_window(host, ORDER_ROUNDS);
    for (size_t round = 0; round < ORDER_ROUNDS; round++) {
        size_t start = round * ROUND_BYTES, own = start + EARLIER_BYTES;
        check_fill(bytes_at(&from, start), EARLIER_BYTES, block_seed(host->rank, 0, round));
        check_fill(bytes_at(&from, own), OWN_BYTES, block_seed(host->rank, 4, round));
    }
    for (size_t round = 0; round < ORDER_ROUNDS; round++) {
        size_t start = round * ROUND_BYTES, own = start + EARLIER_BYTES;
        rma_put(host, (rma_move_t){.rank = next_rank(host),
                                   .size = EARLIER_BYTES,
                                   .local = {&from, start},
                                   .remote = {&to, start}});
        rma_put(host, (rma_move_t){.rank = next_rank(host),
                                   .size = OWN_BYTES,
                                   .local = {&from, own},
                                   .remote = {&to, own},
                                   .signal = signal_at(&signals, round),
                                   .signal_op = NCCL_NET_SIGNAL_OP_INC,
                                   .weak = weak});
    }

    check_await("the signals");
    int writer = previous_rank(host);
    bool seen[ORDER_ROUNDS] = {false};
    for (int unseen = ORDER_ROUNDS; unseen > 0; rma_turn(host)) {
        for (size_t round = ORDER_ROUNDS; round-- > 0;) {
            if (seen[round] || signal_value(&signals, round) == 0)
                continue;
            check_filled(bytes_at(&to, round * ROUND_BYTES + EARLIER_BYTES), OWN_BYTES,
                         block_seed(writer, 4, round), "a put whose signal is visible");
            if (!weak)
                check_filled(bytes_at(&to, round * ROUND_BYTES), EARLIER_BYTES,
                             block_seed(writer, 0, round), "a put before a visible signal");
            CHECK(weak || round == 0 || signal_value(&signals, round - 1) == 1,
                  "a signal is visible before the one that preceded it");
            seen[round] = true;
            unseen--;
        }
    }
    rma_settle(host);
}

static void rule_signal_order(void)
{
    race_signals(false);
}

static void rule_weak_signal(void)
{
    race_signals(true);
}

/* What only RMA has */
#ifndef SUITE_IS_GIN

static void rule_peers(void)
{
    rma_host_t *host = rma_start();
    host->stride = 2;
    rma_connect(host, 1);
    rma_window_t signals = rma_signal_window(host, RANKS);
    for (int rank = host->rank % 2; rank < host->ranks; rank += 2)
        rma_put(host, (rma_move_t){.rank = rank,
                                   .signal = signal_at(&signals, host->rank),
                                   .signal_op = NCCL_NET_SIGNAL_OP_INC});
    check_await("a signal from each listed peer");
    for (int rank = host->rank % 2; rank < host->ranks; rank += 2)
        while (signal_value(&signals, rank) == 0)
            rma_turn(host);
    rma_settle(host);
    for (int rank = 0; rank < host->ranks; rank++)
        expect_signal(&signals, rank, rank % 2 == host->rank % 2, "one signal to each peer");
}

static void rule_aggregation(void)
{
    enum {
        PUTS = 4,
        BYTES = 1000
    };
    rma_host_t *host = rma_join(1);
    rma_window_t from = rma_data_window(host, (size_t)PUTS * BYTES),
                 to = rma_data_window(host, from.size);
    rma_window_t signals = rma_signal_window(host, 1);
    check_fill(from.data, from.size, host->rank);
    rma_move_t move = {.rank = next_rank(host), .size = BYTES, .aggregate = true};
    for (size_t offset = 0; offset < from.size; offset += BYTES) {
        move.local = (rma_place_t){&from, offset};
        move.remote = (rma_place_t){&to, offset};
        rma_put(host, move);
    }
    rma_put(
        host,
        (rma_move_t){.rank = move.rank, .signal = {&signals}, .signal_op = NCCL_NET_SIGNAL_OP_INC});
    check_await("the signal that follows aggregated puts");
    while (signal_value(&signals, 0) == 0)
        rma_turn(host);
    check_filled(to.data, to.size, previous_rank(host), "aggregated puts whose signal is visible");
    rma_settle(host);
    if (!HAS(iget) || !HAS(iflush))
        return;

    /* iflush has no flags, and can still be what ends an aggregate. */
    memset(from.data, 0, from.size);
    move.local = (rma_place_t){&from, 0};
    move.remote = (rma_place_t){&to, 0};
    move.size = from.size;
    rma_get(host, move);
    rma_flush(host, move.rank, &from);
    rma_settle(host);
    check_filled(from.data, from.size, host->rank, "an aggregated get");
}

static void rule_rma_properties(void)
{
    rma_host_t *host = rma_join(1);
    check_value_t properties = STRUCT(getRmaProperties, rmaProps);
    CALL_OK(getRmaProperties, .collComm = host->comm, .rmaProps = properties.data);
    CHECK(*(uint8_t *)properties.data <= 1, "flushesAllPutsOnAnySignal is neither true nor false");
}

static void *abort_soon(void *host)
{
    usleep(100000);
    __atomic_store_n(&((rma_host_t *)host)->abort_flag, 1, __ATOMIC_RELEASE);
    return NULL;
}

static void rule_abort(void)
{
    rma_host_t *host = rma_start();
    rma_listen(host);
    if (host->rank == 0) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, abort_soon, host) == 0, "cannot start a thread");
        rma_try_connect(host, 1);
    }
    check_barrier();
}
#endif

/* Failures */

/* Whether anything reports an error before the put has finished. */
static bool put_fails(rma_host_t *host, rma_move_t move)
{
    void *request = NULL;
    if (rma_try_put(host, &move, &request) != ncclSuccess)
        return true;
    for (bool done = false; !done; check_yield()) {
        if (rma_try_progress(host) != ncclSuccess ||
            rma_try_test(host, request, &done) != ncclSuccess || rma_has_error(host))
            return true;
    }
    return false;
}

static void rule_bounds(void)
{
    /* The plugin is told of less than there is, so that an overrun harms nothing. */
    rma_host_t *host = rma_join(1);
    rma_window_t from = rma_data_window(host, 128);
    rma_window_t to = rma_partial_window(host, 64, 128);
    check_fill(from.data, from.size, 1);
    check_await("a put past the end of its region to fail");
    bool refused = put_fails(host, (rma_move_t){.size = 16, .local = {&from}, .remote = {&to, 56}});
    CHECK(check_unwritten(bytes_at(&to, 64), 64), "a put has written past the end of its region");
    CHECK(refused, "a put past the end of its region has succeeded");
}

static void rule_dead_rank(void)
{
    rma_host_t *host = rma_join(1);
    rma_window_t from = rma_data_window(host, 65536), to = rma_data_window(host, from.size);
    rma_window_t signals = rma_signal_window(host, 1);
    int victim = host->ranks - 1;
    if (host->rank == victim) {
        check_await("traffic from the other ranks");
        while (signal_value(&signals, 0) < 2 * (uint64_t)host->ranks)
            rma_turn(host);
        check_die();
    }
    const rma_move_t move = {.rank = victim,
                             .size = from.size,
                             .local = {&from},
                             .remote = {&to},
                             .signal = {&signals},
                             .signal_op = NCCL_NET_SIGNAL_OP_INC};
    check_await("an error, since the rank that the puts go to has died");
    while (!put_fails(host, move))
        continue;
    check_barrier();
    rma_disconnect(host);
}

static const check_rule_t rules[] = {
    {"properties", "init succeeds, and the device has a type and a maxRecvs that NCCL can use.",
     .run = rule_properties, .essential = true},
    {"gpu-memory", "In a library that also has a net table, the device takes GPU memory.",
     .run = rule_gpu_memory, .advisory = true},
#ifdef SUITE_IS_GIN
    {"extra-finalize", "finalize can be called more often than init, and the devices stay.",
     .run = rule_extra_finalize, .until = 12, .since = 11},
#endif
    {"connect", "Four ranks connect, register and close, twice.", .run = rule_connect,
     .ranks = RANKS, .essential = true},
    {"signal", "A pure signal adds one, or adds its 64-bit value.", .run = rule_signal, .ranks = 2},
    {"put-alone", "A lone rank can put to itself.", .run = rule_put},
    {"put", "Puts from every rank to every rank change their own bytes, and no others.",
     .run = rule_put, .ranks = RANKS, .typical = true},
    {"get", "Gets from every rank bring their bytes, and iflush completes.", .run = rule_get,
     .since = 13, .ranks = RANKS},
    {"contexts", "Several contexts carry puts and signals at once.", .run = rule_contexts,
     .since = 12, .ranks = RANKS},
    {"signal-sum", "Signals from four ranks at once add up exactly.", .run = rule_signal_sum,
     .ranks = RANKS, .needs = "signal"},
    {"signal-order", "Under load, a signal never shows before the puts and signals ahead of it.",
     .run = rule_signal_order, .ranks = RANKS, .typical = true},
    {"weak-signal", "A weak signal never shows before its own put.", .run = rule_weak_signal,
     .since = 14, .ranks = RANKS},
#ifdef SUITE_IS_GIN
    {"foreign-context", "queryLastError takes a struct of NCCL's that starts with the comm.",
     .run = rule_foreign_context, .since = 13, .until = 13},
#else
    {"peers", "A context that lists only some ranks reaches those, once the list is freed.",
     .run = rule_peers, .since = 14, .ranks = RANKS},
    {"aggregation", "Aggregated operations take effect with the signal or iflush that follows.",
     .run = rule_aggregation, .since = 15, .ranks = 2},
    {"rma-properties", "getRmaProperties succeeds, and stays inside its struct.",
     .run = rule_rma_properties, .since = 16},
    {"abort", "A connect that waits for a missing rank returns once its abort flag is set.",
     .run = rule_abort, .since = 17, .ranks = 2, .advisory = true},
#endif
    {"queue-depth", "32 times maxRecvs requests can be open to each peer.", .run = rule_queue_depth,
     .ranks = 2},
    {"bounds", "A put past the end of a region fails, and writes nothing outside it.",
     .run = rule_bounds, .advisory = true},
    /* An adapter with NCCL's usual settings takes over half a minute to give up. */
    {"dead-rank", "Puts to a rank that dies end in an error, and the others can still close.",
     .run = rule_dead_rank, .ranks = RANKS, .patience = 6},
    {"survivors", "When a rank dies, progress succeeds and the others still reach each other.",
     .run = rule_survivors, .ranks = 3},
};

static int64_t start(void)
{
    return HAS(init) ? rma_init() : ncclSuccess;
}

static void describe_device(int device)
{
    nccl_describe(rma_properties(device));
}

extern const struct bench_suite rma_bench;

const check_suite_t tenon_suite = {
    CHECK_RULES(rules),
    NCCL_ON_LOOPBACK,
    .read_settings = nccl_read_settings,
    .start = start,
    .count_devices = rma_count_devices,
    .describe_device = describe_device,
#ifndef SUITE_IS_GIN
    .bench = &rma_bench,
#endif
};
