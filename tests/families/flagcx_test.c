/* FlagCX's tables only grow, so every slot that both sides have is the plugin's own. */
#include <string.h>

#include "flagcx_device.h"
#include "tests/support/cmocka.h"

static flagcxResult_t count_devices(int *count)
{
    *count = 8;
    return flagcxSuccess;
}

static flagcxResult_t pin(void *memory, size_t size)
{
    return memory && size == 64 ? flagcxInProgress : flagcxInvalidArgument;
}

/* Each slot holds a value of its own, so a slot out of place shows. */
static struct flagcxDeviceAdaptor numbered_table(void)
{
    uintptr_t words[sizeof(struct flagcxDeviceAdaptor) / sizeof(uintptr_t)];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = 0x1000 + i;
    struct flagcxDeviceAdaptor_latest table;
    memcpy(&table, words, sizeof table);
    memcpy(table.name, "thirty-one characters of a name", sizeof table.name);
    table.getDeviceCount = count_devices;
    table.hostRegister = pin;
    return table;
}

static void every_pair_keeps_what_both_have(void **state)
{
    (void)state;
    const size_t sizes[] = {0, 416, 432, 504, 512};
    const struct flagcxDeviceAdaptor plugin = numbered_table();
    for (int own = 1; own <= 4; own++) {
        tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(flagcx_device), own, &plugin, NULL);
        for (int host = 1; host <= 4; host++) {
            struct flagcxDeviceAdaptor seen = {0}, expected = {0};
            memcpy(&seen, tenon_table(ladder, host, NULL), sizes[host]);
            memcpy(&expected, &plugin, sizes[own < host ? own : host]);
            assert_memory_equal(&seen, &expected, sizeof seen);

            int count = 0;
            assert_true(seen.getDeviceCount(&count) == flagcxSuccess && count == 8);
            assert_true(own == 1 || host == 1 || seen.hostRegister(&count, 64) == flagcxInProgress);
        }
        tenon_close(ladder);
    }
}

static void upstreams_upgrade_function_and_macros_work(void **state)
{
    (void)state;
    struct flagcxDeviceAdaptor upgraded = numbered_table();
    const struct flagcxDeviceAdaptor_v1 flagcxDeviceAdaptorPlugin_v1 = {"old", .getDeviceCount =
                                                                                   count_devices};
    flagcxDeviceAdaptorUpgradeV1(&FLAGCX_DEVICE_ADAPTOR_PLUGIN_SYMBOL_V1, &upgraded);
    const struct flagcxDeviceAdaptor_latest expected = {"old", .getDeviceCount = count_devices};
    assert_memory_equal(&upgraded, &expected, sizeof expected);
    assert_int_equal(FLAGCX_DEVICE_ADAPTOR_PLUGIN_VERSION, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_keeps_what_both_have),
        cmocka_unit_test(upstreams_upgrade_function_and_macros_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
