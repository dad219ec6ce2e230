/* Modules and launches. A kernel is found by its name among the programs that are linked in. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/stand_in/core.h"
#include "tests/stand_in/machine.h"

#define MAX_FUNCTIONS 32
#define MAX_PARAMETER_SIZE 4096

struct function {
    const program_t *program;
    module_t *module;
};

/* Never freed, so that a stale one is recognised. */
struct module {
    _Atomic int device; /* or NO_CONTEXT once it is unloaded */
    function_t functions[MAX_FUNCTIONS];
    module_t *earlier;
};

typedef struct {
    launch_t launch;
    _Alignas(16) char parameter[MAX_PARAMETER_SIZE];
} queued_t;

static module_t *_Atomic newest_module;

/* Loading may wait for all work in the context. */
int load_module(module_t **module)
{
    if (!(*module = calloc(1, sizeof **module)))
        return OUT_OF_MEMORY;
    (*module)->device = current_device();
    (*module)->earlier = atomic_exchange(&newest_module, *module);
    return synchronize_device();
}

int unload_module(module_t *module)
{
    if (module->device != current_device())
        return INVALID_HANDLE;
    module->device = NO_CONTEXT;
    return SUCCESS;
}

int find_function(function_t **function, module_t *module, const char *name)
{
    if (module->device != current_device())
        return INVALID_HANDLE;
    for (int i = 0; i < MAX_FUNCTIONS && programs[i].name; i++) {
        if (strcmp(programs[i].name, name) == 0) {
            module->functions[i] = (function_t){&programs[i], module};
            *function = &module->functions[i];
            return SUCCESS;
        }
    }
    return NOT_FOUND;
}

static void run_queued(void *data)
{
    queued_t *queued = data;
    queued->launch.parameter = queued->parameter;
    int error = run_kernel(&queued->launch);
    if (error)
        ruin(queued->launch.device, error);
}

int launch_function(function_t *function, const tenon_launch_shape_t *shape, const void *parameter,
                    size_t size, stream_t *stream)
{
    const program_t *program = function->program;
    const unsigned blocks = shape->grid[0], threads = shape->block[0];
    if (function->module->device != current_device() || !is_current(stream))
        return INVALID_HANDLE;
    if (blocks == 0 || blocks >> 31 || threads == 0 || threads > program->most_threads ||
        size != program->parameter_size || size > MAX_PARAMETER_SIZE)
        return INVALID_VALUE;
    if (shape->grid[1] * shape->grid[2] * shape->block[1] * shape->block[2] != 1)
        return NOT_SUPPORTED;

    queued_t queued = {.launch = {program, blocks, threads, current_device(), NULL}};
    memcpy(queued.parameter, parameter, size);
    stand_in_counts()->launches++;
    return stand_in_enqueue(stream, run_queued, &queued, offsetof(queued_t, parameter) + size);
}
