/* From yaksa's type tree to a dataloop. */
#ifndef TENON_BACKENDS_YAKSA_FLATTEN_H
#define TENON_BACKENDS_YAKSA_FLATTEN_H

#include "kernels/job.h"
#define TENON_yaksa_gpudriver_ABI 2
#include "yaksa_gpudriver.h"

typedef enum {
    FLATTENED,
    FLATTEN_DECLINED, /* yaksa has to split the type */
    FLATTEN_FAILED,   /* it is too large, or memory ran out */
} flatten_result_t;

/* Whatever the result, the dataloop has to be freed. */
flatten_result_t flatten(const struct yaksi_type_s *type, tenon_dataloop_t *dataloop,
                         tenon_leaf_t *leaf);

#endif
