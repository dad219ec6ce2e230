/* Which IP interfaces to use, by NCCL's rules. */
#ifndef TENON_BACKENDS_TRANSPORT_INTERFACES_H
#define TENON_BACKENDS_TRANSPORT_INTERFACES_H

#include <net/if.h>

#include "backends/transport/sockets.h"

typedef struct {
    char name[IF_NAMESIZE];
    ip_address_t address;
    socket_settings_t settings;
} interface_t;

/*
 * Those that NCCL_SOCKET_IFNAME and NCCL_SOCKET_FAMILY select, in an array that the caller frees.
 * Gives their number, or -1.
 */
int interfaces_find(interface_t **found);

/* Whether packets from the interface's address to `peer` are routed through the interface. */
bool interface_leads_to(const interface_t *interface, const ip_address_t *peer);

#endif
