/* What the tests on Soft-RoCE share. */
#ifndef TENON_TESTS_VERBS_GUEST_H
#define TENON_TESTS_VERBS_GUEST_H

#include "tests/transport/rig.h"

/* Starts the transport again, with a variable that it then removes. */
void restart_with(const char *name, const char *value);

/* Sends a message from the near end, and checks what arrives. */
void deliver(pair_t pair, transport_buffer_t from, transport_buffer_t to);

#endif
