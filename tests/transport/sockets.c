/* The settings of sockets, and what comes of them. This program's getsockopt makes up TCP_INFO. */
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/transport/tcp/liveness.h"
#include "tests/transport/rig.h"

static struct tcp_info pretended;

int getsockopt(int fd, int level, int optname, void *optval, socklen_t *optlen)
{
    if (level != IPPROTO_TCP || optname != TCP_INFO)
        return (int)syscall(SYS_getsockopt, fd, level, optname, optval, optlen);
    memcpy(optval, &pretended, sizeof pretended);
    return 0;
}

static bool read_with(const char *variable, const char *value, socket_settings_t *settings)
{
    setenv(variable, value, 1);
    bool is_taken = socket_read_settings(settings);
    unsetenv(variable);
    return is_taken;
}

static socket_settings_t settings_with(const char *variable, const char *value)
{
    socket_settings_t settings;
    assert_true(read_with(variable, value, &settings));
    return settings;
}

static void retries_are_read_as_nccl_reads_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t number;
    } cases[] = {{"", 34},
                 {"0", 0},
                 {"-1", -1},
                 {"0x10", 16},
                 {" 7 ", 7},
                 {"no", 0},
                 {"5000000000", 5000000000},
                 {"99999999999999999999", 34}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(settings_with("NCCL_SOCKET_RETRY_CNT", cases[i].text).retries,
                         cases[i].number);
    assert_int_equal(settings_with("NCCL_SOCKET_RETRY_SLEEP_MSEC", "").retry_sleep_ms, 100);
    assert_int_equal(settings_with("NCCL_SOCKET_RETRY_SLEEP_MSEC", "250ms").retry_sleep_ms, 250);
}

static int buffer_with(const char *variable, const char *value, int option)
{
    socket_settings_t settings = settings_with(variable, value);
    int fd = socket_open(AF_INET, &settings), bytes = 0;
    getsockopt(fd, SOL_SOCKET, option, &bytes, &(socklen_t){sizeof bytes});
    close(fd);
    return bytes;
}

/* Linux doubles the size that it is given. */
static void buffer_sizes_reach_the_kernel(void **state)
{
    (void)state;
    assert_int_equal(buffer_with("NCCL_SOCKET_SNDBUF", "30000", SO_SNDBUF), 60000);
    assert_int_equal(buffer_with("NCCL_SOCKET_RCVBUF", "0x8000", SO_RCVBUF), 65536);
    assert_int_equal(buffer_with("NCCL_SOCKET_RCVBUF", "-1", SO_RCVBUF),
                     buffer_with("NCCL_SOCKET_RCVBUF", "", SO_RCVBUF));
}

static void a_malformed_setting_of_tenons_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"TENON_PORT_RANGE", "2000-1000"}, {"TENON_PORT_RANGE", "0-10"},
        {"TENON_PORT_RANGE", "1-65536"},   {"TENON_PORT_RANGE", "1000-"},
        {"TENON_PORT_RANGE", "1000:2000"}, {"TENON_PEER_TIMEOUT", "15m"},
        {"TENON_PEER_TIMEOUT", "-1"},      {"TENON_PEER_TIMEOUT", "86401"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        witness_forget();
        assert_false(read_with(cases[i][0], cases[i][1], &(socket_settings_t){0}));
        assert_true(witness_heard(cases[i][0]) && witness_heard(cases[i][1]));
    }
    assert_int_equal(settings_with("TENON_PORT_RANGE", "5000").last_port, 5000);
}

static bool is_lost_after(uint32_t seconds, struct tcp_info info)
{
    socket_settings_t settings = settings_with("TENON_PEER_TIMEOUT", "");
    pretended = info;
    pretended.tcpi_last_ack_recv = pretended.tcpi_last_data_recv = seconds * 1000;
    return liveness_is_lost(-1, &settings);
}

/* After an outage of 15 minutes, the kernel may take two more to try again. */
static void by_default_a_peer_may_be_away_for_15_minutes(void **state)
{
    (void)state;
    const struct tcp_info sending = {.tcpi_retransmits = 15}, idle = {.tcpi_probes = 30};
    assert_false(is_lost_after(18 * 60, sending));
    assert_false(is_lost_after(18 * 60, idle));
    assert_true(is_lost_after(20 * 60, sending));
    assert_true(is_lost_after(20 * 60, idle));
    assert_false(is_lost_after(60 * 60, (struct tcp_info){0}));

    socket_settings_t patient = settings_with("TENON_PEER_TIMEOUT", "0");
    assert_true(is_lost_after(60 * 60, idle));
    assert_false(liveness_is_lost(-1, &patient));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(retries_are_read_as_nccl_reads_them),
        RIG_TEST(buffer_sizes_reach_the_kernel),
        RIG_TEST(a_malformed_setting_of_tenons_is_named),
        RIG_TEST(by_default_a_peer_may_be_away_for_15_minutes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
