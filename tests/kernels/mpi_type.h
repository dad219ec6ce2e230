/* Type trees as MPI's datatypes. */
#ifndef TENON_TESTS_MPI_TYPE_H
#define TENON_TESTS_MPI_TYPE_H

#include <mpi.h>

#include "tests/kernels/tree.h"

/* The result is committed, and the caller frees it. */
MPI_Datatype to_mpi(const type_t *type);

#endif
