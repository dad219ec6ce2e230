/*
 * The backend beside an application that calls the runtime itself, here the stand-in; and that the
 * stand-in is as strict as the other tests need it to be.
 */
#include <semaphore.h>

#include "backends/device/gpu/vendor.h"
#include "kernels/image.h"
#include "kernels/signal.h"
#include "tests/device/harness.h"

static const tenon_device_t *const d = &TENON_DEVICE;

static void wait_at_gate(void *gate)
{
    OK(sem_wait(gate));
}

static void the_applications_error_stays(void)
{
    tenon_stream_t *stream = NULL;
    tenon_event_t *event = NULL;
    tenon_ipc_handle_t handle;
    sem_t gate;
    OK(sem_init(&gate, 0, 0));
    OK(d->stream_create(&stream));
    OK(d->event_create(true, &event));
    OK(d->stream_call(stream, wait_at_gate, &gate));
    OK(d->event_record(event, stream));

    EXPECT_EQUAL(RT(SetDevice)(99), RT(ErrorInvalidDevice));
    EXPECT_EQUAL(d->event_query(event), TENON_DEVICE_PENDING);
    EXPECT_EQUAL(d->stream_query(stream), TENON_DEVICE_PENDING);
    EXPECT_EQUAL(d->event_elapsed(event, event, &(float){0}), TENON_DEVICE_PENDING);
    EXPECT_EQUAL(RT(PeekAtLastError)(), RT(ErrorInvalidDevice));

    /* HIP has no way to ask these without an error, so there it is only sure that one is left. */
    OK(d->reach_peer(1));
    OK(d->reach_peer(1));
    EXPECT_EQUAL(d->ipc_export(&handle, &handle), TENON_DEVICE_INVALID);
    EXPECT(PICK(cudaPeekAtLastError() == cudaErrorInvalidDevice, hipPeekAtLastError()));
    EXPECT_EQUAL(d->take_error(), TENON_DEVICE_FAILED);
    OK(d->take_error());

    sem_post(&gate);
    OK(d->synchronize());
    OK(d->event_destroy(event));
    OK(d->stream_destroy(stream));
}

/* As under FlagCX, where the application's stream waits in a host function for copies on ours. */
static void our_streams_pass_the_applications(void)
{
    native_stream_t theirs[8];
    tenon_stream_t *ours = NULL;
    void *memory = NULL;
    sem_t gate;
    OK(sem_init(&gate, 0, 0));
    OK(d->allocate(TENON_MEMORY_DEVICE, 64, &memory));
    for (size_t i = 0; i < COUNT(theirs); i++)
        OK(RT(StreamCreateWithFlags)(&theirs[i], RT(StreamNonBlocking)));
    OK(d->stream_create(&ours));
    for (size_t i = 0; i < COUNT(theirs); i++)
        OK(d->stream_call((tenon_stream_t *)theirs[i], wait_at_gate, &gate));

    OK(d->fill(memory, 1, 64, ours));
    OK(d->stream_synchronize(ours));
    for (size_t i = 0; i < COUNT(theirs); i++)
        sem_post(&gate);
    OK(d->release(TENON_MEMORY_DEVICE, memory));
}

static void call_the_runtime(void *result)
{
    *(int *)result = RT(DeviceSynchronize)();
}

static void the_stand_in_refuses_what_the_vendor_forbids(void)
{
    native_stream_t stream = NULL;
    native_event_t event = NULL;
    int result = 0;
    OK(RT(StreamCreateWithFlags)(&stream, RT(StreamNonBlocking)));
    OK(d->stream_call((tenon_stream_t *)stream, call_the_runtime, &result));
    OK(RT(StreamSynchronize)(stream));
    EXPECT(result != 0);

    OK(RT(SetDevice)(1));
    OK(RT(EventCreate)(&event));
    EXPECT_EQUAL(RT(EventRecord)(event, stream), RT(ErrorInvalidResourceHandle));
    OK(RT(StreamDestroy)(stream));
    EXPECT_EQUAL(RT(StreamQuery)(stream), RT(ErrorInvalidResourceHandle));
}

/* Has a kernel on `device` write a word, and gives what the runtime then says. */
static int write_with_kernel(int device, void *word)
{
    tenon_module_t *module = NULL;
    tenon_kernel_t *kernel = NULL;
    OK(d->select(device));
    OK(d->module_load(PICK(tenon_signal_image_cuda, tenon_signal_image_hip), &module));
    OK(d->module_find(module, "tenon_signal_write", &kernel));
    OK(d->launch(kernel, 1, 1, &(tenon_signal_t){word, 1}, sizeof(tenon_signal_t), NULL));
    return RT(DeviceSynchronize)();
}

static void a_kernels_fault_ruins_its_context(void)
{
    const int misaligned_address = 716;
    char *memory = NULL;
    OK(d->select(0));
    OK(d->allocate(TENON_MEMORY_DEVICE, 60, (void **)&memory));
    OK(write_with_kernel(0, memory + 48));
    EXPECT_EQUAL(write_with_kernel(1, memory), RT(ErrorIllegalAddress));
    EXPECT_EQUAL(d->fill(memory, 0, 1, NULL), TENON_DEVICE_FAILED);
    EXPECT_EQUAL(write_with_kernel(0, memory + 4), misaligned_address);
}

int main(void)
{
    RUN(the_applications_error_stays);
    RUN(our_streams_pass_the_applications);
    RUN(the_stand_in_refuses_what_the_vendor_forbids);
    RUN(a_kernels_fault_ruins_its_context);
    return 0;
}
