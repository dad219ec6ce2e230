/* libcuda.so.1. Its functions are in the runtime's stand-in, where dlsym goes on to look. */
#include "tests/stand_in/stand_in.h"

/* Or the linker would drop that library. */
__typeof__(stand_in_counts) *const needed_library = stand_in_counts;
