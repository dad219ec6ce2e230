/* What an application tells the driver through yaksa's info objects. `info` may be NULL. */
#ifndef TENON_BACKENDS_YAKSA_HINTS_H
#define TENON_BACKENDS_YAKSA_HINTS_H

#include "backends/yaksa_gpudriver/flatten.h"
#include "backends/yaksa_gpudriver/packer.h"

typedef struct yaksi_info_s info_t;

int hints_create(info_t *info);
int hints_free(info_t *info);
int hints_append(info_t *info, const char *key, const void *value, unsigned size);

uintptr_t hinted_pack_threshold(info_t *info);
uintptr_t hinted_unpack_threshold(info_t *info);

/* Whether the application has said where its input or its output is. */
bool hinted_place(const info_t *info, bool of_output, tenon_place_t *place);

/* Whether a kernel of the application's may be waiting for the driver's work. */
bool hinted_wait_kernels(void);
void hints_stop(void);

#endif
