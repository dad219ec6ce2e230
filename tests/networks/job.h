/* One rank's part in a job of two, through one family's plugin. A failure ends the process. */
#ifndef TENON_TESTS_NETWORKS_JOB_H
#define TENON_TESTS_NETWORKS_JOB_H

#include <stddef.h>
#include <stdint.h>

/* Rank 0 sends `data` to rank 1, which has a buffer of the same size. */
enum {
    JOB_BYTES = 4 << 20
};

/* Collective. It may or may not connect the ranks. Gives this rank's buffer. */
uint8_t *job_open(const char *plugin);

/* Collective. When it returns on rank 1, the data are there. */
void job_move(void);

/* Gives the other rank's, once both have given theirs. It does not use the network under test. */
void job_swap(const char *key, const void *mine, void *theirs, size_t size);

/* Ends this rank, with status 1, unless the result of a call to NCCL's plugin is success. */
#define CALL(call) job_require_success((int)(call), #call)
void job_require_success(int result, const char *call);

#endif
