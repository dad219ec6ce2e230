/* The driver's slots that pack.c does not reach. */
#include <stdatomic.h>
#include <unistd.h>

#include "tests/kernels/driver.h"

#define WORDS 64
#define COPY YAKSA_OP__REPLACE

static int devices;

static void await(int device)
{
    void *event = NULL;
    OK(driver->event_record(device, &event));
    for (int completed = 0; !completed;)
        OK(driver->event_query(event, &completed));
}

static int32_t *numbered(int32_t *words, int32_t first)
{
    for (int i = 0; i < WORDS; i++)
        words[i] = first + i;
    return words;
}

static int32_t *pinned(int32_t first)
{
    int32_t *words = driver->host_malloc(WORDS * sizeof *words);
    EXPECT(words);
    return numbered(words, first);
}

static type_t *every_other_word(void)
{
    return hvector(WORDS / 2, 1, 8, leaf(LEAF_INT32));
}

static void memory_is_told_apart(void)
{
    char plain[8], *host = driver->host_malloc(64), *device = driver->gpu_malloc(64, devices - 1);
    yaksur_ptr_attr_s first, second;
    OK(driver->get_ptr_attr(plain, host + 63, NULL, &first, &second));
    EXPECT_EQUAL(first.type, YAKSUR_PTR_TYPE__UNREGISTERED_HOST);
    EXPECT_EQUAL(second.type, YAKSUR_PTR_TYPE__REGISTERED_HOST);
    EXPECT_EQUAL(second.device, -1);
    OK(driver->get_ptr_attr(device + 63, plain, NULL, &first, &second));
    EXPECT_EQUAL(first.type, YAKSUR_PTR_TYPE__GPU);
    EXPECT_EQUAL(first.device, devices - 1);
    EXPECT(!driver->gpu_malloc(64, devices));
    EXPECT(driver->check_p2p_comm(0, 0) && !driver->check_p2p_comm(0, devices));
    driver->host_free(host);
    driver->gpu_free(device);
}

static void a_type_that_yaksa_cannot_stage_is_for_devices_only(void)
{
    char plain[8], *device = driver->gpu_malloc(64, 0);
    void (*cpu_kernel)(void) = NULL;
    yaksur_ptr_attr_s first, second;
    type_t *type = every_other_word(), *run = contig(4, leaf(LEAF_INT32));
    type->backend.seq.priv = (void *)&cpu_kernel;

    OK(driver->get_ptr_attr(device, plain, NULL, &first, &second));
    EXPECT(!supports(type, COPY) && supports(run, COPY) && !supports(run, YAKSA_OP__SUM));
    OK(driver->get_ptr_attr(device, device + 8, NULL, &first, &second));
    EXPECT(supports(type, COPY) && supports(run, YAKSA_OP__SUM));
    OK(driver->get_ptr_attr(plain, device, NULL, &first, &second));
    EXPECT(!supports(type, COPY));
    cpu_kernel = abort;
    EXPECT(supports(type, COPY));
    driver->gpu_free(device);
}

static void thresholds_follow_the_hints(void)
{
    struct yaksi_info_s info = {0};
    const char *key = "yaksa_" TENON_YAKSA_POSITION "_iov_unpack_threshold";
    uintptr_t usual = driver->get_iov_pack_threshold(NULL);
    OK(driver->info_create(&info));
    OK(driver->info_keyval_append(&info, key, (void *)77, sizeof(uintptr_t)));
    OK(driver->info_keyval_append(&info, "someone_else's", "", 1));
    EXPECT(driver->info_keyval_append(&info, key, (void *)5, 1) != YAKSA_SUCCESS);
    EXPECT_EQUAL(driver->get_iov_pack_threshold(&info), usual);
    EXPECT_EQUAL(driver->get_iov_unpack_threshold(&info), 77);
    OK(driver->info_free(&info));
    EXPECT_EQUAL(driver->get_iov_unpack_threshold(&info), usual);
}

static void wait_for_flag(void *flag)
{
    while (!atomic_load((atomic_bool *)flag))
        usleep(100);
}

static void a_users_stream_keeps_its_order(void)
{
    int32_t *source = pinned(0), *packed = pinned(0), *target = pinned(-WORDS);
    type_t *type = every_other_word();
    tenon_stream_t *stream = NULL;
    atomic_bool is_open = false;
    OK(runtime->stream_create(&stream));
    /* The first launch loads the kernels, which may wait for the whole device. */
    OK(driver->ipack(source, packed, 1, type, NULL, COPY, 0));
    OK(driver->synchronize(0));

    OK(driver->launch_hostfn(&stream, wait_for_flag, &is_open));
    OK(driver->pack_with_stream(source, packed, 1, type, NULL, COPY, 0, &stream));
    OK(driver->unpack_with_stream(packed, target, 1, type, NULL, YAKSA_OP__SUM, 0, &stream));
    OK(driver->flush_all());
    numbered(source, 1000);
    atomic_store(&is_open, true);
    OK(runtime->stream_synchronize(stream));
    for (int i = 0; i < WORDS; i++)
        EXPECT_EQUAL(target[i], i - WORDS + (i % 2 ? 0 : 1000 + i));

    OK(runtime->stream_destroy(stream));
    driver->host_free(source);
    driver->host_free(packed);
    driver->host_free(target);
}

static void a_dependency_orders_two_devices(void)
{
    /* Enough to keep the first device busy for long after the last call. A stand-in is slow. */
    const int sums = getenv("STAND_IN_ARCHITECTURE") ? 4 : 200, last = devices - 1;
    const intptr_t words = 1 << 16;
    int32_t *ones = driver->host_malloc(words * sizeof *ones), *seen = pinned(0);
    int32_t *total = driver->host_malloc(words * sizeof *total);
    for (intptr_t i = 0; i < words; i++)
        ones[i] = 1, total[i] = 0;
    type_t *type = every_other_word(), *word = leaf(LEAF_INT32);
    for (int i = 0; i < sums; i++)
        OK(driver->iunpack(ones, total, (uintptr_t)words, word, NULL, YAKSA_OP__SUM, 0));
    OK(driver->add_dependency(0, last));
    OK(driver->ipack(total, seen, 1, type, NULL, COPY, last));
    await(last);
    EXPECT_EQUAL(seen[0], sums);
    driver->host_free(ones);
    driver->host_free(total);
    driver->host_free(seen);
}

static void pageable_memory_is_copied_but_not_reduced(void)
{
    int32_t plain[WORDS], *packed = pinned(0);
    type_t *type = every_other_word();
    OK(driver->ipack(numbered(plain, 100), packed, 1, type, NULL, COPY, 0));
    await(0);
    EXPECT_EQUAL(packed[WORDS / 2 - 1], 100 + WORDS - 2);
    EXPECT(driver->ipack(plain, packed, 1, type, NULL, YAKSA_OP__SUM, 0) != YAKSA_SUCCESS);
    EXPECT_EQUAL(driver->ipack(packed, packed, 1, leaf(LEAF_FLOAT), NULL, YAKSA_OP__BXOR, 0),
                 YAKSA_ERR__NOT_SUPPORTED);
    driver->host_free(packed);
}

static void expect_copies(type_t *type, char *laid_out, char *packed, size_t run, size_t stride)
{
    const size_t runs = type->size / run;
    for (size_t i = 0; i < runs; i++)
        memset(laid_out + i * stride, (int)i + 1, run);
    OK(driver->ipack(laid_out, packed, 1, type, NULL, COPY, 0));
    await(0);
    for (size_t i = 0; i < runs; i++) {
        EXPECT(packed[i * run] == (char)(i + 1) && packed[i * run + run - 1] == (char)(i + 1));
        memset(laid_out + i * stride, 0, run);
    }
    OK(driver->iunpack(packed, laid_out, 1, type, NULL, COPY, 0));
    await(0);
    for (size_t i = 0; i < runs; i++)
        EXPECT_EQUAL(laid_out[i * stride + run - 1], i + 1);
}

/* Each bit of `pinned` says whether one of six pieces is. */
static void a_buffer_may_be_pinned_in_part(void)
{
    const size_t piece = (size_t)1 << 16, run = piece - 3;
    const unsigned choices[] = {0x01, 0x10, 0x11, 0x15, 0x3f, 0x03};
    char *partly = aligned_alloc(piece, 6 * piece), *wholly = driver->host_malloc(6 * piece);
    type_t *type = hvector(3, (intptr_t)run, 2 * (intptr_t)piece, leaf(LEAF_INT8));
    for (const unsigned *pinned = choices; pinned < choices + COUNT(choices); pinned++) {
        snprintf(test_context, sizeof test_context, "Pinned: %#x.", *pinned);
        for (size_t i = 0; i < 6; i++)
            OK(*pinned >> i & 1 ? runtime->pin(partly + i * piece, piece) : 0);
        expect_copies(type, partly, wholly, run, 2 * piece);
        if (*pinned & 1)
            expect_copies(type, wholly, partly, run, 2 * piece);
        bool all_runs = (*pinned & 0x15) == 0x15;
        EXPECT_EQUAL(!driver->iunpack(wholly, partly, 1, type, NULL, YAKSA_OP__SUM, 0), all_runs);
        await(0);
        for (size_t i = 0; i < 6; i++)
            OK(*pinned >> i & 1 ? runtime->unpin(partly + i * piece) : 0);
    }
    driver->host_free(wholly);
    free(partly);
}

static void a_buffer_may_start_on_the_device_and_leave_it(void)
{
    int32_t plain[WORDS], *device = driver->gpu_malloc(sizeof plain, 0), *packed = pinned(0);
    OK(tenon_device_copy_now(runtime, device, numbered(plain, 100), sizeof plain, NULL));
    numbered(plain, 200);
    type_t *type =
        blkhindx(2, WORDS / 2, (intptr_t[]){(intptr_t)device, (intptr_t)plain}, leaf(LEAF_INT32));
    OK(driver->ipack(NULL, packed, 1, type, NULL, COPY, 0));
    await(0);
    EXPECT(packed[1] == 101 && packed[WORDS / 2 + 1] == 201);
    driver->gpu_free(device);
    driver->host_free(packed);
}

static void offsets_pass_four_gibibytes(void)
{
    const intptr_t far = ((intptr_t)1 << 32) + 4096, size = WORDS * sizeof(int32_t);
    char *wide = driver->gpu_malloc((uintptr_t)(far + size), 0);
    int32_t *packed = pinned(7), *seen = pinned(0);
    EXPECT(wide);
    type_t *word = leaf(LEAF_INT32);
    type_t *types[] = {hvector(2, WORDS / 2, far, word),
                       hindexed(2, (intptr_t[]){WORDS / 2, 3}, (intptr_t[]){0, far}, word)};
    for (size_t i = 0; i < COUNT(types); i++) {
        OK(driver->iunpack(numbered(packed, 100 * (int)i), wide, 1, types[i], NULL, COPY, 0));
        await(0);
        OK(tenon_device_copy_now(runtime, seen, wide + far, (size_t)size, NULL));
        EXPECT_EQUAL(seen[2], packed[WORDS / 2 + 2]);
    }
    driver->gpu_free(wide);
    driver->host_free(packed);
    driver->host_free(seen);
}

int main(void)
{
    start_driver();
    OK(driver->get_num_devices(&devices));
    RUN(memory_is_told_apart);
    RUN(a_type_that_yaksa_cannot_stage_is_for_devices_only);
    RUN(thresholds_follow_the_hints);
    RUN(a_users_stream_keeps_its_order);
    RUN(a_dependency_orders_two_devices);
    RUN(pageable_memory_is_copied_but_not_reduced);
    RUN(a_buffer_may_be_pinned_in_part);
    RUN(a_buffer_may_start_on_the_device_and_leave_it);
    RUN(offsets_pass_four_gibibytes);
    stop_driver();
    return 0;
}
