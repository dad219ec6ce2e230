/* yaksa 0.1 as the host of the wrapped driver, with type trees in its own layout. */
#include <dlfcn.h>

#include "tests/device/harness.h"
#include "yaksa_gpudriver.h"

int main(int argc, char **argv)
{
    void *library = dlopen(argv[argc - 1], RTLD_NOW);
    EXPECT(library);
    int (*start)(yaksur_gpudriver_hooks_v1_s **) = dlsym(library, "yaksuri_cuda_init_hook");
    yaksur_gpudriver_hooks_v1_s *driver = NULL;
    OK(start(&driver));

    yaksi_type_v1_s word = {.kind = YAKSI_TYPE_KIND__BUILTIN,
                            .size = 4,
                            .extent = 4,
                            .is_contig = true,
                            .u.builtin.handle = 8};
    yaksi_type_v1_s pair = {
        .kind = YAKSI_TYPE_KIND__HVECTOR, .size = 8, .extent = 12, .u.hvector = {2, 1, 8, &word}};
    yaksi_type_v1_s blocks = {.kind = YAKSI_TYPE_KIND__HINDEXED,
                              .size = 24,
                              .extent = 52,
                              .u.hindexed = {2, (int[]){1, 2}, (intptr_t[]){40, 4}, &pair}};
    yaksi_type_v1_s *const nodes[] = {&word, &pair, &blocks};
    for (int i = 0; i < 3; i++)
        OK(driver->type_create(nodes[i]));
    bool supported = false, reaches = false;
    OK(driver->pup_is_supported(&blocks, &supported));
    OK(driver->check_p2p_comm(0, 1, &reaches));
    EXPECT(supported && reaches);

    int32_t *words = driver->host_malloc(64 * sizeof *words), *packed = words + 32;
    for (int i = 0; i < 64; i++)
        words[i] = i;
    void *event = NULL;
    OK(driver->ipack(words, packed, 1, &blocks, NULL, 0));
    OK(driver->iunpack(packed, words + 16, 1, &pair, NULL, 0));
    OK(driver->event_record(0, &event));
    for (int completed = 0; !completed;)
        OK(driver->event_query(event, &completed));
    OK(memcmp(packed, (int32_t[]){10, 12, 1, 3, 4, 6, 38}, 7 * sizeof *packed));
    OK(memcmp(words + 16, (int32_t[]){10, 17, 12, 19}, 4 * sizeof *words));

    driver->host_free(words);
    for (int i = 2; i >= 0; i--)
        OK(driver->type_free(nodes[i]));
    OK(driver->finalize());
    free(driver);
    return dlclose(library);
}
