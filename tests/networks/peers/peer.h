/*
 * Net plugins that exist for `tenon bench --against`. They work on 127.0.0.1, and do only what that
 * command needs: one buffer for each receive, of exactly the message's size, tested in order.
 */
#ifndef TENON_TESTS_NETWORKS_PEERS_PEER_H
#define TENON_TESTS_NETWORKS_PEERS_PEER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct endpoint endpoint_t;

typedef struct {
    void *context[8]; /* libfabric's */
    endpoint_t *endpoint;
    char *data;
    size_t size;
    size_t moved;
    bool is_send;
    bool is_done;
} transfer_t;

/* Each plugin defines these. A failure ends the process. */

extern const char peer_name[];

/* The listener becomes the receiving end, once peer_accept, which may block, has returned. */
endpoint_t *peer_listen(void *handle);
void peer_accept(endpoint_t *listener);
endpoint_t *peer_connect(const void *handle);
void peer_close(endpoint_t *endpoint);

/* False if it has to be tried again. `is_oldest` if no other is open on the endpoint. */
bool peer_start(transfer_t *transfer, bool is_oldest);

/* For the endpoint's oldest transfer. */
void peer_advance(transfer_t *transfer);

#endif
