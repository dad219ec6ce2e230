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
        {",", "mlx5_0", 1, true},
        {"mlx5_0:-1", "mlx5_0", 2, true},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        if (settings_admit_port(cases[i].filter, cases[i].adapter, cases[i].port) !=
            cases[i].admitted)
            fail_msg("'%s' is wrong about %s:%d", cases[i].filter, cases[i].adapter, cases[i].port);
    }
}

static settings_t read_with(const char *name, const char *value)
{
    setenv(name, value, true);
    settings_t settings = settings_read();
    unsetenv(name);
    return settings;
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
    settings_t settings = read_with(name, value);
    int chosen = -1, best = 0;
    for (int i = 0; i < (int)COUNT(table); i++) {
        if (settings_gid_merit(&settings, &table[i]) > best) {
            best = settings_gid_merit(&settings, &table[i]);
            chosen = i;
        }
    }
    return chosen;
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
    assert_int_equal(chosen_gid("NCCL_IB_ADDR_RANGE", "10.2.0.0/16"), 3);
    assert_int_equal(chosen_gid("NCCL_IB_ADDR_RANGE", "10.128.0.0/9,10.0.0.0/9"), 7);
    assert_int_equal(chosen_gid("NCCL_IB_ADDR_RANGE", "10.129.2.3/33"), 3);
    assert_int_equal(chosen_gid("NCCL_IB_ADDR_RANGE", "10.129.2.3"), 3);
    assert_int_equal(chosen_gid("NCCL_IB_ADDR_FAMILY", "inet6"), 3);
    assert_int_equal(chosen_gid("NCCL_IB_GID_INDEX", "-5"), 3);
    assert_int_equal(chosen_gid("NCCL_IB_GID_INDEX", "99999999999999999999"), 3);
}

static void takes_every_value_that_nccl_takes(void **state)
{
    (void)state;
    assert_int_equal(read_with("NCCL_IB_RETRY_CNT", "15").retries, 7);
    assert_int_equal(read_with("NCCL_IB_RETRY_CNT", "0").retries, 0);
    assert_int_equal(read_with("NCCL_IB_TIMEOUT", "31").timeout, 31);
    assert_int_equal(read_with("NCCL_IB_TIMEOUT", "32").timeout, 0);
    assert_int_equal(read_with("NCCL_IB_TIMEOUT", "60").timeout, 0);
    assert_int_equal(read_with("NCCL_IB_TIMEOUT", "22 # long\r").timeout, 22);
    assert_int_equal(read_with("NCCL_IB_TIMEOUT", "").timeout, 20);
    assert_int_equal(read_with("NCCL_IB_TC", "0x6a").traffic_class, 106);
    assert_int_equal(read_with("NCCL_IB_TC", "362").traffic_class, 106);
    assert_int_equal(read_with("NCCL_IB_SL", "-1").service_level, -1);
    assert_int_equal(read_with("NCCL_IB_SL", "high").service_level, 0);
    assert_true(read_with("NCCL_IB_DISABLE", "2").disabled);
    assert_false(read_with("NCCL_IB_DISABLE", "false").disabled);
    assert_true(read_with("NCCL_IB_PCI_RELAXED_ORDERING", "1").relaxed_ordering);
    assert_false(read_with("NCCL_IB_PCI_RELAXED_ORDERING", "3").relaxed_ordering);
    assert_int_equal(read_with("NCCL_IB_QPS_PER_CONNECTION", "0").paths, 1);
    assert_int_equal(read_with("NCCL_IB_QPS_PER_CONNECTION", "500").paths, 128);
    assert_int_equal(read_with("NCCL_IB_ADAPTIVE_ROUTING", "-2").adaptive_routing, -1);
    assert_int_equal(read_with("NCCL_IB_AR_THRESHOLD", "0").adaptive_threshold, 0);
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
        cmocka_unit_test(takes_every_value_that_nccl_takes),
        cmocka_unit_test(says_why_it_has_no_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
