/*
 * Makes TCP connections that only the holder of a listener's address can make. The TCP transport
 * sends its data over them; verbs uses them to set up queue pairs. Nothing here blocks.
 */
#ifndef TENON_BACKENDS_TRANSPORT_HANDSHAKE_H
#define TENON_BACKENDS_TRANSPORT_HANDSHAKE_H

#include "backends/transport/interfaces.h"
#include "backends/transport/transport.h"

/* What travels after the handshake. A caller refuses the address of another protocol. */
typedef enum {
    HANDSHAKE_TCP_1 = 1,
    HANDSHAKE_VERBS_1 = 2,
} handshake_protocol_t;

typedef struct handshake_listener handshake_listener_t;

/* The socket does not block, sends without delay, and probes an idle peer. */
typedef struct {
    int fd;
    uint64_t label;
    ip_address_t peer;
} handshake_link_t;

/* A connection in the making. */
typedef struct {
    handshake_link_t link;
    uint8_t token[16];
    uint8_t sent;
} handshake_call_t;

handshake_listener_t *handshake_listen(const interface_t *interface, handshake_protocol_t protocol,
                                       transport_address_t *address);

/* OK with a link that the caller closes, or PENDING. Reads nothing past the greeting. */
transport_status_t handshake_accept(handshake_listener_t *listener, handshake_link_t *link);

void handshake_close_listener(handshake_listener_t *listener);

/* After OK the caller closes `call->link.fd`, however the call ends. */
transport_status_t handshake_dial(handshake_call_t *call, const interface_t *interface,
                                  handshake_protocol_t protocol, const transport_address_t *address,
                                  uint64_t label);

/* PENDING until the greeting has left. That does not wait for the peer's handshake_accept. */
transport_status_t handshake_greet(handshake_call_t *call);

/* For messages: TENON_WARN("lost %s", ip_text(&link.peer).text). */
typedef struct {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
} ip_text_t;

ip_text_t ip_text(const ip_address_t *address);

#endif
