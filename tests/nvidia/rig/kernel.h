/* Plays NCCL's kernel on the processor: a thread for each channel does what its block would do. */
#ifndef TENON_TESTS_RIG_KERNEL_H
#define TENON_TESTS_RIG_KERNEL_H

#include <stdbool.h>
#include <stddef.h>

/* `release` is from ncclGetVersion. */
bool kernel_knows(int release);

/* `function_ids` is NCCL's ncclDevFuncRowToId. */
void kernel_prepare(int release, const int *function_ids, size_t rows);

/* Runs one launch to its end. `arguments` is a launch_t. */
void kernel_run(void *arguments);

/* What NCCL chose for the launches since the last call, such as "ring, LL, 2 channels". */
void kernel_describe(char *text, size_t size);

#endif
