#include "backends/transport/interfaces.h"

#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/log.h"

/* "a,b" takes names that start so, "=a,b" exactly those, and a leading "^" all the others. */
static bool is_selected(const char *name, const char *selection)
{
    bool negated = *selection == '^';
    selection += negated;
    bool exact = *selection == '=';
    selection += exact;

    while (*selection) {
        size_t length = strcspn(selection, ",");
        size_t name_length = strcspn(selection, ",:"); /* NCCL ignores a ":port" here */
        if (name_length > 0 && strncmp(name, selection, name_length) == 0 &&
            (!exact || name[name_length] == '\0' || name[name_length] == ':'))
            return !negated;
        selection += length + (selection[length] == ',');
    }
    return negated;
}

static int wanted_family(void)
{
    const char *family = getenv("NCCL_SOCKET_FAMILY");
    if (!family || !*family)
        return AF_UNSPEC;
    if (strcmp(family, "AF_INET") == 0)
        return AF_INET;
    if (strcmp(family, "AF_INET6") == 0)
        return AF_INET6;
    TENON_WARN("NCCL_SOCKET_FAMILY=%s is ignored: it is neither AF_INET nor AF_INET6", family);
    return AF_UNSPEC;
}

static bool is_usable(const struct ifaddrs *entry, int wanted)
{
    if (!entry->ifa_addr || !(entry->ifa_flags & IFF_RUNNING))
        return false;
    int family = entry->ifa_addr->sa_family;
    return wanted == AF_UNSPEC ? family == AF_INET || family == AF_INET6 : family == wanted;
}

/* An interface appears once for each of its addresses, and the first is kept. */
static int collect(const struct ifaddrs *all, const char *selection, int family, interface_t *found)
{
    int count = 0;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        if (!is_usable(entry, family) || !is_selected(entry->ifa_name, selection))
            continue;
        int earlier = 0;
        while (earlier < count && strcmp(found[earlier].name, entry->ifa_name) != 0)
            earlier++;
        if (earlier < count)
            continue;

        interface_t *interface = &found[count++];
        snprintf(interface->name, sizeof interface->name, "%s", entry->ifa_name);
        memcpy(&interface->address, entry->ifa_addr,
               entry->ifa_addr->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                                     : sizeof(struct sockaddr_in6));
    }
    return count;
}

static int choose(const struct ifaddrs *all, interface_t *found)
{
    int family = wanted_family();
    const char *selection = getenv("NCCL_SOCKET_IFNAME");
    if (selection && *selection) {
        int count = collect(all, selection, family, found);
        if (count == 0)
            TENON_WARN("NCCL_SOCKET_IFNAME=%s selects no running interface that has an %s address",
                       selection,
                       family == AF_INET    ? "IPv4"
                       : family == AF_INET6 ? "IPv6"
                                            : "IP");
        return count;
    }

    static const char *const preferences[] = {"ib", "^docker,lo,virbr", "docker", "lo", "virbr"};
    int count = 0;
    for (size_t i = 0; count == 0 && i < sizeof preferences / sizeof *preferences; i++)
        count = collect(all, preferences[i], family, found);
    if (count == 0)
        TENON_WARN("no running interface has an IP address");
    return count;
}

int interfaces_find(interface_t **found)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0) {
        TENON_WARN("cannot list the network interfaces: %m");
        return -1;
    }
    size_t room = 1;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
        room++;

    *found = calloc(room, sizeof **found);
    if (!*found)
        TENON_WARN("no memory for the list of network interfaces");
    int count = *found ? choose(all, *found) : -1;
    freeifaddrs(all);
    return count;
}
