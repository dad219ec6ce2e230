/* The generated stubs, whose paths are the arguments, load at every version and offer nothing. */
#include <dlfcn.h>

#include "tests/support/cmocka.h"

/* The build includes every family's header, and lists the families in FAMILIES. */
static const tenon_family_t *const families[] = {FAMILIES};
static const int family_count = sizeof families / sizeof(void *);

/* Starts the plugin as its newest host would, and counts its devices if it can have any. */
static int devices(const tenon_family_t *family, const void *table)
{
    int count = 0;
    void *ctx;
    if (family == TENON_FAMILY(nccl_net)) {
        const ncclNet_v12_t *net = table;
        assert_false(net->init(&ctx, 1, &(ncclNetCommConfig_v12_t){-1}, NULL, NULL) ||
                     net->devices(&count) || net->finalize(ctx));
    } else if (family == TENON_FAMILY(nccl_gin)) {
        const ncclGin_v15_t *gin = table;
        assert_false(gin->init(&ctx, 1, NULL) || gin->devices(&count) || gin->finalize(ctx));
    } else if (family == TENON_FAMILY(nccl_rma)) {
        const ncclRma_v17_t *rma = table;
        assert_false(rma->init(&ctx, 1, NULL) || rma->devices(&count) || rma->finalize(ctx));
    } else if (family == TENON_FAMILY(flagcx_device)) {
        assert_false(((const struct flagcxDeviceAdaptor_v1 *)table)->getDeviceCount(&count));
    } else if (family == TENON_FAMILY(flagcx_net)) {
        const struct flagcxNetAdaptor_v1 *net = table;
        assert_false(net->init() || net->devices(&count));
    } else if (family == TENON_FAMILY(yaksa_gpudriver)) {
        assert_false(((const yaksur_gpudriver_hooks_v2_s *)table)->get_num_devices(&count));
    } else if (family == TENON_FAMILY(nccl_collnet)) {
        const ncclCollNet_v12_t *net = table;
        assert_false(net->init(&ctx, 1, NULL) || net->devices(&count) || net->finalize(ctx));
    } else if (family == TENON_FAMILY(nccl_env)) {
        const ncclEnv_v2_t *env = table;
        assert_false(env->init(2, 32, 3, "", NULL) || env->getEnv("PATH") || env->finalize());
    } else if (family == TENON_FAMILY(realm_gex)) {
        const gex_wrapper_handle_v2_t *gex = table;
        count = gex->gex_client_init(NULL, NULL, NULL, NULL, NULL, "", NULL, NULL, 0, NULL) == 0;
    }
    return count;
}

static void each_stub_loads_at_each_version(void **state)
{
    char **paths = *state;
    for (int i = 0; i < family_count; i++) {
        const tenon_family_t *family = families[i];
        tenon_ladder_t *ladder = tenon_load(family, paths[i], NULL);
        assert_int_equal(ladder != NULL, family->shows_version);
        tenon_close(ladder);

        void *library = dlopen(paths[i], RTLD_NOW);
        for (int version = family->shows_version ? family->oldest : family->newest;
             version <= family->newest; version++) {
            ladder = tenon_find(family, library, version, NULL);
            assert_int_equal(tenon_served_by(ladder, family->newest), version);
            assert_int_equal(devices(family, tenon_table(ladder, family->newest, NULL)), 0);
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
    return argc == 1 + family_count ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
