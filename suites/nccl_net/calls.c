#include "suites/nccl_net/calls.h"

#include <string.h>

#define SLOT(like, name) NCCL_SLOT(net->version, net->table, like, name)

/* A guarded copy of a value, as the plugin's argument. */
#define GUARDED(type, value, name) ((type *)guarded(&(type){value}, sizeof(type), name))

static void *guarded(const void *value, size_t size, const char *name)
{
    return memcpy(check_buffer(size, name), value, size);
}

static void *take_pointer(void **output)
{
    void *pointer = *output;
    check_release((void *)output);
    return pointer;
}

static int take_int(int *output, const char *name)
{
    CHECK(!check_unwritten(output, sizeof *output), "succeeded, but did not write %s", name);
    int value = *output;
    check_release(output);
    return value;
}

static void finish(long result)
{
    net_succeeded(check_leave(result));
}

void net_succeeded(long result)
{
    CHECK(result == ncclSuccess, "returned %s", nccl_result_name(result));
}

net_t net_attach(const check_t *check)
{
    return (net_t){
        .version = family_version(check->family, check->version),
        .table = check->table,
        .number = check->version,
        .device = check->device,
    };
}

bool net_has(const net_t *net, const char *slot)
{
    return table_slot(net->version, net->table, slot) != NULL;
}

size_t net_handle_size(const net_t *net)
{
    return net->number < 5 ? 64 : 128;
}

long net_init(net_t *net)
{
    static uint64_t comm_id = 0x7e404;
    void **context = GUARDED(void *, NULL, "the context");
    ncclNetCommConfig_v11_t *config = GUARDED(ncclNetCommConfig_v11_t, -1, "the configuration");
    check_enter("init()");
    long result = check_leave(nccl_net_init(net->version, net->table, context, comm_id++, config));
    check_release(config);
    net->context = take_pointer(context);
    return result;
}

void net_finalize(net_t *net)
{
    if (net->number < 11)
        return;
    check_enter("finalize()");
    finish(SLOT(11, finalize)(net->context));
}

long net_devices(const net_t *net, int *count)
{
    int *output = check_buffer(sizeof *output, "the count");
    check_enter("devices()");
    long result = check_leave(SLOT(2, devices)(output));
    *count = result == ncclSuccess ? take_int(output, "the count") : 0;
    return result;
}

void net_get_properties(const net_t *net, int device, void *properties)
{
    check_enter("getProperties(dev %d)", device);
    finish(SLOT(3, getProperties)(device, properties));
}

char *net_pci_path(const net_t *net, int device)
{
    char **path = check_buffer(sizeof *path, "the path");
    check_enter("pciPath(dev %d)", device);
    /* NCCL takes a failure to mean that the device has no path. */
    if (check_leave(SLOT(2, pciPath)(device, path)) != ncclSuccess)
        return NULL;
    CHECK(!check_unwritten((void *)path, sizeof *path), "succeeded, but did not write the path");
    return take_pointer((void **)path);
}

int net_pointer_support(const net_t *net, int device)
{
    int *types = check_buffer(sizeof *types, "the supported types");
    check_enter("ptrSupport(dev %d)", device);
    finish(SLOT(2, ptrSupport)(device, types));
    return take_int(types, "the supported types");
}

long net_fuse(const net_t *net, int members, int *fused)
{
    /* The older struct is a prefix of the newer. */
    ncclNetVDeviceProps_v12_t all = {.ndevs = members, .devs = {0, 1}};
    size_t size = net->number < 12 ? sizeof(ncclNetVDeviceProps_v9_t) : sizeof all;
    void *properties = guarded(&all, size, "the list of devices");
    int *index = check_buffer(sizeof *index, "the index");
    check_enter("makeVDevice(%d devices)", members);
    long result = check_leave(SLOT(9, makeVDevice)(index, properties));
    check_release(properties);
    *fused = result == ncclSuccess ? take_int(index, "the index") : -1;
    return result;
}

void net_set_attributes(const net_t *net)
{
    ncclNetAttr_v11_t *attributes = check_buffer(sizeof *attributes, "the attributes");
    memset(attributes, 0xff, sizeof *attributes);
    check_enter("setNetAttr(nothing set)");
    finish(SLOT(11, setNetAttr)(net->context, attributes));
    check_release(attributes);
}

void *net_listen(const net_t *net, void *handle)
{
    void **comm = GUARDED(void *, NULL, "the comm");
    check_enter("listen(dev %d)", net->device);
    if (net->number < 11)
        finish(SLOT(2, listen)(net->device, handle, comm));
    else
        finish(SLOT(11, listen)(net->context, net->device, handle, comm));
    return take_pointer(comm);
}

static const char *device_handle_note(const net_t *net)
{
    return net->omits_device_handle ? "with a NULL device-handle argument" : "";
}

static ncclNetDeviceHandle_v7_t **device_handle_argument(const net_t *net, bool preallocated)
{
    if (net->omits_device_handle)
        return NULL;
    ncclNetDeviceHandle_v7_t *handle =
        preallocated ? GUARDED(ncclNetDeviceHandle_v7_t, 0, "the device handle") : NULL;
    return GUARDED(ncclNetDeviceHandle_v7_t *, handle, "the pointer to the device handle");
}

void *net_connect(const net_t *net, void *handle)
{
    void **comm = GUARDED(void *, NULL, "the comm");
    ncclNetDeviceHandle_v7_t **device = device_handle_argument(net, false);
    ncclNetCommConfig_v10_t *config = GUARDED(ncclNetCommConfig_v10_t, -1, "the configuration");
    check_enter("connect(%s)", device_handle_note(net));
    if (net->number < 7)
        finish(SLOT(2, connect)(net->device, handle, comm));
    else if (net->number < 10)
        finish(SLOT(7, connect)(net->device, handle, comm, device));
    else if (net->number == 10)
        finish(SLOT(10, connect)(net->device, config, handle, comm, device));
    else
        finish(SLOT(11, connect)(net->context, net->device, handle, comm, device));
    check_release(config);
    check_release((void *)device);
    return take_pointer(comm);
}

void *net_accept(const net_t *net, void *listener)
{
    void **comm = GUARDED(void *, NULL, "the comm");
    ncclNetDeviceHandle_v7_t **device = device_handle_argument(net, net->unpacks);
    check_enter("accept(%s)", device_handle_note(net));
    if (net->number < 7)
        finish(SLOT(2, accept)(listener, comm));
    else
        finish(SLOT(7, accept)(listener, comm, device));
    check_release((void *)device);
    return take_pointer(comm);
}

void net_close(const net_t *net, const char *slot, void *comm)
{
    check_enter("%s()", slot);
    finish(((ncclResult_t(*)(void *))table_slot(net->version, net->table, slot))(comm));
}

void net_register(const net_t *net, void *comm, net_buffer_t *buffer)
{
    /* NCCL registers no empty region. The byte after an empty buffer is a guard, and ours. */
    size_t size = buffer->size > 0 ? buffer->size : 1;
    void **memory = GUARDED(void *, NULL, "the memory handle");
    check_enter("regMr(size %zu)", size);
    if (net->number < 8)
        finish(SLOT(2, regMr)(comm, buffer->data, (int)size, NCCL_PTR_HOST, memory));
    else
        finish(SLOT(8, regMr)(comm, buffer->data, size, NCCL_PTR_HOST, memory));
    buffer->memory = take_pointer(memory);
}

void net_deregister(const net_t *net, void *comm, const net_buffer_t *buffer)
{
    check_enter("deregMr()");
    finish(SLOT(2, deregMr)(comm, buffer->memory));
}

long net_send(const net_t *net, void *comm, const net_buffer_t *buffer, void **request)
{
    void **output = GUARDED(void *, *request, "the request");
    void *data = buffer->data;
    size_t size = buffer->size;
    long result;
    check_enter("isend(size %zu)", size);
    if (net->number < 5)
        result = SLOT(2, isend)(comm, data, (int)size, buffer->memory, output);
    else if (net->number < 9)
        result = SLOT(5, isend)(comm, data, (int)size, buffer->tag, buffer->memory, output);
    else if (net->number == 9)
        result = SLOT(9, isend)(comm, data, size, buffer->tag, buffer->memory, output);
    else
        result = SLOT(10, isend)(comm, data, size, buffer->tag, buffer->memory, NULL, output);
    check_leave(result);
    *request = take_pointer(output);
    return result;
}

/* The arrays of irecv and iflush. They last for the call only, as NCCL's are on its stack. */
typedef struct {
    void **data;
    int *sizes;
    size_t *wide_sizes;
    int *tags;
    void **memories;
    void **profiles;
} arrays_t;

static arrays_t make_arrays(int count, const net_buffer_t *buffers)
{
    size_t n = (size_t)count;
    arrays_t arrays = {
        .data = check_buffer(n * sizeof(void *), "the array of buffers"),
        .sizes = check_buffer(n * sizeof(int), "the array of sizes"),
        .wide_sizes = check_buffer(n * sizeof(size_t), "the array of sizes"),
        .tags = check_buffer(n * sizeof(int), "the array of tags"),
        .memories = check_buffer(n * sizeof(void *), "the array of memory handles"),
        .profiles = check_buffer(n * sizeof(void *), "the array of profiler handles"),
    };
    for (size_t i = 0; i < n; i++) {
        arrays.data[i] = buffers[i].data;
        arrays.sizes[i] = (int)buffers[i].size;
        arrays.wide_sizes[i] = buffers[i].size;
        arrays.tags[i] = buffers[i].tag;
        arrays.memories[i] = buffers[i].memory;
        arrays.profiles[i] = NULL;
    }
    return arrays;
}

static void release_arrays(const arrays_t *arrays)
{
    check_release((void *)arrays->data);
    check_release(arrays->sizes);
    check_release(arrays->wide_sizes);
    check_release(arrays->tags);
    check_release((void *)arrays->memories);
    check_release((void *)arrays->profiles);
}

long net_receive(const net_t *net, void *comm, int count, const net_buffer_t *buffers,
                 void **request)
{
    void **output = GUARDED(void *, *request, "the request");
    arrays_t a = make_arrays(count, buffers);
    long result;
    check_enter("irecv(n %d, size %zu)", count, buffers->size);
    if (net->number < 5)
        result = SLOT(2, irecv)(comm, *a.data, *a.sizes, *a.memories, output);
    else if (net->number < 9)
        result = SLOT(5, irecv)(comm, count, a.data, a.sizes, a.tags, a.memories, output);
    else if (net->number == 9)
        result = SLOT(9, irecv)(comm, count, a.data, a.wide_sizes, a.tags, a.memories, output);
    else
        result = SLOT(10, irecv)(comm, count, a.data, a.wide_sizes, a.tags, a.memories, a.profiles,
                                 output);
    check_leave(result);
    release_arrays(&a);
    *request = take_pointer(output);
    return result;
}

void *net_flush(const net_t *net, void *comm, const net_buffer_t *buffer)
{
    void **request = GUARDED(void *, NULL, "the request");
    arrays_t a = make_arrays(1, buffer);
    check_enter("%s(size %zu)", net->number < 4 ? "flush" : "iflush", buffer->size);
    if (net->number < 4)
        finish(SLOT(2, flush)(comm, *a.data, *a.sizes, *a.memories));
    else if (net->number == 4)
        finish(SLOT(4, iflush)(comm, *a.data, *a.sizes, *a.memories, request));
    else
        finish(SLOT(5, iflush)(comm, 1, a.data, a.sizes, a.memories, request));
    release_arrays(&a);
    return take_pointer(request);
}

long net_test(const net_t *net, void *request, bool *done, int count, int *sizes)
{
    size_t bytes = (size_t)count * sizeof(int);
    int *flag = check_buffer(sizeof *flag, "`done`");
    int *output = sizes ? check_buffer(bytes, "`sizes`") : NULL;
    check_enter("test(%s)", sizes ? "" : "with NULL sizes");
    long result = check_leave(SLOT(2, test)(request, flag, output));
    *done = result == ncclSuccess && take_int(flag, "`done`") != 0;
    if (sizes)
        memcpy(sizes, output, bytes);
    check_release(output);
    return result;
}

void net_consumed(const net_t *net, void *comm, int count, void *request)
{
    if (!net_has(net, "irecvConsumed"))
        return;
    check_enter("irecvConsumed(n %d)", count);
    finish(SLOT(7, irecvConsumed)(comm, count, request));
}
