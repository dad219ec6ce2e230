/* Rules on starting and stopping a plugin, and on what it says of its devices. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "suites/nccl_net/rules.h"
#include "cli/check/runner.h"

void rule_init(const check_t *check)
{
    net_t net = net_attach(check);
    net_start_only(&net);
    net_finalize(&net);
}

void rule_properties_size(const check_t *check)
{
    net_t net = net_attach(check);
    for (int device = 0, count = net_start_only(&net); device < count; device++)
        net_properties(&net, device);
}

static bool is_unwritten(const nccl_field_t *field, const char *properties)
{
    const char *bytes = properties + field->offset;
    if (field->kind != FIELD_DEVICES)
        return check_unwritten(bytes, field->size);
    /* A count, and then that many indexes. */
    const int *list = (const int *)bytes;
    bool unwritten = check_unwritten(list, sizeof *list);
    for (int i = 1; i <= list[0] && (size_t)i < field->size / sizeof *list; i++)
        unwritten |= check_unwritten(&list[i], sizeof *list);
    return unwritten;
}

static void append(char *list, size_t size, const char *name)
{
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? ", " : "", name);
}

static void check_written(const net_t *net, int device, const nccl_layout_t *layout)
{
    char *properties = check_buffer(layout->size, "the properties");
    net_get_properties(net, device, properties);
    char unwritten[512] = "";
    for (const nccl_field_t *field = layout->fields; field->name; field++) {
        if (!is_unwritten(field, properties))
            continue;
        /* NCCL's own socket transport leaves it so. */
        if (field->kind == FIELD_DEVICES && !net_has(net, "makeVDevice"))
            check_warn("left vProps unwritten, which NCCL gets by with while no device is fused");
        else
            append(unwritten, sizeof unwritten, field->name);
    }
    CHECK(!unwritten[0], "left unwritten, and NCCL does not clear them first: %s", unwritten);
    check_release(properties);
}

void rule_properties_written(const check_t *check)
{
    net_t net = net_attach(check);
    const nccl_layout_t *layout = nccl_properties_layout(net.number);
    for (int device = 0, count = net_start_only(&net); device < count; device++) {
        if (layout) {
            check_written(&net, device, layout);
        } else {
            net_pointer_support(&net, device);
            free(net_pci_path(&net, device)); /* as NCCL does */
        }
    }
}

static void check_limits(const net_t *net, const ncclNetProperties_v12_t *properties)
{
    int most = net->number < 12 ? 4 : 8;
    CHECK(properties->vProps.ndevs >= 0 && properties->vProps.ndevs <= most,
          "vProps.ndevs is %d, and there is room for %d", properties->vProps.ndevs, most);
    CHECK(properties->maxP2pBytes >= 1 && properties->maxP2pBytes <= 1ULL << 40,
          "maxP2pBytes is %zu; outside 1 to 2^40, NCCL cannot connect", properties->maxP2pBytes);
}

static void check_valid(const net_t *net, int device)
{
    ncclNetProperties_v12_t properties = net_properties(net, device);
    CHECK(properties.ptrSupport & NCCL_PTR_HOST, "ptrSupport is %d, without NCCL_PTR_HOST",
          properties.ptrSupport);
    if (net->number < 3)
        return;
    CHECK(properties.name, "name is NULL");
    if (net->number >= 5)
        CHECK(properties.maxRecvs >= 1, "maxRecvs is %d", properties.maxRecvs);
    if (net->number >= 6 && (properties.ptrSupport & NCCL_PTR_DMABUF))
        CHECK(net_has(net, "regMrDmaBuf"), "NCCL_PTR_DMABUF is offered, but regMrDmaBuf is empty");
    if (properties.netDeviceType == NCCL_NET_DEVICE_UNPACK)
        CHECK(properties.netDeviceVersion == NCCL_NET_DEVICE_UNPACK_VERSION,
              "netDeviceVersion is %d, which NCCL refuses for UNPACK", properties.netDeviceVersion);
    if (net->number >= 9)
        check_limits(net, &properties);

    if (!properties.name[0])
        check_warn("name is empty");
    if (properties.speed <= 0)
        check_warn("speed is %d, so NCCL will have to guess", properties.speed);
    if (properties.maxComms <= 0)
        check_warn("maxComms is %d", properties.maxComms);
    if (properties.pciPath && access(properties.pciPath, F_OK) != 0)
        check_warn("pciPath is '%s', which does not exist", properties.pciPath);
}

void rule_properties_valid(const check_t *check)
{
    net_t net = net_attach(check);
    for (int device = 0, count = net_start_only(&net); device < count; device++)
        check_valid(&net, device);
}

void rule_fused_device(const check_t *check)
{
    net_t net = net_attach(check);
    int count = net_start_only(&net);
    if (!net_has(&net, "makeVDevice"))
        check_skip("makeVDevice is empty");
    int members = count > 1 ? 2 : 1;
    int fused;
    if (net_fuse(&net, members, &fused) != ncclSuccess)
        return;
    CHECK(fused >= (members > 1 ? count : 0), "gave index %d, with %d physical devices", fused,
          count);
    check_valid(&net, fused);
}

static void use(const net_t *net)
{
    link_t link = link_open(net);
    link_try(&link);
    link_close(&link);
}

/* Having started once, the plugin has no excuse. */
static void restart(net_t *net, const char *when)
{
    long result = net_init(net);
    CHECK(result == ncclSuccess, "returned %s %s", nccl_result_name(result), when);
    int count;
    net_succeeded(net_devices(net, &count));
    CHECK(count > net->device, "gave %d devices %s", count, when);
    net_properties(net, net->device);
}

void rule_second_init(const check_t *check)
{
    net_t net = net_start(check);
    use(&net);
    net_finalize(&net);
    restart(&net, net.number < 11 ? "the second time" : "after finalize");
    use(&net);
    net_finalize(&net);
}

void rule_two_contexts(const check_t *check)
{
    net_t first = net_start(check);
    net_t second = first;
    restart(&second, "while another context was open");
    link_t link = link_open(&second);
    use(&first);
    net_finalize(&first);
    link_try(&link);
    link_close(&link);
    use(&second);
    net_finalize(&second);
}

void rule_reload(const check_t *check)
{
    net_t net = net_start(check);
    use(&net);
    net_finalize(&net);
    check_enter("dlclose()");
    check_succeeded(check_leave(dlclose(check->library)));

    tenon_error_t error;
    void *library = plugin_open(check_subject()->plugin, &error);
    net.table = library ? plugin_own_table(library, check_subject()->table, &error) : NULL;
    CHECK(net.table, "%s", error.text);
    restart(&net, "after the library was closed and opened again");
    use(&net);
    net_finalize(&net);
}
