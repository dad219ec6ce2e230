/* The parameter of the kernels that wait for a word and write one. */
#ifndef TENON_KERNELS_SIGNAL_H
#define TENON_KERNELS_SIGNAL_H

#include <stdint.h>

typedef struct {
    uint64_t *word;
    uint64_t value;
} tenon_signal_t;

#endif
