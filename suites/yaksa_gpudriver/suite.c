/* The slots of a yaksa driver that need no datatype. They are the same in both versions. */
#include "suites/check.h"
#include "yaksa_gpudriver.h"

typedef tenon_yaksa_gpudriver_v2_t driver_t;

enum {
    SIZE = 4096
};

static int count_devices(const driver_t *driver)
{
    int *count = check_buffer(sizeof *count, "the count");
    CHECK_OK(driver, get_num_devices, count);
    CHECK(!check_unwritten(count, sizeof *count), "succeeded, but did not write the count");
    CHECK(*count >= 0, "gave a count of %d", *count);
    if (*count == 0)
        check_skip("the plugin has no devices");
    return *count;
}

static void devices(const check_t *check)
{
    const driver_t *driver = check_table_as(check, 2);
    count_devices(driver);
    CHECK_OK(driver, finalize, );
}

static yaksur_ptr_attr_s classify(const driver_t *driver, char *memory)
{
    yaksur_ptr_attr_s *first = check_buffer(sizeof *first, "the attributes");
    yaksur_ptr_attr_s *last = check_buffer(sizeof *last, "the attributes");
    CHECK_OK(driver, get_ptr_attr, memory, memory + SIZE - 1, NULL, first, last);
    CHECK(first->type == last->type, "gave types %d and %d for the two ends of one buffer",
          first->type, last->type);
    return *first;
}

static void memory(const check_t *check)
{
    const driver_t *driver = check_table_as(check, 2);
    for (int device = 0, count = count_devices(driver); device < count; device++) {
        check_enter("gpu_malloc(device %d)", device);
        char *on_gpu = driver->gpu_malloc(SIZE, device);
        check_leave(0);
        CHECK(on_gpu, "gave NULL");
        yaksur_ptr_attr_s found = classify(driver, on_gpu);
        CHECK(found.type == YAKSUR_PTR_TYPE__GPU && found.device == device,
              "took memory of device %d for type %d, device %d", device, found.type, found.device);
        CHECK_VOID(driver, gpu_free, on_gpu);
    }

    check_enter("host_malloc()");
    char *pinned = driver->host_malloc(SIZE);
    check_leave(0);
    CHECK(pinned, "gave NULL");
    check_fill(pinned, SIZE, 0);
    CHECK(classify(driver, pinned).type != YAKSUR_PTR_TYPE__GPU, "took host memory for a GPU's");
    CHECK_VOID(driver, host_free, pinned);

    CHECK(classify(driver, check_buffer(SIZE, "the buffer")).type ==
              YAKSUR_PTR_TYPE__UNREGISTERED_HOST,
          "did not take memory from malloc for unregistered host memory");
    CHECK_OK(driver, finalize, );
}

static void events(const check_t *check)
{
    const driver_t *driver = check_table_as(check, 2);
    void **event = check_buffer(sizeof *event, "the event");
    int *completed = check_buffer(sizeof *completed, "`completed`");
    for (int device = 0, count = count_devices(driver); device < count; device++) {
        CHECK_OK(driver, event_record, device, event);
        CHECK(!check_unwritten((void *)event, sizeof *event), "did not write the event");
        check_await("an event on idle device %d to complete", device);
        for (*completed = 0; !*completed; check_yield())
            CHECK_OK(driver, event_query, *event, completed);
    }
    CHECK_OK(driver, finalize, );
}

static const check_rule_t rules[] = {
    {"devices", "get_num_devices gives a count, and finalize succeeds.", .run = devices,
     .essential = true},
    {"memory", "get_ptr_attr tells the driver's allocations from each other and from the host's.",
     .run = memory, .typical = true},
    {"events", "An event on an idle device completes.", .run = events, .typical = true},
};

const check_suite_t yaksa_gpudriver_suite = {
    .family = "yaksa_gpudriver", .rules = rules, .rule_count = sizeof rules / sizeof *rules};
