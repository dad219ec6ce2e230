/* A device of the TCP transport is an IP interface. */
#ifndef TENON_BACKENDS_TRANSPORT_TCP_DEVICES_H
#define TENON_BACKENDS_TRANSPORT_TCP_DEVICES_H

#include "backends/transport/interfaces.h"

/* NULL, with a warning, if there is no such device. */
const interface_t *device_interface(int device);

#endif
