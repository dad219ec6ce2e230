#include "backends/yaksa_gpudriver/hints.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backends/log.h"
#include "backends/yaksa_gpudriver/notes.h"

#define DEFAULT_THRESHOLD 16384
#define KEY(name) "yaksa_" TENON_YAKSA_POSITION "_" name

typedef struct {
    const info_t *info;
    uintptr_t thresholds[2]; /* for packing, then unpacking */
    tenon_place_t places[2]; /* of the input, then the output */
    bool has_place[2];
} hints_t;

static atomic_bool has_wait_kernels;

int hints_create(info_t *info)
{
    hints_t *hints = malloc(sizeof *hints);
    if (hints)
        *hints = (hints_t){.info = info, .thresholds = {DEFAULT_THRESHOLD, DEFAULT_THRESHOLD}};
    if (hints && add_note(hints) == hints)
        return YAKSA_SUCCESS;
    free(hints);
    return YAKSA_ERR__OUT_OF_MEM;
}

int hints_free(info_t *info)
{
    free(take_note(info));
    return YAKSA_SUCCESS;
}

/* Does now, on every device, what a first pack would do and what may wait for running kernels. */
static int prepare_for_wait_kernels(void)
{
    int count = 0;
    tenon_device_status_t status = runtime->count(&count);
    for (int device = 0, way_back = 0; device < count && !status; device++) {
        tenon_stream_t *queue = NULL;
        if ((status = runtime->enter(device, &way_back)))
            break;
        packer_has_kernels(device);
        status = packer_queue(device, &queue);
        runtime->leave(way_back);
    }
    has_wait_kernels = true;
    return status ? YAKSA_ERR__INTERNAL : YAKSA_SUCCESS;
}

/* An info from before yaksa_init has no note. */
int hints_append(info_t *info, const char *key, const void *value, unsigned size)
{
    static const char *const thresholds[] = {KEY("iov_pack_threshold"),
                                             KEY("iov_unpack_threshold")};
    static const char *const places[] = {KEY("inbuf_ptr_attr"), KEY("outbuf_ptr_attr")};

    /* yaksa keeps this key for itself. The header that links the driver in passes it on, if set. */
    if (strcmp(key, "yaksa_has_wait_kernel") == 0)
        return prepare_for_wait_kernels();

    hints_t *hints = find_note(info);
    for (int i = 0; hints && i < 2; i++) {
        if (strcmp(key, places[i]) == 0)
            hints->has_place[i] = !runtime->interpret(value, size, &hints->places[i]);
        if (strcmp(key, thresholds[i]) != 0)
            continue;
        if (size != sizeof(uintptr_t)) {
            TENON_WARN("%s takes a number of %zu bytes, not %u", key, sizeof(uintptr_t), size);
            return YAKSA_ERR__INTERNAL;
        }
        hints->thresholds[i] = (uintptr_t)value; /* the number is the pointer itself */
    }
    return YAKSA_SUCCESS;
}

static uintptr_t threshold(const info_t *info, bool unpack)
{
    const hints_t *hints = find_note(info);
    return hints ? hints->thresholds[unpack] : DEFAULT_THRESHOLD;
}

uintptr_t hinted_pack_threshold(info_t *info)
{
    return threshold(info, false);
}

uintptr_t hinted_unpack_threshold(info_t *info)
{
    return threshold(info, true);
}

bool hinted_place(const info_t *info, bool of_output, tenon_place_t *place)
{
    const hints_t *hints = info ? find_note(info) : NULL;
    if (hints && hints->has_place[of_output])
        *place = hints->places[of_output];
    return hints && hints->has_place[of_output];
}

bool hinted_wait_kernels(void)
{
    return has_wait_kernels;
}

void hints_stop(void)
{
    has_wait_kernels = false;
}
