/* Which IP interfaces to use, by NCCL's rules. */
#ifndef TENON_BACKENDS_TRANSPORT_INTERFACES_H
#define TENON_BACKENDS_TRANSPORT_INTERFACES_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} ip_address_t;

typedef struct {
    char name[IF_NAMESIZE];
    ip_address_t address;
} interface_t;

/*
 * Those that NCCL_SOCKET_IFNAME and NCCL_SOCKET_FAMILY select, in an array that the caller frees.
 * Gives their number, or -1.
 */
int interfaces_find(interface_t **found);

#endif
