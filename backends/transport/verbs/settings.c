#include "backends/transport/verbs/settings.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "backends/log.h"
#include "backends/transport/variables.h"
#include "backends/transport/verbs/wire.h"

/* A number from 0 to `most`. Any other counts as `otherwise`. */
static int read_bounded(const char *name, int usual, int most, int otherwise)
{
    int64_t value = variable_number(name, usual);
    if (value == usual || (value >= 0 && value <= most))
        return (int)value;
    TENON_INFO("%s is not from 0 to %d, and counts as %d", name, most, otherwise);
    return otherwise;
}

/* NCCL hands these to the adapter unchecked, where only the bits of `mask` have room. */
static int read_bits(const char *name, int usual, int mask)
{
    int64_t value = variable_number(name, usual);
    return value == usual ? usual : (int)(value & mask);
}

/* A GID holds an IPv4 address as ::ffff:a.b.c.d. */
static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};

/* The length of the prefix in bits; 0 if `text` is no subnet. */
static int parse_range(const char *text, union ibv_gid *prefix)
{
    char address[INET6_ADDRSTRLEN] = "";
    size_t length = strcspn(text, "/");
    if (!text[length] || length >= sizeof address)
        return 0;
    memcpy(address, text, length);
    long bits = strtol(text + length + 1, NULL, 10);
    if (inet_pton(AF_INET6, address, prefix->raw) == 1)
        return bits >= 0 && bits <= 128 ? (int)bits : 0;

    memcpy(prefix->raw, ipv4_prefix, sizeof ipv4_prefix);
    bool is_ipv4 = inet_pton(AF_INET, address, prefix->raw + sizeof ipv4_prefix) == 1;
    return is_ipv4 && bits >= 0 && bits <= 32 ? (int)bits + 8 * (int)sizeof ipv4_prefix : 0;
}

settings_t settings_read(void)
{
    const char *family = variable_text("NCCL_IB_ADDR_FAMILY");
    const char *range = variable_text("NCCL_IB_ADDR_RANGE");
    int64_t gid_index = variable_number("NCCL_IB_GID_INDEX", -1);
    int64_t paths = variable_number("NCCL_IB_QPS_PER_CONNECTION", 1);
    /* To NCCL, -2 in these two is the same as no value. */
    int64_t adaptive = variable_number("NCCL_IB_ADAPTIVE_ROUTING", -2);
    int64_t threshold = variable_number("NCCL_IB_AR_THRESHOLD", -2);
    settings_t settings = {
        .disabled = variable_number("NCCL_IB_DISABLE", 0) != 0,
        .pci_order = variable_number("NCCL_IB_DEVICE_PCI_ORDER", 1) != 0,
        .merges_virtual_functions = variable_number("NCCL_IB_MERGE_VFS", 1) != 0,
        .relaxed_ordering = read_bounded("NCCL_IB_PCI_RELAXED_ORDERING", 2, 2, 0) != 0,
        .gid_index = (int)MAX(-1, MIN(gid_index, INT_MAX)),
        .roce_version = read_bounded("NCCL_IB_ROCE_VERSION_NUM", 2, 2, 2) == 1 ? 1 : 2,
        .prefers_ipv6 = family && strcmp(family, "AF_INET6") == 0,
        .pkey_index = read_bits("NCCL_IB_PKEY", 0, UINT16_MAX),
        .service_level = read_bits("NCCL_IB_SL", -1, 15),
        .traffic_class = read_bits("NCCL_IB_TC", -1, UINT8_MAX),
        .timeout = read_bounded("NCCL_IB_TIMEOUT", 20, 31, 0),
        .retries = read_bounded("NCCL_IB_RETRY_CNT", 7, 7, 7),
        .paths = (int)MAX(1, MIN(paths, MOST_PATHS)),
        .splits_messages = variable_number("NCCL_IB_SPLIT_DATA_ON_QPS", 0) == 1,
        .adaptive_routing = adaptive == -2 ? -1 : adaptive != 0,
        .adaptive_threshold = threshold == -2 ? 8192 : threshold,
    };
    if (range && !(settings.range.bits = parse_range(range, &settings.range.prefix)))
        TENON_INFO("NCCL_IB_ADDR_RANGE=%s has no effect: use a subnet such as 10.1.0.0/16", range);
    return settings;
}

/* `entry` is NAME or NAME:PORT, and ends at a comma. NCCL allows more fields after the port. */
static bool entry_matches(const char *entry, bool exact, const char *adapter, int port)
{
    size_t length = strcspn(entry, ":,");
    if (strncmp(entry, adapter, length) != 0 || (exact && adapter[length]))
        return false;
    if (entry[length] != ':' || strcspn(entry + length + 1, ":,") == 0)
        return true;
    long wanted = strtol(entry + length + 1, NULL, 10);
    return wanted == -1 || wanted == port;
}

bool settings_admit_port(const char *filter, const char *adapter, int port)
{
    if (!filter)
        return true;
    bool excludes = *filter == '^';
    filter += excludes;
    bool exact = *filter == '=';
    filter += exact;

    bool names_any = false;
    while (*filter) {
        bool has_name = strcspn(filter, ":,") > 0;
        if (has_name && entry_matches(filter, exact, adapter, port))
            return !excludes;
        names_any |= has_name;
        filter += strcspn(filter, ",");
        filter += *filter == ',';
    }
    return excludes || !names_any;
}

bool settings_admit_gid(const settings_t *settings, const struct ibv_gid_entry *entry)
{
    if (entry->gid_type == IBV_GID_TYPE_IB || settings->gid_index >= 0)
        return true;
    for (int bit = 0; bit < settings->range.bits; bit++) {
        if ((entry->gid.raw[bit / 8] ^ settings->range.prefix.raw[bit / 8]) & (0x80 >> bit % 8))
            return false;
    }
    return true;
}

int settings_gid_merit(const settings_t *settings, const struct ibv_gid_entry *entry)
{
    /* Sites with both kinds of port set NCCL_IB_GID_INDEX for their RoCE ports. */
    if (entry->gid_type == IBV_GID_TYPE_IB)
        return BEST_GID_MERIT;
    if (settings->gid_index >= 0)
        return (int)entry->gid_index == settings->gid_index ? BEST_GID_MERIT : 0;

    const uint8_t *raw = entry->gid.raw;
    bool ipv6 = memcmp(raw, ipv4_prefix, sizeof ipv4_prefix) != 0;
    bool routable = raw[0] != 0xfe || (raw[1] & 0xc0) != 0x80;
    int version = entry->gid_type == IBV_GID_TYPE_ROCE_V2 ? 2 : 1;
    return 1 + 8 * settings_admit_gid(settings, entry) + 4 * routable +
           2 * (ipv6 == settings->prefers_ipv6) + (version == settings->roce_version);
}
