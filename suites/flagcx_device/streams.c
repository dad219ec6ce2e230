/* The rules about streams and events. */
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "suites/flagcx_device/suite.h"

#define ROUNDS 16
#define PAUSE_MS 20

/* Long enough for work that wrongly runs to show it. */
static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_MS * 1000000L}, NULL);
}

typedef struct {
    atomic_bool reached;
    atomic_bool open;
} gate_t;

static void wait_at(void *argument)
{
    gate_t *gate = argument;
    gate->reached = true;
    while (!gate->open)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

/* The stream is held, as FlagCX holds it for a whole transfer, until the gate is opened. */
static gate_t *block(flagcxStream_t stream)
{
    gate_t *gate = memset(check_buffer(sizeof *gate, "the argument"), 0, sizeof *gate);
    CALL_OK(launchHostFunc, .stream = stream, .fn = wait_at, .args = gate);
    check_await("the host function to start");
    while (!gate->reached)
        check_yield();
    return gate;
}

static flagcxEvent_t new_event(flagcxEventType_t type)
{
    flagcxEvent_t event = NULL;
    CALL_OK(eventCreate, .event = &event, .eventType = type);
    CHECK(event, "succeeded, but gave no event");
    return event;
}

static void poll_event(flagcxEvent_t event, const char *what)
{
    check_await("%s", what);
    int64_t result = 0;
    while ((result = CALL(eventQuery, .event = event)) == flagcxInProgress)
        check_yield();
    check_succeeded(result);
}

/* Device memory with a pattern in it, and pinned memory that shows when it has been copied. */
typedef struct {
    void *source;
    unsigned char *target;
} probe_t;

static probe_t new_probe(void)
{
    probe_t probe = {new_memory(flagcxMemDevice), new_memory(flagcxMemHost)};
    write_pattern(probe.source, 1);
    memset(probe.target, CHECK_POISON, BUFFER_SIZE);
    return probe;
}

static void queue_probe(probe_t probe, flagcxStream_t stream)
{
    CALL_OK(deviceMemcpy, .dst = probe.target, .src = probe.source, .size = BUFFER_SIZE,
            .type = flagcxMemcpyDeviceToHost, .stream = stream);
}

static void expect_held(probe_t probe, const char *by)
{
    pause_briefly();
    CHECK(check_unwritten(probe.target, BUFFER_SIZE), "a copy overtook %s", by);
}

static void expect_finished(probe_t probe, flagcxStream_t stream)
{
    CALL_OK(streamSynchronize, .stream = stream);
    check_filled(probe.target, BUFFER_SIZE, 1, "the queued copy");
}

typedef struct {
    const unsigned char *last_byte;
    int seen[ROUNDS];
    int count;
} witness_t;

static void look(void *argument)
{
    witness_t *witness = argument;
    if (witness->count == 0)
        pause_briefly();
    witness->seen[witness->count++ % ROUNDS] = *witness->last_byte;
}

void stream_order(void)
{
    start_adaptor();
    probe_t probe = new_probe();
    flagcxStream_t stream = new_stream();
    witness_t witness = {.last_byte = probe.target + BUFFER_SIZE - 1};
    for (int round = 0; round < ROUNDS; round++) {
        CALL_OK(deviceMemset, .ptr = probe.source, .value = round, .size = BUFFER_SIZE,
                .type = flagcxMemDevice, .stream = stream);
        queue_probe(probe, stream);
        CALL_OK(launchHostFunc, .stream = stream, .fn = look, .args = &witness);
    }
    CALL_OK(streamSynchronize, .stream = stream);
    CHECK(witness.count == ROUNDS, "returned when %d of %d host functions had run", witness.count,
          ROUNDS);
    for (int round = 0; round < ROUNDS; round++)
        CHECK(witness.seen[round] == round, "host function %d saw the bytes of step %d", round,
              witness.seen[round]);
    CALL_OK(streamQuery, .stream = stream);
    CALL_OK(streamDestroy, .stream = stream);
}

void blocking_host_function(void)
{
    start_adaptor();
    probe_t held = new_probe(), other = new_probe();
    flagcxStream_t blocked = new_stream(), working = new_stream();
    flagcxEvent_t event = new_event(flagcxEventDisableTiming);

    gate_t *gate = block(blocked);
    queue_probe(held, blocked);
    queue_probe(other, working);
    CALL_OK(eventRecord, .event = event, .stream = working);
    poll_event(event, "a copy on another stream, while a host function blocks");
    check_filled(other.target, BUFFER_SIZE, 1, "the copy on the other stream");

    int64_t result = CALL(streamQuery, .stream = blocked);
    CHECK(result == flagcxInProgress, "gave %s for a busy stream, not flagcxInProgress",
          check_result_name(result));
    expect_held(held, "a host function");
    gate->open = true;
    expect_finished(held, blocked);
}

void events_recorded_again(void)
{
    start_adaptor();
    flagcxStream_t stream = new_stream();
    flagcxEvent_t event = new_event(flagcxEventDisableTiming);
    for (int round = 1; round <= 3; round++) {
        gate_t *gate = block(stream);
        CALL_OK(eventRecord, .event = event, .stream = stream);
        int64_t result = CALL(eventQuery, .event = event);
        CHECK(result == flagcxInProgress, "gave %s while recording %d was pending",
              check_result_name(result), round);
        gate->open = true;
        poll_event(event, "the event");
    }
    CALL_OK(eventRecord, .event = event);
    CALL_OK(eventSynchronize, .event = event);
    CALL_OK(eventQuery, .event = event);
    CALL_OK(eventDestroy, .event = event);
    CALL_OK(streamDestroy, .stream = stream);
}

void stream_waits_for_event(void)
{
    start_adaptor();
    probe_t probe = new_probe();
    flagcxStream_t blocked = new_stream(), waiting = new_stream();
    flagcxStream_t idle = new_stream();
    flagcxEvent_t event = new_event(flagcxEventDisableTiming);

    gate_t *gate = block(blocked);
    CALL_OK(eventRecord, .event = event, .stream = blocked);
    CALL_OK(streamWaitEvent, .stream = waiting, .event = event);
    queue_probe(probe, waiting);
    CALL_OK(eventRecord, .event = event, .stream = idle);
    expect_held(probe, "the event that its stream waits for");
    gate->open = true;
    expect_finished(probe, waiting);
}

void elapsed_time(void)
{
    start_adaptor();
    flagcxStream_t stream = new_stream();
    flagcxEvent_t start = new_event(flagcxEventDefault);
    flagcxEvent_t end = new_event(flagcxEventDefault);
    CALL_OK(eventRecord, .event = start, .stream = stream);
    CALL_OK(eventSynchronize, .event = start);
    gate_t *gate = block(stream);
    CALL_OK(eventRecord, .event = end, .stream = stream);

    float ms = 0;
    int64_t result = CALL(eventElapsedTime, .ms = &ms, .start = start, .end = end);
    pause_briefly();
    gate->open = true;
    if (result == flagcxNotSupported)
        check_skip("eventElapsedTime is not supported");
    CHECK(result == flagcxInProgress, "gave %s for a pending event, not flagcxInProgress",
          check_result_name(result));
    CALL_OK(eventSynchronize, .event = end);
    CALL_OK(eventElapsedTime, .ms = &ms, .start = start, .end = end);
    CHECK(ms >= PAUSE_MS - 1 && ms < PAUSE_MS * 999, "gave %g for a pause of %d ms", ms, PAUSE_MS);
}

void stream_values(void)
{
    start_adaptor();
    const uint64_t awaited = 0x500000002, too_little = 0x400000003;
    probe_t probe = new_probe();
    flagcxStream_t waiting = new_stream(), writing = new_stream();
    void *word = new_memory(flagcxMemDevice);

    int64_t result = CALL(streamWriteValue64, .stream = writing, .addr = word, .value = too_little);
    if (result == flagcxNotSupported)
        check_skip("streamWriteValue64 is not supported");
    check_succeeded(result);
    CALL_OK(streamSynchronize, .stream = writing);
    result = CALL(streamWaitValue64, .stream = waiting, .addr = word, .value = awaited);
    if (result == flagcxNotSupported)
        check_skip("streamWaitValue64 is not supported");
    check_succeeded(result);
    queue_probe(probe, waiting);
    expect_held(probe, "a wait for a value that was not reached");
    CALL_OK(streamWriteValue64, .stream = writing, .addr = word, .value = awaited + 1);
    check_await("a stream to see that its word has passed the value");
    expect_finished(probe, waiting);
}

void borrowed_stream(void)
{
    start_adaptor();
    probe_t probe = new_probe();
    flagcxStream_t owner = new_stream(), borrower = NULL;
    void *native = *(void **)owner;
    CALL_OK(streamCopy, .newStream = &borrower, .oldStream = native);
    CHECK(borrower && *(void **)borrower == native,
          "gave a stream that starts with another handle");

    gate_t *gate = block(owner);
    queue_probe(probe, borrower);
    expect_held(probe, "earlier work on the same native stream");
    gate->open = true;
    CALL_OK(streamFree, .stream = borrower);
    expect_finished(probe, owner);
    CALL_OK(streamDestroy, .stream = owner);
}
