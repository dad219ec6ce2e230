/*
 * Makes TCP connections that only the holder of a listener's address can make. The TCP transport
 * sends its data over them; verbs uses them to set up queue pairs. Nothing here blocks.
 */
#ifndef TENON_BACKENDS_TRANSPORT_HANDSHAKE_H
#define TENON_BACKENDS_TRANSPORT_HANDSHAKE_H

#include "backends/transport/interfaces.h"
#include "backends/transport/transport.h"

/*
 * What travels after the handshake. A caller refuses the address of another protocol. 1 and 2 were
 * the first versions of these.
 */
typedef enum {
    HANDSHAKE_TCP_2 = 3,
    HANDSHAKE_VERBS_2 = 4,
} handshake_protocol_t;

#define HANDSHAKE_TOKEN_BYTES 16

typedef struct handshake_listener handshake_listener_t;

/* Where a connection has several sockets, this says which of them one is. Otherwise it is zero. */
typedef struct {
    uint64_t id; /* the same for all of them */
    uint8_t index;
    uint8_t last_index;
} handshake_bundle_t;

/* The socket is as socket_open makes it, so it sends nothing while it is idle. */
typedef struct {
    int fd;
    ip_address_t peer;
    uint64_t label;
    handshake_bundle_t bundle;
} handshake_link_t;

/* A connection in the making. */
typedef struct {
    handshake_link_t link;
    const interface_t *interface;
    uint8_t token[HANDSHAKE_TOKEN_BYTES];
    int64_t retry_at; /* 0 while an attempt is under way */
    uint32_t retries;
    uint8_t resets;
    uint8_t sent;
    bool is_bound;
} handshake_call_t;

handshake_listener_t *handshake_listen(const interface_t *interface, handshake_protocol_t protocol,
                                       transport_address_t *address);

/* OK with a link that the caller closes, or PENDING. Reads nothing past the greeting. */
transport_status_t handshake_accept(handshake_listener_t *listener, handshake_link_t *link);

void handshake_close_listener(handshake_listener_t *listener);

/*
 * After OK the caller closes `call->link.fd`, however the call ends. It may set `call->link.bundle`
 * before it greets. `interface` has to outlive the call.
 */
transport_status_t handshake_dial(handshake_call_t *call, const interface_t *interface,
                                  handshake_protocol_t protocol, const transport_address_t *address,
                                  uint64_t label);

/*
 * PENDING until the peer's kernel has the greeting, which does not wait for handshake_accept. It
 * dials again, on the same descriptor, as often as the settings allow.
 */
transport_status_t handshake_greet(handshake_call_t *call);

#endif
