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
static gate_t *block(const adaptor_t *adaptor, flagcxStream_t stream)
{
    gate_t *gate = memset(check_buffer(sizeof *gate, "the argument"), 0, sizeof *gate);
    CHECK_OK(adaptor, launchHostFunc, stream, wait_at, gate);
    check_await("the host function to start");
    while (!gate->reached)
        check_yield();
    return gate;
}

static flagcxEvent_t new_event(const adaptor_t *adaptor, flagcxEventType_t type)
{
    flagcxEvent_t event = NULL;
    CHECK_OK(adaptor, eventCreate, &event, type);
    CHECK(event, "succeeded, but gave no event");
    return event;
}

static void poll_event(const adaptor_t *adaptor, flagcxEvent_t event, const char *what)
{
    check_await("%s", what);
    long result = 0;
    while ((result = CHECK_CALL(adaptor, eventQuery, event)) == flagcxInProgress)
        check_yield();
    check_succeeded(result);
}

/* Device memory with a pattern in it, and pinned memory that shows when it has been copied. */
typedef struct {
    void *source;
    unsigned char *target;
} probe_t;

static probe_t new_probe(const adaptor_t *adaptor)
{
    probe_t probe = {new_memory(adaptor, flagcxMemDevice), new_memory(adaptor, flagcxMemHost)};
    write_pattern(adaptor, probe.source, 1);
    memset(probe.target, CHECK_POISON, BUFFER_SIZE);
    return probe;
}

static void queue_probe(const adaptor_t *adaptor, probe_t probe, flagcxStream_t stream)
{
    CHECK_OK(adaptor, deviceMemcpy, probe.target, probe.source, BUFFER_SIZE,
             flagcxMemcpyDeviceToHost, stream, NULL);
}

static void expect_held(probe_t probe, const char *by)
{
    pause_briefly();
    CHECK(check_unwritten(probe.target, BUFFER_SIZE), "a copy overtook %s", by);
}

static void expect_finished(const adaptor_t *adaptor, probe_t probe, flagcxStream_t stream)
{
    CHECK_OK(adaptor, streamSynchronize, stream);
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

void stream_order(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    probe_t probe = new_probe(adaptor);
    flagcxStream_t stream = new_stream(adaptor);
    witness_t witness = {.last_byte = probe.target + BUFFER_SIZE - 1};
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_OK(adaptor, deviceMemset, probe.source, round, BUFFER_SIZE, flagcxMemDevice, stream);
        queue_probe(adaptor, probe, stream);
        CHECK_OK(adaptor, launchHostFunc, stream, look, &witness);
    }
    CHECK_OK(adaptor, streamSynchronize, stream);
    CHECK(witness.count == ROUNDS, "returned when %d of %d host functions had run", witness.count,
          ROUNDS);
    for (int round = 0; round < ROUNDS; round++)
        CHECK(witness.seen[round] == round, "host function %d saw the bytes of step %d", round,
              witness.seen[round]);
    CHECK_OK(adaptor, streamQuery, stream);
    CHECK_OK(adaptor, streamDestroy, stream);
}

void blocking_host_function(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    probe_t held = new_probe(adaptor), other = new_probe(adaptor);
    flagcxStream_t blocked = new_stream(adaptor), working = new_stream(adaptor);
    flagcxEvent_t event = new_event(adaptor, flagcxEventDisableTiming);

    gate_t *gate = block(adaptor, blocked);
    queue_probe(adaptor, held, blocked);
    queue_probe(adaptor, other, working);
    CHECK_OK(adaptor, eventRecord, event, working);
    poll_event(adaptor, event, "a copy on another stream, while a host function blocks");
    check_filled(other.target, BUFFER_SIZE, 1, "the copy on the other stream");

    long result = CHECK_CALL(adaptor, streamQuery, blocked);
    CHECK(result == flagcxInProgress, "gave %ld for a busy stream, not flagcxInProgress", result);
    expect_held(held, "a host function");
    gate->open = true;
    expect_finished(adaptor, held, blocked);
}

void events_recorded_again(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    flagcxStream_t stream = new_stream(adaptor);
    flagcxEvent_t event = new_event(adaptor, flagcxEventDisableTiming);
    for (int round = 1; round <= 3; round++) {
        gate_t *gate = block(adaptor, stream);
        CHECK_OK(adaptor, eventRecord, event, stream);
        long result = CHECK_CALL(adaptor, eventQuery, event);
        CHECK(result == flagcxInProgress, "gave %ld while recording %d was pending", result, round);
        gate->open = true;
        poll_event(adaptor, event, "the event");
    }
    CHECK_OK(adaptor, eventRecord, event, NULL);
    CHECK_OK(adaptor, eventSynchronize, event);
    CHECK_OK(adaptor, eventQuery, event);
    CHECK_OK(adaptor, eventDestroy, event);
    CHECK_OK(adaptor, streamDestroy, stream);
}

void stream_waits_for_event(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    probe_t probe = new_probe(adaptor);
    flagcxStream_t blocked = new_stream(adaptor), waiting = new_stream(adaptor);
    flagcxStream_t idle = new_stream(adaptor);
    flagcxEvent_t event = new_event(adaptor, flagcxEventDisableTiming);

    gate_t *gate = block(adaptor, blocked);
    CHECK_OK(adaptor, eventRecord, event, blocked);
    CHECK_OK(adaptor, streamWaitEvent, waiting, event);
    queue_probe(adaptor, probe, waiting);
    CHECK_OK(adaptor, eventRecord, event, idle);
    expect_held(probe, "the event that its stream waits for");
    gate->open = true;
    expect_finished(adaptor, probe, waiting);
}

void elapsed_time(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    flagcxStream_t stream = new_stream(adaptor);
    flagcxEvent_t start = new_event(adaptor, flagcxEventDefault);
    flagcxEvent_t end = new_event(adaptor, flagcxEventDefault);
    CHECK_OK(adaptor, eventRecord, start, stream);
    CHECK_OK(adaptor, eventSynchronize, start);
    gate_t *gate = block(adaptor, stream);
    CHECK_OK(adaptor, eventRecord, end, stream);

    float ms = 0;
    long result = CHECK_CALL(adaptor, eventElapsedTime, &ms, start, end);
    pause_briefly();
    gate->open = true;
    if (result == flagcxNotSupported)
        check_skip("eventElapsedTime is not supported");
    CHECK(result == flagcxInProgress, "gave %ld for a pending event, not flagcxInProgress", result);
    CHECK_OK(adaptor, eventSynchronize, end);
    CHECK_OK(adaptor, eventElapsedTime, &ms, start, end);
    CHECK(ms >= PAUSE_MS - 1 && ms < PAUSE_MS * 999, "gave %g for a pause of %d ms", ms, PAUSE_MS);
}

void stream_values(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    const uint64_t awaited = 0x500000002, too_little = 0x400000003;
    probe_t probe = new_probe(adaptor);
    flagcxStream_t waiting = new_stream(adaptor), writing = new_stream(adaptor);
    void *word = new_memory(adaptor, flagcxMemDevice);

    long result = CHECK_CALL(adaptor, streamWriteValue64, writing, word, too_little, 0);
    if (result == flagcxNotSupported)
        check_skip("streamWriteValue64 is not supported");
    check_succeeded(result);
    CHECK_OK(adaptor, streamSynchronize, writing);
    result = CHECK_CALL(adaptor, streamWaitValue64, waiting, word, awaited, 0);
    if (result == flagcxNotSupported)
        check_skip("streamWaitValue64 is not supported");
    check_succeeded(result);
    queue_probe(adaptor, probe, waiting);
    expect_held(probe, "a wait for a value that was not reached");
    CHECK_OK(adaptor, streamWriteValue64, writing, word, awaited + 1, 0);
    check_await("a stream to see that its word has passed the value");
    expect_finished(adaptor, probe, waiting);
}

void borrowed_stream(const check_t *check)
{
    const adaptor_t *adaptor = start_adaptor(check);
    probe_t probe = new_probe(adaptor);
    flagcxStream_t owner = new_stream(adaptor), borrower = NULL;
    void *native = *(void **)owner;
    CHECK_OK(adaptor, streamCopy, &borrower, native);
    CHECK(borrower && *(void **)borrower == native,
          "gave a stream that starts with another handle");

    gate_t *gate = block(adaptor, owner);
    queue_probe(adaptor, probe, borrower);
    expect_held(probe, "earlier work on the same native stream");
    gate->open = true;
    CHECK_OK(adaptor, streamFree, borrower);
    expect_finished(adaptor, probe, owner);
    CHECK_OK(adaptor, streamDestroy, owner);
}
