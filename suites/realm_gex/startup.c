/* From the entry point to the collectives that Realm runs before its first message. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "suites/realm_gex/steps.h"

/* The last is more than a wrapper is likely to move in one message. */
static const size_t block_sizes[] = {1, 8, 1000, 70001};

void realm_entry_point(const check_t *check)
{
    enum {
        TAIL = 64
    };
    gex_wrapper_init_pfn entry =
        (gex_wrapper_init_pfn)dlsym(check->library, "realm_gex_wrapper_init");
    gex_wrapper_handle_t *table = check_buffer(sizeof *table + TAIL, "the table");

    table->handle_size = sizeof *table - sizeof(void *);
    check_enter("realm_gex_wrapper_init, with a table that lacks the last slot");
    CHECK(check_leave(entry(table)) != 0, "a table that is too small was accepted");
    CHECK(check_unwritten(&table->max_eps, sizeof *table + TAIL - sizeof table->handle_size),
          "a table that is too small was written to");

    table->handle_size = sizeof *table + TAIL;
    check_enter("realm_gex_wrapper_init, with a larger table");
    check_succeeded(check_leave(entry(table)));
    CHECK(table->handle_size == sizeof *table + TAIL, "handle_size was changed");
    CHECK(check_unwritten(table + 1, TAIL), "the tail of a larger table was written to");
}

void realm_init(const check_t *check)
{
    static int argc = 1;
    static char *arguments[] = {"tenon", NULL};
    static char **argv = arguments;
    const gex_wrapper_handle_t *gex = host.gex = check_table_as(check, 2);
    CHECK_OK(gex, gex_client_init, &host.client, &host.endpoints[PRIMARY], &host.team, &host.rank,
             &host.ranks, "realm-gex", &argc, &argv, 0, &host_callbacks);
    CHECK(host.rank < host.ranks, "this is rank %u of %u", host.rank, host.ranks);
    CHECK(host.endpoints[PRIMARY] != GEX_WRAPPER_EP_INVALID, "endpoint 0 is EP_INVALID");
    CHECK(gex->max_eps >= 1, "max_eps is 0");
    CHECK(gex->AM_LUBRequestMedium >= 512, "AM_LUBRequestMedium is %zu, and GASNet promises 512",
          gex->AM_LUBRequestMedium);
    host.lanes = host.ranks == 1 ? 1 : host.ranks - 1;
    if (host.lanes > MAX_LANES)
        host.lanes = MAX_LANES;
    host_start_polling();

    check_enter("gex_error_name and gex_error_desc");
    bool explains = gex->gex_error_name(GEX_WRAPPER_ERR_NOT_READY) &&
                    gex->gex_error_desc(GEX_WRAPPER_ERR_NOT_READY);
    CHECK(check_leave(explains), "ERR_NOT_READY has no name or no description");
    CHECK(CHECK_CALL(gex, gex_event_test, GEX_WRAPPER_EVENT_INVALID) == GEX_WRAPPER_OK,
          "event 0 does not test as done");
}

/* Realm does without extra segments if the wrapper cannot make them. */
static bool bind_extra(gex_ep_opaque_t *endpoint, gex_ep_index_t index, char *base, size_t size)
{
    gex_segment_opaque_t segment = GEX_WRAPPER_SEGMENT_INVALID;
    gex_ep_index_t given = 0;
    if (index >= host.gex->max_eps ||
        CHECK_CALL(host.gex, gex_segment_create, &segment, host.client, base, size,
                   GEX_WRAPPER_MK_HOST, 0) != GEX_WRAPPER_OK ||
        CHECK_CALL(host.gex, gex_ep_create, endpoint, &given, host.client,
                   GEX_WRAPPER_EP_CAPABILITY_RMA, 0, &host_callbacks) != GEX_WRAPPER_OK)
        return false;
    CHECK(given == index, "endpoint %u was given index %u", index, given);
    CHECK_OK(host.gex, gex_ep_bind_segment, *endpoint, segment, 0);
    return true;
}

static place_t *share_place(gex_ep_index_t index, char *base)
{
    place_t *mine = memset(check_buffer(sizeof *mine, "this rank's block"), 0, sizeof *mine);
    mine->index = index;
    mine->base = base;
    place_t *all = check_buffer(host.ranks * sizeof *all, "the gathered blocks");
    CHECK_VOID(host.gex, gex_coll_allgather, host.team, mine, all, sizeof *all, 0);
    CHECK(all[host.rank].base == base, "an all-gather lacks this rank's own block");
    check_release(mine);
    return all;
}

void realm_segments(const check_t *check)
{
    (void)check;
    gex_segment_opaque_t segment;
    size_t size = SEGMENT_BYTES + (size_t)(host.rank % 8) * 4096;
    check_enter("gex_segment_attach_query_addr of %zu bytes", size);
    char *base = host.gex->gex_segment_attach_query_addr(&segment, host.team, size);
    CHECK(check_leave(base != NULL), "the segment has no address");
    base[0] = base[size - 1] = 1;

    /* Odd ranks have one endpoint more. No extra segment starts on a page. */
    gex_ep_opaque_t endpoints[3] = {host.endpoints[PRIMARY]};
    gex_ep_index_t count = 1;
    if (host.rank % 2 == 1 && host.gex->max_eps > 2)
        count += bind_extra(&endpoints[1], 1, check_buffer(100, "a small segment"), 100);
    char *extra = (char *)check_buffer(SEGMENT_BYTES + 8, "the extra segment") + 8;
    gex_ep_index_t index = count;
    bool bound = bind_extra(&endpoints[index], index, extra, SEGMENT_BYTES);
    host.endpoints[EXTRA] = endpoints[index];
    CHECK_OK(host.gex, gex_ep_publish_bound_segment, host.team, endpoints, count + bound, 0);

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

void realm_shared_peers(const check_t *check)
{
    (void)check;
    gex_rank_t count = 0;
    gex_rank_t *ranks = NULL;
    CHECK_VOID(host.gex, gex_query_shared_peers, &count, &ranks);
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
    CHECK_VOID(host.gex, gex_coll_bcast, host.team, root, result, mine, size, 0);
    check_block(result, root, size);
    check_release(result);
    check_release(mine);
}

void realm_broadcast(const check_t *check)
{
    (void)check;
    for_roots_and_sizes(broadcast);
}

static void gather(gex_rank_t root, size_t size)
{
    char *mine = block_of(host.rank, size);
    char *all = check_buffer(host.ranks * size, "the result");
    CHECK_VOID(host.gex, gex_coll_gather, host.team, root, mine, all, size, 0);
    if (host.rank != root)
        CHECK(check_unwritten(all, host.ranks * size), "a gather wrote at a rank that is no root");
    for (gex_rank_t rank = 0; host.rank == root && rank < host.ranks; rank++)
        check_block(all + rank * size, rank, size);
    check_release(all);
    check_release(mine);
}

void realm_gather(const check_t *check)
{
    (void)check;
    for_roots_and_sizes(gather);
}

static void allgather(size_t size)
{
    char *mine = block_of(host.rank, size);
    char *all = check_buffer(host.ranks * size, "the result");
    CHECK_VOID(host.gex, gex_coll_allgather, host.team, mine, all, size, 0);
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
    CHECK_VOID(host.gex, gex_coll_allgatherv, host.team, mine, all, sizes, offsets, 0);
    for (gex_rank_t rank = 0; rank < host.ranks; rank++) {
        CHECK(check_unwritten(all + offsets[rank] - 1, 1), "a gap between blocks was written to");
        check_block(all + offsets[rank], rank, (size_t)sizes[rank]);
    }
    check_release(all);
    check_release(mine);
    check_release(offsets);
    check_release(sizes);
}

void realm_allgather(const check_t *check)
{
    (void)check;
    for (size_t i = 0; i < COUNT_OF(block_sizes); i++) {
        allgather(block_sizes[i]);
        allgatherv(block_sizes[i]);
    }
}

void realm_reduce(const check_t *check)
{
    (void)check;
    enum {
        WORDS = 3
    };
    const uint64_t large = UINT64_C(1) << 40 | UINT32_MAX;
    uint64_t ranks = host.ranks;
    const uint64_t mine[WORDS] = {1, host.rank, large};
    const uint64_t expected[WORDS] = {ranks, ranks * (ranks - 1) / 2, ranks * large};
    uint64_t *totals = check_buffer(sizeof mine, "the totals");

    check_enter("gex_coll_ireduce of %d words", WORDS);
    gex_event_opaque_t event = host.gex->gex_coll_ireduce(
        host.team, totals, mine, GEX_WRAPPER_DT_U64, sizeof *mine, WORDS, GEX_WRAPPER_OP_ADD, 0);
    check_leave(0);
    host_await(event, "the reduction's event");
    for (int i = 0; i < WORDS; i++)
        CHECK(totals[i] == expected[i], "total %d is %" PRIu64 ", not %" PRIu64, i, totals[i],
              expected[i]);
    check_release(totals);
}
