/* The NCCL_IB_* variables, with the meanings and defaults that they have in NCCL. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_SETTINGS_H
#define TENON_BACKENDS_TRANSPORT_VERBS_SETTINGS_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* A number is -1 where the user has left the choice open. */
typedef struct {
    int disabled;
    int gid_index;
    int roce_version;
    int pkey_index;
    int service_level;
    int traffic_class;
    int timeout;
    int retries;
    int relaxed_ordering;
    bool prefers_ipv6;
    struct {
        int bits; /* 0 admits every address */
        union ibv_gid prefix;
    } range;
} settings_t;

/* False, with a warning, if a variable has a value that it cannot have. */
bool settings_read(settings_t *settings);

/* Whether a value of NCCL_IB_HCA, which may be NULL, admits this port. */
bool settings_admit_port(const char *filter, const char *adapter, int port);

/* The best of a port's GIDs; NULL if none will do. */
const struct ibv_gid_entry *settings_choose_gid(const settings_t *settings,
                                                const struct ibv_gid_entry *entries, size_t count);

#endif
