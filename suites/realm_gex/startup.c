/* From the entry point to the collectives that Realm runs before its first message. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "suites/realm_gex/steps.h"

/* The last is more than a wrapper is likely to move in one message. */
static const size_t block_sizes[] = {1, 8, 1000, 70001};

void realm_entry_point(void)
{
    check_restartable(true);
    enum {
        TAIL = 64
    };
    int (*entry)(void *) = dlsym(check->library, check->version->symbol);
    size_t size = check->version->size;
    size_t *handle_size = check_buffer(size + TAIL, "the table"); /* which starts with that */

    *handle_size = size - sizeof(void *);
    check_enter("realm_gex_wrapper_init, with a table that lacks the last slot");
    CHECK(check_leave(entry(handle_size)) != 0, "a table that is too small was accepted");
    CHECK(check_unwritten(handle_size + 1, size + TAIL - sizeof *handle_size),
          "a table that is too small was written to");

    *handle_size = size + TAIL;
    check_enter("realm_gex_wrapper_init, with a larger table");
    check_succeeded(check_leave(entry(handle_size)));
    CHECK(*handle_size == size + TAIL, "handle_size was changed");
    CHECK(check_unwritten((char *)handle_size + size, TAIL),
          "the tail of a larger table was written to");
}

void realm_init(void)
{
    static int argc = 1;
    static char *arguments[] = {"tenon", NULL};
    static char **argv = arguments;
    check_restartable(false); /* a launcher starts its job only once */
    CALL_OK(gex_client_init, .client_p = &host.client, .ep_p = &host.endpoints[PRIMARY],
            .tm_p = &host.team, .rank = &host.rank, .size = &host.ranks, .clientName = "realm-gex",
            .argc = &argc, .argv = &argv, .val = &host_callbacks);
    CHECK(host.rank < host.ranks, "this is rank %u of %u", host.rank, host.ranks);
    CHECK(host.endpoints[PRIMARY] != GEX_WRAPPER_EP_INVALID, "endpoint 0 is EP_INVALID");
    CHECK(check_member("max_eps") >= 1, "max_eps is 0");
    CHECK(check_member("AM_LUBRequestMedium") >= 512,
          "AM_LUBRequestMedium is %" PRIu64 ", and GASNet promises 512",
          check_member("AM_LUBRequestMedium"));
    host.lanes = host.ranks == 1 ? 1 : host.ranks - 1;
    if (host.lanes > MAX_LANES)
        host.lanes = MAX_LANES;
    host_start_polling();

    bool explains = CALL(gex_error_name, .error = GEX_WRAPPER_ERR_NOT_READY) &&
                    CALL(gex_error_desc, .error = GEX_WRAPPER_ERR_NOT_READY);
    CHECK(explains, "ERR_NOT_READY has no name or no description");
    CHECK(CALL(gex_event_test, .event = GEX_WRAPPER_EVENT_INVALID) == GEX_WRAPPER_OK,
          "event 0 does not test as done");
    check_restartable(host.ranks == 1);
}

/* Realm does without extra segments if the wrapper cannot make them. */
static bool bind_extra(gex_ep_opaque_t *endpoint, gex_ep_index_t index, char *base, size_t size)
{
    gex_segment_opaque_t segment = GEX_WRAPPER_SEGMENT_INVALID;
    gex_ep_index_t given = 0;
    if (index >= check_member("max_eps") ||
        CALL(gex_segment_create, .segment_p = &segment, .client = host.client, .address = base,
             .length = size, .kind = GEX_WRAPPER_MK_HOST) != GEX_WRAPPER_OK ||
        CALL(gex_ep_create, .ep_p = endpoint, .ep_index = &given, .client = host.client,
             .capabilities = GEX_WRAPPER_EP_CAPABILITY_RMA,
             .val = &host_callbacks) != GEX_WRAPPER_OK)
        return false;
    CHECK(given == index, "endpoint %u was given index %u", index, given);
    CALL_OK(gex_ep_bind_segment, .ep = *endpoint, .segment = segment);
    return true;
}

static place_t *share_place(gex_ep_index_t index, char *base)
{
    place_t *mine = memset(check_buffer(sizeof *mine, "this rank's block"), 0, sizeof *mine);
    mine->index = index;
    mine->base = base;
    place_t *all = check_buffer(host.ranks * sizeof *all, "the gathered blocks");
    CALL(gex_coll_allgather, .tm = host.team, .val_in = mine, .vals_out = all,
         .bytes = sizeof *all);
    CHECK(all[host.rank].base == base, "an all-gather lacks this rank's own block");
    check_release(mine);
    return all;
}

void realm_segments(void)
{
    gex_segment_opaque_t segment;
    size_t size = SEGMENT_BYTES + (size_t)(host.rank % 8) * 4096;
    char *base =
        CALL(gex_segment_attach_query_addr, .segment_p = &segment, .tm = host.team, .size = size);
    CHECK(base != NULL, "the segment has no address");
    base[0] = base[size - 1] = 1;

    /* Odd ranks have one endpoint more. No extra segment starts on a page. */
    gex_ep_opaque_t endpoints[3] = {host.endpoints[PRIMARY]};
    gex_ep_index_t count = 1;
    if (host.rank % 2 == 1 && check_member("max_eps") > 2)
        count += bind_extra(&endpoints[1], 1, check_buffer(100, "a small segment"), 100);
    char *extra = (char *)check_buffer(SEGMENT_BYTES + 8, "the extra segment") + 8;
    gex_ep_index_t index = count;
    bool bound = bind_extra(&endpoints[index], index, extra, SEGMENT_BYTES);
    host.endpoints[EXTRA] = endpoints[index];
    CALL_OK(gex_ep_publish_bound_segment, .tm = host.team, .eps = endpoints,
            .num_eps = count + bound);

    host.places[PRIMARY] = share_place(0, base);
    place_t *extras = share_place(index, bound ? extra : NULL);
    for (gex_rank_t rank = 0; rank < host.ranks; rank++) {
        if (!extras[rank].base) {
            check_warn("rank %u has no extra segment, so puts and gets are not tested", rank);
            return;
        }
    }
    host.places[EXTRA] = extras;
}

void realm_shared_peers(void)
{
    gex_rank_t count = 0;
    gex_rank_t *ranks = NULL;
    CALL(gex_query_shared_peers, .num_shared_ranks = &count, .shared_ranks = &ranks);
    CHECK(ranks, "the list is NULL");
    unsigned own = 0;
    for (gex_rank_t i = 0; i < count; i++) {
        CHECK(ranks[i] < host.ranks, "the list has rank %u, in a job of %u", ranks[i], host.ranks);
        own += ranks[i] == host.rank;
    }
    CHECK(own == 1, "the list has this rank %u times", own);
    free(ranks);
}

/* Each size goes with several roots, and in a small job each root with every size. */
static void for_roots_and_sizes(void (*run)(gex_rank_t root, size_t size))
{
    gex_rank_t stride = host.ranks / 8 + 1;
    for (gex_rank_t root = 0; root < host.ranks; root += stride) {
        for (size_t i = 0; i < COUNT_OF(block_sizes); i++)
            run(host.ranks - 1 - root, block_sizes[i]);
    }
}

static char *block_of(gex_rank_t rank, size_t size)
{
    char *block = check_buffer(size, "this rank's block");
    check_fill(block, size, rank + (unsigned)size);
    return block;
}

static void check_block(const char *block, gex_rank_t rank, size_t size)
{
    check_filled(block, size, rank + (unsigned)size, "a rank's block in the result");
}

static void broadcast(gex_rank_t root, size_t size)
{
    char *mine = block_of(host.rank, size);
    char *result = check_buffer(size, "the result");
    CALL(gex_coll_bcast, .tm = host.team, .root = root, .dst = result, .src = mine, .nbytes = size);
    check_block(result, root, size);
    check_release(result);
    check_release(mine);
}

void realm_broadcast(void)
{
    for_roots_and_sizes(broadcast);
}

static void gather(gex_rank_t root, size_t size)
{
    char *mine = block_of(host.rank, size);
    char *all = check_buffer(host.ranks * size, "the result");
    CALL(gex_coll_gather, .tm = host.team, .root = root, .val_in = mine, .vals_out = all,
         .bytes = size);
    if (host.rank != root)
        CHECK(check_unwritten(all, host.ranks * size), "a gather wrote at a rank that is no root");
    for (gex_rank_t rank = 0; host.rank == root && rank < host.ranks; rank++)
        check_block(all + rank * size, rank, size);
    check_release(all);
    check_release(mine);
}

void realm_gather(void)
{
    for_roots_and_sizes(gather);
}

static void allgather(size_t size)
{
    char *mine = block_of(host.rank, size);
    char *all = check_buffer(host.ranks * size, "the result");
    CALL(gex_coll_allgather, .tm = host.team, .val_in = mine, .vals_out = all, .bytes = size);
    for (gex_rank_t rank = 0; rank < host.ranks; rank++)
        check_block(all + rank * size, rank, size);
    check_release(all);
    check_release(mine);
}

/* Every third block is empty. They lie in reverse, each after a gap of one byte. */
static void allgatherv(size_t unit)
{
    int *sizes = check_buffer(host.ranks * sizeof *sizes, "the sizes");
    int *offsets = check_buffer(host.ranks * sizeof *offsets, "the offsets");
    int total = 0;
    for (gex_rank_t rank = host.ranks; rank-- > 0;) {
        sizes[rank] = (int)((rank + 1) % 3 * unit);
        offsets[rank] = total + 1;
        total = offsets[rank] + sizes[rank];
    }
    char *mine = block_of(host.rank, (size_t)sizes[host.rank]);
    char *all = check_buffer((size_t)total, "the result");
    CALL(gex_coll_allgatherv, .tm = host.team, .val_in = mine, .vals_out = all, .bytes = sizes,
         .offsets = offsets);
    for (gex_rank_t rank = 0; rank < host.ranks; rank++) {
        CHECK(check_unwritten(all + offsets[rank] - 1, 1), "a gap between blocks was written to");
        check_block(all + offsets[rank], rank, (size_t)sizes[rank]);
    }
    check_release(all);
    check_release(mine);
    check_release(offsets);
    check_release(sizes);
}

void realm_allgather(void)
{
    for (size_t i = 0; i < COUNT_OF(block_sizes); i++) {
        allgather(block_sizes[i]);
        allgatherv(block_sizes[i]);
    }
}

void realm_reduce(void)
{
    enum {
        WORDS = 3
    };
    const uint64_t large = UINT64_C(1) << 40 | UINT32_MAX;
    uint64_t ranks = host.ranks;
    const uint64_t mine[WORDS] = {1, host.rank, large};
    const uint64_t expected[WORDS] = {ranks, ranks * (ranks - 1) / 2, ranks * large};
    uint64_t *totals = check_buffer(sizeof mine, "the totals");

    gex_event_opaque_t event = CALL(gex_coll_ireduce, .tm = host.team, .dst = totals, .src = mine,
                                    .dt = GEX_WRAPPER_DT_U64, .dt_sz = sizeof *mine,
                                    .dt_cnt = WORDS, .op = GEX_WRAPPER_OP_ADD);
    host_await(event, "the reduction's event");
    for (int i = 0; i < WORDS; i++)
        CHECK(totals[i] == expected[i], "total %d is %" PRIu64 ", not %" PRIu64, i, totals[i],
              expected[i]);
    check_release(totals);
}
