#include "backends/transport/verbs/settings.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "backends/log.h"

/* NULL if it is unset or empty. */
static const char *variable(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static bool parse_number(const char *text, int least, int most, int *number)
{
    char *end;
    long value = strtol(text, &end, 0);
    if (end == text || *end || value < least || value > most)
        return false;
    *number = (int)value;
    return true;
}

static bool read_number(const char *name, int least, int most, int usual, int *number)
{
    const char *text = variable(name);
    *number = usual;
    if (!text || parse_number(text, least, most, number))
        return true;
    TENON_WARN("%s is '%s', but has to be a number from %d to %d", name, text, least, most);
    return false;
}

static bool read_family(settings_t *settings)
{
    const char *text = variable("NCCL_IB_ADDR_FAMILY");
    settings->prefers_ipv6 = text && strcmp(text, "AF_INET6") == 0;
    if (!text || settings->prefers_ipv6 || strcmp(text, "AF_INET") == 0)
        return true;
    TENON_WARN("NCCL_IB_ADDR_FAMILY is '%s', but has to be AF_INET or AF_INET6", text);
    return false;
}

/* A GID holds an IPv4 address as ::ffff:a.b.c.d. */
static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};

static bool parse_range(const char *text, settings_t *settings)
{
    char address[INET6_ADDRSTRLEN] = "";
    size_t length = strcspn(text, "/");
    if (!text[length] || length >= sizeof address)
        return false;
    memcpy(address, text, length);

    uint8_t *prefix = settings->range.prefix.raw;
    int *bits = &settings->range.bits;
    if (inet_pton(AF_INET6, address, prefix) == 1)
        return parse_number(text + length + 1, 0, 128, bits);
    memcpy(prefix, ipv4_prefix, sizeof ipv4_prefix);
    if (inet_pton(AF_INET, address, prefix + sizeof ipv4_prefix) != 1 ||
        !parse_number(text + length + 1, 0, 32, bits))
        return false;
    *bits += 8 * (int)sizeof ipv4_prefix;
    return true;
}

static bool read_range(settings_t *settings)
{
    const char *text = variable("NCCL_IB_ADDR_RANGE");
    if (!text || parse_range(text, settings))
        return true;
    TENON_WARN("NCCL_IB_ADDR_RANGE is '%s', but has to be a subnet such as 10.1.0.0/16", text);
    return false;
}

bool settings_read(settings_t *settings)
{
    *settings = (settings_t){0};
    return read_number("NCCL_IB_DISABLE", 0, 1, 0, &settings->disabled) &&
           read_number("NCCL_IB_GID_INDEX", -1, 255, -1, &settings->gid_index) &&
           read_number("NCCL_IB_ROCE_VERSION_NUM", 1, 2, 2, &settings->roce_version) &&
           read_number("NCCL_IB_PKEY", 0, UINT16_MAX, 0, &settings->pkey_index) &&
           read_number("NCCL_IB_SL", -1, 15, -1, &settings->service_level) &&
           read_number("NCCL_IB_TC", -1, 255, -1, &settings->traffic_class) &&
           read_number("NCCL_IB_TIMEOUT", 0, 31, 20, &settings->timeout) &&
           read_number("NCCL_IB_RETRY_CNT", 0, 7, 7, &settings->retries) &&
           read_number("NCCL_IB_PCI_RELAXED_ORDERING", 0, 2, 2, &settings->relaxed_ordering) &&
           read_family(settings) && read_range(settings);
}

/* `entry` is NAME or NAME:PORT, and ends at a comma. NCCL allows more fields after the port. */
static bool entry_matches(const char *entry, bool exact, const char *adapter, int port)
{
    size_t length = strcspn(entry, ":,");
    if (length == 0 || strncmp(entry, adapter, length) != 0 || (exact && adapter[length]))
        return false;
    if (entry[length] != ':')
        return true;
    char *end;
    long wanted = strtol(entry + length + 1, &end, 10);
    return end == entry + length + 1 || wanted == port;
}

bool settings_admit_port(const char *filter, const char *adapter, int port)
{
    if (!filter)
        return true;
    bool excludes = *filter == '^';
    filter += excludes;
    bool exact = *filter == '=';
    filter += exact;
    if (!*filter)
        return true;

    while (*filter) {
        if (entry_matches(filter, exact, adapter, port))
            return !excludes;
        filter += strcspn(filter, ",");
        filter += *filter == ',';
    }
    return excludes;
}

static bool in_range(const settings_t *settings, const union ibv_gid *gid)
{
    for (int bit = 0; bit < settings->range.bits; bit++) {
        if ((gid->raw[bit / 8] ^ settings->range.prefix.raw[bit / 8]) & (0x80 >> bit % 8))
            return false;
    }
    return true;
}

/* Higher is better, and 0 rules the entry out. */
static int merit(const settings_t *settings, const struct ibv_gid_entry *entry)
{
    if (settings->gid_index >= 0)
        return (int)entry->gid_index == settings->gid_index;
    if (entry->gid_type == IBV_GID_TYPE_IB)
        return 1;
    if (!in_range(settings, &entry->gid))
        return 0;

    const uint8_t *raw = entry->gid.raw;
    bool ipv6 = memcmp(raw, ipv4_prefix, sizeof ipv4_prefix) != 0;
    bool routable = raw[0] != 0xfe || (raw[1] & 0xc0) != 0x80;
    int version = entry->gid_type == IBV_GID_TYPE_ROCE_V2 ? 2 : 1;
    return 1 + 4 * routable + 2 * (ipv6 == settings->prefers_ipv6) +
           (version == settings->roce_version);
}

const struct ibv_gid_entry *settings_choose_gid(const settings_t *settings,
                                                const struct ibv_gid_entry *entries, size_t count)
{
    const struct ibv_gid_entry *best = NULL;
    int best_merit = 0;
    for (const struct ibv_gid_entry *entry = entries; entry < entries + count; entry++) {
        if (merit(settings, entry) > best_merit) {
            best = entry;
            best_merit = merit(settings, entry);
        }
    }
    return best;
}
