/*
 * Streams and events. As on a GPU, streams are spread over a few queues, and each queue runs its
 * work in the order of arrival. Handles are never freed, so that a stale one is recognised.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/stand_in/core.h"

#define MAX_QUEUES 64
#define STREAM_MAGIC 0x6d6165727473
#define EVENT_MAGIC 0x746e657665

typedef struct {
    tenon_stream_t *worker;
    int users;
} queue_t;

typedef struct handle {
    _Atomic uint64_t magic; /* 0 once it is destroyed */
    int device;
    struct handle *earlier;
} handle_t;

struct stream {
    handle_t handle;
    queue_t *queue;
    tenon_event_t *tail; /* follows its latest work */
};

struct event {
    handle_t handle;
    tenon_event_t *mark;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static queue_t queues[MAX_DEVICES][2][MAX_QUEUES];
static stream_t *default_streams[MAX_DEVICES];
static handle_t *_Atomic newest_handle;

static void *new_handle(size_t size, uint64_t magic)
{
    handle_t *handle = calloc(1, size);
    if (!handle)
        crash("out of memory");
    handle->magic = magic;
    handle->device = current_device();
    handle->earlier = atomic_exchange(&newest_handle, handle);
    return handle;
}

/* A queue of its own while there are any, and then the one with the fewest users. */
static queue_t *choose_queue(bool urgent)
{
    queue_t *pool = queues[current_device()][urgent && !settings()->serial], *best = pool;
    int count = settings()->serial ? 1 : queues_per_priority;
    for (queue_t *queue = pool; queue < pool + count; queue++) {
        if (!queue->worker && host->stream_create(&queue->worker))
            crash("cannot start a queue");
        if (queue->users == 0)
            return queue;
        if (queue->users < best->users)
            best = queue;
    }
    return best;
}

static stream_t *new_stream(bool urgent)
{
    stream_t *stream = new_handle(sizeof *stream, STREAM_MAGIC);
    stream->queue = choose_queue(urgent);
    stream->queue->users++;
    host->event_create(false, &stream->tail);
    return stream;
}

/* NULL unless it is a stream. CUDA has two more names for the default one, 1 and 2. */
static stream_t *resolve(stream_t *stream)
{
    if ((uintptr_t)stream > 2)
        return stream->handle.magic == STREAM_MAGIC ? stream : NULL;
    pthread_mutex_lock(&lock);
    stream_t **usual = &default_streams[current_device()];
    stream = *usual = *usual ?: new_stream(false);
    pthread_mutex_unlock(&lock);
    return stream;
}

static bool is_event(const event_t *event)
{
    return event && event->handle.magic == EVENT_MAGIC;
}

int create_stream(stream_t **stream, bool urgent)
{
    synchronize_if_serial();
    resolve(NULL); /* the default stream has the first queue */
    pthread_mutex_lock(&lock);
    *stream = new_stream(urgent);
    pthread_mutex_unlock(&lock);
    return SUCCESS;
}

int destroy_stream(stream_t *stream)
{
    if ((uintptr_t)stream <= 2 || !resolve(stream))
        return INVALID_HANDLE;
    stream->handle.magic = 0;
    /* A queue that is left with work is not handed out as if it were free. */
    pthread_mutex_lock(&lock);
    stream->queue->users -= host->event_query(stream->tail) == TENON_DEVICE_OK;
    pthread_mutex_unlock(&lock);
    host->event_destroy(stream->tail);
    return SUCCESS;
}

bool is_current(const stream_t *stream)
{
    return (uintptr_t)stream <= 2 || stream->handle.device == current_device();
}

int open_queue(stream_t *stream, tenon_stream_t **queue)
{
    if (!(stream = resolve(stream)))
        return INVALID_HANDLE;
    *queue = stream->queue->worker;
    return SUCCESS;
}

int close_queue(stream_t *stream, tenon_device_status_t status)
{
    stream = resolve(stream);
    return result_of(status ?: host->event_record(stream->tail, stream->queue->worker));
}

int query_stream(stream_t *stream)
{
    if (!(stream = resolve(stream)))
        return INVALID_HANDLE;
    return result_of(host->event_query(stream->tail)) ?: ruin_of(stream->handle.device);
}

int synchronize_stream(stream_t *stream)
{
    if (!(stream = resolve(stream)))
        return INVALID_HANDLE;
    return result_of(host->event_synchronize(stream->tail)) ?: ruin_of(stream->handle.device);
}

int synchronize_device(void)
{
    return result_of(host->synchronize()) ?: ruin_of(current_device());
}

int synchronize_if_serial(void)
{
    return settings()->serial ? synchronize_device() : SUCCESS;
}

int wait_for_event(stream_t *stream, event_t *event)
{
    tenon_stream_t *queue = NULL;
    if (!is_event(event) || open_queue(stream, &queue))
        return INVALID_HANDLE;
    return close_queue(stream, host->stream_wait_event(queue, event->mark));
}

typedef struct {
    void (*run)(void *data);
    bool is_host_function;
    int device;
    void *argument;
    _Alignas(max_align_t) char data[];
} work_t;

static void do_work(void *argument)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    work_t *work = argument;
    bool alone = work->is_host_function && settings()->serial;
    if (alone)
        pthread_mutex_lock(&one_at_a_time);
    this_thread.in_host_function = work->is_host_function;
    if (!ruin_of(work->device))
        work->run(work->is_host_function ? work->argument : work->data);
    if (alone)
        pthread_mutex_unlock(&one_at_a_time);
    free(work);
}

static int enqueue(stream_t *stream, const work_t *head, const void *data, size_t size)
{
    tenon_stream_t *queue = NULL;
    if (open_queue(stream, &queue))
        return INVALID_HANDLE;
    work_t *work = malloc(sizeof *work + size);
    if (!work)
        return OUT_OF_MEMORY;
    *work = *head;
    work->device = resolve(stream)->handle.device;
    if (size)
        memcpy(work->data, data, size);
    return close_queue(stream, host->stream_call(queue, do_work, work));
}

int call_in_stream(stream_t *stream, void (*function)(void *), void *argument)
{
    const work_t work = {.run = function, .is_host_function = true, .argument = argument};
    return function ? enqueue(stream, &work, NULL, 0) : INVALID_VALUE;
}

int stand_in_enqueue(void *stream, void (*run)(void *data), const void *data, size_t size)
{
    return begin_call(BINDS_CONTEXT) ?: enqueue(stream, &(work_t){.run = run}, data, size);
}

int create_event(event_t **event, bool timed)
{
    *event = new_handle(sizeof **event, EVENT_MAGIC);
    return result_of(host->event_create(timed, &(*event)->mark));
}

int destroy_event(event_t *event)
{
    if (!is_event(event))
        return INVALID_HANDLE;
    event->handle.magic = 0;
    return result_of(host->event_destroy(event->mark));
}

int record_event(event_t *event, stream_t *stream)
{
    if (!is_event(event) || !(stream = resolve(stream)) ||
        stream->handle.device != event->handle.device)
        return INVALID_HANDLE;
    return close_queue(stream, host->event_record(event->mark, stream->queue->worker));
}

int query_event(event_t *event)
{
    if (!is_event(event))
        return INVALID_HANDLE;
    return result_of(host->event_query(event->mark)) ?: ruin_of(event->handle.device);
}

int synchronize_event(event_t *event)
{
    if (!is_event(event))
        return INVALID_HANDLE;
    return result_of(host->event_synchronize(event->mark)) ?: ruin_of(event->handle.device);
}

int time_between(float *milliseconds, event_t *start, event_t *end)
{
    if (!is_event(start) || !is_event(end) || start->handle.device != end->handle.device)
        return INVALID_HANDLE;
    int result = result_of(host->event_elapsed(start->mark, end->mark, milliseconds));
    return result == INVALID_VALUE ? INVALID_HANDLE : result;
}
