/* Interface selection, on a made-up machine: this program's getifaddrs hides the C library's. */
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
static size_t first_entry;

int getifaddrs(struct ifaddrs **ifap)
{
    for (size_t i = 1; i < sizeof machine / sizeof *machine; i++)
        machine[i - 1].ifa_next = &machine[i];
    *ifap = &machine[first_entry];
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_variables),
        cmocka_unit_test(prefers_what_nccl_prefers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
