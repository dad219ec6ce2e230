/* The yaksa driver that is linked into a test, as yaksa would start and stop it. */
#ifndef TENON_TESTS_DRIVER_H
#define TENON_TESTS_DRIVER_H

#include "tests/device/harness.h"
#include "tests/kernels/tree.h"

static const tenon_device_t *const runtime = &TENON_DEVICE;
static yaksur_gpudriver_hooks_s *driver;

static inline void start_driver(void)
{
    count_devices_or_skip(runtime);
    OK(TENON_yaksa_gpudriver_ENTRY(&driver));
    on_type_create = driver->type_create;
    on_type_free = driver->type_free;
}

static inline void stop_driver(void)
{
    free_types();
    OK(driver->finalize());
    free(driver);
}

static inline bool supports(type_t *type, yaksa_op_t op)
{
    bool supported = false;
    OK(driver->pup_is_supported(type, op, &supported));
    return supported;
}

#endif
