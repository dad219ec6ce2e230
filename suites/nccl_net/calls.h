/*
 * The slots of NCCL net, with one signature each. Every function makes exactly one call, in the
 * plugin's own version, with guard bytes around whatever the plugin is given. Unless it gives the
 * result back, a call that does not succeed fails the rule.
 */
#ifndef TENON_TOOLS_CHECK_NET_CALLS_H
#define TENON_TOOLS_CHECK_NET_CALLS_H

#include "suites/check.h"
#include "suites/nccl_net/nccl.h"

enum {
    NET_MAX_GROUP = 8
}; /* the most buffers that NCCL puts in one receive */

typedef struct {
    const tenon_version_t *version;
    const void *table;
    int number; /* of the version */
    int device;
    void *context;
    bool omits_device_handle; /* connect and accept get NULL, not the address of a pointer */
    bool unpacks;             /* the device is of type UNPACK */
} net_t;

typedef struct {
    void *data;
    size_t size;
    int tag;
    void *memory; /* from net_register */
} net_buffer_t;

/* Makes no call. */
net_t net_attach(const check_t *check);
bool net_has(const net_t *net, const char *slot);
size_t net_handle_size(const net_t *net);
void net_succeeded(long result);

long net_init(net_t *net);
void net_finalize(net_t *net);
long net_devices(const net_t *net, int *count);

/* From v3. `properties` is of the plugin's own version. */
void net_get_properties(const net_t *net, int device, void *properties);
/* In v2. */
char *net_pci_path(const net_t *net, int device);
int net_pointer_support(const net_t *net, int device);

long net_fuse(const net_t *net, int members, int *fused);
void net_set_attributes(const net_t *net);

/* These three give a comm, or NULL. */
void *net_listen(const net_t *net, void *handle);
void *net_connect(const net_t *net, void *handle);
void *net_accept(const net_t *net, void *listener);

/* `slot` is closeSend, closeRecv or closeListen. */
void net_close(const net_t *net, const char *slot, void *comm);

void net_register(const net_t *net, void *comm, net_buffer_t *buffer);
void net_deregister(const net_t *net, void *comm, const net_buffer_t *buffer);

/* `*request` is passed in as well as out. */
long net_send(const net_t *net, void *comm, const net_buffer_t *buffer, void **request);
long net_receive(const net_t *net, void *comm, int count, const net_buffer_t *buffers,
                 void **request);
void *net_flush(const net_t *net, void *comm, const net_buffer_t *buffer);

/* `sizes` is NULL, or has `count` entries. One that the plugin does not write holds poison. */
long net_test(const net_t *net, void *request, bool *done, int count, int *sizes);
void net_consumed(const net_t *net, void *comm, int count, void *request);

#endif
