/* The generated stubs, whose paths are the arguments, load at every version and offer nothing. */
#include <dlfcn.h>

#include "flagcx_device.h"
#include "flagcx_net.h"
#include "nccl_rma.h"
#include "realm_gex.h"
#include "tests/support/cmocka.h"
#include "yaksa_gpudriver.h"

enum {
    NET,
    GIN,
    RMA,
    FLAGCX,
    REALM,
    YAKSA,
    FLAGCX_NET,
    FAMILIES,
};

static const tenon_family_t *const families[FAMILIES] = {
    TENON_FAMILY(nccl_net),      TENON_FAMILY(nccl_gin),  TENON_FAMILY(nccl_rma),
    TENON_FAMILY(flagcx_device), TENON_FAMILY(realm_gex), TENON_FAMILY(yaksa_gpudriver),
    TENON_FAMILY(flagcx_net),
};

/* Starts the plugin as its newest host would, and counts its devices. */
static int devices(int family, const void *table)
{
    int count = -1;
    void *ctx;
    if (family == NET) {
        const ncclNet_v12_t *net = table;
        assert_false(net->init(&ctx, 1, &(ncclNetCommConfig_v12_t){-1}, NULL, NULL) ||
                     net->devices(&count) || net->finalize(ctx));
    } else if (family == GIN) {
        const ncclGin_v15_t *gin = table;
        assert_false(gin->init(&ctx, 1, NULL) || gin->devices(&count) || gin->finalize(ctx));
    } else if (family == RMA) {
        const ncclRma_v17_t *rma = table;
        assert_false(rma->init(&ctx, 1, NULL) || rma->devices(&count) || rma->finalize(ctx));
    } else if (family == FLAGCX) {
        assert_false(((const struct flagcxDeviceAdaptor_v1 *)table)->getDeviceCount(&count));
    } else if (family == FLAGCX_NET) {
        const struct flagcxNetAdaptor_v1 *net = table;
        assert_false(net->init() || net->devices(&count));
    } else if (family == YAKSA) {
        assert_false(((const yaksur_gpudriver_hooks_v2_s *)table)->get_num_devices(&count));
    } else {
        const gex_wrapper_handle_v2_t *gex = table;
        count = gex->gex_client_init(NULL, NULL, NULL, NULL, NULL, "", NULL, NULL, 0, NULL) == 0;
    }
    return count;
}

static void each_stub_loads_at_each_version(void **state)
{
    char **paths = *state;
    for (int i = 0; i < FAMILIES; i++) {
        const tenon_family_t *family = families[i];
        tenon_ladder_t *ladder = tenon_load(family, paths[i], NULL);
        assert_int_equal(ladder != NULL, family->shows_version);
        tenon_close(ladder);

        void *library = dlopen(paths[i], RTLD_NOW);
        for (int version = family->shows_version ? family->oldest : family->newest;
             version <= family->newest; version++) {
            ladder = tenon_find(family, library, version, NULL);
            assert_int_equal(tenon_served_by(ladder, family->newest), version);
            assert_int_equal(devices(i, tenon_table(ladder, family->newest, NULL)), 0);
            tenon_close(ladder);
        }
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(each_stub_loads_at_each_version, argv + 1),
    };
    return argc == 1 + FAMILIES ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
