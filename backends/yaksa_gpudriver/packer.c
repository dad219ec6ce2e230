#include "backends/yaksa_gpudriver/packer.h"

#include <pthread.h>

#include "backends/log.h"
#include "kernels/image.h"

typedef tenon_device_status_t status_t;

/* Guards `loaded` and the tables of all layouts. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    tenon_module_t *module;
    tenon_kernel_t *kernels[TENON_JOB_KERNEL_COUNT];
} loaded[TENON_MAX_DEVICES];

status_t enter_device(int device, int *previous)
{
    status_t status = runtime->current(previous);
    return status || *previous == device ? status : runtime->select(device);
}

void leave_device(int device, int previous)
{
    if (previous != device)
        runtime->select(previous);
}

bool packer_supports(const layout_t *layout, tenon_op_t op)
{
    bool on_gpu = (const void *)TENON_PACK_IMAGE != tenon_pack_image_host;
    return tenon_leaf_supports(layout->leaf, op, on_gpu);
}

/* All at once: loading one later could wait for a kernel that waits for us. */
static status_t load_kernels(int device)
{
    if (loaded[device].module)
        return TENON_DEVICE_OK;
    tenon_module_t *module = NULL;
    status_t status = runtime->module_load(TENON_PACK_IMAGE, &module);
    if (status) {
        TENON_WARN("device %d cannot load the pack kernels: were they built for its architecture?",
                   device);
        return status;
    }
    for (int i = 0; i < TENON_JOB_KERNEL_COUNT && !status; i++)
        status =
            runtime->module_find(module, tenon_job_kernel_names[i], &loaded[device].kernels[i]);
    if (status)
        runtime->module_unload(module);
    else
        loaded[device].module = module;
    return status;
}

/* On a stream of its own, so that it waits for no other work, and every stream can use it after. */
static status_t upload_tables(layout_t *layout, int device)
{
    size_t size = layout->plan.table_words * sizeof *layout->plan.tables;
    if (size == 0 || layout->tables[device])
        return TENON_DEVICE_OK;
    tenon_stream_t *stream = NULL;
    status_t status = runtime->stream_create(&stream);
    if (status)
        return status;
    void *tables = NULL;
    status = runtime->allocate(TENON_MEMORY_DEVICE, size, &tables);
    if (!status)
        status = tenon_device_copy_now(runtime, tables, layout->plan.tables, size, stream);
    if (status)
        runtime->release(TENON_MEMORY_DEVICE, tables);
    else
        layout->tables[device] = tables;
    runtime->stream_destroy(stream);
    return status;
}

static status_t launch(layout_t *layout, tenon_job_t *job, int device, tenon_stream_t *stream)
{
    pthread_mutex_lock(&lock);
    status_t status = load_kernels(device);
    if (!status)
        status = upload_tables(layout, device);
    tenon_kernel_t *kernel = loaded[device].kernels[tenon_job_kernel(job)];
    job->tables = layout->tables[device];
    pthread_mutex_unlock(&lock);
    return status ? status
                  : runtime->launch(kernel, tenon_job_blocks(job), TENON_JOB_THREADS, job,
                                    sizeof *job, stream);
}

/* Gives the address that a kernel needs, or NULL if it cannot reach this memory. */
static status_t kernel_address(char *address, char **result)
{
    tenon_place_t place;
    status_t status = runtime->locate(address, &place);
    if (status)
        return status;
    *result = place.kind == TENON_MEMORY_PAGEABLE ? NULL : address;
    return place.kind == TENON_MEMORY_PINNED ? runtime->device_address(address, (void **)result)
                                             : TENON_DEVICE_OK;
}

typedef struct {
    tenon_stream_t *stream;
    status_t status;
} copier_t;

static void copy_run(void *context, void *to, const void *from, size_t size)
{
    copier_t *copier = context;
    if (!copier->status)
        copier->status = runtime->copy(to, from, size, copier->stream);
}

static status_t copy_each_run(const tenon_job_t *job, tenon_stream_t *stream)
{
    copier_t copier = {.stream = stream};
    tenon_job_visit(job, copy_run, &copier);
    return copier.status;
}

status_t packer_move(layout_t *layout, const tenon_request_t *request, int device,
                     tenon_stream_t *stream)
{
    tenon_job_t job;
    if (!tenon_job_prepare(&job, &layout->plan, request))
        return TENON_DEVICE_INVALID;
    bool copies = job.op == TENON_OP_COPY;
    if (job.units == 0 || (copies && tenon_nest_is_run(&job.nest)))
        return copy_each_run(&job, stream);

    char *laid_out = NULL, *packed = NULL;
    status_t status = kernel_address(job.laid_out, &laid_out);
    if (!status)
        status = kernel_address(job.packed, &packed);
    if (status)
        return status;
    /* yaksa passes pageable memory only with long runs, and only to be copied. */
    if (!laid_out || !packed)
        return copies ? copy_each_run(&job, stream) : TENON_DEVICE_INVALID;
    job.laid_out = laid_out;
    job.packed = packed;
    return launch(layout, &job, device, stream);
}

void packer_release(layout_t *layout)
{
    for (int device = 0, previous = 0; device < TENON_MAX_DEVICES; device++) {
        if (layout->tables[device] && enter_device(device, &previous) == TENON_DEVICE_OK) {
            runtime->release(TENON_MEMORY_DEVICE, layout->tables[device]);
            leave_device(device, previous);
        }
    }
    tenon_plan_free(&layout->plan);
}

void packer_unload(void)
{
    for (int device = 0, previous = 0; device < TENON_MAX_DEVICES; device++) {
        if (loaded[device].module && enter_device(device, &previous) == TENON_DEVICE_OK) {
            runtime->synchronize();
            runtime->module_unload(loaded[device].module);
            leave_device(device, previous);
        }
        loaded[device].module = NULL;
    }
}
