#ifndef TENON_TESTS_EMULATED_H
#define TENON_TESTS_EMULATED_H

#include "kernels/image.h"

extern const tenon_host_kernel_t emulated_image[];

#endif
