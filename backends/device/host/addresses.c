/*
 * The host device's PCI addresses. Hosts tell devices apart by them, and FlagCX's topology
 * detection fails unless sysfs has a PCI Express link at each. So they are borrowed from real ones.
 */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/device/host/host.h"

#define RARE_DOMAIN 0xfff0

/* Not a network adapter, or a bridge that may lead to one: those have to stay what they are. */
static bool can_be_borrowed(const char *folder)
{
    char path[PATH_MAX], class[16] = "";
    snprintf(path, sizeof path, "%s/class", folder);
    FILE *file = fopen(path, "re");
    bool known = file && fgets(class, sizeof class, file);
    if (file)
        fclose(file);
    return known && strncmp(class, "0x02", 4) != 0 && strncmp(class, "0x06", 4) != 0 &&
           strncmp(class, "0x0c06", 6) != 0;
}

void host_find_address(const char *pci_devices, int device, tenon_device_properties_t *properties)
{
    char pattern[PATH_MAX];
    glob_t links = {0};
    snprintf(pattern, sizeof pattern, "%s/????:??:??.0/max_link_width", pci_devices);
    glob(pattern, 0, NULL, &links);

    properties->pci_domain = RARE_DOMAIN;
    properties->pci_bus = device + 1;
    properties->pci_device = 0;
    for (size_t i = 0; i < links.gl_pathc && device >= 0; i++) {
        char *folder = links.gl_pathv[i];
        *strrchr(folder, '/') = '\0';
        if (can_be_borrowed(folder) && device-- == 0) {
            char *rest = strrchr(folder, '/');
            properties->pci_domain = (int)strtol(rest + 1, &rest, 16);
            properties->pci_bus = (int)strtol(rest + 1, &rest, 16);
            properties->pci_device = (int)strtol(rest + 1, &rest, 16);
        }
    }
    globfree(&links);
}
