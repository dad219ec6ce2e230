/* One channel's share of a collective, with the chunks in the order that the proxy thread expects.
 */
#ifndef TENON_TESTS_RIG_COLLECTIVES_H
#define TENON_TESTS_RIG_COLLECTIVES_H

#include <stdbool.h>

#include "tests/nvidia/rig/layout.h"
#include "tests/nvidia/rig/nccl.h"

typedef enum {
    ALL_GATHER,
    BROADCAST,
    ALL_REDUCE,
    REDUCE,
    REDUCE_SCATTER
} collective_t;

/* One of the functions in NCCL's kernel. */
typedef struct {
    collective_t collective;
    bool is_tree; /* or else it uses the ring */
    protocol_t protocol;
    type_t type;  /* unsigned, if it is an integer */
    bool selects; /* the least or the greatest; or else it adds */
} function_t;

void collective_run(const device_comm_t *comm, int channel, function_t function,
                    const collective_work_t *work);

#endif
