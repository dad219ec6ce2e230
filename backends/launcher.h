/* What ranks.c asks of a launcher. launcher.c, which needs PMIx, is left out of a build without. */
#ifndef TENON_BACKENDS_LAUNCHER_H
#define TENON_BACKENDS_LAUNCHER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    /* Gives how many it wrote, or 0 on failure. */
    uint32_t (*local_ranks)(uint32_t *ranks, uint32_t capacity);
    bool (*put)(const char *key, const void *value, size_t size);
    bool (*fence)(void);
    bool (*get)(uint32_t rank, const char *key, void *value, size_t size);
    void (*abort)(const char *message);
    void (*leave)(void);
} launcher_t;

const launcher_t *launcher_join(uint32_t *self, uint32_t *count);

#endif
