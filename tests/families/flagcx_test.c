/* FlagCX's tables only grow, so every slot that both sides have is the plugin's own. */
#include <string.h>

#include "flagcx_device.h"
#include "flagcx_net.h"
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
static void number(void *table, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uintptr_t))
        memcpy((char *)table + at, &(uintptr_t){0x1000 + at}, sizeof(uintptr_t));
}

static struct flagcxDeviceAdaptor numbered_table(void)
{
    struct flagcxDeviceAdaptor_latest table;
    number(&table, sizeof table);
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

static flagcxResult_t test_batch(void **requests, int count, int *flags, int *done)
{
    *done = count;
    return flags && requests ? flagcxSuccess : flagcxInvalidArgument;
}

static void every_pair_of_net_adaptors_keeps_what_both_have(void **state)
{
    (void)state;
    const size_t sizes[] = {0, sizeof(struct flagcxNetAdaptor_v1),
                            sizeof(struct flagcxNetAdaptor_v2), sizeof(struct flagcxNetAdaptor_v3)};
    struct flagcxNetAdaptor_v3 plugin;
    number(&plugin, sizeof plugin);
    plugin.name = "numbered";
    plugin.devices = count_devices;
    plugin.testBatch = test_batch;
    for (int own = 1; own <= 3; own++) {
        tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(flagcx_net), own, &plugin, NULL);
        for (int host = 1; host <= 3; host++) {
            struct flagcxNetAdaptor_v3 seen = {0}, expected = {0};
            memcpy(&seen, tenon_table(ladder, host, NULL), sizes[host]);
            memcpy(&expected, &plugin, sizes[own < host ? own : host]);
            assert_memory_equal(&seen, &expected, sizeof seen);

            int count = 0;
            assert_true(seen.devices(&count) == flagcxSuccess && count == 8);
            if (own == 3 && host == 3)
                assert_true(!seen.testBatch(&(void *){NULL}, 1, &(int){0}, &count) && count == 1);
        }
        tenon_close(ladder);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_keeps_what_both_have),
        cmocka_unit_test(upstreams_upgrade_function_and_macros_work),
        cmocka_unit_test(every_pair_of_net_adaptors_keeps_what_both_have),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
