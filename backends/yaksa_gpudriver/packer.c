#include "backends/yaksa_gpudriver/packer.h"

#include <pthread.h>
#include <stdatomic.h>

#include "backends/log.h"
#include "kernels/image.h"

typedef tenon_device_status_t status_t;

typedef struct {
    tenon_stream_t *queue;
    tenon_module_t *module;
    tenon_kernel_t *kernels[TENON_JOB_KERNEL_COUNT];
    atomic_bool has_kernels;
    bool is_unfit; /* the image has no code for it */
} device_state_t;

/* Guards the states, and the tables of all layouts. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static device_state_t states[TENON_MAX_DEVICES];

static bool on_gpu(void)
{
    return (const void *)TENON_PACK_IMAGE != tenon_pack_image_host;
}

bool packer_supports(const layout_t *layout, tenon_op_t op)
{
    return tenon_leaf_supports(layout->leaf, op, on_gpu());
}

static status_t make_queue(device_state_t *state)
{
    return state->queue ? TENON_DEVICE_OK : runtime->stream_create(&state->queue);
}

status_t packer_queue(int device, tenon_stream_t **queue)
{
    pthread_mutex_lock(&lock);
    status_t status = make_queue(&states[device]);
    *queue = states[device].queue;
    pthread_mutex_unlock(&lock);
    return status;
}

/* All at once: loading one later could wait for a kernel that waits for us. */
static status_t load_kernels(int device)
{
    device_state_t *state = &states[device];
    if (state->has_kernels || state->is_unfit)
        return state->is_unfit ? TENON_DEVICE_UNSUPPORTED : TENON_DEVICE_OK;
    status_t status = runtime->module_load(TENON_PACK_IMAGE, &state->module);
    state->is_unfit = status == TENON_DEVICE_UNSUPPORTED;
    if (state->is_unfit)
        TENON_WARN("the pack kernels were not built for device %d, so yaksa will copy each run by "
                   "itself: add its architecture to Tenon's build options",
                   device);
    if (status)
        return status;
    for (int i = 0; i < TENON_JOB_KERNEL_COUNT && !status; i++)
        status = runtime->module_find(state->module, tenon_job_kernel_names[i], &state->kernels[i]);
    if (status)
        runtime->module_unload(state->module);
    state->has_kernels = !status;
    return status;
}

bool packer_has_kernels(int device)
{
    int way_back = 0;
    if (!states[device].has_kernels && runtime->enter(device, &way_back) == TENON_DEVICE_OK) {
        pthread_mutex_lock(&lock);
        load_kernels(device);
        pthread_mutex_unlock(&lock);
        runtime->leave(way_back);
    }
    return states[device].has_kernels;
}

/* On the driver's stream, since a copy from pageable memory may wait for the stream that it is on.
 */
static status_t upload(const tenon_dataloop_t *dataloop, device_state_t *state,
                       device_tables_t *tables)
{
    const size_t size = dataloop->table_words * sizeof *dataloop->tables;
    device_tables_t made = {0};
    status_t status = make_queue(state);
    if (!status)
        status = runtime->event_create(false, &made.uploaded);
    if (!status)
        status = runtime->allocate(TENON_MEMORY_DEVICE, size, &made.memory);
    if (!status)
        status = runtime->copy(made.memory, dataloop->tables, size, state->queue);
    if (!status)
        status = runtime->event_record(made.uploaded, state->queue);
    if (!status) {
        *tables = made;
    } else if (made.uploaded) {
        runtime->release(TENON_MEMORY_DEVICE, made.memory);
        runtime->event_destroy(made.uploaded);
    }
    return status;
}

/* The stream waits for the upload, and the caller does not: the device may be waiting for it. */
static status_t provide_tables(layout_t *layout, int device, tenon_stream_t *stream)
{
    device_tables_t *tables = &layout->tables[device];
    status_t status = TENON_DEVICE_OK;
    if (layout->dataloop.table_words && !tables->memory)
        status = upload(&layout->dataloop, &states[device], tables);
    if (status || !tables->uploaded)
        return status;
    if (runtime->event_query(tables->uploaded) != TENON_DEVICE_OK)
        return runtime->stream_wait_event(stream, tables->uploaded);
    status = runtime->event_destroy(tables->uploaded);
    tables->uploaded = NULL;
    return status;
}

static status_t launch(layout_t *layout, tenon_job_t *job, int device, tenon_stream_t *stream)
{
    pthread_mutex_lock(&lock);
    status_t status = provide_tables(layout, device, stream);
    job->tables = layout->tables[device].memory;
    pthread_mutex_unlock(&lock);
    return status ? status
                  : runtime->launch(states[device].kernels[tenon_job_kernel(job)],
                                    tenon_job_blocks(job), TENON_JOB_THREADS, job, sizeof *job,
                                    stream);
}

typedef struct {
    tenon_stream_t *stream;
    status_t status;
} copier_t;

/* A runtime refuses a copy that runs out of its pinned range, so then it is made in pieces. */
static void copy_run(void *context, void *to, const void *from, size_t size)
{
    copier_t *copier = context;
    while (size && !copier->status) {
        size_t piece = size;
        copier->status = runtime->copy(to, from, piece, copier->stream);
        if (copier->status == TENON_DEVICE_INVALID &&
            (piece = size_in_one_range(to, size_in_one_range(from, size))) < size)
            copier->status = runtime->copy(to, from, piece, copier->stream);
        to = (char *)to + piece;
        from = (const char *)from + piece;
        size -= piece;
    }
}

status_t packer_move(layout_t *layout, const tenon_request_t *request, knowledge_t knowledge,
                     int device, tenon_stream_t *stream)
{
    tenon_job_t job;
    if (!tenon_job_prepare(&job, &layout->dataloop, request))
        return TENON_DEVICE_INVALID;
    const bool copies = job.op == TENON_OP_COPY;
    if (job.units == 0)
        return TENON_DEVICE_OK;
    const bool uses_kernel =
        !(copies && tenon_nest_is_run(&job.nest)) && packer_has_kernels(device);
    const reach_t reach = uses_kernel ? reach_buffers(&job, knowledge) : REACHES_TOO_LITTLE;
    if (reach == REACHES_ALL && on_gpu())
        tenon_job_realign(&job, &layout->dataloop);
    if (reach != REACHES_TOO_LITTLE)
        return launch(layout, &job, device, stream);
    if (!copies) {
        TENON_WARN("device %d cannot reduce: it has no kernels, or cannot reach all of a buffer",
                   device);
        return TENON_DEVICE_INVALID;
    }
    copier_t copier = {.stream = stream};
    tenon_job_visit(&job, copy_run, &copier);
    return copier.status;
}

void packer_release(layout_t *layout)
{
    for (int device = 0, way_back = 0; device < TENON_MAX_DEVICES; device++) {
        const device_tables_t *tables = &layout->tables[device];
        if (!tables->memory || runtime->enter(device, &way_back))
            continue;
        runtime->release(TENON_MEMORY_DEVICE, tables->memory);
        if (tables->uploaded)
            runtime->event_destroy(tables->uploaded);
        runtime->leave(way_back);
    }
    tenon_dataloop_free(&layout->dataloop);
}

static status_t close_device(int device)
{
    const device_state_t *state = &states[device];
    int way_back = 0;
    status_t status = runtime->enter(device, &way_back);
    if (status)
        return status;
    status = runtime->synchronize();
    if (state->queue)
        runtime->stream_destroy(state->queue);
    if (state->has_kernels)
        runtime->module_unload(state->module);
    runtime->leave(way_back);
    return status;
}

status_t packer_stop(void)
{
    status_t status = TENON_DEVICE_OK;
    for (int device = 0; device < TENON_MAX_DEVICES; device++) {
        if ((states[device].queue || states[device].has_kernels) && close_device(device))
            status = TENON_DEVICE_FAILED;
        states[device] = (device_state_t){0};
    }
    return status;
}
