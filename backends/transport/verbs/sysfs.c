#include "backends/transport/verbs/sysfs.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool exists(const char *root, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    return access(path, F_OK) == 0;
}

static bool kernel_takes_peer_memory_clients(const char *root)
{
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s/proc/kallsyms", root);
    FILE *symbols = fopen(text, "re");
    if (!symbols)
        return false;
    bool found = false;
    while (!found && fgets(text, sizeof text, symbols))
        found = strcasestr(text, " t ib_register_peer_memory_client");
    fclose(symbols);
    return found;
}

bool sysfs_has_peer_memory(const char *root)
{
    static const char *const clients[] = {
        "sys/module/nvidia_peermem/version",
        "sys/kernel/mm/memory_peers/nv_mem/version",
        "sys/kernel/mm/memory_peers/nv_mem_nc/version",
        "sys/kernel/mm/memory_peers/amdkfd/version",
        "sys/kernel/memory_peers/amdkfd/version",
        "sys/memory_peers/amdkfd/version",
    };
    for (size_t i = 0; i < sizeof clients / sizeof *clients; i++) {
        if (exists(root, clients[i]))
            return true;
    }
    /*
     * AMD's driver registers itself wherever the kernel allows it, and may leave no file. NVIDIA's
     * does not, and the AMD GPU of a machine with both is most likely its display.
     */
    return exists(root, "sys/module/amdgpu") && !exists(root, "sys/module/nvidia") &&
           kernel_takes_peer_memory_clients(root);
}

/* The kernel's text, such as "2.5 Gb/sec", covers speeds newer than libibverbs. */
int sysfs_port_speed(const struct ibv_device *device, int port)
{
    char path[sizeof device->ibdev_path + 32];
    snprintf(path, sizeof path, "%s/ports/%d/rate", device->ibdev_path, port);
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(text, sizeof text, file))
            text[0] = '\0';
        fclose(file);
    }
    char *end;
    int speed = (int)strtol(text, &end, 10) * 1000;
    if (*end == '.')
        speed += (end[1] - '0') * 100;
    return speed > 0 ? speed : 10000;
}

char *sysfs_pci_path(const struct ibv_device *device)
{
    char path[sizeof device->ibdev_path + sizeof "/device"];
    snprintf(path, sizeof path, "%s/device", device->ibdev_path);
    return realpath(path, NULL);
}

int sysfs_compare_pci_paths(const char *left, const char *right)
{
    if (!left || !right)
        return !left - !right;
    /* An address is in hexadecimal. Only its first field, the domain, varies in width. */
    left = strrchr(left, '/');
    right = strrchr(right, '/');
    int longer = (int)strlen(left) - (int)strlen(right);
    return longer ? longer : strcmp(left, right);
}

void sysfs_name_card(char *pci_path, bool merges_virtual_functions)
{
    if (fnmatch("*:??:??.?", pci_path, 0) != 0)
        return;
    char *end = pci_path + strlen(pci_path);
    end[-1] = '0';
    if (merges_virtual_functions)
        end[-3] = end[-4] = '0';
}
