/* What the yaksa driver does to the application around it. Each test needs a process of its own. */
#include <semaphore.h>

#include "backends/device/gpu/vendor.h"
#include "tests/kernels/driver.h"
#include "tests/stand_in/stand_in.h"

#define COPY YAKSA_OP__REPLACE
#define SIZE 256
#define KEY(name) "yaksa_" TENON_YAKSA_POSITION "_" name

static char *laid_out, *packed;
static type_t *type;
static yaksur_ptr_attr_s from, to;

/* The stand-in's device memory can be touched directly. */
static void prepare_on(int device)
{
    start_driver();
    laid_out = driver->gpu_malloc(SIZE, device);
    packed = driver->gpu_malloc(SIZE, device);
    for (int i = 0; i < SIZE; i++)
        laid_out[i] = (char)i;
    type = hindexed(3, (intptr_t[]){1, 2, 3}, (intptr_t[]){0, 16, 64}, leaf(LEAF_INT32));
}

static void expect_packed(void)
{
    EXPECT(packed[3] == 3 && packed[4] == 16 && packed[23] == 75);
    memset(packed, 0, SIZE);
}

/* With the calls that yaksa makes. */
static void pack(struct yaksi_info_s *info)
{
    void *event = NULL;
    OK(driver->get_ptr_attr(laid_out, packed, info, &from, &to));
    EXPECT(supports(type, COPY));
    OK(driver->ipack(laid_out, packed, 1, type, info, COPY, from.device));
    OK(driver->event_record(from.device, &event));
    for (int completed = 0; !completed;)
        OK(driver->event_query(event, &completed));
    expect_packed();
}

static void no_context_starts_on_a_gpu_that_is_not_used(void)
{
    prepare_on(1);
    pack(NULL);
    driver->host_free(driver->host_malloc(SIZE));
    driver->gpu_free(laid_out);
    driver->gpu_free(packed);
    stop_driver();
    int device = -1;
    OK(RT(GetDevice)(&device));
    EXPECT_EQUAL(device, 0);
#ifdef TENON_GPU_CUDA
    EXPECT_EQUAL(stand_in_counts()->contexts, 1 << 1);
#endif
}

static unsigned queries_of_a_pack(struct yaksi_info_s *info)
{
    stand_in_counts()->pointer_queries = 0;
    pack(info);
    return stand_in_counts()->pointer_queries;
}

static void pointer_hints_replace_queries(void)
{
    struct yaksi_info_s info = {0};
    native_attributes_t attributes;
    prepare_on(1);
    OK(RT(PointerGetAttributes)(&attributes, laid_out));
    OK(driver->info_create(&info));
    EXPECT(queries_of_a_pack(&info) > 0);

    OK(driver->info_keyval_append(&info, KEY("inbuf_ptr_attr"), &attributes, 4));
    OK(driver->info_keyval_append(&info, KEY("outbuf_ptr_attr"), &attributes, sizeof attributes));
    EXPECT(queries_of_a_pack(&info) > 0);
    OK(driver->info_keyval_append(&info, KEY("inbuf_ptr_attr"), &attributes, sizeof attributes));
    EXPECT_EQUAL(queries_of_a_pack(&info), 0);
    EXPECT(from.type == YAKSUR_PTR_TYPE__GPU && from.device == 1);
    OK(driver->info_free(&info));
    stop_driver();
}

static void a_gpu_without_kernels_declines_all_but_plain_copies(void)
{
    OK(setenv("STAND_IN_ARCHITECTURE", PICK("61", "gfx803"), 1));
    OK(setenv("STAND_IN_OLD", "1", 1));
    prepare_on(0);
    OK(driver->get_ptr_attr(laid_out, packed, NULL, &from, &to));
    EXPECT(!supports(type, COPY) && !supports(leaf(LEAF_INT32), YAKSA_OP__SUM));
    EXPECT(supports(leaf(LEAF_INT32), COPY));
    OK(driver->ipack(laid_out, packed, 2, leaf(LEAF_INT32), NULL, COPY, 0));
    OK(driver->synchronize(0));
    EXPECT_EQUAL(packed[7], 7);
    stop_driver();
}

static sem_t gate;

static void wait_kernel(void *unused)
{
    (void)unused;
    OK(sem_wait(&gate));
}

/* As MPICH's stream does, it waits for this thread, which the first pack must not hold up. */
static void the_first_pack_does_not_wait_for_a_wait_kernel(void)
{
    native_stream_t stream = NULL;
    OK(setenv("STAND_IN_SERIAL", "1", 1));
    OK(sem_init(&gate, 0, 0));
    prepare_on(0);
    OK(driver->info_keyval_append(NULL, "yaksa_has_wait_kernel", "1", 2));
    OK(RT(StreamCreateWithFlags)(&stream, RT(StreamNonBlocking)));
    OK(stand_in_enqueue(stream, wait_kernel, NULL, 0));

    alarm(60);
    OK(driver->get_ptr_attr(laid_out, packed, NULL, &from, &to));
    EXPECT(supports(type, COPY));
    OK(driver->pack_with_stream(laid_out, packed, 1, type, NULL, COPY, 0, &stream));
    OK(driver->ipack(laid_out, packed, 1, type, NULL, COPY, 0));
    driver->host_free(driver->host_malloc(SIZE));
    sem_post(&gate);
    OK(RT(DeviceSynchronize)());
    expect_packed();
    stop_driver();
}

#define TEST(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }

int main(int argc, char **argv)
{
    static const struct {
        char *name;
        void (*run)(void);
    } tests[] = {
        TEST(no_context_starts_on_a_gpu_that_is_not_used),
        TEST(pointer_hints_replace_queries),
        TEST(a_gpu_without_kernels_declines_all_but_plain_copies),
        TEST(the_first_pack_does_not_wait_for_a_wait_kernel),
    };
    for (size_t i = 0; i < COUNT(tests); i++) {
        if (argc == 1) {
            snprintf(test_context, sizeof test_context, "%s", tests[i].name);
            run_self((char *[]){argv[0], tests[i].name, NULL}, STDERR_FILENO, STDOUT_FILENO);
        } else if (strcmp(argv[1], tests[i].name) == 0) {
            tests[i].run();
        }
    }
    return 0;
}
