/* Interface selection, on a made-up machine: this program's getifaddrs hides the C library's. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/transport/interfaces.h"
#include "tests/support/cmocka.h"

static ip_address_t v4 = {.v4.sin_family = AF_INET};
static ip_address_t v6 = {.v6.sin6_family = AF_INET6};
static ip_address_t hardware = {.any.sa_family = AF_PACKET};

/* Later entries are preferred less, so a machine without the first few falls back on them. */
static struct ifaddrs machine[] = {
    {.ifa_name = "ib0", .ifa_addr = &v4.any, .ifa_flags = IFF_RUNNING},
    {.ifa_name = "eth1", .ifa_addr = &hardware.any, .ifa_flags = IFF_RUNNING},
    {.ifa_name = "eth1", .ifa_addr = &v4.any, .ifa_flags = IFF_RUNNING},
    {.ifa_name = "eth1", .ifa_addr = &v6.any, .ifa_flags = IFF_RUNNING},
    {.ifa_name = "eth10", .ifa_addr = &v6.any, .ifa_flags = IFF_RUNNING},
    {.ifa_name = "docker0", .ifa_addr = &v4.any, .ifa_flags = IFF_RUNNING},
    {.ifa_name = "lo", .ifa_addr = &v4.any, .ifa_flags = IFF_RUNNING},
    {.ifa_name = "virbr0", .ifa_addr = &v4.any, .ifa_flags = IFF_RUNNING},
    {.ifa_name = "eth2", .ifa_addr = &v4.any},
    {.ifa_name = "tun0", .ifa_flags = IFF_RUNNING},
};
static struct ifaddrs *entries = machine;
static size_t entry_count = sizeof machine / sizeof *machine;
static size_t first_entry;

int getifaddrs(struct ifaddrs **ifap)
{
    for (size_t i = 1; i < entry_count; i++)
        entries[i - 1].ifa_next = &entries[i];
    *ifap = &entries[first_entry];
    return 0;
}

void freeifaddrs(struct ifaddrs *ifa)
{
    (void)ifa;
}

static const char *chosen(const char *selection, const char *family)
{
    setenv("NCCL_SOCKET_IFNAME", selection, 1);
    setenv("NCCL_SOCKET_FAMILY", family, 1);
    interface_t *found;
    int count = interfaces_find(&found);
    static char text[256];
    text[0] = '\0';
    for (int i = 0, used = 0; i < count; i++)
        used += snprintf(text + used, sizeof text - used, "%s%s/%d", i ? " " : "", found[i].name,
                         found[i].address.any.sa_family == AF_INET ? 4 : 6);
    free(found);
    return text;
}

static void follows_the_variables(void **state)
{
    (void)state;
    assert_string_equal(chosen("eth", ""), "eth1/4 eth10/6");
    assert_string_equal(chosen("eth1", ""), "eth1/4 eth10/6");
    assert_string_equal(chosen("=eth1", ""), "eth1/4");
    assert_string_equal(chosen("=eth", ""), "");
    assert_string_equal(chosen("=lo,,ib0:5000,", ""), "ib0/4 lo/4");
    assert_string_equal(chosen("^eth,docker", ""), "ib0/4 lo/4 virbr0/4");
    assert_string_equal(chosen("^=eth1,ib,lo", ""), "ib0/4 eth10/6 docker0/4 virbr0/4");
    assert_string_equal(chosen("eth", "AF_INET"), "eth1/4");
    assert_string_equal(chosen("eth", "AF_INET6"), "eth1/6 eth10/6");
    assert_string_equal(chosen("eth", "ipv6"), "eth1/4 eth10/6");
    assert_string_equal(chosen("e", ""), "ib0/4");
    assert_string_equal(chosen(",,", "AF_INET6"), "eth1/6 eth10/6");
}

static void prefers_what_nccl_prefers(void **state)
{
    (void)state;
    static const char *const expected[] = {
        [0] = "ib0/4", [1] = "eth1/4 eth10/6", [5] = "docker0/4",
        [6] = "lo/4",  [7] = "virbr0/4",       [8] = "",
    };
    for (first_entry = 0; first_entry < sizeof expected / sizeof *expected; first_entry++)
        if (expected[first_entry])
            assert_string_equal(chosen("", ""), expected[first_entry]);
}

/* The machine becomes one with these interfaces, each in a subnet of 24 bits. */
static void replace_machine(size_t count, const char *const pairs[][2])
{
    static struct ifaddrs replacement[8];
    static ip_address_t addresses[8], masks[8];
    for (size_t i = 0; i < count; i++) {
        bool is_v6 = strchr(pairs[i][1], ':');
        addresses[i] = masks[i] = (ip_address_t){.any.sa_family = is_v6 ? AF_INET6 : AF_INET};
        inet_pton(addresses[i].any.sa_family, pairs[i][1],
                  is_v6 ? (void *)&addresses[i].v6.sin6_addr : &addresses[i].v4.sin_addr);
        memset(is_v6 ? (void *)&masks[i].v6.sin6_addr : &masks[i].v4.sin_addr, 0xff, 3);
        replacement[i] = (struct ifaddrs){.ifa_name = (char *)pairs[i][0],
                                          .ifa_addr = &addresses[i].any,
                                          .ifa_netmask = &masks[i].any,
                                          .ifa_flags = IFF_RUNNING};
    }
    entries = replacement;
    entry_count = count;
    first_entry = 0;
}

static void passes_over_what_is_only_link_local(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"lo", "127.0.0.1"},     {"ib0", "fe80::1"},      {"ethusb", "169.254.3.1"},
        {"eth0", "169.254.9.9"}, {"eth0", "2001:db8::1"},
    };
    replace_machine(5, pairs);
    assert_string_equal(chosen("", ""), "eth0/6");
    assert_string_equal(chosen("^lo", ""), "eth0/6");
    assert_string_equal(chosen("eth", ""), "eth0/6 ethusb/4");
    assert_string_equal(chosen("ib", ""), "ib0/6");
    replace_machine(2, pairs);
    assert_string_equal(chosen("", ""), "ib0/6");
}

static void takes_the_subnet_of_the_first_rank(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"eth0", "192.0.2.1"}, {"eth1", "198.51.100.1"}, {"eth2", "2001:db8::1"}};
    replace_machine(3, pairs);
    setenv("NCCL_COMM_ID", "198.51.100.77:5000", 1);
    assert_string_equal(chosen("", ""), "eth1/4");
    assert_string_equal(chosen("eth0", ""), "eth0/4");
    setenv("NCCL_COMM_ID", "[2001:db8::77]:5000", 1);
    assert_string_equal(chosen("", ""), "eth2/6");
    setenv("NCCL_COMM_ID", "203.0.113.1:5000", 1);
    assert_string_equal(chosen("", ""), "eth0/4 eth1/4 eth2/6");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_variables),
        cmocka_unit_test(prefers_what_nccl_prefers),
        cmocka_unit_test(passes_over_what_is_only_link_local),
        cmocka_unit_test(takes_the_subnet_of_the_first_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
