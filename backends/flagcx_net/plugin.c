/*
 * FlagCX's net adaptor, over any transport. The interface descends from NCCL's, with the same
 * results and kinds of memory, so the NCCL plugin does the work. This file has only the
 * differences.
 */
#include <pthread.h>
#include <string.h>

#include "backends/log.h"
#include "backends/nccl/common.h"
#include "flagcx_net.h"

_Static_assert(sizeof(transport_address_t) <= FLAGCX_NET_HANDLE_USABLE, "a handle has to fit");
_Static_assert((int)ncclRemoteError == (int)flagcxRemoteError &&
                   NCCL_PTR_DMABUF == FLAGCX_PTR_DMABUF,
               "numbers pass as they are");

#define NCCL(slot, ...) ((flagcxResult_t)nccl_backend_net.slot(__VA_ARGS__))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *context;

/* The request for a flush that had nothing to do. */
static char flushed;

/* What atexit does in a library. Sanitizers replace atexit with one that outlives dlclose. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __cxa_atexit(void (*function)(void *), void *argument, void *library);
extern TENON_HIDDEN void *__dso_handle;
/* NOLINTEND(bugprone-reserved-identifier) */

static bool is_exiting;

/* Runs before the destructors at exit, and after them at dlclose. */
static void note_exit(void *unused)
{
    (void)unused;
    is_exiting = true;
}

static flagcxResult_t net_init(void)
{
    pthread_mutex_lock(&lock);
    if (!context)
        __cxa_atexit(note_exit, NULL, &__dso_handle);
    flagcxResult_t result = context ? flagcxSuccess : NCCL(init, &context, 0, NULL, NULL, NULL);
    pthread_mutex_unlock(&lock);
    return result;
}

/*
 * FlagCX has no finalize, and just closes the library. At exit nothing is released: its threads may
 * still be calling, and a child of fork would close the adapters that its parent uses.
 */
__attribute__((destructor)) static void net_unload(void)
{
    if (!is_exiting)
        nccl_backend_net.finalize(context);
}

static flagcxResult_t net_devices(int *ndev)
{
    return NCCL(devices, ndev);
}

static flagcxResult_t net_properties(int dev, void *props)
{
    ncclNetProperties_v12_t found;
    flagcxResult_t result = NCCL(getProperties, dev, &found);
    if (result == flagcxSuccess)
        *(flagcxNetProperties_v1_t *)props = (flagcxNetProperties_v1_t){
            .name = found.name,
            .pciPath = found.pciPath,
            .guid = found.guid,
            .ptrSupport = found.ptrSupport,
            .regIsGlobal = found.regIsGlobal,
            .speed = found.speed,
            .port = found.port,
            .latency = found.latency,
            .maxComms = found.maxComms,
            .maxRecvs = 1,
        };
    return result;
}

static flagcxResult_t net_find_device(char *name, int *dev)
{
    for (int i = 0; i < transport_device_count(); i++) {
        if (strcmp(transport_device(i)->name, name) == 0) {
            *dev = i;
            return flagcxSuccess;
        }
    }
    TENON_WARN("there is no device named %s", name);
    return flagcxInvalidArgument;
}

static flagcxResult_t net_listen(int dev, void *handle, void **listenComm)
{
    char whole[NCCL_NET_HANDLE_MAXSIZE];
    flagcxResult_t result = NCCL(listen, context, dev, whole, listenComm);
    if (result == flagcxSuccess)
        memcpy(handle, whole, FLAGCX_NET_HANDLE_USABLE);
    return result;
}

static flagcxResult_t net_connect(int dev, void *handle, void **sendComm)
{
    return NCCL(connect, context, dev, handle, sendComm, NULL);
}

static flagcxResult_t net_accept(void *listenComm, void **recvComm)
{
    return NCCL(accept, listenComm, recvComm, NULL);
}

static flagcxResult_t net_close_send(void *sendComm)
{
    return NCCL(closeSend, sendComm);
}

static flagcxResult_t net_close_recv(void *recvComm)
{
    return NCCL(closeRecv, recvComm);
}

static flagcxResult_t net_close_listen(void *listenComm)
{
    return NCCL(closeListen, listenComm);
}

static bool any_device_takes(transport_memory_t memory)
{
    for (int i = 0; i < transport_device_count(); i++)
        if (transport_device(i)->memory & memory)
            return true;
    return false;
}

/* The flags matter only to one-sided operations. */
static flagcxResult_t net_reg_mr_dmabuf(void *comm, void *data, size_t size, int type,
                                        uint64_t offset, int fd, int mrFlags, void **mhandle)
{
    (void)mrFlags;
    /* FlagCX tries a registered buffer anyway. After an error it hangs; given NULL it stages. */
    if (type == FLAGCX_PTR_CUDA &&
        !any_device_takes(fd < 0 ? TRANSPORT_MEMORY_GPU : TRANSPORT_MEMORY_DMABUF)) {
        *mhandle = NULL;
        return flagcxSuccess;
    }
    return NCCL(regMrDmaBuf, comm, data, size, type, offset, fd, mhandle);
}

static flagcxResult_t net_reg_mr(void *comm, void *data, size_t size, int type, int mrFlags,
                                 void **mhandle)
{
    return net_reg_mr_dmabuf(comm, data, size, type, 0, -1, mrFlags, mhandle);
}

static flagcxResult_t net_dereg_mr(void *comm, void *mhandle)
{
    return NCCL(deregMr, comm, mhandle);
}

static flagcxResult_t net_isend(void *sendComm, void *data, size_t size, int tag, void *mhandle,
                                void *phandle, void **request)
{
    return NCCL(isend, sendComm, data, size, tag, mhandle, phandle, request);
}

static flagcxResult_t net_irecv(void *recvComm, int n, void **data, size_t *sizes, int *tags,
                                void **mhandles, void **phandles, void **request)
{
    *request = NULL;
    if (n != 1) {
        TENON_WARN("cannot take a group of %d buffers: maxRecvs is 1", n);
        return flagcxInvalidArgument;
    }
    /* FlagCX passes the address of an int. */
    uint32_t size = 0;
    memcpy(&size, sizes, sizeof size);
    return NCCL(irecv, recvComm, 1, data, &(size_t){size}, tags, mhandles, phandles, request);
}

/* Given no request, FlagCX would test the finished receive once more. */
static flagcxResult_t net_iflush(void *recvComm, int n, void **data, int *sizes, void **mhandles,
                                 void **request)
{
    flagcxResult_t result = NCCL(iflush, recvComm, n, data, sizes, mhandles, request);
    if (result == flagcxSuccess && !*request)
        *request = &flushed;
    return result;
}

static flagcxResult_t net_test(void *request, int *done, int *sizes)
{
    if (request != &flushed)
        return NCCL(test, request, done, sizes);
    *done = 1;
    if (sizes)
        *sizes = 0;
    return flagcxSuccess;
}

/* No one-sided slots: with those, FlagCX takes our registrations for its own verbs structures. */
static const tenon_flagcx_net_v1_t adaptor = {
    .name = transport_name,
    .init = net_init,
    .devices = net_devices,
    .getProperties = net_properties,
    .listen = net_listen,
    .connect = net_connect,
    .accept = net_accept,
    .closeSend = net_close_send,
    .closeRecv = net_close_recv,
    .closeListen = net_close_listen,
    .regMr = net_reg_mr,
    .regMrDmaBuf = net_reg_mr_dmabuf,
    .deregMr = net_dereg_mr,
    .isend = net_isend,
    .irecv = net_irecv,
    .iflush = net_iflush,
    .test = net_test,
    .getDevFromName = net_find_device,
};

TENON_EXPORT(flagcx_net, 1, adaptor);
