/* The host device's PCI addresses, from a folder that is laid out as sysfs is. */
#include <sys/stat.h>

#include "backends/device/host/host.h"
#include "tests/device/harness.h"

static char folder[] = "/tmp/tenon-pci-XXXXXX";

static const struct {
    const char *address, *class;
    bool has_link;
} functions[] = {
    {"0000:00:01.0", "0x060400\n", true},  /* a bridge */
    {"0000:00:1f.0", "0x010601\n", false}, /* not PCI Express */
    {"0000:3b:00.0", "0x020700\n", true},  /* InfiniBand */
    {"0000:5e:00.0", "0x010802\n", true},  {"0000:5e:00.1", "0x010802\n", true},
    {"0001:af:1c.0", "0x030200\n", true},
};

static char *path_of(size_t function, const char *file)
{
    static char path[128];
    snprintf(path, sizeof path, "%s/%s/%s", folder, functions[function].address, file);
    return path;
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    EXPECT(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

int main(void)
{
    EXPECT(mkdtemp(folder));
    for (size_t i = 0; i < COUNT(functions); i++) {
        OK(mkdir(path_of(i, ""), 0700));
        write_file(path_of(i, "class"), functions[i].class);
        write_file(path_of(i, functions[i].has_link ? "max_link_width" : "irq"), "16\n");
    }

    const char *expected[HOST_DEVICES] = {"0:5e:0", "1:af:1c", "fff0:3:0", "fff0:4:0"};
    for (int device = 0; device < HOST_DEVICES; device++) {
        tenon_device_properties_t found;
        host_find_address(folder, device, &found);
        snprintf(test_context, sizeof test_context, "%x:%x:%x", found.pci_domain, found.pci_bus,
                 found.pci_device);
        OK(strcmp(test_context, expected[device]));
    }

    for (size_t i = 0; i < COUNT(functions); i++) {
        OK(remove(path_of(i, "class")));
        OK(remove(path_of(i, functions[i].has_link ? "max_link_width" : "irq")));
        OK(remove(path_of(i, "")));
    }
    return remove(folder);
}
