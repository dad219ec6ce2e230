/* What the kernel's files say about adapters and GPUs, where libibverbs has no query. */
#ifndef TENON_BACKENDS_TRANSPORT_VERBS_SYSFS_H
#define TENON_BACKENDS_TRANSPORT_VERBS_SYSFS_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* Whether a driver lets adapters register GPU memory by address. `root` holds sys and proc. */
bool sysfs_has_peer_memory(const char *root);

/* In Mbit/s. */
int sysfs_port_speed(const struct ibv_device *device, int port);

/* The folder of the device's PCI function, to be freed; NULL for a software device. */
char *sysfs_pci_path(const struct ibv_device *device);

/* Orders paths by PCI address, with NULL last. */
int sysfs_compare_pci_paths(const char *left, const char *right);

/* Turns a function's path into that of its card's first, since they all share one PCI link. */
void sysfs_name_card(char *pci_path, bool merges_virtual_functions);

#endif
