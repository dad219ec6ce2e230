/* Passes everything on to the library in $SOUND_LIBRARY, but for the fault that $FAULT names. */
#define TENON_realm_gex_ABI 2
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "realm_gex.h"

#define ROUTE gex_ep_opaque_t source, gex_rank_t rank, gex_ep_index_t index
#define MESSAGE ROUTE, gex_am_arg_t arg0, const void *header, size_t header_size
#define PASS source, rank, index, arg0, header, header_size

static gex_wrapper_handle_t sound;
static gex_callback_handle_t host;

static bool has(const char *fault)
{
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

static void on_reply(void *context, gex_rank_t rank, const gex_am_arg_t *words, size_t count)
{
    gex_am_arg_t first = has("reply-loses-a-bit") ? words[0] & INT32_MAX : words[0];
    if (has("splits-replies") || count == 1)
        host.handle_completion_reply(context, rank, &first, 1);
    else
        host.handle_completion_reply(context, rank, words, count);
}

static int init(gex_client_opaque_t *client, gex_ep_opaque_t *endpoint, gex_tm_opaque_t *team,
                gex_rank_t *rank, gex_rank_t *ranks, const char *name, int *argc, char ***argv,
                gex_flags_t flags, const void *callbacks)
{
    static gex_callback_handle_t passed;
    passed = host = *(const gex_callback_handle_t *)callbacks;
    passed.handle_completion_reply = on_reply;
    return sound.gex_client_init(client, endpoint, team, rank, ranks, name, argc, argv, flags,
                                 &passed);
}

static int send_short(MESSAGE, gex_flags_t flags)
{
    if (has("loses-a-message") && header_size == 20)
        return 0;
    if (has("sends-twice"))
        sound.send_request_short(PASS, flags);
    if (has("shortens-headers") && header_size > 4)
        header_size -= 4;
    return sound.send_request_short(PASS, flags);
}

static int send_medium(MESSAGE, const void *data, size_t size, gex_event_opaque_t *lc_opt,
                       gex_flags_t flags)
{
    if (has("leaves-lc-opt"))
        lc_opt = GEX_WRAPPER_EVENT_NOW;
    int result = sound.send_request_medium(PASS, data, size, lc_opt, flags);
    return has("declines-but-sends") && flags ? 1 : result;
}

static int send_long(MESSAGE, const void *data, size_t size, gex_event_opaque_t *lc_opt,
                     gex_flags_t flags, uintptr_t to)
{
    if (has("long-without-payload"))
        return sound.send_request_put_header(PASS, to, size, lc_opt, flags);
    return sound.send_request_long(PASS, data, size, lc_opt, flags, to);
}

static gex_event_opaque_t put(gex_ep_opaque_t local, gex_ep_index_t index, gex_rank_t rank,
                              void *to, const void *from, size_t size, gex_event_opaque_t *lc_opt,
                              gex_flags_t flags)
{
    size -= has("short-put") && size > 1;
    return sound.gex_rma_iput(local, index, rank, to, from, size, lc_opt, flags);
}

static gex_event_opaque_t get(gex_ep_opaque_t local, gex_ep_index_t index, void *to,
                              gex_rank_t rank, void *from, size_t size, gex_flags_t flags)
{
    return sound.gex_rma_iget(local, index, to, rank, from, size + has("long-get"), flags);
}

static void barrier(gex_tm_opaque_t team, gex_flags_t flags)
{
    if (!has("no-barrier"))
        sound.gex_coll_barrier(team, flags);
}

static void gather(gex_tm_opaque_t team, gex_rank_t root, const void *mine, void *all, size_t size,
                   gex_flags_t flags)
{
    if (has("gathers-everywhere"))
        sound.gex_coll_allgather(team, mine, all, size, flags);
    else
        sound.gex_coll_gather(team, root, mine, all, size, flags);
}

__attribute__((visibility("default"))) int realm_gex_wrapper_init(gex_wrapper_handle_t *table)
{
    if (table->handle_size < sizeof *table)
        return has("accepts-a-small-table") ? 0 : -1;
    void *library = dlopen(getenv("SOUND_LIBRARY"), RTLD_NOW);
    sound.handle_size = sizeof sound;
    if (!library || ((gex_wrapper_init_pfn)dlsym(library, "realm_gex_wrapper_init"))(&sound) != 0)
        return -1;

    size_t size = table->handle_size;
    memset(table, 0, has("clears-the-tail") ? size : 0);
    *table = sound;
    table->handle_size = size;
    table->gex_client_init = init;
    table->send_request_short = send_short;
    table->send_request_medium = send_medium;
    table->send_request_long = send_long;
    table->gex_rma_iput = put;
    table->gex_rma_iget = get;
    table->gex_coll_barrier = barrier;
    table->gex_coll_gather = gather;
    if (has("has-one-endpoint"))
        table->max_eps = 1;
    return 0;
}
