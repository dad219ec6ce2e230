/* What the driver is compared with: MPI, or on a machine that has none, a walk of the tree. */
#ifndef TENON_TESTS_REFERENCE_H
#define TENON_TESTS_REFERENCE_H

#include "tests/kernels/tree.h"

void reference_start(void);
void reference_stop(void);
void reference_move(type_t *type, intptr_t count, char *laid_out, char *packed, bool unpack);
void reference_reduce(leaf_t handle, yaksa_op_t op, char *to, const char *from, size_t count);

#endif
