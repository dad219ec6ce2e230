#include "tests/families/nccl_net/pair.h"

#include <string.h>

mock_t mock;
char listen_comm, send_comm, recv_comm, region, send_request, recv_request, flush_request;

#define PLUGIN_OF(n) [n] = &plugin_v##n,
#define HOST_OF(n) [n] = &host_v##n,
static const void *const plugins[] = {EACH_VERSION(PLUGIN_OF)};
static const host_t *const hosts[] = {EACH_VERSION(HOST_OF)};

static const tenon_version_t *described(int version)
{
    return &TENON_FAMILY(nccl_net)->versions[version - OLDEST];
}

void **slot_in(const void *table, int version, const char *name)
{
    for (size_t i = 0; i < described(version)->member_count; i++)
        if (strcmp(described(version)->members[i].name, name) == 0)
            return (void **)((char *)table + described(version)->members[i].offset);
    return NULL;
}

void init_plugin(pair_t *pair)
{
    call_t call = {.traffic_class = 5};
    assert_int_equal(pair->host->init(pair->table, &call), ncclSuccess);
    pair->ctx = call.ctx;
}

void run_on_every_pair(void **state)
{
    /* Static, so that after a failed assertion the next test can name the pair and clean up. */
    static pair_t pair;
    if (pair.ladder)
        print_error("the last failure: v%d plugin, v%d host\n", pair.plugin_version,
                    pair.host_version);
    tenon_close(pair.ladder);

    for (int plugin = OLDEST; plugin <= NEWEST; plugin++) {
        for (int host = OLDEST; host <= NEWEST; host++) {
            mock = (mock_t){.handle_bytes = 64, .fused_devices = 2};
            pair = (pair_t){plugin, host, plugin < host ? plugin : host, .host = hosts[host]};
            pair.handle_size = host < 5 ? NCCL_NET_HANDLE_MAXSIZE_V4 : NCCL_NET_HANDLE_MAXSIZE;
            memcpy(&pair.plugin, plugins[plugin], described(plugin)->size);
            pair.ladder = tenon_open(TENON_FAMILY(nccl_net), plugin, &pair.plugin, NULL);
            pair.table = tenon_table(pair.ladder, host, NULL);

            ((pair_test_t *)*state)(&pair);

            if (pair.ctx)
                assert_int_equal(pair.host->finalize(pair.table, pair.ctx), ncclSuccess);
            tenon_close(pair.ladder);
            pair.ladder = NULL;
            if (plugin >= 11)
                assert_int_equal(mock.finalizes, mock.inits);
        }
    }
}
