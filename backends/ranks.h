/*
 * The job that mpirun or srun started this process in, through PMIx. With no launcher it is a job
 * of one rank. A function that gives false or NULL has logged why.
 */
#ifndef TENON_BACKENDS_RANKS_H
#define TENON_BACKENDS_RANKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Comes first. Fails under a launcher that cannot be reached, sooner than run each rank alone. */
bool ranks_join(void);

/* Comes last. A launcher takes a rank that exits without it for dead. */
void ranks_leave(void);

uint32_t ranks_self(void);
uint32_t ranks_count(void);

/* The ranks on this machine, this one included, in ascending order. The caller frees them. */
uint32_t *ranks_on_this_machine(uint32_t *count);

/* Offers a small value to every rank, from the next fence on. Each key is put only once. */
bool ranks_put(const char *key, const void *value, size_t size);

/* Waits until every rank has called it. */
bool ranks_fence(void);

/* Reads what `rank` put, which has to be exactly `size` bytes. */
bool ranks_get(uint32_t rank, const char *key, void *value, size_t size);

/* Logs the message and ends every rank of the job with status 1. Any thread may call it. */
__attribute__((format(printf, 1, 2))) _Noreturn void ranks_abort(const char *format, ...);

#endif
