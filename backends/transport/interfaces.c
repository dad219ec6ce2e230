#include "backends/transport/interfaces.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <netdb.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/log.h"
#include "backends/transport/variables.h"

typedef struct {
    const uint8_t *bytes;
    size_t size;
} raw_ip_t;

static raw_ip_t raw_ip(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return (raw_ip_t){(const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr, 4};
    return (raw_ip_t){((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr, 16};
}

/* Choosing */

typedef struct {
    const struct ifaddrs *all;
    int family;
    interface_t *found;
    int count;
} search_t;

typedef struct {
    const char *names;            /* as in NCCL_SOCKET_IFNAME; NULL for any */
    bool takes_link_local;        /* 169.254.0.0/16 and fe80::/10 */
    const ip_address_t *neighbor; /* that has to be in the subnet; may be NULL */
} filter_t;

/* "a,b" takes names that start so, "=a,b" exactly those, and a leading "^" all the others. */
static bool is_selected(const char *name, const char *selection)
{
    bool negated = *selection == '^';
    selection += negated;
    bool exact = *selection == '=';
    selection += exact;

    bool is_empty = true;
    while (*selection) {
        size_t length = strcspn(selection, ",");
        size_t name_length = strcspn(selection, ",:"); /* NCCL ignores a ":port" here */
        if (name_length > 0 && strncmp(name, selection, name_length) == 0 &&
            (!exact || name[name_length] == '\0' || name[name_length] == ':'))
            return !negated;
        is_empty &= name_length == 0;
        selection += length + (selection[length] == ',');
    }
    return is_empty != negated; /* for NCCL, a list of no names holds them all */
}

static int wanted_family(void)
{
    const char *family = variable_text("NCCL_SOCKET_FAMILY");
    if (!family)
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

static bool is_link_local(const struct sockaddr *address)
{
    const uint8_t *bytes = raw_ip(address).bytes;
    if (address->sa_family == AF_INET)
        return bytes[0] == 169 && bytes[1] == 254;
    return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

static bool is_in_subnet(const struct ifaddrs *entry, const ip_address_t *address)
{
    if (entry->ifa_addr->sa_family != address->any.sa_family || !entry->ifa_netmask)
        return false;
    raw_ip_t own = raw_ip(entry->ifa_addr), mask = raw_ip(entry->ifa_netmask);
    raw_ip_t other = raw_ip(&address->any);
    for (size_t i = 0; i < own.size; i++)
        if ((own.bytes[i] ^ other.bytes[i]) & mask.bytes[i])
            return false;
    return true;
}

static bool passes(const struct ifaddrs *entry, filter_t filter)
{
    return (!filter.names || is_selected(entry->ifa_name, filter.names)) &&
           (filter.takes_link_local || !is_link_local(entry->ifa_addr)) &&
           (!filter.neighbor || is_in_subnet(entry, filter.neighbor));
}

/* An interface appears once for each of its addresses, and the first is kept. True if any is. */
static bool collect(search_t *search, filter_t filter)
{
    for (const struct ifaddrs *entry = search->all; entry; entry = entry->ifa_next) {
        if (!is_usable(entry, search->family) || !passes(entry, filter))
            continue;
        int earlier = 0;
        while (earlier < search->count && strcmp(search->found[earlier].name, entry->ifa_name) != 0)
            earlier++;
        if (earlier < search->count)
            continue;

        interface_t *interface = &search->found[search->count++];
        snprintf(interface->name, sizeof interface->name, "%s", entry->ifa_name);
        memcpy(&interface->address, entry->ifa_addr,
               entry->ifa_addr->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                                     : sizeof(struct sockaddr_in6));
    }
    return search->count > 0;
}

static void collect_named(search_t *search, const char *names)
{
    /* Someone who only says what to leave out has not asked for an interface that leads nowhere. */
    if (!collect(search, (filter_t){.names = names}) || *names != '^')
        collect(search, (filter_t){.names = names, .takes_link_local = true});
    if (search->count == 0)
        TENON_WARN("NCCL_SOCKET_IFNAME=%s selects no running interface that has an %s address",
                   names,
                   search->family == AF_INET    ? "IPv4"
                   : search->family == AF_INET6 ? "IPv6"
                                                : "IP");
}

/* NCCL_COMM_ID is HOST:PORT or [IPV6]:PORT, where the job's first rank listens. */
static bool collect_near_first_rank(search_t *search)
{
    const char *id = variable_text("NCCL_COMM_ID");
    if (!id)
        return false;
    bool is_bracketed = *id == '[';
    id += is_bracketed;
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", (int)strcspn(id, is_bracketed ? "]" : ":"), id);

    struct addrinfo *answers;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &answers) != 0)
        return false;
    ip_address_t first_rank = {0};
    memcpy(&first_rank, answers->ai_addr, answers->ai_addrlen);
    freeaddrinfo(answers);
    return collect(search, (filter_t){.takes_link_local = true, .neighbor = &first_rank});
}

/* NCCL's order, except that an interface with only a link-local address counts for less. */
static void collect_usual(search_t *search)
{
    if (collect(search, (filter_t){.names = "ib"}) || collect_near_first_rank(search) ||
        collect(search, (filter_t){.names = "^docker,lo,virbr"}))
        return;
    static const char *const others[] = {"ib", "^docker,lo,virbr", "docker", "lo", "virbr"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (collect(search, (filter_t){.names = others[i], .takes_link_local = true}))
            return;
    TENON_WARN("no running interface has an IP address");
}

static int choose(const struct ifaddrs *all, interface_t *found)
{
    search_t search = {.all = all, .family = wanted_family(), .found = found};
    const char *names = variable_text("NCCL_SOCKET_IFNAME");
    if (names && strlen(names) > 1) /* NCCL ignores a single character */
        collect_named(&search, names);
    else
        collect_usual(&search);
    return search.count;
}

int interfaces_find(interface_t **found)
{
    socket_settings_t settings;
    if (!socket_read_settings(&settings))
        return -1;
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
    for (int i = 0; i < count; i++)
        (*found)[i].settings = settings;
    return count;
}

/* Routes */

typedef struct {
    struct nlmsghdr header;
    struct rtmsg route;
    uint8_t attributes[512];
} route_message_t;

static void add_address(route_message_t *message, unsigned short type, raw_ip_t address)
{
    struct rtattr *attribute = (struct rtattr *)((char *)message + message->header.nlmsg_len);
    *attribute = (struct rtattr){.rta_len = RTA_LENGTH(address.size), .rta_type = type};
    memcpy(RTA_DATA(attribute), address.bytes, address.size);
    message->header.nlmsg_len += attribute->rta_len;
}

/* Asks what `ip route get TO from FROM` asks. Gives the interface's index, or 0. */
static unsigned route_between(const ip_address_t *from, const ip_address_t *to)
{
    uint8_t bits = (uint8_t)(8 * raw_ip(&to->any).size);
    route_message_t message = {
        .header = {.nlmsg_len = NLMSG_LENGTH(sizeof message.route),
                   .nlmsg_type = RTM_GETROUTE,
                   .nlmsg_flags = NLM_F_REQUEST},
        .route = {.rtm_family = to->any.sa_family, .rtm_dst_len = bits, .rtm_src_len = bits},
    };
    add_address(&message, RTA_SRC, raw_ip(&from->any));
    add_address(&message, RTA_DST, raw_ip(&to->any));

    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0)
        return 0;
    /* The kernel has answered by the time that send returns. */
    ssize_t got = send(fd, &message, message.header.nlmsg_len, 0) > 0
                      ? recv(fd, &message, sizeof message, 0)
                      : -1;
    close(fd);
    if (got < 0 || message.header.nlmsg_type != RTM_NEWROUTE)
        return 0;

    int left = (int)got - (int)offsetof(route_message_t, attributes);
    for (struct rtattr *each = RTM_RTA(&message.route); RTA_OK(each, left);
         each = RTA_NEXT(each, left))
        if (each->rta_type == RTA_OIF)
            return *(const unsigned *)RTA_DATA(each);
    return 0;
}

bool interface_leads_to(const interface_t *interface, const ip_address_t *peer)
{
    if (interface->address.any.sa_family != peer->any.sa_family ||
        is_link_local(&interface->address.any) != is_link_local(&peer->any))
        return false;
    unsigned route = route_between(&interface->address, peer);
    return route != 0 && route == if_nametoindex(interface->name);
}
