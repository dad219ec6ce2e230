/* What device.h promises, checked on whichever runtime TENON_DEVICE is. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "tests/device/harness.h"

#define SIZE (((size_t)1 << 16) + 3)
#define SHARED_SIZE 1000
#define PATIENCE_SECONDS 30
#define PEER_FD 200 /* not 0, which CUDA would be given as a NULL handle */

static const tenon_device_t *const d = &TENON_DEVICE;
static int device_count;
static tenon_device_properties_t first;

static unsigned char *allocate(tenon_memory_kind_t kind, size_t size)
{
    void *memory = NULL;
    OK(d->allocate(kind, size, &memory));
    EXPECT(memory);
    return memory;
}

static tenon_stream_t *new_stream(void)
{
    tenon_stream_t *stream = NULL;
    OK(d->stream_create(&stream));
    return stream;
}

static tenon_event_t *new_event(bool timed)
{
    tenon_event_t *event = NULL;
    OK(d->event_create(timed, &event));
    return event;
}

static void expect_place(const void *address, tenon_memory_kind_t kind, int device)
{
    tenon_place_t place;
    OK(d->locate(address, &place));
    EXPECT_EQUAL(place.kind, kind);
    EXPECT_EQUAL(place.device, device);
}

static void expect_filled(const void *memory, int byte, size_t size)
{
    unsigned char *seen = calloc(1, size);
    OK(tenon_device_copy_now(d, seen, memory, size, NULL));
    for (size_t i = 0; i < size; i++)
        EXPECT_EQUAL(seen[i], byte);
    free(seen);
}

static void fill_now(void *memory, int byte, size_t size)
{
    OK(d->fill(memory, byte, size, NULL));
    OK(d->stream_synchronize(NULL));
}

/* Long enough for work that wrongly runs to show it. */
static void dawdle(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

static void wait_at_gate(void *gate)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    OK(sem_timedwait(gate, &deadline));
}

static void block(tenon_stream_t *stream, sem_t *gate)
{
    OK(sem_init(gate, 0, 0));
    OK(d->stream_call(stream, wait_at_gate, gate));
}

static void *expect_first_device(void *unused)
{
    int device = -1;
    OK(d->current(&device));
    EXPECT_EQUAL(device, 0);
    return unused;
}

static void each_thread_has_its_own_device(void)
{
    int device = -1;
    OK(d->select(device_count - 1));
    pthread_t thread;
    OK(pthread_create(&thread, NULL, expect_first_device, NULL));
    OK(pthread_join(thread, NULL));
    EXPECT_EQUAL(d->select(-1), TENON_DEVICE_INVALID);
    EXPECT_EQUAL(d->select(device_count), TENON_DEVICE_INVALID);
    OK(d->current(&device));
    EXPECT_EQUAL(device, device_count - 1);
    OK(d->select(0));
    OK(d->take_error());
}

static void *visit_the_last_device(void *unused)
{
    int way_back = 0, inner = 0, device = -1;
    EXPECT_EQUAL(d->enter(device_count, &way_back), TENON_DEVICE_INVALID);
    OK(d->enter(device_count - 1, &way_back));
    OK(d->enter(device_count - 1, &inner));
    d->leave(inner);
    unsigned char *memory = allocate(TENON_MEMORY_DEVICE, SIZE);
    expect_place(memory, TENON_MEMORY_DEVICE, device_count - 1);
    OK(d->release(TENON_MEMORY_DEVICE, memory));
    d->leave(way_back);
    OK(d->current(&device));
    EXPECT_EQUAL(device, 0);
    return unused;
}

static void a_visit_ends_where_it_began(void)
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, visit_the_last_device, NULL));
    OK(pthread_join(thread, NULL));
    visit_the_last_device(NULL);
}

static void devices_have_names_and_distinct_addresses(void)
{
    EXPECT(first.name[0]);
    tenon_device_properties_t other;
    for (int device = 1; device < device_count; device++) {
        OK(d->properties(device, &other));
        EXPECT(other.pci_domain != first.pci_domain || other.pci_bus != first.pci_bus ||
               other.pci_device != first.pci_device);
    }
    EXPECT_EQUAL(d->properties(device_count, &other), TENON_DEVICE_INVALID);
}

static void kinds_of_memory_are_told_apart(void)
{
    expect_place(&device_count, TENON_MEMORY_PAGEABLE, -1);
    for (int device = 0; device < device_count; device++) {
        for (int kind = TENON_MEMORY_PINNED; kind <= TENON_MEMORY_MANAGED; kind++) {
            OK(d->select(device));
            unsigned char *memory = allocate(kind, SIZE);
            OK(d->select(0));
            expect_place(memory, kind, kind == TENON_MEMORY_DEVICE ? device : -1);
            expect_place(memory + SIZE - 1, kind, kind == TENON_MEMORY_DEVICE ? device : -1);
            OK(d->release(kind, memory));
        }
    }

    unsigned char *memory = allocate(TENON_MEMORY_DEVICE, SIZE);
    void *base = NULL;
    size_t size = 0;
    OK(d->bounds(memory + 100, &base, &size));
    EXPECT(base == memory && size >= SIZE);
    EXPECT_EQUAL(d->bounds(&size, &base, &size), TENON_DEVICE_INVALID);
    OK(d->release(TENON_MEMORY_DEVICE, memory));
}

static void extreme_sizes_are_answered(void)
{
    void *memory = &memory;
    EXPECT_EQUAL(d->allocate(TENON_MEMORY_DEVICE, (size_t)1 << 46, &memory),
                 TENON_DEVICE_NO_MEMORY);
    EXPECT(memory == &memory);
    OK(d->allocate(TENON_MEMORY_DEVICE, 0, &memory));
    EXPECT(!memory);
    OK(d->copy(NULL, NULL, 0, NULL));
    OK(d->fill(NULL, 0, 0, NULL));
    OK(d->release(TENON_MEMORY_DEVICE, NULL));
    EXPECT(d->release(TENON_MEMORY_DEVICE, &memory) != TENON_DEVICE_OK);
    OK(d->take_error());
}

static void memory_can_be_pinned_later(void)
{
    const size_t size = (size_t)1 << 16;
    unsigned char *memory = aligned_alloc(size, size);
    void *address = NULL;
    EXPECT_EQUAL(d->device_address(memory, &address), TENON_DEVICE_INVALID);
    OK(d->pin(memory, size));
    expect_place(memory + 1, TENON_MEMORY_PINNED, -1);
    OK(d->device_address(memory, &address));
    void *base = NULL;
    size_t pinned = 0;
    OK(d->bounds((char *)address + 1, &base, &pinned));
    EXPECT(base == address && pinned >= size);
    fill_now(address, 7, size);
    EXPECT(memory[0] == 7 && memory[size - 1] == 7);
    OK(d->unpin(memory));
    expect_place(memory, TENON_MEMORY_PAGEABLE, -1);
    EXPECT_EQUAL(d->unpin(memory), TENON_DEVICE_INVALID);
    free(memory);
}

static void copies_take_any_mix_and_alignment(void)
{
    static unsigned char source[SIZE], result[SIZE];
    tenon_stream_t *stream = new_stream();
    for (int from = TENON_MEMORY_PINNED; from <= TENON_MEMORY_MANAGED; from++) {
        for (int to = TENON_MEMORY_PINNED; to <= TENON_MEMORY_MANAGED; to++) {
            unsigned char *a = allocate(from, SIZE + 1);
            OK(d->select(device_count - 1));
            unsigned char *b = allocate(to, SIZE + 3);
            OK(d->select(0));
            for (size_t i = 0; i < SIZE; i++)
                source[i] = (unsigned char)(i % 251 + (size_t)(from * 3 + to));
            OK(d->copy(a + 1, source, SIZE, stream));
            OK(d->copy(b + 3, a + 1, SIZE, stream));
            OK(tenon_device_copy_now(d, result, b + 3, SIZE, stream));
            OK(memcmp(result, source, SIZE));
            OK(d->release(from, a));
            OK(d->release(to, b));
        }
    }
    OK(d->stream_destroy(stream));
    OK(d->reach_peer(0));
    tenon_device_status_t reached = d->reach_peer(device_count - 1);
    EXPECT(reached == TENON_DEVICE_OK || reached == TENON_DEVICE_UNSUPPORTED);
    EXPECT_EQUAL(d->reach_peer(device_count - 1), reached);
}

static void linger(void *unused)
{
    (void)unused;
    dawdle();
}

static void pageable_memory_is_free_once_a_copy_returns(void)
{
    unsigned char source[256], *memory = allocate(TENON_MEMORY_DEVICE, sizeof source);
    tenon_stream_t *stream = new_stream();
    memset(source, 1, sizeof source);
    OK(d->stream_call(stream, linger, NULL));
    OK(d->copy(memory, source, sizeof source, stream));
    memset(source, 2, sizeof source);
    OK(d->copy(source, memory, sizeof source, stream));
    EXPECT(source[0] == 1 && source[sizeof source - 1] == 1);
    OK(d->stream_destroy(stream));
    OK(d->release(TENON_MEMORY_DEVICE, memory));
}

static void memory_comes_and_goes_in_stream_order(void)
{
    tenon_stream_t *stream = new_stream();
    void *memory = NULL;
    tenon_device_status_t status = d->allocate_in_order(SIZE, stream, &memory);
    if (status != TENON_DEVICE_UNSUPPORTED) {
        OK(status);
        unsigned char *seen = allocate(TENON_MEMORY_PINNED, SIZE);
        OK(d->stream_call(stream, linger, NULL));
        OK(d->fill(memory, 9, SIZE, stream));
        OK(d->copy(seen, memory, SIZE, stream));
        OK(d->release_in_order(memory, stream));
        OK(d->stream_synchronize(stream));
        expect_filled(seen, 9, SIZE);
        OK(d->release(TENON_MEMORY_PINNED, seen));
    }
    OK(d->stream_destroy(stream));
}

static void a_host_function_holds_later_work(void)
{
    unsigned char *held = allocate(TENON_MEMORY_DEVICE, SIZE);
    unsigned char *other = allocate(TENON_MEMORY_DEVICE, SIZE);
    tenon_stream_t *blocked = new_stream(), *working = new_stream();
    fill_now(held, 1, SIZE);

    sem_t gate;
    block(blocked, &gate);
    OK(d->fill(held, 2, SIZE, blocked));
    OK(d->fill(other, 3, SIZE, working));
    if (first.has_independent_streams) {
        OK(d->stream_synchronize(working));
        OK(d->stream_query(working));
        expect_filled(held, 1, SIZE);
    }
    EXPECT_EQUAL(d->stream_query(blocked), TENON_DEVICE_PENDING);

    sem_post(&gate);
    OK(d->synchronize());
    OK(d->stream_query(blocked));
    expect_filled(held, 2, SIZE);
    expect_filled(other, 3, SIZE);

    OK(d->stream_call(blocked, linger, NULL));
    OK(d->fill(held, 4, SIZE, blocked));
    OK(d->stream_destroy(blocked));
    OK(d->synchronize());
    expect_filled(held, 4, SIZE);
    OK(d->stream_destroy(working));
    OK(d->release(TENON_MEMORY_DEVICE, held));
    OK(d->release(TENON_MEMORY_DEVICE, other));
}

static void a_wait_keeps_the_recording_that_it_saw(void)
{
    unsigned char *memory = allocate(TENON_MEMORY_DEVICE, SIZE);
    tenon_stream_t *blocked = new_stream(), *waiting = new_stream(), *idle = new_stream();
    tenon_event_t *event = new_event(false);
    OK(d->event_query(event));
    OK(d->event_synchronize(event));
    OK(d->stream_wait_event(waiting, event));
    fill_now(memory, 1, SIZE);

    sem_t gate;
    block(blocked, &gate);
    OK(d->event_record(event, blocked));
    EXPECT_EQUAL(d->event_query(event), TENON_DEVICE_PENDING);
    OK(d->stream_wait_event(waiting, event));
    OK(d->fill(memory, 2, SIZE, waiting));

    OK(d->event_record(event, idle));
    if (first.has_independent_streams)
        OK(d->event_synchronize(event));
    OK(d->event_destroy(event));
    dawdle();
    EXPECT_EQUAL(d->stream_query(waiting), TENON_DEVICE_PENDING);
    sem_post(&gate);
    OK(d->stream_synchronize(waiting));
    expect_filled(memory, 2, SIZE);

    OK(d->stream_destroy(blocked));
    OK(d->stream_destroy(waiting));
    OK(d->stream_destroy(idle));
    OK(d->release(TENON_MEMORY_DEVICE, memory));
}

static void events_measure_time(void)
{
    tenon_stream_t *stream = new_stream();
    tenon_event_t *start = new_event(true), *end = new_event(true), *untimed = new_event(false);
    float milliseconds = -1;
    EXPECT_EQUAL(d->event_elapsed(start, end, &milliseconds), TENON_DEVICE_INVALID);

    sem_t gate;
    OK(d->event_record(start, stream));
    OK(d->event_synchronize(start));
    block(stream, &gate);
    OK(d->event_record(untimed, stream));
    OK(d->event_record(end, stream));
    EXPECT_EQUAL(d->event_elapsed(start, end, &milliseconds), TENON_DEVICE_PENDING);
    EXPECT(milliseconds == -1);
    dawdle();
    sem_post(&gate);
    OK(d->event_synchronize(end));
    OK(d->event_elapsed(start, end, &milliseconds));
    EXPECT(milliseconds >= 19 && milliseconds < PATIENCE_SECONDS * 1000);
    EXPECT_EQUAL(d->event_elapsed(start, untimed, &milliseconds), TENON_DEVICE_INVALID);

    OK(d->event_destroy(start));
    OK(d->event_destroy(end));
    OK(d->event_destroy(untimed));
    OK(d->stream_destroy(stream));
}

static void streams_wait_for_words_and_write_them(void)
{
    const uint64_t awaited = 0x500000002;
    uint64_t *flag = (uint64_t *)allocate(TENON_MEMORY_PINNED, sizeof *flag);
    uint64_t *word = (uint64_t *)allocate(TENON_MEMORY_DEVICE, sizeof *word), seen = 0;
    tenon_stream_t *stream = new_stream();
    *flag = 0;
    OK(d->stream_write_word(stream, word, 1));
    OK(d->stream_wait_word(stream, word, 1));
    OK(d->stream_synchronize(stream));

    OK(d->stream_wait_word(stream, flag, awaited));
    OK(d->stream_write_word(stream, word, awaited));
    __atomic_store_n(flag, 0x400000003, __ATOMIC_RELEASE);
    dawdle();
    EXPECT_EQUAL(d->stream_query(stream), TENON_DEVICE_PENDING);
    __atomic_store_n(flag, awaited + 1, __ATOMIC_RELEASE);
    OK(tenon_device_copy_now(d, &seen, word, sizeof seen, stream));
    EXPECT_EQUAL(seen, awaited);

    EXPECT_EQUAL(d->stream_write_word(stream, &seen, 1), TENON_DEVICE_INVALID);
    OK(d->stream_destroy(stream));
    OK(d->release(TENON_MEMORY_PINNED, flag));
    OK(d->release(TENON_MEMORY_DEVICE, word));
}

static void *use_a_stream(void *unused)
{
    unsigned char *memory = allocate(TENON_MEMORY_DEVICE, 64);
    unsigned char *seen = allocate(TENON_MEMORY_PINNED, 64);
    tenon_stream_t *stream = new_stream();
    tenon_event_t *event = new_event(false);
    for (int round = 0; round < 100; round++) {
        OK(d->fill(memory, round, 64, stream));
        OK(d->copy(seen, memory, 64, stream));
        OK(d->event_record(event, stream));
        OK(d->event_synchronize(event));
        EXPECT_EQUAL(seen[63], round);
    }
    OK(d->event_destroy(event));
    OK(d->stream_destroy(stream));
    OK(d->release(TENON_MEMORY_DEVICE, memory));
    OK(d->release(TENON_MEMORY_PINNED, seen));
    return unused;
}

static void threads_work_side_by_side(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        OK(pthread_create(&threads[i], NULL, use_a_stream, NULL));
    for (size_t i = 0; i < COUNT(threads); i++)
        OK(pthread_join(threads[i], NULL));
}

/* Runs this program again as `role`, with `fd` as its PEER_FD. */
static void run_peer(char *role, int fd)
{
    run_self((char *[]){"peer", role, NULL}, fd, PEER_FD);
}

static void open_handle_as_peer(void)
{
    tenon_ipc_handle_t handle;
    void *memory = NULL;
    EXPECT_EQUAL(read(PEER_FD, &handle, sizeof handle), sizeof handle);
    OK(d->ipc_open(&handle, &memory));
    expect_place(memory, TENON_MEMORY_DEVICE, 0);
    expect_filled(memory, 1, SHARED_SIZE);
    fill_now(memory, 2, SHARED_SIZE);
    OK(d->ipc_close(memory));
    EXPECT_EQUAL(d->ipc_close(memory), TENON_DEVICE_INVALID);
}

static void another_process_opens_device_memory(void)
{
    unsigned char *before = allocate(TENON_MEMORY_DEVICE, SIZE);
    unsigned char *memory = allocate(TENON_MEMORY_DEVICE, SIZE);
    unsigned char *pinned = allocate(TENON_MEMORY_PINNED, SIZE);
    tenon_ipc_handle_t handle = {0};
    void *opened = NULL;
    EXPECT(d->ipc_open(&handle, &opened) != TENON_DEVICE_OK && !opened);
    EXPECT_EQUAL(d->ipc_export(pinned, &handle), TENON_DEVICE_INVALID);
    EXPECT_EQUAL(d->ipc_export(&handle, &handle), TENON_DEVICE_INVALID);
    tenon_pages_t *pages = NULL;
    EXPECT_EQUAL(d->pages_retain(memory, &pages), TENON_DEVICE_INVALID);
    OK(d->take_error());

    fill_now(before, 9, SIZE);
    int ends[2];
    OK(pipe2(ends, O_CLOEXEC));
    const size_t offsets[] = {0, 8, 12288, SIZE - SHARED_SIZE};
    for (size_t i = 0; i < COUNT(offsets); i++) {
        fill_now(memory, 7, SIZE);
        fill_now(memory + offsets[i], 1, SHARED_SIZE);
        OK(d->ipc_export(memory + offsets[i], &handle));
        EXPECT_EQUAL(write(ends[1], &handle, sizeof handle), sizeof handle);
        run_peer("handle", ends[0]);
        expect_filled(memory + offsets[i], 2, SHARED_SIZE);
    }
    expect_filled(before, 9, SIZE);

    close(ends[0]);
    close(ends[1]);
    OK(d->release(TENON_MEMORY_DEVICE, before));
    OK(d->release(TENON_MEMORY_DEVICE, memory));
    OK(d->release(TENON_MEMORY_PINNED, pinned));
}

static void open_two_handles_as_peer(void)
{
    tenon_ipc_handle_t handles[2];
    void *memory[2] = {0};
    EXPECT_EQUAL(read(PEER_FD, handles, sizeof handles), sizeof handles);
    for (int i = 0; i < 2; i++) {
        OK(d->ipc_open(&handles[i], &memory[i]));
        expect_filled(memory[i], 1 + i, SHARED_SIZE);
    }

    /* FlagCX closes for a peer while its own stream waits for that peer. */
    sem_t gate;
    block(NULL, &gate);
    if (!first.has_independent_streams)
        sem_post(&gate);
    OK(d->ipc_close(memory[0]));
    sem_post(&gate);
    OK(d->synchronize());
    expect_filled(memory[1], 2, SHARED_SIZE);
    OK(d->ipc_close(memory[1]));
}

static void two_allocations_are_shared_at_once(void)
{
    tenon_ipc_handle_t handles[2];
    unsigned char *memory[2];
    for (int i = 0; i < 2; i++) {
        memory[i] = allocate(TENON_MEMORY_DEVICE, SIZE);
        fill_now(memory[i], 1 + i, SHARED_SIZE);
        OK(d->ipc_export(memory[i], &handles[i]));
    }
    int ends[2];
    OK(pipe2(ends, O_CLOEXEC));
    EXPECT_EQUAL(write(ends[1], handles, sizeof handles), sizeof handles);
    run_peer("two-handles", ends[0]);
    for (int i = 0; i < 2; i++) {
        close(ends[i]);
        OK(d->release(TENON_MEMORY_DEVICE, memory[i]));
    }
}

static void export_as_peer(void)
{
    tenon_ipc_handle_t handle;
    void *memory = allocate(TENON_MEMORY_DEVICE, SIZE);
    OK(d->ipc_export(memory, &handle));
    EXPECT_EQUAL(write(PEER_FD, &handle, sizeof handle), sizeof handle);
    OK(d->release(TENON_MEMORY_DEVICE, memory));
}

static void the_handle_of_a_process_that_has_ended_is_refused(void)
{
    tenon_ipc_handle_t handle;
    void *memory = NULL;
    int ends[2];
    OK(pipe2(ends, O_CLOEXEC));
    run_peer("export", ends[1]);
    EXPECT_EQUAL(read(ends[0], &handle, sizeof handle), sizeof handle);
    EXPECT(d->ipc_open(&handle, &memory) != TENON_DEVICE_OK && !memory);
    close(ends[0]);
    close(ends[1]);
}

static void map_pages_as_peer(void)
{
    size_t size = 0;
    tenon_pages_t *pages = NULL;
    void *address = NULL;
    OK(d->granularity(&size));
    OK(d->pages_import(PEER_FD, &pages));
    OK(d->reserve(size, 0, &address));
    OK(d->map(address, size, pages));
    expect_filled(address, 1, size);
    fill_now(address, 2, size);
    OK(d->unmap(address, size));
    OK(d->unreserve(address, size));
    OK(d->pages_release(pages));
}

static void pages_are_mapped_twice_and_by_another_process(void)
{
    size_t size = 0;
    if (!first.has_virtual_memory) {
        EXPECT_EQUAL(d->granularity(&size), TENON_DEVICE_UNSUPPORTED);
        return;
    }
    tenon_pages_t *pages = NULL;
    char *address = NULL;
    OK(d->granularity(&size));
    EXPECT_EQUAL(d->pages_create(size + 1, &pages), TENON_DEVICE_INVALID);
    OK(d->pages_create(size, &pages));
    OK(d->reserve(2 * size, 8 * size, (void **)&address));
    EXPECT_EQUAL((uintptr_t)address % (8 * size), 0);
    OK(d->map(address, size, pages));
    OK(d->pages_release(pages));
    tenon_ipc_handle_t handle;
    EXPECT_EQUAL(d->ipc_export(address + 1, &handle), TENON_DEVICE_INVALID);
    EXPECT_EQUAL(d->unmap(address + 1, size), TENON_DEVICE_INVALID);
    OK(d->pages_retain(address + 1, &pages));
    OK(d->map(address + size, size, pages));
    expect_place(address + size, TENON_MEMORY_DEVICE, 0);
    fill_now(address, 1, size);
    expect_filled(address, 1, 2 * size);

    int fd = -1;
    OK(d->pages_export(pages, &fd));
    run_peer("pages", fd);
    OK(close(fd));
    OK(d->pages_release(pages));
    OK(d->unmap(address, size));
    expect_filled(address + size, 2, size);
    OK(d->unmap(address + size, size));
    OK(d->unreserve(address, 2 * size));
}

static void options_work_or_say_that_they_do_not(void)
{
    size_t size = (size_t)2 << 20;
    unsigned char *memory = allocate(TENON_MEMORY_DEVICE, size);
    int fd = -1;
    tenon_device_status_t status = d->dmabuf_export(memory, size, &fd);
    EXPECT_EQUAL(status == TENON_DEVICE_OK, first.has_dmabuf);
    EXPECT_EQUAL(close(fd) == 0, first.has_dmabuf);
    OK(d->release(TENON_MEMORY_DEVICE, memory));

    tenon_pages_t *group = NULL;
    if (!first.has_multicast) {
        EXPECT(d->multicast_create(size, 2, (int[]){0, 1}, &group) != TENON_DEVICE_OK && !group);
    } else if (device_count > 1) {
        OK(d->multicast_granularity(size, 2, &size));
        OK(d->multicast_create(size, 2, (int[]){0, 1}, &group));
        tenon_pages_t *pages = NULL;
        OK(d->pages_create(size, &pages));
        OK(d->multicast_bind(group, pages, size));
        OK(d->pages_release(pages));
        OK(d->pages_release(group));
    }
}

/* The one test that a GPU runtime can pass with no GPU. */
static void nothing_succeeds_without_a_device(void)
{
    int count = -1;
    OK(d->count(&count));
    EXPECT(count >= 0);
    if (count > 0)
        return;
    void *memory = NULL;
    tenon_stream_t *stream = NULL;
    tenon_event_t *event = NULL;
    tenon_pages_t *pages = NULL;
    EXPECT(d->select(0) != TENON_DEVICE_OK);
    EXPECT(d->properties(0, &first) != TENON_DEVICE_OK);
    EXPECT(d->allocate(TENON_MEMORY_DEVICE, SIZE, &memory) != TENON_DEVICE_OK && !memory);
    EXPECT(d->stream_create(&stream) != TENON_DEVICE_OK && !stream);
    EXPECT(d->event_create(true, &event) != TENON_DEVICE_OK && !event);
    EXPECT(d->stream_call(NULL, linger, NULL) != TENON_DEVICE_OK);
    EXPECT(d->pages_create((size_t)2 << 20, &pages) != TENON_DEVICE_OK && !pages);
    /* Only a runtime library that was found and called can fail so. */
    EXPECT(d->synchronize() == TENON_DEVICE_FAILED || d->synchronize() == TENON_DEVICE_INVALID);
}

int main(int argc, char **argv)
{
    const char *role = argc > 1 ? argv[1] : "";
    if (strcmp(role, "loads") == 0) {
        RUN(nothing_succeeds_without_a_device);
        return 0;
    }
    device_count = count_devices_or_skip(d);
    OK(d->properties(0, &first));
    if (strcmp(role, "handle") == 0) {
        open_handle_as_peer();
    } else if (strcmp(role, "two-handles") == 0) {
        open_two_handles_as_peer();
    } else if (strcmp(role, "export") == 0) {
        export_as_peer();
    } else if (strcmp(role, "pages") == 0) {
        map_pages_as_peer();
    } else {
        RUN(each_thread_has_its_own_device);
        RUN(a_visit_ends_where_it_began);
        RUN(devices_have_names_and_distinct_addresses);
        RUN(kinds_of_memory_are_told_apart);
        RUN(extreme_sizes_are_answered);
        RUN(memory_can_be_pinned_later);
        RUN(copies_take_any_mix_and_alignment);
        RUN(pageable_memory_is_free_once_a_copy_returns);
        RUN(memory_comes_and_goes_in_stream_order);
        RUN(a_host_function_holds_later_work);
        RUN(a_wait_keeps_the_recording_that_it_saw);
        RUN(events_measure_time);
        RUN(streams_wait_for_words_and_write_them);
        RUN(threads_work_side_by_side);
        RUN(another_process_opens_device_memory);
        RUN(two_allocations_are_shared_at_once);
        RUN(the_handle_of_a_process_that_has_ended_is_refused);
        RUN(pages_are_mapped_twice_and_by_another_process);
        RUN(options_work_or_say_that_they_do_not);
    }
    return 0;
}
