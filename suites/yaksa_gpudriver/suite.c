/* The slots of a yaksa driver that need no datatype. */
#include <string.h>

#include "suites/check.h"
#include "yaksa_gpudriver_callers.h"

enum {
    SIZE = 4096
};

static int count_devices(void)
{
    int count = 0;
    CALL_OK(get_num_devices, .ndevices = OUTPUT(count));
    return count;
}

static int require_devices(void)
{
    int count = count_devices();
    CHECK(count >= 0, "gave a count of %d", count);
    if (count == 0)
        check_skip("the plugin has no devices");
    return count;
}

static void devices(void)
{
    require_devices();
    check_suffices();
    CALL_OK(finalize);
}

/* Gives the memory's type, and with `device` its device. */
static int classify(char *memory, int *device)
{
    check_value_t first = STRUCT(get_ptr_attr, inattr), last = STRUCT(get_ptr_attr, outattr);
    CALL_OK(get_ptr_attr, .inbuf = memory, .outbuf = memory + SIZE - 1,
            .inattr = memset(first.data, CHECK_POISON, first.type->size),
            .outattr = memset(last.data, CHECK_POISON, last.type->size));
    int type = (int)check_get(first, "type"), last_type = (int)check_get(last, "type");
    CHECK(type == last_type, "gave types %d and %d for the two ends of one buffer", type,
          last_type);
    if (device)
        *device = (int)check_get(first, "device");
    return type;
}

static void memory(void)
{
    for (int device = 0, count = require_devices(); device < count; device++) {
        char *on_gpu = CALL(gpu_malloc, .size = SIZE, .device = device);
        CHECK(on_gpu, "gave NULL");
        int owner, type = classify(on_gpu, &owner);
        CHECK(type == YAKSUR_PTR_TYPE__GPU && owner == device,
              "took memory of device %d for type %d, device %d", device, type, owner);
        CALL(gpu_free, .ptr = on_gpu);
    }

    char *pinned = CALL(host_malloc, .size = SIZE);
    CHECK(pinned, "gave NULL");
    check_fill(pinned, SIZE, 0);
    CHECK(classify(pinned, NULL) != YAKSUR_PTR_TYPE__GPU, "took host memory for a GPU's");
    CALL(host_free, .ptr = pinned);

    CHECK(classify(check_buffer(SIZE, "the buffer"), NULL) == YAKSUR_PTR_TYPE__UNREGISTERED_HOST,
          "did not take memory from malloc for unregistered host memory");
    CALL_OK(finalize);
}

static void events(void)
{
    for (int device = 0, count = require_devices(); device < count; device++) {
        void *event = NULL;
        CALL_OK(event_record, .device = device, .event = OUTPUT(event));
        check_await("an event on idle device %d to complete", device);
        for (int completed = 0; !completed; check_yield())
            CALL_OK(event_query, .event = event, .completed = LEND(completed));
    }
    CALL_OK(finalize);
}

static const check_rule_t rules[] = {
    {"devices", "get_num_devices gives a count, and finalize succeeds.", .run = devices,
     .essential = true},
    {"memory", "get_ptr_attr tells the driver's allocations from each other and from the host's.",
     .run = memory, .typical = true},
    {"events", "An event on an idle device completes.", .run = events, .typical = true},
};

const check_suite_t tenon_suite = {CHECK_RULES(rules), .count_devices = count_devices};
