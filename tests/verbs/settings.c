/* The choice of ports and GIDs, on tables that Soft-RoCE cannot offer. Needs no device. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "backends/log.h"
#include "backends/transport/verbs/settings.h"
#include "tests/transport/rig.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static void hear(tenon_log_level_t level, const char *file, int line, const char *message)
{
    (void)level, (void)file, (void)line;
    witness_hear(message);
}

static void filters_ports_as_nccl_does(void **state)
{
    (void)state;
    static const struct {
        const char *filter, *adapter;
        int port;
        bool admitted;
    } cases[] = {
        {NULL, "mlx5_0", 1, true},
        {"", "mlx5_0", 1, true},
        {"mlx5", "mlx5_3", 2, true},
        {"mlx5", "bnxt_re0", 1, false},
        {"mlx5_1", "mlx5_10", 1, true},
        {"=mlx5_1", "mlx5_10", 1, false},
        {"=mlx5_0:1,mlx5_1:2", "mlx5_1", 2, true},
        {"=mlx5_0:1,mlx5_1:2", "mlx5_1", 1, false},
        {"^mlx5_1", "mlx5_10", 1, false},
        {"^=mlx5_1,mlx5_4", "mlx5_10", 1, true},
        {"^=mlx5_1,mlx5_4", "mlx5_4", 1, false},
        {"mlx5_0:1:3:0", "mlx5_0", 1, true},
        {"mlx5_0::3", "mlx5_0", 2, true},
        {",mlx4,", "mlx5_0", 1, false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        if (settings_admit_port(cases[i].filter, cases[i].adapter, cases[i].port) !=
            cases[i].admitted)
            fail_msg("'%s' is wrong about %s:%d", cases[i].filter, cases[i].adapter, cases[i].port);
    }
}

/* With `name` set to `value`, from the table of a RoCE port that has three addresses. */
static int chosen_gid(const char *name, const char *value)
{
    static const char *const addresses[] = {"fe80::1", "::ffff:10.1.2.3", "fd00::7",
                                            "::ffff:10.129.2.3"};
    struct ibv_gid_entry table[2 * COUNT(addresses)];
    for (uint32_t i = 0; i < COUNT(table); i++) {
        table[i] = (struct ibv_gid_entry){
            .gid_index = i, .gid_type = i % 2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1};
        assert_int_equal(inet_pton(AF_INET6, addresses[i / 2], table[i].gid.raw), 1);
    }
    settings_t settings;
    setenv(name, value, true);
    assert_true(settings_read(&settings));
    unsetenv(name);
    const struct ibv_gid_entry *entry = settings_choose_gid(&settings, table, COUNT(table));
    return entry ? (int)entry->gid_index : -1;
}

static void chooses_a_gid(void **state)
{
    (void)state;
    assert_int_equal(chosen_gid("NCCL_IB_GID_INDEX", "-1"), 3);
    assert_int_equal(chosen_gid("NCCL_IB_GID_INDEX", "0"), 0);
    assert_int_equal(chosen_gid("NCCL_IB_GID_INDEX", "8"), -1);
    assert_int_equal(chosen_gid("NCCL_IB_ROCE_VERSION_NUM", "1"), 2);
    assert_int_equal(chosen_gid("NCCL_IB_ADDR_FAMILY", "AF_INET6"), 5);
    assert_int_equal(chosen_gid("NCCL_IB_ADDR_RANGE", "10.128.0.0/9"), 7);
    assert_int_equal(chosen_gid("NCCL_IB_ADDR_RANGE", "fd00::/8"), 5);
    assert_int_equal(chosen_gid("NCCL_IB_ADDR_RANGE", "10.2.0.0/16"), -1);
}

static void refuses_to_start_with_a_bad_value(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"NCCL_IB_TC", "256"},
        {"NCCL_IB_SL", "high"},
        {"NCCL_IB_TIMEOUT", "20s"},
        {"NCCL_IB_RETRY_CNT", "8"},
        {"NCCL_IB_GID_INDEX", "99999999999999999999"},
        {"NCCL_IB_ADDR_FAMILY", "inet"},
        {"NCCL_IB_ADDR_RANGE", "10.0.0.0"},
        {"NCCL_IB_ADDR_RANGE", "10.0.0.0/33"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        witness_forget();
        setenv(cases[i][0], cases[i][1], true);
        assert_int_equal(transport_start(), TRANSPORT_SYSTEM_ERROR);
        unsetenv(cases[i][0]);
        assert_true(witness_heard(cases[i][0]) && witness_heard(cases[i][1]));
    }
}

static void says_why_it_has_no_device(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"NCCL_IB_DISABLE", "1", "no RDMA device: NCCL_IB_DISABLE"},
        {"NCCL_IB_HCA", "=absent", "no RDMA device: "},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        witness_forget();
        setenv(cases[i][0], cases[i][1], true);
        assert_int_equal(transport_start(), TRANSPORT_OK);
        unsetenv(cases[i][0]);
        assert_int_equal(transport_device_count(), 0);
        assert_true(witness_heard(cases[i][2]));
        assert_null(transport_open_group(0, NULL));
        transport_stop();
    }
}

int main(void)
{
    tenon_log_to(hear);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_ports_as_nccl_does),
        cmocka_unit_test(chooses_a_gid),
        cmocka_unit_test(refuses_to_start_with_a_bad_value),
        cmocka_unit_test(says_why_it_has_no_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
