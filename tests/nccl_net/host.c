#include "tests/nccl_net/host.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

const ncclNet_v12_t *net;

static void *library;
static tenon_ladder_t *ladder;

void host_load(const char *path, int version)
{
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        fail_msg("%s", dlerror());
    tenon_error_t error;
    ladder = tenon_find(TENON_FAMILY(nccl_net), library, version, &error);
    net = ladder ? TENON_TABLE(nccl_net, 12, ladder, &error) : NULL;
    if (!net)
        fail_msg("%s", error.text);
}

void host_unload(void)
{
    tenon_close(ladder);
    dlclose(library);
}

void host_log(ncclDebugLogLevel level, unsigned long flags, const char *file, int line,
              const char *format, ...)
{
    (void)flags, (void)file, (void)line;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (level == NCCL_LOG_WARN)
        witness_hear(message);
}

void *host_init(int traffic_class)
{
    void *context = NULL;
    ncclNetCommConfig_v12_t config = {.trafficClass = traffic_class};
    SUCCEED(net->init(&context, 1, &config, host_log, NULL));
    return context;
}

link_t link_connect(void *context, void *listener, handle_t *handle)
{
    link_t link = {0};
    ncclNetDeviceHandle_v12_t *offload = NULL;
    UNTIL (link.sender &&link.receiver) {
        if (!link.sender)
            SUCCEED(net->connect(context, 0, handle, &link.sender, &offload));
        if (!link.receiver)
            SUCCEED(net->accept(listener, &link.receiver, &offload));
    }
    SUCCEED(net->closeListen(listener));
    return link;
}

link_t link_open(void *context)
{
    handle_t handle = {0};
    void *listener;
    SUCCEED(net->listen(context, 0, &handle, &listener));
    return link_connect(context, listener, &handle);
}

void link_close(link_t link)
{
    SUCCEED(net->closeSend(link.sender));
    SUCCEED(net->closeRecv(link.receiver));
}

buffer_t buffer_new(void *comm, size_t size, uint64_t seed)
{
    buffer_t buffer = {.comm = comm, .bytes = malloc(size), .size = size};
    assert_non_null(buffer.bytes);
    fill_pattern(buffer.bytes, size, seed);
    SUCCEED(net->regMr(comm, buffer.bytes, size, NCCL_PTR_HOST, &buffer.mhandle));
    return buffer;
}

void buffer_free(buffer_t buffer)
{
    SUCCEED(net->deregMr(buffer.comm, buffer.mhandle));
    free(buffer.bytes);
}

void *post_send(buffer_t from, size_t offset, size_t size, int tag)
{
    void *request = NULL;
    SUCCEED(net->isend(from.comm, from.bytes + offset, size, tag, from.mhandle, NULL, &request));
    assert_non_null(request);
    return request;
}

void *post_receive(buffer_t to, size_t size)
{
    void *request = NULL, *data = to.bytes, *profile = NULL;
    SUCCEED(net->irecv(to.comm, 1, &data, &size, &(int){0}, &to.mhandle, &profile, &request));
    assert_non_null(request);
    return request;
}

ncclResult_t finish(void *request, int *sizes)
{
    ncclResult_t result = ncclSuccess;
    int done = 0;
    UNTIL (done || result != ncclSuccess)
        result = net->test(request, &done, sizes);
    return result;
}

void transfer(buffer_t from, buffer_t to, size_t size)
{
    void *receive = post_receive(to, to.size), *send = post_send(from, 0, size, 0);
    int sent = 0, received = 0, count = -1;
    UNTIL (sent &&received) {
        if (!sent)
            SUCCEED(net->test(send, &sent, NULL));
        if (!received)
            SUCCEED(net->test(receive, &received, &count));
    }
    assert_int_equal(count, size);
    assert_memory_equal(to.bytes, from.bytes, size);
}
