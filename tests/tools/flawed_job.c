/*
 * The TCP plugins' net v8, net v11, GIN v11 and GIN v13, with the one flaw that $FLAW names. These
 * flaws show in whole jobs: with several ranks on a comm, several devices, or a poor network.
 */
#include <dlfcn.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "nccl_gin.h"
#include "nccl_net.h"

TENON_VISIBLE ncclNet_v8_t ncclNetPlugin_v8;
TENON_VISIBLE ncclNet_v11_t ncclNetPlugin_v11;
TENON_VISIBLE ncclGin_v11_t ncclGinPlugin_v11;
TENON_VISIBLE ncclGin_v13_t ncclGinPlugin_v13;
static ncclNet_v8_t net_v8;
static ncclNet_v11_t net;
static ncclGin_v11_t gin_v11;
static ncclGin_v13_t gin;

static bool has_closed, has_finalized;
static void *last_receive, *last_address, *gin_context;
static int last_tag = -1, open_sends, listener_fd;
static char done_request;

static bool flaw(const char *name)
{
    const char *chosen = getenv("FLAW");
    return chosen && strcmp(chosen, name) == 0;
}

static ncclResult_t init(void **context, uint64_t id, ncclNetCommConfig_v11_t *config,
                         ncclDebugLogger_t log, ncclProfilerCallback_t profiler)
{
    const char *retries = getenv("NCCL_IB_RETRY_CNT");
    if (flaw("bad-log-format"))
        log(NCCL_LOG_INFO, 0, "flawed_job.c", 1, "%s", (char *)16);
    if (flaw("strict-settings") && retries && strtol(retries, NULL, 0) > 7)
        return ncclInvalidArgument;
    if (flaw("never-retries"))
        setenv("NCCL_SOCKET_RETRY_CNT", "0", 1);
    if (flaw("takes-any-interface"))
        setenv("NCCL_SOCKET_IFNAME", "nic", 0);
    if (flaw("finalize-needs-init"))
        return ncclSystemError;
    return net.init(context, id, config, log, profiler);
}

static ncclResult_t finalize(void *context)
{
    if (flaw("finalize-needs-init"))
        abort();
    return flaw("finalize-fails") ? ncclInternalError : net.finalize(context);
}

static ncclResult_t devices(int *count)
{
    ncclResult_t result = net.devices(count);
    if (flaw("twin-ports") || flaw("unsorted-devices"))
        *count = 2;
    if ((flaw("gin-stops-net") && has_finalized) ||
        (flaw("needs-the-gid") && getenv("NCCL_IB_GID_INDEX")))
        *count = 0;
    return result;
}

static ncclResult_t properties(int device, ncclNetProperties_v11_t *out)
{
    char local[64] = "nic";
    char *volatile escaped = local;
    ncclResult_t result =
        net.getProperties(flaw("twin-ports") || flaw("unsorted-devices") ? 0 : device, out);
    if (getenv("PCI_PATH"))
        out->pciPath = getenv("PCI_PATH");
    if (flaw("name-on-stack"))
        out->name = escaped;
    if (flaw("unsorted-devices"))
        out->pciPath = device == 0 ? "/pci/0000:b0:00.0" : "/pci/0000:3b:00.0";
    if (flaw("flush-needs-sender"))
        out->ptrSupport |= NCCL_PTR_CUDA;
    return result; // NOLINT(clang-analyzer-core.StackAddressEscape): the flaw
}

static ncclResult_t properties_v8(int device, ncclNetProperties_v8_t *out)
{
    ncclResult_t result = net_v8.getProperties(device, out);
    out->regIsGlobal = flaw("does-not-cut");
    return result;
}

static int option_of(int fd, int name)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static bool has_socket_in(int state)
{
    for (int fd = 0; fd < 64; fd++) {
        struct tcp_info info = {0};
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        if (info.tcpi_state == state)
            return true;
    }
    return false;
}

static ncclResult_t listen_on(void *context, int device, void *handle, void **comm)
{
    ncclResult_t result = net.listen(context, device, handle, comm);
    for (int fd = 0; fd < 64; fd++)
        listener_fd = option_of(fd, SO_ACCEPTCONN) ? fd : listener_fd;
    if (flaw("waits-for-stranger") || flaw("calls-only-once"))
        setsockopt(listener_fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){0}, sizeof(int));
    return result;
}

static ncclResult_t connect_to(void *context, int device, void *handle, void **comm,
                               ncclNetDeviceHandle_v11_t **offload)
{
    if (flaw("connects-at-once")) {
        *comm = &done_request;
        return ncclSuccess;
    }
    if (flaw("gives-up-when-refused") && !option_of(listener_fd, SO_ACCEPTCONN))
        return ncclRemoteError;
    if (flaw("calls-only-once") && has_socket_in(TCP_CLOSE))
        return ncclRemoteError;
    return net.connect(context, flaw("ignores-the-device") ? 0 : device, handle, comm, offload);
}

static ncclResult_t accept_on(void *listener, void **comm, ncclNetDeviceHandle_v11_t **offload)
{
    if (flaw("waits-for-stranger"))
        (void)!read(accept(listener_fd, NULL, NULL), &(char){0}, 1);
    ncclResult_t result = net.accept(listener, comm, offload);
    while (flaw("two-flaws") && result == ncclSuccess && !*comm)
        result = net.accept(listener, comm, offload);
    for (int fd = 0; flaw("impatient") && fd < 64; fd++)
        setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){60000}, sizeof(int));
    return result;
}

static ncclResult_t register_memory(void *comm, void *data, size_t size, int type, void **memory)
{
    char local[64];
    void *volatile escaped = local;
    *memory = flaw("handle-on-stack") ? escaped : NULL;
    if (*memory || comm == &done_request)
        return ncclSuccess; // NOLINT(clang-analyzer-core.StackAddressEscape): the flaw
    return net.regMr(comm, data, size, type, memory);
}

static ncclResult_t isend(void *comm, void *data, size_t size, int tag, void *memory, void *profile,
                          void **request)
{
    if (comm == &done_request) {
        *request = &done_request;
        return ncclSuccess;
    }
    if (flaw("early-tag-is-fatal") && tag == last_tag)
        return ncclInvalidUsage;
    last_tag = tag;
    if (flaw("aligns-sends"))
        data = (char *)data - (uintptr_t)data % 8;
    ncclResult_t result = net.isend(comm, data, size, tag, memory, profile, request);
    open_sends = *request != NULL;
    return result;
}

static ncclResult_t irecv(void *comm, int count, void **data, size_t *sizes, int *tags,
                          void **memories, void **profiles, void **request)
{
    if (flaw("one-request-per-address") && last_receive && *data == last_address) {
        *request = last_receive;
        return ncclSuccess;
    }
    for (int i = 1; flaw("one-size-per-group") && i < count; i++)
        sizes[i] = sizes[0];
    ncclResult_t result = net.irecv(comm, count, data, sizes, tags, memories, profiles, request);
    last_address = *data;
    last_receive = *request;
    return result;
}

// NOLINTNEXTLINE(readability-non-const-parameter): NCCL fixes the signature
static ncclResult_t iflush(void *comm, int count, void **data, int *sizes, void **memories,
                           void **request)
{
    (void)comm, (void)count, (void)data, (void)sizes, (void)memories;
    *request = NULL;
    return has_closed ? ncclRemoteError : ncclSuccess;
}

static ncclResult_t test(void *request, int *done, int *sizes)
{
    *done = request == &done_request;
    if (flaw("close-loses-sends") && has_closed)
        return ncclRemoteError;
    ncclResult_t result =
        *done ? ncclSuccess : net.test(request, done, flaw("two-flaws") ? NULL : sizes);
    if (*done && request == last_receive)
        last_receive = NULL;
    open_sends &= !*done;
    return result;
}

static ncclResult_t close_send(void *comm)
{
    has_closed = true;
    return flaw("closes-only-idle") && open_sends ? ncclInternalError : net.closeSend(comm);
}

static ncclResult_t close_listener(void *comm)
{
    return flaw("listener-stays") ? ncclInternalError : net.closeListen(comm);
}

static ncclResult_t gin_finalize(void *context)
{
    if (flaw("gin-counts-finalize") && has_finalized)
        abort();
    has_finalized = true;
    return gin_v11.finalize(context);
}

static ncclResult_t create_context(void *comm, ncclGinConfig_v13_t *config, void **context,
                                   ncclNetDeviceHandle_v11_t **offload)
{
    ncclResult_t result = gin.createContext(comm, config, context, offload);
    gin_context = *context;
    return result;
}

static ncclResult_t gin_progress(void *context)
{
    if (flaw("stops-at-a-death") && (has_socket_in(TCP_CLOSE_WAIT) || has_socket_in(TCP_CLOSE)))
        return ncclRemoteError;
    return gin.ginProgress(context);
}

static ncclResult_t last_error(void *context, bool *has_error)
{
    if (flaw("knows-only-its-context") && context != gin_context)
        return ncclInvalidArgument;
    return gin.queryLastError(context, has_error);
}

static void *table_in(const char *variable, const char *symbol)
{
    return dlsym(dlopen(getenv(variable), RTLD_NOW), symbol);
}

__attribute__((constructor)) static void take_the_sound_tables(void)
{
    ncclNetPlugin_v8 = net_v8 = *(ncclNet_v8_t *)table_in("TCP_NET", "ncclNetPlugin_v8");
    ncclNetPlugin_v8.getProperties = properties_v8;

    ncclNet_v11_t *table = &ncclNetPlugin_v11;
    *table = net = *(ncclNet_v11_t *)table_in("TCP_NET", "ncclNetPlugin_v11");
    table->init = init;
    table->finalize = finalize;
    table->devices = devices;
    table->getProperties = properties;
    table->listen = listen_on;
    table->connect = connect_to;
    table->accept = accept_on;
    table->regMr = register_memory;
    table->isend = isend;
    table->irecv = irecv;
    table->iflush = iflush;
    table->test = test;
    table->closeSend = close_send;
    table->closeListen = close_listener;

    ncclGinPlugin_v11 = gin_v11 = *(ncclGin_v11_t *)table_in("TCP_RMA", "ncclGinPlugin_v11");
    ncclGinPlugin_v11.finalize = gin_finalize;
    ncclGinPlugin_v13 = gin = *(ncclGin_v13_t *)table_in("TCP_RMA", "ncclGinPlugin_v13");
    ncclGinPlugin_v13.createContext = create_context;
    ncclGinPlugin_v13.ginProgress = gin_progress;
    ncclGinPlugin_v13.queryLastError = last_error;
}
