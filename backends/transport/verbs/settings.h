/* The NCCL_IB_* variables, with the meanings and defaults that they have in NCCL. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_SETTINGS_H
#define TENON_BACKENDS_TRANSPORT_VERBS_SETTINGS_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* A number is -1 where the user has left the choice open. */
typedef struct {
    bool disabled;
    bool pci_order;
    bool merges_virtual_functions;
    bool relaxed_ordering;

    int gid_index;
    int roce_version;
    bool prefers_ipv6;
    struct {
        int bits; /* 0 admits every address */
        union ibv_gid prefix;
    } range;

    int pkey_index;
    int service_level;
    int traffic_class;
    int timeout;
    int retries;

    int paths;
    bool splits_messages;
    int adaptive_routing;
    int64_t adaptive_threshold;
} settings_t;

/* NCCL starts with any value, and so does this: one out of range becomes one that works. */
settings_t settings_read(void);

/* Whether a value of NCCL_IB_HCA, which may be NULL, admits this port. */
bool settings_admit_port(const char *filter, const char *adapter, int port);

/* Whether NCCL_IB_ADDR_RANGE admits the GID, or has no say in it. */
bool settings_admit_gid(const settings_t *settings, const struct ibv_gid_entry *entry);

enum {
    BEST_GID_MERIT = 16,
};

/* Higher is better, and 0 rules the GID out. */
int settings_gid_merit(const settings_t *settings, const struct ibv_gid_entry *entry);

#endif
