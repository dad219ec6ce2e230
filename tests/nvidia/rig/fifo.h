/* The kernel's end of a connection to NCCL's proxy thread, in the Simple and LL protocols. */
#ifndef TENON_TESTS_RIG_FIFO_H
#define TENON_TESTS_RIG_FIFO_H

#include "tests/nvidia/rig/layout.h"

/* How one operation uses its connections. A chunk is made of slices, and a slice is one message. */
typedef struct {
    const device_comm_t *comm;
    protocol_t protocol;
    int chunk_steps;
    int slice_steps;
} fifo_t;

void fifo_set_release(int release);

/* An operation starts at a multiple of chunk_steps. */
void fifo_start_sending(const fifo_t *fifo, connection_t *connection);
void fifo_start_receiving(const fifo_t *fifo, connection_t *connection);

/* One slice. These wait for the proxy thread, and do nothing once the communicator is aborted. */
void fifo_send(const fifo_t *fifo, connection_t *connection, const char *data, size_t size);
void fifo_receive(const fifo_t *fifo, connection_t *connection, char *data, size_t size);

#endif
