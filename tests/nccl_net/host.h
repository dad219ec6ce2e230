/* A small NCCL for the tests of the net plugin: both ends of a connection in one thread. */
#ifndef TENON_TESTS_NCCL_NET_HOST_H
#define TENON_TESTS_NCCL_NET_HOST_H

#include <stddef.h>
#include <stdint.h>

#include "nccl_net.h"
#include "tests/support/cmocka.h"
#include "tests/transport/witness.h"

#define SUCCEED(call) assert_int_equal(call, ncclSuccess)

/* The plugin under test. */
extern const ncclNet_v12_t *net;

typedef struct {
    void *sender;
    void *receiver;
} link_t;

typedef struct {
    _Alignas(16) uint8_t bytes[NCCL_NET_HANDLE_MAXSIZE];
} handle_t;

/* A buffer, registered with one end of a link. */
typedef struct {
    void *comm;
    uint8_t *bytes;
    size_t size;
    void *mhandle;
} buffer_t;

/* Opens the library and takes its table of `version`, shown as v12. */
void host_load(const char *path, int version);
void host_unload(void);

/* Hands warnings to the witness. */
__attribute__((format(printf, 5, 6))) void host_log(ncclDebugLogLevel level, unsigned long flags,
                                                    const char *file, int line, const char *format,
                                                    ...);

void *host_init(int traffic_class);

link_t link_open(void *context);
link_t link_connect(void *context, void *listener, handle_t *handle);
void link_close(link_t link);

buffer_t buffer_new(void *comm, size_t size, uint64_t seed);
void buffer_free(buffer_t buffer);

/* These give the request, which has to be taken at once. */
void *post_send(buffer_t from, size_t offset, size_t size, int tag);
void *post_receive(buffer_t to, size_t size);

/* Tests the request until it is done or fails. */
ncclResult_t finish(void *request, int *sizes);

/* Sends `size` bytes into a receive of the whole of `to`. */
void transfer(buffer_t from, buffer_t to, size_t size);

#endif
